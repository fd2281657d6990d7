"""A bulk flow's rows of the table `fits`."""

from collections.abc import Callable, Iterator
from typing import Any

from flowfit.analysis.fitting import mix_models, transfer
from flowfit.analysis.fitting.profile import NotApplicableError, Profile, attempt
from flowfit.analysis.measured import FLOW
from flowfit.models import shaping

Row = dict[str, Any]


def of(flow: Profile) -> Iterator[Row]:
    for name, model in MODELS.items():
        result = attempt(model, flow)
        for row in [{"reason": result}] if isinstance(result, str) else result:
            yield {FLOW: flow[FLOW], "model": name, **row}


def _fitted(flow: Profile, samples: int | None, **columns: str) -> list[Row]:
    """For each parameter, the column that has its estimate."""
    return [
        {"parameter": name, "estimate": flow[column], "samples": samples}
        | {"ci_low": flow[f"{column}_low"], "ci_high": flow[f"{column}_high"]}
        for name, column in columns.items()
        if flow[column] is not None or flow[f"{column}_high"] is not None
    ]


def _derived(**values: float | str | None) -> list[Row]:
    return [
        {"parameter": name, "choice" if isinstance(value, str) else "estimate": value}
        for name, value in values.items()
        if value is not None
    ]


def _loss(flow: Profile) -> list[Row]:
    if flow["p"] is None:
        raise NotApplicableError("too few losses" if flow["loss_runs"] else "no loss was seen")
    return _derived(kind=flow["loss_model"]) + _fitted(flow, flow["loss_runs"], p="p", q="q")


def _transfer_time(flow: Profile) -> list[Row]:
    model = transfer.modelled(flow)
    low, high = (transfer.modelled(flow, min(0.45, flow[end])) for end in ("p_low", "p_high"))
    ends = {"ci_low": low.rounds.mean, "ci_high": high.rounds.mean}
    rows = _derived(**transfer.summary(model, transfer.measured(flow, model.segments)))
    return [row | ends if row["parameter"] == "mean_rounds" else row for row in rows]


def _mix(flow: Profile) -> list[Row]:
    if not flow["mix_kind"]:
        raise NotApplicableError("too little reordering was seen")
    late = max(flow["late_packets"] or 0, flow["late_holes"] or 0)
    rows = _derived(kind=flow["mix_kind"])
    rows += _fitted(flow, late, mean_delay_s="mean_delay_s", interval_s="interval_s")
    if isinstance(attempt(mix_models.require_collapse, flow), str):
        return rows
    rows += _fitted(flow, flow["false_peaks"], dupthresh="dupthresh", mean_max_cwnd="max_cwnd")
    ours = attempt(mix_models.ours, flow)
    return rows + _derived(
        fu_mean_max_cwnd=mix_models.fu_max_cwnd(mix_models.dupthresh_of(flow)),
        fu_distance=mix_models.fu_distance(flow),
        flowfit_mean_max_cwnd=None if isinstance(ours, str) else ours[0],
    )


def _aimd(flow: Profile) -> list[Row]:
    if flow["congestion_control"] == "bbr":
        raise NotApplicableError("BBR has no sawtooth")
    rows = _fitted(flow, flow["alpha_steps"], alpha="alpha")
    rows += _fitted(flow, flow["beta_cuts"], beta="beta")
    if not rows:
        raise NotApplicableError("no sawtooth was seen")
    return rows + _derived(conduct="aggressive" if flow["is_aggressive"] else "standard")


def _bottleneck(flow: Profile) -> list[Row]:
    if not flow["capacity_bps"]:
        raise NotApplicableError("the flow neither filled a link nor showed its spacing")
    rows = _fitted(flow, None, rate_bps="capacity_bps")
    rows += _fitted(flow, flow["real_cuts"], buffer_segments="buffer_segments")
    return rows + _derived(method=flow["link_method"])


def _policer(flow: Profile) -> list[Row]:
    if not flow["is_policed"]:
        raise NotApplicableError("the losses do not look like a policer's")
    return _fitted(flow, flow["steps"], rate_bps="token_bps", burst_bytes="burst_bytes")


def _shaping(flow: Profile) -> list[Row]:
    rows = _fitted(flow, None, clamp_bytes="clamp_bytes", ack_rate_bps="ack_rate_bps")
    if flow["is_clamped"] or flow["ack_rate_bps"]:
        rows += _derived(scheme="tcr" if flow["is_clamped"] else "ack_pacing")
    if not (flow["capacity_bps"] and flow["rtt_min_s"] and flow["mss"]):
        if rows:
            return rows
        raise NotApplicableError("the link's rate or the RTT is unknown")
    pipe = shaping.pipe_segments(
        rate_bps=flow["capacity_bps"], wan_rtt_s=flow["rtt_min_s"], packet_bytes=flow["mss"]
    )
    rows += _derived(pipe_segments=pipe)
    if pipe < 1 or flow["congestion_control"] == "bbr":
        return rows
    # Wei's losses are the WAN's, not those of the shaper's own queue.
    loss_rate = 0 if flow["overflows"] else flow["loss_episode_rate"] or 0
    scheme: shaping.Scheme = "tcr" if flow["clamp_bytes"] else "pfq"
    case = shaping.steady_state(scheme=scheme, pipe_segments=pipe, loss_rate=min(1, loss_rate)).case
    return rows + _derived(case=case)


MODELS: dict[str, Callable[[Profile], list[Row]]] = {
    "loss": _loss,
    "transfer_time": _transfer_time,
    "mix": _mix,
    "aimd": _aimd,
    "bottleneck": _bottleneck,
    "policer": _policer,
    "shaping": _shaping,
}
