"""From the engine's tables to the diagnosis and the fits: docs/diagnosis.md has the methods."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl
from polars import col

from flowfit.analysis import BULK_MIN_BYTES, diagnosis, extraction, fitting, store
from flowfit.analysis.diagnosis import multipath
from flowfit.analysis.joined import Joined
from flowfit.analysis.measured import FLOW, Measured

#: An archive with more captures than this is a collection, and not one transfer's points.
MOST_MEMBERS = 8


@dataclass(frozen=True)
class Findings:
    #: The flows that sent data, with all that was fitted to them.
    profiles: pl.DataFrame
    #: By name, with `flows` and `rounds` as the database has them.
    tables: dict[str, pl.DataFrame]
    #: The runs of lost segments that the fits used.
    losses: pl.DataFrame
    #: For captures outside the workflow, what is wrong with each damaged one.
    damage: dict[str, str] = field(default_factory=dict)

    def only(self, connection_ids: pl.Series) -> "Findings":
        tables = {
            name: store.only(rows, name, connection_ids) for name, rows in self.tables.items()
        }
        profiles = store.only(self.profiles, "flows", connection_ids)
        return replace(self, profiles=profiles, tables=tables)


def examine(
    measured: Measured, bulk_min_bytes: int = BULK_MIN_BYTES, joined: Joined | None = None
) -> Findings:
    joined = joined or Joined.of_nothing()
    measured = replace(measured, flows=joined.corrected(measured.flows))
    course = fitting.History.of(measured, joined)
    flows = fitting.of_senders(measured, course, bulk_min_bytes, joined)
    found = diagnosis.diagnose(measured, flows, course.cuts, joined)
    flows = (
        flows.drop("limited_by")
        .join(found.verdicts, on=FLOW, how="left")
        .join(found.parameters, on=FLOW, how="left")
        .with_columns(col("limited_by", "root_cause").fill_null("unknown"))
    )
    profiles = fitting.of_paths(flows, course, found.tables["limits"], joined)
    added = ["limited_by", "congestion_control", "limit_evidence", "root_cause"]
    every_flow = measured.flows.with_columns(
        pl.lit(None, pl.String).alias(name) for name in added[2:]
    )
    tables = {
        "flows": every_flow.update(profiles.select(FLOW, *added), on=FLOW),
        "rounds": _with_limits(multipath.rounds(course.rounds, measured.flows), found.intervals),
        **found.tables,
        **fitting.tables(profiles, course),
    }
    tables = {name: table.select(*store.types_of(name)) for name, table in tables.items()}
    return Findings(profiles, tables, course.losses)


def examine_capture(
    capture: Path | Sequence[Path],
    bulk_min_bytes: int = BULK_MIN_BYTES,
    rotated: bool = False,
    more: Collection[str] = (),
) -> Findings:
    """Of one or several. Its tables also have `connections`, those about files and legs, and the
    engine's that `more` names."""
    paths = [capture] if isinstance(capture, Path) else capture
    with extraction.extracted(*paths, rotated=rotated, most_members=MOST_MEMBERS) as tables:
        joined, measured = tables.joined(), Measured.read(tables.files_of)
        names = ("inputs", "captures", "protocols", "conversations", *more)
        whole = {name: pl.read_parquet(tables.file_of(name), glob=False) for name in names}
    found = examine(measured, bulk_min_bytes, joined)
    every_table = found.tables | whole | joined.tables | {"connections": measured.connections}
    return replace(found, tables=every_table, damage=tables.damage)


def _with_limits(rounds: pl.DataFrame, intervals: pl.DataFrame) -> pl.DataFrame:
    """A round has the limit of the interval in which its middle lies, or of the flow's first."""
    middle_ns = col("start_time_ns") + (col("end_time_ns") - col("start_time_ns")) // 2
    is_first = col(FLOW).ne_missing(col(FLOW).shift())
    starts = intervals.select(
        FLOW, "limited_by", at_ns=pl.when(is_first).then(-(2**62)).otherwise("start_time_ns")
    )
    return (
        rounds.with_columns(at_ns=middle_ns)
        .sort(FLOW, "at_ns", maintain_order=True)
        .join_asof(
            starts.sort(FLOW, "at_ns", maintain_order=True),
            on="at_ns",
            by=FLOW,
            check_sortedness=False,
        )
        .with_columns(col("limited_by").fill_null("unknown"))
    )
