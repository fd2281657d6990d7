"""The client has the response and has not yet asked again. That may be no fault at all."""

from flowfit.analysis.diagnosis import thinking
from flowfit.analysis.diagnosis.cause import Cause, Explanation, Remedy
from flowfit.analysis.diagnosis.evidence import Floats, Wait
from flowfit.analysis.diagnosis.side import Side
from flowfit.base import units

WAITS = (Wait.THINK, Wait.UNACKED, Wait.PAUSE)


def claim(side: Side) -> Floats | None:
    return side.take(thinking.waits_of(side)) if side.is_client else None


def explain(side: Side, taken_s: Floats) -> Explanation:
    time_s, turns = float(taken_s.sum()), int(side.flow.intervals.turns.sum())
    longest_s = min(time_s, side.longest_s(*WAITS))
    if turns > 1 and longest_s < 0.9 * time_s:
        said = f"The client was idle for {units.duration(time_s)} before its {turns:,} requests, and for {units.duration(longest_s)} at most."
    else:
        said = f"The client was idle for {units.duration(longest_s)} before it sent."
    return Explanation(
        f"{said} That is no fault if it had nothing to ask for.", side.frames(WAITS), "measured"
    )


def remedies(side: Side, taken_s: Floats) -> list[Remedy]:
    how = "If it was busy and not waiting for its user, profile it, or have it send the next request while it works on the last response."
    return [
        Remedy("ask_sooner", "have the client ask at once", how, thinking.saving(side, taken_s))
    ]


CAUSE = Cause("client_time", "application", WAITS, claim, explain, remedies)
