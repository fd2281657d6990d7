"""Diagnoses each connection of a bundle, and fits the models to its flows.

Python runs on one core, so a job with more has a process for each, which take the parts in turn.
"""

import json
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from flowfit.base import files
from flowfit.run import layout
from flowfit.run.steps import begin

#: Another process pays for its start with so much more in the bundle's table of intervals.
_BYTES_A_PROCESS = 1 << 20


def main(key: str, bulk_min_bytes: str, threads: str = "1") -> None:
    fit(key, int(bulk_min_bytes), layout.FITTED / key, int(threads))


def fit(key: str, bulk_min_bytes: int, folder: Path, threads: int) -> None:
    size = files.table_file(layout.CAPTURES / key, "intervals").stat().st_size
    count = min(threads, 1 + size // _BYTES_A_PROCESS)
    own, *others = ((key, bulk_min_bytes, folder, turn, count) for turn in range(count))
    if others:
        with ProcessPoolExecutor(len(others), multiprocessing.get_context("spawn"), begin) as pool:
            helpers = [pool.submit(_fit_parts, *each) for each in others]
            _fit_parts(*own)
            for helper in helpers:
                helper.result()
    else:
        _fit_parts(*own)
    digest = json.loads(layout.JOINED_DIGESTS.read_bytes())[key]
    files.write_text(folder / layout.FITTED_DIGEST, digest)


def _fit_parts(key: str, bulk_min_bytes: int, folder: Path, turn: int, count: int) -> None:
    # Imported here, so that all processes do it at the same time.
    import polars as pl

    from flowfit.analysis import findings, parts, store
    from flowfit.analysis.fitting.groups import Members

    def files_of(table: str) -> list[Path]:
        return [files.table_file(layout.CAPTURES / key, table)]

    def write(found: findings.Findings, part: Path) -> None:
        members = Members.of(found.profiles, found.tables["fits"], found.losses)
        for_groups = {f"member_{name}": rows for name, rows in members._asdict().items()}
        rounds = pl.concat([found.tables["rounds"].lazy(), found.later_rounds(files_of)])
        for name, rows in {**found.tables, **for_groups, "rounds": rounds}.items():
            store.write(rows, files.table_file(part, name))

    every = parts.of(files_of, workers=count)
    each = findings.of_parts(
        files_of, layout.JOINED, every[turn::count], findings.Depth(bulk_min_bytes)
    )
    for number in range(turn, len(every), count):
        write(next(each), folder / str(number))
