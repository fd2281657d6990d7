"""Works out as much of a few captures as `flowfit explain` shows and no more."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl
from polars import col

from flowfit.analysis import BULK_MIN_BYTES, MOST_SHOWN, findings, joined, parts, sampling, store
from flowfit.analysis.diagnosis.flow import INITIAL_WINDOW_BYTES
from flowfit.analysis.extraction import Extracted
from flowfit.analysis.findings import Depth, Findings
from flowfit.analysis.fitting import is_bulk
from flowfit.analysis.measured import CONNECTION, FLOW, connection_of, scan

if TYPE_CHECKING:
    from flowfit.analysis.traffic import Traffic

#: Up to so many connections are all diagnosed, which takes a second or two.
MOST_DIAGNOSED = 500
#: Of more, so many are drawn. That gives each cause's share to within ten points.
DRAWN = 100
_LISTED = [FLOW, CONNECTION, "unique_bytes", "transfer_id", "is_primary"]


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
        folder, names = extracted.join(), ("flows", "connections", *findings.OF_FILES)
        tables = {name: scan(extracted.files_of, name) for name in names}
        tables["flows"] = joined.with_transfers(tables["flows"], folder)
        if traffic:
            chosen = traffic.connection_ids(tables["flows"], tables["captures"])
            tables = {name: store.only(rows, name, chosen) for name, rows in tables.items()}
        flows = tables.pop("flows").select(*_LISTED, is_bulk=is_bulk(BULK_MIN_BYTES)).collect()
        return cls(
            extracted, folder, flows, {name: rows.collect() for name, rows in tables.items()}
        )

    def named(self, name: str) -> pl.DataFrame:
        """Those `with_data` that have this `flow_id`, port or `address:port`."""
        names = [col(FLOW), col("src_port"), col("dst_port")]
        names += [pl.format("{}:{}", f"{end}_ip", f"{end}_port") for end in ("src", "dst")]
        is_named = pl.any_horizontal(each.cast(pl.String) == name for each in names)
        found = scan(self.extracted.files_of, "flows").filter(is_named).select(FLOW)
        return self.with_data.join(found.collect(engine="streaming"), on=FLOW, how="semi")

    @property
    def with_data(self) -> pl.DataFrame:
        """Of `flows`."""
        return self.flows.filter(col("unique_bytes") > 0)

    @property
    def counted(self) -> pl.DataFrame:
        """The rows of `connections` for the primary view of each transfer."""
        copies = self.flows.filter(~col("is_primary"))
        return self.tables["connections"].filter(
            ~col(CONNECTION).is_in(copies[CONNECTION].implode())
        )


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
        divided = parts.of(files_of, wanted)
        found = _together([*findings.of_parts(files_of, listing.joined_folder, divided, depth)])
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
    timed = connections[CONNECTION, "duration_s", "first_frame", "capture"].join(
        idle, on=CONNECTION
    )
    lost_s = (col("duration_s") - ns / 1e9 for ns in (pl.lit(0), col("idle_ns"), col("small_ns")))
    firsts = (timed.bottom_k(MOST_SHOWN, by=[-each, "first_frame", "capture"]) for each in lost_s)
    return pl.concat(firsts)[CONNECTION]


def _alike_together(listing: Listing) -> pl.DataFrame:
    """The connections that the overview covers, by their servers and their rates."""
    sizes = listing.flows.lazy().group_by(CONNECTION).agg(col("unique_bytes").sum())
    rate = (col("unique_bytes") / col("duration_s")).log(2).round()
    return (
        listing.counted.lazy()
        .filter(col("exchanges") > 0)
        .select(CONNECTION, "server_ip", "server_port", "duration_s")
        .join(sizes, on=CONNECTION)
        .sort("server_port", "server_ip", rate, "duration_s", CONNECTION)
        .select(CONNECTION, "duration_s")
        .collect()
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
