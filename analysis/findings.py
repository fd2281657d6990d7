"""From the engine's tables to the diagnosis and the fits: docs/diagnosis.md has the methods."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import polars as pl
from polars import col

from flowfit.analysis import BULK_MIN_BYTES, diagnosis, extraction, fitting, store
from flowfit.analysis.diagnosis import multipath
from flowfit.analysis.diagnosis.surroundings import Surroundings
from flowfit.analysis.joined import Joined
from flowfit.analysis.measured import CONNECTION, FLOW, MOST_OF_A_FLOW, FilesOf, Measured, scan
from flowfit.analysis.parts import Part

#: The tables of a capture that are not of single connections.
OF_FILES = ("inputs", "captures", "protocols", "conversations")


@dataclass(frozen=True)
class Findings:
    #: The flows that sent data, with all that was fitted to them.
    profiles: pl.DataFrame
    #: By name, with `flows` and `rounds` as the database has them, but for the `later_rounds`.
    tables: dict[str, pl.DataFrame]
    #: The runs of lost segments that the fits used.
    losses: pl.DataFrame
    #: The `limited_by` of each flow from each `start_time_ns` on.
    intervals: pl.DataFrame

    def later_rounds(self, files_of: FilesOf) -> pl.LazyFrame:
        """Those beyond what the fits took of each flow, which may not fit in memory."""
        types = store.types_of("rounds")
        long = self.tables["rounds"].group_by(FLOW).len().filter(col("len") == MOST_OF_A_FLOW)

        def of_flow(flow_id: int) -> pl.LazyFrame:
            flows = self.tables["flows"].filter(flow_id=flow_id)
            limits = self.intervals.filter(flow_id=flow_id)
            rounds = scan(files_of, "rounds").filter(flow_id=flow_id).slice(MOST_OF_A_FLOW)
            return rounds.map_batches(
                lambda some: _with_limits(multipath.rounds(some, flows), limits).select(*types),
                schema=types,
                streamable=True,
                predicate_pushdown=False,
                projection_pushdown=False,
                slice_pushdown=False,
            )

        return pl.concat([pl.LazyFrame(schema=types), *map(of_flow, long[FLOW].sort())])


class Depth(NamedTuple):
    """How much is worked out. What is left out leaves its tables empty."""

    bulk_min_bytes: int = BULK_MIN_BYTES
    #: The tables `fits`, `predictions`, `halves` and `rounds`, and the path in `profiles`.
    has_models: bool = True
    #: The connections of which only the time by cause is wanted.
    timed_only: Collection[int] = ()


FULLY = Depth()


def examine(
    measured: Measured,
    depth: Depth = FULLY,
    joined: Joined | None = None,
    around: Surroundings | None = None,
) -> Findings:
    """Unless there are others `around` them, the connections have only each other."""
    joined = joined or Joined.of_nothing()
    measured = replace(measured, flows=joined.corrected(measured.flows))
    course = fitting.History.of(measured, joined)
    around = around or Surroundings.of(measured, course.cuts, joined)
    flows = fitting.of_senders(measured, course, depth.bulk_min_bytes, joined)
    found = diagnosis.diagnose(measured, flows, course.cuts, joined, around, depth.timed_only)
    profiles = (
        flows.filter(~col(CONNECTION).is_in(list(depth.timed_only)))
        .drop("limited_by")
        .join(found.verdicts, on=FLOW, how="left")
        .join(found.parameters, on=FLOW, how="left")
        .with_columns(col("limited_by", "root_cause").fill_null("unknown"))
    )
    tables = {name: store.frame(name, []) for name in ("rounds", "fits", "predictions", "halves")}
    if depth.has_models:
        from flowfit.analysis.fitting import modelling

        profiles = modelling.of_paths(profiles, course, found.tables["limits"], joined)
        rounds = _with_limits(multipath.rounds(course.rounds, measured.flows), found.intervals)
        tables = {"rounds": rounds, **modelling.tables(profiles, course)}
    added = ["limited_by", "congestion_control", "limit_evidence", "root_cause"]
    every_flow = measured.flows.with_columns(
        pl.lit(None, pl.String).alias(name) for name in added[2:]
    )
    tables |= found.tables | {"flows": every_flow.update(profiles.select(FLOW, *added), on=FLOW)}
    tables = {name: table.select(*store.types_of(name)) for name, table in tables.items()}
    return Findings(profiles, tables, course.losses, found.intervals)


def of_parts(
    files_of: FilesOf, joined_folder: Path, parts: Iterable[Part], depth: Depth
) -> Iterator[Findings]:
    """One at a time. Those of a neighbourhood should follow each other."""
    around, place = None, None
    for part in parts:
        if part.large_ids is not None and part.neighbourhood != place:
            # The last neighbourhood is let go before the next is read.
            around, place = None, part.neighbourhood
            around = _surroundings(Measured.read(files_of, part.large_ids, False), joined_folder)
        yield _of_part(Measured.read(files_of, part.connection_ids), joined_folder, depth, around)


def examine_capture(
    capture: Path | Sequence[Path], bulk_min_bytes: int = BULK_MIN_BYTES
) -> Findings:
    """All of one or several. Its tables also have `connections`, and those about files and legs."""
    paths = [capture] if isinstance(capture, Path) else capture
    with extraction.extracted(*paths, most_members=extraction.MOST_POINTS) as tables:
        return of_whole(tables, Depth(bulk_min_bytes))


def of_whole(tables: extraction.Extracted, depth: Depth = FULLY) -> Findings:
    """As `examine_capture`, all in memory at once."""
    measured = Measured.read(tables.files_of)
    joined = Joined.read(tables.join(), measured.flows[FLOW])
    found = examine(measured, depth, joined)
    more = {name: scan(tables.files_of, name).collect() for name in OF_FILES}
    more["rounds"] = pl.concat(
        [found.tables["rounds"], found.later_rounds(tables.files_of).collect()]
    )
    more["connections"] = measured.connections
    return replace(found, tables=found.tables | more | joined.tables)


def _of_part(
    measured: Measured, joined_folder: Path, depth: Depth, around: Surroundings | None
) -> Findings:
    return examine(measured, depth, Joined.read(joined_folder, measured.flows[FLOW]), around)


def _surroundings(measured: Measured, joined_folder: Path) -> Surroundings:
    joined = Joined.read(joined_folder, measured.flows[FLOW])
    measured = replace(measured, flows=joined.corrected(measured.flows))
    return Surroundings.of(measured, fitting.History.of(measured, joined).cuts, joined)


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
