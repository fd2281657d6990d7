"""The keys of a config, their defaults and their limits."""

import json
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, Field, PlainSerializer, PlainValidator, model_validator

from flowfit.analysis import BULK_MIN_BYTES, own_model
from flowfit.analysis.comparison import Comparison
from flowfit.analysis.traffic import Traffic
from flowfit.base import files, yaml_files
from flowfit.base.sections import ONE_OR_MORE, Section, Shareable
from flowfit.collectors.live.request import Request
from flowfit.reports.look import Look
from flowfit.workflow import sharing
from flowfit.workflow.settings.lab import Lab
from flowfit.workflow.settings.studies import Studies
from flowfit.workflow.settings.sweeps import Name, Sweep
from flowfit.workflow.settings.tor import Tor

DEFAULT_CONFIG = Path(__file__).with_name("config.yaml")


def _function(reference: str) -> str:
    own_model.split(reference)
    return reference


class Models(Section):
    bulk_min_bytes: int = Field(default=BULK_MIN_BYTES, ge=1, le=2**62)
    own: Annotated[list[Annotated[str, AfterValidator(_function)]], ONE_OR_MORE] = Field(
        default=[], max_length=20
    )

    def anchored(self, folder: Path) -> Self:
        own = [own_model.anchored(reference, folder) for reference in self.own]
        return self.model_copy(update={"own": own})


class Report(Section):
    title: Annotated[str, Shareable] = Field(default="flowfit report", min_length=1, max_length=200)
    detailed_flows: int = Field(default=6, ge=0, le=200)
    flow_ids: list[Annotated[int, Field(ge=0, lt=2**63)]] = Field(default=[], max_length=200)


def path_or_url(value: object) -> Path | str:
    if not isinstance(value, str | Path):
        raise ValueError("it should be a path or an s3:// URL")
    if isinstance(value, str) and re.match(r"\w+://", value):
        if not re.match("s3://[^/]", value):
            raise ValueError("of URLs, only those like s3://bucket/folder can be read")
        return value
    return Path(value)


Input = Annotated[Path | str, PlainValidator(path_or_url), PlainSerializer(lambda value: value)]


class Config(Section):
    #: Paths, and as text the URLs of objects.
    inputs: Annotated[list[Input], ONE_OR_MORE] = Field(default=[])
    rotated: bool = False
    traffic: Traffic = Traffic()
    samples: Path | None = None
    compare: Comparison = Comparison()
    packets: bool = False
    anonymize: bool = False
    models: Models = Models()
    tor: Tor = Tor()
    sweeps: dict[Name, Sweep] = Field(default={})
    lab: Lab = Lab()
    capture: dict[Name, Request] = Field(default={})
    studies: Studies = Studies()
    report: Report = Report()
    figures: Look = Look()

    @classmethod
    def load(cls, path: Path) -> Self:
        """Paths in a config are relative to its own folder."""
        return yaml_files.load(path, cls).anchored(path.parent)

    def anchored(self, folder: Path) -> Self:
        place, fetch = partial(files.within, folder), self.tor.fetch
        if fetch.first_day:
            fetch = fetch.model_copy(update={"cache": place(fetch.cache)})
        update = {
            "inputs": [place(each) if isinstance(each, Path) else each for each in self.inputs],
            "samples": self.samples and place(self.samples),
            "models": self.models.anchored(folder),
            "figures": self.figures.anchored(folder),
            "tor": self.tor.model_copy(update={"fetch": fetch}),
            "sweeps": {name: sweep.anchored(folder) for name, sweep in self.sweeps.items()},
            "lab": self.lab.anchored(folder),
        }
        return self.model_copy(update=update)

    @property
    def has_inputs(self) -> bool:
        """Whether the run is on the user's data, and not on the examples."""
        return bool(self.inputs or self.tor.fetch.first_day or self._makes_traffic_data)

    @property
    def collects(self) -> bool:
        """Whether the run gets data of its own."""
        return bool(self.tor.collectors or self.lab.study or self._makes_traffic_data)

    @property
    def _makes_traffic_data(self) -> bool:
        return bool(self.sweeps or self.lab.sweeps or self.capture)

    @model_validator(mode="after")
    def _records_only_a_study_that_runs(self) -> Self:
        if self.lab.study and "linux" not in self.studies.chosen(self.has_inputs):
            raise ValueError("`lab.study` records the study `linux`; add that to `studies.run`")
        return self

    @model_validator(mode="after")
    def _compares_only_with_a_sheet(self) -> Self:
        if self.compare != Comparison() and not self.samples:
            raise ValueError("there is no sample sheet whose columns could be compared")
        return self

    def as_json(self) -> str:
        # Not model_dump_json, which fails on a path that is not UTF-8.
        return json.dumps(self.model_dump(), default=str, indent=2)

    def as_shareable_json(self, pseudonym_of: Callable[[str], str]) -> str:
        """For an anonymous database. `pseudonym_of` takes a path or a URL."""
        values = sharing.scrubbed(self, pseudonym_of)
        # These are the private ids of the flows that were asked for.
        values["report"]["flow_ids"] = []
        return json.dumps(values, default=str, indent=2)
