"""`flowfit explain`: why the flows of one capture are slow, and what would make them faster."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from flowfit.base import files
from flowfit.base.errors import UsageError

if TYPE_CHECKING:
    import polars as pl

    from flowfit.analysis.fitting import Findings

MOST_FLOWS = 5


@click.command(short_help="Say what limits a capture's flows, and what would help.")
@click.argument("capture", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--flow",
    "chosen",
    metavar="FLOW",
    help="A port, ADDRESS:PORT or flow_id.  [default: the five largest bulk flows]",
)
@click.option(
    "--scenario",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Write the first flow's fitted path to this new file, for `simulate` or `lab`.",
)
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "json"]),
    default="text",
    show_default=True,
    help="How to print it.",
)
def explain(capture: Path, chosen: str | None, scenario: Path | None, form: str) -> None:
    """Say what limits a capture's flows, and what would make them faster."""
    from flowfit.analysis import fitting
    from flowfit.reports import explanation, words

    if scenario and scenario.exists():
        raise UsageError(f"{files.as_text(scenario)} exists; choose a new file for the scenario")
    findings = fitting.examine_capture(capture)
    flows = _choose(findings.profiles, chosen, files.as_text(capture))
    shown = [_with_tables(flow_id, findings) for flow_id in flows["flow_id"][:MOST_FLOWS]]
    if form == "json":
        click.echo(json.dumps(shown, indent=2, ensure_ascii=False))
    else:
        if findings.origin:
            click.echo(f"This is a {words.of_origin(findings.origin, 'capture')}.\n")
        click.echo("\n\n".join(map(explanation.of, shown)))
    if findings.warning:
        click.echo(f"partial: {files.as_text(capture)}: {findings.warning}", err=True)
    if (more := len(flows) - MOST_FLOWS) > 0:
        click.echo(f"\nand {more:,} more; choose with --flow, or use `flowfit analyze`", err=True)
    if scenario:
        _write_scenario(flows.row(0, named=True), scenario)


def _choose(flows: "pl.DataFrame", chosen: str | None, capture: str) -> "pl.DataFrame":
    import polars as pl

    flows = flows.sort("unique_bytes", "flow_id", descending=True)
    if flows.is_empty():
        raise UsageError(f"{capture}: no TCP flow in it carries data")
    if chosen is None:
        return flows.filter(pl.col("is_bulk") | (pl.int_range(pl.len()) == 0))
    names = [pl.col("flow_id"), pl.col("src_port"), pl.col("dst_port")]
    names += [pl.format("{}:{}", f"{end}_ip", f"{end}_port") for end in ("src", "dst")]
    bare = chosen.replace("[", "").replace("]", "")
    found = flows.filter(pl.any_horizontal(name.cast(pl.String) == bare for name in names))
    if found.is_empty():
        raise UsageError(f"{capture}: no flow with data has the port, end or flow_id `{chosen}`")
    return found


def _with_tables(flow_id: int, findings: "Findings") -> dict[str, Any]:
    """The flow's row, with its rows of the other tables under their names."""

    def rows(table: str) -> list[dict[str, Any]]:
        return findings.tables[table].filter(flow_id=flow_id).drop("flow_id").to_dicts()

    others = {table: rows(table) for table in ("limits", "fits", "predictions", "remedies")}
    return {"flow_id": flow_id, **rows("flows")[0], **others}


def _write_scenario(flow: dict[str, Any], path: Path) -> None:
    from flowfit.analysis.fitting import fitted_scenario, profile

    try:
        files.write_text(path, fitted_scenario.of(flow))
    except profile.NotApplicableError as reason:
        raise UsageError(f"no scenario was written, since {reason}") from None
    click.echo(f"\nThe fitted path is in {files.as_text(path)}.", err=True)
