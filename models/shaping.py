"""Wei, Tsao and Lin, "Assessing and Improving TCP Rate Shaping over Edge Gateways".

A gateway holds one Reno flow to a rate, and the WAN beyond it loses one packet in every 1 / p.
Per-flow queuing (`pfq`) queues what does not fit the pipe, `postack` queues its ACKs instead, and
TCP rate control (`tcr`) clamps the window to the pipe. The model has no timeouts, so it holds for
windows of at least four packets, and it overstates the goodput under random loss.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from flowfit.models import floyd_fall
from flowfit.models._arrays import elementwise
from flowfit.models._checks import require_between, require_one_of, require_positive

__all__ = [
    "SteadyState",
    "buffer_bytes",
    "case_boundaries",
    "pipe_segments",
    "shared_queue_rates_bps",
    "steady_state",
    "throughput_bps",
    "window_after",
]

Scheme = Literal["pfq", "postack", "tcr"]


@dataclass(frozen=True)
class SteadyState:
    #: As in Figure 15. In case 1 the window never fills the pipe, in case 2 it does for a part of
    #: each cycle, and in case 3, which TCR cannot reach, it always does.
    case: int
    #: The window at a loss. It is infinite if nothing is lost and nothing clamps it.
    peak_window_segments: float
    #: T, in packets for each WAN round trip.
    packets_per_round: float


@elementwise
def pipe_segments(*, rate_bps: float, wan_rtt_s: float, packet_bytes: float) -> float:
    """Equation 4: the packets V that the WAN holds at the shaped rate."""
    require_positive(rate_bps=rate_bps, wan_rtt_s=wan_rtt_s, packet_bytes=packet_bytes)
    return rate_bps * wan_rtt_s / (8 * packet_bytes)


@elementwise
def window_after(*, window_segments: float, rounds: float, pipe_segments: float) -> float:
    """g(w, x) of Appendix B: a window that fills the pipe, after x WAN round trips with no loss."""
    require_positive(pipe_segments=pipe_segments)
    require_between(pipe_segments, 1e15, window_segments=window_segments)
    require_between(0, 1e15, rounds=rounds)
    root = math.sqrt((2 * window_segments - 1) ** 2 + 8 * rounds * pipe_segments)
    return window_segments + math.floor((1 - 2 * window_segments + root) / 2)


@elementwise
def case_boundaries(pipe_segments: float, as_printed: bool = False) -> tuple[float, float]:
    """Claims 1 to 3: the loss rates below which cases 2 and 3 begin.

    They are 8 / (3 V^2) and 2 / (3 V^2 + V). The paper prints 3 V^2 - V, which leaves out the
    packets that drain from the buffer and makes the throughput jump at the boundary.
    """
    if not 1 <= pipe_segments <= 1e15:
        raise ValueError(f"the pipe must hold from 1 to 1e15 packets, not {pipe_segments:.3g}")
    v = pipe_segments
    return 8 / (3 * v**2), 2 / (3 * v**2 + (-v if as_printed else v))


@elementwise
def steady_state(
    *, scheme: Scheme, pipe_segments: float, loss_rate: float, as_printed: bool = False
) -> SteadyState:
    """Appendix C. Cases 2 and 3 of PFQ need a receiver's window above the peak.

    `as_printed` takes the printed boundary, and case 1's peak of sqrt(16 / (3p)), which
    contradicts the equations on either side of it.
    """
    require_one_of("pfq", "postack", "tcr", scheme=scheme)
    require_between(0, 1, loss_rate=loss_rate)
    v, p = pipe_segments, loss_rate
    fills, stays_full = case_boundaries(v, as_printed)
    if p >= fills:
        peak = floyd_fall.peak_window_segments(p) * (math.sqrt(2) if as_printed else 1)
        return SteadyState(1, peak, 1 / (math.sqrt(2 * p / 3) + p))
    if scheme == "tcr":
        return SteadyState(2, v, 1 / (1 / v + p * (v / 8 + 1)))
    if p >= stays_full:
        peak = (math.sqrt(4 + 24 / p + 12 * v) - 2) / 3
        rounds = (v - peak - 1) / 2 + peak * (peak + 1) / (2 * v)
        return SteadyState(2, peak, 1 / (p * (rounds + 1)))
    # A cycle's windows, from half the peak to the peak, add up to 1 / p.
    return SteadyState(3, (math.sqrt(1 + 24 / p) - 1) / 3 if p else math.inf, 1 / (1 / v + p))


@elementwise
def throughput_bps(
    *,
    scheme: Scheme,
    rate_bps: float,
    wan_rtt_s: float,
    packet_bytes: float,
    loss_rate: float,
    as_printed: bool = False,
) -> float:
    """The shaped rate times T / V. The pipe must hold at least one packet."""
    pipe = pipe_segments(rate_bps=rate_bps, wan_rtt_s=wan_rtt_s, packet_bytes=packet_bytes)
    state = steady_state(
        scheme=scheme, pipe_segments=pipe, loss_rate=loss_rate, as_printed=as_printed
    )
    return rate_bps * state.packets_per_round / pipe


def shared_queue_rates_bps(
    *, rate_bps: float, wan_rtts_s: Sequence[float], window_bytes: float
) -> list[float]:
    """Equation 2: what flows with the same fixed window get from one FIFO queue that loses nothing.

    The queue's delay adds to each RTT, and grows until the rates fit the class.
    """
    require_positive(rate_bps=rate_bps, window_bytes=window_bytes)
    require_positive(wan_rtts_s=min(wan_rtts_s, default=0))
    low, high = 0.0, 8 * window_bytes * len(wan_rtts_s) / rate_bps
    for _ in range(60):
        queue_s = (low + high) / 2
        rates = [8 * window_bytes / (rtt_s + queue_s) for rtt_s in wan_rtts_s]
        low, high = (queue_s, high) if sum(rates) > rate_bps else (low, queue_s)
    return rates


@elementwise
def buffer_bytes(
    *,
    scheme: Scheme,
    pipe_segments: float,
    window_segments: float,
    packet_bytes: float = 1500,
    ack_bytes: float = 64,
) -> float:
    """Section 4.1: what the gateway holds for a flow whose window would be `window_segments`.

    That window is the smaller of cwnd and the receiver's. What exceeds the pipe waits as data
    under PFQ and as ACKs under PostACK. TCR does not let it be sent.
    """
    require_one_of("pfq", "postack", "tcr", scheme=scheme)
    require_positive(pipe_segments=pipe_segments, window_segments=window_segments)
    require_positive(packet_bytes=packet_bytes, ack_bytes=ack_bytes)
    each = {"pfq": packet_bytes, "postack": ack_bytes, "tcr": 0}[scheme]
    return each * max(0, window_segments - pipe_segments)
