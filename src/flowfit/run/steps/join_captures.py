"""Finds the transfers that were captured at several points, over all bundles, and compares them."""

import json

import polars as pl

from flowfit.analysis import joining
from flowfit.analysis.joined import Joined
from flowfit.analysis.measured import FLOW
from flowfit.base import files
from flowfit.run import bundles, layout
from flowfit.run.inventory import Inventory


def main(rotated: str, threads: str) -> None:
    keys = list(Inventory.load().captures)
    joining.join(
        [layout.CAPTURES / key for key in keys],
        [bundles.load(layout.manifest(key)).series for key in keys],
        layout.JOINED,
        int(threads),
        rotated == "True",
    )
    files.write_text(layout.JOINED_DIGESTS, json.dumps({key: _digest(key) for key in keys}))


def _digest(key: str) -> str:
    flows = pl.read_parquet(files.table_file(layout.CAPTURES / key, "flows"), columns=[FLOW])
    return Joined.read(layout.JOINED, flows[FLOW]).digest()
