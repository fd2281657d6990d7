"""Brings the truth in runs' folders to the database: of the inputs, and of other stages' runs."""

import json
import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from flowfit.base import files
from flowfit.collectors import run_folder
from flowfit.run import layout

FOLDER = layout.INTERMEDIATE / "given-runs"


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
        "scenario": json.dumps(truth["scenario"], separators=(",", ":")),
        "captures": [files.as_text(path.absolute()) for path in captures] or None,
    }


def extract_captures(captures: Iterable[Path | Sequence[Path]], key: str, packets: bool) -> None:
    """Analyse the captures that a job has made itself. A rotated one is its files in order."""
    from flowfit import _engine

    series = ([each] if isinstance(each, Path) else each for each in captures)
    inputs = [[(files.as_text(path.absolute()), path) for path in paths] for paths in series]
    _engine.extract(inputs, layout.CAPTURES / key, packets, True, progress=lambda _: None)


def given_runs() -> list[dict[str, Any]]:
    return list(json.loads(layout.INVENTORY.read_bytes())["runs"])


def read_given_runs(packets: str) -> None:
    from flowfit.analysis import store

    rows: dict[int, dict[str, Any]] = {}
    for given in given_runs():
        folder = Path(given["folder"])
        truth = json.loads((folder / run_folder.TRUTH).read_bytes())
        row = row_of(truth, map(Path, given["captures"]))
        if first := rows.get(row["run_id"]):
            # A copy of a folder is the same run.
            first["captures"] = [*(first["captures"] or []), *(row["captures"] or [])] or None
        else:
            rows[row["run_id"]] = row
            copy_truth(folder, FOLDER / str(len(rows)), packets == "True")
    store.write(store.frame("runs", rows.values()), files.table_file(FOLDER, "runs"))
