"""A paper's claim, and the verdict that its tolerance gives."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from flowfit.analysis.studies.framework.estimates import Estimate
from flowfit.base import units

Origin = Literal["model", "paper", "simulated", "synthetic", "measured"]


@dataclass(frozen=True)
class Tolerance:
    """The range in which a claim holds."""

    words: str
    low: float = -math.inf
    high: float = math.inf
    #: The ends are factors of the paper's value.
    is_relative: bool = False

    def ends(self, paper_value: float) -> list[float]:
        return sorted(
            end * (paper_value if self.is_relative else 1) for end in (self.low, self.high)
        )


def within(share: float) -> Tolerance:
    """Around the paper's value, by this share of it."""
    return Tolerance(f"within {100 * share:g}%", 1 - share, 1 + share, is_relative=True)


def between(low: float, high: float) -> Tolerance:
    return Tolerance(f"{low:g} to {high:g}", low, high)


def at_least(low: float) -> Tolerance:
    return Tolerance(f"at least {low:g}", low=low)


def at_most(high: float) -> Tolerance:
    return Tolerance(f"at most {high:g}", high=high)


@dataclass(frozen=True, kw_only=True)
class Claim:
    location: str
    claim: str
    quantity: str
    paper: float
    model: float | None
    measured: float | Estimate | None
    tolerance: Tolerance
    origin: Origin = "simulated"
    #: A claim about the paper's own mathematics is judged on the model's value.
    judged: Literal["measured", "model"] = "measured"
    #: The judged value under settings that the paper leaves open, by their names.
    other_settings: Mapping[str, float | Estimate] = field(default_factory=dict)
    #: The paper that makes it, in a study of several.
    source: str | None = None
    #: The name of the plot that shows it. By default, the experiment's next one.
    figure: str | None = None

    def verdict(self) -> str:
        judged = self.model if self.judged == "model" else self.measured
        if judged is None:
            raise ValueError(f"there is no {self.judged} value to judge: {self.claim}")
        low, high = self.tolerance.ends(self.paper)
        verdicts = set()
        for estimate in map(Estimate.of, (judged, *self.other_settings.values())):
            ends = [end for end in estimate if end is not None]
            if any(map(math.isnan, ends)):
                raise ValueError(f"a value is not a number: {self.claim}")
            if low <= min(ends) and max(ends) <= high:
                verdicts.add("holds")
            else:
                verdicts.add("fails" if max(ends) < low or min(ends) > high else "depends")
        return verdicts.pop() if len(verdicts) == 1 else "depends"

    def row(self) -> dict[str, Any]:
        measured = None if self.measured is None else Estimate.of(self.measured)
        low, high = (end if math.isfinite(end) else None for end in self.tolerance.ends(self.paper))
        others = (
            f"{name}: {units.rounded(Estimate.of(value).value)}"
            for name, value in self.other_settings.items()
        )
        return {
            "location": self.location,
            "claim": self.claim,
            "quantity": self.quantity,
            "paper_value": float(self.paper),
            "model_value": None if self.model is None else float(self.model),
            "measured_value": measured and measured.value,
            "ci_low": measured and measured.low,
            "ci_high": measured and measured.high,
            "origin": measured and self.origin,
            "judged": self.judged,
            "tolerance": self.tolerance.words,
            "accepted_low": low,
            "accepted_high": high,
            "other_settings": "; ".join(others) or None,
            "verdict": self.verdict(),
        }
