"""The config's sweeps: the goodput of each combination of settings, over its seeds."""

import json
from collections.abc import Iterator
from typing import Any

import pandas as pd
from scipy.special import stdtrit

from flowfit.base import units
from flowfit.reports import figures, words
from flowfit.reports.colours import COLOURS
from flowfit.reports.content import (
    Block,
    Browsing,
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

MOST_SWEEPS, MOST_FINDINGS = 20, 3
MOST_ROWS, PRINTED_ROWS = 1000, 30
MOST_NAMES = 20
_NUMBERS = {"rtt_s": units.duration, "loss_rate": units.percent, "timeouts": units.rounded}


def findings(source: Source) -> Iterator[str]:
    for sweep in _sweeps(source)[:MOST_FINDINGS]:
        yield f"In the sweep {_title(sweep)}, {_outcome(_cases(source, sweep))}."


def blocks(source: Source) -> Iterator[Block]:
    if sweeps := _sweeps(source):
        yield Heading("Sweeps")
    for sweep in sweeps[:MOST_SWEEPS]:
        title = _title(sweep)
        yield Heading(title, level=2)
        if cases := _cases(source, sweep):
            yield from _figure(source, sweep, cases, title)
            yield _table(cases, title)
        else:
            yield Paragraph("Its runs have no TCP flow.")
    if len(sweeps) > MOST_SWEEPS:
        yield Paragraph(left_out(MOST_SWEEPS, len(sweeps), "runs").strip())


def _sweeps(source: Source) -> list[Row]:
    """A study's runs have a name too, but are no grid of settings, and it shows them itself."""
    return source.rows(
        "select distinct name, origin from runs where name not like 'study: %' order by all"
    )


def _title(sweep: Row) -> str:
    return f"{sweep['name']} ({ORIGIN_WORDS[sweep['origin']]})"


def _outcome(cases: list[Row]) -> str:
    if not cases:
        return "no run has a TCP flow"
    if not (known := [case for case in cases if case["mean"] is not None]):
        return "no TCP flow was sending data after the warm-up, so there is no goodput to give"
    if len(cases) == 1:
        return f"a flow's goodput is {_goodput(cases[0])}"
    least, most = (pick(known, key=lambda case: case["mean"]) for pick in (min, max))
    if len(known) == 1:
        settings = _settings(least["values"])
        return (
            f"a flow's goodput is {_goodput(least)} with {settings}, and otherwise no flow"
            " outlasts the warm-up"
        )
    if least is most:
        where = "with all settings" if len(known) == len(cases) else "wherever it is known"
        return f"a flow's goodput is {units.rate(least['mean'])} {where}"
    ends = (f"{units.rate(end['mean'])} with {_settings(end['values'])}" for end in (least, most))
    return f"a flow's goodput goes from {' to '.join(ends)}"


def _cases(source: Source, sweep: Row) -> list[Row]:
    """Each combination's means over its runs, which are independent as a run's flows are not."""
    cases = source.rows(
        """select parameters, count(*) as runs, count(goodput) as timed,
            avg(goodput) as mean, stddev(goodput) as sd,
            avg(rtt_s) as rtt_s, avg(loss_rate) as loss_rate, avg(timeouts) as timeouts
        from (
            select run_id, parameters, avg(goodput_bps) as goodput, avg(rtt_mean_s) as rtt_s,
                sum(dropped_packets) / nullif(sum(sent_packets), 0) as loss_rate,
                avg(timeouts) as timeouts
            from runs join transfers using (run_id)
            where name = ? and origin = ? and kind = 'tcp' group by all
        ) group by all""",
        sweep["name"],
        sweep["origin"],
    )
    for case in cases:
        case["values"] = json.loads(case["parameters"] or "{}")
        case["ci_low"] = case["ci_high"] = None
        if case["sd"] is not None:
            reach = stdtrit(case["timed"] - 1, 0.975) * case["sd"] / case["timed"] ** 0.5
            case["ci_low"], case["ci_high"] = max(0, case["mean"] - reach), case["mean"] + reach
    return sorted(cases, key=lambda case: list(map(_order, case["values"].values())))


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _order(value: Any) -> tuple[float, str]:
    return (value, "") if _is_number(value) else (float("inf"), _text(value))


def _text(value: Any) -> str:
    if _is_number(value):
        return f"{value:,.10g}"
    return value if isinstance(value, str) else json.dumps(value)


def _settings(values: Row) -> str:
    return ", ".join(f"{key} = {_text(value)}" for key, value in values.items())


def _goodput(case: Row) -> str:
    spread = words.interval(case["ci_low"], case["ci_high"], units.rate)
    return units.rate(case["mean"]) + spread


def _figure(source: Source, sweep: Row, cases: list[Row], title: str) -> Iterator[Block]:
    """Against the key with most values, with a line for each combination of the others."""
    levels = {key: {_text(case["values"][key]) for case in cases} for key in cases[0]["values"]}
    if len(cases) < 2:
        return
    key = max(levels, key=lambda key: len(levels[key]))
    is_number = all(_is_number(case["values"][key]) for case in cases)
    points = pd.DataFrame(
        {
            "series": _settings({k: v for k, v in case["values"].items() if k != key}),
            "x": case["values"][key] if is_number else _text(case["values"][key]),
            "runs": case["runs"],
            **{name: case[name] for name in ("mean", "ci_low", "ci_high")},
        }
        for case in cases
    )
    rates = ["mean", "ci_low", "ci_high"]
    points[rates] = points[rates].astype(float) / 1e6
    shown = points[points["series"].isin(points["series"].unique()[: len(COLOURS)])]
    shown = shown if is_number else shown[shown["x"].isin(shown["x"].unique()[:MOST_NAMES])]
    if shown["mean"].isna().all():
        return
    name = f"sweep-{sweep['name']}" + "-lab" * (sweep["origin"] == "lab")
    saved = shown.rename(columns={"x": key}).assign(unit="Mbit/s")
    plot = Plot(lambda figure: figures.sweep(figure, shown, key), 2.6, saved, sweep["origin"])
    bars = " Bars are 95% intervals over the seeds." * bool(shown["ci_low"].notna().any())
    cut = f" {len(shown):,} of {len(points):,} combinations are drawn." * (len(shown) < len(points))
    yield Figure(name, f"The mean goodput of a TCP flow in the sweep {title}.{bars}{cut}", plot)


def _table(cases: list[Row], title: str) -> Table:
    shown = cases[:MOST_ROWS]
    return Table(
        f"The means of the TCP flows in the sweep {title}, with 95% intervals over the seeds.",
        [Column("Settings"), *numbers("Runs", "Goodput", "Mean RTT", "Loss", "Timeouts")],
        [
            (
                _settings(case["values"]) or "as in the scenario",
                f"{case['runs']:,}",
                _goodput(case),
                *(form(case[column]) for column, form in _NUMBERS.items()),
            )
            for case in shown
        ],
        Browsing(
            "runs",
            len(cases),
            PRINTED_ROWS,
            [(None, case["runs"], case["mean"], *map(case.get, _NUMBERS)) for case in shown],
        ),
    )
