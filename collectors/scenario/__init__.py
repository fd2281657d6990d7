"""A scenario: a path and the traffic over it, checked and with every default filled in.

The simulator and the lab take the same ones. docs/scenarios.md says what each key means.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from flowfit.base import yaml_files
from flowfit.base.sections import Section
from flowfit.collectors.scenario.elements import Element, Link
from flowfit.collectors.scenario.traffic import Cross, Flow
from flowfit.collectors.scenario.values import MAX_FLOWS, Span, Time

__all__ = ["Cross", "Element", "Flow", "Scenario", "Seed"]

MAX_ELEMENTS = 100
#: RFC 8200 section 5.
IPV6_LEAST_MTU = 1280

Seed = Annotated[int, Field(ge=0, lt=2**63)]
Elements = Annotated[list[Element], Field(max_length=MAX_ELEMENTS)]


class Captures(Section):
    start_s: Time = 0
    timestamps: Literal["microseconds", "nanoseconds"] = "microseconds"


class Scenario(Section):
    duration_s: Span = 20
    warmup_s: Time = 0
    seed: Seed = 1
    forward: Elements = Field(
        default=[Element(link=Link(rate_bps=1e7, delay_s=0.02, queue_packets=100))]
    )
    reverse: Elements = Field(
        default_factory=lambda scenario: [
            Element(link=Link(delay_s=sum(e.link.delay_s for e in scenario["forward"] if e.link)))
        ]
    )
    flows: list[Flow] = Field(default=[Flow()])
    cross_traffic: list[Cross] = Field(default=[])
    captures: Captures = Captures()

    @classmethod
    def load(cls, path: Path) -> "Scenario":
        return yaml_files.load(path, cls)

    @classmethod
    def of(cls, values: "Mapping[str, object] | Scenario", source: str = "scenario") -> "Scenario":
        """From the keys of a scenario file. An error's message begins with `source`."""
        return yaml_files.validate(values, cls, source)

    def base_rtt_s(self, flow: Flow) -> float:
        """A flow's round trip on an empty path, without the time to send its packets."""
        shared = sum(element.base_delay_s for element in (*self.forward, *self.reverse))
        return shared + 2 * (flow.access_delay_s + flow.receiver_delay_s)

    def each_flow(self) -> list[Flow]:
        """The TCP flows by their numbers."""
        return [flow for flow in self.flows for _ in range(flow.count)]

    @field_validator("forward", "reverse")
    @classmethod
    def _loss_by_direction(cls, elements: list[Element], info: ValidationInfo) -> list[Element]:
        usual = {"packets": "data" if info.field_name == "forward" else "acks"}
        if sum(bool(element.capture) for element in elements) > 1:
            raise ValueError("it can have only one `capture`")
        return [
            Element(loss=element.loss.model_copy(update=usual))
            if element.loss and not element.loss.packets
            else element
            for element in elements
        ]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        sources: list[Flow | Cross] = [*self.flows, *self.cross_traffic]
        if not 0 < sum(source.count for source in sources) <= MAX_FLOWS:
            raise ValueError(f"it should have from 1 to {MAX_FLOWS:,} flows")
        if self.warmup_s >= self.duration_s:
            raise ValueError("`warmup_s` is part of `duration_s`, and should be less")
        if any(source.start_s >= self.duration_s for source in sources):
            raise ValueError("a flow's `start_s` should be less than `duration_s`")
        if self.captures.start_s >= self.duration_s:
            raise ValueError("`captures.start_s` should be less than `duration_s`")
        if any(self.base_rtt_s(flow) < 1e-6 for flow in self.flows):
            raise ValueError("the round trip would take no time; give a link a `delay_s`")
        path = (*self.forward, *self.reverse)
        names = {each.name for e in path if e.gateway for each in e.gateway.classes}
        if unknown := {source.gateway_class for source in sources} - {None, *names}:
            raise ValueError(f"no gateway has the class `{min(map(str, unknown))}`")
        largest = max(source.packet_bytes for source in sources)
        back = max((flow.reverse_packet_bytes for flow in self.flows), default=0)
        for elements, size in ((self.forward, largest), (self.reverse, back)):
            buckets = [bucket for e in elements if (bucket := e.shaper or e.policer)]
            if any(bucket.burst_bytes < size for bucket in buckets):
                raise ValueError(f"a `burst_bytes` is less than one packet of {size} bytes")
        least_mtu = min((e.mtu.packet_bytes for e in path if e.mtu), default=IPV6_LEAST_MTU)
        if least_mtu < IPV6_LEAST_MTU and any(flow.ipv6 for flow in self.flows):
            raise ValueError(f"IPv6 needs an `mtu` of at least {IPV6_LEAST_MTU} bytes")
        return self
