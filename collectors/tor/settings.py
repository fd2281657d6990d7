"""What to fetch from CollecTor, and the scenario of a private network."""

from datetime import date
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, model_validator

from flowfit.base.sections import Section
from flowfit.collectors.tor.kinds import Collection

#: tor refuses to run a relay that is slower than 75 KiB/s.
Rate = Annotated[int, Field(ge=614_400, le=400_000_000)]
#: tor attaches no stream to a circuit of one hop, and extends none past eight.
Length = Annotated[int, Field(ge=2, le=8)]


class Fetch(Section):
    """What to take from CollecTor. Without a `first_day`, nothing is."""

    first_day: date | None = None
    last_day: date | None = None
    kinds: list[Collection] = Field(default=["consensuses"], min_length=1)
    url: str = Field(default="https://collector.torproject.org", pattern=r"^https?://")
    cache: Path = Path("data/tor")
    timeout_s: float = Field(default=60, gt=0, le=3600)
    retries: int = Field(default=5, ge=0, le=100)

    @model_validator(mode="after")
    def _is_in_order(self) -> Self:
        if self.last_day and not (self.first_day and self.first_day <= self.last_day):
            raise ValueError("`last_day` needs a `first_day` that is not after it")
        return self

    @property
    def days(self) -> tuple[date, date]:
        """The first and the last."""
        assert self.first_day
        return self.first_day, self.last_day or self.first_day


class Competing(Section):
    """Rounds in which several circuits download at once, and so share the relays."""

    circuits: int = Field(default=0, ge=0, le=100)
    rounds: int = Field(default=6, ge=1, le=1000)
    duration_s: float = Field(default=12, ge=2, le=600)
    path_length: Length = 3
    #: Each relay is picked in proportion to its own. None: the rates.
    weights: list[Annotated[float, Field(gt=0, le=1e12)]] | None = None


class Lab(Section):
    """A private network, and the downloads to time in it."""

    rates_bps: list[Rate] = Field(
        default=[1_000_000 * rate for rate in (3, 4, 5, 6, 8, 12, 16, 24, 36, 48)],
        min_length=2,
        max_length=40,
    )
    #: Relays by their place in `rates_bps`, from 1. None: those of the paper's Fig. 6.
    circuits: list[list[int]] | None = Field(default=None, max_length=1000)
    repeats: int = Field(default=2, ge=1, le=1000)
    path_lengths: list[Length] = Field(default=[2, 3, 4, 5])
    random_circuits: int = Field(default=6, ge=0, le=1000)
    #: None: as much as the circuit's slowest relay is allowed in five seconds.
    size_bytes: int | None = Field(default=None, ge=10_000, le=10**9)
    seed: int = Field(default=1, ge=0, lt=2**63)
    #: These two are of the link between any two tor processes, in each direction.
    delay_s: float = Field(default=0, ge=0, le=1)
    loss_rate: float = Field(default=0, ge=0, le=0.2)
    congestion_control: bool = True
    competing: Competing = Competing()

    @model_validator(mode="after")
    def _has_the_relays(self) -> Self:
        count = len(self.rates_bps)
        if self.random_circuits and max(self.path_lengths, default=0) > count:
            raise ValueError(f"`path_lengths` must not be above the {count} relays of `rates_bps`")
        for circuit in self.circuits or []:
            relays = set(circuit) & set(range(1, count + 1))
            if not 2 <= len(relays) == len(circuit) <= 8:
                raise ValueError(f"circuit {circuit} needs 2 to 8 different relays of 1 to {count}")
        if self.competing.circuits and self.competing.path_length > count:
            raise ValueError(f"`competing.path_length` must not be above the {count} relays")
        if self.competing.weights is not None and len(self.competing.weights) != count:
            raise ValueError(f"`competing.weights` needs one for each of the {count} relays")
        is_any_drawn = self.competing.circuits or (self.random_circuits and self.path_lengths)
        if self.circuits == [] and not is_any_drawn:
            raise ValueError("there is no circuit to measure")
        return self
