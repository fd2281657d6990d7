"""Measured goodput beside what the models predict."""

from collections.abc import Iterator

from flowfit.base import units
from flowfit.reports import figures, style
from flowfit.reports.content import Block, Column, Figure, Heading, Paragraph, Table, numbers
from flowfit.reports.source import Row, Source
from flowfit.reports.words import MODELS, ORIGINS

MOST_FLOWS = 500
#: Below this many loss episodes the interval spans a factor of two or more.
FEW_EPISODES = 10


def _compared(source: Source) -> str:
    return f"""(select * rename (rank as place) from predictions) join {source.ranked}
        using (flow_id) where predicted_bps > 0 and measured_bps > 0 and is_primary"""


def _scores(source: Source) -> list[Row]:
    """For each origin and model, with the most real data and then the best model first.

    A model that could not be tested on any flow has no `error` and no `wins`.
    """
    return source.rows(
        f"""select origin, model, count(*) as flows, count(*) filter (place = 1) as wins,
            quantile_cont(measured_bps / predicted_bps, [0.25, 0.5, 0.75]) as ratios,
            median(held_out_error) as error,
            count(*) filter (loss_episodes < {FEW_EPISODES}) as few
        from {_compared(source)} group by origin, model
        order by list_position(?, origin), wins desc, error, model""",
        list(ORIGINS),
    )


def findings(source: Source) -> Iterator[str]:
    scores = _scores(source)
    if not scores or not (best := scores[0])["wins"]:
        return
    ranked = sum(row["wins"] for row in scores if row["origin"] == best["origin"])
    flows = f"{best['wins']:,} of the {ranked:,} {best['origin']} flows"
    flows = f"the one {best['origin']} flow" if ranked == 1 else flows
    yield (
        f"{MODELS[best['model']]} is the best model for {flows} on which models could be "
        f"tested. Its median error, on a half of a flow that it had not seen, is "
        f"{units.percent(best['error'])}."
    )
    if best["few"]:
        yield (
            f"Of the {units.count(best['flows'], 'flow')} that it applies to, {best['few']:,} had "
            f"under {FEW_EPISODES} loss episodes, too few for a firm prediction."
        )


def blocks(source: Source) -> Iterator[Block]:
    if not (scores := _scores(source)):
        return
    threshold = units.size(source.config["models"]["bulk_min_bytes"])
    yield Heading("Measured against predicted")
    yield Paragraph(
        f"For each flow of {threshold} or more, each model that applies predicts the goodput from "
        "the flow's segment size, RTT, and loss or reordering. A flow near the prediction behaves "
        "as if that alone limits it. One far below has another limit, and one far above backs off "
        "less than the model's sender does."
    )
    yield _figure(source)
    yield Table(
        "How each model did. The ratio is of the measured goodput to the predicted one. The error "
        "is the median, on a half of each flow that the model had not seen.",
        [
            Column("Model"),
            Column("Data", share=0),
            *numbers("Flows", "Median ratio", "Its quartiles", "Error", "Best for"),
        ],
        [
            (
                MODELS[row["model"]],
                row["origin"],
                f"{row['flows']:,}",
                units.rounded(row["ratios"][1]),
                " to ".join(dict.fromkeys(map(units.rounded, row["ratios"][::2]))),
                units.percent(row["error"]),
                f"{row['wins']:,}",
            )
            for row in scores
        ],
    )


def _figure(source: Source) -> Figure:
    points = source.frame(
        f"""select rank as flow, origin, model, measured_bps / 1e6 as measured,
            predicted_bps / 1e6 as predicted, ci_low_bps / 1e6 as ci_low,
            ci_high_bps / 1e6 as ci_high, 'Mbit/s' as unit
        from {_compared(source)} qualify dense_rank() over (order by rank) <= ? order by all""",
        MOST_FLOWS,
    )
    height = 0.9 + 1.6 * figures.grid(points["model"].nunique())[0]
    with style.drawing(source.figures, "measured-predicted", height, points) as figure:
        figures.measured_against_predicted(figure, points)
    is_cut = points["flow"].nunique() == MOST_FLOWS
    return Figure(
        "measured-predicted",
        f"{f'The {MOST_FLOWS} largest flows' if is_cut else 'Each flow'} to which a model applies. "
        "On the dashed line, model and measurement agree. Bars are 95% intervals for the chance in "
        "how many loss episodes were seen.",
    )
