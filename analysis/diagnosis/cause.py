"""The shape that every cause has."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from flowfit.analysis.diagnosis.legs import Place
from flowfit.analysis.diagnosis.savings import Saving
from flowfit.analysis.diagnosis.side import Side
from flowfit.analysis.diagnosis.tables import Floats, Wait

#: `measured` if the packets show the cause itself, `inferred` if they fit it and no other, and
#: `uncertain` if another cause fits too.
Confidence = Literal["measured", "inferred", "uncertain"]


class Explanation(NamedTuple):
    #: With the measured figures.
    sentence: str
    frames: Sequence[int]
    confidence: Confidence
    #: If it is uncertain: what else fits, and the capture that would tell them apart.
    doubt: str | None = None


class Remedy(NamedTuple):
    name: str
    #: The change in a few words, and how to make it.
    change: str
    how: str
    saving: Saving
    #: The new setting, in the unit of the scenario's key.
    value: float | None = None


Locate = Callable[[Side, Floats], Place | None]


class Cause(NamedTuple):
    name: str
    limited_by: str
    #: It is asked only about a flow that has time left in one of these.
    waits: Sequence[Wait]
    #: Takes its time from a side, and returns that for each interval.
    claim: Callable[[Side], Floats | None]
    #: These two are given that time. The first remedy is the cure.
    explain: Callable[[Side, Floats], Explanation]
    remedies: Callable[[Side, Floats], list[Remedy]]
    #: For a cause in the network, where it lies among the flow's capture points.
    locate: Locate | None = None
