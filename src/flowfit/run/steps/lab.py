"""The jobs that run the config's scenarios on the kernel, one sweep each."""

import json
import signal
from dataclasses import dataclass
from typing import TYPE_CHECKING

from flowfit.base import files
from flowfit.base.errors import UsageError
from flowfit.base.keys import key_of
from flowfit.collectors import run_folder
from flowfit.collectors.lab import settings
from flowfit.collectors.sweep import Case
from flowfit.run import layout
from flowfit.run.steps import runs, saved_config
from flowfit.workflow.schema import Config

if TYPE_CHECKING:
    from flowfit.collectors.simulator import Keep

FOLDER = layout.INTERMEDIATE / "lab"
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
        cases = [(each.parameters, each.scenario.model_dump_json()) for each in self.cases]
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


def record_sweep(key: str, _version: str) -> None:
    from flowfit.analysis import store
    from flowfit.collectors.lab import archive
    from flowfit.collectors.simulator import Run

    # A lab ends with its caller, which would otherwise wait for the threads that run them.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    config = Config.model_validate(saved_config())
    job, lab = jobs(config)[key], config.lab
    planned = [
        (parameters, Run(scenario, seed % 2**63))
        for (parameters, scenario), seeds in zip(job.cases, job.seeds, strict=True)
        for seed in seeds
    ]
    archive_folder, wanted = layout.LAB_RECORDINGS / key, [run for _, run in planned]
    folders = archive.obtain_all(wanted, archive_folder, job.keep, lab.attempts, lab.at_once)
    rows = []
    for folder, (parameters, _) in dict(zip(folders, planned, strict=True)).items():
        runs.copy_truth(folder, FOLDER / key / folder.name, config.packets)
        row = runs.row_of(run_folder.read_truth(folder) or {}, run_folder.captures(folder))
        rows.append(row | {"name": job.name, "parameters": json.dumps(parameters)})
    if job.keep == "captures":
        captures = [path for folder in sorted(set(folders)) for path in run_folder.captures(folder)]
        runs.extract_captures(captures, key, config.packets)
    store.write(store.frame("runs", rows), files.table_file(FOLDER / key, "runs"))
