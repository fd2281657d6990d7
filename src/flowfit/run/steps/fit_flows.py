"""Diagnoses each connection of a bundle, and fits the models to its flows."""

from pathlib import Path

import polars as pl

from flowfit.analysis import findings, store
from flowfit.analysis.fitting.groups import Members
from flowfit.analysis.measured import Measured
from flowfit.base import files
from flowfit.run import layout


def main(key: str, bulk_min_bytes: str) -> None:
    # The streaming engine adds numbers up in an order that changes from run to run.
    pl.Config.set_engine_affinity("in-memory")

    def files_of(table: str) -> list[Path]:
        return [files.table_file(layout.CAPTURES / key, table)]

    def fit(measured: Measured, folder: Path) -> None:
        found = findings.examine(measured, int(bulk_min_bytes))
        members = Members.of(found.profiles, found.tables["fits"], measured.losses)
        for_groups = {f"member_{name}": rows for name, rows in members._asdict().items()}
        for name, rows in (found.tables | for_groups).items():
            store.write(rows, files.table_file(folder, name))

    for number, measured in enumerate(Measured.in_parts(files_of)):
        fit(measured, layout.FITTED / key / str(number))
        # Otherwise it would stay in memory while the next part is read.
        del measured
