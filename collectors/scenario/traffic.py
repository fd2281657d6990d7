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
#: The largest window that TCP can offer (RFC 7323 section 2.3).
MAX_WINDOW_BYTES = 65535 << 14

Segments = Annotated[Count, Field(ge=1)]
Share = Annotated[float, Field(gt=0, le=1)]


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


def _by_profile(linux: object, classic: object) -> Any:
    return Field(default_factory=lambda flow: linux if flow["profile"] == "linux" else classic)


def _header_bytes(flow: dict[str, Any]) -> int:
    return (60 if flow["ipv6"] else 40) + (12 if flow["timestamps"] else 0)


def _recovery(flow: dict[str, Any]) -> Literal["reno", "newreno", "sack"]:
    return "sack" if flow["sack"] else "newreno" if flow["profile"] == "linux" else "reno"


def _dupthresh(value: Any) -> Any:
    if value in ("rack", "adaptive") or (
        str(value).isdecimal() and 0 < int(value) <= MAX_DUPTHRESH
    ):
        return value
    raise ValueError(f"it should be `rack`, `adaptive` or a number from 1 to {MAX_DUPTHRESH:,}")


class Flow(Source):
    """A default may depend on the keys above it."""

    profile: Literal["linux", "classic"] = "linux"
    size_bytes: Bytes | None = None
    rate_bps: Rate | None = None
    ipv6: bool = False
    access_rate_bps: Rate = 1e10
    access_delay_s: Delay = 0
    receiver_delay_s: Delay = 0

    sack: bool = _by_profile(True, False)
    dsack: bool = Field(default_factory=lambda flow: flow["sack"])
    timestamps: bool = _by_profile(True, False)
    delayed_acks: bool = _by_profile(True, False)
    ack_delay_s: Delay = _by_profile(0.04, 0.1)
    receive_window_bytes: Annotated[Bytes, Field(le=MAX_WINDOW_BYTES)] = 6 << 20
    mss: Annotated[Bytes, Field(ge=48, le=65_000)] = Field(
        default_factory=lambda flow: MTU - _header_bytes(flow)
    )

    tcp: Literal["reno", "cubic", "aimd", "bbr"] = _by_profile("cubic", "reno")
    alpha: float = Field(default=1, gt=0, le=1000)
    beta: Share = Field(default_factory=lambda flow: 0.7 if flow["tcp"] == "cubic" else 0.5)
    timeout_beta: Share = Field(default_factory=lambda flow: 0.7 if flow["tcp"] == "cubic" else 0.5)
    initial_window_segments: Segments = _by_profile(10, 1)
    initial_ssthresh_segments: Annotated[Count, Field(ge=2)] | None = None
    byte_counting: bool = _by_profile(True, False)

    recovery: Literal["tahoe", "reno", "newreno", "sack"] = Field(default_factory=_recovery)
    dupthresh: Annotated[Literal["rack", "adaptive"] | int, BeforeValidator(_dupthresh)] = Field(
        default_factory=lambda flow: (
            "rack" if (flow["profile"], flow["recovery"]) == ("linux", "sack") else 3
        )
    )
    limited_transmit: bool = _by_profile(True, False)
    bugfix: bool = True
    prr: bool = _by_profile(True, False)
    undo: bool = _by_profile(True, False)

    min_rto_s: Span = _by_profile(0.2, 1.0)
    initial_rto_s: Span = _by_profile(1.0, 3.0)
    max_rto_s: Span = _by_profile(120.0, 60.0)
    timer_granularity_s: Annotated[Delay, Field(ge=1e-6)] = _by_profile(0.001, 0.01)
    rttvar_factor: float = Field(default=4, ge=0, le=100)
    #: Linux's minimum is on what it adds to the smoothed RTT, not on the sum.
    rto_margin_s: Time = Field(
        default_factory=lambda flow: flow["min_rto_s"] if flow["profile"] == "linux" else 0.0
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
            (self.min_rto_s > self.max_rto_s, "`min_rto_s` is over `max_rto_s`"),
        ):
            if is_wrong:
                raise ValueError(cause)
        return self

    @property
    def packet_bytes(self) -> int:
        """The size of a full IP packet."""
        return self.mss + _header_bytes(dict(self))


class Cross(Source):
    kind: Literal["constant", "poisson", "on_off"] = "poisson"
    direction: Literal["forward", "reverse"] = "forward"
    rate_bps: Rate
    packet_bytes: Annotated[Bytes, Field(ge=28, le=65_000)] = MTU
    mean_on_s: Span = 0.5
    mean_off_s: Span = 0.5
