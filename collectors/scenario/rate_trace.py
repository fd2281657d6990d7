"""Reads a link's rate over time from a file: in Mahimahi's format, or CSV."""

import csv
import hashlib
import io
import itertools
import math
import re
from collections import Counter
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Self

from pydantic import ValidationInfo, model_validator

from flowfit.base import files, text
from flowfit.base.errors import describe
from flowfit.base.sections import Section
from flowfit.collectors.scenario.values import MAX_RATE_BPS, MAX_SECONDS

#: Mahimahi's longest traces have 5 MB.
MAX_BYTES = 64 << 20
#: Each line of a Mahimahi trace is a chance to send 1500 bytes in that millisecond.
_BPS_A_LINE = 1500 * 8 * 1000
_COLUMNS = ("time_s", "rate_bps")
_LEAST_STEP_S = 1e-6
_MOST_LINES_ABOVE = 20
#: A row that starts with a spreadsheet's error, such as `#N/A`, is no comment.
_COMMENT = re.compile(r"#(?![#A-Z/0!?]+[,;\t])")


class Step(NamedTuple):
    """A rate that has held since the step before. After the last step the trace repeats."""

    end_s: float
    rate_bps: float


class RateTrace(Section):
    """A scenario names only the file. Its digest then ties a run to that file's content."""

    file: str
    sha256: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _pinned(cls, value: Any, info: ValidationInfo) -> Any:
        keys = {"file": value} if isinstance(value, str) else value
        if not (isinstance(keys, dict) and isinstance(keys.get("file"), str)):
            return value
        path = files.within((info.context or {}).get("folder", Path()), keys["file"])
        return {"sha256": _read(path)[0], **keys, "file": str(path)}

    @model_validator(mode="after")
    def _readable(self) -> Self:
        self.steps()
        return self

    def steps(self) -> tuple[Step, ...]:
        digest, steps = _read(Path(self.file))
        if digest != self.sha256:
            raise ValueError(f"{self.file} has changed; to use it as it is, remove `sha256`")
        return steps

    def mean_bps(self) -> float:
        steps = self.steps()
        starts = [0, *(step.end_s for step in steps[:-1])]
        bits = sum((end - start) * rate for start, (end, rate) in zip(starts, steps, strict=True))
        return bits / steps[-1].end_s


def _read(path: Path) -> tuple[str, tuple[Step, ...]]:
    try:
        status = path.stat()
        return _read_version(path, status.st_mtime_ns, status.st_size)
    except OSError as error:
        raise ValueError(describe(error)) from error
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{files.as_text(path)}: {error}") from error


@lru_cache(maxsize=16)
def _read_version(path: Path, _modified_ns: int, size: int) -> tuple[str, tuple[Step, ...]]:
    if size > MAX_BYTES or not path.is_file():
        raise ValueError(f"a trace should be a file of at most {MAX_BYTES >> 20} MiB")
    steps = parse(text.decode(path.read_bytes()))
    # Of the steps and not of the bytes, so that line ends and encodings make no difference.
    return hashlib.sha256(repr(list(map(tuple, steps))).encode()).hexdigest(), steps


def parse(content: str) -> tuple[Step, ...]:
    lines = {
        number: line
        for number, raw in enumerate(io.StringIO(content, newline=None), 1)
        if (line := raw.strip()).strip(",;") and not _COMMENT.match(line)
    }
    if not lines:
        raise ValueError("the trace is empty")
    steps = _mahimahi(lines) if next(iter(lines.values())).isdecimal() else _table(lines)
    if not any(step.rate_bps >= 1 for step in steps):
        raise ValueError("the rate is always 0")
    return tuple(steps)


def _mahimahi(lines: dict[int, str]) -> list[Step]:
    chances, latest = Counter[int](), 0
    for number, line in lines.items():
        if not (line.isdecimal() and len(line) < 20 and latest <= int(line) <= 1000 * MAX_SECONDS):
            raise ValueError(
                f"line {number} should be a whole number of milliseconds, "
                "and no less than the one before it"
            )
        latest = int(line)
        chances[latest] += 1
    if latest == 0:
        raise ValueError("the last time is the trace's length, and should be over 0")
    # The trace repeats, so its start is also its end.
    at_start = chances.pop(0, 0)
    chances[latest] += at_start
    steps, before = [], 0
    for time_ms, count in chances.items():
        if time_ms - 1 > before:
            steps.append(Step((time_ms - 1) / 1000, 0.0))
        steps.append(Step(time_ms / 1000, float(count * _BPS_A_LINE)))
        before = time_ms
    return steps


def _header(lines: dict[int, str]) -> tuple[int, str, list[str]]:
    """The line that names the columns, its delimiter, and the names."""
    for number, line in itertools.islice(lines.items(), _MOST_LINES_ABOVE + 1):
        delimiter = max(",;\t", key=line.count)
        titles = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        names = ["_".join(re.findall(r"[^\W_]+", title.lower())) for title in titles]
        if set(_COLUMNS) <= set(names):
            return number, delimiter, names
    raise ValueError(
        "it should be CSV with the columns `time_s` and `rate_bps`, "
        "or Mahimahi's format, with one time in milliseconds on each line"
    )


def _table(lines: dict[int, str]) -> list[Step]:
    header_line, delimiter, names = _header(lines)
    below = {number: line for number, line in lines.items() if number > header_line}
    rows = csv.reader(below.values(), delimiter=delimiter, skipinitialspace=True)
    times: list[float] = []
    rates = []
    for number, row in zip(below, rows, strict=False):
        cells = dict(zip(names, row, strict=False))
        time_s, rate_bps = (_number(cells, name, number, delimiter) for name in _COLUMNS)
        if times and time_s - times[0] > MAX_SECONDS:
            raise ValueError(f"line {number}: a trace can last {MAX_SECONDS:,} seconds at most")
        if times and round(time_s - times[-1], 9) < _LEAST_STEP_S:
            raise ValueError(f"line {number}: `time_s` should rise from row to row")
        if rate_bps > MAX_RATE_BPS:
            raise ValueError(f"line {number}: `rate_bps` is over {MAX_RATE_BPS:.0e}")
        times.append(time_s)
        rates.append(rate_bps)
    if len(times) < 2:
        raise ValueError("the trace should have at least two rows")
    if max(rates) <= 1000 and any(rates):
        raise ValueError("no rate is over 1000 bit/s; `rate_bps` is in bit/s, not in Mbit/s")
    # The last row lasts as long as the one before it.
    ends = [time_s - times[0] for time_s in times[1:]]
    ends.append(ends[-1] + (times[-1] - times[-2]))
    return [Step(round(end, 9), rate) for end, rate in zip(ends, rates, strict=True)]


def _number(cells: dict[str, str], name: str, line: int, delimiter: str) -> float:
    cell = cells.get(name, "")
    try:
        # Spreadsheets separate with semicolons where the comma is the decimal mark.
        value = float(cell.replace(",", ".") if delimiter == ";" else cell)
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        found = f"`{cell[:40]}`" if cell else "empty"
        raise ValueError(
            f"line {line}: `{name}` is {found}, but should be a number of 0 or more, "
            "with no unit or thousands separator"
        )
    return value
