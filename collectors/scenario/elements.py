"""The elements of a scenario's path. docs/scenarios.md says what each key means."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_serializer, model_validator

from flowfit.base.sections import Section
from flowfit.collectors.scenario.rate_trace import RateTrace
from flowfit.collectors.scenario.values import (
    Bytes,
    Count,
    Delay,
    Name,
    Probability,
    Rate,
    Span,
    Time,
)

Queue = Annotated[Count, Field(ge=1)]
Interval = Annotated[Delay, Field(ge=1e-6)]


class Red(Section):
    """The defaults are those of Floyd and Jacobson, with the later advice on `max_p`."""

    min_packets: float = Field(default=5, ge=0)
    max_packets: float = Field(default_factory=lambda red: 3 * red["min_packets"])
    max_p: Probability = 0.1
    weight: float = Field(default=0.002, gt=0, le=1)

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.max_packets <= self.min_packets:
            raise ValueError("`max_packets` should be above `min_packets`")
        return self


class Codel(Section):
    """The defaults are those of RFC 8289."""

    target_s: Interval = 0.005
    interval_s: Interval = 0.1
    ecn: bool = True


class Variation(Section):
    """The rate's logarithm is a first-order autoregressive process."""

    sigma: float = Field(default=0.3, gt=0, le=3)
    interval_s: Annotated[Span, Field(ge=0.001)] = 0.1
    correlation: float = Field(default=0.8, ge=0, lt=1)


class Link(Section):
    rate_bps: Rate | None = None
    delay_s: Delay = 0
    jitter_s: Delay = 0
    jitter_reorders: bool = False
    queue_packets: Count = 1000
    queue_bytes: Bytes | None = None
    red: Red | None = None
    codel: Codel | None = None
    fq_codel: Codel | None = None
    variation: Variation | None = None
    trace: RateTrace | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        managers = [name for name in ("red", "codel", "fq_codel") if getattr(self, name)]
        if len(managers) > 1:
            raise ValueError(f"a queue can have `{managers[0]}` or `{managers[1]}`, but not both")
        if managers and not (self.rate_bps or self.trace):
            raise ValueError(
                f"`{managers[0]}` needs a `rate_bps`, since without one nothing queues"
            )
        if self.trace and (self.rate_bps or self.variation):
            raise ValueError("a `trace` gives the rate, so leave out `rate_bps` and `variation`")
        if self.variation and not self.rate_bps:
            raise ValueError("`variation` needs a `rate_bps`, which is its mean")
        return self

    @property
    def mean_rate_bps(self) -> float | None:
        return self.trace.mean_bps() if self.trace else self.rate_bps


class Policer(Section):
    rate_bps: Rate
    burst_bytes: Annotated[Bytes, Field(le=2**30)] = 15_000


class Shaper(Policer):
    queue_packets: Queue = 1000


class _OfKinds(Section):
    """An element whose keys depend on its `kind`."""

    #: For each kind, the keys that it needs and those that it may have.
    KEYS: ClassVar[dict[str, tuple[set[str], set[str]]]]
    kind: str

    @model_validator(mode="after")
    def _keys_fit_the_kind(self) -> Self:
        needed, allowed = self.KEYS[self.kind]
        given = {key for key in self.model_fields_set if getattr(self, key) is not None}
        if stray := sorted(given - needed - allowed - {"kind"}):
            known = ", ".join(f"`{key}`" for key in sorted(needed | allowed))
            raise ValueError(f"the kind `{self.kind}` has no `{stray[0]}`; its keys are {known}")
        if missing := sorted(needed - given):
            raise ValueError(f"the kind `{self.kind}` needs `{missing[0]}`")
        return self

    @model_serializer
    def _own_keys(self) -> dict[str, Any]:
        needed, allowed = self.KEYS[self.kind]
        return {key: value for key, value in self if key in {"kind", *needed, *allowed}}


class Loss(_OfKinds):
    KEYS = {  # noqa: RUF012
        "bernoulli": ({"p"}, {"packets"}),
        "correlated": ({"p", "q"}, {"packets", "round_s"}),
        "drop_tail": ({"p"}, {"packets", "round_s"}),
        "gilbert_elliott": ({"to_bad", "to_good"}, {"packets", "good_loss", "bad_loss"}),
        "periodic": ({"every"}, {"packets"}),
        "first": ({"count"}, {"packets"}),
    }
    kind: Literal[
        "bernoulli", "correlated", "drop_tail", "gilbert_elliott", "periodic", "first"
    ] = "bernoulli"
    #: Without it, the scenario chooses by the direction.
    packets: Literal["data", "acks", "syns", "all"] | None = None
    p: Probability | None = None
    q: Probability | None = None
    round_s: Span | None = None
    to_bad: Probability | None = None
    to_good: Probability | None = None
    good_loss: Probability = 0
    bad_loss: Probability = 1
    every: Annotated[Count, Field(ge=2)] | None = None
    count: Count | None = None


class Mix(_OfKinds):
    KEYS = {  # noqa: RUF012
        "simple_proxy": (set(), {"delay_s"}),
        "stop_and_go": (set(), {"mean_delay_s"}),
        "timed": (set(), {"interval_s", "keep_flow_order"}),
    }
    kind: Literal["simple_proxy", "stop_and_go", "timed"] = "stop_and_go"
    delay_s: Delay = 0
    mean_delay_s: Delay = 0.005
    interval_s: Interval = 0.01
    keep_flow_order: bool = False


Scheme = Literal["cbq", "pfq", "tcr", "postack", "postack_drr"]


class Class(Section):
    name: Name
    rate_bps: Rate
    borrow: bool = False
    #: Without these, it has the gateway's.
    scheme: Scheme | None = None
    queue_packets: Queue | None = None


class Gateway(Section):
    rate_bps: Rate
    scheme: Scheme = "cbq"
    queue_packets: Queue = 1000
    classes: list[Class] = Field(default=[], max_length=100)

    @model_validator(mode="after")
    def _complete_the_classes(self) -> Self:
        classes = self.classes or [Class(name="all", rate_bps=self.rate_bps)]
        if len({each.name for each in classes}) < len(classes):
            raise ValueError("two classes have the same name")
        if (total := sum(each.rate_bps for each in classes)) > self.rate_bps * (1 + 1e-9):
            raise ValueError(f"the classes' rates add up to {total:.12g}, which is over `rate_bps`")
        self.classes[:] = [
            each.model_copy(
                update={
                    "scheme": each.scheme or self.scheme,
                    "queue_packets": each.queue_packets or self.queue_packets,
                }
            )
            for each in classes
        ]
        return self


class Batch(Section):
    interval_s: Interval = 0.004
    thin_acks: bool = False


class Detour(Section):
    p: Probability
    delay_s: Delay


class Outage(Section):
    start_s: Time = 0
    #: Without it, the path never comes back.
    length_s: Span | None = None
    every_s: Span | None = None

    @model_validator(mode="after")
    def _ends_before_the_next(self) -> Self:
        if self.every_s and not (self.length_s and self.length_s < self.every_s):
            raise ValueError("`every_s` is from start to start, and needs a shorter `length_s`")
        return self


class Mtu(Section):
    #: Linux takes no notice of a smaller one (its `min_pmtu`).
    packet_bytes: Annotated[Bytes, Field(ge=552, le=65_535)]
    icmp: bool = True


class Firewall(Section):
    strip: list[Literal["window_scale", "sack", "timestamps"]] = Field(default=[], max_length=3)
    shift_sequence: bool = False
    shift_sack: bool = True


class Capture(Section):
    pass


class Element(Section):
    """Has exactly one of its keys."""

    link: Link | None = None
    shaper: Shaper | None = None
    policer: Policer | None = None
    loss: Loss | None = None
    mix: Mix | None = None
    gateway: Gateway | None = None
    batch: Batch | None = None
    detour: Detour | None = None
    outage: Outage | None = None
    mtu: Mtu | None = None
    firewall: Firewall | None = None
    capture: Capture | None = None

    @model_validator(mode="before")
    @classmethod
    def _bare_name(cls, value: Any) -> Any:
        return {value: {}} if isinstance(value, str) and value in cls.model_fields else value

    @model_validator(mode="after")
    def _just_one(self) -> Self:
        named = [name for name, value in self if value]
        if len(named) > 1:
            raise ValueError(f"`{named[0]}` and `{named[1]}` should each have a `-` of their own")
        if not named:
            raise ValueError("it should be an element with its keys, such as `link: {}`")
        return self

    @model_serializer
    def _the_one(self) -> dict[str, Any]:
        return {name: value for name, value in self if value}

    @property
    def rate_bps(self) -> float | None:
        """The most that the element lets through in the long run."""
        limit = self.shaper or self.policer or self.gateway
        return self.link.mean_rate_bps if self.link else limit.rate_bps if limit else None

    @property
    def base_delay_s(self) -> float:
        """The least time that the element takes of any packet, whatever its size."""
        return self.link.delay_s if self.link else self.mix.delay_s if self.mix else 0
