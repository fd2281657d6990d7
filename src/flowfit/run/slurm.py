"""Has Snakemake submit the jobs to Slurm, and sees that none outlives its run."""

import os
import re
import shutil
import subprocess
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from flowfit.base.errors import UsageError
from flowfit.run import layout

PROFILE = layout.PACKAGE / "workflow/profiles/slurm"
#: The most that one job asks for, which the size of the login node has no bearing on.
CORES = 2
#: The executor plugin gives all jobs of a run this name.
_NAME = re.compile(rb"^SLURM run ID: ([\w-]+)$", re.MULTILINE)
_PATIENCE_S = 60


def options(cores: int | None) -> list[str]:
    """For Snakemake. A site's own profile takes the place of ours."""
    if not find_spec("snakemake_executor_plugin_slurm"):
        remedy = "pip install snakemake-executor-plugin-slurm"
        raise UsageError(f"--slurm needs Snakemake's executor plugin: {remedy}")
    if not shutil.which("sbatch"):
        raise UsageError("--slurm needs `sbatch`; run flowfit on the cluster's login node")
    profile = os.environ.get("SNAKEMAKE_PROFILE") or str(PROFILE)
    return ["--executor", "slurm", "--profile", profile, "--cores", str(cores or CORES)]


def cancel_jobs(results: Path) -> None:
    """Those that the latest run in a folder has left. For the holder of the folder's lock.

    Snakemake cancels none when it is terminated or killed, and on Ctrl-C not those that it is
    just submitting or asking about.
    """
    with suppress(OSError, subprocess.TimeoutExpired):
        if name := _NAME.search((results / layout.WORKFLOW_LOG).read_bytes()):
            listing = _ask("squeue", "--noheader", "--format=%i %Z", f"--name={name[1].decode()}")
            jobs = (line.partition(" ") for line in listing.splitlines())
            # The log may have come with a copy of a folder whose run goes on.
            if ours := [job for job, _, folder in jobs if Path(folder) == results.resolve()]:
                _ask("scancel", *ours)


def _ask(*command: str) -> str:
    done = subprocess.run(command, capture_output=True, timeout=_PATIENCE_S, check=False)
    return os.fsdecode(done.stdout)
