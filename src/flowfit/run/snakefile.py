"""What the Snakefile and its rules call, in Snakemake's process."""

import json
import os
import shlex
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from flowfit import _engine
from flowfit.base import files, yaml_files
from flowfit.base.errors import UsageError
from flowfit.base.sections import version_of
from flowfit.run import layout, parent_process
from flowfit.run.inventory import Inventory
from flowfit.run.plan import Jobs, Plan
from flowfit.workflow.schema import Config

#: With this key of Snakemake's config, the `flowfit` command says that it has planned the run,
#: and whether that ends at the `database` or at the `report`.
PLANNED = "planned_by_flowfit"
#: CollecTor can take this long to publish a day's last files.
_SETTLING = timedelta(days=2)
_RESULTS_VARIABLE = "FLOWFIT_RESULTS"
_PYTHON_VARIABLE = "FLOWFIT_INTERPRETER"
_UNTIL_EXIT = ExitStack()


@dataclass(frozen=True)
class Run:
    """A planned run, as the rules see it."""

    results: Path
    jobs: Jobs
    inventory: Inventory
    has_report: bool

    @property
    def config(self) -> Config:
        return self.jobs.config

    def step(self, arguments: str) -> str:
        """A rule's `shell:` command, from the name of its step and what follows that.

        Snakemake redoes a job whose command changes, so the interpreter's path is not in it. -P
        keeps the user's files from being imported.
        """
        folder = shlex.quote(str(self.results))
        return f'"${_PYTHON_VARIABLE}" -P -m flowfit.run.steps {folder} {{log:q}} {arguments}'

    def memory_mb(
        self, base_mb: int, thread_mb: int = 0, flow_bytes: int = 0
    ) -> Callable[[Mapping[str, str], int], int]:
        """A rule's `mem_mb`, with more for each thread and for each flow of its bundle, or of all.

        Snakemake asks again just before it starts a job, and by then the flows are extracted.
        """

        def declared(wildcards: Mapping[str, str], threads: int) -> int:
            keys = [key] if (key := wildcards.get("key")) else self.inventory.captures
            tables = (
                files.table_file(self.results / layout.CAPTURES / each, "flows") for each in keys
            )
            flows = sum(_engine.rows_in(table) or 0 for table in tables) if flow_bytes else 0
            return base_mb + thread_mb * threads + flow_bytes * flows // 10**6

        return declared

    @property
    def targets(self) -> list[Path]:
        products = layout.PRODUCTS if self.has_report else [layout.DATABASE]
        return [layout.BUILT / product for product in products]

    @property
    def details(self) -> list[Path]:
        """They take a second pass, so without a report only those of the same inputs are kept."""
        made = files.table_file(self.results / layout.DETAILS, "digests")
        listed_ns = (self.results / layout.INVENTORY).stat().st_mtime_ns
        are_current = made.exists() and made.stat().st_mtime_ns >= listed_ns
        return [layout.DETAILS] if self.has_report or are_current else []

    @property
    def study_folders(self) -> list[Path]:
        made = [
            layout.STUDIES / name / experiment
            for name, study in self.jobs.studies.items()
            for experiment in study.experiment_names
        ]
        return [layout.STUDIES / "described", *made] if made else []

    def inputs_of_study(self, name: str) -> list[Path]:
        reads_inputs = self.jobs.studies[name].reads_inputs
        return [layout.INVENTORY, *self.inventory.folders] if reads_inputs else []

    @property
    def fetch_version(self) -> str:
        """Days that CollecTor may still add to are fetched again in each new hour."""
        settings, now = self.config.tor.fetch, datetime.now(UTC)
        is_open = settings.first_day and settings.days[1] >= (now - _SETTLING).date()
        return version_of(settings) + (f"{now:-%Y-%m-%dT%H}" if is_open else "")


#: By the `rules` of the module that planned each. Every `use rule` reads the Snakefile again.
_RUNS: dict[object, Run] = {}


def working_folder(is_main: bool) -> str:
    """Unless `--directory` names one. Snakemake does not pass that on to a cluster's nodes."""
    return str(layout.DEFAULT_RESULTS) if is_main else os.environ.get(_RESULTS_VARIABLE, ".")


def prepare(
    module: object,
    values: Mapping[str, object],
    results: Path | None,
    *,
    config_files: Sequence[str],
    started_in: str,
    is_main: bool,
) -> Run:
    """Plan a run from Snakemake's `config`, unless that is done.

    Snakemake under `flowfit`, and on a cluster's nodes, takes the saved plan. `results` is None
    if a module's rules are taken one by one, since Snakemake then does not tell its prefix.
    """
    if module in _RUNS:
        return _RUNS[module]
    if results is None:
        raise UsageError("take all of flowfit's rules first, with `use rule * from ...`")
    os.environ.update({_RESULTS_VARIABLE: str(Path.cwd()), _PYTHON_VARIABLE: sys.executable})
    if is_main and PLANNED not in values:
        folder = Path(config_files[-1]).parent if config_files else Path(started_in)
        source = str(config_files[-1]) if config_files else "flowfit's config"
        config = yaml_files.validate(dict(values), Config, source).anchored(folder)
        require_usable_name(results)
        plan = Plan.of(config, results)
        _UNTIL_EXIT.enter_context(files.locked(results))
        plan.save(results)
        os.environ.update(parent_process.environment())
    jobs = Jobs(Config.model_validate(json.loads((results / layout.CONFIG).read_bytes())))
    _RUNS[module] = Run(results, jobs, Inventory.load(results), values.get(PLANNED) != "database")
    return _RUNS[module]


def require_usable_name(results: Path) -> None:
    path = results.resolve()
    if "?" in str(path) or files.as_text(path) != str(path):
        cause = "DuckDB cannot work under a path with a `?` in it, or one that is not UTF-8"
        raise UsageError(f"{files.as_text(path)}: {cause}; choose another results folder")
