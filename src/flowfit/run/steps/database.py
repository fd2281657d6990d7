"""The job that gathers all tables."""

import json
from pathlib import Path

from flowfit.base import files, spreadsheet
from flowfit.run import anonymity_key, layout


def build_database(*stage_tables: str) -> None:
    from flowfit.analysis import store
    from flowfit.analysis.database import building

    inventory = store.Inventory.load([Path(path) for path in stage_tables])
    config = layout.CONFIG.read_text(encoding="utf-8")
    if json.loads(config)["anonymize"]:
        building.build(inventory, config, layout.PRIVATE_DATABASE)
        _anonymize()
    else:
        building.build(inventory, config, layout.DATABASE)
    inventory.remove_stale_tables()


def _anonymize() -> None:
    from flowfit.analysis.database import anonymity, building

    try:
        with building.creating(layout.DATABASE) as (connection, _):
            originals = anonymity.copy(layout.PRIVATE_DATABASE, connection, anonymity_key.load())
    finally:
        layout.PRIVATE_DATABASE.unlink()
    with files.replacing(layout.PSEUDONYMS) as draft, draft.open("w", encoding="utf-8") as file:
        spreadsheet.write(file, ["pseudonym", "original"], [True, True], sorted(originals.items()))
