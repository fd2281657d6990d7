"""Keeps recordings under names made from what was asked for, and makes only the missing ones."""

import itertools
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from flowfit.base.keys import key_of
from flowfit.collectors import run_folder
from flowfit.collectors.lab import recording
from flowfit.collectors.simulator import Keep, Run


def obtain_all(
    runs: Sequence[Run], archive: Path, keep: Keep, attempts: int, at_once: int
) -> list[Path]:
    """Each run's folder. An error or an interruption leaves the runs that have not begun."""
    once = partial(obtain, archive=archive, keep=keep, attempts=attempts)
    distinct = {run.id: run for run in runs}
    with ThreadPoolExecutor(at_once) as pool:
        folders = dict(zip(distinct, pool.map(once, distinct.values()), strict=True))
    return [folders[run.id] for run in runs]


def obtain(run: Run, archive: Path, keep: Keep, attempts: int) -> Path:
    """The first recording that is not spoiled, or after so many `attempts` the least late."""
    name = key_of(run.id, keep)[:12]
    lateness: dict[Path, float] = {}
    for attempt in itertools.count(1):
        folder = archive / f"{name}-{attempt}"
        if not any(folder.glob("[!.]*")):
            if len(lateness) >= attempts:
                break
            recording.record(run, folder, keep)
        # A folder that has lost files is left as it is, and passed over.
        if (truth := run_folder.read_truth(folder)) and not run_folder.changed(folder, truth):
            if not truth["health"]["spoiled"]:
                return folder
            lateness[folder] = truth["health"]["lateness_p99_s"] or 0
    return min(lateness, key=lateness.__getitem__)
