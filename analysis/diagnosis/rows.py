"""A verdict as rows of the tables."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from flowfit.analysis.diagnosis.causes import handshake, link_full
from flowfit.analysis.diagnosis.side import Connection, Side
from flowfit.analysis.diagnosis.verdict import LEAST_SHARE, Claim, Verdict
from flowfit.analysis.measured import CONNECTION, FLOW

Row = dict[str, Any]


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
            if main.cause.locate and main.side.flow.legs.data:
                place = main.cause.locate(main.side, main.taken_s)
                row |= place._asdict() if place else {}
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


def parameters(side: Side) -> Row:
    """What the fits take from the diagnosis."""
    path, link = side.path, side.path.link
    bucket = path.bucket if "policer" in side.ceilings else None
    # The plateau of a policed flow is not the link's.
    rate_bps = None if bucket and link.method == "plateau" else link.rate_bps
    row: Row = {FLOW: side.flow.flow_id}
    for name, estimate in (
        ("capacity_bps", rate_bps),
        ("token_bps", bucket.rate_bps if bucket else None),
        ("burst_bytes", bucket.burst_bytes if bucket else None),
    ):
        row[name], row[f"{name}_low"], row[f"{name}_high"] = estimate or (None,) * 3
    overflows = link_full.overflows(side)
    return row | {
        "link_method": link.method,
        "is_policed": bool(bucket),
        "is_shared": "cross_traffic" in side.ceilings or link.flows > 1,
        "overflows": bool(len(overflows) and overflows.mean() >= link_full.USUALLY),
        "steps": bucket.steps if bucket else None,
        "peak_bps": side.flow.peak_bps,
    }
