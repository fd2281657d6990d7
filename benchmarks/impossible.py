"""What a diagnosis must never say, whatever its capture shows."""

from collections.abc import Iterator, Mapping

import polars as pl
from polars import col

#: Sums of rounded times may differ by this.
SLACK = 1e-6
#: These would be a figure that went wrong.
NONSENSE = r"\b(nan|inf|None)\b|\s-\d|\b0 (bit/s|times|round trips)"


def found_in(tables: Mapping[str, pl.DataFrame]) -> list[tuple[str, dict[str, object]]]:
    """Each rule that is broken, with a row that breaks it. `tables` has the engine's too."""
    broken = ((rule, rows.filter(is_wrong)) for rule, rows, is_wrong in _rules(tables))
    return [(rule, rows.row(0, named=True)) for rule, rows in broken if len(rows)]


def _rules(tables: Mapping[str, pl.DataFrame]) -> Iterator[tuple[str, pl.DataFrame, pl.Expr]]:
    flows, connections = tables["flows"], tables["connections"]
    spent, remedies, key = tables["time_spent"], tables["remedies"], "connection_id"
    sums = spent.group_by(key).agg(
        sum_s=col("duration_s").sum(), shares=col("share").sum(), roots=col("is_root_cause").sum()
    )
    whole = connections.filter(col("duration_s") > 0).join(sums, on=key, how="left").fill_null(0)
    yield "the causes' times add up", whole, (col("sum_s") - col("duration_s")).abs() > SLACK
    yield "the shares add up", whole, (col("shares") - 1).abs() > SLACK
    yield "there is one root cause", whole, col("roots") != 1
    yield "no time is negative", spent, col("duration_s") < 0
    yield "a stall is a part of the time", whole, col("stalled_s") > col("duration_s") + SLACK
    yield (
        "a doubt is uncertain",
        spent,
        col("doubt").is_not_null() & (col("confidence") != "uncertain"),
    )

    parts = ("client_time_s", "server_time_s", "network_time_s")
    yield "no part of an exchange is negative", tables["exchanges"], pl.min_horizontal(parts) < 0
    totals = (
        tables["exchanges"]
        .group_by(key)
        .agg(
            sum_s=pl.sum_horizontal(parts).sum(),
            size=(col("request_bytes") + col("response_bytes")).sum(),
        )
    )
    sizes = flows.group_by(key).agg(col("unique_bytes").sum())
    totals = totals.join(connections, on=key).join(sizes, on=key)
    yield "the exchanges fit in the time", totals, col("sum_s") > col("duration_s") + SLACK
    yield "the exchanges carry no more than was sent", totals, col("size") > col("unique_bytes")

    yield (
        "no remedy slows a flow",
        remedies,
        (col("speedup_low") < 1 - SLACK)
        | (col("predicted_bps") < (1 - SLACK) * col("measured_bps")),
    )
    for rows, low, point, high in (
        (remedies, "speedup_low", "speedup", "speedup_high"),
        (remedies, "ci_low_bps", "predicted_bps", "ci_high_bps"),
        (tables["fits"], "ci_low", "estimate", "ci_high"),
    ):
        slack = SLACK * col(point).abs()
        is_outside = (col(low) > col(point) + slack) | (col(point) > col(high) + slack)
        yield f"{point} lies in its interval", rows, is_outside | ~col(point).is_finite()
    halves = remedies.filter(col("remedy").is_in(["halve_rtt", "double_link"]))
    yield "half of a delay saves half at most", halves, col("speedup") > 2 + SLACK

    limited = tables["limits"].join(
        flows.drop("limited_by", "duration_s", strict=False), on="flow_id"
    )
    is_open = (col("zero_window_s") == 0) & (
        col("unique_bytes") < col("receiver_window_max_bytes") / 4
    )
    yield "little data fills no window", limited, (col("limited_by") == "receiver_window") & is_open
    both = flows.group_by(key).agg(
        col("retransmitted_segments", "reordered_segments", "lost_segments").sum()
    )
    causes = spent.join(both, on=key)
    is_loss = col("cause").is_in(["random_loss", "policer", "shallow_buffer"])
    has_none = col("retransmitted_segments") + col("lost_segments") == 0
    yield "no loss is blamed without one", causes, is_loss & has_none
    for rows, column in ((spent, "evidence"), (flows, "limit_evidence"), (remedies, "how")):
        yield f"{column} has no senseless figure", rows, col(column).str.contains(NONSENSE)
