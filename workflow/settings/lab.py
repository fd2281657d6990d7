"""The `lab` section of a config: scenarios to run on the kernel."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field

from flowfit.base.sections import Section
from flowfit.workflow.settings.sweeps import Name, Sweep


class LabSweep(Sweep):
    keep: Literal["summaries", "cwnd", "captures"] = "captures"


class Lab(Section):
    sweeps: dict[Name, LabSweep] = Field(default={})
    #: Record the study `linux` on this kernel, in place of the recordings that come with flowfit.
    study: bool = False
    #: How often a run is recorded at most, while it comes out spoiled.
    attempts: int = Field(default=2, ge=1, le=100)
    at_once: int = Field(default=1, ge=1, le=64)

    def anchored(self, folder: Path) -> Self:
        sweeps = {name: sweep.anchored(folder) for name, sweep in self.sweeps.items()}
        return self.model_copy(update={"sweeps": sweeps})
