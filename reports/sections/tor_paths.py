"""Tor's paths: the bound on their throughput, the remedies, and the trend."""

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
from flowfit.reports.phrases import listed
from flowfit.reports.sections import tor_load, tor_relays
from flowfit.reports.source import Row, Source
from flowfit.reports.tor_figures import REMEDIES, SELECTIONS
from flowfit.reports.words import NOT_MEASURED, ORIGIN_WORDS

MOST_ROWS = 24
#: For each basis: its column of relays, what a figure divides it by, and the unit that gives.
_BASES = {
    "weight": ("consensus_weight", 1, "weight"),
    "advertised": ("advertised_bps", 1e6, "Mbit/s"),
}
_SORTS = {"v2": "Tor network status", "bandwidth": "bandwidth file", "list": "list of relays"}
_PICKED = {name: f"under {words}" for name, words in SELECTIONS.items()} | {
    "uniform": "if all relays are equally likely"
}
#: A column of consensuses, and what follows for the relays that it does not count.
_LACKING = {
    "described_relays": "No descriptor gives the family (relays with one operator) of {}, so"
    " a sampled path may have two relays of one family.",
    "relays_with_policy": "The inputs do not give the exit policy of {}, so the Exit flag"
    " is used instead.",
}
_STATUSES = "flavour in ('ns', 'microdesc', 'v2')"
#: Each document with its time in words, and the basis that says most about its speed.
_DOCUMENTS = """(
    select * exclude (valid_after), strftime(valid_after, '%Y-%m-%d %H:%M') as moment,
        declared_origin as origin,
        if(total_advertised_bps > 0, 'advertised', 'weight') as basis
    from consensuses
)"""


def findings(source: Source) -> Iterator[str]:
    if featured := _featured(source):
        running = units.count(featured["relays"], "running relay")
        sentence = f"The {_named(source, featured)} lists {running}."
        means = _means(source, featured)
        if three := {rule: means[rule, 3] for rule in SELECTIONS if means.get((rule, 3))}:
            what = "consensus weight" if featured["basis"] == "weight" else "advertised capacity"
            picks = (f"{_amount(featured, mean)} {_PICKED[rule]}" for rule, mean in three.items())
            sentence += (
                f" The slowest relay of a three-relay path has a mean {what} of {listed(picks)}."
            )
        yield sentence
        yield from _doubts(source, featured)


def blocks(source: Source) -> Iterator[Block]:
    if featured := _featured(source):
        yield Heading("Tor paths")
        yield from _bounds(source, featured)
        yield from tor_relays.blocks(source, title := _named(source, featured))
        yield from tor_load.blocks(source, title)
        yield from _remedies(source, featured)
        yield from _over_time(source, featured)


def name(source: Source) -> str:
    """That of the consensus that the section is about, which there must be."""
    return _named(source, _featured(source) or {})


def _doubts(source: Source, featured: Row) -> Iterator[str]:
    if featured["is_cropped"]:
        yield (
            "That list has only a part of the relays, so these figures do not describe the whole"
            " network."
        )
    if featured["flavour"] in ("ns", "microdesc") and not featured["origin"]:
        for column, sentence in _LACKING.items():
            if lacking := featured["relays"] - featured[column]:
                some = "any" if lacking == featured["relays"] else f"{lacking:,}"
                yield sentence.format(f"{some} of its relays")
    rivals = source.rows(
        """select strftime(valid_after, '%Y-%m-%d %H:%M') as moment from consensuses
        where flavour in ('ns', 'microdesc') group by valid_after, flavour having count(*) > 1
        order by valid_after"""
    )
    if rivals:
        more = f" and for {units.count(len(rivals) - 1, 'other hour')}" if rivals[1:] else ""
        yield (
            f"The inputs have consensuses that differ for {rivals[0]['moment']} UTC{more}. All are "
            "kept, and the one with most relays is used."
        )


def _featured(source: Source) -> Row | None:
    """The latest consensus, with field data before any other and a lab's last."""
    rows = source.rows(
        f"""from {_DOCUMENTS}
        order by coalesce(origin = 'lab', false), is_cropped, origin is not null,
        {_STATUSES} desc, consensus_id in (select consensus_id from relay_bottlenecks) desc,
        consensus_id in (select consensus_id from bound_percentiles) desc, consensus_id desc
        limit 1"""
    )
    return rows[0] if rows else None


def _named(source: Source, document: Row) -> str:
    sort = _SORTS.get(document["flavour"], "Tor consensus")
    if not document["moment"]:
        return f"{sort} {source.name_of(document['source'])}"
    origin = f"{document['origin']} " if document["origin"] else ""
    origin += "cropped " if document["is_cropped"] else ""
    return f"{origin}{sort} of {document['moment']} UTC"


def _amount(document: Row, value: float | None) -> str:
    return units.rounded(value) if document["basis"] == "weight" else units.rate(value)


def _means(source: Source, document: Row) -> dict[tuple[str, int], float]:
    rows = source.rows("from path_bounds where consensus_id = ? and basis = ?", *_key(document))
    return {(row["selection"], row["path_length"]): row["mean_bound"] for row in rows}


def _key(document: Row) -> tuple[str, str]:
    return document["consensus_id"], document["basis"]


def _bounds(source: Source, featured: Row) -> Iterator[Block]:
    column, scale, unit = _BASES[featured["basis"]]
    yield Paragraph(
        "A path is no faster than its slowest relay, and a longer path is likelier to include a"
        " slow one (Pries et al.). Three rules for picking relays are compared. Under the uniform"
        " rule, all are equally likely. Tor's 2007 rule, as Pries et al. describe it, picks the"
        " exit and middle relays in proportion to their bandwidth, capped at 1,500 KB/s. Tor's"
        " current rule picks every relay by its weight, and never two from one subnet or family"
        " (one operator's relays). "
        + (
            "The unit here is the consensus weight, which ranks relays but is not a speed that a "
            "download would reach. Server descriptors for 90% of the relays would give capacities."
            if featured["basis"] == "weight"
            else "Bandwidth here is the capacity that each relay advertises, which all of its "
            "circuits share."
        )
    )
    bounds = source.frame(
        """select selection, path_length, columns('_bound$') / $3 from path_bounds
        where consensus_id = $1 and basis = $2 and mean_bound > 0 order by path_length""",
        *_key(featured),
        scale,
    )
    if not len(bounds):
        yield Paragraph(f"No relay in the {_named(source, featured)} has a known bandwidth.")
        return
    relays = source.frame(
        f"""select {column} / ? as value from relays where consensus_id = ? and value is not null
        and coalesce(list_has_all(flags, ['Running', 'Valid']), true)""",
        scale,
        featured["consensus_id"],
    )
    percentiles = source.frame(
        """select selection, percentile, bound / $3 as bound from bound_percentiles
        where consensus_id = $1 and basis = $2 and path_length = 3 order by percentile""",
        *_key(featured),
        scale,
    )
    title = _named(source, featured)
    if (percentiles["bound"] > 0).any() and (relays["value"] > 0).any():
        yield Figure(
            "tor-relays",
            f"The relays of the {title}, and the slowest relay of a three-relay path.",
            Plot(lambda to: tor_figures.relays_and_bounds(to, relays["value"], percentiles, unit)),
        )
    yield Figure(
        "tor-bound",
        f"A path's slowest relay against the path's length in the {title}: the mean, and the 10th"
        " to 90th percentile. A path of one relay is an exit alone.",
        Plot(lambda figure: tor_figures.bound_against_length(figure, bounds, unit)),
    )


def _remedies(source: Source, featured: Row) -> Iterator[Block]:
    _, scale, unit = _BASES[featured["basis"]]
    rows = source.rows("from path_remedies where consensus_id = ? and basis = ?", *_key(featured))
    if not rows:
        return
    loads = sorted({row["circuits"] for row in rows})
    load, adversary = loads[len(loads) // 2], source.config["tor"]["adversary_share"]
    yield Heading("Speed against anonymity", level=2)
    yield Paragraph(
        "Pries et al. propose three remedies. The first uses only the fastest (top) relays. The"
        " second reserves the fastest relays, with half of all bandwidth, for a fast class of"
        " circuits, here a quarter of them; the rest are the slow class. The third picks a middle"
        " relay whose bandwidth matches the slower of the guard and the exit. Active circuits share"
        " each relay fairly (max-min). Anonymity has two measures: entropy, which is how"
        " unpredictable a path is, and the chance that an adversary runs both its guard and its"
        f" exit. The adversary has {adversary:.0%} of all bandwidth, in the relays that make that"
        " chance highest."
    )
    frame = source.frame(
        """select * replace (p50_throughput / $3 as p50_throughput) from path_remedies
        where consensus_id = $1 and basis = $2 and circuits = $4""",
        *_key(featured),
        scale,
        load,
    )
    yield Figure(
        "tor-frontier",
        f"Speed against anonymity with {units.count(load, 'active circuit')} in the"
        f" {_named(source, featured)}. Each line runs from all relays to the top 50%, 25%, 10% and"
        " 5%. Anonymity is better with more entropy, and with a smaller chance for the adversary.",
        Plot(lambda figure: tor_figures.frontier(figure, frame, unit)),
    )
    rule = [name for name in SELECTIONS if any(row["selection"] == name for row in rows)][-1]
    outcomes: dict[tuple[int, float], dict[int, Row]] = {}
    for row in rows:
        if row["selection"] == rule:
            place = (list(REMEDIES).index(row["remedy"]), -row["relay_share"])
            outcomes.setdefault(place, {})[row["circuits"]] = row
    yield Table(
        f"Each remedy on top of {SELECTIONS[rule]}{' selection' * (rule == 'uniform')}, with the "
        f"median throughput under each load{', as a weight' * (unit == 'weight')}.",
        [
            Column("Remedy"),
            *numbers("Relays", *(units.count(n, "circuit") for n in loads), "Entropy", "Both ends"),
        ],
        [
            (
                REMEDIES[first["remedy"]].capitalize(),
                f"{first['relay_share']:.0%}",
                *(_amount(featured, by_load.get(n, {}).get("p50_throughput")) for n in loads),
                f"{first['entropy_bits']:.1f} bits",
                units.percent(first["both_ends_probability"]),
            )
            for _, by_load in sorted(outcomes.items())
            for first in [next(iter(by_load.values()))]
        ],
    )


def _over_time(source: Source, featured: Row) -> Iterator[Block]:
    total = source.count("consensuses")
    yield Heading("The consensuses" if total > 1 else "The consensus", level=2)
    sort = "is_cropped" if featured["is_cropped"] else "not is_cropped"
    alike = f"{_STATUSES} and {sort} and declared_origin is not distinct from ?"
    counts = source.frame(
        f"""select valid_after::timestamp as moment, max(columns('^(relays|guards|exits)$'))
        from consensuses where {alike} group by 1 order by 1""",
        featured["origin"],
    )
    if len(counts) > 1:
        # Only weights are known for every consensus, unless these are from before there were any.
        has_weights = source.rows(
            f"from consensuses where {alike} and total_bandwidth > 0 limit 1", featured["origin"]
        )
        basis = "weight" if has_weights else "advertised"
        _, scale, unit = _BASES[basis]
        bounds = source.frame(
            f"""select valid_after::timestamp as moment, selection,
                avg(mean_bound) / ? as mean_bound
            from path_bounds join consensuses using (consensus_id, valid_after, flavour)
            where {alike} and basis = ? and path_length = 3 and mean_bound > 0
            group by 1, 2 order by 1""",
            scale,
            featured["origin"],
            basis,
        )
        origin = f" ({ORIGIN_WORDS[featured['origin']]})" if featured["origin"] else ""
        origin += " (all cropped, so only a part of it)" if featured["is_cropped"] else ""
        yield Figure(
            "tor-trend",
            f"The network at {len(counts):,} times{origin}, and the mean of the slowest relay of a"
            " three-relay path. Tor's current rule is applied to old consensuses too.",
            Plot(lambda figure: tor_figures.trends(figure, counts, bounds, unit)),
        )
    rows = source.rows(f"from {_DOCUMENTS} order by moment desc, consensus_id limit ?", MOST_ROWS)
    # A column has one unit, so it is the one that more of them have.
    known = {"weight": "total_bandwidth", "advertised": "total_advertised_bps"}
    basis = max(reversed(known), key=lambda basis: sum(bool(row[known[basis]]) for row in rows))
    rows = [row | {"basis": basis} for row in rows]
    yield Table(
        f"Latest first, with the mean {'weight' if basis == 'weight' else 'advertised capacity'} "
        "of "
        "the slowest of three relays under each rule."
        + " A cropped one lists only a part of the network."
        * any(row["is_cropped"] for row in rows)
        + left_out(len(rows), total, "consensuses"),
        [
            Column("Valid after (UTC)"),
            *numbers("Relays", "Guards", "Exits", "Uniform", "2007 rule", "Current rule"),
        ],
        [
            (
                _label(source, row),
                *(
                    units.UNKNOWN if row[n] is None else f"{row[n]:,}"
                    for n in ("relays", "guards", "exits")
                ),
                *(
                    _amount(row, means[r, 3]) if means.get((r, 3)) else NOT_MEASURED
                    for r in SELECTIONS
                ),
            )
            for row in rows
            for means in [_means(source, row)]
        ],
    )


def _label(source: Source, document: Row) -> str:
    if not document["moment"]:
        return source.name_of(document["source"])
    asides = [document["flavour"]] * (document["flavour"] != "ns")
    asides += ["cropped"] * bool(document["is_cropped"])
    asides += [ORIGIN_WORDS[document["origin"]]] if document["origin"] else []
    return str(document["moment"]) + (f" ({', '.join(asides)})" if asides else "")
