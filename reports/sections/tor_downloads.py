"""Timed downloads through Tor, and how well the models predict them."""

from collections.abc import Iterator

from flowfit.base import units
from flowfit.reports import tor_figures
from flowfit.reports.content import (
    Block,
    Column,
    Figure,
    Heading,
    Paragraph,
    Plot,
    Table,
    left_out,
    numbers,
)
from flowfit.reports.source import Row, Source
from flowfit.reports.words import ORIGIN_WORDS

MOST_ROWS, MOST_PANELS, MOST_POINTS = 20, 3, 1500
_BASES = {"weight": "consensus weight", "advertised": "advertised capacity", "limit": "rate limit"}
_MODELS = ("bottleneck", "power", "window", "constant")
#: Each client's fit that is shown, with the errors of all models on the same basis. Among
#: downloads with a throughput of zero no error is a number, and such a fit is left out.
_FITS = """from (select shown.*, map(list(other.model), list(other.median_error)) as errors
    from download_fits shown join download_fits other
        on (shown.client, shown.server, shown.measure, shown.basis)
        is not distinct from (other.client, other.server, other.measure, other.basis)
    where shown.is_best and isfinite(shown.median_error) group by all)
    order by origin is not null, downloads desc, client, server, measure"""


def findings(source: Source) -> Iterator[str]:
    if fits := source.rows(_FITS):
        fit = fits[0]
        yield (
            f"On {fit['downloads']:,} Tor downloads by {_client(fit)}, the least "
            f"{_BASES[fit['basis']]} on the path predicts throughput with a median error of "
            f"{units.percent(fit['median_error'])}. A guess that knows nothing of the path has "
            f"{units.percent(fit['errors']['constant'])}."
        )
    elif count := source.count("downloads"):
        yield f"The inputs have {units.count(count, 'Tor download')}, to which no model was fitted."


def blocks(source: Source) -> Iterator[Block]:
    if not source.count("downloads"):
        return
    yield Heading("Tor downloads")
    # The lab sizes each download by its path.
    groups = source.rows(
        """select client, server, origin, if(origin = 'lab', null, size_bytes) as size,
            count(*) as n, count(error) as failed, count(consensus_id) as dated,
            median(rtt_s) as rtt_s, median(coalesce(steady_bps, goodput_bps)) as rate_bps
        from downloads group by all order by n desc, client, server, size"""
    )
    yield Table(
        "The downloads, with their median RTT and throughput. Throughput is over the second half "
        "of the file, or below 200 kB over all of it."
        + left_out(MOST_ROWS, len(groups), "downloads"),
        [Column("Client"), *numbers("Size", "Downloads", "Failed", "Median RTT", "Throughput")],
        [
            (
                _client(row),
                "varies" if row["size"] is None else units.size(row["size"]),
                f"{row['n']:,}",
                f"{row['failed']:,}",
                units.duration(row["rtt_s"]),
                units.rate(row["rate_bps"]),
            )
            for row in groups[:MOST_ROWS]
        ],
    )
    if undated := sum(row["n"] - row["dated"] for row in groups):
        yield Paragraph(
            f"For {units.count(undated, 'download')}, the inputs have no consensus within 48 "
            "hours. Add one to set them beside the relays on their paths."
        )
    if fits := source.rows(_FITS):
        yield from _fits(source, fits)


def _fits(source: Source, fits: list[Row]) -> Iterator[Block]:
    yield Paragraph(
        "The paper's model makes throughput proportional to the path's slowest relay. A power of "
        "that bound is looser. The window model adds a cap that falls with the circuit's RTT. A "
        "constant knows nothing of the path, and a model that does no better explains nothing. "
        "Each is fitted on some circuits and judged on those with other slowest relays."
    )
    yield Table(
        "Each model's median error, and the rank correlation of the bound with throughput."
        + left_out(MOST_ROWS, len(fits), "download_fits"),
        [
            Column("Set"),
            *numbers("Downloads", "Correlation", "Paper", "Power", "Window", "Constant"),
        ],
        [
            (
                f"{number}. {_client(fit)}\nby {_BASES[fit['basis']]}"
                + (", below 200 kB" if fit["measure"] == "goodput_bps" else ""),
                f"{fit['downloads']:,}",
                units.UNKNOWN
                if fit["rank_correlation"] is None
                else f"{fit['rank_correlation']:.2f}",
                *(units.percent(fit["errors"][model]) for model in _MODELS),
            )
            for number, fit in enumerate(fits[:MOST_ROWS], 1)
        ],
    )
    groups = [
        source.frame(
            """select predicted_bps / 1e6 as predicted,
                coalesce(steady_bps, goodput_bps) / 1e6 as measured
            from downloads where client is not distinct from ? and server = ?
                and (steady_bps is not null) = ? and predicted_bps is not null
            order by hash(started_at) limit ?""",
            fit["client"],
            fit["server"],
            fit["measure"] == "steady_bps",
            MOST_POINTS,
        )
        for fit in fits[:MOST_PANELS]
    ]
    clients = "; ".join(map(_client, fits[:MOST_PANELS]))
    yield Figure(
        "tor-downloads",
        f"The paper's model against measured throughput: {clients}.",
        Plot(lambda figure: tor_figures.downloads(figure, groups)),
    )


def _client(row: Row) -> str:
    if row["origin"] == "lab":
        return f"the private network ({ORIGIN_WORDS['lab']})"
    asides = ["onion service"] * (row["server"] == "onion")
    asides += [ORIGIN_WORDS[row["origin"]]] if row["origin"] else []
    return (row["client"] or "an unnamed client") + (f" ({', '.join(asides)})" if asides else "")
