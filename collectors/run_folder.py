"""The folder of one run of a scenario: its captures, its tables, and `truth.json`."""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from flowfit.base import files, paths
from flowfit.base.errors import UsageError

FORMAT = "flowfit-run"
FORMAT_VERSION = 1
TRUTH = paths.TRUTH
CAPTURES = ("sender.pcap", "middle.pcap", "receiver.pcap")
TABLES = ("transfers", "elements", "cwnd", "fates", "tcp_info")
_NAMES = (*CAPTURES, *(f"{table}.parquet" for table in TABLES), TRUTH)
_DRAFT = ".flowfit-draft"


class _Seeded(BaseModel):
    seed: int


class _Health(BaseModel):
    lateness_p99_s: float | None = None
    lateness_max_s: float | None = None
    spoiled: str | None = None


class _Truth(BaseModel):
    """The part of `truth.json` that goes into the database."""

    sizes: dict[str, int]
    run_id: int
    origin: Literal["simulated", "lab"]
    scenario: _Seeded
    kernel: str | None = None
    health: _Health = _Health()


def captures(folder: Path) -> list[Path]:
    return [folder / name for name in CAPTURES if (folder / name).exists()]


def read_truth(folder: Path) -> dict[str, Any] | None:
    """None if the folder holds no run."""
    try:
        truth = json.loads((folder / TRUTH).read_bytes())
    except (OSError, ValueError):
        return None
    return truth if isinstance(truth, dict) and truth.get("format") == FORMAT else None


def changed(folder: Path, truth: Mapping[str, Any]) -> str | None:
    """The first of a run's files that is gone, or has not the size that it was written with."""
    for name, size in truth["sizes"].items():
        if not (folder / name).is_file() or (folder / name).stat().st_size != size:
            return str(name)
    return None


def fault(folder: Path, truth: Mapping[str, Any]) -> str | None:
    """Why a run's truth cannot be used, if it cannot. Its tables may have been removed."""
    if truth.get("format_version") != FORMAT_VERSION:
        return "a later version of flowfit wrote it"
    try:
        sizes = _Truth.model_validate(truth, strict=True).sizes
    except ValidationError as error:
        return f"its `{'.'.join(map(str, error.errors()[0]['loc']))}` is missing or wrong"
    for path in (files.table_file(folder, table) for table in TABLES):
        if path.exists() and path.stat().st_size != sizes.get(path.name):
            return f"{path.name} was changed after the run"
    return None


def write_truth(folder: Path, facts: Mapping[str, Any]) -> None:
    heading = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "flowfit_version": version("flowfit"),
        "sizes": {path.name: path.stat().st_size for path in sorted(folder.iterdir())},
    }
    files.write_text(folder / TRUTH, json.dumps({**heading, **facts}, indent=2) + "\n")


@contextmanager
def filling(folder: Path) -> Iterator[Path]:
    """Yield an empty folder, whose files move into `folder` if the block succeeds.

    They may replace a simulated run, which its seed can make again, and nothing else.
    """
    with files.locked(folder):
        replaced = replaceable(folder)
        draft = folder / _DRAFT
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        try:
            yield draft
            # In this order, a kill never leaves a file that `truth.json` does not account for.
            for path in replaced:
                path.unlink()
            for path in sorted(draft.iterdir(), key=lambda path: path.name != TRUTH):
                path.replace(folder / path.name)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def replaceable(folder: Path) -> list[Path]:
    """The files that a new run would replace. It is an error if no simulation wrote one."""
    present = [folder / name for name in _NAMES if (folder / name).exists()]
    truth = read_truth(folder) or {}
    sizes = truth.get("sizes", {}) if truth.get("origin") == "simulated" else None
    for path in present:
        if sizes is None or (path.name != TRUTH and sizes.get(path.name) != path.stat().st_size):
            raise UsageError(
                f"{path} would be overwritten, and no simulation wrote it; choose another folder"
            )
    return present
