"""What the rules need to know before any job starts: the settings and the inputs."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from flowfit.analysis import own_model, studies
from flowfit.base import files
from flowfit.base.errors import NoUsableInputError, UsageError
from flowfit.base.paths import EXAMPLES
from flowfit.collectors import given_runs, rotation, run_folder, s3, sample_sheet
from flowfit.collectors.files import CAPTURE_KINDS, Found, discover
from flowfit.collectors.members import Captures
from flowfit.collectors.scenario.cost import Cost
from flowfit.reports.content import FIGURE_FORMS, FIGURE_NAMES
from flowfit.run import anonymity_key, bundles, cleanup, lab, layout, ownership, publishing
from flowfit.run.bundles import Bundle
from flowfit.run.inventory import Inventory
from flowfit.run.sweeps import Batch, batches
from flowfit.workflow.schema import Config
from flowfit.workflow.settings.lab import LabSweep

if TYPE_CHECKING:
    from flowfit.analysis.studies.framework.study import Study


@dataclass(frozen=True)
class Jobs:
    """What follows from the config alone."""

    config: Config

    @property
    def key_fingerprint(self) -> str:
        return anonymity_key.fingerprint() if self.config.anonymize else ""

    @cached_property
    def batches(self) -> dict[str, Batch]:
        return batches(self.config.sweeps)

    @cached_property
    def lab(self) -> dict[str, lab.Job]:
        return lab.jobs(self.config)

    @property
    def study_names(self) -> list[str]:
        return self.config.studies.chosen(has_inputs=self.config.has_inputs)

    @cached_property
    def studies(self) -> "dict[str, Study]":
        return {name: studies.load(name) for name in self.study_names}

    @property
    def collected_captures(self) -> list[str]:
        """The keys of the bundles of captures that jobs make."""
        return [
            *(key for key, batch in self.batches.items() if batch.sweep.keep == "captures"),
            *(key for key, job in self.lab.items() if job.keep == "captures"),
            *(f"live.{name}" for name in self.config.capture),
        ]

    def warnings(self, results: Path) -> Iterator[str]:
        """Of the sweeps that may take hours or fill the disk."""
        for whose, sweeps in (("the", self.config.sweeps), ("the lab's", self.config.lab.sweeps)):
            for name, sweep in sweeps.items():
                costs = (
                    Cost.of(case.scenario, sweep.keep, sweep.seeds, isinstance(sweep, LabSweep))
                    for case in sweep.cases(name)
                )
                yield from Cost.total(costs).warnings(f"{whose} sweep `{name}`", results)

    @property
    def figure_files(self) -> re.Pattern[str]:
        """Matches the name of every file that the report may put in `figures/`."""
        sweeps = [*self.config.sweeps, *(f"{name}-lab" for name in self.config.lab.sweeps)]
        names = [FIGURE_NAMES, *(f"sweep-{name}" for name in sweeps)]
        names += [rf"{name}-[\w-]+" for name in self.study_names]
        return re.compile(rf"({'|'.join(names)})\.({'|'.join(FIGURE_FORMS)})")


@dataclass(frozen=True)
class Plan:
    jobs: Jobs
    inventory: Inventory
    #: Of the user's files, by their keys.
    bundles: dict[str, Bundle]
    #: The rows of that table.
    samples: list[dict[str, str]]

    @classmethod
    def of(cls, config: Config, results: Path) -> "Plan":
        """The inputs as they are now, in the bundles of the last run into `results` if they fit.

        It writes nothing there. A sweep that cannot run, or a bad key, is an error.
        """
        own_model.check(config.models.own)
        config.figures.check()
        earlier, jobs = bundles.of_earlier_runs(results), Jobs(config)
        known = {file.key: file for bundle in earlier for file in bundle.files}
        given = config.inputs if config.has_inputs else [EXAMPLES.resolve()]
        found = discover([p for p in given if isinstance(p, Path)], known, ownership.outputs_in)
        found, runs = given_runs.separate(found)
        found += s3.discover([url for url in given if isinstance(url, str)], known, layout.FETCHED)
        if not any(file.kind for file in found) and not runs and not config.collects:
            raise NoUsableInputError([(file.name, file.message) for file in found])
        singles = [file for file in found if file.kind in CAPTURE_KINDS]
        series = rotation.series(singles) if config.rotated else [[file] for file in singles]
        captures = bundles.deal(series, earlier)
        tor = bundles.deal(([f] for f in found if f.kind not in (None, *CAPTURE_KINDS)), earlier)
        if config.tor.what_if and not (tor or config.tor.collectors):
            raise UsageError("`tor.what_if` needs a consensus or a list of relays among the inputs")
        samples = _labels(config.samples, series, config.rotated) if config.samples else []
        _check_comparison(config, samples)
        whole_bytes = max(1, sum(bundle.size_bytes for bundle in captures.values()))
        threads = {key: captures[key].threads for key in sorted(captures)}
        threads = dict.fromkeys(jobs.collected_captures, 1) | threads
        inventory = Inventory(
            captures=threads,
            tor=[*(f"tor.{name}" for name in config.tor.collectors), *sorted(tor)],
            sweeps=list(jobs.batches),
            lab=list(jobs.lab),
            runs=runs,
            unused=[*(f.row() for f in found if not f.kind), *(run["input"] for run in runs)],
            has_samples=bool(samples),
            has_choice=bool(threads) and not config.traffic.is_all,
            has_own_models=bool(threads and config.models.own),
            shares={key: captures[key].size_bytes / whole_bytes for key in sorted(captures)},
        )
        _ = jobs.key_fingerprint
        return cls(jobs, inventory, captures | tor, samples)

    def save(self, results: Path, report: bool = True) -> None:
        """For the holder of the folder's lock. It first checks that no user's file is at risk."""
        self._check(results, report)
        files.write_if_changed(results / layout.CONFIG, self.jobs.config.as_json())
        ownership.record_older_products(results)
        cleanup.after_a_kill(results, self.jobs.figure_files)
        files.write_if_changed(results / layout.SAMPLES, json.dumps(self.samples))
        for key, bundle in self.bundles.items():
            bundles.save(bundle, results / layout.manifest(key))
        self.inventory.save(results)
        publishing.request_missing(results)

    def _check(self, results: Path, report: bool) -> None:
        ownership.check_database(results)
        if report:
            ownership.check_report(results, self.jobs.figure_files)
        ownership.check_intermediate(results)
        for name, sweep in self.jobs.config.sweeps.items():
            if sweep.keep == "captures":
                for folder in (results / layout.RUNS / name).glob("[0-9]*"):
                    run_folder.replaceable(folder)


def _check_comparison(config: Config, samples: list[dict[str, str]]) -> None:
    if config.samples:
        try:
            config.compare.of_sheet(samples)
        except ValueError as error:
            raise UsageError(f"{files.as_text(config.samples)}: {error}") from error


def _labels(sheet: Path, inputs: list[list[Found]], rotated: bool) -> list[dict[str, str]]:
    """A rotated capture has the labels of any of its files. An archive counts as a folder."""
    # What an archive in a store holds is not known until a job has fetched it.
    at_hand = (each for each in inputs if not (each[0].url and each[0].kind == "capture_archive"))
    captures = Captures.among(at_hand, rotated).series
    named = {
        Path(f.url or f.path, f.member.name if f.member else ""): series[0].name
        for series in captures
        for f in series
    }
    capture_of = {files.as_text(path): name for path, name in named.items()}
    rows: dict[tuple[str, str], dict[str, str]] = {}
    for row in sample_sheet.labels(sheet, list(named)):
        row["capture"] = capture_of[row["capture"]]
        if rows.setdefault((row["capture"], row["label"]), row) != row:
            cause = f"the rotated files of {row['capture']} differ in `{row['label']}`"
            raise UsageError(f"{files.as_text(sheet)}: {cause}")
    return list(rows.values())
