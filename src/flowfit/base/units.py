"""Quantities in words, for people to read. A value of None or NaN is unknown."""

import math

UNKNOWN = "unknown"


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def rounded(value: float | None) -> str:
    """Three significant digits or the whole number, never with an exponent."""
    if value is None or math.isnan(value):
        return UNKNOWN
    value = float(f"{value:.3g}") if abs(value) < 1000 else value
    if abs(value) >= 100 or value == 0:
        return f"{value:,.0f}"
    decimals = 2 - int(f"{value:e}".partition("e")[2])
    return f"{value:.{decimals}f}"


def rate(bps: float | None) -> str:
    return _scaled(bps, ("bit/s", "kbit/s", "Mbit/s", "Gbit/s"))


def size(bytes_: int) -> str:
    return f"{bytes_} B" if bytes_ < 1000 else _scaled(bytes_, ("B", "kB", "MB", "GB", "TB"))


def duration(seconds: float | None) -> str:
    return _scaled(None if seconds is None else seconds * 1e6, ("µs", "ms", "s"))


def span(seconds: float) -> str:
    """A longer time, in whole numbers of a unit that it has at least two of."""
    steps = {"year": 31_557_600, "day": 86_400, "hour": 3600, "minute": 60}
    unit = next((name for name, step_s in steps.items() if seconds >= 2 * step_s), "second")
    return count(round(seconds / steps.get(unit, 1)), unit)


def percent(share: float | None) -> str:
    return UNKNOWN if share is None or math.isnan(share) else f"{rounded(100 * share)}%"


def _scaled(value: float | None, units: tuple[str, ...]) -> str:
    if value is None or math.isnan(value):
        return UNKNOWN
    step = 0
    while value >= 999.5 and step < len(units) - 1:
        value, step = value / 1000, step + 1
    return f"{rounded(value)}\N{NO-BREAK SPACE}{units[step]}"
