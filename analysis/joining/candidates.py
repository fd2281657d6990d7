"""Pairs the views that have landmarks in common: packets that every capture point picks alike.

A landmark has two keys. Its sequence and acknowledgement numbers pass a NAT, and its timestamps and
IP id pass a firewall that shifts those numbers.
"""

import polars as pl
from polars import col

from flowfit.analysis.measured import CONNECTION, FLOW, FilesOf, connection_of, scan

#: More views than this with one key are not of one transfer, but made by one program.
MOST_VIEWS = 32
#: A pair is judged on about so many of each flow's landmarks.
MOST_A_FLOW = 64
#: Simulators start every stream at 0, so smaller numbers tell nothing by themselves.
LEAST_TELLING = 1 << 24
#: Rounding to microseconds lets the times of a capture and its copy differ by this much.
ROUNDING_NS = 2000
_NUMBERS = 1 << 32
_PAIR = ("first", "second", "is_flipped")


def shared_landmarks(files_of: FilesOf) -> pl.DataFrame:
    """Each flow's first landmark with a `key` that another connection has too."""
    landmarks = scan(files_of, "landmarks")
    numbers = col("seq").hash(1) ^ col("ack").fill_null(-1).hash(2)

    def shared(key: pl.Expr, is_by_numbers: bool) -> pl.DataFrame:
        keyed = landmarks.with_columns(key=key).drop_nulls("key").drop("header")
        # Only the keys of all captures are held at once, and then the few rows that matter.
        keys = keyed.select("key").collect().to_series().sort()
        repeated = keys.filter(keys == keys.shift()).unique()
        rows = keyed.filter(col("key").is_in(repeated.implode())).collect(engine="streaming")
        return rows.unique(["key", FLOW], keep="first", maintain_order=True).with_columns(
            connection_of(FLOW), is_by_numbers=is_by_numbers
        )

    rows = pl.concat([shared(numbers, True), shared(col("header").hash(3), False)])
    rows = rows.filter(col(CONNECTION).min().over("key") != col(CONNECTION).max().over("key"))
    # All views keep a key that any keeps, so that a short capture is found in a long one.
    is_kept = col("key").rank("ordinal").over(FLOW) <= MOST_A_FLOW
    return rows.join(rows.filter(is_kept), on="key", how="semi", maintain_order="left")


def pairs(landmarks: pl.DataFrame, connections: pl.DataFrame) -> pl.DataFrame:
    """One direction of each pair, as its flows `up` and `down`. The other's flows are next to them.

    With it are the `lag_ns` and `back_lag_ns` from one clock to the other, what is added to its
    numbers as `seq_shift` and `ack_shift`, and whether the two seem to be at one place: `is_tie`.
    """
    about = connections.select(CONNECTION, "capture", "point", "ends", "run")
    marks = _told_apart(landmarks.join(about, on=CONNECTION, maintain_order="left"))
    votes = _votes(marks)
    return _ordered(votes.join(_shifts(votes), on=[*_PAIR, "shift_0", "shift_1"], nulls_equal=True))


def _told_apart(marks: pl.DataFrame) -> pl.DataFrame:
    """A key that several transfers have counts only with the addresses, or else with the run."""
    is_small = col("is_by_numbers") & (pl.max_horizontal("seq", "ack") < LEAST_TELLING)
    is_crowded = (pl.len().over("key") > MOST_VIEWS) | (
        pl.struct("key", "capture", "hop").is_duplicated().any().over("key")
    )
    for salt, is_salted in (("ends", is_crowded | is_small), ("run", is_crowded)):
        key = pl.when(is_salted).then(col("key").hash() ^ col(salt).hash(4)).otherwise("key")
        marks = marks.with_columns(key=key)
    return marks.filter(~is_crowded)


def _votes(marks: pl.DataFrame) -> pl.DataFrame:
    """A row for each landmark of a pair, with what is added to the numbers of each `side`."""

    def other(name: str) -> pl.Expr:
        return col(f"{name}_right")

    def shift(name: str) -> pl.Expr:
        return (other(name) - col(name)) % _NUMBERS

    is_later = (col("point") < other("point")) | (
        (col("point") == other("point")) & (col(CONNECTION) < other(CONNECTION))
    )
    side = col(FLOW) % 2
    return (
        marks.lazy()
        .join(marks.lazy(), on="key")
        # Runs with one seed have the same numbers.
        .filter(is_later, (col("run") == other("run")).fill_null(True))
        .select(
            *("key", "time_ns", "is_by_numbers"),
            first=CONNECTION,
            second=other(CONNECTION),
            is_flipped=side != other(FLOW) % 2,
            side=side,
            ahead_ns=other("time_ns") - col("time_ns"),
            hops=col("ttl") - other("ttl"),
            shift_0=pl.when(side == 0).then(shift("seq")).otherwise(shift("ack")),
            shift_1=pl.when(side == 0).then(shift("ack")).otherwise(shift("seq")),
            is_translated=col("ends") != other("ends"),
        )
        # A SYN acknowledges nothing, so it takes the other shift from its pair's other landmarks.
        .with_columns(
            col(name).fill_null(col(name).drop_nulls().mode().min().over(_PAIR))
            for name in ("shift_0", "shift_1")
        )
        .sort(*_PAIR, "time_ns", "key")
        .collect()
    )


def _shifts(votes: pl.DataFrame) -> pl.DataFrame:
    """The pairs whose landmarks are no coincidence, each with the shifts that most agree on."""
    is_plain = pl.sum_horizontal("shift_0", "shift_1") == 0
    return (
        votes.group_by(*_PAIR, "shift_0", "shift_1")
        .agg(col("is_translated").first(), count=pl.len(), sides=col("side").n_unique())
        .filter(
            2 * col("count") > col("count").sum().over("first", "second"),
            # One number may be chance, unless the addresses agree too. Connections of one host
            # have the same timestamps, but not with one shift in both directions.
            pl.when(is_plain)
            .then((col("count") >= 2) | ~col("is_translated"))
            .otherwise((col("count") >= 3) & ((col("sides") == 2) | (col("count") >= 8))),
        )
        .select(*_PAIR, "shift_0", "shift_1")
    )


def _ordered(votes: pl.DataFrame) -> pl.DataFrame:
    """The direction that passes the first view first has the lower TTL at the second. With no
    router between them, it is the one in which the second clock seems further ahead."""

    def of_side(name: str, side: int) -> pl.Expr:
        return pl.when(col("side") == side).then(name)

    def by_way(names: str) -> tuple[pl.Expr, pl.Expr]:
        """The values of the side that goes from the first to the second, and of the other."""
        own, other = col(f"{names}_0"), col(f"{names}_1")
        is_turned = col("is_turned")
        return (
            pl.when(is_turned).then(other).otherwise(own),
            pl.when(is_turned).then(own).otherwise(other),
        )

    # Neighbours in time are compared, since the clocks may drift.
    there, back = (of_side("ahead_ns", side).forward_fill() for side in (0, 1))
    found = votes.group_by(_PAIR, maintain_order=True).agg(
        col("shift_0", "shift_1").first().fill_null(0),
        *(of_side("hops", side).median().alias(f"hops_{side}") for side in (0, 1)),
        *(_middle(of_side("ahead_ns", side)).alias(f"ahead_{side}") for side in (0, 1)),
        both_ns=(there - back).median(),
        spread_ns=col("ahead_ns").max() - col("ahead_ns").min(),
    )
    hops = col("hops_0").sign().fill_null(0) - col("hops_1").sign().fill_null(0)
    one_way = pl.coalesce("both_ns", "ahead_0", -col("ahead_1"))
    (ahead, behind), (seq_shift, ack_shift) = by_way("ahead"), by_way("shift")
    return found.with_columns(
        is_turned=pl.when(hops != 0).then(hops < 0).otherwise(one_way < 0),
        is_tie=(hops == 0) & (col("spread_ns") <= ROUNDING_NS),
    ).select(
        "is_tie",
        up=col("first") + col("is_turned"),
        down=col("second") + (col("is_turned") ^ col("is_flipped")),
        lag_ns=pl.coalesce(ahead, behind),
        back_lag_ns=-pl.coalesce(behind, ahead),
        seq_shift=seq_shift,
        ack_shift=ack_shift,
    )


def _middle(values: pl.Expr) -> pl.Expr:
    """The median, without rounding nanoseconds to a float."""
    known = values.drop_nulls().sort()
    return known.slice(known.len() // 2, 1).first()
