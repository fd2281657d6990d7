"""Each model's goodput for each bulk flow, and its error on a half that it has not seen."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from statistics import fmean
from typing import Any, NamedTuple

import polars as pl
from polars import col
from scipy.special import gammaincinv

from flowfit.analysis.fitting import mix_models, transfer
from flowfit.analysis.fitting.profile import MIN_RTO_S, NotApplicableError, Profile, attempt
from flowfit.analysis.measured import FLOW
from flowfit.models import cardwell, cubic, mathis, mix, pftk, shaping

FEWEST_EPISODES = 3
INITIAL_WINDOW = 10

#: Takes a flow, a rate of loss episodes and an RTT.
Model = Callable[[Profile, float, float], float]


class Candidate(NamedTuple):
    #: Raises NotApplicableError for a flow that the model is not for.
    check: Callable[[Profile], None]
    goodput_bps: Model
    follows_loss: bool = True


def halves(flows: pl.DataFrame, rounds: pl.DataFrame, cuts: pl.DataFrame) -> pl.DataFrame:
    """Adds what each half of a bulk flow's rounds measured."""
    episodes = cuts.filter(~col("is_false")).group_by("row").agg(episodes=pl.len())
    bulk = rounds.join(flows.filter("is_bulk").select(FLOW), on=FLOW, maintain_order="left")
    each = (
        bulk.join(episodes, on="row", how="left")
        .group_by(FLOW, half=2 * col("number") >= pl.len().over(FLOW), maintain_order=True)
        .agg(
            loss_rate=col("episodes").sum() / col("sent_segments").sum(),
            rtt_s=col("rtt_s").median(),
            goodput_bps=8 * col("delivered_bytes").sum() / col("span_s").sum(),
        )
        .filter(col("rtt_s") > 0, col("goodput_bps") > 0)
        .group_by(FLOW)
        .agg(halves=pl.struct("half", "loss_rate", "rtt_s", "goodput_bps"))
    )
    return flows.join(each, on=FLOW, how="left")


def half_rows(flow: Profile) -> Iterator[dict[str, Any]]:
    """The flow's rows of the table `halves`."""
    for half in flow["halves"] or []:
        yield half | {
            FLOW: flow[FLOW],
            "half": 1 + half["half"],
            "loss_episode_rate": half["loss_rate"],
        }


def of(flow: Profile) -> list[dict[str, Any]]:
    """The flow's rows of the table `predictions`."""
    rows = [row(flow, name, candidate) for name, candidate in MODELS.items()]
    tested = [each for each in rows if each.get("held_out_error") is not None]
    for rank, each in enumerate(sorted(tested, key=lambda each: each["held_out_error"]), 1):
        each["rank"] = rank
    return rows


def row(flow: Profile, name: str, candidate: Candidate) -> dict[str, Any]:
    result = attempt(partial(_prediction, candidate=candidate), flow)
    found = {"reason": result} if isinstance(result, str) else result
    return {FLOW: flow[FLOW], "model": name, "measured_bps": flow["goodput_bps"], **found}


def _prediction(flow: Profile, candidate: Candidate) -> dict[str, Any]:
    check, model, follows_loss = candidate
    check(flow)

    def at(episodes: float) -> float:
        return model(flow, min(1, float(episodes) / flow["sent_segments"]), flow["rtt_s"])

    episodes = flow["loss_episodes"] or 0
    found = {"predicted_bps": at(episodes)}
    if follows_loss:
        found["ci_low_bps"], found["ci_high_bps"] = sorted(map(at, _poisson_interval(episodes)))
    pair = flow["halves"] or []
    if len(pair) == 2 and (not follows_loss or all(half["loss_rate"] for half in pair)):
        found["held_out_error"] = fmean(
            abs(model(flow, min(1, seen["loss_rate"]), seen["rtt_s"]) / unseen["goodput_bps"] - 1)
            for seen, unseen in (pair, pair[::-1])
        )
    return found


@cache
def _poisson_interval(count: int) -> tuple[float, float]:
    """The exact (Garwood) one for the mean."""
    return float(gammaincinv(count, 0.025)), float(gammaincinv(count + 1, 0.975))


def require_episodes(flow: Profile) -> None:
    if (flow["loss_episodes"] or 0) < FEWEST_EPISODES:
        raise NotApplicableError("too few losses" if flow["loss_episodes"] else "no loss was seen")


def _require_loss(flow: Profile) -> None:
    for is_wrong, reason in (
        (not flow["loss_episodes"], "no loss was seen"),
        (not flow["rtt_s"], "the RTT is unknown"),
        (not flow["mss"], "the segment size is unknown"),
        (flow["congestion_control"] == "bbr", "BBR's rate does not depend on loss"),
    ):
        if is_wrong:
            raise NotApplicableError(reason)
    require_episodes(flow)


def _window(flow: Profile) -> float | None:
    window = flow["receiver_window_max_bytes"]
    return max(1, window / flow["mss"]) if window else None


def _mathis(flow: Profile, loss_rate: float, rtt_s: float) -> float:
    return mathis.throughput_bps(mss_bytes=flow["mss"], rtt_s=rtt_s, loss_rate=loss_rate)


def _pftk(flow: Profile, loss_rate: float, rtt_s: float) -> float:
    return pftk.throughput_bps(
        mss_bytes=flow["mss"],
        rtt_s=rtt_s,
        loss_rate=loss_rate,
        rto_s=rtt_s + MIN_RTO_S,
        max_window_segments=_window(flow),
    )


def _cardwell(flow: Profile, loss_rate: float, rtt_s: float) -> float:
    latency = cardwell.latency(
        segments=max(1, flow["unique_bytes"] / flow["mss"]),
        rtt_s=rtt_s,
        loss_rate=min(loss_rate, 0.499),
        rto_s=rtt_s + MIN_RTO_S,
        initial_window_segments=INITIAL_WINDOW,
        max_window_segments=_window(flow),
    )
    return float(8 * flow["unique_bytes"] / latency.total_s)


def _cubic(flow: Profile, loss_rate: float, rtt_s: float) -> float:
    return cubic.throughput_bps(mss_bytes=flow["mss"], rtt_s=rtt_s, loss_rate=loss_rate)


def _shaping(flow: Profile, loss_rate: float, _rtt_s: float) -> float:
    if not (flow["capacity_bps"] and flow["rtt_min_s"]):
        raise NotApplicableError("the link's rate is unknown")
    return shaping.throughput_bps(
        scheme="tcr" if flow["clamp_bytes"] else "pfq",
        rate_bps=flow["capacity_bps"],
        wan_rtt_s=flow["rtt_min_s"],
        packet_bytes=flow["mss"],
        loss_rate=loss_rate,
    )


def _transfer_time(flow: Profile, loss_rate: float, rtt_s: float) -> float:
    # The model's p is the fitted one, scaled as the rate of episodes is.
    scale = loss_rate * flow["sent_segments"] / flow["loss_episodes"]
    segments, rounds, _ = transfer.modelled(flow, flow["p"] and min(0.45, flow["p"] * scale))
    return float(8 * flow["mss"] * segments / (rounds.mean * rtt_s))


def _fu(flow: Profile, _loss_rate: float, rtt_s: float) -> float:
    return mix.throughput_bps(
        mss_bytes=flow["mss"],
        rtt_s=rtt_s,
        mean_max_cwnd=mix_models.fu_max_cwnd(mix_models.dupthresh_of(flow)),
        rtt_variance_s2=(flow["mean_delay_s"] or 0) ** 2,
    )


def _reordering(flow: Profile, _loss_rate: float, rtt_s: float) -> float:
    return float(mix_models.ours(flow)[1] * flow["rtt_s"] / rtt_s)


MODELS = {
    "mathis": Candidate(_require_loss, _mathis),
    "pftk": Candidate(_require_loss, _pftk),
    "cardwell": Candidate(_require_loss, _cardwell),
    "cubic": Candidate(_require_loss, _cubic),
    "shaping": Candidate(_require_loss, _shaping),
    "transfer_time": Candidate(_require_loss, _transfer_time),
    "mix": Candidate(mix_models.require_collapse, _fu, follows_loss=False),
    "reordering": Candidate(mix_models.require_collapse, _reordering, follows_loss=False),
}
