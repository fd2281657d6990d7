"""Options and messages that several commands have."""

import functools
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from flowfit.base.errors import SOME_REJECTED, UsageError
from flowfit.run import layout

if TYPE_CHECKING:
    from flowfit.base.sections import Section

Command = TypeVar("Command", bound=Callable[..., Any])
Settings = TypeVar("Settings", bound="Section")

MOST_PROBLEMS_SHOWN = 10

output_option = click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path, file_okay=False),
    default=layout.DEFAULT_RESULTS,
    show_default=True,
    metavar="DIR",
    help="The folder for the results.",
)
rotated_option = click.option(
    "--rotated", is_flag=True, help="Read files that tcpdump or dumpcap rotated as one capture."
)
results_option = click.option(
    "--results",
    "folder",
    type=click.Path(path_type=Path),
    default=layout.DEFAULT_RESULTS,
    show_default=True,
    metavar="DIR",
    help="The results folder.",
)
format_option = click.option(
    "--format",
    "form",
    type=click.Choice(["text", "json"]),
    default="text",
    show_default=True,
    help="How to print it.",
)
packets_option = click.option(
    "--packets", is_flag=True, help="Also write a table of every packet's headers."
)


def cores_option(
    words: str = "How many cores to use.  [default: all]",
) -> Callable[[Command], Command]:
    return click.option("-c", "--cores", type=click.IntRange(min=1), metavar="N", help=words)


#: The flag for each key of the config's `traffic`.
_TRAFFIC_FLAGS = {"hosts": "--host", "ports": "--port", "since": "--since", "until": "--until"}
_TRAFFIC_HELP = {
    "hosts": ("SUBNET", "Only connections with an end at this address or in this subnet."),
    "ports": ("PORT", "Only connections with this port, or one in a range such as 8000-8100."),
    "since": (
        "TIME",
        "Only connections that are open at or after this time: seconds from the capture's start,"
        " or a date and time in UTC such as 2026-03-01T14:30.",
    ),
    "until": ("TIME", "Only connections that start before this time."),
}


def traffic_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command `traffic`, which is None if all of it is wanted."""

    @functools.wraps(command)
    def with_traffic(**options: Any) -> None:
        given = {key: options.pop(key) for key in _TRAFFIC_FLAGS}
        traffic = None
        if any(value not in (None, ()) for value in given.values()):
            from flowfit.analysis.traffic import Traffic

            traffic = validated(given, Traffic, command.__name__, _TRAFFIC_FLAGS)
        command(traffic=traffic, **options)

    decorated: Callable[..., None] = with_traffic
    for key, (metavar, words) in reversed(_TRAFFIC_HELP.items()):
        is_list = key.endswith("s")
        words += " It can be repeated." * is_list
        option = click.option(
            _TRAFFIC_FLAGS[key], key, multiple=is_list, metavar=metavar, help=words
        )
        decorated = option(decorated)
    return decorated


def scenario_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command `scenario_file`, `output`, `seed` and `keep`."""
    seeds = click.IntRange(0, 2**63 - 1)
    keep = click.option(
        "--keep",
        type=click.Choice(["summaries", "cwnd", "captures"]),
        default="captures",
        show_default=True,
        help="What to write. Each includes the one before it.",
    )
    seed = click.option("--seed", type=seeds, metavar="N", help="Replaces the scenario's seed.")
    scenario = click.argument("scenario_file", metavar="SCENARIO", type=click.Path(path_type=Path))
    return scenario(output_option(seed(keep(command))))


def validated(
    options: Mapping[str, object],
    model: type[Settings],
    command: str,
    flags: Mapping[str, str] | None = None,
) -> Settings:
    """Options that are also keys of a config, checked as those are. A mistake names its flag,
    which `flags` has if it is not the key."""
    from flowfit.base import yaml_files

    given = {key: value for key, value in options.items() if value not in (None, "", ())}
    try:
        return yaml_files.validate(given, model, command)
    except UsageError as error:
        message = str(error)
        for key in options:
            flag = (flags or {}).get(key, f"--{key.replace('_', '-')}")
            message = re.sub(rf"`{key}(\[\d+\])?`", f"`{flag}`", message)
        raise UsageError(message) from error


def exit_with_problems(inputs: Sequence[tuple[str, str, str | None]]) -> None:
    """Name each input that is partial or rejected, and exit with 3 if any is rejected."""
    problems = [row for status in ("rejected", "partial") for row in inputs if row[1] == status]
    for path, status, message in problems[:MOST_PROBLEMS_SHOWN]:
        click.echo(f"{status}: {path}: {message}", err=True)
    if (more := len(problems) - MOST_PROBLEMS_SHOWN) > 0:
        click.echo(f"and {more:,} more; see the inputs table", err=True)
    if any(status == "rejected" for _, status, _ in problems):
        raise click.exceptions.Exit(SOME_REJECTED)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        click.echo(f"warning: {warning}", err=True)
