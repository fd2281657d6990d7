"""Gathers all tables into the database, and publishes it."""

import json
from pathlib import Path

from flowfit.analysis.database import building
from flowfit.base import files, spreadsheet
from flowfit.run import anonymity_key, bundles, cleanup, layout, publishing
from flowfit.run.inventory import Inventory


def main(*more_folders: str) -> None:
    inventory, built = Inventory.load(), layout.BUILT / layout.DATABASE
    tables, config = inventory.tables(map(Path, more_folders)), layout.CONFIG.read_text("utf-8")
    given = (path for path in inventory.manifests if bundles.KEY.fullmatch(path.stem))
    changed = [f.name for path in given for f in bundles.load(path).files if f.has_changed()]
    if json.loads(config)["anonymize"]:
        building.build(tables, config, layout.PRIVATE_DATABASE, changed)
        _anonymize(config, built)
    else:
        building.build(tables, config, built, changed)
    publishing.publish(layout.DATABASE)
    cleanup.stale_bundles(inventory)


def _anonymize(config: str, built: Path) -> None:
    from flowfit.analysis.database import anonymity
    from flowfit.workflow.schema import Config

    key, settings = anonymity_key.load(), Config.model_validate(json.loads(config))
    shareable = settings.as_shareable_json(lambda path: anonymity.file_name(path, key))
    try:
        with building.creating(built) as (connection, _):
            originals = anonymity.copy(layout.PRIVATE_DATABASE, connection, key, shareable)
    finally:
        layout.PRIVATE_DATABASE.unlink()
    with files.replacing(layout.PSEUDONYMS) as draft, draft.open("w", encoding="utf-8") as file:
        spreadsheet.write(file, ["pseudonym", "original"], [True, True], sorted(originals.items()))
