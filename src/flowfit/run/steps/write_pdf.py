"""Lays the report out as PDF, and publishes it."""

from flowfit.reports import pdf
from flowfit.run import layout, publishing


def main() -> None:
    pdf.write(layout.CONTENT, layout.BUILT / layout.FIGURES, layout.BUILT / layout.PDF_REPORT)
    publishing.publish(layout.PDF_REPORT)
