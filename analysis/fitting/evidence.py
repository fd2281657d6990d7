"""One sentence that says how a flow's limit shows."""

from flowfit.analysis.fitting.profile import Profile
from flowfit.base import units

#: What `of` reads. Every flow gets a sentence, and most have no use for the rest of a profile.
COLUMNS = (
    *("limited_by", "rounds", "rtt_min_s", "rtt_median_s", "loss_rate", "real_cuts"),
    *("false_cuts", "mean_delay_s", "capacity_bps", "token_bps", "clamp_bytes"),
    *("receiver_window_max_bytes", "is_shared", "is_saturated"),
)


def of(flow: Profile) -> str:
    rtt, limit = units.duration(flow["rtt_min_s"]), flow["limited_by"]
    link = units.rate(flow["capacity_bps"])
    room = f", on a link that could carry {link}" if flow["capacity_bps"] else ""
    match limit:
        case "bottleneck" if flow["is_shared"] and not flow["is_saturated"]:
            median = units.duration(flow["rtt_median_s"])
            return (
                f"It lost packets when a queue was long, and that raised the RTT from {rtt} to "
                f"{median}, so it probably shared a full link with other traffic."
            )
        case "bottleneck" if not flow["capacity_bps"]:
            return "The sender slowed down for the marks or the delay of a queue."
        case "bottleneck":
            queued = (flow["rtt_median_s"] or 0) >= 1.1 * (flow["rtt_min_s"] or float("inf"))
            median = units.duration(flow["rtt_median_s"])
            queue = f", and its queue raised the RTT from {rtt} to {median}" if queued else ""
            return f"It filled a link that carries {link}{queue}."
        case "loss":
            cuts = units.count(flow["real_cuts"], "time")
            lost = units.percent(flow["loss_rate"])
            return f"It lost {lost} of its data and cut its window {cuts} with no full queue{room}."
        case "reordering":
            late = f" by {units.duration(flow['mean_delay_s'])}" if flow["mean_delay_s"] else ""
            cuts = units.count(flow["false_cuts"], "time")
            return f"It cut its window {cuts} for packets that were only late{late}{room}."
        case "receiver_window":
            window = flow["clamp_bytes"] or flow["receiver_window_max_bytes"]
            size = f" of {units.size(round(window))}" if window else ""
            trip = f" on each round trip of {rtt}" if flow["rtt_min_s"] else ""
            return f"It used up the receiver's window{size}{trip}{room}."
        case "application":
            return f"The sender left its window unfilled or paused, for want of data{room}."
        case "policer":
            lost, rate = units.percent(flow["loss_rate"]), units.rate(flow["token_bps"])
            return f"It lost {lost} of its data, in bursts and with no queue, on passing {rate}."
        case "slow_start":
            rounds = units.count(flow["rounds"], "round trip")
            return f"Its window was still opening for most of its {rounds} of {rtt}."
    if not flow["rounds"]:
        return "The capture does not show its round trips."
    return "The capture does not show whether the sender filled its window."
