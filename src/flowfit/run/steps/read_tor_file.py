"""Parses a bundle of Tor's files."""

import json
from collections.abc import Iterable
from pathlib import Path

from flowfit.analysis.tor import reading
from flowfit.collectors import s3
from flowfit.collectors.files import Found
from flowfit.collectors.tor.coverage import Gap
from flowfit.collectors.tor.settings import Fetch
from flowfit.run import bundles, layout, processes
from flowfit.run.steps import saved_config

#: Files are read in groups of at least so many bytes, which one process takes seconds for.
_GROUP_BYTES = 8 << 20


def main(key: str, threads: str) -> None:
    inputs, days, gaps = bundles.load(layout.manifest(key)).files, None, []
    if key == "tor.fetch":
        # CollecTor's archives hold whole months.
        days = Fetch.model_validate(saved_config()["tor"]["fetch"]).days
        gaps = [Gap(*gap) for gap in json.loads(layout.COLLECTOR_GAPS.read_bytes())]
    of_files = [gap for gap in gaps if gap.file]
    calls = [
        (
            list(names),
            layout.TOR_PARSED / key / f"{number:06}",
            days,
            names,
            of_files if number else gaps,
        )
        for number, names in enumerate(_groups(inputs))
    ]
    with s3.fetched(inputs):
        processes.spawned(reading.read, calls, int(threads))


def _groups(inputs: Iterable[Found]) -> list[dict[Path, str]]:
    """Each file's name by its path. There is always one group."""
    groups, size = [dict[Path, str]()], 0
    for file in inputs:
        if size >= _GROUP_BYTES:
            groups.append({})
            size = 0
        groups[-1][file.path] = file.name
        size += file.size_bytes or 0
    return groups
