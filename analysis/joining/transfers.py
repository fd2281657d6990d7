"""Gathers the views into transfers, and takes each quantity from the view that knows it best."""

import polars as pl
from polars import col

from flowfit.analysis.joining.comparison import both_ways
from flowfit.analysis.joining.views import Views
from flowfit.analysis.measured import CONNECTION, FLOW, connection_of

#: A view with this share of the fullest one's data has the whole transfer.
WHOLE = 0.95
#: One that lacks repeated SYNs is not whole if it is also shorter than this share of the longest.
LASTS = 0.8
#: The legs have a transfer's losses if they have this share of the fewest that any view infers.
#: Otherwise there are more before the first point or after the last, however near the hosts are.
ACCOUNTS = 0.5
#: No path has more capture points.
MOST_POINTS = 64


def viewpoints(views: Views, links: pl.DataFrame, legs: pl.DataFrame) -> pl.DataFrame:
    """A row for each flow of a transfer that has several views, with the columns that it has in
    `flows`. Its clock is `clock_ns` ahead of the first point's, if that is known. It `is_whole` if
    it has all of the transfer, and `is_spanned` if the legs have all of its losses too. They may
    reach `from_sender` and `to_receiver`."""
    within = views.flows.filter(~col("is_primary")).select(up="transfer_id", down=FLOW)
    groups = _groups(pl.concat([links.select("up", "down"), both_ways(within)]))
    flows = (
        views.flows.drop("transfer_id")
        .join(groups, on=FLOW)
        .join(_positions(links, legs), on=FLOW, how="left")
        .with_columns(transfer=connection_of("group"))
        .sort(FLOW)
    )
    flows = flows.join(_choice(flows, views.connections), on=CONNECTION, maintain_order="left")
    primaries = flows.filter("is_chosen").select("group", transfer_id=FLOW)
    primaries = pl.concat([primaries, primaries.select(pl.all().xor(1))]).unique()
    flows = flows.join(primaries, on="group", maintain_order="left")
    return _of_the_path(flows, legs).select(
        *(FLOW, "transfer_id", "path_position", "clock_ns", "is_whole", "is_spanned"),
        *("lost_segments", "loss_rate", "path_reorder_ratio"),
        col("from_sender", "to_receiver").fill_null(False),
        is_primary="is_chosen",
    )


def _groups(links: pl.DataFrame) -> pl.DataFrame:
    """Each flow with the least id that it is linked to, through any others."""
    ends = pl.concat([links, links.select(up="down", down="up")]).unique()
    groups = ends.select(col("up").unique().alias(FLOW)).with_columns(group=FLOW)
    while True:
        near = ends.join(groups, left_on="down", right_on=FLOW).select(
            col("up").alias(FLOW), "group"
        )
        lower = pl.concat([groups, near]).group_by(FLOW).min()
        if lower.join(groups, on=[FLOW, "group"], how="anti").is_empty():
            return groups
        groups = lower


def _positions(links: pl.DataFrame, legs: pl.DataFrame) -> pl.DataFrame:
    """Each flow's `path_position` and `clock_ns`. A lesser copy has neither."""
    offsets = legs.select(
        up="upstream_flow_id", down="downstream_flow_id", offset_ns=1e9 * col("clock_offset_s")
    )
    steps = offsets.join(links.filter(~col("is_copy")), on=["up", "down"], how="semi")
    starts = steps.join(steps, left_on="up", right_on="down", how="anti")
    reached = [
        starts.select(col("up").unique().alias(FLOW)).with_columns(
            path_position=pl.lit(1, pl.Int64), clock_ns=pl.lit(0, pl.Int64)
        )
    ]
    while len(reached) < MOST_POINTS and not reached[-1].is_empty():
        onward = reached[-1].join(steps, left_on=FLOW, right_on="up").sort("down", FLOW)
        reached.append(
            onward.unique("down", keep="first").select(
                col("down").alias(FLOW),
                col("path_position") + 1,
                col("clock_ns") + col("offset_ns").cast(pl.Int64),
            )
        )
    return pl.concat(reached).unique(FLOW, keep="last")


def _choice(flows: pl.DataFrame, connections: pl.DataFrame) -> pl.DataFrame:
    """For each connection, whether it `is_whole`, and whether it `is_chosen` to be primary.

    The sender's window, its timers and its own pauses show best next to it.
    """
    seen = col("unique_bytes") - col("missed_bytes").fill_null(0)
    sizes = col("unique_bytes").max().over("group")
    views = (
        flows.with_columns(size=sizes)
        .sort(-col("size"), "group")
        .group_by(CONNECTION)
        .agg(
            col("transfer", "is_primary", "path_position").first(),
            seen=seen.sum(),
            directions=pl.len(),
            is_clear=col("obstacle").is_null().all(),
        )
        .join(connections.drop("capture"), on=CONNECTION)
    )

    def most(name: str) -> pl.Expr:
        return col(name).max().over("transfer")

    lacks_syns = (col("handshake_retries").fill_null(0) < most("handshake_retries")) & (
        col("duration_s") < LASTS * most("duration_s")
    )
    is_whole = (col("seen") >= WHOLE * most("seen")) & (col("directions") == most("directions"))
    order = [col("is_whole"), col("is_clear"), ~lacks_syns.fill_null(False), -col("path_position")]
    return (
        views.with_columns(is_whole=is_whole)
        .sort(*order, "seen", "is_primary", -col("point").cast(pl.Int64), -col(CONNECTION),
              descending=True, nulls_last=True)
        .select(CONNECTION, "is_whole", is_chosen=col("transfer").is_first_distinct())
    )  # fmt: skip


def _of_the_path(flows: pl.DataFrame, legs: pl.DataFrame) -> pl.DataFrame:
    """Gives the whole views one count of lost segments, and the reordering at the last point.

    A sender cannot tell every needless retransmission, and sees no reordering.
    """
    own = legs.group_by(col("upstream_flow_id").alias(FLOW)).agg(
        leg_lost=col("lost_segments").sum(), legs=pl.len()
    )
    ordered = (
        flows.join(own, on=FLOW, how="left").drop_nulls("path_position").sort("path_position", FLOW)
    )

    def last(name: str) -> pl.Expr:
        return col(name).filter("is_whole").last()

    is_chain = col("is_whole").all() & (col("legs").sum() == pl.len() - 1)
    paths = ordered.group_by("group").agg(
        path_sent=col("sent_segments").filter("is_whole").first(),
        last_lost=col("lost_segments").filter("is_whole").drop_nulls().last(),
        fewest_lost=col("lost_segments").min(),
        legs_lost=pl.when(is_chain).then(col("leg_lost").sum()),
        from_sender=col("vantage").first() == "sender",
        to_receiver=col("vantage").last() == "receiver",
        path_reorder_ratio=pl.when(last("vantage") != "sender").then(last("reorder_ratio")),
    )
    is_spanned = (
        col("from_sender")
        & col("to_receiver")
        & (col("legs_lost") >= (ACCOUNTS * col("fewest_lost").fill_null(0)).floor())
    )
    lost = (
        pl.when("is_spanned")
        .then("legs_lost")
        .otherwise(pl.max_horizontal("legs_lost", "last_lost"))
    )
    return (
        flows.join(paths, on="group", how="left", maintain_order="left")
        .with_columns(is_spanned=(col("is_whole") & is_spanned).fill_null(False))
        .with_columns(
            lost_segments=pl.when(col("is_whole") & (col("path_sent") > 0)).then(lost),
            path_reorder_ratio=pl.when("is_whole").then("path_reorder_ratio"),
        )
        .with_columns(loss_rate=(col("lost_segments") / col("path_sent")).clip(0, 1))
    )
