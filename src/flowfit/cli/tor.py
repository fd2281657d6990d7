"""`flowfit tor`: the collectors of Tor's data, beside the commands of `tor_answers`."""

import os
import shlex
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar, get_args

import click

from flowfit.base import files, units
from flowfit.base.errors import SOME_REJECTED, UsageError
from flowfit.base.progress import progress_bar
from flowfit.cli import tor_answers
from flowfit.cli.results_summary import summarize
from flowfit.cli.shared import validated
from flowfit.collectors.tor.kinds import Collection

Command = TypeVar("Command", bound=Callable[..., Any])
_DAY = click.DateTime(["%Y-%m-%d"])


def _folder_option(default: str, words: str) -> Callable[[Command], Command]:
    kind = click.Path(path_type=Path, file_okay=False)
    return click.option(
        "-o", "--output", type=kind, default=default, show_default=True, metavar="DIR", help=words
    )


@click.group()
def tor() -> None:
    """Collect Tor's data, and ask what to expect of it."""


tor.add_command(tor_answers.expect)
tor.add_command(tor_answers.what_if)


@tor.command(short_help="Download days of data from CollecTor, Tor's archive.")
@click.argument("first_day", type=_DAY, metavar="FIRST_DAY")
@click.argument("last_day", type=_DAY, metavar="[LAST_DAY]", required=False)
@click.option(
    "-k",
    "--kind",
    "kinds",
    type=click.Choice(get_args(Collection)),
    multiple=True,
    help="What to download. It can be repeated.  [default: consensuses]",
)
@_folder_option("data/tor", "The folder for the files, laid out as on CollecTor.")
@click.option(
    "--url",
    metavar="URL",
    help="CollecTor or a mirror.  [default: https://collector.torproject.org]",
)
@click.option(
    "--timeout-s",
    metavar="S",
    help="Abandon an attempt after this long with no data.  [default: 60]",
)
@click.option(
    "--retries",
    metavar="N",
    help="How often to retry when attempts bring no new data.  [default: 5]",
)
def fetch(first_day: datetime, last_day: datetime | None, output: Path, **options: Any) -> None:
    """Download days, given as YYYY-MM-DD in UTC, from the Tor Project's CollecTor.

    Files that are already there are not downloaded again, and one that broke off is resumed.
    Days that CollecTor does not have are named, and the exit status is then 3.
    """
    from flowfit.collectors.tor import collector
    from flowfit.collectors.tor.settings import Fetch

    if last_day and last_day < first_day:
        raise UsageError("LAST_DAY is before FIRST_DAY")
    days = {"first_day": first_day.date(), "last_day": last_day and last_day.date()}
    settings = validated(options | days | {"cache": output}, Fetch, "tor fetch")
    with progress_bar() as show:
        fetched = collector.fetch(settings, show)
    size = units.size(sum(path.stat().st_size for path in fetched.downloaded))
    cached = len(fetched.paths) - len(fetched.downloaded)
    downloaded = units.count(len(fetched.downloaded), "file")
    click.echo(f"Downloaded {downloaded} ({size}); {cached:,} in the cache already.")
    _suggest_analysis(output)
    for gap in fetched.gaps:
        click.echo(f"{'partial' if gap.file else 'missing'}: {gap}", err=True)
    if not all(gap.file for gap in fetched.gaps):
        raise click.exceptions.Exit(SOME_REJECTED)


@tor.command()
@click.argument("address", default="9051")
@_folder_option("data/tor", "Where the documents go.")
def control(address: str, output: Path) -> None:
    """Save the consensus and descriptors that a running tor holds.

    ADDRESS is its control port (9051 by default), HOST:PORT, [IPV6]:PORT, or the path of its
    control socket. If tor wants a password, set FLOWFIT_TOR_PASSWORD.
    """
    from flowfit.collectors.tor import control as port

    with port.connected(address, os.environ.get(port.PASSWORD_VARIABLE)) as controller:
        saved = port.save_directory(controller, output)
    click.echo("\n".join(["Saved:", *(f"  {files.as_text(path)}" for path in saved)]))
    _suggest_analysis(output)


@tor.command(short_help="Time downloads in a private Tor network.")
@click.argument("scenario", type=click.Path(path_type=Path), required=False)
@_folder_option("tor-lab", "A new or empty folder for the recording.")
@click.option("--no-report", is_flag=True, help="Stop at the database.")
def lab(scenario: Path | None, output: Path, no_report: bool) -> None:
    """Time downloads in a private network of real tor processes, and test the model on them.

    SCENARIO is a YAML file with the relays' rates and the circuits. Without one, ten relays and
    32 circuits take four minutes. The network reaches nothing outside itself.
    """
    from flowfit.base import yaml_files
    from flowfit.collectors.tor import lab as private
    from flowfit.collectors.tor.settings import Lab
    from flowfit.run import runner
    from flowfit.workflow.schema import Config
    from flowfit.workflow.settings.studies import Studies

    settings = yaml_files.load(scenario, Lab) if scenario else Lab()
    if output.exists() and any(output.iterdir()):
        raise UsageError(
            f"{files.as_text(output)}: the folder is not empty; choose another with -o"
        )
    folder, results = files.absolute(output), output / "results"
    with progress_bar() as show:
        private.run(settings, folder, show)
    click.echo(f"Recorded in {files.as_text(output)}.")
    if disturbed := private.disturbed(folder):
        count = units.count(disturbed, "download")
        click.echo(f"The machine was too busy to time {count} well; try it when idle.", err=True)
    config = Config(inputs=[*private.documents(folder)], studies=Studies(run=["tor"]))
    runner.run(config, results, report=not no_report)
    _show_fit(results)
    summarize(results, changed=True, report=not no_report)


def _suggest_analysis(folder: Path) -> None:
    click.echo(f"Next: flowfit analyze {shlex.quote(files.as_text(folder))}")


def _show_fit(folder: Path) -> None:
    from flowfit.base import results
    from flowfit.run import layout

    with results.connect(folder / layout.DATABASE) as connection:
        (failed,) = connection.sql("select count(error) from downloads").fetchall()[0]
        fits = connection.sql(
            """select downloads, factor, median_error, max_error from download_fits
            where basis = 'limit' and model = 'bottleneck' and client = 'lab'
            order by downloads desc limit 1"""
        ).fetchall()
    if failed:
        click.echo(f"{units.count(failed, 'download')} failed; see the downloads table.", err=True)
    for count, *shares in fits:
        factor, median, worst = map(units.percent, shares)
        click.echo(
            f"{count} circuits ran at {factor} of their slowest relay's rate. Predicting each from"
            f" the other circuits, the slowest-relay model is off by {median} in the median and"
            f" {worst} at most."
        )
