"""The fits that rest on the diagnosis, and the models' tables. A plain `explain` needs neither."""

import polars as pl
from polars import col

from flowfit.analysis import store
from flowfit.analysis.fitting import History, elements, fits, path, predictions, short, transfer
from flowfit.analysis.joined import Joined
from flowfit.analysis.measured import FLOW


def of_paths(
    flows: pl.DataFrame, course: History, limits: pl.DataFrame, joined: Joined
) -> pl.DataFrame:
    """Adds the fits that rest on the diagnosis, which has added its own columns."""
    shares = (
        col("share").filter(limited_by=name).sum().alias(f"{name}_share")
        for name in ("loss", "reordering")
    )
    flows = flows.join(limits.group_by(FLOW).agg(*shares), on=FLOW, how="left")
    flows = flows.with_columns(col("loss_share", "reordering_share").fill_null(0))
    flows = path.clamp(path.buffer(flows, course.cuts), course.rounds)
    flows = transfer.progress(elements.path(joined, flows), course.rounds)
    return predictions.halves(flows, course.rounds, course.cuts).fill_nan(None).sort(FLOW)


def tables(profiles: pl.DataFrame, course: History) -> dict[str, pl.DataFrame]:
    bulk = profiles.filter("is_bulk").to_dicts()
    of_bulk = store.frame("predictions", (row for flow in bulk for row in predictions.of(flow)))
    return {
        "fits": store.frame("fits", (row for flow in bulk for row in fits.of(flow))),
        "predictions": pl.concat([of_bulk, short.predictions(profiles, course.rounds)]),
        "halves": store.frame("halves", (r for flow in bulk for r in predictions.half_rows(flow))),
    }
