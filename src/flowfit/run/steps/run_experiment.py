"""Runs one experiment of a study."""

from flowfit.analysis import store, studies
from flowfit.analysis.studies.framework.study import Run
from flowfit.base import files
from flowfit.run import layout
from flowfit.run.inventory import Inventory


def main(scale: str, seed: str, name: str, experiment: str) -> None:
    study, folder = studies.load(name), layout.STUDIES / name / experiment
    run = Run(scale, int(seed), Inventory.load().tables() if study.reads_inputs else None)
    for table, rows in study.findings(name, experiment, run).items():
        store.write(store.frame(table, rows), files.table_file(folder, table))
