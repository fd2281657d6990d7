"""`flowfit extract`: the per-packet step by itself."""

import os
import sys
from collections.abc import Hashable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from flowfit import _engine
from flowfit.base import files, units
from flowfit.base.errors import FlowfitError, ForeignFileError, NoUsableInputError, UsageError
from flowfit.base.progress import progress_bar
from flowfit.cli.shared import (
    cores_option,
    exit_with_problems,
    output_option,
    packets_option,
    rotated_option,
)

if TYPE_CHECKING:
    from flowfit.collectors.files import Found


@click.command(short_help="Turn captures into Parquet tables.")
@click.argument(
    "captures",
    nargs=-1,
    required=True,
    metavar="CAPTURE...",
    type=click.Path(exists=True, readable=False, allow_dash=True, path_type=Path),
)
@output_option
@rotated_option
@packets_option
@cores_option()
def extract(
    captures: tuple[Path, ...], output: Path, rotated: bool, packets: bool, cores: int | None
) -> None:
    """Turn captures into Parquet tables, with no workflow and no database.

    A CAPTURE may be a ZIP or tar archive of captures. Use - to read standard input.
    """
    from flowfit.collectors import rotation
    from flowfit.collectors.files import identity
    from flowfit.collectors.members import Captures

    # As in the workflow, a file that has several names counts once, under the first.
    by_file: dict[Hashable, Path] = {}
    for capture in captures:
        by_file.setdefault(identity(capture), capture)
    inputs = [_found(capture) for capture in by_file.values()]
    size = sum(file.path.stat().st_size for file in inputs if not file.is_standard_input)
    found = Captures.among(
        rotation.of_files(inputs) if rotated else ([file] for file in inputs), rotated
    )
    with files.locked(output), progress_bar() as show:
        _claim(output)
        try:
            outcomes, (frames, connections) = found.extract(
                output,
                packets,
                even_if_unusable=False,
                progress=lambda read: show("reading", read, size),
                evidence=False,
                cores=cores,
            )
        except OSError as error:
            raise FlowfitError(f"{output}: the tables cannot be written: {error}") from error
    if all(status in ("rejected", "ignored") for _, status, _ in outcomes):
        outcomes.sort(key=lambda outcome: outcome[1] == "ignored")
        raise NoUsableInputError([(path, message) for path, _, message in outcomes])
    click.echo(f"{units.count(frames, 'frame')}, {units.count(connections, 'TCP connection')}")
    click.echo(f"  tables  {files.as_text(output)}")
    exit_with_problems(outcomes)


def _claim(output: Path) -> None:
    """Check that only flowfit's own tables would be replaced, and clear up after a kill."""
    tables = {files.table_file(output, name): name for name, *_ in _engine.table_definitions()}
    for path, name in tables.items():
        if os.path.lexists(path) and not (path.is_file() and _engine.table_in(path) == name):
            raise ForeignFileError(files.as_text(path))
    files.remove_drafts(output, lambda name: output / name in tables)


def _found(capture: Path) -> "Found":
    from flowfit.collectors.files import STANDARD_INPUT, Found, as_given

    if capture == STANDARD_INPUT:
        if sys.stdin.isatty():
            raise UsageError("standard input is a terminal; pipe a capture into it")
        return Found(STANDARD_INPUT, "capture")
    if capture.is_dir():
        raise UsageError(f"{capture} is a folder; name its files, or use `flowfit analyze`")
    return as_given(capture)
