"""The one rule for tolerances. What a paper says decides which applies, and no claim has a
tolerance of its own. docs/studies.md explains it.

A number is given as the paper prints it, as text if it ends in a zero after the point.
"""

import math
from decimal import Decimal

from flowfit.analysis.studies.framework.claims import Tolerance

#: Values that differ by no more than this share count as the same.
_CLOSE = 0.1
#: Two shares or correlations must also be no further apart than this.
_CLOSE_SHARES = 0.05
#: "Much" is by at least this factor.
_MUCH = 2

# For claims in words. The quantity is a ratio, which is 1 if there is no effect.
#: "Constant", "independent of", "matches", "close to", "little change", "no harm".
SAME = Tolerance(f"within {_CLOSE:.0%} of 1", 1 - _CLOSE, 1 + _CLOSE)
#: "More", "significantly more", "noticeably more".
MORE = Tolerance("above 1", low=math.nextafter(1, 2))
LESS = Tolerance("below 1", high=math.nextafter(1, 0))
#: "Much", "sharply", "markedly", "substantially", "collapses", "only a small part".
MUCH_MORE = Tolerance(f"at least {_MUCH}", low=_MUCH)
MUCH_LESS = Tolerance(f"at most {1 / _MUCH}", high=1 / _MUCH)
#: "Never above", "a bound". The quantity is the value over its bound.
NO_MORE = Tolerance("at most 1", high=1)
NO_LESS = Tolerance("at least 1", low=1)
#: "No gain beyond a little", where less would do as well. So also for the other side.
LITTLE_MORE = Tolerance(f"at most {1 + _CLOSE}", high=1 + _CLOSE)
LITTLE_LESS = Tolerance(f"at least {1 - _CLOSE}", low=1 - _CLOSE)
#: `SAME` for a quantity that is a relative error.
SMALL_ERROR = Tolerance(f"at most {_CLOSE}", high=_CLOSE)
#: "None", or "the same distribution". The quantity is a share, or a difference of shares.
SMALL_SHARE = Tolerance(f"at most {_CLOSE_SHARES}", high=_CLOSE_SHARES)


def calculated(printed: float | str) -> Tolerance:
    """A number that the paper worked out must be right to its last digit."""
    return _around(printed, 0)


def measured(printed: float | str) -> Tolerance:
    """A number that the paper measured, simulated or read from a figure."""
    return _around(printed, _CLOSE * abs(float(printed)))


def share(printed: float | str, whole: float = 1) -> Tolerance:
    """As `measured`, for a share or a correlation. Of a percentage, `whole` is 100."""
    return _around(printed, min(_CLOSE * abs(float(printed)), _CLOSE_SHARES * whole))


def stated(low: float = -math.inf, high: float = math.inf) -> Tolerance:
    """A limit or a range that the paper itself gives, as in "over 10%" or "within 3%"."""
    if math.isinf(high):
        return Tolerance(f"at least {low:g}", low, high, paper=low)
    if math.isinf(low):
        return Tolerance(f"at most {high:g}", low, high, paper=high)
    return Tolerance(f"{low:g} to {high:g}", low, high)


def _around(printed: float | str, margin: float) -> Tolerance:
    """The margin is never less than what the paper's rounding hides."""
    value, last_digit = float(printed), int(Decimal(str(printed)).as_tuple().exponent)
    margin = max(margin, 10.0**last_digit / 2)
    low, high = (float(f"{end:.12g}") for end in (value - margin, value + margin))
    return Tolerance(f"{low:.6g} to {high:.6g}", low, high, paper=value)
