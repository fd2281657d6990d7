"""Deals the inputs into bundles, each of which one job reads.

A job takes longer to start than a small file takes to read, so small files share one. A bundle
stays as it is while its files do, so a new file is the only one that is read.
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from flowfit.base import files
from flowfit.base.keys import key_of
from flowfit.collectors.files import Found
from flowfit.run import layout

#: A few seconds of work, which is also what a change to one of the files costs.
MAX_FILES = 500
MAX_BYTES = 64 << 20
#: Fewer bytes are read so fast that two jobs at a time beat one on two threads.
TWO_THREAD_BYTES = 32 << 20

#: Files that are read as one: a single file, or those of a rotated capture in order.
Series = Sequence[Found]


@dataclass(frozen=True)
class Bundle:
    series: list[Series]

    @property
    def files(self) -> list[Found]:
        return [file for series in self.series for file in series]

    @property
    def size_bytes(self) -> int:
        return sum(file.size_bytes or 0 for file in self.files)

    @property
    def threads(self) -> int:
        return 2 if self.size_bytes > TWO_THREAD_BYTES else 1

    @property
    def key(self) -> str:
        """Names these versions of these files."""
        return key_of(*map(_keys, self.series))


def save(results: Path, bundles: Mapping[str, Mapping[str, Bundle]]) -> None:
    def listed(series: Series) -> list[object]:
        return [(str(f.path), f.kind, f.key, f.size_bytes, f.url, f.first_time_ns) for f in series]

    saved = {
        kind: {key: list(map(listed, bundle.series)) for key, bundle in of_kind.items()}
        for kind, of_kind in bundles.items()
    }
    files.write_if_changed(results / layout.BUNDLES, json.dumps(saved))


def load(results: Path) -> dict[str, dict[str, Bundle]]:
    """The bundles of the last run by their keys, under `capture` and `tor`."""

    def bundle(saved: list[Any]) -> Bundle:
        return Bundle([[Found(Path(path), *rest) for path, *rest in series] for series in saved])

    try:
        saved = json.loads((results / layout.BUNDLES).read_bytes())
    except (OSError, ValueError):
        return {"capture": {}, "tor": {}}
    return {kind: {key: bundle(each) for key, each in saved[kind].items()} for kind in saved}


def deal(inputs: Iterable[Series], earlier: Mapping[str, Bundle]) -> dict[str, Bundle]:
    """By their keys: the earlier bundles that still hold, and new ones for the other inputs."""
    waiting = {_keys(series): series for series in inputs}
    kept = []
    for bundle in earlier.values():
        if all(_keys(series) in waiting for series in bundle.series):
            kept.append(Bundle([waiting.pop(_keys(series)) for series in bundle.series]))
    return {bundle.key: bundle for bundle in (*kept, *_filled(waiting.values()))}


def _keys(series: Series) -> tuple[str, ...]:
    return tuple(file.key for file in series)


def _filled(inputs: Iterable[Series]) -> Iterator[Bundle]:
    held: list[Series] = []
    held_bytes = 0
    for series in inputs:
        size = sum(file.size_bytes or 0 for file in series)
        if size > MAX_BYTES / 2:
            yield Bundle([series])
            continue
        if len(held) == MAX_FILES or held_bytes + size > MAX_BYTES:
            yield Bundle(held)
            held, held_bytes = [], 0
        held.append(series)
        held_bytes += size
    if held:
        yield Bundle(held)
