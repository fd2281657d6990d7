"""Has the engine compare the packets of neighbouring views, which shows what each pair is."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import polars as pl
from polars import col

from flowfit import _engine
from flowfit.analysis import store
from flowfit.analysis.joining.views import Views
from flowfit.analysis.measured import CONNECTION, FLOW, connection_of
from flowfit.analysis.schema import LEG_TABLES
from flowfit.collectors.files import Found
from flowfit.collectors.members import Captures

#: A pair that proves to be no leg makes others neighbours, which are compared in the next round.
MOST_ROUNDS = 3
#: So many transfers are measured together at most.
MOST_A_ROUTE = 64
#: The engine is given about so many pairs at a time.
PAIRS_A_CALL = 20_000
_THREADS = 2
_ENDS = ["up", "down"]


class Inputs(NamedTuple):
    bundles: Sequence[Sequence[Sequence[Found]]]
    rotated: bool


class Compared(NamedTuple):
    #: The flows `up` and `down` of each direction that two views share, and if one `is_copy`.
    links: pl.DataFrame
    tables: dict[str, pl.DataFrame]


def compare(pairs: pl.DataFrame, views: Views, inputs: Inputs, scratch: Path) -> Compared:
    packets = _read(pairs, views, inputs)
    pairs = pairs.with_columns(relation=pl.lit(None, pl.String))
    for number in range(1 + MOST_ROUNDS):
        # A copy must not pass for a point between two others, so copies are found first.
        due = _neighbours(pairs, views) if number else _with_fullest(pairs.filter("is_tie"), views)
        if (due := due.filter(col("relation").is_null())).is_empty():
            continue
        found = list(_measured(packets, _described(due, views), scratch / str(number)))
        pairs = pairs.update(pl.concat(found), on=_ENDS)
    legs = both_ways(_neighbours(pairs, views).filter(relation="leg"))
    tables = {}
    for name in LEG_TABLES:
        parts = store.Tables({name: sorted(scratch.rglob(f"{name}.parquet"))}).scan(name)
        keys = ["upstream_flow_id", "downstream_flow_id"]
        kept = parts.join(
            legs.lazy(), left_on=keys, right_on=_ENDS, how="semi", maintain_order="left"
        )
        tables[name] = kept.sort(keys, maintain_order=True).collect()
    links = pairs.filter(col("relation").is_in(["leg", "copy"]))
    return Compared(both_ways(links.with_columns(is_copy=col("relation") == "copy")), tables)


def both_ways(pairs: pl.DataFrame) -> pl.DataFrame:
    back = pairs.with_columns(up=col("down").xor(1), down=col("up").xor(1))
    return pl.concat([pairs, back])


def _read(pairs: pl.DataFrame, views: Views, inputs: Inputs) -> _engine.Views:
    """A file that has changed since its extraction is left out, and so is a pipe."""
    ids = pl.concat([pairs.select(connection_of(end)) for end in _ENDS])
    wanted = (
        views.connections.join(ids, on=CONNECTION, how="semi").group_by("capture").agg(CONNECTION)
    )
    readings = {
        name: (bool(is_sorted), bool(is_split), connections)
        for name, is_sorted, is_split, connections in views.captures.join(wanted, on="capture")
        .select("capture", "sorted_by_time", "split_by_interface", CONNECTION)
        .rows()
    }
    # A member's name starts with its archive's.
    holders = {name[:at] for name in readings for at, sign in enumerate(f"{name}/") if sign == "/"}
    packets = _engine.Views()

    def read(bundle: Sequence[Sequence[Found]]) -> None:
        if not (needed := [series for series in bundle if series[0].name in holders]):
            return
        from flowfit.collectors import s3

        with s3.fetched(file for series in needed for file in series) as are_same:
            usable = (series for series in needed if are_same and all(map(_is_as_it_was, series)))
            packets.read(
                [
                    (series[0].name, [file.stored for file in series], *readings[series[0].name])
                    for series in Captures.among(usable, inputs.rotated).series
                    if series[0].name in readings
                ]
            )

    with ThreadPoolExecutor(_THREADS) as pool:
        list(pool.map(read, inputs.bundles if readings else ()))
    return packets


def _is_as_it_was(file: Found) -> bool:
    return file.path.is_file() and not (file.key and file.has_changed())


def _with_lesser(pairs: pl.DataFrame, views: Views) -> pl.DataFrame:
    """Adds the connection with fewer packets as `lesser`, and the `rank` of the other among all."""
    ranks = views.connections.select(
        CONNECTION, rank=pl.struct(-col("packets"), "point", CONNECTION).rank("ordinal")
    )
    for end in _ENDS:
        own = ranks.rename({CONNECTION: f"{end}_view", "rank": f"{end}_rank"})
        pairs = pairs.with_columns(connection_of(end).alias(f"{end}_view"))
        pairs = pairs.join(own, on=f"{end}_view", maintain_order="left")
    return pairs.with_columns(
        lesser=pl.when(col("up_rank") > col("down_rank")).then("up_view").otherwise("down_view"),
        rank=pl.min_horizontal("up_rank", "down_rank"),
    )


def _with_fullest(ties: pl.DataFrame, views: Views) -> pl.DataFrame:
    """Of many copies, each is compared with only one."""
    ranked = _with_lesser(ties, views)
    return ranked.filter(col("rank") == col("rank").min().over("lesser")).select(ties.columns)


def _neighbours(pairs: pl.DataFrame, views: Views) -> pl.DataFrame:
    """Those that may be legs, with no view between them, and of which neither is a lesser copy."""
    copies = _with_lesser(pairs.filter(relation="copy"), views)["lesser"].implode()
    open_pairs = pairs.filter(
        col("relation").fill_null("leg") == "leg", *(~connection_of(e).is_in(copies) for e in _ENDS)
    )
    steps = both_ways(open_pairs.select(_ENDS))
    leaps = steps.join(steps, left_on="down", right_on="up").select("up", down="down_right")
    return open_pairs.join(leaps, on=_ENDS, how="anti", maintain_order="left")


def _described(pairs: pl.DataFrame, views: Views) -> pl.DataFrame:
    """With what the engine needs of their four flows, in the order of their `route`."""
    spans = views.captures.select("capture", began="first_time_ns", ended="last_time_ns")
    about = views.connections.join(spans, on="capture").drop("capture")
    flows = views.flows.select(FLOW, "mss", "window_scale", "src_ip", copies="duplicate_packets")
    for end in _ENDS:
        pairs = pairs.with_columns(col(end).xor(1).alias(f"{end}_back"), connection_of(end))
        own = about.rename(lambda name, end=end: name if name == CONNECTION else f"{name}_{end}")  # type: ignore[misc]
        pairs = pairs.join(own, on=CONNECTION)
        for key in (end, f"{end}_back"):
            own = flows.rename({name: f"{name}_{key}" for name in flows.columns})
            pairs = pairs.join(own, left_on=key, right_on=f"{FLOW}_{key}", how="left")
    way = ("point_up", "point_down", "hosts_up", "src_ip_up")
    is_apart = col("start_ns_up") > col("end_ns_up").cum_max().shift().over(way)
    return (
        pairs.sort(*way, "start_ns_up", *_ENDS)
        .with_columns(route=is_apart.fill_null(True).cum_sum())
        .with_columns(part=pl.int_range(pl.len()).over("route") // MOST_A_ROUTE)
        .with_columns(route=pl.struct("route", "part").rle_id())
    )


def _measured(packets: _engine.Views, pairs: pl.DataFrame, folder: Path) -> Iterator[pl.DataFrame]:
    """The `relation` of each pair."""

    def flow(row: dict[str, int], key: str, other: str) -> object:
        """A flow's own windows have the scale that its opposite's row gives."""
        end = key.removesuffix("_back")
        span = (row[f"began_{end}"], row[f"ended_{end}"])
        has_copies = bool(row[f"copies_{key}"])
        return (row[key], row[f"mss_{key}"], row[f"window_scale_{other}"], has_copies, span)

    def pair(row: dict[str, int]) -> object:
        out = (flow(row, "up", "up_back"), flow(row, "down", "down_back"))
        back = (flow(row, "down_back", "down"), flow(row, "up_back", "up"))
        are_translated = [row[f"{part}_up"] != row[f"{part}_down"] for part in ("hosts", "ports")]
        lags, shifts = (row["lag_ns"], row["back_lag_ns"]), (row["seq_shift"], row["ack_shift"])
        return ((out, back), lags, shifts, are_translated)

    call = pl.int_range(pl.len()).alias("place")
    calls = pairs.with_columns(call).with_columns(col("place").min().over("route") // PAIRS_A_CALL)
    for (number,), part in calls.group_by("place", maintain_order=True):
        rows = groupby(part.iter_rows(named=True), key=lambda row: row["route"])
        (own := folder / str(number)).mkdir(parents=True)
        relations = packets.compare([list(map(pair, route)) for _, route in rows], own)
        yield part.select(*_ENDS, relation=pl.Series(relations))
