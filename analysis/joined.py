"""What the other views of their transfers add to some flows."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl
from polars import col

from flowfit.analysis import store
from flowfit.analysis.measured import FLOW, connection_of
from flowfit.analysis.schema import LEG_TABLES
from flowfit.base import files

LEG = ["upstream_flow_id", "downstream_flow_id"]
_VIEWPOINTS = {
    **dict.fromkeys([FLOW, "transfer_id", "path_position", "clock_ns", "lost_segments"], pl.Int64),
    **dict.fromkeys(["is_spanned", "is_primary", "from_sender", "to_receiver"], pl.Boolean),
    **dict.fromkeys(["loss_rate", "path_reorder_ratio"], pl.Float64),
}


def with_transfers(flows: pl.LazyFrame, folder: Path) -> pl.LazyFrame:
    """Rows of `flows`, with `transfer_id` and `is_primary` as all views show them."""
    columns = [FLOW, "transfer_id", "is_primary"]
    known = pl.read_parquet(files.table_file(folder, "viewpoints"), columns=columns, glob=False)
    return flows.update(known.lazy(), on=FLOW, maintain_order="left") if len(known) else flows


@dataclass(frozen=True)
class Joined:
    #: engine/src/tables/evidence.rs describes this one.
    viewpoints: pl.DataFrame
    legs: pl.DataFrame
    leg_delays: pl.DataFrame
    leg_losses: pl.DataFrame
    leg_elements: pl.DataFrame

    @classmethod
    def of_nothing(cls) -> "Joined":
        return cls(
            pl.DataFrame(schema=_VIEWPOINTS), *(store.frame(name, []) for name in LEG_TABLES)
        )

    @classmethod
    def read(cls, folder: Path, flow_ids: pl.Series) -> "Joined":
        """All that is known of these flows' transfers, in both directions."""

        def scan(table: str) -> pl.LazyFrame:
            return pl.scan_parquet(files.table_file(folder, table), glob=False)

        transfer, every = connection_of("transfer_id"), scan("viewpoints").collect()
        own = every.filter(col(FLOW).is_in(flow_ids.implode())).select(transfer).to_series()
        if own.is_empty():
            return cls.of_nothing()
        viewpoints = every.filter(transfer.is_in(own.implode()))
        is_wanted = col(LEG[0]).is_in(viewpoints[FLOW].implode())
        return cls(
            viewpoints,
            *(
                scan(name).filter(is_wanted).sort(LEG, maintain_order=True).collect()
                for name in LEG_TABLES
            ),
        )

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        """The public ones."""
        return {name: getattr(self, name) for name in LEG_TABLES}

    def digest(self) -> str:
        """Changes with anything in it."""
        sums = (table.hash_rows().cast(pl.Int128).sum() for table in vars(self).values())
        return " ".join(map(str, sums))

    def corrected(self, flows: pl.DataFrame) -> pl.DataFrame:
        """Rows of `flows`, with what all views show together. They keep whether they were the first
        in their capture as `is_first_view`, and get `is_spanned`."""
        at_point = pl.when(col("vantage") != "sender").then("reorder_ratio")
        own = flows.with_columns(
            is_first_view="is_primary",
            is_spanned=False,
            path_position=pl.lit(None, pl.Int64),
            path_reorder_ratio=at_point,
        )
        known = self.viewpoints.drop("clock_ns", "from_sender", "to_receiver")
        return own.update(known, on=FLOW, maintain_order="left") if len(known) else own

    def along(
        self, table: pl.DataFrame, flow_ids: pl.Series, is_back: bool = False
    ) -> pl.DataFrame:
        """A table of legs, repeated for each of these flows whose direction they are of, or with
        `is_back` whose ACKs they carried. Any `time_ns` is on that flow's clock, or NULL."""
        points = self.viewpoints.select(FLOW, "transfer_id", "clock_ns", "path_position")
        own = points.filter(col(FLOW).is_in(flow_ids.implode())).drop("path_position")
        upstream = points.rename({FLOW: LEG[0], "clock_ns": "upstream_ns"})
        if is_back:
            # The two directions count their clocks from opposite ends.
            opposite = points.select(col(FLOW).xor(1), "transfer_id", "clock_ns")
            own = opposite.join(own, on=FLOW, how="semi")
        rows = own.join(
            table.join(upstream, on=LEG[0], maintain_order="left"),
            on="transfer_id",
            maintain_order="left_right",
        )
        if "time_ns" in table.columns:
            rows = rows.with_columns(col("time_ns") + col("clock_ns") - col("upstream_ns"))
        return rows.drop("clock_ns", "upstream_ns", "transfer_id").sort(
            FLOW, "path_position", maintain_order=True
        )
