"""The groups of the sample sheet, side by side."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

import pandas as pd

from flowfit.base import units
from flowfit.reports import group_figures, words
from flowfit.reports.content import (
    Block,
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
from flowfit.reports.metrics import METRICS
from flowfit.reports.phrases import listed
from flowfit.reports.sections import contrast
from flowfit.reports.source import Row, Source

MOST_LABELS, MOST_GROUPS, MOST_LEADS = 8, 20, 2
#: What is shown beside the goodput or the time.
_BESIDE = ("rtt_min_s", "rtt_median_s", "loss_rate", "reorder_ratio")
_TIMES = "\N{MULTIPLICATION SIGN}"
#: The groups' flows, with the metrics that the groups have.
_MEMBERS = """(
    select label, value, within, pair, flow_id, rtt_min_s, rtt_median_s, loss_rate, transfer_time_s,
        case when has_rate(unique_bytes, mss) then goodput_bps end as goodput_bps,
        path_reorder_ratio as reorder_ratio
    from group_flows join flows using (flow_id)
)"""


def findings(source: Source) -> Iterator[str]:
    leading = {row["label"] for row in _leading(source)}
    if others := [label for label in _labels(source)[:MOST_LABELS] if label not in leading]:
        yield f"The captures are {'also ' * bool(leading)}grouped by {listed(others)}."


def _leading(source: Source) -> list[Row]:
    """Each column's difference that is surest to be large, in the user's order or by that."""
    found = [row for label in _labels(source)[:MOST_LABELS] for row in _surest(source, label)]
    if not source.config["compare"]["columns"]:
        found.sort(key=lambda row: -row["sureness"])
    return found[:MOST_LEADS]


def leads(source: Source) -> Iterator[Lead]:
    labels = _labels(source)
    for row in _leading(source):
        metrics = contrast.of_metrics(source, row["label"], row["value"])
        main, noun = metrics[row["metric"]], METRICS[row["metric"]].noun
        own, base = (f"{row['label']} = {row[name]}" for name in ("value", "baseline"))
        title = f"With {own}, the {noun} is {units.rounded(row['ratio'])} times that with {base}"
        if main["ratio_low"] is None:
            title += ", which may be chance"
        elif not contrast.is_beyond_chance(main):
            title = f"No clear difference in {noun} between {own} and {base}"
        yield Lead(
            title + _marks(source, row["label"]),
            " ".join(_sizes(source, main)),
            contrast.others(source, metrics, row["metric"]),
            f"Evidence: the groups by {row['label']}",
            f"groups-{labels.index(row['label']) + 1}",
        )


def blocks(source: Source) -> Iterator[Block]:
    if not (labels := _labels(source)):
        return
    threshold = units.size(source.config["models"]["bulk_min_bytes"])
    yield Heading("Groups")
    yield Paragraph(
        "Each column of the sample sheet splits the captures into groups, and its first value is"
        f" the baseline. Each capture contributes its flows of {threshold} or more, or its largest"
        " flow if it has none of that size. Ranges are 95% confidence intervals."
        + left_out(MOST_LABELS, len(labels), "groups").replace(" are shown", " columns are shown")
    )
    for number, label in enumerate(labels[:MOST_LABELS], 1):
        yield Heading(f"By {label}", level=2, anchor=f"groups-{number}")
        yield from _comparison(source, label, f"groups-{number}")


def _labels(source: Source) -> list[str]:
    """In the order in which the user named them."""
    named = [name.casefold() for name in source.config["compare"]["columns"]]
    labels = [row["label"] for row in source.rows("select distinct label from groups order by 1")]
    return sorted(labels, key=lambda label: [*named, label.casefold()].index(label.casefold()))


def _surest(source: Source, label: str) -> list[Row]:
    """In goodput, or for flows too short for that in time."""
    return source.rows(
        """select *, coalesce(greatest(ratio_low, 1 / ratio_high), 0) as sureness from differences
        where label = ? and metric in ('goodput_bps', 'transfer_time_s') and ratio > 0
            and within is null
        order by metric, sureness desc, abs(ln(ratio)) desc, value limit 1""",
        label,
    )


def _sizes(source: Source, row: Row) -> Iterator[str]:
    captures = f" in {row['captures']:,} and {row['base_captures']:,} captures"
    is_one_each = row["captures"] + row["base_captures"] == row["flows"] + row["base_flows"]
    yield (
        f"The medians are {contrast.medians(row)}, of {row['flows']:,} and {row['base_flows']:,}"
        f" flows{captures * (not is_one_each)}."
    )
    pairs = f" over {units.count(row['pairs'], 'pair')}" if row["pairs"] else ""
    if row["ratio_low"] is None:
        yield "That is too few for a confidence interval."
    else:
        yield f"The ratio{pairs} is {contrast.ratio(row)}."
    for each in source.rows(
        """from differences where label = ? and value = ? and metric = ?
            and not 1 between interaction_low and interaction_high
        order by abs(ln(interaction)) desc, within limit 1""",
        *(row["label"], row["value"], row["metric"]),
    ):
        yield (
            f"The ratio depends on the sheet's other columns: with {each['within']} it is"
            f" {contrast.ratio(each)}."
        )


def _comparison(source: Source, label: str, name: str) -> Iterator[Block]:
    rows = source.rows(
        """select groups.*, difference, ratio, ratio_low, ratio_high, pairs
        from groups left join differences on groups.label = differences.label
            and groups.value = differences.value and groups.metric = differences.metric
            and groups.within is not distinct from differences.within
        where groups.label = $1
        order by groups.within nulls first,
            groups.value in (select baseline from differences where label = $1) desc,
            try_cast(regexp_extract(groups.value, '^-?[0-9.]+') as double), groups.value""",
        label,
    )
    groups: dict[tuple[str, str | None], dict[str, Row]] = {}
    for row in rows:
        groups.setdefault((row["value"], row["within"]), {})[row["metric"]] = row
    keys, marks = list(groups)[:MOST_GROUPS], _marks(source, label)
    values = [value for value, within in keys if within is None]
    has = {metric for key in keys for metric, row in groups[key].items() if row["p90"]}
    first = "goodput_bps" if "goodput_bps" in has else "transfer_time_s"
    if not (metrics := [metric for metric in (first, *_BESIDE) if metric in has]):
        yield Paragraph("The captures of these groups show no time, RTT or loss to compare.")
        return
    yield from _figures(source, label, name, {key: groups[key] for key in keys}, metrics)
    counts = {key: max(row["flows"] for row in groups[key].values()) for key in keys}
    paired_by = any(row["pairs"] for row in rows) and source.config["compare"]["paired_by"]
    yield Table(
        f"The median of each group by {label}{marks}. Under each median is its ratio to the"
        " baseline's, or the difference if either is zero."
        + f" A ratio is the geometric mean over the pairs with the same {paired_by}."
        * bool(paired_by)
        + left_out(len(keys), len(groups), "groups"),
        [Column("Group"), *numbers("Flows", *(METRICS[metric].title for metric in metrics))],
        [
            (
                "\n".join(filter(None, key)),
                f"{counts[key]:,}",
                *(_cell(groups[key].get(metric), counts[key]) for metric in metrics),
            )
            for key in keys
        ],
    )
    for value in values:
        found = contrast.of_metrics(source, label, value)
        if first in found and (said := contrast.others(source, found, first)):
            yield Paragraph(
                f"Between {value} and {found[first]['baseline']}, {said[0].lower()}{said[1:]}"
            )
    yield from _fits(source, label, values)


def _figures(
    source: Source,
    label: str,
    name: str,
    groups: dict[tuple[str, str | None], dict[str, Row]],
    metrics: list[str],
) -> Iterator[Figure]:
    """Of crossed columns, the boxes are those within each setting of the others."""
    keys = [key for key in groups if key[1]] or list(groups)
    scaled = ", ".join(f"{metric} * {METRICS[metric].scale} as {metric}" for metric in metrics)
    flows = source.frame(
        f"""select row, value, within, pair, flow_id, {scaled} from {_MEMBERS} join (
            select unnest(range($2)) as row, unnest($3) as value, unnest($4::varchar[]) as setting
        ) using (value) where label = $1 and (setting is null or setting = within) order by all""",
        *(label, len(keys), *map(list, zip(*keys, strict=True))),
    )
    medians = pd.DataFrame(
        {"row": at, "metric": metric}
        | {
            end: METRICS[metric].scale * (math.nan if row[end] is None else row[end])
            for end in ("ci_low", "ci_high")
        }
        for at, key in enumerate(keys)
        for metric, row in groups[key].items()
        if metric in metrics
    )
    titles = {metric: METRICS[metric].label for metric in metrics}
    labels = {metric: title for metric, title in titles.items() if flows[metric].notna().any()}
    names = [list(filter(None, key)) for key in keys]
    origin = _origins(source, label)
    if not labels:
        return
    draw = partial(group_figures.boxes, flows=flows, medians=medians, names=names, labels=labels)
    table = flows.drop(columns="row").rename(columns=titles)
    yield Figure(name, f"The flows of each group, by {label}.", Plot(draw, 0.1, table, origin))
    pairs = flows.groupby(["pair", "value"], as_index=False)[metrics].median()
    if pairs["pair"].duplicated().any():
        values = list(dict.fromkeys(value for value, _ in keys))
        draw = partial(group_figures.pairs, medians=pairs, values=values, labels=labels)
        yield Figure(
            f"{name}-pairs",
            f"Each line joins the medians of one {source.config['compare']['paired_by']}, by"
            f" {label}.",
            Plot(draw, 0.1, pairs.rename(columns=titles), origin),
        )


def _fits(source: Source, label: str, values: list[str]) -> Iterator[Block]:
    fits = source.rows("from fits where label = ? order by model, choice", label)
    rows: list[Sequence[str]] = [
        (value, *fitted)
        for value in values
        for fitted in words.fitted(fit for fit in fits if fit["value"] == value).items()
    ]
    if rows:
        yield Table(
            f"The parameters fitted to each group by {label}, with 95% intervals.",
            [Column("Group"), Column("Model", share=0), Column("Parameters", share=3)],
            rows,
        )


def _origins(source: Source, label: str) -> str:
    rows = source.rows("select distinct capture from samples where label = ?", label)
    origins = sorted({source.origin_of(row["capture"]) for row in rows})
    return listed(origins) if origins else ""


def _marks(source: Source, label: str) -> str:
    return f" ({origins} data)" if (origins := _origins(source, label)) else ""


def _cell(row: Row | None, flows: int) -> str:
    """`flows` are the group's, of which fewer may have this metric."""
    if row is None or row["median"] is None:
        return words.NOT_MEASURED
    form, asides = METRICS[row["metric"]].form, []
    if row["ratio"] is not None:
        asides.append(f"{_TIMES}{contrast.ratio(row)}")
    elif row["difference"]:
        asides.append(
            f"{form(abs(row['difference']))} {'more' if row['difference'] > 0 else 'less'}"
        )
    asides += [units.count(row["flows"], "flow")] * (row["flows"] < flows)
    return "\n".join(filter(None, [form(row["median"]), ", ".join(asides)]))
