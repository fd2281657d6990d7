"""Packets that are only late are taken for lost, and the window is reduced for nothing."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from flowfit.analysis.diagnosis import rtt_remedy, savings, wording
from flowfit.analysis.diagnosis.cause import Cause, Explanation, Remedy
from flowfit.analysis.diagnosis.legs import Place
from flowfit.analysis.diagnosis.side import Side
from flowfit.analysis.diagnosis.tables import SENDING, STALLED, Floats, Mask
from flowfit.analysis.fitting import mix_models
from flowfit.analysis.fitting.intervals import Z
from flowfit.analysis.fitting.mix import SHORTEST_DELAY_S
from flowfit.analysis.fitting.profile import NotApplicableError
from flowfit.base import units

#: The half-width of the logarithm of the mix model's ratio, from benchmarks/remedies.py.
MODEL_ERROR = 0.3


def _spurious(side: Side) -> Mask:
    """The reductions for a late packet. A spurious timeout is one only on a path that reorders."""
    flow = side.flow
    reorders = bool(flow.reordered_segments or flow.late_holes or flow.path_reorder_ratio)
    return flow.reductions.is_spurious & (~flow.reductions.is_timeout | reorders)


def claim(side: Side) -> Floats | None:
    if not (side.flow.spurious_retransmissions or side.flow.legs.data):
        return None
    return side.take((*SENDING, *STALLED), side.path.after(_spurious(side)))


def explain(side: Side, taken_s: Floats) -> Explanation:
    is_spurious = _spurious(side)
    late_s = side.fits()["mean_delay_s"] or side.flow.late_hole_mean_s or 0
    late = f", by {units.duration(late_s)} on average" * (late_s >= SHORTEST_DELAY_S)
    said = (
        f"The {side.role} retransmitted and reduced its congestion window"
        f" {units.count(int(is_spurious.sum()), 'time')} for packets that were not lost but arrived"
        f" late{late}.{wording.room(side, taken_s)}"
    )
    return Explanation(said, side.flow.reductions.frame[is_spurious][:3].tolist(), "measured")


def remedies(side: Side, taken_s: Floats) -> list[Remedy]:
    flow, saving = side.flow, savings.lifted(side, CAUSE.name, taken_s)
    how = (
        "Have load balancers and bonded links hash by flow and not by packet, for example with a"
        " bond's layer3+4 hash policy in place of its balance-rr mode."
    )
    found = [Remedy("keep_order", "keep the flow's packets in order", how, saving)]
    if not (flow.sack and flow.timestamps):
        how = (
            "Set net.ipv4.tcp_sack=1 and tcp_timestamps=1 at both ends, and tcp_recovery=1 at the"
            " sender. A firewall may strip those options."
        )
        found.insert(
            0,
            Remedy(
                "use_rack",
                "turn on SACK, timestamps and RACK (time-based loss detection)",
                how,
                saving,
            ),
        )
    with suppress(NotApplicableError, ValueError, ArithmeticError):
        found.extend(_by_the_mix_model(side, taken_s, saving))
    if all(remedy.name != "halve_rtt" for remedy in found):
        found.append(rtt_remedy.for_a_sawtooth(side, CAUSE.name, taken_s))
    return found


def _by_the_mix_model(side: Side, taken_s: Floats, in_order: savings.Saving) -> Iterator[Remedy]:
    fits = dict(side.fits()) | {
        "reordering_share": 1,
        "loss_share": len(side.path.episodes) >= 3,
        "real_cuts": len(side.path.episodes),
    }
    mix_models.require_collapse(fits)
    now = mix_models.dupthresh_of(fits)
    # The rate goes with the root of a count of reductions, which chance moves in both transfers.
    error = math.exp(math.hypot(Z / math.sqrt(2 * fits["false_peaks"]), MODEL_ERROR))

    def saving(**changes: Any) -> savings.Saving:
        if not fits["mean_delay_s"] and set(changes) == {"dupthresh"}:
            ratio = mix_models.fu_max_cwnd(changes["dupthresh"]) / mix_models.fu_max_cwnd(now)
        else:
            ratio = mix_models.ours(fits, **changes)[1] / mix_models.ours(fits)[1]
        return savings.scaled(side, CAUSE.name, taken_s, (ratio, ratio / error, ratio * error))

    # Fourfold, or twofold if real loss makes that as good: a high one turns losses to timeouts.
    twice, fourfold = saving(dupthresh=2 * now), saving(dupthresh=4 * now)
    is_worth_it = taken_s.sum() - twice.time_s > 1.05 * (taken_s.sum() - fourfold.time_s)
    value, best = (4 * now, fourfold) if is_worth_it else (2 * now, twice)
    if fits["mix_kind"] == "unknown":
        # If no packet is later than some bound, a high threshold ends the spurious reductions.
        best = best._replace(high_s=in_order.high_s and max(in_order.high_s, best.high_s or 0))
    how = (
        f"On the {side.role}, set net.ipv4.tcp_reordering={value}, and tcp_max_reordering to at"
        " least that."
    )
    yield Remedy(
        "raise_dupthresh",
        f"raise the duplicate-ACK threshold from {now} to {value}",
        how,
        best,
        value,
    )
    if delay_s := fits["mean_delay_s"]:
        shorter = saving(mean_delay_s=delay_s / 2, rtt_s=fits["rtt_s"] - delay_s / 2)
        how = (
            "This applies if the path has a mix: an anonymity relay that delays each packet by a"
            " random time to hide its timing. Lower the mean of that delay."
        )
        yield Remedy(
            "shorten_mix",
            f"halve the packets' random delay to {units.duration(delay_s / 2)}",
            how,
            shorter,
            delay_s / 2,
        )
        yield rtt_remedy.saving_so_much(
            side, saving(rtt_s=max(fits["rtt_s"] - side.path.rtt_s / 2, side.path.rtt_s / 2))
        )


def locate(side: Side, _: Floats) -> Place | None:
    flow = side.flow
    late = max(flow.reordered_segments, flow.late_holes or 0)
    whole = flow.path_reorder_ratio or late / max(1, flow.sent_segments)
    return flow.legs.with_most(
        lambda leg: leg.reordered_segments / max(1, leg.sent_segments),
        0 if flow.legs.are_end_to_end else whole,
    )


CAUSE = Cause("reordering", "reordering", (*SENDING, *STALLED), claim, explain, remedies, locate)
