"""`flowfit extract`: the per-packet step by itself."""

import os
import sys
from pathlib import Path

import click

from flowfit import _engine
from flowfit.base import files, units
from flowfit.base.errors import FlowfitError, ForeignFileError, NoUsableInputError, UsageError
from flowfit.base.progress import progress_bar
from flowfit.cli.shared import exit_with_problems, output_option, packets_option, rotated_option

STANDARD_INPUT = "-"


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
def extract(captures: tuple[Path, ...], output: Path, rotated: bool, packets: bool) -> None:
    """Turn captures into Parquet tables, with no workflow and no database.

    A CAPTURE of - is read from standard input.
    """
    # As in the workflow, a file that has several names counts once, under the first.
    by_file: dict[str, Path] = {}
    for capture in captures:
        by_file.setdefault(os.path.realpath(capture), capture)
    inputs = [_named(capture) for capture in by_file.values()]
    size = sum(path.stat().st_size for _, path in inputs if path)
    with files.locked(output), progress_bar() as show:
        _claim(output)
        try:
            outcomes, (frames, connections) = _engine.extract(
                _series(inputs) if rotated else inputs,
                output,
                packets,
                even_if_unusable=False,
                progress=lambda read: show("reading", read, size),
                evidence=False,
            )
        except OSError as error:
            raise FlowfitError(f"{output}: the tables cannot be written: {error}") from error
    if all(status == "rejected" for _, status, _ in outcomes):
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


def _series(inputs: list[tuple[str, Path | None]]) -> list[list[tuple[str, Path | None]]]:
    from flowfit.collectors import rotation
    from flowfit.collectors.files import Found

    if not all(path and path.is_file() for _, path in inputs):
        raise UsageError("--rotated reads files, not pipes")
    paths = [files.absolute(path) for _, path in inputs if path]
    found = [Found(path, first_time_ns=_engine.first_time_ns(path)) for path in paths]
    return [[(file.name, file.path) for file in series] for series in rotation.series(found)]


def _named(capture: Path) -> tuple[str, Path | None]:
    if str(capture) == STANDARD_INPUT:
        if sys.stdin.isatty():
            raise UsageError("standard input is a terminal; pipe a capture into it")
        return STANDARD_INPUT, None
    if capture.is_dir():
        raise UsageError(f"{capture} is a folder; name its files, or use `flowfit analyze`")
    return files.as_text(files.absolute(capture)), capture
