"""Diagnoses each connection of a bundle, and fits the models to its flows."""

import json
from functools import partial
from pathlib import Path

import polars as pl

from flowfit.analysis import findings, parts, store
from flowfit.analysis.fitting.members import Members
from flowfit.base import files
from flowfit.run import layout, processes


def main(key: str, bulk_min_bytes: str, threads: str) -> None:
    fit(key, int(bulk_min_bytes), layout.FITTED / key, int(threads))


def fit(key: str, bulk_min_bytes: int, folder: Path, threads: int) -> None:
    every = parts.of(partial(_files_of, key))
    named = [(folder / str(number), part) for number, part in enumerate(every)]
    count = min(threads, len(named))
    calls = [(key, bulk_min_bytes, dict(named[turn::count])) for turn in range(count)]
    processes.spawned(_fit_parts, calls, count)
    digest = json.loads(layout.JOINED_DIGESTS.read_bytes())[key]
    files.write_text(folder / layout.FITTED_DIGEST, digest)


def _files_of(key: str, table: str) -> list[Path]:
    return [files.table_file(layout.CAPTURES / key, table)]


def _fit_parts(key: str, bulk_min_bytes: int, by_folder: dict[Path, parts.Part]) -> None:
    files_of, depth = partial(_files_of, key), findings.Depth(bulk_min_bytes)

    def write(found: findings.Findings, folder: Path) -> None:
        members = Members.of(found.profiles, found.tables["fits"], found.losses)
        for_groups = {f"member_{name}": rows for name, rows in members._asdict().items()}
        rounds = pl.concat([found.tables["rounds"].lazy(), found.later_rounds(files_of)])
        for name, rows in {**found.tables, **for_groups, "rounds": rounds}.items():
            store.write(rows, files.table_file(folder, name))

    each = findings.of_parts(files_of, layout.JOINED, by_folder.values(), depth)
    for folder in by_folder:
        # No name holds one part's findings while the next is read.
        write(next(each), folder)
