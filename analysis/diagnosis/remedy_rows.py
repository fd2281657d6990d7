"""A verdict's remedies as rows, with each saving as a speedup and a goodput."""

import math

from flowfit.analysis.diagnosis.cause import Remedy
from flowfit.analysis.diagnosis.rows import Row
from flowfit.analysis.diagnosis.savings import Saving
from flowfit.analysis.diagnosis.side import Side
from flowfit.analysis.diagnosis.verdict import Verdict
from flowfit.analysis.measured import FLOW

#: A small connection gets remedies if it takes this long: the delay that people notice (Miller,
#: "Response time in man-computer conversational transactions").
NOTICEABLE_S = 0.1
#: A change is not worth making for less.
LEAST_SPEEDUP = 1.05
#: No cure is promised to leave less of a connection's time than this.
LEAST_LEFT = 1e-4
#: Beyond this share of a faster transfer, slow start leaves too little to tell its rate by.
RAMP_SHARE = 0.75


def of(side: Side, verdict: Verdict) -> list[Row]:
    whole_s = sum(claim.time_s for claim in verdict.claims)
    has_cure = bool(verdict.root.remedies)
    if has_cure and side.connection.stalled_s >= verdict.root.time_s / 2:
        # As it was, the connection would never have finished, so there is nothing to compare.
        return [_described(side, verdict.remedies[0]) | {"rank": 1}]
    rows: list[Row] = []
    for place, remedy in enumerate(verdict.remedies):
        row = _described(side, remedy) | _figures(side, remedy.saving, whole_s)
        # The root cause's cure is listed even if only its interval reaches a gain.
        most = (row["speedup_high"] or math.inf) if has_cure and place == 0 else row["speedup"]
        if most >= LEAST_SPEEDUP:
            rows.append(row | {"rank": len(rows) + 1})
    return rows


def _described(side: Side, remedy: Remedy) -> Row:
    return {
        FLOW: side.flow.flow_id,
        "remedy": remedy.name,
        "change": remedy.change,
        "how": remedy.how,
        "value": remedy.value,
        "measured_bps": side.flow.goodput_bps,
        "next_limit": remedy.saving.next_limit or "unknown",
    }


def _figures(side: Side, saving: Saving, whole_s: float) -> Row:
    # The connection still needs half of a round trip.
    least_s = min(whole_s, max(side.path.rtt_s / 2, LEAST_LEFT * whole_s))
    row: Row = {"bound": saving.bound}
    for speedup, goodput, saved_s in (
        ("speedup", "predicted_bps", saving.time_s),
        ("speedup_low", "ci_low_bps", saving.low_s),
        ("speedup_high", "ci_high_bps", saving.high_s),
    ):
        row[speedup] = None if saved_s is None else whole_s / max(least_s, whole_s - saved_s)
        row[goodput] = None if saved_s is None else _goodput_bps(side, saving, saved_s, whole_s)
    return row


def _goodput_bps(side: Side, saving: Saving, saved_s: float, whole_s: float) -> float | None:
    """Of a transfer that lasts as long, which opens its window once and not for each byte."""
    goodput_bps, time_s = side.flow.goodput_bps, side.flow.transfer_time_s
    if not (goodput_bps and time_s):
        return None
    if saving.is_idle:
        # What lies before its first data does not count for its goodput.
        saved_s = max(0, saved_s - max(0, whole_s - time_s))
    left_s = min(time_s, max(time_s - saved_s, side.path.rtt_s, LEAST_LEFT * time_s))
    ramp_s = min(saving.ramp_s, RAMP_SHARE * left_s)
    return goodput_bps * (time_s - ramp_s) / (left_s - ramp_s)
