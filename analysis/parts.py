"""Divides the connections of some captures, so that memory does not follow their number.

A connection is judged with the large transfers around it, which may fill its link. So all of a
*neighbourhood*'s large transfers are read in outline, and one *part* of it at a time in detail. The
parts follow from the data and not from the number of cores, since a sum's last digit may depend on
them.
"""

from typing import NamedTuple

import polars as pl
from polars import col

from flowfit.analysis.diagnosis.path.neighbours import SMALLEST_BYTES
from flowfit.analysis.measured import CONNECTION, FLOW, MOST_OF_A_FLOW, FilesOf, counts, scan

#: The memory that each may take.
NEIGHBOURHOOD_BYTES = PART_BYTES = 250 << 20
#: What each row costs at the peak of the work on it, from profiles of benchmarks/scale.py.
_FLOW_BYTES, _ROUND_BYTES, _INTERVAL_BYTES, _EVENT_BYTES = 4000, 700, 700, 200
#: So many large transfers take over a second, of which a part's fixed cost is a quarter.
LARGE_A_PART = 400


class Part(NamedTuple):
    #: None if it has every connection, which are then their own neighbourhood.
    connection_ids: pl.Series | None
    #: The neighbourhood's number, and the connections of its large transfers.
    neighbourhood: int = 0
    large_ids: pl.Series | None = None


def of(files_of: FilesOf, wanted: pl.Series | None = None) -> list[Part]:
    """Of at least the `wanted` connections, or of all. There is always one."""
    if scan(files_of, "connections").select(pl.len()).collect().item() <= 1:
        return [Part(None)]
    costs, parts, is_large = _costs(files_of), [], col("outline") > 0
    numbered = costs.with_columns(place=col("outline").cum_sum() // NEIGHBOURHOOD_BYTES)
    for (place,), around in numbered.group_by("place", maintain_order=True):
        own = around if wanted is None else around.filter(col(CONNECTION).is_in(wanted.implode()))
        whole = int(own["detail"].sum())
        count = max(-(-whole // PART_BYTES), len(own.filter(is_large)) // LARGE_A_PART)
        if count <= 1 and len(own) == len(costs):
            return [Part(None)]
        numbers = (col("detail").cum_sum() - col("detail") // 2) * count // whole
        large_ids = around.filter(is_large)[CONNECTION]
        parts += [
            Part(each[CONNECTION], place, large_ids)
            for _, each in own.group_by(numbers, maintain_order=True)
        ]
    return parts or [Part(costs[CONNECTION].clear())]


def _costs(files_of: FilesOf) -> pl.DataFrame:
    """Each connection's memory in `outline` and in `detail`. They are in the order of their hosts
    and then of time, so that few neighbours are parted."""
    flows = scan(files_of, "flows")
    for table in ("rounds", "intervals"):
        each = counts(scan(files_of, table)).select(FLOW, col("len").cast(pl.Int64).alias(table))
        flows = flows.join(each.lazy(), on=FLOW, how="left")
    resent, late, rounds, intervals = (
        col(name).fill_null(0)
        for name in ("retransmitted_segments", "reordered_segments", "rounds", "intervals")
    )
    outline = _FLOW_BYTES + _INTERVAL_BYTES * intervals + _EVENT_BYTES * resent
    detail = _ROUND_BYTES * rounds.clip(0, MOST_OF_A_FLOW)
    detail += _EVENT_BYTES * late.clip(0, MOST_OF_A_FLOW)
    costs = (
        flows.select(CONNECTION, "unique_bytes", outline=outline, detail=outline + detail)
        .group_by(CONNECTION)
        .agg(col("outline", "detail").sum(), col("unique_bytes").max())
    )
    return (
        scan(files_of, "connections")
        .join(costs, on=CONNECTION)
        .sort("capture", "client_ip", "server_ip", "start_time_ns", CONNECTION)
        .select(CONNECTION, "detail", col("outline") * (col("unique_bytes") >= SMALLEST_BYTES))
        .collect(engine="streaming")
    )
