"""The engine's tables of one capture, outside the workflow."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from flowfit import _engine
from flowfit.base import files
from flowfit.base.errors import NoUsableInputError


@dataclass(frozen=True)
class Extracted:
    folder: Path
    #: As in `inputs.path`.
    name: str
    #: What is wrong, if only a part of the capture was readable.
    damage: str | None

    def file_of(self, table: str) -> Path:
        return files.table_file(self.folder, table)

    def files_of(self, table: str) -> list[Path]:
        """In the form of `store.Tables.files_of`."""
        return [self.file_of(table)]


@contextmanager
def extracted(capture: Path, packets: bool = False) -> Iterator[Extracted]:
    """In a temporary folder. Raises NoUsableInputError."""
    with tempfile.TemporaryDirectory(prefix="flowfit-") as scratch:
        folder, named = Path(scratch), [(files.as_text(files.absolute(capture)), capture)]
        [(name, status, message)], _ = _engine.extract(named, folder, packets, False, lambda _: 0)
        if status == "rejected":
            raise NoUsableInputError([(name, message)])
        yield Extracted(folder, name, message if status == "partial" else None)
