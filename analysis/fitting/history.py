"""The engine's tables, joined into each flow's history: its rounds, and the cuts of its window."""

import polars as pl
from polars import col

from flowfit.analysis.measured import FLOW, MOST_OF_A_FLOW, Measured


def neighbour(name: str, step: int) -> pl.Expr:
    """A column's value so many rows earlier in the same flow, in a table sorted by flow."""
    return pl.when(col(FLOW).shift(step) == col(FLOW)).then(col(name).shift(step))


def rounds_of(measured: Measured) -> pl.DataFrame:
    """In order, with `number`, `length_s`, the `pause_s` after it, and rates over three."""

    def three(name: str) -> pl.Expr:
        return pl.sum_horizontal(neighbour(name, 1), name, neighbour(name, -1))

    return (
        measured.rounds.lazy()
        .sort(FLOW, "start_time_ns", "end_time_ns")
        .with_row_index("row")
        .with_columns(
            number=(col("row") - col("row").min().over(FLOW)).cast(pl.Int64),
            length_s=(col("end_time_ns") - col("start_time_ns")) / 1e9,
            pause_s=((neighbour("start_time_ns", -1) - col("end_time_ns")) / 1e9).clip(0),
        )
        .with_columns(span_s=col("length_s") + col("pause_s").fill_null(0))
        .with_columns(three_s=pl.when(three("span_s") > 0).then(three("span_s")))
        .with_columns(
            rate_bps=8 * three("delivered_bytes") / col("three_s"),
            sent_per_s=three("sent_segments") / col("three_s"),
        )
        .collect()
    )


def cuts_of(measured: Measured, rounds: pl.DataFrame) -> pl.DataFrame:
    """The reductions in order, with the `row` of the round that each ended, whether it `is_false`,
    the segments `lost` until the next, and the bytes `delivered` before it. One that came after
    the `rounds` that were read has no `row`."""
    needless = measured.events.filter(kind="spurious_retransmission").select(
        FLOW, "frame", is_false=True
    )
    # Where nothing reached the receiver late, a hole that it reported was real, even if the capture
    # has those bytes: they were dropped just beyond it.
    is_in_order = (col("vantage") == "receiver") & (col("reordered_segments") == 0) & col("sack")
    reported = measured.reductions.filter(cause="fast").join(
        measured.flows.filter(is_in_order), on=FLOW, how="semi"
    )
    needless = needless.join(reported, on=[FLOW, "frame"], how="anti")
    cuts = measured.reductions.sort(FLOW, "frame").with_row_index("cut")
    lost = (
        measured.losses.sort(FLOW, "frame")
        .join_asof(cuts.select(FLOW, "frame", "cut"), on="frame", by=FLOW, check_sortedness=False)
        .group_by("cut")
        .agg(lost=col("burst_segments").sum())
    )
    ended = rounds.select(
        FLOW,
        "row",
        # A round ends at a cut, and the next begins at the same time.
        time_ns=col("start_time_ns") + 1,
        delivered=col("delivered_bytes").cum_sum().over(FLOW),
        is_last_read=col("number") == MOST_OF_A_FLOW - 1,
    )
    firsts = measured.phases.group_by(FLOW).agg(first_ns=col("start_time_ns").min())
    return (
        cuts.join(needless.unique(), on=[FLOW, "frame"], how="left")
        .join(lost, on="cut", how="left")
        .sort(FLOW, "time_ns", "frame")
        .join_asof(ended, on="time_ns", by=FLOW, check_sortedness=False)
        .with_columns(col("is_false").fill_null(False), col("lost").fill_null(0))
        .join(firsts, on=FLOW, maintain_order="left")
        .filter(col("time_ns") > col("first_ns"))
        .with_columns(pl.when(~col("is_last_read")).then("row"))
        .drop("first_ns", "is_last_read")
    )
