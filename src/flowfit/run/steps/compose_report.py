"""Makes the report's content, and publishes its figures."""

from flowfit.reports import compose
from flowfit.run import layout, publishing


def main() -> None:
    figures = layout.BUILT / layout.FIGURES
    figures.mkdir(exist_ok=True)
    compose.compose(layout.BUILT / layout.DATABASE, figures, layout.CONTENT)
    publishing.publish(layout.FIGURES)
