"""Makes the report's content, and publishes its figures."""

from collections.abc import Sequence

from flowfit.reports import compose
from flowfit.reports.look import Look
from flowfit.run import layout, processes, publishing
from flowfit.run.steps import saved_config

#: A process pays for its start with so many figures.
_FIGURES_A_PROCESS = 4


def main(threads: str) -> None:
    def do_all(tasks: Sequence[compose.Task]) -> None:
        processes.forked(tasks, min(int(threads), len(tasks) // _FIGURES_A_PROCESS))

    figures = layout.BUILT / layout.FIGURES
    look = Look.model_validate(saved_config()["figures"])
    figures.mkdir(exist_ok=True)
    compose.compose(layout.BUILT / layout.DATABASE, figures, layout.CONTENT, look, do_all)
    publishing.publish(layout.FIGURES)
