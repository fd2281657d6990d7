"""What each row of the table of flows opens to: its diagnosis, its time, and where to go on."""

import shlex
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby

from flowfit.base import units
from flowfit.reports import explanation, words
from flowfit.reports.colours import CAUSE_COLOURS
from flowfit.reports.content import Details
from flowfit.reports.phrases import sentence
from flowfit.reports.sections.time_spent import LEAST_SHARE
from flowfit.reports.source import Row, Source

#: A command that names more files is too long to be of use.
_MOST_FILES = 8


def of(source: Source, flows: Sequence[Row], pages: Collection[int]) -> list[Details]:
    """`pages` has the ranks of those with a page. A view has the diagnosis of its primary one."""
    ids = sorted({flow["transfer_id"] for flow in flows})
    wanted = "(select unnest(?::bigint[]) as wanted)"
    rows = source.rows(
        f"""select wanted, capture, outcome, stalled_s, time_spent.*
        from {wanted} join time_spent on connection_id = wanted // 2 * 2
            join connections using (connection_id)
        where share >= {LEAST_SHARE} or is_root_cause order by wanted, share desc, cause""",
        ids,
    )
    spent = {key: list(own) for key, own in groupby(rows, lambda row: row["wanted"])}
    views = source.rows(
        f"""select wanted, list(distinct capture order by capture) as captures
        from {wanted} join flows on transfer_id = wanted group by wanted""",
        ids,
    )
    captures, remedies = {row["wanted"]: row["captures"] for row in views}, source.remedies(ids)
    found = []
    for flow in flows:
        key, commands = flow["transfer_id"], [("Wireshark filter", flow["filter"])]
        if flow["rank"] not in pages:
            commands.append(_way_to_page(source, flow, captures[key]))
        times = [
            (
                sentence(words.CAUSES[row["cause"]]),
                units.duration(row["duration_s"]),
                round(row["share"], 3),
                CAUSE_COLOURS[row["cause"]],
            )
            for row in spent.get(key, [])
        ]
        sentences = _sentences(source, flow, spent.get(key, []), remedies.get(key, []))
        found.append(Details(list(filter(None, sentences)), times, commands))
    return found


def _sentences(source: Source, flow: Row, spent: list[Row], remedies: list[Row]) -> Iterator[str]:
    if root := next((row for row in spent if row["is_root_cause"]), None):
        elsewhere = source.name_of(root["capture"]) * (root["capture"] != flow["capture"])
        said = (words.root_cause(root), words.evidence(root, elsewhere), words.ending(root))
        yield " ".join(filter(None, said))
    else:
        yield "The capture shows too little of this connection to say where its time went."
    for remedy in remedies[:1]:
        yield f"{sentence(remedy['change'])}: {words.gain(remedy)}. {remedy['how']}"
    yield " ".join(explanation.doubts(flow, flow["doubts"]))


def _way_to_page(source: Source, flow: Row, captures: list[str]) -> tuple[str, str]:
    page = f"flow-{flow['rank']}.html"
    if source.config["anonymize"]:
        command = f"flowfit explain CAPTURE --flow {flow['client_port']} --html {page}"
        return "For its full page, whoever has the capture can run", command
    paths = [path for capture in captures for path in source.paths_of(capture)]
    if len(paths) > _MOST_FILES or not all(path.startswith("/") for path in paths):
        return "For its full page, add to the config", f"report: {{flow_ids: [{flow['flow_id']}]}}"
    options = ["--rotated"] * (len(paths) > len(captures))
    options += ["--flow", str(flow["flow_id"]), "--html", page]
    return "For its full page, run", shlex.join(["flowfit", "explain", *paths, *options])
