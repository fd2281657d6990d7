"""Works out as much of a few captures as `flowfit explain` shows, in bounded time and memory."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl
from polars import col

from flowfit.analysis import BULK_MIN_BYTES, MOST_SHOWN, findings, joined, parts, sampling, store
from flowfit.analysis.diagnosis.flow import INITIAL_WINDOW_BYTES
from flowfit.analysis.extraction import Extracted
from flowfit.analysis.findings import Depth, Findings
from flowfit.analysis.measured import CONNECTION, FLOW, connection_of, scan

if TYPE_CHECKING:
    from flowfit.analysis.traffic import Traffic

#: Up to so many connections are all diagnosed, which takes a second or two.
MOST_DIAGNOSED = 500
#: Of more, so many are drawn. That gives each cause's share to within ten points.
DRAWN = 100
_LISTED = [
    *(FLOW, CONNECTION, "capture", "src_ip", "src_port", "dst_ip", "dst_port", "first_time_ns"),
    *("last_time_ns", "unique_bytes", "transfer_id", "is_primary"),
]


@dataclass(frozen=True)
class Listing:
    """Every connection, in what the engine has measured and no more columns than choosing takes."""

    extracted: Extracted
    joined_folder: Path
    flows: pl.DataFrame
    #: `connections`, and those about files.
    tables: dict[str, pl.DataFrame]

    @classmethod
    def read(cls, extracted: Extracted, traffic: "Traffic | None") -> "Listing":
        is_bulk = (col("unique_bytes") >= BULK_MIN_BYTES) & col("obstacle").is_null()
        folder, files_of = extracted.join(), extracted.files_of
        flows = scan(files_of, "flows").select(*_LISTED, is_bulk=is_bulk).collect()
        flows = joined.with_transfers(flows, folder)
        tables = {
            name: scan(files_of, name).collect() for name in (*findings.OF_FILES, "connections")
        }
        if traffic:
            chosen = traffic.connection_ids(flows.lazy(), tables["captures"].lazy())
            flows = store.only(flows, "flows", chosen)
            tables["connections"] = store.only(tables["connections"], "connections", chosen)
        return cls(extracted, folder, flows, tables)

    @property
    def with_data(self) -> pl.DataFrame:
        """Of `flows`."""
        return self.flows.filter(col("unique_bytes") > 0)

    @property
    def counted(self) -> pl.DataFrame:
        """The rows of `connections` for the primary view of each transfer."""
        copies = self.flows.filter(~col("is_primary"))
        return self.tables["connections"].join(copies, on=CONNECTION, how="anti")


@dataclass(frozen=True)
class Examination:
    listing: Listing
    #: Of the connections that may be shown. Its tables have the listing's and the legs too, and
    #: `time_spent` has the `drawn` connections.
    findings: Findings
    #: As `sampling.draw` gives them. None if all were diagnosed, or if no overview is wanted.
    drawn: pl.DataFrame | None

    @classmethod
    def of(
        cls,
        listing: Listing,
        flows: pl.DataFrame,
        named: pl.DataFrame,
        has_overview: bool,
        has_models: bool,
    ) -> "Examination":
        """For showing the `named` flows, and those of `flows` whose connections lost most time."""
        shown, drawn = flows[CONNECTION].unique(), None
        if len(shown) > MOST_DIAGNOSED:
            shown = pl.concat([_longest(listing, shown), named[CONNECTION]])
            drawn = sampling.draw(_alike_together(listing), DRAWN) if has_overview else None
        transfer = connection_of("transfer_id")
        transfers = store.only(listing.flows, "flows", shown).select(transfer).to_series()
        views = listing.flows.filter(transfer.is_in(transfers.implode()))
        whole = set(views[CONNECTION])
        timed_only = set(() if drawn is None else drawn[CONNECTION]) - whole
        wanted = pl.Series([*whole, *timed_only], dtype=pl.Int64)
        files_of, depth = listing.extracted.files_of, Depth(BULK_MIN_BYTES, has_models, timed_only)
        found = _together(
            list(
                findings.of_parts(
                    files_of, listing.joined_folder, parts.of(files_of, wanted), depth
                )
            )
        )
        legs = joined.Joined.read(listing.joined_folder, views[FLOW]).tables
        return cls(listing, replace(found, tables=found.tables | listing.tables | legs), drawn)


def _longest(listing: Listing, connection_ids: pl.Series) -> pl.Series:
    """Those that may have lost most time. Only a diagnosis tells which of a client's waits are not
    lost, so these are the longest with all, with none, and without those around small requests."""
    idle_ns = (1e9 * col("client_time_s")).round().cast(pl.Int64)
    is_small = col("request_bytes") <= INITIAL_WINDOW_BYTES
    idle = (
        scan(listing.extracted.files_of, "exchanges")
        # Sums of whole nanoseconds do not depend on their order.
        .select(CONNECTION, idle_ns=idle_ns, small_ns=idle_ns * is_small)
        .group_by(CONNECTION)
        .sum()
        .collect(engine="streaming")
    )
    connections = store.only(listing.tables["connections"], "connections", connection_ids)
    timed = connections.select(CONNECTION, "duration_s", "first_frame", "capture").join(
        idle, on=CONNECTION
    )
    return pl.concat(
        timed.bottom_k(MOST_SHOWN, by=[each / 1e9 - col("duration_s"), "first_frame", "capture"])[
            CONNECTION
        ]
        for each in (pl.lit(0), col("idle_ns"), col("small_ns"))
    )


def _alike_together(listing: Listing) -> pl.DataFrame:
    """The connections that the overview covers, by their servers and their rates."""
    sizes = listing.flows.group_by(CONNECTION).agg(col("unique_bytes").sum())
    rate = (col("unique_bytes") / col("duration_s")).log(2).round()
    return (
        listing.counted.filter(col("exchanges") > 0)
        .select(CONNECTION, "server_ip", "server_port", "duration_s")
        .join(sizes, on=CONNECTION)
        .sort("server_port", "server_ip", rate, "duration_s", CONNECTION)
    )


def _together(each: list[Findings]) -> Findings:
    if len(each) == 1:
        return each[0]
    tables = {name: pl.concat(found.tables[name] for found in each) for name in each[0].tables}
    profiles, losses, intervals = (
        pl.concat((getattr(found, name) for found in each), how="vertical_relaxed")
        for name in ("profiles", "losses", "intervals")
    )
    return Findings(profiles, tables, losses, intervals)
