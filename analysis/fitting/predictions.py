"""Each model's goodput for each bulk flow, and its error on a half that it has not seen."""

from collections.abc import Callable, Iterator
from functools import partial
from statistics import fmean
from typing import Any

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
        .agg(halves=pl.struct("loss_rate", "rtt_s", "goodput_bps"))
    )
    return flows.join(each, on=FLOW, how="left")


def of(flow: Profile) -> Iterator[dict[str, Any]]:
    """The flow's rows of the table `predictions`."""
    rows = []
    for name, (check, model) in MODELS.items():
        result = attempt(partial(_prediction, check=check, model=model), flow)
        found = {"reason": result} if isinstance(result, str) else result
        rows.append({FLOW: flow[FLOW], "model": name, "measured_bps": flow["goodput_bps"], **found})
    tested = [row for row in rows if row.get("held_out_error") is not None]
    for rank, row in enumerate(sorted(tested, key=lambda row: row["held_out_error"]), 1):
        row["rank"] = rank
    yield from rows


def _prediction(flow: Profile, check: Callable[[Profile], None], model: Model) -> dict[str, Any]:
    check(flow)
    # The exact (Garwood) interval for the mean of a Poisson count.
    episodes = flow["loss_episodes"]
    fewest, most = gammaincinv(episodes, 0.025), gammaincinv(episodes + 1, 0.975)
    counts = {"predicted_bps": episodes}
    if check is _require_loss:
        counts |= {"ci_low_bps": most, "ci_high_bps": fewest}
    found: dict[str, Any] = {
        name: model(flow, min(1, float(count) / flow["sent_segments"]), flow["rtt_s"])
        for name, count in counts.items()
    }
    pair = flow["halves"] or []
    if len(pair) == 2 and (check is not _require_loss or all(half["loss_rate"] for half in pair)):
        found["held_out_error"] = fmean(
            abs(model(flow, min(1, seen["loss_rate"]), seen["rtt_s"]) / unseen["goodput_bps"] - 1)
            for seen, unseen in (pair, pair[::-1])
        )
    return found


def _require_loss(flow: Profile) -> None:
    for is_wrong, reason in (
        (not flow["loss_episodes"], "no loss was seen"),
        (not flow["rtt_s"], "the RTT is unknown"),
        (not flow["mss"], "the segment size is unknown"),
        (flow["congestion_control"] == "bbr", "BBR does not follow loss"),
        (flow["loss_episodes"] < FEWEST_EPISODES, "too few losses"),
    ):
        if is_wrong:
            raise NotApplicableError(reason)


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


MODELS: dict[str, tuple[Callable[[Profile], None], Model]] = {
    "mathis": (_require_loss, _mathis),
    "pftk": (_require_loss, _pftk),
    "cardwell": (_require_loss, _cardwell),
    "cubic": (_require_loss, _cubic),
    "shaping": (_require_loss, _shaping),
    "transfer_time": (_require_loss, _transfer_time),
    "mix": (mix_models.require_collapse, _fu),
    "reordering": (mix_models.require_collapse, _reordering),
}
