"""The groups of the sample sheet, side by side."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from flowfit.base import units
from flowfit.reports import figures, style, words
from flowfit.reports.content import (
    Block,
    Column,
    Figure,
    Heading,
    Paragraph,
    Table,
    left_out,
    listed,
    numbers,
)
from flowfit.reports.source import Row, Source

MOST_LABELS, MOST_GROUPS = 8, 20


class Metric(NamedTuple):
    title: str
    form: Callable[[float], str]
    #: What a figure multiplies it by, and the unit that gives.
    scale: float
    unit: str


METRICS = {
    "goodput_bps": Metric("Goodput", units.rate, 1e-6, "Mbit/s"),
    "rtt_median_s": Metric("RTT", units.duration, 1e3, "ms"),
    "loss_rate": Metric("Loss", units.percent, 100, "%"),
    "reorder_ratio": Metric("Reordered", units.percent, 100, "%"),
}


def findings(source: Source) -> Iterator[str]:
    """The difference in goodput that is surest to be large."""
    differences = source.rows(
        """from differences where metric = 'goodput_bps' and ratio > 0
        order by greatest(ratio_low, 1 / ratio_high) desc, abs(ln(ratio)) desc, label, value
        limit 1"""
    )
    for row in differences:
        yield (
            f"With {row['label']} = {row['value']}, the median goodput is {_ratio(row)} times that "
            f"with {row['baseline']}{_marks(source, row['label'])}."
        )
        if row["ratio_low"] is None or row["ratio_high"] is None:
            yield "There are too few captures to tell that from chance."
        elif row["ratio_low"] <= 1 <= row["ratio_high"]:
            yield "No difference in goodput is beyond chance."


def blocks(source: Source) -> Iterator[Block]:
    labels = [row["label"] for row in source.rows("select distinct label from groups order by 1")]
    if not labels:
        return
    threshold = units.size(source.config["models"]["bulk_min_bytes"])
    yield Heading("Groups")
    yield Paragraph(
        f"Each column of the sample sheet splits the flows of {threshold} or more into groups, and "
        "its first value is the baseline. Intervals are 95% bootstrap intervals."
        + left_out(MOST_LABELS, len(labels), "groups").replace(" are shown", " columns are shown")
    )
    for number, label in enumerate(labels[:MOST_LABELS], 1):
        yield Heading(f"By {label}", level=2)
        yield from _comparison(source, label, f"groups-{number}")


def _comparison(source: Source, label: str, name: str) -> Iterator[Block]:
    rows = source.rows(
        """select groups.*, ratio, ratio_low, ratio_high, baseline
        from groups left join differences using (label, value, metric) where label = $1
        order by value in (select baseline from differences where label = $1) desc,
            try_cast(value as double), value""",
        label,
    )
    groups: dict[str, dict[str, Row]] = {}
    for row in rows:
        groups.setdefault(row["value"], {})[row["metric"]] = row
    values, marks = list(groups)[:MOST_GROUPS], _marks(source, label)
    shown = [row for row in rows if row["value"] in values]
    metrics = [m for m in METRICS if any(row["metric"] == m and row["p90"] for row in shown)]
    if not metrics:
        yield Paragraph(
            "The goodput, RTT, loss and reordering of these groups are zero or unknown."
        )
        return
    spread = source.frame(
        """select value, metric, unit, flows, columns('^(p\\d+|median|ci_.*)$') * scale
        from groups join (select unnest($2) as metric, unnest($3) as scale, unnest($4) as unit)
        using (metric) where label = $1 and list_contains($5, value) order by all""",
        *(label, metrics, [METRICS[m].scale for m in metrics]),
        *([METRICS[m].unit for m in metrics], values),
    )
    with style.drawing(source.figures, name, 1 + 0.3 * len(values), spread) as figure:
        labels = {m: f"{METRICS[m].title} ({METRICS[m].unit})" for m in metrics}
        figures.groups(figure, spread, values, labels)
    yield Figure(name, f"The flows of each group, by {label}{marks}.")
    yield Table(
        f"The median of each group by {label}{marks}, and under it its ratio to the baseline's."
        + left_out(len(values), len(groups), "groups"),
        [Column("Group"), *numbers("Flows", *(METRICS[metric].title for metric in metrics))],
        [
            (
                value,
                f"{max(row['flows'] for row in groups[value].values()):,}",
                *(_cell(groups[value].get(metric)) for metric in metrics),
            )
            for value in values
        ],
    )
    yield from _fits(source, label, values)


def _fits(source: Source, label: str, values: list[str]) -> Iterator[Block]:
    fits = source.rows("from fits where label = ? order by model, choice", label)
    rows: list[Sequence[str]] = [
        (value, *fitted)
        for value in values
        for fitted in words.fitted(fit for fit in fits if fit["value"] == value).items()
    ]
    if rows:
        yield Table(
            f"What was fitted to each group by {label}, with 95% intervals.",
            [Column("Group"), Column("Model", share=0), Column("Parameters", share=3)],
            rows,
        )


def _marks(source: Source, label: str) -> str:
    rows = source.rows("select distinct capture from samples where label = ?", label)
    origins = sorted({source.origin_of(row["capture"]) for row in rows})
    return f" ({listed(origins)} data)" if origins else ""


def _cell(row: Row | None) -> str:
    if row is None or row["median"] is None:
        return units.UNKNOWN
    aside = "" if row["ratio"] is None else f"\n\N{MULTIPLICATION SIGN}{_ratio(row)}"
    return METRICS[row["metric"]].form(row["median"]) + aside


def _ratio(row: Row) -> str:
    spread = words.interval(row["ratio_low"], row["ratio_high"], units.rounded)
    return units.rounded(row["ratio"]) + spread
