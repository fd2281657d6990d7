"""The kinds of value in a scenario, with their limits, and help with a wrong unit."""

import re
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

#: The engine counts nanoseconds in 63 bits, and adds times that are each within this.
MAX_SECONDS = 10_000_000
#: No delay on Earth is longer, so a larger number was meant as milliseconds.
MAX_DELAY_S = 10
#: Each has its own port.
MAX_FLOWS = 20_000
MAX_RATE_BPS = 1e12

_PREFIXES = {"": 1, "k": 1e3, "m": 1e6, "g": 1e9}
_TIMES = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "sec": 1, "min": 60, "h": 3600}
_RATES = {
    prefix + unit: factor
    for prefix, factor in _PREFIXES.items()
    for unit in ("bps", "bit/s", "bit", "")
}
_SIZES = {prefix + unit: factor for prefix, factor in _PREFIXES.items() for unit in ("b", "")}
_SIZES |= {"kib": 2**10, "mib": 2**20, "gib": 2**30}


def _number(meaning: str, units: dict[str, float]) -> Callable[[Any], Any]:
    """Reads `1e6` as a whole number too, and answers `20 ms` with the number to write."""

    def convert(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        try:
            return float(value) if re.search("[.eE]", value) else int(value)
        except ValueError:
            match = re.fullmatch(r"(\d+(?:\.\d+)?) ?(\D+)", value.strip())
        factor = match and units.get(match[2].lower())
        hint = f": write {float(match[1]) * factor:.12g}" if match and factor else ""
        raise ValueError(f"it should be {meaning}{hint}")

    return convert


def _not_milliseconds(value: Any) -> Any:
    if isinstance(value, int | float) and value >= MAX_DELAY_S:
        raise ValueError(
            f"it should be under {MAX_DELAY_S} seconds; for milliseconds, write {value / 1e3:g}"
        )
    return value


def _not_megabits(value: Any) -> Any:
    if isinstance(value, int | float) and 0 < value <= 1000:
        raise ValueError(f"it should be over 1000 bit/s; for Mbit/s, write {value * 1e6:.12g}")
    return value


_seconds = BeforeValidator(_number("a plain number of seconds", _TIMES))
Time = Annotated[float, Field(ge=0, le=MAX_SECONDS), _seconds]
Span = Annotated[float, Field(ge=1e-6, le=MAX_SECONDS), _seconds]
Delay = Annotated[float, Field(ge=0), BeforeValidator(_not_milliseconds), _seconds]
Rate = Annotated[
    float,
    Field(gt=0, le=MAX_RATE_BPS),
    BeforeValidator(_not_megabits),
    BeforeValidator(_number("a plain number of bits a second", _RATES)),
]
Bytes = Annotated[
    int, Field(ge=1, le=2**53), BeforeValidator(_number("a plain number of bytes", _SIZES))
]
Count = Annotated[int, Field(ge=0, le=10**7), BeforeValidator(_number("a whole number", {}))]
Probability = Annotated[
    float, Field(ge=0, le=1), BeforeValidator(_number("a number from 0 to 1", {"%": 0.01}))
]
Name = Annotated[str, Field(min_length=1, max_length=100)]
