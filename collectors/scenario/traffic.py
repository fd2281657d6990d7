"""The TCP flows and the cross traffic of a scenario. docs/scenarios.md says what each key means."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from flowfit.base.sections import Section
from flowfit.collectors.scenario.values import (
    MAX_FLOWS,
    Bytes,
    Count,
    Delay,
    Name,
    Rate,
    Span,
    Time,
)

MTU = 1500
MAX_DUPTHRESH = 100_000
MAX_WAITING_WRITES = 1_000_000
#: A timer's tick in each profile. Debian's and many other kernels have 250 a second.
TICKS_S = {"linux": 0.001, "kernel": 0.004, "classic": 0.01}
#: The largest window that TCP can offer (RFC 7323 section 2.3).
MAX_WINDOW_BYTES = 65535 << 14
USUAL_WINDOW_BYTES = 6 << 20

Segments = Annotated[Count, Field(ge=1)]
Share = Annotated[float, Field(gt=0, le=1)]
Direction = Literal["forward", "reverse"]
Writes = Annotated[Count, Field(ge=1, le=1000)]
#: The engine adds up to ten million of these in 63 bits.
MessageBytes = Annotated[Bytes, Field(le=10**10)]

#: The largest TLS record, and so what many servers write at a time.
USUAL_WRITE_BYTES = 16_384


class Source(Section):
    count: Annotated[Count, Field(ge=1, le=MAX_FLOWS)] = 1
    start_s: Time = 0
    start_gap_s: Annotated[Time, Field(le=100_000)] = 0
    start_spread_s: Time = 0
    stop_s: Span | None = None
    gateway_class: Name | None = None

    @model_validator(mode="after")
    def _stops_after_it_starts(self) -> Self:
        if self.stop_s is not None and self.stop_s <= self.start_s:
            raise ValueError("`stop_s` should be after `start_s`")
        return self


class Requests(Section):
    """The receiver is the client. It asks, and the sender answers."""

    count: Annotated[Count, Field(ge=1)] = 10
    request_bytes: MessageBytes = 200
    response_bytes: MessageBytes = 10_000
    client_time_s: Time = 0
    server_time_s: Time = 0
    request_writes: Writes = 1
    response_writes: Writes = 1
    in_flight: Annotated[Count, Field(ge=1, le=10_000)] = 1
    distribution: Literal["fixed", "exponential"] = "fixed"


class Pauses(Section):
    every_bytes: Bytes
    length_s: Span


def _by_profile(linux: object, classic: object) -> Any:
    return Field(default_factory=lambda flow: classic if flow["profile"] == "classic" else linux)


def _in_the_kernel_profile() -> Any:
    return Field(default_factory=lambda flow: flow["profile"] == "kernel")


def _header_bytes(flow: dict[str, Any]) -> int:
    return (60 if flow["ipv6"] else 40) + (12 if flow["timestamps"] else 0)


def _recovery(flow: dict[str, Any]) -> Literal["reno", "newreno", "sack"]:
    return "sack" if flow["sack"] else "reno" if flow["profile"] == "classic" else "newreno"


def _dupthresh(value: Any) -> Any:
    if value in ("rack", "adaptive") or (
        str(value).isdecimal() and 0 < int(value) <= MAX_DUPTHRESH
    ):
        return value
    raise ValueError(f"it should be `rack`, `adaptive` or a number from 1 to {MAX_DUPTHRESH:,}")


class Flow(Source):
    """A default may depend on the keys above it."""

    profile: Literal["linux", "kernel", "classic"] = "linux"
    size_bytes: Bytes | None = None
    rate_bps: Rate | None = None
    ipv6: bool = False
    access_rate_bps: Rate = 1e10
    access_delay_s: Delay = 0
    receiver_delay_s: Delay = 0
    direction: Direction = "forward"
    parallel: bool = False
    captured: bool = True

    requests: Requests | None = None
    opened_by: Literal["sender", "receiver"] = Field(
        default_factory=lambda flow: "receiver" if flow["requests"] else "sender"
    )
    pauses: Pauses | None = None
    application_window_bytes: Annotated[Bytes, Field(ge=2)] | None = None
    send_buffer_bytes: Annotated[Bytes, Field(ge=4608, le=2**30)] | None = None
    write_bytes: Bytes | None = Field(
        default_factory=lambda flow: USUAL_WRITE_BYTES if flow["send_buffer_bytes"] else None
    )
    read_rate_bps: Rate | None = None
    nagle: bool = False

    sack: bool = _by_profile(True, False)
    dsack: bool = Field(default_factory=lambda flow: flow["sack"])
    timestamps: bool = _by_profile(True, False)
    delayed_acks: bool = _by_profile(True, False)
    ack_delay_s: Delay = _by_profile(0.04, 0.1)
    receive_window_bytes: Annotated[Bytes, Field(le=MAX_WINDOW_BYTES)] = USUAL_WINDOW_BYTES
    window_autotuning: bool = Field(
        default_factory=lambda flow: (
            (flow["profile"], flow["receive_window_bytes"]) == ("kernel", USUAL_WINDOW_BYTES)
        )
    )
    mss: Annotated[Bytes, Field(ge=48, le=65_000)] = Field(
        default_factory=lambda flow: MTU - _header_bytes(flow)
    )

    tcp: Literal["reno", "cubic", "aimd", "bbr", "vegas"] = _by_profile("cubic", "reno")
    alpha: float = Field(default=1, gt=0, le=1000)
    beta: Share = Field(default_factory=lambda flow: 0.7 if flow["tcp"] == "cubic" else 0.5)
    timeout_beta: Share = Field(default_factory=lambda flow: 0.7 if flow["tcp"] == "cubic" else 0.5)
    initial_window_segments: Segments = _by_profile(10, 1)
    initial_ssthresh_segments: Annotated[Count, Field(ge=2)] | None = None
    byte_counting: bool = _by_profile(True, False)
    hystart: bool = Field(
        default_factory=lambda flow: (flow["profile"], flow["tcp"]) == ("kernel", "cubic")
    )
    slow_start_after_idle: bool = Field(
        default_factory=lambda flow: (
            flow["profile"] == "kernel" or bool(flow["requests"] or flow["pauses"])
        )
    )
    ecn: bool = False
    #: BBR paces whatever this says.
    pacing: bool = False
    max_pacing_rate_bps: Rate | None = None
    tso: bool = _in_the_kernel_profile()
    gro: bool = _in_the_kernel_profile()
    mtu_probing: bool = False

    recovery: Literal["tahoe", "reno", "newreno", "sack"] = Field(default_factory=_recovery)
    dupthresh: Annotated[Literal["rack", "adaptive"] | int, BeforeValidator(_dupthresh)] = Field(
        default_factory=lambda flow: (
            "rack" if flow["profile"] != "classic" and flow["recovery"] == "sack" else 3
        )
    )
    limited_transmit: bool = _by_profile(True, False)
    bugfix: bool = True
    prr: bool = _by_profile(True, False)
    undo: bool = _by_profile(True, False)

    min_rto_s: Span = _by_profile(0.2, 1.0)
    initial_rto_s: Span = _by_profile(1.0, 3.0)
    max_rto_s: Span = _by_profile(120.0, 60.0)
    timer_granularity_s: Annotated[Delay, Field(ge=1e-6)] = Field(
        default_factory=lambda flow: TICKS_S[flow["profile"]]
    )
    rttvar_factor: float = Field(default=4, ge=0, le=100)
    #: Linux's minimum is on what it adds to the smoothed RTT, not on the sum.
    rto_margin_s: Time = Field(
        default_factory=lambda flow: 0.0 if flow["profile"] == "classic" else flow["min_rto_s"]
    )
    send_jitter_s: Delay = 0

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for is_wrong, cause in (
            (self.recovery == "sack" and not self.sack, "`recovery: sack` needs `sack: true`"),
            (self.dsack and not self.sack, "`dsack` needs `sack: true`"),
            (
                self.dupthresh == "rack" and self.recovery != "sack",
                "`dupthresh: rack` needs `sack: true` and `recovery: sack`",
            ),
            (
                self.tcp != "aimd" and self.alpha != 1,
                f"`alpha` is for `tcp: aimd`, and this flow has `tcp: {self.tcp}`",
            ),
            (self.tcp == "cubic" and self.beta == 1, "CUBIC needs a `beta` under 1"),
            (self.receive_window_bytes < self.mss, "`receive_window_bytes` is less than `mss`"),
            (self.hystart and self.tcp != "cubic", "`hystart` is for `tcp: cubic`"),
            (
                self.requests and self.size_bytes,
                "with `requests`, the size is their `response_bytes`; leave out `size_bytes`",
            ),
            (
                self.requests and self.opened_by == "sender",
                "with `requests`, the receiver is the client and opens the connection",
            ),
            (
                (self.send_buffer_bytes or 0) > MAX_WAITING_WRITES * (self.write_bytes or 2**30),
                f"`send_buffer_bytes` should hold at most {MAX_WAITING_WRITES:,} writes",
            ),
            (self.min_rto_s > self.max_rto_s, "`min_rto_s` is over `max_rto_s`"),
        ):
            if is_wrong:
                raise ValueError(cause)
        return self

    @property
    def packet_bytes(self) -> int:
        """The size of a full IP packet."""
        return self.mss + _header_bytes(dict(self))

    def packet_bytes_for(self, message_bytes: int) -> int:
        """The size of the largest IP packet of a message."""
        return self.packet_bytes - max(0, self.mss - message_bytes)

    @property
    def reverse_packet_bytes(self) -> int:
        """The size of the largest IP packet that carries its data in reverse, or 0."""
        if self.direction == "reverse":
            return self.packet_bytes
        return self.packet_bytes_for(self.requests.request_bytes) if self.requests else 0

    @property
    def total_bytes(self) -> int | None:
        """What the sender has to send, on average. None if it has no end."""
        if self.requests:
            return self.requests.count * self.requests.response_bytes
        return self.size_bytes


class Cross(Source):
    kind: Literal["constant", "poisson", "on_off"] = "poisson"
    direction: Direction = "forward"
    rate_bps: Rate
    packet_bytes: Annotated[Bytes, Field(ge=28, le=65_000)] = MTU
    mean_on_s: Span = 0.5
    mean_off_s: Span = 0.5
    captured: bool = True
