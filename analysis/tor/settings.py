"""What the models are asked about each consensus and download. docs/tor.md has the keys."""

import re
from datetime import date
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from flowfit.base.sections import ONE_OR_MORE, Section
from flowfit.models.tor_selection import FLAGS

#: The ways to name some relays.
RELAYS = re.compile(
    r"(?P<end>slowest|fastest):\s*(?P<count>\d{1,6}(?:\.\d{1,6})?)\s*(?P<percent>%?)"
    rf"|(?P<test>flag|not):\s*(?P<flag>{'|'.join(FLAGS)})"
    r"|\$?(?P<fingerprint>[0-9a-f]{40})|(?P<nickname>[^:]{1,100})",
    re.IGNORECASE,
)
#: Those that OnionPerf downloads.
USUAL_SIZES_BYTES = [51_200, 1 << 20, 5 << 20]


def _names_relays(words: str) -> str:
    match = RELAYS.fullmatch(words := words.strip())
    count = float(match["count"] or 1) if match else 0
    if not match or not count or (count > 100 if match["percent"] else count % 1):
        raise ValueError(
            "name relays as `slowest:30%`, `fastest:10`, `flag:Exit`, `not:Stable`, or by a "
            f"fingerprint or nickname; the flags are {', '.join(FLAGS)}"
        )
    return words


Relays = Annotated[str, AfterValidator(_names_relays)]


class Added(Section):
    count: int = Field(ge=1, le=100_000)
    rate_bps: float = Field(ge=8000, le=1e12)
    kind: Literal["guard", "middle", "exit"] = "middle"


class Change(Section):
    """Its parts are made together."""

    drop: Annotated[list[Relays], ONE_OR_MORE] = Field(default=[], max_length=10_000)
    add: list[Added] = Field(default=[], max_length=10)
    #: Factors for the relays' chances of being picked. Their capacities stay.
    reweight: dict[Relays, Annotated[float, Field(ge=0, le=1e6)]] = Field(
        default={}, max_length=10_000
    )
    path_length: int = Field(default=3, ge=2, le=8)
    selection: Literal["uniform", "weighted", "paper", "today"] | None = None
    #: None: as the consensus says.
    congestion_control: bool | None = None
    conflux: bool = False

    @model_validator(mode="after")
    def _can_be_made(self) -> Self:
        if not self.model_dump(exclude_defaults=True):
            raise ValueError("it changes nothing")
        if self.conflux and self.congestion_control is False:
            raise ValueError("conflux needs congestion control")
        return self


class Paths(Section):
    max_path_length: int = Field(default=6, ge=6, le=100)
    exit_port: int = Field(default=443, ge=1, le=65535)
    circuits_per_relay: list[Annotated[float, Field(gt=0, le=100)]] = Field(
        default=[0.1, 1, 5], min_length=1, max_length=6
    )
    #: Replaces `circuits_per_relay`, so that different networks get the same demand.
    busy_circuits: Annotated[list[Annotated[int, Field(ge=1, le=10**6)]], ONE_OR_MORE] = Field(
        default=[], max_length=6
    )
    adversary_share: float = Field(default=0.1, gt=0, lt=1)
    seed: int = Field(default=1, ge=0, lt=2**63)
    consensus_within_h: float = Field(default=48, gt=0, le=10**6)
    #: Downloads from this day on are held out. None: the last three tenths of each set.
    test_from: date | None = None
    sizes_bytes: Annotated[list[Annotated[int, Field(ge=1000, le=10**10)]], ONE_OR_MORE] = Field(
        default=USUAL_SIZES_BYTES, min_length=1, max_length=10
    )
    #: The median RTT of a circuit of three relays. None: that of the downloads among the inputs.
    rtt_s: float | None = Field(default=None, gt=0, le=60)
    what_if: list[Change] = Field(default=[], max_length=50)

    def demands(self, relays: int) -> list[int]:
        """The numbers of busy circuits for a network of so many relays, before any change."""
        loads = (max(1, round(load * relays)) for load in self.circuits_per_relay)
        return sorted(set(self.busy_circuits or loads))
