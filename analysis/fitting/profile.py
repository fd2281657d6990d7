"""One flow's measurements and fitted values, as the models that take a flow at a time see them."""

import math
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

#: A row of `flows`, with the columns that the fits have added.
Profile = Mapping[str, Any]
Result = TypeVar("Result")

#: Linux's timeout is the RTT plus at least this.
MIN_RTO_S = 0.2


class NotApplicableError(Exception):
    """A model does not apply to a flow, and the message says why."""


def attempt(model: Callable[[Profile], Result], flow: Profile) -> Result | str:
    """A model's result, or the reason that there is none. No flow can stop the others.

    A model checks for itself that what it needs is known.
    """
    try:
        return model(flow)
    except NotApplicableError as reason:
        return str(reason)
    except (ValueError, ArithmeticError) as error:
        return f"the flow is outside the model's range: {error}"


def coarse(value: float, step: float) -> float:
    """Rounded on a logarithmic scale, so that an expensive result can be used again."""
    return math.exp(step * round(math.log(value) / step)) if value else 0
