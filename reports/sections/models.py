"""Measured goodput and time beside what the models predict."""

from collections.abc import Iterator
from functools import partial
from itertools import groupby

from flowfit.base import units
from flowfit.reports import model_figures, words
from flowfit.reports.content import Block, Column, Figure, Heading, Paragraph, Plot, Table, numbers
from flowfit.reports.phrases import listed
from flowfit.reports.source import Row, Source

#: Of more flows of a kind, a figure has a sample of so many.
MOST_FLOWS = 500
#: Below this many loss episodes the interval spans a factor of two or more.
FEW_EPISODES = 10


def _compared(source: Source) -> str:
    source.keep("model_errors")
    return f"""(
        select model_errors.*, flows.rank as flow, loss_episodes, predictions.measured_bps,
            predicted_bps, ci_low_bps, ci_high_bps, measured_s, predicted_s
        from model_errors join predictions using (flow_id, model)
            join {source.ranked} flows using (flow_id)
    )"""


def _sample(source: Source) -> str:
    """Every nth flow by rank, since the first ones would be the slowest."""
    return f"""(
        select * from (
            select *, dense_rank() over (partition by is_bulk order by flow) as place
            from {_compared(source)}
        ) qualify (place - 1) % ceil(max(place) over (partition by is_bulk) / {MOST_FLOWS}) = 0
    )"""


def _scores(source: Source, is_bulk: bool) -> list[Row]:
    """For each origin and model, with the most real data and then the best model first.

    A model that could not be tested on any flow has no `error` and no `wins`.
    """
    return source.rows(
        f"""select origin, model, count(*) as flows, count(*) filter (rank = 1) as wins,
            quantile_cont(ratio, [0.25, 0.5, 0.75]) as ratios, median(held_out_error) as error,
            median(abs(predicted_s / measured_s - 1)) as time_error,
            count(*) filter (loss_episodes < {FEW_EPISODES}) as few
        from {_compared(source)} where is_bulk = ? group by origin, model
        order by list_position(?, origin), wins desc, error, time_error, model""",
        *(is_bulk, list(words.ORIGINS)),
    )


def findings(source: Source) -> Iterator[str]:
    scores = _scores(source, is_bulk=True)
    if scores and (best := scores[0])["wins"]:
        ranked = sum(row["wins"] for row in scores if row["origin"] == best["origin"])
        flows = f"{best['wins']:,} of the {ranked:,} {best['origin']} bulk flows"
        flows = f"the one {best['origin']} bulk flow" if ranked == 1 else flows
        equals = [
            words.model(row["model"])
            for row in scores
            if (row["origin"], row["wins"]) == (best["origin"], best["wins"])
        ]
        yield (
            f"{listed(equals)} {'are each' if equals[1:] else 'is'} the best model for {flows} on"
            f" which models could be tested. {equals[0]}'s median error, in predicting one half of"
            f" a flow from the other, is {units.percent(best['error'])}."
        )
        if best["few"]:
            yield (
                f"It was applied to {units.count(best['few'], 'flow')} with under {FEW_EPISODES}"
                " loss episodes, too few for a firm prediction."
            )
    for best in _scores(source, is_bulk=False)[:1]:
        transfers = units.count(best["flows"], f"short {best['origin']} transfer")
        yield (
            f"For {transfers}, {words.model(best['model'])}'s model comes closest to the time, with"
            f" a median error of {units.percent(best['time_error'])}."
        )


def blocks(source: Source) -> Iterator[Block]:
    bulk, short, own = _scores(source, is_bulk=True), _scores(source, is_bulk=False), _own(source)
    if not (bulk or short or own):
        return
    yield Heading("Measured against predicted")
    yield from _bulk(source, bulk) if bulk else ()
    yield from own
    yield from _short(source, short) if short else ()
    yield from _errors(source)


def _ratios(row: Row) -> tuple[str, ...]:
    """The cells of a row of `_scores` that both tables have."""
    quartiles = " to ".join(dict.fromkeys(map(units.rounded, row["ratios"][::2])))
    median = units.rounded(row["ratios"][1])
    return words.model(row["model"]), row["origin"], f"{row['flows']:,}", median, quartiles


_RATIOS = [Column("Model"), Column("Data", share=0), *numbers("Flows", "Median ratio", "Quartiles")]


def _some(scores: list[Row], noun: str) -> str:
    is_cut = max(row["flows"] for row in scores) > MOST_FLOWS
    return f"an even sample of the {noun}s" if is_cut else f"the {noun}s"


def _bulk(source: Source, scores: list[Row]) -> Iterator[Block]:
    threshold = units.size(source.config["models"]["bulk_min_bytes"])
    yield Paragraph(
        f"For each bulk flow (one of {threshold} or more), each model that applies predicts the"
        " goodput from the flow's segment size, RTT, and loss or reordering. A flow near the"
        " prediction behaves as if that loss or reordering alone limits it. A slower one has"
        " another limit, and a faster one backs off less than the model's sender does."
    )
    points = source.frame(
        f"""select flow, origin, model, measured_bps / 1e6 as measured,
            predicted_bps / 1e6 as predicted, ci_low_bps / 1e6 as ci_low,
            ci_high_bps / 1e6 as ci_high, 'Mbit/s' as unit
        from {_sample(source)} where is_bulk order by all"""
    )
    draw = partial(model_figures.measured_against_predicted, points=points)
    yield Figure(
        "measured-predicted",
        f"The goodput of {_some(scores, 'bulk flow')} to which a model applies. On the dashed line,"
        " model and measurement agree. Bars are 95% intervals, which allow for random variation in"
        " the number of loss episodes.",
        Plot(draw, 0.4, points, words.sole_origin(points["origin"])),
    )
    yield Table(
        "How each model did on bulk flows. The ratio is predicted over measured goodput. The error"
        " is the median error in predicting one half of a flow from the other. “Best for” counts"
        " the flows on which the model had the smallest error.",
        [*_RATIOS, *numbers("Error", "Best for")],
        [(*_ratios(r), words.cell(r["error"], units.percent), f"{r['wins']:,}") for r in scores],
    )


def _own(source: Source) -> list[Block]:
    def said(fit: Row) -> str:
        spread = words.interval(fit["ci_low"], fit["ci_high"], units.rounded)
        return f"{fit['parameter']} = {units.rounded(fit['estimate'])}{spread}"

    found: list[Block] = []
    rows = source.rows(
        "from fits where flow_id is null and label is null order by model, parameter"
    )
    for model, group in groupby(rows, lambda row: row["model"]):
        if (fits := list(group))[0]["reason"]:
            found.append(Paragraph(f"The model {model} was not fitted, since {fits[0]['reason']}."))
            continue
        found.append(
            Paragraph(
                f"The model {model} was fitted to {units.count(fits[0]['samples'], 'bulk flow')},"
                f" which gave {listed(map(said, fits))}. Its error on each half of those flows uses"
                " parameters fitted to the other halves."
            )
        )
    return found


def _short(source: Source, scores: list[Row]) -> Iterator[Block]:
    yield Paragraph(
        "A smaller flow ends before it reaches a steady state. Two models predict the time of its"
        " largest transfer, which is the most that it sent without a pause, from its size, initial"
        " window, loss and minimum RTT. A transfer that fitted into the initial window is not"
        " scored here, since any model says that it takes one round trip."
    )
    points = source.frame(
        f"""select flow, origin, model, 1e3 * measured_s as measured,
            1e3 * predicted_s as predicted, null::double as ci_low,
            null::double as ci_high, 'ms' as unit
        from {_sample(source)} where not is_bulk order by all"""
    )
    draw = partial(model_figures.measured_against_predicted, points=points)
    if points["flow"].nunique() > 1:
        yield Figure(
            "short-transfers",
            f"The time of {_some(scores, 'short transfer')}. On the dashed line, model and"
            " measurement agree.",
            Plot(
                draw,
                0.4,
                points.drop(columns=["ci_low", "ci_high"]),
                words.sole_origin(points["origin"]),
            ),
        )
    yield Table(
        "How each model did on short transfers. The ratio is predicted over measured rate, and the"
        " error is the median error of the predicted time.",
        [*_RATIOS, *numbers("Error")],
        [(*_ratios(row), units.percent(row["time_error"])) for row in scores],
    )


def _errors(source: Source) -> Iterator[Figure]:
    points = source.frame(
        f"""select flow, origin, model, is_bulk, ratio, 100 * loss_rate as loss_percent,
            1e3 * rtt_min_s as rtt_min_ms
        from {_sample(source)} where loss_rate > 0 or rtt_min_s > 0 order by all"""
    )
    if points["flow"].nunique() > 1:
        origins = words.origins_among(points["origin"])
        yield Figure(
            "model-errors",
            "Each model's error against the flow's loss and RTT. Above the dashed line a model"
            " predicts too high a rate. Lines join the medians of flows with similar values. Flows"
            " with no loss are left out of the plots against loss.",
            Plot(partial(model_figures.errors, points=points), 0.2, points, listed(origins)),
        )
