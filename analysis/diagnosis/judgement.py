"""Judges one connection, and gives each of its flows a limit and remedies."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from flowfit.analysis.diagnosis import remedy_rows, rows, verdict
from flowfit.analysis.diagnosis.causes import handshake
from flowfit.analysis.diagnosis.flow import INITIAL_WINDOW_BYTES
from flowfit.analysis.diagnosis.rows import Row
from flowfit.analysis.diagnosis.side import Side
from flowfit.analysis.diagnosis.verdict import Claim, Verdict
from flowfit.analysis.measured import CONNECTION, FLOW

#: These hold up both directions alike.
OF_THE_DIALOGUE = ("handshake", "round_trips", "nagle", "server_time", "client_time")
#: So does loss, for a direction that carries this share of the other's data.
TAKES_PART = 0.05
_PROMPT = "The sender sent its data as soon as it had any."


@dataclass
class Found:
    """Rows of the tables."""

    verdicts: list[Row] = field(default_factory=list)
    parameters: list[Row] = field(default_factory=list)
    time_spent: list[Row] = field(default_factory=list)
    limits: list[Row] = field(default_factory=list)
    remedies: list[Row] = field(default_factory=list)
    #: For each flow, the limit of each of its intervals.
    intervals: dict[int, list[str]] = field(default_factory=dict)


def judge(sides: Sequence[Side], bulk: Collection[int], found: Found) -> None:
    """The side that sent more comes first. `bulk` has the ids of the bulk flows."""
    claims = _claims_on(sides)
    if whole := verdict.of(claims):
        found.time_spent += rows.time_spent(sides[0].connection, claims, whole.root)
        for side in sides:
            _judge_flow(side, whole, side.flow.flow_id in bulk, found)


def account(sides: Sequence[Side], found: Found) -> None:
    """As `judge`, but only as far as the time of each cause on each side."""
    key = {CONNECTION: sides[0].connection.connection_id}
    found.time_spent += (
        key | {"cause": claim.cause.name, "duration_s": claim.time_s} for claim in _claims_on(sides)
    )


def _claims_on(sides: Sequence[Side]) -> list[Claim]:
    if len(sides) == 2:
        sides[0].peer, sides[1].peer = sides[1], sides[0]
    if sides[0].has_handshake:
        waited_s = sum(side.flow.intervals.waits_s.sum(axis=1) @ side.weights for side in sides)
        sides[0].handshake_s = max(0, round(sides[0].connection.duration_s - float(waited_s), 9))
    return verdict.claims_on(sides)


def _judge_flow(side: Side, whole: Verdict, is_bulk: bool, found: Found) -> None:
    flow_id, is_large = side.flow.flow_id, is_bulk or side.flow.unique_bytes > INITIAL_WINDOW_BYTES
    found.intervals[flow_id] = rows.interval_limits(side, whole.claims)
    if is_large:
        found.parameters.append(rows.parameters(side))
    own = whole if _is_held_by(whole.root, side) else verdict.of(_own_claims(side, whole.claims))
    # A transfer that runs beside the other direction's has a root cause of its own.
    main = own if own and is_bulk and not side.leads else whole
    limit, said = (
        (rows.limit_of(own), own.root.explanation.sentence) if own else ("application", _PROMPT)
    )
    found.verdicts.append(
        {
            FLOW: flow_id,
            "root_cause": main.root.cause.name,
            "limited_by": limit,
            "limit_evidence": said,
        }
    )
    if own:
        felt = (c for c in own.claims if c is own.root or c.side is side or _is_common(c))
        found.limits += rows.limits(side, list(felt))
    if own is main and (is_large or side.connection.duration_s >= remedy_rows.NOTICEABLE_S):
        found.remedies += remedy_rows.of(side, main)


def _is_common(claim: Claim) -> bool:
    return claim.cause.name in OF_THE_DIALOGUE


def _is_held_by(root: Claim, side: Side) -> bool:
    """A request is not limited by what held its response back."""
    size, other = side.flow.unique_bytes, side.peer.flow.unique_bytes if side.peer else 0
    if root.side is side or (side.leads and (size > other or _is_common(root))):
        return True
    is_dialogue = side.connection.exchanges > 1 and size >= TAKES_PART * other
    return side.leads and is_dialogue and root.cause.limited_by == "loss"


def _own_claims(side: Side, claims: Sequence[Claim]) -> list[Claim]:
    own = (claim for claim in claims if claim.side is side and claim.cause is not handshake.CAUSE)
    return [replace(claim, taken_s=claim.own_s) for claim in own]
