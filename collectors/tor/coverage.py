"""Which files of CollecTor's index hold a range of days, and which days none of them holds.

`archive/` has a file for each month, rebuilt every few days. `recent/` has the files that were
written in the last 72 hours. They are named after the time that they are about, so a late upload
stands there under an old date, and says nothing of the other files of that day.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from itertools import groupby, pairwise
from typing import TYPE_CHECKING, NamedTuple

from flowfit.collectors.tor.kinds import Collection

if TYPE_CHECKING:
    from flowfit.collectors.tor.transfer import Expected

_RECENT_DAYS = 3
_FIRST_CONSENSUS = date(2007, 10, 27).toordinal()
#: A consensus names descriptors that were published on the day before it.
_LEAD_DAYS = {"server-descriptors": 1}
#: These have documents in every hour, so the index shows the hours that are missing.
_HOURLY = ("consensuses", "microdescs", "server-descriptors")
_HOUR = timedelta(hours=1)
_MONTHLY = re.compile(r"[a-z-]+-(\d{4})-(\d\d)\.tar(?:\.\w+)?")
_RECENT = re.compile(r"(?!\.)[\w.-]*?(\d{4})-(\d\d)-(\d\d)(?:-(\d\d)-\d\d-\d\d)?[\w.-]*")

#: As `date.toordinal` counts them.
Day = int


class Entry(NamedTuple):
    """What the index says of a file. Times are in UTC."""

    expected: "Expected"
    modified: datetime | None
    #: Of its first and last document. Older indexes have none, and nor do microdescriptors.
    published: tuple[datetime, datetime] | None


class File(NamedTuple):
    #: Below the base URL, and below the cache.
    path: str
    entry: Entry
    #: The times that it is about.
    first: datetime
    last: datetime

    @property
    def days(self) -> range:
        return range(self.first.toordinal(), self.last.toordinal() + 1)


class Gap(NamedTuple):
    #: A kind and a range of days.
    name: str
    cause: str
    #: The path of the first file with a part of those days. None if they are missing altogether.
    file: str | None = None

    def __str__(self) -> str:
        return f"{self.name}: {self.cause}"


def choose(
    index: Mapping[str, Entry], kind: Collection, first: date, last: date
) -> tuple[list[File], list[Gap]]:
    """Recent files, and monthly archives for each day that those may not hold in full."""
    stock, days = _Stock.of(index, kind), range(first.toordinal(), last.toordinal() + 1)
    needed = range(days.start - _LEAD_DAYS.get(kind, 0), days.stop)
    recent, whole = [f for f in stock.recent if _common(f.days, needed)], stock.whole_recent_days()
    archives = [f for f in stock.archives if set(_common(f.days, needed)) - whole]
    archived = {day for file in archives for day in file.days}
    # A recent file's first and last document can be weeks apart, with none in between.
    held = archived | {day for file in recent for day in (file.days[0], file.days[-1])}
    held = {day for day in held if day in days}
    if kind in _HOURLY:
        partial = stock.days_lacking_hours(held, [*archives, *recent])
    else:
        partial = held - archived - whole
    micro, undescribed = stock.microdescriptors_for(recent if kind == "microdescs" else [])
    gaps = [
        Gap(_named(kind, run), f"CollecTor has none; {stock.extent(run.start)}")
        for run in _between(held, days)
    ]
    for some, cause in (
        (partial, "CollecTor has only a part of them"),
        (undescribed - partial, "CollecTor lacks the older microdescriptors that they name"),
    ):
        for run in _runs(some):
            file = min(file for file in (*archives, *recent) if run.start in file.days)
            gaps.append(Gap(_named(kind, run), cause, file.path))
    return sorted({*archives, *recent, *micro}), gaps


@dataclass(frozen=True)
class _Stock:
    """CollecTor's files of one kind."""

    kind: Collection
    archives: list[File]
    recent: list[File]
    #: Recent microdescriptors, by the hour in which each was first seen.
    micro: list[File]

    @classmethod
    def of(cls, index: Mapping[str, Entry], kind: Collection) -> "_Stock":
        folder = kind if kind in ("torperf", "onionperf") else f"relay-descriptors/{kind}"
        dated = f"{folder}/consensus-microdesc" if kind == "microdescs" else folder
        return cls(
            kind,
            archives=list(_archives(index, f"archive/{folder}/")),
            recent=list(_recent(index, f"recent/{dated}/")),
            micro=list(_recent(index, f"recent/{folder}/micro/")),
        )

    def whole_recent_days(self) -> set[Day]:
        """Those within the 72 hours, if the day before has a file too."""
        held = {file.last.toordinal() for file in self.recent}
        written = {file.entry.modified.toordinal() for file in self.recent if file.entry.modified}
        today = max(held | written, default=0)
        return {day for day in held if day > today - _RECENT_DAYS and day - 1 in held}

    def days_lacking_hours(self, days: set[Day], chosen: list[File]) -> set[Day]:
        """An archive is taken to have every hour between its first and its last."""
        newest = max((_hour(file.last) for file in (*self.archives, *self.recent)), default=0)
        held = {hour for f in chosen for hour in range(_hour(f.first), _hour(f.last) + 1)}
        return {d for d in days if not held.issuperset(range(24 * d, min(24 * d + 24, newest)))}

    def microdescriptors_for(self, consensuses: list[File]) -> tuple[set[File], set[Day]]:
        """The files with what recent consensuses name, and the days for which they fall short.

        A microdescriptor is collected once and then named for months. An archive has all that its
        consensuses name, so it takes the latest archive, and what was collected after that.
        """
        needed, short = set[File](), set[Day]()
        oldest = min((file.first.toordinal() for file in self.micro), default=None)
        for day in {file.first.toordinal() for file in consensuses}:
            earlier = [file for file in self.archives if file.first.toordinal() <= day]
            archive = max(earlier, key=lambda file: file.first, default=None)
            until = archive.last.toordinal() if archive else 0
            needed |= {file for file in self.micro if until <= file.first.toordinal() <= day}
            needed |= {archive} if archive else set()
            if until < day and (oldest is None or oldest > until + 1):
                short.add(day)
        return needed, short

    def extent(self, wanted_from: Day) -> str:
        if not (files := [*self.archives, *self.recent]):
            return "its index has no file of that kind"
        first, last = min(file.first for file in files), max(file.last for file in files)
        extent = f"its first are of {first.date()} and its last of {last.date()}"
        if self.kind == "consensuses" and wanted_from < _FIRST_CONSENSUS:
            extent += ", and before them it has the kind `statuses`"
        return extent


def _archives(index: Mapping[str, Entry], folder: str) -> Iterator[File]:
    """One with no published range holds its month, up to the time when it was made."""
    for path, entry, (year, month) in _matching(index, folder, _MONTHLY):
        try:
            start = datetime(int(year), int(month), 1)
            end = (start + timedelta(days=31)).replace(day=1) - _HOUR
        except (ValueError, OverflowError):
            continue
        first, last = entry.published or (start, entry.modified or end)
        yield File(path, entry, min(max(first, start), end), max(min(last, end), start))


def _recent(index: Mapping[str, Entry], folder: str) -> Iterator[File]:
    for path, entry, (year, month, day, hour) in _matching(index, folder, _RECENT):
        try:
            named = datetime(int(year), int(month), int(day), int(hour or 0))
        except ValueError:
            continue
        yield File(path, entry, *(entry.published or (named, named)))


def _matching(
    index: Mapping[str, Entry], folder: str, pattern: re.Pattern[str]
) -> Iterator[tuple[str, Entry, tuple[str, ...]]]:
    """Only names of the usual form are taken, so none can lead out of the cache."""
    for path, entry in index.items():
        if path.startswith(folder) and (match := pattern.fullmatch(path, len(folder))):
            yield path, entry, match.groups()


def _hour(moment: datetime) -> int:
    return 24 * moment.toordinal() + moment.hour


def _common(one: range, other: range) -> range:
    return range(max(one.start, other.start), min(one.stop, other.stop))


def _runs(days: set[Day]) -> Iterator[range]:
    for _, run in groupby(enumerate(sorted(days)), key=lambda pair: pair[1] - pair[0]):
        numbers = [day for _, day in run]
        yield range(numbers[0], numbers[-1] + 1)


def _between(held: set[Day], days: range) -> Iterator[range]:
    """The runs of `days` that are not held."""
    bounds = [days.start - 1, *sorted(held), days.stop]
    return (range(a + 1, b) for a, b in pairwise(bounds) if b > a + 1)


def _named(kind: Collection, days: range) -> str:
    first, last = date.fromordinal(days[0]), date.fromordinal(days[-1])
    return f"{kind} of {first}" + f" to {last}" * (last != first)
