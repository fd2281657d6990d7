"""Fits the user's own models to the bulk flows of all bundles."""

import polars as pl

from flowfit.analysis import store
from flowfit.analysis.fitting import own
from flowfit.analysis.own_model import OwnModel
from flowfit.base import files
from flowfit.run import layout
from flowfit.run.inventory import Inventory
from flowfit.run.steps import saved_config


def main() -> None:
    tables = Inventory.load().flow_tables()
    models = list(map(OwnModel.load, saved_config()["models"]["own"]))
    bulk = tables.scan("predictions").filter(pl.col("transfer_segments").is_null())
    flows = tables.scan("flows").join(bulk, on="flow_id", how="semi").collect()
    for name, rows in own.tables(models, flows, tables.scan("halves").collect()).items():
        store.write(rows, files.table_file(layout.OWN_MODELS, name))
