"""What the lab's process is told about the hosts that it is to make."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Pair:
    """Two hosts. Linux sets most of TCP for a whole host, and the rest for a listener.

    Side 0 is where the forward direction begins.
    """

    ipv6: bool
    packet_bytes: int
    client_side: int
    receiver_side: int
    sysctls: dict[str, str]
    #: Sysctls that not every kernel has, and that a run can do without.
    optional_sysctls: dict[str, str]
    #: The metrics of the route between the two, by their names in `ip route`.
    route: dict[str, int]
    window_bytes: int
    #: The kernel tunes the receiver's window, up to `window_bytes`.
    tunes_window: bool
    congestion_control: str
    nagle: bool
    #: A limit, however high, makes the kernel pace.
    most_pacing_bps: float | None
    tso: bool
    gro: bool
