"""Runs the workflow in Snakemake, and shows how far it is."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from flowfit.base import files, paths, signals
from flowfit.base.errors import (
    WRONG_CALL,
    FlowfitError,
    UsageError,
    is_out_of_memory,
    out_of_memory,
)
from flowfit.base.progress import progress_bar
from flowfit.run import layout, parent_process, slurm
from flowfit.run.events import RunState
from flowfit.run.plan import Plan
from flowfit.run.snakefile import PLANNED, require_usable_name
from flowfit.workflow.schema import Config

#: A job's fixed cost, as the bytes of capture that could be read in the same time.
JOB_BYTES = 100 << 20
STOP_PATIENCE_S = 3
LOW_DISK_BYTES = 16 << 20
_FILES = (layout.DATABASE, layout.HTML_REPORT, layout.PDF_REPORT)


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
    require_usable_name(results)
    arguments = ["--snakefile", str(paths.SNAKEFILE), "--directory", "."]
    arguments += ["--config", f"{PLANNED}={'report' if report else 'database'}"]
    # The lock held here, unlike Snakemake's, ends with the process that holds it.
    arguments += ["--nolock", "--rerun-incomplete"]
    arguments += slurm.options(cores) if on_slurm else ["--cores", str(cores or "all")]
    arguments += ["--workflow-profile", "none", "--scheduler", "greedy"]
    # Snakemake would delete a published file that is a target, before it is published again.
    arguments += [str(layout.BUILT / each) if Path(each) in _FILES else each for each in options]
    plan = Plan.of(config, results)
    with files.locked(results), signals.exiting_on_signals():
        slurm.cancel_jobs(results)
        before = _write_times(results)
        plan.save(results, report)
        (results / layout.LOGS).mkdir(exist_ok=True)
        files.remove(results / layout.FAILURE)
        files.remove(results / layout.PROGRESS)
        if on_slurm or options or os.environ.get("SNAKEMAKE_PROFILE"):
            arguments = [*slurm.name_jobs(results), *arguments]
        try:
            status, state = _watch(arguments, results, echo=bool(options))
        finally:
            slurm.cancel_jobs(results)
        if status != 0:
            raise _failure(results, status, state)
        return _write_times(results) != before


def _write_times(results: Path) -> list[int]:
    return [(results / name).stat().st_mtime_ns for name in _FILES if (results / name).exists()]


def _watch(arguments: list[str], results: Path, echo: bool) -> tuple[int, RunState]:
    state, (ours, theirs) = RunState(), os.pipe()
    command = [sys.executable, "-P", "-m", "flowfit.run.launcher"]
    command += ["--logger", "flowfit", "--logger-flowfit-pipe", str(theirs), *arguments]
    with (
        os.fdopen(ours, encoding="utf-8") as events,
        _writable_cache() as cache,
        (results / layout.WORKFLOW_LOG).open("wb") as log,
        subprocess.Popen(
            command,
            cwd=results,
            env=os.environ | parent_process.environment() | cache,
            stderr=None if echo else log,
            pass_fds=[theirs],
        ) as process,
        progress_bar(wanted=not echo) as show,
    ):
        os.close(theirs)
        reader = threading.Thread(target=state.follow, args=(events,))
        reader.start()
        try:
            while process.poll() is None:
                read, size = _bytes_read(results)
                done, total = state.done_jobs * JOB_BYTES, state.total_jobs * JOB_BYTES
                show(state.doing, done + read, total + size)
                time.sleep(0.05)
        finally:
            _stop(process)
            reader.join()
        return process.wait(), state


@contextmanager
def _writable_cache() -> Iterator[dict[str, str]]:
    """The environment in which Snakemake has a cache, which it needs even if HOME is read-only."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111
    with suppress(OSError):
        (cache / "snakemake").mkdir(parents=True, exist_ok=True)
    if os.access(cache / "snakemake", os.W_OK):
        yield {}
        return
    with tempfile.TemporaryDirectory(prefix="flowfit-") as scratch:
        yield {"XDG_CACHE_HOME": scratch}


def _stop(process: "subprocess.Popen[bytes]") -> None:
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


def _failure(results: Path, status: int, state: RunState) -> FlowfitError:
    if (results / layout.FAILURE).exists():
        return FlowfitError(**json.loads((results / layout.FAILURE).read_text(encoding="utf-8")))
    if shutil.disk_usage(results).free < LOW_DISK_BYTES:
        return FlowfitError(f"{results}: the workflow failed, and the disk is full or nearly so")
    if status == WRONG_CALL:
        return UsageError("Snakemake does not accept these options")
    see = f"see {results / layout.WORKFLOW_LOG}"
    if state.failed_jobs:
        rule, logs = state.failed_jobs[0]
        said = "".join(_text(results / log) for log in logs[:1])
        if not said or is_out_of_memory(said):
            doing = f"the step {rule}" + " ended with no message, so it probably" * (not said)
            return FlowfitError(f"{out_of_memory(doing)}; {see}")
        return FlowfitError(f"the step {rule} failed: {_last_line(said)}; {see}")
    if state.errors:
        kind, message = state.errors[0]
        cause = " ".join(message.split())
        if kind == "MissingRuleException":
            return UsageError(f"Snakemake has no such target: {cause}")
        if is_out_of_memory(cause):
            return out_of_memory("Snakemake")
        return FlowfitError(f"Snakemake failed: {cause}")
    said = _last_line(_text(results / layout.WORKFLOW_LOG))
    return FlowfitError(f"the workflow failed: {said}; {see}" if said else "the workflow failed")


def _text(log: Path) -> str:
    return log.read_text(encoding="utf-8", errors="replace").strip() if log.is_file() else ""


def _last_line(text: str) -> str:
    return text.rpartition("\n")[2]
