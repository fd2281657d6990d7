"""What the commands say of Tor's files: `flowfit explain`, `tor expect` and `tor what-if`."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from flowfit.base import files
from flowfit.base.errors import UsageError
from flowfit.cli.shared import exit_with_problems, format_option, validated, warn

if TYPE_CHECKING:
    from flowfit.collectors.files import Found
    from flowfit.reports.content import Block
    from flowfit.reports.source import Source

Options = Mapping[str, object]

_FLAGS = {"sizes_bytes": "--size-bytes"}
#: The options that only the model of a consensus reads.
_OF_LOAD = ("busy_circuits", "rtt_s", "exit_port")
_SHARED_OPTIONS = [
    click.argument(
        "inputs", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path)
    ),
    click.option(
        "--size-bytes",
        "sizes_bytes",
        type=float,
        multiple=True,
        metavar="N",
        help="A file's size. It can be repeated.  [default: 50 KiB, 1 MiB and 5 MiB]",
    ),
    click.option(
        "--busy-circuits",
        multiple=True,
        metavar="N",
        help="The load: how many downloads are active at once in the whole"
        " network. It can be repeated.  [default: 0.1, 1 and 5 for each"
        " relay]",
    ),
    click.option(
        "--rtt-s",
        metavar="S",
        help="The median RTT of a circuit of three relays.  [default: that of the downloads, or "
        "0.4]",
    ),
    click.option(
        "--exit-port", metavar="PORT", help="The port that exits must allow.  [default: 443]"
    ),
    format_option,
]
within_option = click.option(
    "--consensus-within-h",
    metavar="H",
    help="Match a Tor download only with a consensus from within this many hours.  [default: 48]",
)


def _shared_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_SHARED_OPTIONS):
        command = option(command)
    return command


@click.command(short_help="Say how long a download should take.")
@click.option(
    "--test-from",
    metavar="DAY",
    help="Test on the downloads from this day on.  [default: the last 30%]",
)
@within_option
@_shared_options
def expect(inputs: tuple[Path, ...], form: str, **options: Any) -> None:
    """Say how long a download through Tor should take, by its size.

    Given timed downloads, it forecasts from the earlier ones and tests that on the later ones.
    Given a consensus, it models the times from the relays' load. FILE may be a folder.
    """
    from flowfit.reports import tor_commands

    with examined(files_in(inputs), options, "tor expect") as source:
        if not (blocks := list(tor_commands.expected(source))):
            raise UsageError(
                "there is nothing to forecast from: give a whole consensus, or about 30 finished"
                " downloads of one size by one client"
                + ", with 20 before `--test-from`"
                * bool(options["test_from"])
            )
        if not source.count("load_forecasts"):
            given = (key.replace("_", "-") for key in _OF_LOAD if options[key])
            warn(f"--{flag} has no effect without a consensus" for flag in given)
        show(source, form, blocks, ["download_forecasts", "load_forecasts"])


@click.command("what-if", short_help="Say what a change to the network would bring.")
@click.option("--drop", multiple=True, metavar="RELAYS", help="Remove these relays.")
@click.option(
    "--add",
    type=(int, float, click.Choice(["guard", "middle", "exit"])),
    multiple=True,
    metavar="COUNT RATE_BPS KIND",
    help="Add relays of this capacity. KIND is guard, middle or exit.",
)
@click.option(
    "--reweight",
    nargs=2,
    multiple=True,
    metavar="RELAYS FACTOR",
    help="Pick these relays FACTOR times as often. Their capacities do not change.",
)
@click.option("--path-length", metavar="N", help="Relays in a path.  [default: 3]")
@click.option(
    "--selection",
    type=click.Choice(["uniform", "weighted", "paper", "today"]),
    help="How to pick relays: all equally often, by bandwidth, by Tor's 2007"
    " rule as in Pries et al. (paper), or by Tor's current rule (today).",
)
@click.option(
    "--congestion-control/--fixed-windows",
    default=None,
    help="Use this flow control.  [default: as the consensus says]",
)
@click.option("--conflux", is_flag=True, help="Spread each download over two circuits.")
@_shared_options
def what_if(inputs: tuple[Path, ...], form: str, **options: Any) -> None:
    """Say what a change would bring to the latest consensus, under the same load.

    FILE is a consensus with any descriptors, a list of relays, or a folder. RELAYS is
    `slowest:30%`, `fastest:10`, `flag:Exit`, `not:Stable`, a fingerprint or a nickname. The first
    three options can be repeated, and all that are given make one change.
    """
    from flowfit.analysis.tor.settings import Change
    from flowfit.reports.sections import tor_what_ifs

    given = {key: options.pop(key) for key in Change.model_fields}
    # `--fixed-windows` is a change, though it is False.
    if given["congestion_control"] is None and not any(given.values()):
        raise UsageError("name a change, such as `--drop slowest:30%` or `--path-length 4`")
    added = [dict(zip(("count", "rate_bps", "kind"), each, strict=True)) for each in given["add"]]
    change = validated(
        given | {"add": added, "reweight": dict(given["reweight"])}, Change, "tor what-if"
    )
    with examined(files_in(inputs), options | {"what_if": [change]}, "tor what-if") as source:
        show(source, form, tor_what_ifs.blocks(source), ["what_ifs"])


def explain(
    found: Sequence["Found"],
    options: Options,
    chosen: str | None,
    fits: bool,
    html: Path | None,
    form: str,
) -> None:
    """`chosen` is a download's number."""
    from flowfit.reports import compose, tor_commands
    from flowfit.reports.sections import tor_downloads

    with examined(found, options, "explain") as source:
        download_id = int(chosen) if chosen and chosen.isdecimal() and len(chosen) < 18 else 0
        if chosen is None:
            blocks = list(tor_commands.explained(source, fits))
        elif not (blocks := list(tor_downloads.single(source, download_id))):
            raise UsageError(f"no download has the download_id `{chosen}`")
        if not blocks:
            raise UsageError("relay descriptors cannot be used without a consensus; give one too")
        if html:
            files.write_text(html, compose.as_html(source, []))
        downloads = "downloads join download_diagnoses using (download_id)"
        if chosen:
            tables = {"downloads": f"{downloads} where download_id = {download_id}"}
        else:
            others = ("download_percentiles", "relay_rtts", "consensuses", "relay_bottlenecks")
            tables = {"downloads": downloads} | {name: name for name in others}
        show(source, form, blocks, tables)
        if html:
            click.echo(f"\nThe page is in {files.as_text(html)}.", err=True)


@contextmanager
def examined(
    found: Sequence["Found"], options: Options, command: str, is_modelled: bool = True
) -> Iterator["Source"]:
    """Once the block is over, it names the files that were damaged or of no use."""
    from flowfit.analysis.tor import examined
    from flowfit.reports.source import Source
    from flowfit.workflow.schema import Config
    from flowfit.workflow.settings.tor import Tor

    settings = validated(options, Tor, command, _FLAGS)
    if not found:
        raise UsageError(f"{command}: found no Tor data, such as a consensus or timed downloads")
    config = Config(tor=settings).as_json()
    with examined.database(found, settings, config, is_modelled) as database:
        database.execute("set TimeZone = 'UTC'")
        inputs = database.sql("select path, status, message from inputs order by path").fetchall()
        yield Source(database)
    exit_with_problems(inputs)


def show(
    source: "Source",
    form: str,
    blocks: Iterable["Block"],
    tables: Iterable[str] | Mapping[str, str],
) -> None:
    """JSON has the rows of the `tables`, each of which may stand for a query."""
    import polars as pl

    from flowfit.reports import plain

    if form == "text":
        click.echo(plain.of(blocks))
        return
    queries = tables if isinstance(tables, Mapping) else {name: name for name in tables}
    frames = {
        name: pl.DataFrame(source.connection.sql(f"from {sql} order by all"))
        for name, sql in queries.items()
    }
    rows = {name: json.loads(frame.write_json()) for name, frame in frames.items()}
    click.echo(json.dumps(rows, indent=2, ensure_ascii=False))


def files_in(inputs: Iterable[Path]) -> list["Found"]:
    """All but the captures, with those that are of no use."""
    from flowfit.collectors.files import CAPTURE_KINDS, discover

    return [file for file in discover(inputs) if file.kind not in CAPTURE_KINDS]
