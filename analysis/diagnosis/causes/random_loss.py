"""Packets are lost with no full queue to explain it."""

import math

import numpy as np

from flowfit.analysis.diagnosis import places, rtt_remedy, savings, statistics, wording
from flowfit.analysis.diagnosis.cause import Cause, Explanation, Remedy
from flowfit.analysis.diagnosis.path import LEAST_QUEUE
from flowfit.analysis.diagnosis.side import Ceiling, Side
from flowfit.analysis.diagnosis.tables import SENDING, STALLED, Floats, Wait
from flowfit.analysis.fitting.intervals import Z
from flowfit.base import units
from flowfit.models import cubic, mathis

#: With fewer, the losses show no rate, and nothing of their kind.
FEWEST_EPISODES = 3
#: The half-width of the logarithm of a response function's ratio, from benchmarks/remedies.py.
MODEL_ERROR = 0.15
#: Independent losses seldom take so many segments of one window and none of most.
BURST_SEGMENTS = 4
#: With this share of its time in timers, the loss cost no window.
ONLY_TIMERS = 0.8
TIMERS = (Wait.TIMER, Wait.UNACKED)


def _sawtooth_bps(side: Side, rtt_s: float) -> float:
    flow = side.flow
    model = mathis if flow.congestion_control == "reno" else cubic
    loss_rate = min(1, max(1, len(side.path.episodes)) / max(1, flow.sent_segments))
    return float(
        model.throughput_bps(mss_bytes=flow.segment_bytes, rtt_s=rtt_s, loss_rate=loss_rate)
    )


def claim(side: Side) -> Floats | None:
    flow, path = side.flow, side.path
    taken_s = side.take([*TIMERS, Wait.REPAIR] if flow.retransmitted_segments else TIMERS)
    if flow.retransmitted_segments:
        taken_s = taken_s + side.take(
            (*SENDING, *STALLED),
            path.after(~flow.reductions.is_for_mark) & ~side.is_below_any_window,
        )
    # These losses would go on under any other cure, as often for each segment.
    if not flow.retransmitted_segments:
        return taken_s
    is_random = not (path.drops_met_a_queue or side.are_losses_explained)
    if (
        len(path.episodes) >= FEWEST_EPISODES
        and is_random
        and path.rtt_s
        and flow.congestion_control != "bbr"
        and statistics.interpolated(path.episodes, 0.5) < BURST_SEGMENTS
    ):
        side.ceilings[CAUSE.name] = Ceiling(_sawtooth_bps(side, path.rtt_s), CAUSE.limited_by)
    return taken_s


def explain(side: Side, taken_s: Floats) -> Explanation:
    flow, path = side.flow, side.path
    timers_s = min(float(taken_s.sum()), float(flow.time_in(*TIMERS).sum()))
    if timers_s >= taken_s.sum() / 2:
        waits = wording.waits(flow.count_of(*TIMERS), timers_s, side.flow.longest_s(*TIMERS))
        why = (
            "and a firewall had made the SACK blocks that reported the loss unusable"
            if flow.invalid_sack_acks
            else "and too few packets followed them to trigger a fast retransmit"
        )
        said = (
            f"Packets were lost, {why}, so the {side.role} waited for a retransmission timer"
            f" {waits}."
        )
        return Explanation(said, side.flow.frames(TIMERS), "measured")
    count = len(path.episodes)
    said = f"The {side.role} {wording.loss(side)}" + (
        f" in {units.count(count, 'loss episode')}" if count else ""
    )
    if path.overflow_s:
        said += (
            f", when a queue overflowed at a queueing delay of {units.duration(path.overflow_s)}."
        )
        doubt = (
            "The flow's own bursts or other traffic may have filled that queue."
            f" {wording.ALL_TRAFFIC}"
        )
        return Explanation(said, wording.first_drops(side), "uncertain", doubt)
    said += f", with no clear sign of a full queue.{wording.room(side, taken_s)}"
    if count < FEWEST_EPISODES:
        doubt = (
            "With so few losses, a short queue or a policer cannot be ruled out. "
            + wording.A_LONGER_ONE
        )
    elif statistics.interpolated(path.episodes, 0.5) >= BURST_SEGMENTS and path.is_calm:
        doubt = (
            "The losses came in bursts, which a policer or a queue that fills briefly can cause"
            " too. " + wording.A_LONGER_ONE
        )
    elif statistics.median(path.delay.standing_s, taken_s) >= LEAST_QUEUE * path.rtt_s:
        doubt = (
            "The delay varies, so the losses may come from a queue that other traffic keeps full. "
            + wording.ALL_TRAFFIC
        )
    elif not path.delay.is_visible:
        doubt = (
            "A queue that other traffic keeps full would not show at this capture point. To check,"
            " capture at the sender."
        )
    else:
        return Explanation(said, wording.first_drops(side), "inferred")
    return Explanation(said, wording.first_drops(side), "uncertain", doubt)


def remedies(side: Side, taken_s: Floats) -> list[Remedy]:
    flow, rtt_s = side.flow, side.path.rtt_s
    how = (
        "Use `mtr` and the interfaces' error counters to find the hop that drops packets. Look for"
        " a bad cable or optic, a duplex mismatch, or weak Wi-Fi."
    )
    timers_s = np.minimum(taken_s, flow.time_in(*TIMERS))
    if timers_s.sum() >= ONLY_TIMERS * taken_s.sum():
        # Each of those packets would have needed its round trip anyway.
        saving = savings.removed(
            float(timers_s.sum()),
            flow.count_of(*TIMERS) * rtt_s,
            float(taken_s.sum() - timers_s.sum()) + flow.count_of(*TIMERS) * rtt_s,
        )
        return [Remedy("remove_loss", "remove the loss", how, saving._replace(is_idle=False))]
    if flow.congestion_control != "bbr":
        how += (
            " Until then, try BBR, which such loss slows less: set"
            " net.ipv4.tcp_congestion_control=bbr at the sender."
        )
    found = [
        Remedy("remove_loss", "remove the loss", how, savings.lifted(side, CAUSE.name, taken_s))
    ]
    if rtt_s and len(side.path.episodes) >= FEWEST_EPISODES and flow.congestion_control != "bbr":
        ratio = _sawtooth_bps(side, rtt_s / 2) / _sawtooth_bps(side, rtt_s)
        # The rate goes with the root of a count of episodes, which chance moves in both transfers.
        error = math.exp(math.hypot(Z / math.sqrt(2 * len(side.path.episodes)), MODEL_ERROR))
        saving = savings.scaled(
            side, CAUSE.name, taken_s - timers_s, (ratio, ratio / error, ratio * error)
        )
        found.append(rtt_remedy.saving_so_much(side, saving))
    return found


CAUSE = Cause(
    "random_loss",
    "loss",
    (*SENDING, *STALLED, Wait.UNACKED),
    claim,
    explain,
    remedies,
    places.of_stray_loss,
)
