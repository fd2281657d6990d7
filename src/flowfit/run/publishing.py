"""Puts a product that a job has made in `intermediate/built/` where users look for it.

Snakemake deletes a job's outputs before it starts and after it fails. The published file is a
second name of the output, put in place by one rename, so the last good one is always there.
"""

import filecmp
import os
import shutil
import time
from pathlib import Path

from flowfit.base import files, keys
from flowfit.run import layout, ownership


def publish(product: Path) -> None:
    """In the current folder. Figures that only an earlier run had are removed."""
    results = Path()
    if product == layout.DATABASE:
        ownership.check_database(results)
        # Someone may have written to the old file. DuckDB would apply their log to the new one.
        Path(f"{product}.wal").unlink(missing_ok=True)
        _put(product)
        return
    old = ownership.load_record(results, product)
    new = {str(path): [keys.sha256(layout.BUILT / path)] for path in _files(results, product)}
    ownership.check_files(results, map(Path, new), old)
    # Until the end, each file is either version, and a kill must not make it look like the user's.
    both = {name: old.get(name, []) + new.get(name, []) for name in old | new}
    ownership.save_record(results, product, both)
    for name in new:
        _put(Path(name))
    for path in map(Path, old.keys() - new.keys()):
        if path.parent == product and ownership.is_recorded(results, path, old):
            path.unlink()
    ownership.save_record(results, product, new)


def request_missing(results: Path) -> None:
    """Have the job of each product run again if what it built is not what is published."""
    for product in layout.PRODUCTS:
        request = results / layout.REQUESTS / product
        if not request.exists() or not _is_published(results, product):
            # Snakemake goes by a small file's content, and not by its time.
            files.write_text(request, f"{time.time_ns()}\n")


def _is_published(results: Path, product: Path) -> bool:
    """True also if nothing is built, since its job then runs anyway."""
    return all(
        (results / path).is_file() and filecmp.cmp(results / layout.BUILT / path, results / path)
        for path in _files(results, product)
    )


def _files(results: Path, product: Path) -> list[Path]:
    built = results / layout.BUILT / product
    if built.is_dir():
        return [product / path.name for path in sorted(built.glob("[!.]*"))]
    return [product] if built.exists() else []


def _put(path: Path) -> None:
    with files.replacing(path) as draft:
        try:
            os.link(layout.BUILT / path, draft)
        except OSError:
            # Some file systems have no hard links.
            shutil.copyfile(layout.BUILT / path, draft)
