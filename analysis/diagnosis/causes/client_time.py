"""The client has the response and has not yet asked again. That may be no fault at all."""

from flowfit.analysis.diagnosis import thinking
from flowfit.analysis.diagnosis.cause import Cause, Explanation, Remedy
from flowfit.analysis.diagnosis.side import Side
from flowfit.analysis.diagnosis.tables import Floats
from flowfit.analysis.diagnosis.thinking import WAITS

CURE = (
    "ask_sooner",
    "have the client send its requests without delay",
    (
        "If the client was busy rather than waiting for its user, profile it, or have it send the"
        " next request while it works on the last response."
    ),
)
NO_FAULT = "That is normal if it had nothing to request."


def claim(side: Side) -> Floats | None:
    return side.take(thinking.waits_of(side)) if side.is_client else None


def explain(side: Side, taken_s: Floats) -> Explanation:
    said = f"The client was idle for {thinking.said(side, taken_s, 'request')}. {NO_FAULT}"
    return Explanation(said, side.flow.frames(WAITS), "measured")


def remedies(side: Side, taken_s: Floats) -> list[Remedy]:
    return [Remedy(*CURE, thinking.saving(side, taken_s))]


CAUSE = Cause("client_time", "application", WAITS, claim, explain, remedies)
