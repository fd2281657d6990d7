"""Makes the report's content, and publishes its figures."""

from flowfit.reports import compose
from flowfit.reports.look import Look
from flowfit.run import layout, publishing
from flowfit.run.steps import saved_config


def main() -> None:
    figures = layout.BUILT / layout.FIGURES
    look = Look.model_validate(saved_config()["figures"])
    figures.mkdir(exist_ok=True)
    compose.compose(layout.BUILT / layout.DATABASE, figures, layout.CONTENT, look)
    publishing.publish(layout.FIGURES)
