"""Takes a range of days from CollecTor, the Tor Project's archive, into a cache of its layout."""

import json
import lzma
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, timedelta
from pathlib import Path
from typing import Any, NamedTuple

from flowfit.base import files
from flowfit.base.errors import FlowfitError, UsageError
from flowfit.base.progress import Show
from flowfit.collectors.tor.kinds import Collection
from flowfit.collectors.tor.settings import Fetch
from flowfit.collectors.tor.transfer import Client, Expected, MissingError

#: The index has had up to 10 MB.
MAX_INDEX_BYTES = 128 << 20
#: After so many in a row, the server is taken to be down.
MAX_FAILED_FILES = 3
#: A consensus names descriptors that were published on the day before it.
_LEAD = {"server-descriptors": timedelta(days=1)}
_MONTHLY = re.compile(r"[a-z-]+-(\d{4}-\d\d)\.tar(\.\w+)?")
_RECENT = re.compile(r"(?!\.)[\w.-]*?(\d{4}-\d\d-\d\d)[\w.-]*")


class File(NamedTuple):
    #: Below the base URL, and below the cache.
    path: str
    expected: Expected
    #: The first day that it is about.
    day: date


@dataclass
class Fetched:
    paths: list[Path] = field(default_factory=list)
    #: Those of `paths` that were not in the cache.
    downloaded: list[Path] = field(default_factory=list)
    #: What CollecTor lacks of the range.
    gaps: list[str] = field(default_factory=list)


def fetch(settings: Fetch, show: Show) -> Fetched:
    """If a file fails, the others are still fetched before the error is raised."""
    client, base = Client(settings.timeout_s, settings.retries), settings.url.rstrip("/")
    show("reading the index", 0, 0)
    index, fetched = _index(client, base), Fetched()
    wanted = [
        file for kind in settings.kinds for file in choose(index, kind, settings, fetched.gaps)
    ]
    if not wanted:
        raise UsageError("\n".join(fetched.gaps))
    total, done = sum(file.expected.size_bytes for file in wanted), 0
    failures: list[str] = []
    with files.locked(settings.cache):
        in_a_row = 0
        for file in dict.fromkeys(wanted):
            path = settings.cache / file.path

            def advance(held: int, name: str = path.name, before: int = done) -> None:
                show(name, before + held, total)

            try:
                advance(0)
                if not file.expected.describes(path):
                    client.save(f"{base}/{file.path}", path, file.expected, advance)
                    fetched.downloaded.append(path)
                fetched.paths.append(path)
                in_a_row = 0
            except FlowfitError as error:
                failures.append(str(error))
                if (in_a_row := in_a_row + 1) == MAX_FAILED_FILES:
                    break
            done += file.expected.size_bytes
    if failures:
        kept = f"{len(fetched.paths)} of {len(wanted)} files are in {settings.cache}"
        raise FlowfitError("\n".join([f"{kept}; run it again for the rest", *failures[:10]]))
    return fetched


def choose(
    index: dict[str, Expected], kind: Collection, settings: Fetch, gaps: list[str]
) -> list[File]:
    """Recent files for the days that they cover, and monthly archives for the others."""
    first, last = settings.days
    folder = kind if kind in ("torperf", "onionperf") else f"relay-descriptors/{kind}"
    recent = list(_files(index, f"recent/{folder}/", _RECENT, ""))
    months = {file.day: file for file in _files(index, f"archive/{folder}/", _MONTHLY, "-01")}
    lead = first - min(_LEAD.get(kind, timedelta()), first - date.min)
    chosen = [file for file in recent if lead <= file.day <= last]
    # The earliest recent day is there only in part.
    archived_until = min([last, *(file.day for file in recent)])
    if lead <= archived_until:
        chosen += [f for day, f in months.items() if lead.replace(day=1) <= day <= archived_until]
    held = {(file.day.year, file.day.month) for file in chosen}
    lacking = [month for month in _months(first, last) if month not in held]
    if lacking:
        days = [file.day for file in (*recent, *months.values())]
        span = f"it has {min(days):%Y-%m} to {max(days):%Y-%m}" if days else "it has none at all"
        if kind == "consensuses" and first < date(2007, 10, 27):
            span += ", and before them the kind `statuses`"
        names = ["{:04}-{:02}".format(*month) for month in lacking]
        which = ", ".join(names) if len(names) <= 3 else f"{len(names)} months from {names[0]} on"
        gaps.append(f"CollecTor has no {kind} for the days in {which}; {span}")
    return sorted(chosen, key=lambda file: file.path)


def _months(first: date, last: date) -> list[tuple[int, int]]:
    numbers = range(12 * first.year + first.month - 1, 12 * last.year + last.month)
    return [(number // 12, number % 12 + 1) for number in numbers]


def _files(
    index: dict[str, Expected], folder: str, pattern: re.Pattern[str], day: str
) -> Iterator[File]:
    """Only names of the usual form are taken, so none can lead out of the cache."""
    for path, expected in index.items():
        *folders, name = path.removeprefix(folder).split("/")
        is_inside = path.startswith(folder) and folders in ([], ["micro"], ["consensus-microdesc"])
        if is_inside and (match := pattern.fullmatch(name)):
            try:
                yield File(path, expected, date.fromisoformat(match[1] + day))
            except ValueError:
                continue


def _index(client: Client, base: str) -> dict[str, Expected]:
    url = f"{base}/index/index.json"
    try:
        try:
            packed = client.read(f"{url}.xz", MAX_INDEX_BYTES)
            return parse_index(lzma.LZMADecompressor().decompress(packed, MAX_INDEX_BYTES))
        except MissingError:
            return parse_index(client.read(url, MAX_INDEX_BYTES))
    except (lzma.LZMAError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise FlowfitError(f"{url}: it is damaged, or not CollecTor's index") from None


def parse_index(content: bytes) -> dict[str, Expected]:
    """Each file by its path."""

    def walk(folder: Any, prefix: str) -> Iterator[tuple[str, Expected]]:
        for file in folder.get("files", ()):
            yield prefix + file["path"], Expected(int(file["size"]), file.get("sha256"))
        for child in folder.get("directories", ()):
            yield from walk(child, f"{prefix}{child['path']}/")

    return dict(walk({"directories": json.loads(content)["directories"]}, ""))
