"""Turns a scenario's flows into the kernel's settings, and names what the kernel cannot do."""

from collections.abc import Iterator
from dataclasses import dataclass

from flowfit.collectors.lab.hosts import Pair
from flowfit.collectors.scenario import Flow, Scenario
from flowfit.collectors.scenario.traffic import TICKS_S, USUAL_WINDOW_BYTES
from flowfit.collectors.scenario.values import MAX_RATE_BPS

#: Each takes three file descriptors.
MAX_FLOWS = 1000
#: Each takes two namespaces.
MAX_PAIRS = 100
MAX_CROSS_PACKETS_PER_S = 1_000_000
#: Linux's default for the most that it adapts the reordering threshold to.
_MAX_REORDERING = 300
#: Linux's default for a receive buffer before it is tuned, and one that holds a full packet.
_FIRST_BUFFER_BYTES, _LEAST_BUFFER_BYTES = 131_072, 8192
#: Outside the `kernel` profile, their defaults stand for whatever Linux usually does.
_AS_USUAL = ("hystart", "window_autotuning", "slow_start_after_idle")
#: The keys that a profile's defaults depend on.
_BASIS = ("profile", "tcp", "sack", "timestamps", "ipv6")


@dataclass(frozen=True)
class Difference:
    """A key whose value the kernel cannot take."""

    entry: int
    key: str
    asked: object
    kernels: object
    #: The value is only the profile's default, so the flow runs with the kernel's.
    is_default: bool


def differences(scenario: Scenario) -> Iterator[Difference]:
    for entry, flow in enumerate(scenario.flows):
        usual = Flow(**{key: getattr(flow, key) for key in _BASIS}, min_rto_s=1e-3)
        for key, kernels in _fixed(flow).items():
            if (asked := getattr(flow, key)) != kernels:
                default = 0.0 if key == "rto_margin_s" else getattr(usual, key)
                is_default = (flow.profile == "classic" or key in _AS_USUAL) and asked == default
                yield Difference(entry, key, asked, kernels, is_default)


def refusal(scenario: Scenario) -> str | None:
    """Why a valid scenario cannot run in the lab, if it cannot."""
    for each in differences(scenario):
        if not each.is_default:
            return (
                f"`flows[{each.entry}].{each.key}` is `{_yaml(each.asked)}`, and with this flow's "
                f"other settings Linux can only do `{_yaml(each.kernels)}`; use `flowfit simulate`"
            )
    cross = sum(c.count * c.rate_bps / (8 * c.packet_bytes) for c in scenario.cross_traffic)
    for amount, most, what in (
        (len(scenario.each_flow()), MAX_FLOWS, "TCP flows"),
        (len(pairs(scenario)[0]), MAX_PAIRS, "different sets of TCP options"),
        (cross, MAX_CROSS_PACKETS_PER_S, "packets of cross traffic a second"),
    ):
        if amount > most:
            return (
                f"it has {amount:,.0f} {what}, and the lab takes {most:,}; use `flowfit simulate`"
            )
    return None


def pairs(scenario: Scenario) -> tuple[list[Pair], list[int]]:
    """The pairs of hosts, and the index of each flow's."""
    distinct: list[Pair] = []
    places = []
    for flow in scenario.flows:
        if (pair := _pair(flow)) not in distinct:
            distinct.append(pair)
        places += [distinct.index(pair)] * flow.count
    return distinct, places


def _yaml(value: object) -> str:
    if isinstance(value, bool) or value is None:
        return {True: "true", False: "false", None: "null"}[value]
    return f"{value:g}" if isinstance(value, float) else str(value)


def _fixed(flow: Flow) -> dict[str, object]:
    """What Linux does for the keys that it has no setting for, or only a narrower one."""
    beta = 0.7 if flow.tcp == "cubic" else 0.5
    return {
        "alpha": 1.0,
        "beta": beta,
        "timeout_beta": beta,
        "initial_ssthresh_segments": None,
        "byte_counting": True,
        "recovery": "sack" if flow.sack else "newreno",
        # With SACK, RACK finds the losses whatever the threshold is.
        "dupthresh": "rack" if flow.sack else flow.dupthresh,
        "limited_transmit": True,
        "bugfix": True,
        "prr": True,
        "undo": flow.undo or flow.timestamps or flow.dsack,
        "ack_delay_s": 0.04 if flow.delayed_acks else flow.ack_delay_s,
        "min_rto_s": max(flow.min_rto_s, 0.001),
        "initial_rto_s": 1.0,
        "max_rto_s": min(max(flow.max_rto_s, 1.0), 120.0),
        "timer_granularity_s": TICKS_S["kernel" if flow.profile == "kernel" else "linux"],
        "rttvar_factor": 4.0,
        "rto_margin_s": flow.min_rto_s,
        "send_jitter_s": 0.0,
        "hystart": flow.tcp == "cubic",
        "window_autotuning": flow.window_autotuning
        or (flow.profile != "kernel" and flow.receive_window_bytes == USUAL_WINDOW_BYTES),
        "slow_start_after_idle": flow.slow_start_after_idle
        or not (flow.profile == "kernel" or flow.requests or flow.pauses),
    }


def _pair(flow: Flow) -> Pair:
    window, kernels = flow.receive_window_bytes, _fixed(flow)
    tunes = bool(kernels["window_autotuning"])
    # A buffer holds the kernel's overhead too, and must not limit a flow unless it is meant to.
    ample = min(4 * window + (4 << 20), 2**31 - 1)
    send_buffer = flow.send_buffer_bytes or ample
    holds_the_window = max(_LEAST_BUFFER_BYTES, window * 4 // 3)
    receive_buffer = holds_the_window if tunes or flow.read_rate_bps else ample
    first_buffer = min(_FIRST_BUFFER_BYTES, receive_buffer) if tunes else receive_buffer
    sysctls: dict[str, object] = {
        "tcp_sack": int(flow.sack),
        "tcp_dsack": int(flow.dsack),
        "tcp_timestamps": int(flow.timestamps),
        "tcp_frto": 2 if flow.undo else 0,
        "tcp_no_metrics_save": 1,
        "tcp_moderate_rcvbuf": int(tunes),
        "tcp_wmem": f"4096 {send_buffer} {send_buffer}",
        "tcp_rmem": f"4096 {first_buffer} {receive_buffer}",
        "tcp_slow_start_after_idle": int(bool(kernels["slow_start_after_idle"])),
        "tcp_mtu_probing": int(flow.mtu_probing),
    }
    if not flow.sack:
        is_fixed = isinstance(flow.dupthresh, int)
        sysctls["tcp_reordering"] = flow.dupthresh if is_fixed else 3
        sysctls["tcp_max_reordering"] = flow.dupthresh if is_fixed else _MAX_REORDERING
    if flow.ecn:
        sysctls["tcp_ecn"] = 1
    if not flow.delayed_acks:
        sysctls["tcp_comp_sack_nr"] = 0
    limit = {"tcp_rto_max_ms": str(round(1000 * flow.max_rto_s))} if flow.max_rto_s < 120 else {}
    is_usual = flow.max_rto_s == Flow(profile=flow.profile).max_rto_s
    receiver_side = int(flow.direction == "forward")
    return Pair(
        ipv6=flow.ipv6,
        packet_bytes=flow.packet_bytes,
        client_side=receiver_side if flow.opened_by == "receiver" else 1 - receiver_side,
        receiver_side=receiver_side,
        sysctls={name: str(value) for name, value in sysctls.items()} | ({} if is_usual else limit),
        optional_sysctls=limit if is_usual else {},
        route={
            "advmss": flow.mss + (12 if flow.timestamps else 0),
            "initcwnd": flow.initial_window_segments,
            "rto_min": round(1000 * flow.min_rto_s),
            "quickack": int(not flow.delayed_acks),
        },
        window_bytes=window,
        tunes_window=tunes,
        # AIMD is let through only with Reno's own alpha and beta.
        congestion_control="reno" if flow.tcp == "aimd" else flow.tcp,
        nagle=flow.nagle,
        most_pacing_bps=flow.max_pacing_rate_bps or (MAX_RATE_BPS if flow.pacing else None),
        tso=flow.tso,
        gro=flow.gro,
    )
