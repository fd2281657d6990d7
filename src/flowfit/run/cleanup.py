"""Removes what flowfit made and no longer needs."""

import re
from pathlib import Path

from flowfit.base import files
from flowfit.run import bundles, layout
from flowfit.run.inventory import Inventory

#: What the first release kept in `intermediate/`, and later ones do not.
_RETIRED = (layout.BUNDLES.name, "tor/shelves", "tor/collected", "fitted/*.parquet")


def after_a_kill(results: Path, figure_files: re.Pattern[str]) -> None:
    """Drafts and copies. For the holder of the folder's lock."""
    files.remove_drafts(results, lambda name: Path(name) in layout.PRODUCTS)
    files.remove_drafts(results / layout.FIGURES, figure_files.fullmatch)
    working = results / layout.INTERMEDIATE
    files.remove_drafts(working, lambda name: layout.INTERMEDIATE / name in layout.WORKING)
    for folder in (layout.BUILT, layout.MANIFESTS, layout.RECORDS):
        files.remove_drafts(results / folder, bool)
    files.remove(results / layout.FETCHED)


def stale_bundles(inventory: Inventory) -> None:
    """The tables of inputs that have changed or gone, in the current folder."""
    current = {*inventory.captures, *inventory.tor}
    folders = (layout.MANIFESTS, layout.CAPTURES, layout.FITTED, layout.TOR_PARSED)
    for folder in (*folders, *layout.LOGS.glob("*/")):
        for path in list(folder.glob("*")):
            if bundles.KEY.fullmatch(path.stem) and path.stem not in current:
                files.remove(path)
    retired = [path for names in _RETIRED for path in layout.INTERMEDIATE.glob(names)]
    numbered = [p for p in layout.FITTED.glob("*") if p.name.isdigit() and p.name not in current]
    for path in (*retired, *numbered):
        files.remove(path)
