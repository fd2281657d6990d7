"""A paper's claim, and the verdict that its tolerance gives."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from flowfit.analysis.studies.framework.estimates import Estimate

Origin = Literal["model", "paper", "simulated", "synthetic", "measured"]


@dataclass(frozen=True)
class Tolerance:
    """The range in which a claim holds. `rule` has those of the papers' claims."""

    words: str
    low: float = -math.inf
    high: float = math.inf
    #: The ends are factors of the paper's value.
    is_relative: bool = False
    #: The paper's value, if the range was made from one.
    paper: float | None = None

    def ends(self, paper_value: float | None) -> list[float]:
        if not self.is_relative:
            return [self.low, self.high]
        if paper_value is None:
            raise ValueError(f"the tolerance `{self.words}` needs the paper's value")
        return sorted([self.low * paper_value, self.high * paper_value])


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
    tolerance: Tolerance
    #: A number that the paper prints, never one of ours. By default, the tolerance's.
    paper: float | None = None
    model: float | Estimate | None = None
    measured: float | Estimate | None = None
    origin: Origin = "simulated"
    #: A claim about the paper's own model is judged on the model's value.
    judged: Literal["measured", "model"] = "measured"
    #: Arithmetic, a theorem, or true by construction: no experiment could make it fail.
    is_mathematical: bool = False
    #: The data that would test the claim, if ours cannot. It then gets no verdict but `untested`.
    missing_data: str | None = None
    #: The judged value under settings that the paper leaves open, by their names.
    other_settings: Mapping[str, float | Estimate] = field(default_factory=dict)
    #: The paper that makes it, in a study of several.
    source: str | None = None
    #: The name of the plot that shows it. By default, the experiment's next one.
    figure: str | None = None

    @property
    def _paper_value(self) -> float | None:
        return self.tolerance.paper if self.paper is None else float(self.paper)

    def verdict(self) -> str:
        if self.missing_data:
            return "untested"
        judged = self.model if self.judged == "model" else self.measured
        if judged is None:
            raise ValueError(f"there is no {self.judged} value to judge: {self.claim}")
        low, high = self.tolerance.ends(self._paper_value)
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
        ends = self.tolerance.ends(self._paper_value)
        low, high = (end if math.isfinite(end) else None for end in ends)
        others = (
            f"{name}: {Estimate.of(each).words}" for name, each in self.other_settings.items()
        )
        return {
            "location": self.location,
            "claim": self.claim,
            "quantity": self.quantity,
            "paper_value": self._paper_value,
            **_columns(self.model, "model_value", "model_ci_low", "model_ci_high"),
            **_columns(self.measured, "measured_value", "ci_low", "ci_high"),
            "origin": None if self.measured is None else self.origin,
            "judged": self.judged,
            "tolerance": self.tolerance.words,
            "accepted_low": low,
            "accepted_high": high,
            "other_settings": "; ".join(others) or None,
            "verdict": self.verdict(),
            "is_mathematical": self.is_mathematical,
            "missing_data": self.missing_data,
        }


def _columns(value: float | Estimate | None, *names: str) -> dict[str, float | None]:
    if value is None:
        return dict.fromkeys(names)
    return dict(zip(names, Estimate.of(value), strict=True))
