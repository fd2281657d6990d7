"""The elements of a scenario's path. docs/scenarios.md says what each key means."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_serializer, model_validator

from flowfit.base.sections import Section
from flowfit.collectors.scenario.values import (
    Bytes,
    Count,
    Delay,
    Name,
    Probability,
    Rate,
    Span,
)

Queue = Annotated[Count, Field(ge=1)]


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


class Link(Section):
    rate_bps: Rate | None = None
    delay_s: Delay = 0
    jitter_s: Delay = 0
    jitter_reorders: bool = False
    queue_packets: Count = 1000
    queue_bytes: Bytes | None = None
    red: Red | None = None

    @model_validator(mode="after")
    def _queues_need_a_rate(self) -> Self:
        if self.rate_bps is None and self.red:
            raise ValueError("`red` needs a `rate_bps`, since without one nothing queues")
        return self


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
    }
    kind: Literal["bernoulli", "correlated", "drop_tail", "gilbert_elliott", "periodic"] = (
        "bernoulli"
    )
    #: Without it, the scenario chooses by the direction.
    packets: Literal["data", "acks", "all"] | None = None
    p: Probability | None = None
    q: Probability | None = None
    round_s: Span | None = None
    to_bad: Probability | None = None
    to_good: Probability | None = None
    good_loss: Probability = 0
    bad_loss: Probability = 1
    every: Annotated[Count, Field(ge=2)] | None = None


class Mix(_OfKinds):
    KEYS = {  # noqa: RUF012
        "simple_proxy": (set(), {"delay_s"}),
        "stop_and_go": (set(), {"mean_delay_s"}),
        "timed": (set(), {"interval_s", "keep_flow_order"}),
    }
    kind: Literal["simple_proxy", "stop_and_go", "timed"] = "stop_and_go"
    delay_s: Delay = 0
    mean_delay_s: Delay = 0.005
    interval_s: Annotated[Delay, Field(ge=1e-6)] = 0.01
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
    def base_delay_s(self) -> float:
        """The least time that the element takes of any packet, whatever its size."""
        return self.link.delay_s if self.link else self.mix.delay_s if self.mix else 0
