"""Maruyama, Hasegawa and Murata, "Is tampered-TCP really effective for getting higher throughput
in the Internet?".

Reno flows share a drop-tail buffer with tampered ones, which add `alpha` segments each round and
keep `beta` of the window at a loss. A cycle ends when the windows overflow the path. Each Reno
flow then loses one packet and each tampered flow `alpha`, of which a third means a timeout. The
model holds for bulk flows with one RTT and windows of at least four segments.

It steps through the cycles by equations 2 to 4, since equation 5 has a wrong sign and ignores slow
start. After a timeout, ssthresh is beta^2 W as in equations 9 and 10; equation 6 has beta^3 W.
"""

import math
from dataclasses import dataclass

from flowfit.models._arrays import elementwise
from flowfit.models._checks import require_between, require_whole

__all__ = ["Shares", "ratio_without_timeouts", "shares"]

_WARM_UP_CYCLES, _CYCLES = 300, 1500


@dataclass(frozen=True)
class Shares:
    """What one flow of each kind gets."""

    tampered_bps: float
    reno_bps: float
    timeouts_per_s: float

    @property
    def ratio(self) -> float:
        """Equation 1. Tampering pays if it is above 1."""
        return self.tampered_bps / self.reno_bps


@elementwise
def ratio_without_timeouts(alpha: float, beta: float, sack: bool = False) -> float:
    """alpha (1 + k) / (3 (1 - k)) on any path, where k is what a cycle's end leaves of the window.

    That is beta^alpha for an alpha below 3. With SACK it is beta, for any alpha.
    """
    require_between(0.01, 1000, alpha=alpha)
    if not 0 < beta < 1:
        raise ValueError(f"beta must be above 0 and below 1, not {beta}")
    if alpha >= 3 and not sack:
        raise ValueError(f"alpha must be below 3 unless the flow has SACK, not {alpha}")
    kept = _kept(alpha, beta, sack)
    return alpha * (1 + kept) / (3 * (1 - kept))


@elementwise
def shares(
    *,
    alpha: float,
    beta: float,
    rate_bps: float,
    rtt_s: float,
    queue_packets: float | None = None,
    reno_flows: int = 1,
    tampered_flows: int = 1,
    packet_bytes: float = 1500,
    rto_s: float = 0,
    sack: bool = False,
) -> Shares:
    """The long-run throughputs. `rtt_s` is that of the empty path, and the buffer is by default
    the paper's: twice the pipe.

    The paper never charges for the wait before a timeout, which is `rto_s` = 0, and so does not
    predict the collapse that it reports. With the sender's least RTO there, it does. `sack` is the
    case that the paper leaves open: the tampered flows repair all of a window's losses with one
    reduction and no timeout.
    """
    require_between(0.01, 1000, alpha=alpha)
    require_between(0.01, 1, beta=beta)
    require_between(1, 1e13, rate_bps=rate_bps)
    require_between(1e-6, 100, rtt_s=rtt_s)
    require_between(0, 1e9, queue_packets=queue_packets or 0)
    require_between(1, 1e6, packet_bytes=packet_bytes)
    require_between(0, 120, rto_s=rto_s)
    require_whole(1, 1_000_000, reno_flows=reno_flows, tampered_flows=tampered_flows)
    packet_s = 8 * packet_bytes / rate_bps
    pipe = rtt_s / packet_s
    capacity = pipe + (2 * pipe if queue_packets is None else queue_packets)
    if capacity < 2 * (reno_flows + tampered_flows):
        raise ValueError(f"the path holds {capacity:.3g} packets, which is under two for each flow")

    reno = tampered = ssthresh = capacity / (reno_flows + tampered_flows) / 2
    cycle, wait_s, kept = 0, 0.0, _kept(alpha, beta, sack)
    reno_sent = tampered_sent = time_s = timeouts = 0.0
    while cycle < _CYCLES:
        sending = 0 if wait_s > 0 else tampered
        total = reno_flows * reno + tampered_flows * sending
        # The rounds in which every window grows by the same amount are taken at once.
        step = 0 if wait_s > 0 else min(tampered, ssthresh - tampered)
        step = alpha if wait_s <= 0 and tampered >= ssthresh else step
        growth = reno_flows + tampered_flows * step
        rounds = ((pipe if total < pipe else capacity) - total) // growth + 1
        if wait_s > 0:
            rounds = min(rounds, wait_s // (capacity * packet_s))
        rounds = max(1, rounds if wait_s > 0 or tampered >= ssthresh else 1)
        middle = (rounds - 1) / 2
        lasted_s = rounds * max(pipe, total + growth * middle) * packet_s
        if cycle >= _WARM_UP_CYCLES:
            reno_sent += rounds * (reno + middle)
            tampered_sent += rounds * (sending + step * middle)
            time_s += lasted_s
        wait_s -= lasted_s
        if total <= capacity:
            reno, tampered = reno + rounds, tampered + step * rounds
            continue
        cycle, reno = cycle + 1, max(1, reno / 2)
        if sending:
            tampered = ssthresh = max(1, min(kept * tampered, capacity / tampered_flows))
            if alpha >= 3 and not sack:
                tampered, wait_s = 1, rto_s
                timeouts += cycle > _WARM_UP_CYCLES
    bits = 8 * packet_bytes
    return Shares(bits * tampered_sent / time_s, bits * reno_sent / time_s, timeouts / time_s)


def _kept(alpha: float, beta: float, sack: bool) -> float:
    """Each fast retransmit cuts the window: at least one, and two before a timeout."""
    return math.pow(beta, 1 if sack else 2 if alpha >= 3 else max(1, alpha))
