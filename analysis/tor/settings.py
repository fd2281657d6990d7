"""What the models of paths are asked about each consensus."""

from typing import Annotated

from pydantic import Field

from flowfit.base.sections import Section


class Paths(Section):
    max_path_length: int = Field(default=6, ge=6, le=100)
    exit_port: int = Field(default=443, ge=1, le=65535)
    circuits_per_relay: list[Annotated[float, Field(gt=0, le=100)]] = Field(
        default=[0.1, 1, 5], min_length=1, max_length=6
    )
    adversary_share: float = Field(default=0.1, gt=0, lt=1)
    seed: int = Field(default=1, ge=0, lt=2**63)
