"""The `studies` section of a config."""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from flowfit.analysis import studies
from flowfit.base.sections import Section, Shareable

_WORDS = ("auto", "all", "none")


class Studies(Section):
    #: One of _WORDS, or the names of studies.
    run: Annotated[list[str], Shareable] = Field(default=["auto"])
    scale: Literal["quick", "paper"] = "quick"
    seed: int = Field(default=1, ge=0, lt=2**32)

    @field_validator("run", mode="before")
    @classmethod
    def _known(cls, value: object) -> object:
        listed = [value] if isinstance(value, str) else value
        if isinstance(listed, list) and not (len(listed) == 1 and listed[0] in _WORDS):
            known = studies.names()
            if any(name not in known for name in listed):
                raise ValueError(
                    f"it should be `auto`, `all`, `none` or a list from: {', '.join(known)}"
                )
        return listed

    def chosen(self, has_inputs: bool) -> list[str]:
        """`auto` leaves the studies out of a run on the user's own inputs."""
        everything = self.run == ["all"] or (self.run == ["auto"] and not has_inputs)
        return [name for name in studies.names() if everything or name in self.run]
