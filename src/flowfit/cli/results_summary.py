"""What a command prints after it has run the workflow."""

import json
from pathlib import Path

import click

from flowfit.base import files, units
from flowfit.cli.shared import exit_with_problems
from flowfit.run import layout


def summarize(output: Path, changed: bool, report: bool) -> None:
    from flowfit.base import results
    from flowfit.reports import caveats
    from flowfit.reports.phrases import listed

    database = output / layout.DATABASE
    if not database.exists():
        return
    with results.connect(database) as connection:
        captures, frames, flows, consensuses, lists, downloads, runs = connection.sql(
            """select count(*), sum(frames), (select count(*) from flows),
            (select count(*) from consensuses where flavour in ('ns', 'microdesc')),
            (select count(*) from consensuses where flavour not in ('ns', 'microdesc')),
            (select count(*) from downloads), (select count(*) from runs) from captures"""
        ).fetchall()[0]
        inputs = connection.sql("select path, status, message from inputs order by 1").fetchall()
        sizes = connection.sql(
            "select protocol, sum(wire_bytes) from protocols group by 1"
        ).fetchall()
        ((settings,),) = connection.sql("select config from meta").fetchall()
    parts = []
    if captures:
        detail = f"{units.count(frames, 'frame')}, {units.count(flows, 'flow')}"
        parts.append(f"{units.count(captures, 'capture')} ({detail})")
    counts = [
        (runs, "run of a scenario", "runs of scenarios"),
        (consensuses, "consensus", "consensuses"),
        (lists, "list of relays", "lists of relays"),
        (downloads, "download", "downloads"),
    ]
    parts += [units.count(*counted) for counted in counts if counted[0]]
    found = (
        listed(parts)
        if parts
        else "no capture, consensus or download (relay descriptors need a consensus beside them)"
    )
    ignored = sum(status == "ignored" for _, status, _ in inputs)
    aside = f"; {units.count(ignored, 'other file')} ignored" if ignored else ""
    click.echo(f"{'Analysed' if changed else 'Up to date:'} {found}{aside}.")
    for sentence in caveats.not_analysed(dict(sizes)):
        click.echo(sentence)
    click.echo(f"  database  {files.as_text(database)}")
    for path in (output / layout.HTML_REPORT, output / layout.PDF_REPORT):
        if report and path.exists():
            click.echo(f"  report    {files.as_text(path)}")
        elif path.exists() and path.stat().st_mtime < database.stat().st_mtime:
            click.echo(f"  outdated  {files.as_text(path)}")
    if json.loads(settings).get("anonymize"):
        shared = f"the database, the report and {layout.FIGURES}/" if report else "the database"
        click.echo(f"Share only {shared}. The rest of the folder has real addresses and names,")
        click.echo(f"and {files.as_text(output / layout.PSEUDONYMS)} maps the pseudonyms to them.")
    exit_with_problems(inputs)
