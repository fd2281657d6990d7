"""Has Snakemake submit the jobs to Slurm, and sees that none outlives its run."""

import os
import re
import secrets
import shutil
import subprocess
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from flowfit.base import files, paths
from flowfit.base.errors import UsageError
from flowfit.run import layout

PROFILE = paths.PACKAGE / "workflow/profiles/slurm"
#: The most that one job asks for, which the size of the login node has no bearing on.
CORES = 2
_PLUGIN = "snakemake_executor_plugin_slurm"
_PATIENCE_S = 60


def options(cores: int | None) -> list[str]:
    """For Snakemake. A site's own profile takes the place of ours."""
    if not find_spec(_PLUGIN):
        remedy = "pip install snakemake-executor-plugin-slurm"
        raise UsageError(f"--slurm needs Snakemake's executor plugin: {remedy}")
    if not shutil.which("sbatch"):
        raise UsageError("--slurm needs `sbatch`; run flowfit on the cluster's login node")
    profile = os.environ.get("SNAKEMAKE_PROFILE") or str(PROFILE)
    return ["--executor", "slurm", "--profile", profile, "--cores", str(cores or CORES)]


def name_jobs(results: Path) -> list[str]:
    """Options that mark a run's jobs for `cancel_jobs`, should it submit any."""
    if not find_spec(_PLUGIN):
        return []
    name = f"flowfit-{secrets.token_hex(6)}"
    files.write_text(results / layout.SLURM_NAME, name)
    return ["--slurm-jobname-prefix", name]


def cancel_jobs(results: Path) -> None:
    """Those that the latest run in a folder has left. For the holder of the folder's lock.

    Snakemake cancels none when it is terminated or killed, and on Ctrl-C not those that it is
    just submitting or asking about.
    """
    with suppress(OSError, subprocess.TimeoutExpired):
        name = (results / layout.SLURM_NAME).read_text(encoding="utf-8", errors="replace")
        jobs = re.findall(r"(\S+) (\S+) (.+)", _ask("squeue", "--me", "-h", "--format=%i %j %Z"))
        # The name may have come with a copy of a folder whose run goes on.
        here = (job for job in jobs if Path(job[2]) == results.resolve())
        if ours := [number for number, job_name, _ in here if job_name.startswith(f"{name}_")]:
            _ask("scancel", *ours)


def _ask(*command: str) -> str:
    done = subprocess.run(command, capture_output=True, timeout=_PATIENCE_S, check=False)
    return os.fsdecode(done.stdout)
