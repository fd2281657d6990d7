"""Lists the connections that the config's `traffic` chooses, over all bundles."""

from dataclasses import replace

from flowfit.analysis import store
from flowfit.analysis.traffic import Traffic
from flowfit.run import layout
from flowfit.run.inventory import Inventory
from flowfit.run.steps import saved_config


def main() -> None:
    tables = replace(Inventory.load().flow_tables(), chosen=None)
    traffic = Traffic.model_validate(saved_config()["traffic"])
    ids = traffic.connection_ids(tables.scan("flows"), tables.scan("captures"))
    store.write(ids.to_frame(), layout.CHOSEN)
