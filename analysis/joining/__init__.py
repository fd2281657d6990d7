"""Finds the same transfer in several captures, and compares them. See docs/joining.md.

A view is one connection at one capture point. `candidates` pairs the views that may be of one
transfer, `comparison` has the engine match their packets, and `transfers` says which view stands
for each transfer. What the diagnosis takes from all that is in `joined`.
"""

from collections.abc import Sequence
from pathlib import Path

from flowfit.analysis import store
from flowfit.analysis.joining import candidates, comparison, transfers, views
from flowfit.analysis.measured import FilesOf
from flowfit.base import files
from flowfit.collectors.files import Found


def join(
    files_of: FilesOf,
    inputs: Sequence[Sequence[Sequence[Found]]],
    folder: Path,
    rotated: bool = False,
) -> None:
    """From the engine's tables, write those of the legs and `viewpoints` to a folder.

    `inputs` are the files that were extracted, in bundles of series as `Captures.among` takes them.
    """
    shared = candidates.shared_landmarks(files_of)
    known = views.of(files_of, shared)
    pairs = candidates.pairs(shared, known.connections)
    del shared
    folder.mkdir(parents=True, exist_ok=True)
    with files.scratch_beside(folder) as scratch:
        compared = comparison.compare(pairs, known, comparison.Inputs(inputs, rotated), scratch)
        for name, rows in compared.tables.items():
            store.write(rows, files.table_file(folder, name))
    viewpoints = transfers.viewpoints(known, compared.links, compared.tables["legs"])
    store.write(viewpoints, files.table_file(folder, "viewpoints"))
