"""Timed downloads through Tor: where their time went, why, and what would help."""

from collections.abc import Iterator, Sequence

from flowfit.base import units
from flowfit.reports import tor_download_figures, tor_words, words
from flowfit.reports.content import (
    Block,
    Browsing,
    Column,
    Figure,
    Heading,
    Lead,
    Paragraph,
    Plot,
    Table,
    left_out,
    numbers,
)
from flowfit.reports.phrases import listed, sentence
from flowfit.reports.sections import tor_fits
from flowfit.reports.source import Row, Source
from flowfit.reports.tor_words import CAUSES, DOWNLOADS, PHASES

MOST_SETS, MOST_LEADS, MOST_LISTED, PRINTED = 20, 3, 100, 5
#: A cause with less of the time gets no lead.
LEAST_SHARE = 0.05
#: Of the most real origin that there is.
_CAUSES = f"""with real as (
    from {DOWNLOADS} qualify rank() over (order by origin is not null, origin) = 1
)
select root_cause, origin, count(*) as downloads, sum(root_cause_s) as time_s,
    sum(root_cause_s) / (select sum(duration_s) from real) as share,
    (select count(*) from real) as total, median(speedup) as speedup, mode(how order by how) as how,
    sum(root_cause_s) filter (confidence = 'uncertain') / sum(root_cause_s) as doubt,
    arg_min(evidence, (root_cause_s < middle_s, root_cause_s, download_id)) as evidence
from (select *, median(root_cause_s) over (partition by root_cause) as middle_s from real)
group by root_cause, origin order by time_s desc nulls last, root_cause"""


def leads(source: Source) -> Iterator[Lead]:
    """The root causes that cost most time."""
    for cause in source.rows(_CAUSES)[:MOST_LEADS]:
        if (cause["share"] or 0) < LEAST_SHARE or not cause["how"]:
            continue
        took = "may have taken" if (cause["doubt"] or 0) > 0.5 else "took"
        data = f" ({words.ORIGIN_WORDS[cause['origin']]})" if cause["origin"] else ""
        title = (
            f"{sentence(CAUSES[cause['root_cause']])} {took} {units.duration(cause['time_s'])}, "
            f"{cause['share']:.0%} of the Tor downloads' time{data}"
        )
        text = f"It is the root cause of {cause['downloads']:,} of {cause['total']:,} downloads. "
        text += "Here is a typical one. " * (cause["downloads"] > 1) + cause["evidence"]
        advice = cause["how"]
        if speedup := cause["speedup"]:
            advice += f" {_gain(speedup)}"
        yield Lead(title, text, advice, "Evidence: the downloads", "tor-causes")


def findings(source: Source) -> Iterator[str]:
    if count := source.count("downloads"):
        failed = source.row(f"select count(error) as n from {DOWNLOADS}")["n"]
        yield (
            f"The inputs have {units.count(count, 'Tor download')}"
            + f", of which {failed:,} failed" * bool(failed)
            + "."
        )
        yield from tor_fits.findings(source)


def blocks(source: Source) -> Iterator[Block]:
    if source.count("downloads"):
        yield from summary(source)
        yield from causes(source)
        yield from single(source)
        yield from tor_fits.blocks(source)


def summary(source: Source) -> Iterator[Block]:
    yield Heading("Tor downloads")
    shares = ", ".join(
        f"sum({name}) / sum(duration_s) filter (steady_s >= 0) as {name}" for name in PHASES
    )
    groups = source.rows(
        f"""from (select client, server, origin, hops, size, count(*) as n, count(error) as failed,
            median(rtt_s) as rtt, median(duration_s) as duration,
            median(coalesce(steady_bps, goodput_bps)) as rate_bps, {shares}
        from {DOWNLOADS} group by all)
        order by origin is not null, n desc, client, server, hops, size"""
    )
    shown = groups[:MOST_SETS]
    if shown:
        yield Table(
            "Each set of downloads, with its medians. Throughput is measured over the second half"
            " of each file, or over the whole of a file under 200"
            " kB." + left_out(MOST_SETS, len(groups), "downloads"),
            [Column("Set"), *numbers("Size", "Count", "Failed", "RTT", "Time", "Throughput")],
            [
                (
                    f"{number}. {tor_words.client(row)}",
                    tor_words.size(row["size"]),
                    *(f"{row[name]:,}" for name in ("n", "failed")),
                    *(words.cell(row[name], units.duration) for name in ("rtt", "duration")),
                    words.cell(row["rate_bps"], units.rate),
                )
                for number, row in enumerate(shown, 1)
            ],
        )
    if said := " ".join(_left_out(source)):
        yield Paragraph(said)
    if timed := {n: row for n, row in enumerate(shown, 1) if row["steady_s"] is not None}:
        yield Heading("Where their time went", level=2)
        yield Table(
            "The share of each set's time in each phase. Ramp-up is the time lost while the rate"
            " was still rising, and steady is the rest of the transfer apart from stalls."
            + " A dash marks a phase that the records do not separate from a later one."
            * any(row[name] is None for row in timed.values() for name in PHASES),
            [Column("Set"), *numbers(*map(sentence, PHASES.values()))],
            [
                (
                    f"{number}. {tor_words.client(row)}",
                    *(words.cell(row[name], "{:.0%}".format) for name in PHASES),
                )
                for number, row in timed.items()
            ],
        )
        yield Figure(
            "tor-phases",
            "Where the time of each set of downloads went.",
            Plot(lambda figure: tor_download_figures.phases(figure, timed)),
        )


def _left_out(source: Source) -> Iterator[str]:
    counts = source.row(
        """select count(*) filter (is_filtered_out) as filtered,
            count(*) filter (consensus_id is null) as undated,
            count(*) filter (consensus_id is not null and path is not null
                and coalesce(min_weight, min_advertised_bps) is null) as unlisted
        from downloads"""
    )
    if count := counts["filtered"]:
        yield f"OnionPerf's filters exclude the circuits of {units.count(count, 'more download')}."
    if count := counts["undated"]:
        hours = source.config["tor"]["consensus_within_h"]
        yield (
            f"For {units.count(count, 'download')}, the inputs have no consensus within {hours:g} "
            "hours (tor.consensus_within_h), so nothing is known of the relays."
        )
    if count := counts["unlisted"]:
        yield f"For {units.count(count, 'download')}, a relay of the path is not in the consensus."


def causes(source: Source) -> Iterator[Block]:
    if not (rows := source.rows(_CAUSES)):
        return
    data = f" ({words.ORIGIN_WORDS[rows[0]['origin']]})" if rows[0]["origin"] else ""
    yield Heading("Why they were slow", level=2, anchor="tor-causes")
    yield Table(
        f"The root causes of {units.count(rows[0]['total'], 'download')}{data}. A download's root"
        " cause is the one that took the most of its time. A cause's time counts only where it is"
        " the root cause, so the shares of all time add up to less than 100%.",
        [Column("Root cause"), *numbers("Downloads", "Time", "Share")],
        [
            (
                sentence(CAUSES[row["root_cause"]]),
                f"{row['downloads']:,}",
                words.cell(row["time_s"], units.duration),
                words.cell(row["share"], "{:.0%}".format),
            )
            for row in rows
        ],
    )


def single(source: Source, download_id: int | None = None) -> Iterator[Block]:
    """One download, or else the slowest."""
    rows = source.rows(
        """select * exclude (started_at), strftime(started_at, '%Y-%m-%d %H:%M:%S') as moment
        from downloads join download_diagnoses using (download_id)
        where coalesce(download_id = ?, duration_s > 0 and not is_filtered_out)
        order by origin is not null, row_number() over (
            partition by origin, root_cause order by duration_s desc, download_id
        ) > 1, duration_s desc, download_id limit ?""",
        download_id,
        MOST_LISTED,
    )
    if rows:
        yield Table(
            f"Download {download_id}, with its phases and its root cause."
            if download_id
            else "The slowest download with each root cause, and then the other slow"
            " ones. Each row starts with its download_id.",
            [Column("Download"), *numbers("Size", "Time")],
            [_described(row) for row in rows],
            Browsing(
                "download_diagnoses",
                source.count("downloads"),
                PRINTED,
                [(row["download_id"], row["size_bytes"], row["duration_s"]) for row in rows],
            ),
        )


def _gain(speedup: float) -> str:
    return (
        f"If nothing else changes, that makes a download up to {tor_words.times(speedup)} times as"
        " fast."
    )


def _described(row: Row) -> Sequence[str]:
    spent = [f"{name} {units.duration(row[key])}" for key, name in PHASES.items() if row[key]]
    said = [f"{sentence(listed(spent))}."] if spent else []
    label = "Root cause: " * (not row["error"])
    said += [sentence(f"{label}{CAUSES[row['root_cause']]}."), row["evidence"]]
    said += [f"Its error was {row['error']}."] * bool(row["error"])
    if row["speedup"]:
        said += [row["how"], _gain(row["speedup"])]
    return (
        f"{row['download_id']}. {tor_words.client(row)} at {row['moment']} UTC\n{' '.join(said)}",
        tor_words.size(row["size_bytes"]),
        words.cell(row["duration_s"], units.duration),
    )
