"""The `sweeps` section of a config: scenarios to simulate, by name."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, RootModel, field_validator, model_validator

from flowfit.base import files, yaml_files
from flowfit.base.sections import Section, Shareable
from flowfit.collectors import sweep
from flowfit.collectors.scenario import Scenario

MAX_CASES = 10_000
MAX_RUNS = 1_000_000

#: It names a folder.
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,59}$")]
Values = Annotated[list[Any], Field(min_length=1)]


class Sweep(Section):
    #: A file's name, until `anchored` puts its keys here.
    scenario: Annotated[Any, Shareable] = Field(default={})
    vary: Annotated[dict[str, Values], Shareable] = Field(default={})
    #: They count up from the scenario's own.
    seeds: int = Field(default=1, ge=1)
    keep: Literal["summaries", "cwnd", "captures"] = "summaries"

    @field_validator("scenario")
    @classmethod
    def _file_or_keys(cls, value: Any) -> Any:
        if not isinstance(value, str | dict):
            raise ValueError("it should be a file's name, or a scenario's keys")
        return value

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        if wrong := [key for key in self.vary if not sweep.KEY.fullmatch(key)]:
            raise ValueError(f"`{wrong[0]}` should look like `forward[0].link.delay_s`")
        if inner := [key for key in self.vary if ".trace." in key]:
            raise ValueError(f"`{inner[0]}` cannot be varied; vary `trace` itself")
        count = math.prod(map(len, self.vary.values()))
        if count > MAX_CASES or count * self.seeds > MAX_RUNS:
            raise ValueError(
                f"it can have {MAX_CASES:,} combinations and {MAX_RUNS:,} runs at most"
            )
        return self

    def anchored(self, folder: Path) -> Self:
        """With its scenario's content and its traces' digests, so that an edit changes it."""
        content, home = self.scenario, folder
        if not isinstance(content, dict):
            path = files.within(folder, content)
            Scenario.load(path)
            content, home = yaml_files.load(path, RootModel[dict[str, Any]]).root, path.parent
        vary = {
            key: [sweep.with_pinned_traces(each, folder, key) for each in values]
            for key, values in self.vary.items()
        }
        return self.model_copy(
            update={"scenario": sweep.with_pinned_traces(content, home), "vary": vary}
        )

    def cases(self, name: str) -> list[sweep.Case]:
        return list(sweep.cases(self.scenario, self.vary, f"the sweep `{name}`"))
