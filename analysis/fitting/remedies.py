"""The changes that would make a bulk flow faster, and the goodput that each should bring.

A change either lifts a limit, and the flow then meets the next one, or scales it. A scaled goodput
is the measured one times the model's ratio, so that much of the model's error cancels. Each
prediction is for a transfer that lasts as long as the measured one did.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from flowfit.analysis.fitting import mix_models
from flowfit.analysis.fitting.history import FLOW
from flowfit.analysis.fitting.intervals import Z
from flowfit.analysis.fitting.profile import MIN_RTO_S, NotApplicableError, Profile, attempt
from flowfit.base import units
from flowfit.models import cubic, mathis

#: A limit that holds for less of the time than this is not worth lifting.
LEAST_SHARE = 0.1
#: Nor is a change worth making for less.
LEAST_GAIN = 1.02
#: How much of a link a flow uses once it has filled it, and at the worst.
USE, WORST_USE = 0.98, 0.8
#: The half-width of the logarithm of a model's ratio. Senders differ most in false recoveries.
MODEL_ERRORS = {"loss": 0.15, "reordering": 0.3}
#: A sawtooth meets a link's rate gradually: where the two are equal it gets 2^(-1/4) of it.
KNEE = 4


@dataclass(frozen=True)
class Outcome:
    goodput_bps: float
    low_bps: float
    #: None if nothing that the capture shows would stop the flow.
    high_bps: float | None
    next_limit: str
    #: `at_least` or `at_most`, where a limit that the capture cannot show decides.
    bound: str | None = None


@dataclass(frozen=True)
class Remedy:
    change: str
    outcome: Outcome
    #: The new setting, in the unit of the scenario's key.
    value: float | None = None


def of(flow: Profile) -> list[dict[str, Any]]:
    """The flow's rows of the table `remedies`."""
    needed = ("goodput_bps", "transfer_time_s", "rtt_min_s", "mss", "top_bps", "peak_bps")
    if not all(flow[name] for name in needed):
        return []
    found = {name: attempt(remedy, flow) for name, remedy in REMEDIES.items()}
    worthwhile = [
        (name, remedy)
        for name, remedy in found.items()
        if isinstance(remedy, Remedy)
        and (remedy.outcome.high_bps or math.inf) >= LEAST_GAIN * flow["goodput_bps"]
    ]
    # A limit that is lifted with no other in sight is worth at least as much as one that is eased.
    worthwhile.sort(key=lambda r: (r[1].outcome.bound != "at_least", -r[1].outcome.goodput_bps))
    return [
        {
            FLOW: flow[FLOW],
            "rank": rank,
            "remedy": name,
            "change": remedy.change,
            "value": remedy.value,
            "measured_bps": flow["goodput_bps"],
            "predicted_bps": remedy.outcome.goodput_bps,
            "ci_low_bps": remedy.outcome.low_bps,
            "ci_high_bps": remedy.outcome.high_bps,
            "bound": remedy.outcome.bound,
            "next_limit": remedy.outcome.next_limit,
        }
        for rank, (name, remedy) in enumerate(worthwhile, 1)
    ]


def _require(flow: Profile, *limits: str) -> None:
    if flow["limited_by"] not in limits and all(flow[f"{x}_share"] < LEAST_SHARE for x in limits):
        raise NotApplicableError


def _ceilings(flow: Profile, lifted: str, rtt_s: float) -> Iterator[tuple[float, str]]:
    """The fixed rates that the capture shows the flow could not pass."""
    if flow["capacity_bps"] and lifted != "bottleneck":
        yield flow["capacity_bps"], "bottleneck"
    if flow["is_policed"] and lifted != "policer":
        yield flow["token_bps"], "policer"
    if flow["application_share"] >= 0.5 and lifted != "application":
        yield flow["top_bps"], "application"
    # A window that did not hold the flow may have grown with it, but its scale cannot.
    if flow["clamp_bytes"] and lifted != "receiver_window":
        yield 8 * flow["clamp_bytes"] / rtt_s, "receiver_window"
    elif flow["window_scale"] == 0 and lifted != "receiver_window":
        yield 8 * 65535 / rtt_s, "receiver_window"


def _softly(rate: float, ceiling: float) -> float:
    return float((1 + (rate / ceiling) ** KNEE) ** (-1 / KNEE) * rate)


def _unhindered(flow: Profile) -> float:
    """What the sawtooth alone would allow, if the link never got in its way."""
    used = min(0.97, flow["goodput_bps"] / (flow["capacity_bps"] or math.inf))
    return float(flow["goodput_bps"] / (1 - used**KNEE) ** (1 / KNEE))


def _scaled(
    flow: Profile, rate: float, limit: str, cuts: int, rtt_s: float, lifted: str
) -> Outcome:
    """A sawtooth's rate, which rests on so many cuts, under the flow's ceilings."""
    # The rate goes with the root of a count of cuts, which chance moves in both transfers.
    factor = math.exp(math.hypot(Z / math.sqrt(2 * max(cuts, 1)), MODEL_ERRORS[limit]))
    rates = [rate, rate / factor, rate * factor]
    if ceiling := min(_ceilings(flow, lifted, rtt_s), default=None):
        limit = ceiling[1] if ceiling[0] < rate else limit
        rates = [_softly(each, ceiling[0]) for each in rates]
    if flow["capacity_bps"] or rates[0] <= flow["peak_bps"] or lifted == "bottleneck":
        return Outcome(rates[0], rates[1], rates[2], limit)
    low = min(rates[1], flow["peak_bps"])
    return Outcome(rates[0], low, rates[2], limit, "at_most")


def _lifted(flow: Profile, lifted: str) -> Outcome:
    """The flow's goodput once it meets the next limit."""
    rtt_s = flow["rtt_min_s"]
    # Cuts that are not the doing of the lifted limit go on, as often for each segment.
    is_random = flow["congestion_control"] != "bbr" and not (
        flow["overflows"] or flow["is_policed"]
    )
    real = flow["real_cuts"] if is_random and lifted != "loss" else 0
    is_reordered = lifted != "reordering" and flow["reordering_share"] >= LEAST_SHARE
    false = flow["false_peaks"] if is_reordered else 0
    if real + false >= 3:
        rate = _sawtooth_bps(flow, (real + false) / flow["sent_segments"], flow["rtt_s"])
        limit = "loss" if real >= false else "reordering"
        return _scaled(flow, max(rate, flow["goodput_bps"]), limit, real + false, rtt_s, lifted)
    ceiling = min(_ceilings(flow, lifted, rtt_s), default=None)
    if not ceiling or not (flow["capacity_bps"] or ceiling[0] <= 1.1 * flow["peak_bps"]):
        least = max(WORST_USE * flow["peak_bps"], flow["top_bps"], flow["goodput_bps"])
        return Outcome(least, flow["goodput_bps"], ceiling and ceiling[0], "unknown", "at_least")
    rate = ceiling[0] * _after_slow_start(flow, ceiling[0])
    return Outcome(USE * rate, WORST_USE * rate, 1.03 * ceiling[0], ceiling[1])


def _sawtooth_bps(flow: Profile, loss_rate: float, rtt_s: float) -> float:
    model = cubic if flow["congestion_control"] == "cubic" else mathis
    return float(model.throughput_bps(mss_bytes=flow["mss"], rtt_s=rtt_s, loss_rate=loss_rate))


def _after_slow_start(flow: Profile, rate_bps: float) -> float:
    """The share of a rate that is left by doubling from ten segments up to it."""
    pipe = rate_bps * flow["rtt_min_s"] / (8 * flow["mss"])
    ramp_s = flow["rtt_min_s"] * math.log2(max(1, pipe / 10))
    return float(flow["transfer_time_s"] / (flow["transfer_time_s"] + ramp_s))


def _remove_loss(flow: Profile) -> Remedy:
    _require(flow, "loss")
    return Remedy("remove the loss", _lifted(flow, "loss"))


def _enlarge_window(flow: Profile) -> Remedy:
    _require(flow, "receiver_window")
    outcome = _lifted(flow, "receiver_window")
    if outcome.bound == "at_least":
        return Remedy("enlarge the receive window", outcome)
    # Twice the pipe leaves room for a recovery.
    window = round(2 * (outcome.high_bps or 0) * flow["rtt_min_s"] / 8)
    return Remedy(f"enlarge the receive window to {units.size(window)}", outcome, window)


def _shape(flow: Profile) -> Remedy:
    _require(flow, "policer")
    burst_bps = 8 * (flow["burst_bytes"] or 0) / flow["transfer_time_s"]
    rate, low, high = (
        flow[f"token_bps{end}"] or flow["token_bps"] for end in ("", "_low", "_high")
    )
    # Tokens that a full bucket wasted are not seen, so the true rate can be higher.
    outcome = Outcome(rate + burst_bps, 0.95 * low, 1.1 * high + burst_bps, "bottleneck")
    return Remedy("shape instead of police", outcome)


def _use_rack(flow: Profile) -> Remedy:
    _require(flow, "reordering")
    if flow["sack"] and flow["timestamps"]:
        raise NotApplicableError
    return Remedy("turn on SACK, timestamps and RACK", _lifted(flow, "reordering"))


def _keep_order(flow: Profile) -> Remedy:
    _require(flow, "reordering")
    return Remedy("keep the flow's packets in order", _lifted(flow, "reordering"))


def _by_mix_model(flow: Profile, **changes: Any) -> Outcome:
    _require(flow, "reordering")
    mix_models.require_collapse(flow)
    if not flow["mean_delay_s"] and set(changes) == {"dupthresh"}:
        before = mix_models.fu_max_cwnd(mix_models.dupthresh_of(flow))
        ratio = mix_models.fu_max_cwnd(changes["dupthresh"]) / before
    else:
        ratio = mix_models.ours(flow, **changes)[1] / mix_models.ours(flow)[1]
    rtt_s: float = changes.get("rtt_s") or flow["rtt_s"]
    return _scaled(flow, _unhindered(flow) * ratio, "reordering", flow["false_peaks"], rtt_s, "")


def _raise_dupthresh(flow: Profile) -> Remedy:
    """Fourfold, or twofold if real loss makes that as good: a high one turns losses to timeouts."""
    now = mix_models.dupthresh_of(flow)
    twice, fourfold = (_by_mix_model(flow, dupthresh=times * now) for times in (2, 4))
    is_worth_it = fourfold.goodput_bps > 1.05 * twice.goodput_bps
    value, outcome = (4 * now, fourfold) if is_worth_it else (2 * now, twice)
    return Remedy(f"raise dupthresh from {now} to {value}", outcome, value)


def _shorten_mix(flow: Profile) -> Remedy:
    if not (delay_s := flow["mean_delay_s"]):
        raise NotApplicableError
    outcome = _by_mix_model(flow, mean_delay_s=delay_s / 2, rtt_s=flow["rtt_s"] - delay_s / 2)
    return Remedy(f"halve the mix's delay to {units.duration(delay_s / 2)}", outcome, delay_s / 2)


def _halve_rtt(flow: Profile) -> Remedy:
    old_s, saved_s = flow["rtt_s"], flow["rtt_min_s"] / 2
    new_s = max(old_s - saved_s, saved_s)
    match flow["limited_by"]:
        case "loss":
            loss_rate = max(1, flow["real_cuts"]) / flow["sent_segments"]
            ratio = _sawtooth_bps(flow, loss_rate, new_s) / _sawtooth_bps(flow, loss_rate, old_s)
            waiting = min(0.9, flow["timeout_episodes"] * MIN_RTO_S / flow["transfer_time_s"])
            rate = _unhindered(flow) / (waiting + (1 - waiting) / ratio)
            outcome = _scaled(flow, rate, "loss", flow["real_cuts"], new_s, "")
        case "reordering":
            outcome = _by_mix_model(flow, rtt_s=new_s)
        case "receiver_window" | "slow_start":
            rate, limit = flow["goodput_bps"] * old_s / new_s, flow["limited_by"]
            link = (USE * (flow["capacity_bps"] or math.inf), "bottleneck")
            rate, limit = min((rate, limit), link)
            outcome = Outcome(rate, WORST_USE * rate, 1.05 * rate, limit)
            if not flow["capacity_bps"]:
                outcome = replace(outcome, low_bps=flow["goodput_bps"], bound="at_most")
        case _:
            raise NotApplicableError
    return Remedy(f"halve the RTT to {units.duration(saved_s)}", outcome, saved_s)


def _double_link(flow: Profile) -> Remedy:
    """Whatever lies beyond a full link is hidden by it."""
    if flow["limited_by"] != "bottleneck":
        raise NotApplicableError
    doubled = (2 * flow["goodput_bps"], "unknown")
    rate, limit = min([doubled, *_ceilings(flow, "bottleneck", flow["rtt_min_s"])])
    outcome = Outcome(rate, min(rate, flow["goodput_bps"]), rate, limit, "at_most")
    return Remedy("double the link's rate", outcome)


def _write_faster(flow: Profile) -> Remedy:
    if flow["limited_by"] != "application":
        raise NotApplicableError
    return Remedy("have the application send faster", _lifted(flow, "application"))


REMEDIES: dict[str, Callable[[Profile], Remedy]] = {
    "remove_loss": _remove_loss,
    "use_rack": _use_rack,
    "keep_order": _keep_order,
    "raise_dupthresh": _raise_dupthresh,
    "enlarge_window": _enlarge_window,
    "shape": _shape,
    "shorten_mix": _shorten_mix,
    "halve_rtt": _halve_rtt,
    "double_link": _double_link,
    "write_faster": _write_faster,
}
