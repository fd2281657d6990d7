"""Joins all of Tor's documents, and applies the models to them."""

from flowfit.analysis import store
from flowfit.analysis.tor import tables
from flowfit.base import files
from flowfit.run import layout
from flowfit.run.inventory import Inventory
from flowfit.run.steps import report_progress, saved_config
from flowfit.workflow.settings.tor import Tor

#: The progress bar counts bytes of capture, of which a consensus is worth about so many.
_CONSENSUS_BYTES = 20e6


def main(threads: str) -> None:
    def advance(done: int, total: int) -> None:
        report_progress("tor", done * _CONSENSUS_BYTES, total * _CONSENSUS_BYTES)

    made = tables.tables(
        Inventory.load().parsed, Tor.model_validate(saved_config()["tor"]), advance, int(threads)
    )
    for part, (name, rows) in enumerate(made):
        store.write(rows, files.table_file(layout.TOR_TABLES / f"{part:06}", name))
