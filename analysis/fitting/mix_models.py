"""Fu's model of a mix and ours, for a flow's fitted path."""

import functools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from flowfit.analysis.fitting.profile import MIN_RTO_S, NotApplicableError, Profile, coarse
from flowfit.models import mix
from flowfit.models.transfer_time import Distribution

USUAL_DUPTHRESH = 3
FEWEST_FALSE_PEAKS = 5


def require_collapse(flow: Profile) -> None:
    if not flow["mix_kind"]:
        raise NotApplicableError("too little reordering was seen")
    if flow["congestion_control"] == "bbr":
        raise NotApplicableError("BBR does not cut its window for reordering")
    if flow["false_peaks"] < FEWEST_FALSE_PEAKS or flow["reordering_share"] < 0.05:
        raise NotApplicableError("reordering seldom cut the window")
    if not (flow["rtt_s"] and flow["mss"]):
        raise NotApplicableError("the RTT or the segment size is unknown")


def dupthresh_of(flow: Profile) -> int:
    """Linux carries duplicate ACKs over from one hole to the next, so it can seem to need fewer."""
    return int(min(max(flow["dupthresh"] or 0, USUAL_DUPTHRESH), 1000))


fu_max_cwnd = functools.cache(mix.mean_max_cwnd)


@functools.cache
def _fu_distribution(dupthresh: int) -> Distribution:
    chances = mix.max_cwnd_distribution(dupthresh)
    return Distribution(np.array([chances.get(window, 0) for window in range(max(chances) + 1)]))


def fu_distance(flow: Profile) -> float:
    """The Kolmogorov distance between the window's maxima and Fu's distribution of them."""
    model = _fu_distribution(dupthresh_of(flow))
    # All maxima beyond the model's reach are equally far from it.
    return Distribution.of(np.ceil(flow["maxima"]).clip(0, len(model.probabilities))).distance(
        model
    )


def ours(flow: Profile, **changes: Any) -> tuple[float | None, float]:
    """The mean maximum of cwnd and the goodput, with any of `dupthresh`, `mean_delay_s` and `rtt_s`
    changed."""
    if not flow["mean_delay_s"]:
        raise NotApplicableError("the packets come in batches, not each with a random delay")
    effective = max(2, min(flow["dupthresh"] or USUAL_DUPTHRESH, dupthresh_of(flow)))
    path: Mapping[str, Any] = {**flow, "dupthresh": effective, **changes}
    rtt_s, loss_rate = path["rtt_s"], flow["real_cuts"] / flow["sent_segments"]
    if path["mean_delay_s"] > rtt_s / 2 or loss_rate > 0.09:
        raise NotApplicableError("the delay or the loss is beyond the model's range")
    window, packets_per_rtt = _solved(
        coarse(path["mean_delay_s"] / rtt_s, 0.05),
        path["dupthresh"],
        coarse(loss_rate, 0.15) if flow["loss_share"] >= 0.05 else 0,
        coarse(1 + MIN_RTO_S / rtt_s, 0.5),
        bool(flow["sack"]),
    )
    return window, 8 * flow["mss"] * packets_per_rtt / rtt_s


@functools.cache
def _solved(
    delay: float, dupthresh: int, loss_rate: float, rto: float, sack: bool
) -> tuple[float | None, float]:
    """With times in RTTs, and rounded, flows that are alike share one solution."""
    from flowfit.models import reordering

    state = reordering.steady_state(
        delay=reordering.Delay.stop_and_go(delay),
        rtt_s=1,
        dupthresh=dupthresh,
        loss_rate=loss_rate,
        rto_s=rto,
        acks_mixed=False,
        sack=sack,
        max_window_segments=max(1000, 50 * dupthresh / math.sqrt(delay)),
    )
    return state.mean_max_cwnd, state.packets_per_s
