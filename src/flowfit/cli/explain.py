"""`flowfit explain`: why the connections in some captures are slow, and what would help."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from flowfit.analysis import MOST_SHOWN
from flowfit.base import files, startup
from flowfit.base.errors import UsageError
from flowfit.base.progress import progress_bar
from flowfit.cli import tor_answers
from flowfit.cli.shared import cores_option, format_option, rotated_option, traffic_options

if TYPE_CHECKING:
    import polars as pl

    from flowfit.analysis.examination import Examination, Listing
    from flowfit.analysis.extraction import Extracted
    from flowfit.analysis.findings import Findings
    from flowfit.analysis.traffic import Traffic
    from flowfit.collectors.files import Found
    from flowfit.reports.legs import Route

_NEEDS_CONSENSUS = (
    "Of Tor's files, only a consensus is used together with a capture. To explain Tor downloads,"
    " leave out the capture."
)


@click.command(short_help="Say why connections or Tor downloads are slow, and what would help.")
@click.argument(
    "captures",
    metavar="CAPTURE...",
    nargs=-1,
    required=True,
    type=click.Path(path_type=Path),
)
@click.option(
    "--flow",
    "chosen",
    metavar="FLOW",
    help="Show only this port, ADDRESS:PORT, flow_id or Tor download_id."
    "  [default: the five connections that took longest, not counting"
    " idle clients; in JSON, the five largest bulk flows]",
)
@click.option(
    "--fits", is_flag=True, help="Also print the fitted parameters and each model's prediction."
)
@click.option(
    "--scenario",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Write a scenario that imitates the largest flow's path to this new"
    " file, to run with `simulate` or `lab`.",
)
@click.option(
    "--html",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Write the report's page for each connection that is shown, with plots, to this new file.",
)
@traffic_options
@rotated_option
@cores_option()
@tor_answers.within_option
@format_option
def explain(
    captures: tuple[Path, ...],
    chosen: str | None,
    fits: bool,
    scenario: Path | None,
    html: Path | None,
    traffic: "Traffic | None",
    rotated: bool,
    cores: int | None,
    consensus_within_h: str | None,
    form: str,
) -> None:
    """Say where the time of a capture's connections went, and what would make them faster.

    CAPTURE may be an archive, or a file in one, as in traces.zip/client.pcap. Given captures of one
    transfer from several points, it also says between which two points each fault lies.

    Given Tor download measurements (OnionPerf or Torperf) or a folder of them, it says why the
    downloads were slow. Given a capture and a consensus (Tor's hourly list of relays), it names the
    relays that the connections go to.
    """
    for path, purpose in ((scenario, "scenario"), (html, "page")):
        if path and path.exists():
            raise UsageError(f"{files.as_text(path)} exists; choose a new file for the {purpose}")
    captures, tors = _sorted_out(captures)
    options = {"consensus_within_h": consensus_within_h}
    if not captures:
        if scenario or traffic or rotated:
            raise UsageError(
                "--scenario, --rotated, --host, --port, --since and --until need a capture"
            )
        tor_answers.explain(tors, options, chosen, fits, html, form)
        return

    with _extracted(captures, rotated, cores) as extracted:
        from flowfit.analysis.examination import Listing

        asked = _Asked(captures, chosen, fits, scenario, html, form)
        _explain(Listing.read(extracted, traffic), asked, tors, options)


class _Asked(NamedTuple):
    captures: tuple[Path, ...]
    chosen: str | None
    fits: bool
    scenario: Path | None
    html: Path | None
    form: str


@contextmanager
def _extracted(
    captures: tuple[Path, ...], rotated: bool, cores: int | None
) -> Iterator["Extracted"]:
    from flowfit.analysis import extraction

    startup.keep_sums_exact()
    with ExitStack() as stack:
        with progress_bar() as show:

            def meanwhile(read: int, size: int) -> None:
                import_module("flowfit.analysis.overview")
                show("reading", read, size)

            extracted = stack.enter_context(
                extraction.extracted(
                    *captures,
                    rotated=rotated,
                    most_members=extraction.MOST_POINTS,
                    cores=cores,
                    progress=meanwhile,
                )
            )
        yield extracted


def _sorted_out(paths: tuple[Path, ...]) -> tuple[tuple[Path, ...], list["Found"]]:
    """Those that may be captures, and Tor's files. A pipe can be read only once."""
    from flowfit.collectors.files import CAPTURE_KINDS, identify

    captures, tors = [], []
    for path in paths:
        if path.is_dir():
            found = tor_answers.files_in([path])
            if not any(file.kind for file in found):
                raise UsageError(
                    f"{files.as_text(path)} is a folder with no Tor files; name the captures in it,"
                    " or use `flowfit analyze` for a folder of captures"
                )
            tors += found
        elif path.is_file() and (file := identify(path, True)).kind not in (None, *CAPTURE_KINDS):
            tors.append(file)
        else:
            captures.append(path)
    return tuple(captures), tors


def _explain(
    listing: "Listing", asked: _Asked, tors: list["Found"], options: dict[str, str | None]
) -> None:
    from flowfit.analysis import overview
    from flowfit.analysis.examination import Examination
    from flowfit.reports import explanation

    captures, chosen, fits, scenario, html, form = asked
    name, is_json = ", ".join(map(files.as_text, captures)), form == "json"
    flows = _choose(listing, chosen, name)
    has_none = flows.is_empty() and (
        is_json or scenario or html or listing.tables["connections"].is_empty()
    )
    labels = _labels(listing.tables)
    gaps = "\n".join(
        filter(None, (explanation.of_gaps(*each, labels) for each in overview.gaps(listing.tables)))
    )
    if gaps and (has_none or is_json):
        click.echo(gaps, err=True)
    if has_none:
        raise UsageError(f"{name}: no TCP flow in {'them' if captures[1:] else 'it'} carries data")
    largest = _largest(flows, chosen)
    examined = Examination.of(
        listing,
        flows,
        largest.head(MOST_SHOWN if is_json else int(bool(scenario))),
        has_overview=not is_json and chosen is None,
        has_models=bool(is_json or fits or scenario or html),
    )
    if tors:
        examined = replace(examined, findings=_with_relays(examined.findings, tors, options))
    findings = examined.findings
    more = _print_json(findings, largest) if is_json else _print_text(examined, flows, gaps, asked)
    for each, damage in listing.extracted.damage.items():
        click.echo(f"partial: {each if captures[1:] else name}: {damage}", err=True)
    if more > 0:
        click.echo(f"\nand {more:,} more; choose with --flow, or use `flowfit analyze`", err=True)
    if html:
        _write_pages(examined, flows, html)
    if scenario:
        _write_scenario(
            findings.profiles.filter(flow_id=flows["flow_id"][0]).row(0, named=True), scenario
        )


def _with_relays(
    findings: "Findings", tors: list["Found"], options: dict[str, str | None]
) -> "Findings":
    from flowfit.analysis.tor.examined import with_relays

    with tor_answers.examined(tors, options, "explain", False) as source:
        findings = with_relays(findings, source.connection)
        if findings.tables["tor_connections"].is_empty():
            has_any = source.count("consensuses")
            said = "No connection goes to a listed relay." if has_any else _NEEDS_CONSENSUS
            click.echo(said, err=True)
    return findings


def _choose(listing: "Listing", chosen: str | None, capture: str) -> "pl.DataFrame":
    """The largest comes first."""
    import polars as pl

    if chosen is None:
        found = listing.with_data.filter("is_primary")
    else:
        found = listing.named(chosen.replace("[", "").replace("]", ""))
        if found.is_empty():
            raise UsageError(
                f"{capture}: no flow with data has the port, ADDRESS:PORT or flow_id `{chosen}`"
            )
        # Of the views of one transfer, the primary one is enough.
        found = found.filter(pl.col("is_primary") | ~pl.col("is_primary").any().over("transfer_id"))
    return found.sort("unique_bytes", "flow_id", descending=True)


def _largest(flows: "pl.DataFrame", chosen: str | None) -> "pl.DataFrame":
    """Those that JSON is of."""
    import polars as pl

    return flows.filter(pl.col("is_bulk") | (pl.int_range(pl.len()) == 0) | (chosen is not None))


def _flow(findings: "Findings", flow_id: int) -> dict[str, Any]:
    from flowfit.analysis import overview
    from flowfit.reports import caveats, explanation

    flow = overview.of_flow(findings, flow_id)
    applies = overview.meets(findings, flow_id, [doubt.sql for doubt in caveats.DOUBTS])
    return flow | {"caveats": explanation.doubts(flow, applies)}


def _route(findings: "Findings", flow: dict[str, Any]) -> "Route":
    from flowfit.analysis import overview
    from flowfit.reports.legs import Route

    return Route.of(*overview.route(findings, flow["transfer_id"]))


def _labels(tables: dict[str, "pl.DataFrame"]) -> dict[str, str]:
    """What each capture is called, which is nothing if it is the only one."""
    from flowfit.reports import words

    names = words.short_names(tables["captures"]["capture"])
    return names if len(names) > 1 else dict.fromkeys(names, "")


def _print_json(findings: "Findings", flows: "pl.DataFrame") -> int:
    """Returns how many flows were left out."""
    from flowfit.analysis import overview

    shown = [
        _flow(findings, flow_id) | {"connection": overview.of_connection(findings, connection_id)}
        for flow_id, connection_id in flows.select("flow_id", "connection_id")
        .head(MOST_SHOWN)
        .rows()
    ]
    for flow in shown:
        legs = _route(findings, flow).legs
        flow["legs"] = [
            {"from": leg.start, "to": leg.end, **leg.out, "back": leg.back} for leg in legs
        ]
    click.echo(json.dumps(shown, indent=2, ensure_ascii=False))
    return len(flows) - len(shown)


def _print_text(examined: "Examination", flows: "pl.DataFrame", gaps: str, asked: _Asked) -> int:
    """Returns how many connections were left out."""
    import polars as pl

    from flowfit.analysis import overview
    from flowfit.reports import explanation, words

    findings = examined.findings
    labels, origins = (
        _labels(findings.tables),
        findings.tables["inputs"].drop_nulls("origin").filter(pl.col("path") == pl.col("read_as")),
    )
    marks = (
        f"{labels[path] or 'This'} is a {words.of_origin(origin, 'capture')}."
        for path, origin in origins.select("path", "origin").rows()
    )
    if len(origins) == len(labels) > 1 and origins["origin"].n_unique() == 1:
        parts = [f"These are {words.of_origin(origins['origin'][0], 'capture')}s."]
    else:
        parts = list(filter(None, ["\n".join(marks)]))
    if asked.chosen is None:
        parts.append(
            explanation.of_capture(explanation.Overview(*overview.of_capture(examined)), labels)
        )
    if len(labels) > 1 and examined.listing.flows["is_primary"].all():
        parts.append("No connection is in more than one of these captures.")
    parts += filter(None, [gaps])
    ranked = overview.by_time_lost(findings, flows)
    for connection_id in ranked[:MOST_SHOWN]:
        own = [
            _flow(findings, each) for each in flows.filter(connection_id=connection_id)["flow_id"]
        ]
        connection = overview.of_connection(findings, connection_id) | {"flows": own}
        route = _route(findings, own[0])
        parts.append(explanation.of_connection(connection, route, labels, asked.fits))
    click.echo("\n\n".join(parts))
    return flows["connection_id"].n_unique() - MOST_SHOWN


def _write_pages(examined: "Examination", flows: "pl.DataFrame", path: Path) -> None:
    """Each connection's is that of its largest flow among `flows`."""
    import polars as pl

    from flowfit.analysis import overview, store
    from flowfit.analysis.database import catalog, rereading
    from flowfit.analysis.measured import scan
    from flowfit.base import results
    from flowfit.reports import compose
    from flowfit.reports.source import Source
    from flowfit.workflow.schema import Config

    findings, extracted = examined.findings, examined.listing.extracted
    shown = flows.filter(
        pl.col("connection_id").is_in(overview.by_time_lost(findings, flows)[:MOST_SHOWN])
    ).unique("connection_id", keep="first")
    views = findings.tables["flows"].join(shown, on="transfer_id", how="semi")
    ids = views["connection_id"]
    tables = {name: store.only(rows, name, ids) for name, rows in findings.tables.items()}
    large = {name: scan(extracted.files_of, name) for name in ("events", "exchanges")}
    large["rounds"] = replace(findings, tables=tables).later_rounds(extracted.files_of)
    with catalog.empty_database(with_comments=False) as database:
        (scratch := extracted.folder / "pages").mkdir()
        results.keep_to_a_jobs_share(database, scratch)
        catalog.insert(database, tables | {"meta": catalog.meta(Config().as_json())})
        catalog.pour(
            database, {name: store.only(rows, name, ids) for name, rows in large.items()}, scratch
        )
        flow_ids = shown["flow_id"].to_list()
        catalog.insert(database, {"segments": rereading.segments(database, flow_ids)})
        files.write_text(path, compose.as_html(Source(database), flow_ids))
    click.echo(f"\nThe page is in {files.as_text(path)}.", err=True)


def _write_scenario(flow: dict[str, Any], path: Path) -> None:
    from flowfit.analysis.fitting import fitted_scenario, profile

    try:
        files.write_text(path, fitted_scenario.of(flow))
    except profile.NotApplicableError as reason:
        raise UsageError(f"no scenario was written, since {reason}") from None
    click.echo(f"\nThe scenario is in {files.as_text(path)}.", err=True)
