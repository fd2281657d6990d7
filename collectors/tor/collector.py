"""Takes a range of days from CollecTor, the Tor Project's archive, into a cache of its layout."""

import json
import lzma
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from flowfit.base import files
from flowfit.base.errors import FlowfitError, UsageError
from flowfit.base.progress import Show
from flowfit.collectors.tor import coverage
from flowfit.collectors.tor.coverage import Entry, File, Gap
from flowfit.collectors.tor.settings import Fetch
from flowfit.collectors.tor.transfer import Client, Expected, MissingError

#: The index has had up to 10 MB.
MAX_INDEX_BYTES = 128 << 20
#: After so many in a row, the server is taken to be down.
MAX_FAILED_FILES = 3


@dataclass
class Fetched:
    paths: list[Path] = field(default_factory=list)
    #: Those of `paths` that were not in the cache.
    downloaded: list[Path] = field(default_factory=list)
    #: What CollecTor lacks of the range.
    gaps: list[Gap] = field(default_factory=list)


def fetch(settings: Fetch, show: Show) -> Fetched:
    """If a file fails, the others are still fetched before the error is raised."""
    client, base = Client(settings.timeout_s, settings.retries), settings.url.rstrip("/")
    show("reading the index", 0, 0)
    index, fetched = _index(client, base), Fetched()
    wanted: list[File] = []
    for kind in dict.fromkeys(settings.kinds):
        chosen, gaps = coverage.choose(index, kind, *settings.days)
        wanted += chosen
        fetched.gaps += gaps
    if not wanted:
        raise UsageError("\n".join(map(str, fetched.gaps)))
    total, done = sum(file.entry.expected.size_bytes for file in wanted), 0
    failures: list[str] = []
    with files.locked(settings.cache):
        in_a_row = 0
        for file in wanted:
            path, expected = settings.cache / file.path, file.entry.expected

            def advance(held: int, name: str = path.name, before: int = done) -> None:
                show(name, before + held, total)

            try:
                advance(0)
                if not expected.describes(path):
                    client.save(f"{base}/{file.path}", path, expected, advance)
                    fetched.downloaded.append(path)
                fetched.paths.append(path)
                in_a_row = 0
            except FlowfitError as error:
                failures.append(str(error))
                if (in_a_row := in_a_row + 1) == MAX_FAILED_FILES:
                    break
            done += expected.size_bytes
    if failures:
        kept = f"{len(fetched.paths)} of {len(wanted)} files are in {settings.cache}"
        raise FlowfitError("\n".join([f"{kept}; run it again for the rest", *failures[:10]]))
    return fetched


def _index(client: Client, base: str) -> dict[str, Entry]:
    url = f"{base}/index/index.json"
    try:
        try:
            packed = client.read(f"{url}.xz", MAX_INDEX_BYTES)
            return parse_index(lzma.LZMADecompressor().decompress(packed, MAX_INDEX_BYTES))
        except MissingError:
            return parse_index(client.read(url, MAX_INDEX_BYTES))
    except (lzma.LZMAError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise FlowfitError(f"{url}: it is damaged, or not CollecTor's index") from None


def parse_index(content: bytes) -> dict[str, Entry]:
    """Each file by its path."""

    def walk(folder: Any, prefix: str) -> Iterator[tuple[str, Entry]]:
        for file in folder.get("files", ()):
            yield prefix + file["path"], _entry(file)
        for child in folder.get("directories", ()):
            yield from walk(child, f"{prefix}{child['path']}/")

    return dict(walk({"directories": json.loads(content)["directories"]}, ""))


def _entry(file: dict[str, Any]) -> Entry:
    modified, first, last = (
        datetime.fromisoformat(file[key]).replace(tzinfo=None) if file.get(key) else None
        for key in ("last_modified", "first_published", "last_published")
    )
    published = (first, last) if first and last and first <= last else None
    return Entry(Expected(int(file["size"]), file.get("sha256")), modified, published)
