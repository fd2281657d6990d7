"""Lays the report out as HTML, and publishes it."""

from flowfit.reports import html
from flowfit.run import layout, publishing


def main() -> None:
    html.write(layout.CONTENT, layout.BUILT / layout.FIGURES, layout.BUILT / layout.HTML_REPORT)
    publishing.publish(layout.HTML_REPORT)
