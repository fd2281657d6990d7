"""Diagnoses each connection of a bundle, and fits the models to its flows."""

import json
from pathlib import Path

import polars as pl

from flowfit.analysis import findings, store
from flowfit.analysis.fitting.groups import Members
from flowfit.analysis.joined import Joined
from flowfit.analysis.measured import FLOW, Measured
from flowfit.base import files
from flowfit.run import layout


def main(key: str, bulk_min_bytes: str) -> None:
    fit(key, int(bulk_min_bytes), layout.FITTED / key)


def fit(key: str, bulk_min_bytes: int, folder: Path) -> None:
    # The streaming engine adds numbers up in an order that changes from run to run.
    pl.Config.set_engine_affinity("in-memory")

    def files_of(table: str) -> list[Path]:
        return [files.table_file(layout.CAPTURES / key, table)]

    def fit_part(measured: Measured, part: Path) -> None:
        joined = Joined.read(layout.JOINED, measured.flows[FLOW])
        found = findings.examine(measured, bulk_min_bytes, joined)
        members = Members.of(found.profiles, found.tables["fits"], found.losses)
        for_groups = {f"member_{name}": rows for name, rows in members._asdict().items()}
        for name, rows in (found.tables | for_groups).items():
            store.write(rows, files.table_file(part, name))

    for number, measured in enumerate(Measured.in_parts(files_of)):
        fit_part(measured, folder / str(number))
        # Otherwise it would stay in memory while the next part is read.
        del measured
    digest = json.loads(layout.JOINED_DIGESTS.read_bytes())[key]
    files.write_text(folder / layout.FITTED_DIGEST, digest)
