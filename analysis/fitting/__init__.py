"""Joins the measurements to the models: docs/fitting.md has the methods.

What can be estimated for all flows at once is added to their rows, column by column. Such a row is
the flow's profile, from which the models that take one flow at a time make the tables.
"""

from typing import NamedTuple

import polars as pl
from polars import col

from flowfit.analysis.fitting import (
    elements,
    history,
    loss,
    mix,
    sender,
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
