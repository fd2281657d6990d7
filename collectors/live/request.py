"""What to record, from the command line or from a config."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from flowfit.base.sections import Section
from flowfit.collectors.scenario.values import Bytes, Span

#: Enough for a link's header, IPv6, and TCP with all its options.
HEADER_BYTES = 128
#: libpcap's limit.
WHOLE_FRAME_BYTES = 262_144
#: How long a capture lasts that is given no bound.
DEFAULT_DURATION_S = 60

Tool = Literal["dumpcap", "tcpdump", "scapy"]
FileBytes = Annotated[Bytes, Field(ge=1000)]
Text = Annotated[str, Field(min_length=1, max_length=100_000, pattern=r"^[^\x00]*$")]


class Request(Section):
    interface: Text
    filter: Text | None = None
    snap_bytes: Annotated[Bytes, Field(ge=64, le=WHOLE_FRAME_BYTES)] = HEADER_BYTES
    promiscuous: bool = False
    max_packets: int | None = Field(default=None, ge=1)
    max_bytes: FileBytes | None = None
    duration_s: Span | None = None
    rotate_s: Annotated[Span, Field(ge=0.1)] | None = None
    rotate_bytes: FileBytes | None = None
    keep_files: int | None = Field(default=None, ge=1)
    #: Without it, the first that works.
    tool: Tool | None = None

    @model_validator(mode="after")
    def _keeps_only_what_rotates(self) -> Self:
        if self.keep_files and not (self.rotate_s or self.rotate_bytes):
            raise ValueError("to keep only some files, give a time or a size to rotate at")
        return self

    @property
    def time_limit_s(self) -> float:
        has_bound = self.max_packets or self.max_bytes
        return self.duration_s or (float("inf") if has_bound else DEFAULT_DURATION_S)
