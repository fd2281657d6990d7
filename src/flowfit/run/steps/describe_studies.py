"""Writes the table `studies`."""

from flowfit.analysis import store, studies
from flowfit.analysis.studies.framework.study import Run
from flowfit.base import files
from flowfit.run import layout


def main(scale: str, seed: str, *names: str) -> None:
    rows = [studies.load(name).row(name, Run(scale, int(seed))) for name in names]
    path = files.table_file(layout.STUDIES / "described", "studies")
    store.write(store.frame("studies", rows), path)
