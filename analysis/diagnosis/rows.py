"""A verdict as rows of the tables."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from flowfit.analysis.diagnosis.cause import Remedy
from flowfit.analysis.diagnosis.causes import handshake, link_full
from flowfit.analysis.diagnosis.side import Connection, Side
from flowfit.analysis.diagnosis.verdict import LEAST_SHARE, Claim, Verdict
from flowfit.analysis.measured import CONNECTION, FLOW

Row = dict[str, Any]

#: A small connection gets remedies if it takes this long: the delay that people notice (Miller,
#: "Response time in man-computer conversational transactions").
NOTICEABLE_S = 0.1
#: A change is not worth making for less.
LEAST_SPEEDUP = 1.05
#: No cure is promised to leave less of a connection's time than this.
LEAST_LEFT = 1e-4
#: Beyond this share of a faster transfer, slow start leaves too little to tell its rate by.
RAMP_SHARE = 0.75
_FIGURES = (
    "predicted_bps",
    "ci_low_bps",
    "ci_high_bps",
    "bound",
    "speedup",
    "speedup_low",
    "speedup_high",
)


def time_spent(connection: Connection, claims: Sequence[Claim], root: Claim) -> Iterator[Row]:
    by_cause: dict[str, list[Claim]] = defaultdict(list)
    for claim in claims:
        by_cause[claim.cause.name].append(claim)
    whole_s = sum(claim.time_s for claim in claims)
    for name, parts in by_cause.items():
        time_s, is_root = sum(part.time_s for part in parts), name == root.cause.name
        if time_s <= 0:
            continue
        main = root if is_root else max(parts, key=lambda part: part.time_s)
        row = {CONNECTION: connection.connection_id, "cause": name, "duration_s": time_s}
        row |= {"share": time_s / whole_s, "is_root_cause": is_root}
        if is_root or time_s >= LEAST_SHARE * whole_s:
            sentence, frames, confidence, doubt = main.explanation
            row |= {
                "evidence": sentence,
                "frames": list(frames),
                "confidence": confidence,
                "doubt": doubt,
            }
        yield row


def limit_of(verdict: Verdict) -> str:
    """A handshake has none of its own, so the flow has that of its data."""
    if verdict.root.cause is not handshake.CAUSE:
        return verdict.root.cause.limited_by
    others = [claim for claim in verdict.claims if claim.cause is not handshake.CAUSE]
    of_network = [claim for claim in others if claim.cause.limited_by != "application"]
    main = max(of_network or others, key=lambda claim: claim.time_s, default=None)
    return main.cause.limited_by if main else "unknown"


def limits(side: Side, claims: Sequence[Claim]) -> Iterator[Row]:
    times_s: dict[str, float] = defaultdict(float)
    for claim in claims:
        if claim.cause is not handshake.CAUSE and claim.time_s > 0:
            times_s[claim.cause.limited_by] += claim.time_s
    whole_s = sum(times_s.values())
    for limit, time_s in times_s.items():
        yield {
            FLOW: side.flow.flow_id,
            "limited_by": limit,
            "duration_s": time_s,
            "share": time_s / whole_s,
        }


def interval_limits(side: Side, claims: Sequence[Claim]) -> list[str]:
    own = [c for c in claims if c.side is side and c.cause is not handshake.CAUSE]
    if not own:
        return ["unknown"] * len(side.weights)
    return [own[at].cause.limited_by for at in np.argmax([c.own_s for c in own], axis=0).tolist()]


def remedies(side: Side, verdict: Verdict) -> Iterator[Row]:
    whole_s = sum(claim.time_s for claim in verdict.claims)
    rows = [_remedy(side, remedy, whole_s) for remedy in verdict.remedies]
    has_cure = bool(verdict.root.remedies)
    if has_cure and side.connection.stalled_s >= verdict.root.time_s / 2:
        # As it was, the connection would never have finished.
        rows = [rows[0] | dict.fromkeys(_FIGURES)]
    worthwhile = [
        row
        for place, row in enumerate(rows)
        if (
            has_cure
            and place == 0
            and (row["speedup_high"] or math.inf) >= LEAST_SPEEDUP
            and (row["bound"] != "at_most" or row["speedup"] > 1)
        )
        or row["speedup"] >= LEAST_SPEEDUP
    ]
    return (row | {"rank": rank} for rank, row in enumerate(worthwhile, 1))


def _remedy(side: Side, remedy: Remedy, whole_s: float) -> Row:
    flow, saving = side.flow, remedy.saving

    # The connection still needs half of a round trip.
    floor_s = min(whole_s, max(side.path.rtt_s / 2, LEAST_LEFT * whole_s))

    def speedup(saved_s: float | None) -> float | None:
        return None if saved_s is None else whole_s / max(floor_s, whole_s - saved_s)

    def goodput_bps(saved_s: float | None) -> float | None:
        """Of a transfer that lasts as long, which opens its window once and not for each byte."""
        if saved_s is None or not flow.goodput_bps or not (time_s := flow.transfer_time_s):
            return None
        if saving.is_idle:
            # What lies before its first data does not count for its goodput.
            saved_s = max(0, saved_s - max(0, whole_s - time_s))
        # Its data still needs a round trip, and the part of the time that the connection has left.
        least_s = max(
            side.path.rtt_s, (whole_s - saved_s) * min(1, time_s / whole_s) / 2, LEAST_LEFT * time_s
        )
        left_s = min(time_s, max(time_s - saved_s, least_s))
        ramp_s = min(saving.ramp_s, RAMP_SHARE * left_s)
        return flow.goodput_bps * (time_s - ramp_s) / (left_s - ramp_s)

    return {
        FLOW: flow.flow_id,
        "remedy": remedy.name,
        "change": remedy.change,
        "how": remedy.how,
        "value": remedy.value,
        "measured_bps": flow.goodput_bps,
        "predicted_bps": goodput_bps(saving.time_s),
        "ci_low_bps": goodput_bps(saving.low_s),
        "ci_high_bps": goodput_bps(saving.high_s),
        "bound": saving.bound,
        "next_limit": saving.next_limit or "unknown",
        "speedup": speedup(saving.time_s),
        "speedup_low": speedup(saving.low_s),
        "speedup_high": speedup(saving.high_s),
    }


def parameters(side: Side, claims: Sequence[Claim]) -> Row:
    """What the fits take from the diagnosis."""
    path, found = (
        side.path,
        {
            claim.cause.name
            for claim in claims
            if claim.side is side and claim.time_s >= 0.1 * side.connection.duration_s
        },
    )
    bucket = path.bucket if "policer" in side.ceilings else None
    link = path.link.rate_bps if not bucket or path.link.method == "packet_train" else None
    estimates = {
        "capacity_bps": link,
        "token_bps": bucket and bucket.rate_bps,
        "burst_bytes": bucket and bucket.burst_bytes,
    }
    row: Row = {FLOW: side.flow.flow_id}
    for name, estimate in estimates.items():
        row |= dict(
            zip((name, f"{name}_low", f"{name}_high"), estimate or (None,) * 3, strict=True)
        )
    overflows = link_full.overflows(side)
    return row | {
        "is_saturated": bool(link) and path.link.method == "plateau",
        "is_policed": bool(bucket),
        "is_shared": "cross_traffic" in found or path.link.flows >= 1.5,
        "overflows": bool(len(overflows) and overflows.mean() >= 0.7),
        "steps": bucket and bucket.steps,
        "peak_bps": path.flow.peak_bps,
    }
