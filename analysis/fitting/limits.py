"""What limited each round, and so each flow."""

import polars as pl
from polars import col

from flowfit.analysis.fitting import path
from flowfit.analysis.fitting.history import FLOW, neighbour

NAMES = (
    "bottleneck",
    "loss",
    "reordering",
    "receiver_window",
    "application",
    "policer",
    "slow_start",
)
#: A cut that leaves this share of the window has cost nothing.
UNDONE = 0.9
#: On a link that is not full, another limit that holds for this share of the time is the cause.
RIVAL_SHARE = 0.25


def of_rounds(flows: pl.DataFrame, rounds: pl.DataFrame, cuts: pl.DataFrame) -> pl.DataFrame:
    """Adds `limited_by`. A window that is still too small is blamed on what last cut it."""
    name = pl.lit
    saw_reordering = (col("reordered_segments") > 0) | (col("late_holes") > 0)
    blame = (
        pl.when(col("is_false") & ((col("cause") == "fast") | saw_reordering))
        .then(name("reordering"))
        .when("is_policed")
        .then(name("policer"))
        .when((col("cause") == "ecn") | col("is_shared") | (col("overflows") & col("was_full")))
        .then(name("bottleneck"))
        .otherwise(name("loss"))
    )
    is_undone = col("is_false") & (
        col("cwnd_after_segments") >= UNDONE * col("cwnd_before_segments")
    )
    facts = flows.select(
        FLOW,
        "is_policed",
        "is_shared",
        "overflows",
        "congestion_control",
        "reordered_segments",
        "late_holes",
    )
    blames = (
        cuts.filter(~is_undone.fill_null(False) | (pl.int_range(pl.len()).over(FLOW) == 0))
        .join(facts, on=FLOW, maintain_order="left")
        .join(rounds.select("row", "was_full"), on="row", maintain_order="left")
        .select(col("row") + 1, FLOW, blame=blame)
        .unique("row", keep="last")
    )
    reason, is_bbr = col("lower_bound_reason"), col("congestion_control") == "bbr"
    is_last = col("pause_s").is_null()
    is_opening = col("blame").is_null() & (
        (col("phase") == "slow_start") | (col("number") == 0) | reason.is_null()
    )
    limit = (
        pl.when(col("is_policed") & col("blame").is_not_null() & ~is_last)
        .then(pl.when(reason == "application").then(reason).otherwise(name("policer")))
        .when("is_full")
        .then(name("bottleneck"))
        # The last round is short because the data has run out, which says nothing of the rest.
        .when(is_last & (col("number") > 0))
        .then(None)
        # A recovery uses up the offered window, but the loss is to blame.
        .when((reason == "receiver_window") & col("phase").ne_missing("recovery"))
        .then(reason)
        .when((reason == "application") | is_last)
        .then(name("application"))
        .when(is_bbr)
        .then(pl.when(col("number") < 10).then(name("slow_start")).otherwise(name("bottleneck")))
        .when(reason == "held_back")
        .then(name("application"))
        .when(is_opening)
        .then(name("slow_start"))
        .otherwise(col("blame").fill_null("unknown"))
    )
    return (
        rounds.join(blames, on=["row", FLOW], how="left", maintain_order="left")
        .join(facts, on=FLOW, how="left", maintain_order="left")
        .with_columns(col("blame").forward_fill().over(FLOW))
        .with_columns(limited_by=limit)
        .with_columns(limited_by=pl.coalesce("limited_by", neighbour("limited_by", 1)))
        .select(*rounds.columns, "limited_by")
    )


def shares(rounds: pl.DataFrame) -> pl.DataFrame:
    """The table `limits`. In a pause between rounds, the sender had nothing or no room to send."""
    waits_for = pl.when(col("limited_by") == "receiver_window").then("limited_by")
    pauses = rounds.filter(col("pause_s") > 0).select(
        FLOW, limited_by=waits_for.otherwise(pl.lit("application")), duration_s="pause_s"
    )
    return (
        pl.concat([rounds.select(FLOW, "limited_by", duration_s="length_s"), pauses])
        .group_by(FLOW, "limited_by", maintain_order=True)
        .agg(col("duration_s").sum())
        .filter(col("duration_s") > 0)
        .with_columns(share=col("duration_s") / col("duration_s").sum().over(FLOW))
    )


def of_flows(flows: pl.DataFrame, limits: pl.DataFrame) -> pl.DataFrame:
    """Replaces `limited_by`, and adds each limit's share of the time, such as `loss_share`."""
    is_link = col("limited_by") == "bottleneck"
    is_used = col("goodput_bps") >= path.FULL * col("capacity_bps")
    is_rival = col("limited_by").is_in(["loss", "reordering"]) & (col("share") >= RIVAL_SHARE)
    is_displaced = (is_rival & ~col("overflows")).any().over(FLOW)
    precedence = pl.when(is_link & is_used).then(1).when(is_link & is_displaced).then(-1)
    precedence = precedence.when(col("limited_by") == "unknown").then(-0.5)
    leads = (
        limits.join(flows.select(FLOW, "goodput_bps", "capacity_bps", "overflows"), on=FLOW)
        .with_columns(rank=col("share") + precedence.otherwise(0))
        .sort("rank", "limited_by")
        .unique(FLOW, keep="last")
        .select(FLOW, "limited_by")
    )
    columns = {
        f"{name}_share": pl.when(col("limited_by") == name).then("share").otherwise(0)
        for name in NAMES
    }
    each = limits.select(FLOW, **columns).group_by(FLOW).sum()
    joined = flows.drop("limited_by").join(leads.join(each, on=FLOW), on=FLOW, how="left")
    return joined.with_columns(col("limited_by").fill_null("unknown"), col(*columns).fill_null(0))
