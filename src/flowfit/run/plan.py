"""What the rules need to know before any job starts: the settings and the inputs."""

import json
import shutil
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from flowfit.base import files
from flowfit.base.errors import NoUsableInputError, UsageError
from flowfit.collectors import given_runs, rotation, s3, sample_sheet
from flowfit.collectors.files import Found, discover
from flowfit.reports.content import figure_files
from flowfit.run import anonymity_key, bundles, layout
from flowfit.run.bundles import Bundle
from flowfit.run.steps import lab, live, saved_config
from flowfit.run.steps.sweeps import Batch, batches
from flowfit.workflow.schema import Config

EXAMPLES = layout.PACKAGE / "examples"


@dataclass(frozen=True)
class Plan:
    config: Config
    #: The usable inputs of each kind, by the key of the job that reads them.
    captures: dict[str, Bundle]
    tor_files: dict[str, Bundle]
    #: Rows of the inputs table for the other files.
    unused: list[dict[str, Any]]
    #: The rows of that table.
    samples: list[dict[str, str]]
    #: The folders of runs among the inputs.
    runs: list[dict[str, Any]] = field(default_factory=list)

    @classmethod
    def of(cls, config: Config, results: Path) -> "Plan":
        """The inputs as they are now, in the bundles of the last run into `results` if they fit."""
        earlier = bundles.load(results)
        dealt = [*earlier["capture"].values(), *earlier["tor"].values()]
        known = {file.key: file for bundle in dealt for file in bundle.files}
        given = config.inputs if config.has_inputs else [EXAMPLES.resolve()]
        found = discover([path for path in given if isinstance(path, Path)], known)
        found, runs = given_runs.separate(found)
        found += s3.discover([url for url in given if isinstance(url, str)], known)
        if not any(file.kind for file in found) and not runs and not config.collects:
            raise NoUsableInputError([(file.name, file.message) for file in found])
        singles = [file for file in found if file.kind == "capture"]
        captures = rotation.series(singles) if config.rotated else [[file] for file in singles]
        tor_files = [[file] for file in found if file.kind not in (None, "capture")]
        plan = cls(
            config,
            bundles.deal(captures, earlier["capture"]),
            bundles.deal(tor_files, earlier["tor"]),
            [file.row() for file in found if not file.kind],
            _labels(config.samples, captures) if config.samples else [],
            runs,
        )
        _ = plan.batches, plan.lab_jobs  # A sweep that cannot run is refused before any job starts.
        _ = plan.key_fingerprint  # So is a bad key.
        return plan

    @classmethod
    def saved(cls) -> "Plan":
        """What the rules need of the plan that was saved in the current folder."""
        dealt = bundles.load(Path())
        return cls(Config.model_validate(saved_config()), dealt["capture"], dealt["tor"], [], [])

    @property
    def key_fingerprint(self) -> str:
        return anonymity_key.fingerprint() if self.config.anonymize else ""

    @cached_property
    def batches(self) -> dict[str, Batch]:
        return batches(self.config.sweeps)

    @cached_property
    def lab_jobs(self) -> dict[str, lab.Job]:
        return lab.jobs(self.config)

    @property
    def collected_captures(self) -> list[str]:
        """The keys under which jobs put the tables of captures that they make themselves."""
        return [
            *(key for key, batch in self.batches.items() if batch.sweep.keep == "captures"),
            *(key for key, job in self.lab_jobs.items() if job.keep == "captures"),
            *map(live.folder_key, self.config.capture),
        ]

    def save(self, results: Path) -> None:
        """For the holder of the folder's lock, who also clears away what a killed run has left."""
        from flowfit.base.results import refuse_newer

        refuse_newer(results / layout.DATABASE)
        files.remove_drafts(results, results / layout.FIGURES, results / layout.INTERMEDIATE)
        shutil.rmtree(results / layout.FETCHED, ignore_errors=True)
        files.write_if_changed(results / layout.CONFIG, self.config.as_json())
        files.write_if_changed(results / layout.SAMPLES, json.dumps(self.samples))
        bundles.save(results, {"capture": self.captures, "tor": self.tor_files})
        inventory = {
            "capture": [*self.collected_captures, *self.captures],
            "tor": [*self.config.tor.collectors, *self.tor_files],
            "unused": [*self.unused, *(run["input"] for run in self.runs)],
            "runs": self.runs,
        }
        files.write_if_changed(results / layout.INVENTORY, json.dumps(inventory, indent=1))
        # Snakemake cannot know the figures' names, so it learns of a missing one through this.
        names = figure_files(results / layout.CONTENT)
        if not all((results / layout.FIGURES / name).exists() for name in names):
            (results / layout.CONTENT).unlink()


def _labels(sheet: Path, captures: list[list[Found]]) -> list[dict[str, str]]:
    """A rotated capture has the labels of any of its files."""
    named = {Path(f.url or f.path): series[0].name for series in captures for f in series}
    capture_of = {files.as_text(path): name for path, name in named.items()}
    rows: dict[tuple[str, str], dict[str, str]] = {}
    for row in sample_sheet.labels(sheet, list(named)):
        row["capture"] = capture_of[row["capture"]]
        if rows.setdefault((row["capture"], row["label"]), row) != row:
            cause = f"the rotated files of {row['capture']} differ in `{row['label']}`"
            raise UsageError(f"{files.as_text(sheet)}: {cause}")
    return list(rows.values())
