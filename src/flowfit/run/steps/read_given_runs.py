"""Reads the truth of the runs whose folders are among the inputs."""

import json
from pathlib import Path
from typing import Any

from flowfit.analysis import store
from flowfit.base import files
from flowfit.run import layout
from flowfit.run.inventory import Inventory
from flowfit.run.steps._truth import copy_truth, row_of


def main(packets: str) -> None:
    rows: dict[int, dict[str, Any]] = {}
    for given in Inventory.load().runs:
        folder = Path(given["folder"])
        truth = json.loads(Path(given["truth"]).read_bytes())
        row = row_of(truth, map(Path, given["captures"]))
        if first := rows.get(row["run_id"]):
            # A copy of a folder is the same run.
            first["captures"] = [*(first["captures"] or []), *(row["captures"] or [])] or None
        else:
            rows[row["run_id"]] = row
            copy_truth(folder, layout.GIVEN_RUNS / str(len(rows)), packets == "True")
    store.write(store.frame("runs", rows.values()), files.table_file(layout.GIVEN_RUNS, "runs"))
