"""What a rule of selection gives away. Each position is taken alone."""

import numpy as np
from numpy.typing import ArrayLike

from flowfit.models.tor_selection import Floats, Selection

__all__ = ["both_ends_probability", "entropy_bits"]

#: How much the adversary values a guard against an exit, in the purchases that it compares.
_LEANINGS = np.linspace(0, 1, 21)


def entropy_bits(probabilities: ArrayLike) -> float:
    """Shannon's entropy: n equally likely relays have log2(n)."""
    values = np.asarray(probabilities, dtype=np.float64)
    if not (np.all(values >= 0) and np.isclose(values.sum(), 1)):
        raise ValueError("probabilities must add up to 1, with none negative")
    values = values[values > 0]
    return abs(float(values @ np.log2(values)))


def both_ends_probability(
    selection: Selection, bandwidths: ArrayLike, adversary_share: float
) -> float:
    """The chance that an adversary with this share of all bandwidth holds guard and exit.

    It takes over the relays, or parts of them, that serve it best: under uniform selection the
    many slow ones. If both ends are picked by bandwidth among all relays, the chance is share².
    """
    if not 0 < adversary_share <= 1:
        raise ValueError(f"adversary_share must be above 0 and at most 1, not {adversary_share}")
    costs = np.asarray(bandwidths, dtype=np.float64)
    if costs.shape != selection.guard.shape or not (np.all(costs >= 0) and costs.sum() > 0):
        raise ValueError("bandwidths must be one number a relay, none negative and not all 0")
    # A relay with no bandwidth is all but free.
    costs = np.maximum(costs / costs.sum(), 1e-15)
    ends = np.array([selection.guard, selection.exit])

    def bought(leaning: float) -> Floats:
        order = np.argsort(-(leaning * ends[0] + (1 - leaning) * ends[1]) / costs)
        spent_before = np.cumsum(costs[order]) - costs[order]
        return np.asarray(
            ends[:, order] @ np.clip((adversary_share - spent_before) / costs[order], 0, 1)
        )

    # The best purchase is one of these, or a blend of two neighbours.
    corners = np.array([bought(leaning) for leaning in _LEANINGS])
    blends = np.linspace(corners[:-1], corners[1:], 101)
    return min(1.0, float(blends.prod(axis=-1).max()))
