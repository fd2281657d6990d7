"""Runs the workflow in Snakemake, and shows how far it is."""

import json
import os
import re
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from flowfit.base import files, signals
from flowfit.base.errors import WRONG_CALL, FlowfitError, UsageError
from flowfit.base.progress import progress_bar
from flowfit.run import layout, parent_process, slurm
from flowfit.run.plan import Plan
from flowfit.workflow.schema import Config

#: A job's fixed cost, as the bytes of capture that could be read in the same time.
JOB_BYTES = 100 << 20
STOP_PATIENCE_S = 3
LOW_DISK_BYTES = 16 << 20


@dataclass
class Jobs:
    """What Snakemake has said so far."""

    total: int = 0
    done: int = 0
    rule: str = "looking at the inputs"

    def follow(self, output: IO[str], log: IO[bytes], echo: bool) -> None:
        for line in output:
            # With the disk full, Snakemake must still be heard to its end.
            with suppress(OSError):
                log.write(line.encode())
            if echo:
                sys.stderr.write(line)
            if match := re.fullmatch(r"total +(\d+)\n", line):
                self.total = int(match[1])
            elif match := re.match(r"(\d+) of \d+ steps", line):
                self.done = int(match[1])
            elif (match := re.fullmatch(r"(?:local)?rule (\w+):\n", line)) and match[1] != "all":
                self.rule = match[1].replace("_", " ")


def run(
    config: Config,
    results: Path,
    *,
    report: bool = True,
    cores: int | None = None,
    options: Sequence[str] = (),
    on_slurm: bool = False,
) -> bool:
    """Bring the results up to date, and say whether that changed any of them.

    With `options` for Snakemake, its own output is shown in place of the progress bar.
    """
    _require_usable_name(results)
    is_local = not (on_slurm or options or os.environ.get("SNAKEMAKE_PROFILE"))
    command = [sys.executable, "-P", "-m", "flowfit.run.launcher", "local" if is_local else "any"]
    command += [] if report else [str(layout.DATABASE), "--config", "no_report=1"]
    command += ["--snakefile", str(layout.SNAKEFILE), "--directory", "."]
    # The lock held here, unlike Snakemake's, ends with the process that holds it.
    command += ["--configfile", str(layout.CONFIG), "--nolock", "--rerun-incomplete"]
    command += slurm.options(cores) if on_slurm else ["--cores", str(cores or "all")]
    command += ["--workflow-profile", "none", "--scheduler", "greedy", *options]
    plan = Plan.of(config, results)
    with files.locked(results), signals.exiting_on_signals():
        slurm.cancel_jobs(results)
        (results / layout.LOGS).mkdir(parents=True, exist_ok=True)
        before = _write_times(results)
        plan.save(results)
        (results / layout.FAILURE).unlink(missing_ok=True)
        shutil.rmtree(results / layout.PROGRESS, ignore_errors=True)
        try:
            status = _watch(command, results, echo=bool(options))
        finally:
            slurm.cancel_jobs(results)
        if status != 0:
            raise _failure(results, status)
        return _write_times(results) != before


def _require_usable_name(results: Path) -> None:
    path = results.resolve()
    if "?" in str(path) or files.as_text(path) != str(path):
        cause = "DuckDB cannot work under a path with a `?` in it, or one that is not UTF-8"
        raise UsageError(f"{files.as_text(path)}: {cause}; choose another results folder")


def _write_times(results: Path) -> list[int]:
    products = (results / name for name in (layout.DATABASE, layout.HTML_REPORT, layout.PDF_REPORT))
    return [path.stat().st_mtime_ns for path in products if path.exists()]


def _watch(command: list[str], results: Path, echo: bool) -> int:
    jobs = Jobs()
    with (
        (results / layout.WORKFLOW_LOG).open("wb", buffering=0) as log,
        subprocess.Popen(
            command,
            cwd=results,
            env=os.environ | parent_process.environment(),
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
        ) as process,
        progress_bar(wanted=not echo) as show,
    ):
        reader = threading.Thread(target=jobs.follow, args=(process.stderr, log, echo))
        reader.start()
        try:
            while process.poll() is None:
                read, size = _bytes_read(results)
                show(jobs.rule, jobs.done * JOB_BYTES + read, jobs.total * JOB_BYTES + size)
                time.sleep(0.05)
        finally:
            _stop(process)
            reader.join()
        return process.wait()


def _stop(process: "subprocess.Popen[str]") -> None:
    """Snakemake can wait forever for a job that an interruption has already ended."""
    process.terminate()
    try:
        process.wait(STOP_PATIENCE_S)
    except subprocess.TimeoutExpired:
        process.kill()


def _bytes_read(results: Path) -> tuple[int, int]:
    """How much of the large captures has been read, and their size."""
    read = size = 0
    for path in (results / layout.PROGRESS).glob("[!.]*"):
        with suppress(OSError):
            done, total = json.loads(path.read_text())
            read, size = read + done, size + total
    return read, size


def _failure(results: Path, status: int) -> FlowfitError:
    if (results / layout.FAILURE).exists():
        return FlowfitError(**json.loads((results / layout.FAILURE).read_text(encoding="utf-8")))
    if shutil.disk_usage(results).free < LOW_DISK_BYTES:
        return FlowfitError(f"{results}: the workflow failed, and the disk is full or nearly so")
    if status == WRONG_CALL:
        return UsageError("Snakemake does not accept these options")
    return FlowfitError(f"the workflow failed; see {results / layout.WORKFLOW_LOG}")
