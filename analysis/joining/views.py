"""What the extraction found of the connections that may have been captured more than once."""

from pathlib import Path
from typing import NamedTuple

import polars as pl
from polars import col

from flowfit.analysis.measured import CONNECTION, FLOW, FilesOf, connection_of, scan
from flowfit.base.paths import TRUTH

_FLOW_COLUMNS = (
    *(FLOW, CONNECTION, "transfer_id", "is_primary", "capture", "interface", "vantage", "obstacle"),
    *("src_ip", "src_port", "dst_ip", "dst_port", "first_time_ns", "last_time_ns", "packets"),
    *("unique_bytes", "missed_bytes", "sent_segments", "lost_segments", "reorder_ratio"),
    *("mss", "window_scale", "duplicate_packets"),
)


class Views(NamedTuple):
    #: Columns of `flows`.
    flows: pl.DataFrame
    #: Each has its `capture`, a number for its `point` there, its `span`, and its `packets`. It has
    #: digests of its `hosts`, its `ports`, both as its `ends`, and its `run` if it is part of one.
    connections: pl.DataFrame
    captures: pl.DataFrame


def of(files_of: FilesOf, landmarks: pl.DataFrame) -> Views:
    """Those that have these landmarks, and those that the engine found twice in one capture."""
    every_flow = scan(files_of, "flows")
    copies = every_flow.filter(~col("is_primary")).select(FLOW, "transfer_id").collect()
    ids = pl.concat([landmarks[FLOW], copies[FLOW], copies["transfer_id"]]).to_frame(FLOW)
    is_wanted = col(CONNECTION).is_in(
        ids.select(connection_of(FLOW).unique()).to_series().implode()
    )
    flows = every_flow.filter(is_wanted).select(_FLOW_COLUMNS).sort(FLOW).collect()
    captures = scan(files_of, "captures").collect().unique("capture", keep="first")
    captures = captures.join(flows, on="capture", how="semi")
    folders = {name: Path(name).parent for name in captures["capture"]}
    runs = {folder: (folder / TRUTH).is_file() and str(folder) for folder in set(folders.values())}
    run = pl.Series([runs[folder] or None for folder in folders.values()], dtype=pl.String)
    handshakes = scan(files_of, "connections").filter(is_wanted)

    def digest(part: str) -> pl.Expr:
        """The same for both directions."""
        return (col(f"src_{part}").hash() ^ col(f"dst_{part}").hash()).first()

    ends = (pl.struct(ip=f"{end}_ip", port=f"{end}_port").hash() for end in ("src", "dst"))
    connections = (
        flows.group_by(CONNECTION, maintain_order=True)
        .agg(
            col("capture", "interface", "is_primary").first(),
            col("packets").sum(),
            start_ns=col("first_time_ns").min(),
            end_ns=col("last_time_ns").max(),
            hosts=digest("ip"),
            ports=digest("port"),
            ends=(next(ends) ^ next(ends)).first(),
        )
        .join(
            captures.select("capture", run=run.rank("dense")), on="capture", maintain_order="left"
        )
        .join(
            handshakes.select(CONNECTION, "handshake_retries", "duration_s").collect(),
            on=CONNECTION,
            how="left",
            maintain_order="left",
        )
        # The two sides of a NAT are two points, even if no interface tells them apart.
        .with_columns(point=pl.struct("capture", "interface", "is_primary").rank("dense"))
        .drop("interface", "is_primary")
    )
    return Views(flows, connections, captures)
