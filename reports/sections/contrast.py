"""One group against its baseline, in words: how it differs, and what else differed."""

from collections.abc import Iterator

from flowfit.base import units
from flowfit.reports import words
from flowfit.reports.metrics import METRICS
from flowfit.reports.phrases import listed
from flowfit.reports.source import Row, Source

#: Another metric is named if it differs by the first factor beyond chance, or by the second.
SURE_FACTOR, LARGE_FACTOR = 1.1, 1.25
#: Less loss or reordering than this in both groups is no difference worth naming.
LEAST_SHARE = 0.0005
_OTHERS = ("rtt_min_s", "rtt_median_s", "loss_rate", "reorder_ratio", "unique_bytes")
_VANTAGES = {"sender": "at the sender", "receiver": "at the receiver", "middle": "on the way"}
#: Columns of `Source.ranked`: what each is called, and its values.
_KINDS = {
    "congestion_control": ("the congestion control", words.ALGORITHMS),
    "root_cause": ("the root cause", words.CAUSES),
    "vantage": ("the capture point", _VANTAGES),
    "origin": ("the kind of data", {origin: origin for origin in words.ORIGINS}),
}
#: Each group's value of each kind that most of its flows have.
_USUAL = """select value, kind, which from (
        select *, count(*) over (partition by value, kind) as flows from ({})
    ) where which is not null group by value, kind, which having 2 * count(*) > max(flows)"""


def ratio(row: Row) -> str:
    """Of a row of `differences`, with its interval."""
    spread = words.interval(row["ratio_low"], row["ratio_high"], units.rounded)
    return units.rounded(row["ratio"]) + spread


def is_beyond_chance(row: Row) -> bool:
    low, high, none = row["ratio_low"], row["ratio_high"], 1
    if low is None or high is None:
        low, high, none = row["ci_low"], row["ci_high"], 0
    return low is not None and high is not None and not low <= none <= high


def of_metrics(source: Source, label: str, value: str) -> dict[str, Row]:
    """Its rows of `differences` over all flows, with both groups' medians and counts."""
    rows = source.rows(
        """select differences.*, own.median, own.flows, own.captures, base.median as base_median,
            base.flows as base_flows, base.captures as base_captures
        from differences join groups own using (label, value, metric)
            join groups base on base.label = differences.label and base.value = baseline
                and base.metric = differences.metric
        where differences.label = ? and differences.value = ?
            and coalesce(differences.within, own.within, base.within) is null""",
        *(label, value),
    )
    return {row["metric"]: row for row in rows}


def medians(row: Row) -> str:
    form = METRICS[row["metric"]].form
    return f"{form(row['median'])} against {form(row['base_median'])}"


def others(source: Source, metrics: dict[str, Row], main: str) -> str:
    """A sentence on what differs beside the metric `main`. `metrics` is from `of_metrics`."""
    found = [
        f"the {METRICS[name].noun} ({medians(row)})"
        for name in _OTHERS
        if name != main and (row := metrics.get(name)) and _differs(row, metrics)
    ]
    if found := [*found, *_kinds(source, metrics[main])]:
        return f"There were other differences, which may be causes or effects: {listed(found)}."
    same = [METRICS[name].noun for name in _OTHERS[:-1] if name in metrics]
    return f"No clear difference was found in {listed(same, 'or')}." if same else ""


def _differs(row: Row, metrics: dict[str, Row]) -> bool:
    low, high = sorted((row["median"], row["base_median"]))
    if row["metric"] in ("loss_rate", "reorder_ratio") and high < LEAST_SHARE:
        return False
    # In a test of a set length, the size is only the goodput again.
    time = metrics.get("transfer_time_s")
    if row["metric"] == "unique_bytes" and not (time and _differs(time, metrics)):
        return False
    return bool(high > (SURE_FACTOR if is_beyond_chance(row) else LARGE_FACTOR) * low)


def _kinds(source: Source, row: Row) -> Iterator[str]:
    members = f"""(from group_flows where label = $1) members
        join {source.ranked} flows using (flow_id)"""
    own = " union all ".join(
        f"select value, '{kind}' as kind, nullif({kind}, 'unknown') as which from {members}"
        for kind in _KINDS
    )
    sheet = f"""select members.value, samples.label as kind, samples.value as which
        from {members} join samples on samples.capture = flows.capture where samples.label != $1"""
    for sql, is_sheet in ((sheet, True), (own, False)):
        usual: dict[str, dict[str, str]] = {}
        for each in source.rows(f"{_USUAL.format(sql)} order by kind", row["label"]):
            usual.setdefault(each["kind"], {})[each["value"]] = each["which"]
        for kind, values in usual.items():
            ours, theirs = values.get(row["value"]), values.get(row["baseline"])
            if ours and theirs and ours != theirs:
                noun, names = (f"the sample sheet's {kind}", {}) if is_sheet else _KINDS[kind]
                yield f"{noun} (mostly {names.get(ours, ours)} against {names.get(theirs, theirs)})"
