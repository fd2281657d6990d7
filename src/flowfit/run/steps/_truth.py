"""Brings the truth in a run's folder to the database."""

import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from flowfit.base import files
from flowfit.collectors import run_folder
from flowfit.collectors.scenario import forms


def copy_truth(folder: Path, tables: Path, packets: bool) -> None:
    """Copy the tables that a run has. The fates are as many as the packets, and go with those."""
    tables.mkdir(parents=True, exist_ok=True)
    for table in run_folder.TABLES:
        if (path := files.table_file(folder, table)).exists() and (packets or table != "fates"):
            shutil.copyfile(path, files.table_file(tables, table))


def row_of(truth: Mapping[str, Any], captures: Iterable[Path]) -> dict[str, Any]:
    """A run's row of the table `runs`."""
    health = truth.get("health", {})
    return {
        **{key: truth.get(key) for key in ("run_id", "origin", "kernel")},
        **{key: health.get(key) for key in ("lateness_p99_s", "lateness_max_s", "spoiled")},
        "seed": truth["scenario"]["seed"],
        "scenario": forms.for_the_database(truth["scenario"]),
        "captures": [files.as_text(path.absolute()) for path in captures] or None,
    }
