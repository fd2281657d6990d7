"""A flow's fitted path and sender as a scenario, to simulate or to run in the lab."""

from typing import Any

import yaml

from flowfit.analysis.fitting.profile import NotApplicableError, Profile

LONGEST_S = 600
#: Where the capture shows no link, one this much faster than the flow stands in for it.
HEADROOM = 10


def of(flow: Profile) -> str:
    """As YAML, with a comment for each thing that had to be assumed."""
    if not (flow["rtt_min_s"] and flow["mss"] and flow["peak_bps"] and flow["transfer_time_s"]):
        raise NotApplicableError("the flow's RTT, segment size or rate is unknown")
    notes = ["A path fitted to a capture by `flowfit explain`."]
    is_ipv6 = ":" in flow["src_ip"]
    packet_bytes = flow["mss"] + (60 if is_ipv6 else 40) + (12 if flow["timestamps"] else 0)
    on_wire = packet_bytes / flow["mss"]
    rate_bps = flow["capacity_bps"] or HEADROOM * flow["peak_bps"]
    if not flow["capacity_bps"]:
        notes.append(f"The link's rate is unknown, and is set to {HEADROOM} times the flow's.")
    queue = flow["buffer_segments"]
    if queue is None:
        notes.append("The queue's size is unknown.")
        queue = max(100, 2 * rate_bps * flow["rtt_min_s"] / (8 * flow["mss"]))
    link = {"rate_bps": _rate(rate_bps * on_wire), "delay_s": _short(min(9, flow["rtt_min_s"] / 2))}
    forward: list[dict[str, Any]] = [{"link": link | {"queue_packets": max(1, round(queue))}}]
    if flow["is_policed"]:
        burst = max(2 * packet_bytes, round(_short((flow["burst_bytes"] or 0) * on_wire)))
        forward += [
            {"policer": {"rate_bps": _rate(flow["token_bps"] * on_wire), "burst_bytes": burst}}
        ]
    elif flow["loss_runs"] and (not flow["overflows"] or flow["congestion_control"] == "bbr"):
        forward += [{"loss": _loss(flow)}]
    if flow["is_shared"]:
        notes.append("The link was shared, and the loss stands in for the other traffic.")
    if flow["mix_kind"] == "timed":
        forward += [{"mix": {"kind": "timed", "interval_s": _short(_interval_s(flow, notes))}}]
    elif flow["mean_delay_s"]:
        forward += [{"mix": {"kind": "stop_and_go", "mean_delay_s": _short(flow["mean_delay_s"])}}]
    scenario = {
        "duration_s": _short(min(LONGEST_S, flow["transfer_time_s"] + flow["rtt_min_s"])),
        "forward": forward,
        "flows": [_sender(flow, notes) | ({"ipv6": True} if is_ipv6 else {})],
    }
    body = yaml.safe_dump(scenario, sort_keys=False, default_flow_style=None, width=100)
    return "".join(f"# {note}\n" for note in notes) + body


def _short(value: float) -> float:
    return float(f"{value:.3g}")


def _rate(bps: float) -> int:
    return max(1001, round(_short(bps)))


def _interval_s(flow: Profile, notes: list[str]) -> float:
    if not flow["interval_s"]:
        notes.append("The mix's interval is unknown, and may be any divisor of this one.")
    return float(flow["interval_s"] or flow["interval_s_high"])


def _loss(flow: Profile) -> dict[str, Any]:
    p = _short(flow["p"] or min(1, flow["loss_runs"] / flow["sent_segments"]))
    kind = flow["loss_model"] or "bernoulli"
    return {"kind": kind, "p": p} | ({"q": _short(flow["q"])} if kind == "correlated" else {})


def _sender(flow: Profile, notes: list[str]) -> dict[str, Any]:
    sender: dict[str, Any] = {"tcp": flow["congestion_control"]}
    if sender["tcp"] == "other" and flow["alpha"] and flow["beta"]:
        sender = {
            "tcp": "aimd",
            "alpha": _short(flow["alpha"]),
            "beta": _short(min(1, flow["beta"])),
        }
    elif sender["tcp"] in ("other", "unknown"):
        notes.append("The congestion control is unknown.")
        sender = {"tcp": "cubic"}
    if sender["tcp"] != "aimd":
        sender = {"profile": "kernel"} | sender
    sender |= {"mss": min(65_000, max(48, flow["mss"]))}
    sender |= {"sack": flow["sack"] is not False, "timestamps": bool(flow["timestamps"])}
    if flow["dupthresh"] and not sender["sack"]:
        sender["dupthresh"] = round(flow["dupthresh"])
    if flow["clamp_bytes"]:
        sender["receive_window_bytes"] = round(flow["clamp_bytes"])
    if flow["limited_by"] == "application":
        sender["rate_bps"] = _rate(flow["goodput_bps"] or flow["peak_bps"])
    return sender
