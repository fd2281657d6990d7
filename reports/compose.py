"""Turns the database into the report's content and figures."""

import json
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

from flowfit.base import files, results
from flowfit.reports.content import Block, Document, Finding, Findings, Heading
from flowfit.reports.sections import (
    flows,
    groups,
    inputs,
    lab,
    method,
    models,
    studies,
    summary,
    sweeps,
    tor,
)
from flowfit.reports.source import Source

#: Each has `findings` and `blocks`. The summary has its findings under this topic.
SECTIONS: dict[ModuleType, str] = {
    flows: "Flows",
    groups: "Groups",
    models: "Models",
    sweeps: "Sweeps",
    lab: "Lab",
    tor: "Tor",
    studies: "Papers",
}


def compose(database: Path, figures: Path, content: Path) -> None:
    """Write the figures and `content`."""
    with files.scratch_beside(database) as scratch, results.connect(database) as connection:
        results.keep_to_a_jobs_share(connection, scratch)
        document = _document(Source(connection, figures))
    files.write_text(content, json.dumps(document, default=vars, allow_nan=False))


def _document(source: Source) -> Document:
    findings, body = list(summary.findings(source)), []
    for section, topic in SECTIONS.items():
        blocks = list(_anchored(section.blocks(source), topic.lower()))
        if sentences := list(section.findings(source)):
            findings.append(Finding(topic, " ".join(sentences), topic.lower()))
        body += blocks
    body += [
        *_anchored(inputs.blocks(source), "inputs"),
        *_anchored(method.blocks(source), "method"),
    ]
    anchors = {block.anchor for block in body if isinstance(block, Heading)}
    for finding in findings:
        finding.anchor = finding.anchor if finding.anchor in anchors else ""
    anonymous = " Addresses and file names are pseudonyms." if source.config["anonymize"] else ""
    return Document(
        title=source.config["report"]["title"],
        subtitle=f"Made by flowfit {source.meta['flowfit_version']}.{anonymous}",
        blocks=[Heading("Summary", anchor="summary"), Findings(findings), *body],
    )


def _anchored(blocks: Iterator[Block], name: str) -> Iterator[Block]:
    """A section's first heading gets its name, and the others a number after that."""
    count = 0
    for block in blocks:
        if isinstance(block, Heading):
            count += 1
            block.anchor = block.anchor or (name if count == 1 else f"{name}-part-{count}")
        yield block
