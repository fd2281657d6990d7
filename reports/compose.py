"""Turns the database into the report's content and figures."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from types import ModuleType

from flowfit.base import files, results
from flowfit.reports import drawing, html
from flowfit.reports.content import Block, Document, Figure, Finding, Findings, Heading, Leads, Plot
from flowfit.reports.look import Look
from flowfit.reports.sections import (
    flow_page,
    flows,
    groups,
    inputs,
    lab,
    leads,
    method,
    models,
    population,
    studies,
    summary,
    sweeps,
    tor_downloads,
    tor_forecasts,
    tor_paths,
    tor_sources,
    tor_what_ifs,
)
from flowfit.reports.source import Source

_OF_TOR: dict[ModuleType, str] = {
    tor_downloads: "Downloads",
    tor_forecasts: "Forecasts",
    tor_sources: "Sources",
    tor_paths: "Tor",
    tor_what_ifs: "Changes",
}
#: Each has `findings` and `blocks`. The summary has its findings under this topic.
SECTIONS: dict[ModuleType, str] = {
    groups: "Groups",
    population: "Population",
    flows: "Flows",
    models: "Models",
    sweeps: "Sweeps",
    lab: "Lab",
    **_OF_TOR,
    studies: "Papers",
}


Task = Callable[[], None]


def _in_turn(tasks: Sequence[Task]) -> None:
    for task in tasks:
        task()


def compose(
    database: Path,
    figures: Path,
    content: Path,
    look: Look,
    do_all: Callable[[Sequence[Task]], None] = _in_turn,
) -> None:
    """Write the figures and `content`. `do_all` is given the saving of each figure."""
    with files.scratch_beside(database) as scratch, results.connect(database) as connection:
        results.keep_to_a_jobs_share(connection, scratch)
        document = whole(Source(connection), look)
    if document.figures:
        drawing.prepare()
    # The slow ones go first, so that no process is left alone with one at the end: the statistical
    # figures, and then the taller of the flows' charts.
    plots = sorted(document.figures, key=lambda f: (f.plot.is_stacked, -f.plot.height_inches))
    do_all([partial(drawing.save, each.plot, look, figures, each.name) for each in plots])
    files.write_text(content, document.as_json())


def whole(source: Source, look: Look) -> Document:
    findings, body = list(summary.findings(source)), []
    for section, topic in SECTIONS.items():
        blocks = list(_anchored(section.blocks(source), topic.lower()))
        if sentences := list(section.findings(source)):
            findings.append(Finding(topic, " ".join(sentences), topic.lower()))
        body += blocks
    body += _anchored(inputs.blocks(source), "inputs")
    body += _anchored(method.blocks(source, tuple(body)), "method")
    anchors = {block.anchor for block in body if isinstance(block, Heading)}
    for finding in findings:
        finding.anchor = finding.anchor if finding.anchor in anchors else ""
    first = [*groups.leads(source), *leads.of(source)]
    # In a private network, what limits a download was set beforehand.
    if source.rows("from downloads where origin is distinct from 'lab' limit 1"):
        first += tor_downloads.leads(source)
    opening: list[Block] = [Heading("Summary", anchor="summary")]
    opening += [Leads(first)] if first else []
    return _document(
        source, look, source.config["report"]["title"], [*opening, Findings(findings), *body]
    )


def as_html(source: Source, flow_ids: Sequence[int]) -> str:
    """Only their pages, or with none the sections on Tor, to stand alone."""
    look = Look()
    of_tor = (_anchored(each.blocks(source), topic.lower()) for each, topic in _OF_TOR.items())
    blocks = _pages(source, flow_ids) if flow_ids else chain.from_iterable(of_tor)
    document = _document(source, look, "flowfit explain", blocks)
    document.has_files = False
    plots = {figure.name: figure.plot for figure in document.figures}
    return html.page(document.as_json(), lambda name: drawing.as_svg(plots[name], look)[0].encode())


def plots(source: Source, flow_id: int | None) -> Iterator[tuple[str, Plot]]:
    """Those of one flow's page, named without its number, or else all the others of the report.

    Each section is composed only when its turn comes.
    """
    sections = (section.blocks(source) for section in SECTIONS if section is not flows)
    for block in chain.from_iterable(sections) if flow_id is None else _pages(source, [flow_id]):
        if isinstance(block, Figure):
            yield re.sub(r"^flow-\d+", "flow", block.name), block.plot


def _pages(source: Source, flow_ids: Sequence[int]) -> Iterator[Block]:
    for flow in flows.described(source, flow_ids):
        yield from flow_page.blocks(source, flow)


def _document(source: Source, look: Look, title: str, blocks: Iterable[Block]) -> Document:
    anonymous = " Addresses and file names are pseudonyms." if source.config["anonymize"] else ""
    subtitle = f"Made by flowfit {source.meta['flowfit_version']}.{anonymous}"
    document = Document(title, subtitle, list(blocks), look.width_inches)
    for figure in document.figures:
        if figure.plot.origin and look.origin == "caption":
            figure.caption += f" It shows {figure.plot.origin} data."
    return document


def _anchored(blocks: Iterator[Block], name: str) -> Iterator[Block]:
    """A section's first heading gets its name, and the others a number after that."""
    count = 0
    for block in blocks:
        if isinstance(block, Heading):
            count += 1
            block.anchor = block.anchor or (name if count == 1 else f"{name}-part-{count}")
        yield block
