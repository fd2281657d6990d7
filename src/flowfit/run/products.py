"""Keeps Snakemake's hands off the last good database and report.

Snakemake copies an output marked `update()` aside before its job, and if the job fails copies it
back over the file. A kill or a full disk during that would destroy the file, and it would change
under anyone who has it open. flowfit's jobs replace their files in one step, so they need neither.
"""

import os
from pathlib import Path

from flowfit.run import layout


def protect() -> None:
    """Snakemake has no setting for it. If a release renames these, runs work and a test fails."""
    from snakemake import persistence

    if backups := getattr(persistence, "FileBackupMixin", None):
        backups.backup_output = lambda _self, _path: None
        backups.restore_output = lambda _self, path: _mark_outdated(path)


def _mark_outdated(path: Path) -> bool:
    """Date it before the config, on which it depends, so that the next run tries again."""
    if path.exists():
        time_s = min(path.stat().st_mtime, layout.CONFIG.stat().st_mtime - 1)
        os.utime(path, (time_s, time_s))
    return True
