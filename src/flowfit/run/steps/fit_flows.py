"""Diagnoses each connection of a bundle, and fits the models to its flows."""

import json
from pathlib import Path

from flowfit import _engine
from flowfit.base import files
from flowfit.run import layout, processes

#: Another process pays for its start with so many more rows in the bundle's table of intervals.
_INTERVALS_A_PROCESS = 5000


def main(key: str, bulk_min_bytes: str, threads: str) -> None:
    fit(key, int(bulk_min_bytes), layout.FITTED / key, int(threads))


def fit(key: str, bulk_min_bytes: int, folder: Path, threads: int) -> None:
    intervals = _engine.rows_in(files.table_file(layout.CAPTURES / key, "intervals")) or 0
    count = min(threads, 1 + intervals // _INTERVALS_A_PROCESS)
    calls = [(key, bulk_min_bytes, folder, turn, count) for turn in range(count)]
    processes.spawned(_fit_parts, calls, count)
    digest = json.loads(layout.JOINED_DIGESTS.read_bytes())[key]
    files.write_text(folder / layout.FITTED_DIGEST, digest)


def _fit_parts(key: str, bulk_min_bytes: int, folder: Path, turn: int, count: int) -> None:
    # Imported here, so that all processes do it at the same time.
    import polars as pl

    from flowfit.analysis import findings, parts, store
    from flowfit.analysis.fitting.members import Members

    def files_of(table: str) -> list[Path]:
        return [files.table_file(layout.CAPTURES / key, table)]

    def write(found: findings.Findings, part: Path) -> None:
        members = Members.of(found.profiles, found.tables["fits"], found.losses)
        for_groups = {f"member_{name}": rows for name, rows in members._asdict().items()}
        rounds = pl.concat([found.tables["rounds"].lazy(), found.later_rounds(files_of)])
        for name, rows in {**found.tables, **for_groups, "rounds": rounds}.items():
            store.write(rows, files.table_file(part, name))

    every = parts.of(files_of)
    each = findings.of_parts(
        files_of, layout.JOINED, every[turn::count], findings.Depth(bulk_min_bytes)
    )
    for number in range(turn, len(every), count):
        write(next(each), folder / str(number))
