"""The jobs of the papers' studies."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from flowfit.analysis import studies
from flowfit.base import files
from flowfit.run import layout

if TYPE_CHECKING:
    from flowfit.analysis.studies.framework.study import Study
    from flowfit.workflow.schema import Config

FOLDER = layout.INTERMEDIATE / "studies"


@dataclass(frozen=True)
class StudyJobs:
    """What the rules need to know of the studies that a config asks for."""

    studies: "dict[str, Study]"
    input_tables: Sequence[str | Path]

    @classmethod
    def of(cls, config: "Config", input_tables: Sequence[str | Path]) -> "StudyJobs":
        chosen = config.studies.chosen(has_inputs=config.has_inputs)
        return cls({name: studies.load(name) for name in chosen}, input_tables)

    def inputs_of(self, study: str) -> Sequence[str | Path]:
        return self.input_tables if self.studies[study].reads_inputs else []

    def wildcards(self) -> dict[str, list[str]]:
        jobs = [(name, e) for name, study in self.studies.items() for e in study.experiment_names]
        return {"study": [job[0] for job in jobs], "experiment": [job[1] for job in jobs]}


def describe_studies(scale: str, seed: str, *names: str) -> None:
    from flowfit.analysis import store
    from flowfit.analysis.studies.framework.study import Run

    rows = [studies.load(name).row(name, Run(scale, int(seed))) for name in names]
    store.write(store.frame("studies", rows), files.table_file(FOLDER, "studies"))


def run_experiment(scale: str, seed: str, name: str, experiment: str, *inputs: str) -> None:
    from flowfit.analysis import store
    from flowfit.analysis.studies.framework.study import Run

    run = Run(scale, int(seed), [Path(path) for path in inputs])
    for table, rows in studies.load(name).findings(name, experiment, run).items():
        store.write(store.frame(table, rows), files.table_file(FOLDER / name / experiment, table))
