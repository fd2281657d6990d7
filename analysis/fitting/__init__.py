"""Joins the measurements to the models: docs/fitting.md has the methods.

What can be estimated for all flows at once is added to their rows, column by column. Such a row is
the flow's profile, from which the models that take one flow at a time make the tables.
"""

from typing import NamedTuple

import polars as pl
from polars import col

from flowfit.analysis import store
from flowfit.analysis.fitting import (
    elements,
    fits,
    history,
    loss,
    mix,
    path,
    predictions,
    sender,
    short,
    transfer,
)
from flowfit.analysis.joined import Joined
from flowfit.analysis.measured import FLOW, Measured


class History(NamedTuple):
    rounds: pl.DataFrame
    cuts: pl.DataFrame
    losses: pl.DataFrame

    @classmethod
    def of(cls, measured: Measured, joined: Joined) -> "History":
        rounds = history.rounds_of(measured)
        cuts = elements.cuts(joined, measured.flows, history.cuts_of(measured, rounds))
        return cls(rounds, cuts, elements.losses(joined, measured.flows, measured.losses))


def is_bulk(bulk_min_bytes: int) -> pl.Expr:
    """Of a row of `flows`."""
    return (col("unique_bytes") >= bulk_min_bytes) & col("obstacle").is_null()


def of_senders(
    measured: Measured, course: History, bulk_min_bytes: int, joined: Joined
) -> pl.DataFrame:
    """The flows with data, and the fits that need no diagnosis: sender, loss and mix."""
    flows = measured.flows.filter(col("unique_bytes") > 0).with_columns(
        is_bulk=is_bulk(bulk_min_bytes),
        rtt_s=pl.coalesce("rtt_median_s", "rtt_min_s"),
    )
    flows = sender.sawtooth(flows, course.rounds, course.cuts)
    flows = loss.process(flows, course.losses)
    flows = mix.delays(flows, course.rounds, course.cuts, measured.events)
    return elements.mix(joined, flows).fill_nan(None).sort(FLOW)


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
