"""Divides the config's scenarios for the kernel into jobs, one for each sweep."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from flowfit.base.errors import UsageError
from flowfit.base.keys import key_of
from flowfit.collectors.lab import settings
from flowfit.collectors.scenario import forms
from flowfit.collectors.sweep import Case
from flowfit.workflow.schema import Config

if TYPE_CHECKING:
    from flowfit.collectors.simulator import Keep

STUDY_KEY = "lab-study"


@dataclass(frozen=True)
class Job:
    #: As in the table `runs`.
    name: str
    cases: list[Case]
    seeds: list[range]
    keep: "Keep"

    @property
    def version(self) -> str:
        cases = [(each.parameters, forms.identity(each.scenario)) for each in self.cases]
        return key_of(cases, self.seeds, self.keep)


def jobs(config: Config) -> dict[str, Job]:
    """By their keys. A sweep that the kernel cannot run is an error."""
    found = {}
    for name, sweep in config.lab.sweeps.items():
        cases = sweep.cases(name)
        if cause := next(filter(None, (settings.refusal(each.scenario) for each in cases)), None):
            raise UsageError(f"the lab's sweep `{name}`: {cause}")
        seeds = [range(each.scenario.seed, each.scenario.seed + sweep.seeds) for each in cases]
        found[f"lab.{name}"] = Job(name, cases, seeds, sweep.keep)
    if config.lab.study:
        from flowfit.analysis.studies.linux import scenarios

        planned = scenarios.planned(config.studies.scale)
        seeds = [range(config.studies.seed, config.studies.seed + count) for _, count in planned]
        found[STUDY_KEY] = Job(scenarios.NAME, [case for case, _ in planned], seeds, "summaries")
    return found
