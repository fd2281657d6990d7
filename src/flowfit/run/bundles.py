"""Deals the inputs into bundles, each of which one job reads.

A job takes longer to start than a small file takes to read, so small files share one. A bundle
stays as it is while its files do, so a new file is the only one that is read. Its job's input is
a manifest that lists the files, since Snakemake would read braces in their paths as wildcards.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from flowfit.base import files
from flowfit.base.keys import key_of
from flowfit.collectors.files import Found, version_key
from flowfit.run import layout

#: A few seconds of work, which is also what a change to one of the files costs.
MAX_FILES = 500
MAX_BYTES = 64 << 20
#: Fewer bytes are read so fast that two jobs at a time beat one on two threads.
TWO_THREAD_BYTES = 32 << 20
#: The key of a bundle of the user's files. One of collected files is named after its collector.
KEY = re.compile("[0-9a-f]{20}")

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


def of_collected(series: Iterable[Path | Sequence[Path]]) -> Bundle:
    """Of files that a job has made or fetched. A rotated capture is its files in order."""

    def found(path: Path) -> Found:
        about = path.stat()
        return Found(path.absolute(), key=version_key(path.absolute()), size_bytes=about.st_size)

    listed = ([each] if isinstance(each, Path) else each for each in series)
    return Bundle([list(map(found, paths)) for paths in listed])


def save(bundle: Bundle, manifest: Path) -> None:
    saved = [
        [(str(f.path), f.kind, f.key, f.size_bytes, f.url, f.first_time_ns) for f in series]
        for series in bundle.series
    ]
    files.write_if_changed(manifest, json.dumps(saved))


def load(manifest: Path) -> Bundle:
    saved = json.loads(manifest.read_bytes())
    return Bundle([[Found(Path(path), *rest) for path, *rest in series] for series in saved])


def of_earlier_runs(results: Path) -> list[Bundle]:
    """Of the user's files, the newest first."""
    found = []
    for manifest in (results / layout.MANIFESTS).glob("*.json"):
        # One that cannot be read only costs a new bundle.
        with suppress(OSError, ValueError, TypeError):
            if KEY.fullmatch(manifest.stem):
                found.append((manifest.stat().st_mtime_ns, manifest.stem, load(manifest)))
    return [bundle for *_, bundle in sorted(found, reverse=True)]


def deal(inputs: Iterable[Series], earlier: Iterable[Bundle]) -> dict[str, Bundle]:
    """By their keys: the earlier bundles that still hold, and new ones for the other inputs."""
    waiting = {_keys(series): series for series in inputs}
    kept = []
    for bundle in earlier:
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
