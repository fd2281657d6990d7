"""How well a path's slowest relay predicts the throughput of a download through Tor."""

from collections.abc import Iterator

from flowfit.base import units
from flowfit.reports import tor_download_figures, tor_words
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
from flowfit.reports.source import Source

MOST_ROWS, MOST_PANELS, MOST_POINTS = 20, 3, 1500
_BASES = {"weight": "consensus weight", "advertised": "advertised capacity", "limit": "rate limit"}
_MODELS = ("bottleneck", "power", "window", "constant")
#: Each client's best fit, with the errors of all models on the same basis. Among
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
            f"On {fit['downloads']:,} downloads by {tor_words.client(fit)}, the lowest"
            f" {_BASES[fit['basis']]} on the path predicts throughput with a median error of"
            f" {units.percent(fit['errors']['bottleneck'])}. A constant guess that ignores the path"
            f" has an error of {units.percent(fit['errors']['constant'])}."
        )


def blocks(source: Source) -> Iterator[Block]:
    if not (fits := source.rows(_FITS)):
        return
    yield Heading("The slowest relay against throughput", level=2)
    yield Paragraph(
        "Four models predict a download's throughput. Pries et al. make it proportional to the"
        " bandwidth of the path's slowest relay. Power makes it proportional to a fitted power of"
        " that bandwidth. Window adds the limit of Tor's flow-control window, which needs the"
        " download's own RTT and so cannot be known in advance. Constant ignores the path, so a"
        " model that does no better explains nothing. Each model is fitted on some circuits, and"
        " tested on circuits with other slowest relays."
    )
    yield Table(
        "Each model's median error, and the rank correlation of throughput with the slowest relay's"
        " bandwidth." + left_out(MOST_ROWS, len(fits), "download_fits"),
        [
            Column("Set"),
            *numbers("Downloads", "Correlation", "Pries", "Power", "Window", "Constant"),
        ],
        [
            (
                f"{number}. {tor_words.client(fit)}\nby {_BASES[fit['basis']]}"
                + (", over the whole file" if fit["measure"] == "goodput_bps" else ""),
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
    clients = "; ".join(map(tor_words.client, fits[:MOST_PANELS]))
    yield Figure(
        "tor-downloads",
        f"The best forecast against measured throughput: {clients}.",
        Plot(lambda figure: tor_download_figures.predicted(figure, groups)),
    )
