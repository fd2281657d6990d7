"""The Tor section, and the parts of it that the commands print."""

from collections.abc import Iterator

from flowfit.reports.content import Block, Heading, Lead, Leads, Paragraph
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


def leads(source: Source) -> Iterator[Lead]:
    """In a private network, what limits a download was set beforehand."""
    if source.rows("from downloads where origin is distinct from 'lab' limit 1"):
        yield from tor_downloads.leads(source)


def findings(source: Source) -> Iterator[str]:
    for part in (tor_downloads, tor_forecasts, tor_fits, tor_sources, tor_paths, tor_load):
        yield from part.findings(source)


def blocks(source: Source) -> Iterator[Block]:
    for part in (tor_downloads, tor_fits, tor_sources, tor_forecasts, tor_paths):
        yield from part.blocks(source)


def explained(source: Source, with_fits: bool) -> Iterator[Block]:
    """For `flowfit explain`."""
    if source.count("downloads"):
        yield from tor_downloads.summary(source)
        yield from tor_downloads.causes(source)
        yield Leads(list(tor_downloads.leads(source)))
        yield from tor_downloads.single(source)
        yield from tor_fits.blocks(source) if with_fits else ()
    yield from tor_sources.blocks(source)
    if source.count("consensuses"):
        yield from (Heading("Tor paths"), Paragraph(" ".join(tor_paths.findings(source))))
        if not source.count("downloads"):
            yield from tor_relays.blocks(source, tor_paths.name(source))


def expected(source: Source) -> Iterator[Block]:
    """For `flowfit tor expect`."""
    yield from tor_forecasts.blocks(source)
    if source.count("consensuses"):
        yield from tor_load.forecasts(source, tor_paths.name(source))


def changed(source: Source) -> Iterator[Block]:
    """For `flowfit tor what-if`."""
    return tor_load.what_ifs(source, tor_paths.name(source))
