"""The parts of the report that the commands print of Tor's files."""

from collections.abc import Iterator

from flowfit.reports.content import Block, Heading, Leads, Paragraph
from flowfit.reports.sections import (
    tor_downloads,
    tor_fits,
    tor_forecasts,
    tor_load,
    tor_paths,
    tor_relays,
    tor_sources,
)
from flowfit.reports.source import Source


def explained(source: Source, with_fits: bool) -> Iterator[Block]:
    """For `flowfit explain`."""
    if source.count("downloads"):
        yield from tor_downloads.summary(source)
        yield from tor_downloads.causes(source)
        yield Leads(list(tor_downloads.leads(source)))
        yield from tor_downloads.single(source)
        if with_fits:
            none = Paragraph(
                "No model was fitted. That needs a consensus from the time of the downloads."
            )
            yield from list(tor_fits.blocks(source)) or [none]
    yield from tor_sources.blocks(source)
    if source.count("consensuses"):
        yield from (Heading("Tor paths"), Paragraph(" ".join(tor_paths.findings(source))))
        if not source.count("downloads"):
            yield from tor_relays.blocks(source, tor_paths.name(source))


def expected(source: Source) -> Iterator[Block]:
    """For `flowfit tor expect`."""
    yield from tor_forecasts.blocks(source)
    if source.count("consensuses"):
        yield from tor_load.blocks(source, tor_paths.name(source))
