"""Compares the groups that the sample sheet makes, over all bundles."""

import json
from pathlib import Path

import polars as pl

from flowfit.analysis import store
from flowfit.analysis.comparison import Comparison
from flowfit.analysis.fitting import groups
from flowfit.analysis.fitting.members import Members
from flowfit.base import files
from flowfit.run import layout
from flowfit.run.inventory import Inventory
from flowfit.run.steps import saved_config


def main() -> None:
    samples = store.frame("samples", json.loads(layout.SAMPLES.read_bytes()))
    inventory = Inventory.load()
    flows = inventory.flow_tables()

    def members(part: Path) -> Members:
        paths = (files.table_file(part, f"member_{name}") for name in Members._fields)
        profiles, fits, losses = map(pl.read_parquet, paths)
        return Members(flows.only_chosen(profiles, "flows"), fits, losses)

    parts = (part for folder in inventory.latest_fitted for part in sorted(folder.glob("[0-9]*")))
    comparison = Comparison.model_validate(saved_config()["compare"])
    tables = groups.compare(samples, map(members, parts), comparison) | {"samples": samples}
    for name, rows in tables.items():
        store.write(rows, files.table_file(layout.GROUPS, name))
