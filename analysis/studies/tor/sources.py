"""The study's data: from the inputs if they have it, and otherwise from the examples."""

import tempfile
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import polars as pl

from flowfit.analysis.studies.framework.claims import Origin
from flowfit.analysis.studies.framework.study import Run
from flowfit.analysis.tor import reading, tables
from flowfit.analysis.tor.listing import Listing
from flowfit.analysis.tor.settings import Paths
from flowfit.base.paths import EXAMPLES
from flowfit.models.tor_selection import Floats

_RELAYS, _RECORDING = "synthetic-2007-relays.csv", "tor-lab.tar.xz"
_PAPERS_DAY = datetime(2007, 9, 9, 12, tzinfo=UTC)


class Population(NamedTuple):
    bandwidths_bps: Floats
    origin: Origin


class Recording(NamedTuple):
    """Of one private network. Paths are lists of their relays' `rates_bps` too."""

    downloads: pl.DataFrame
    rates_bps: Floats


def relays_of_2007(run: Run) -> Population:
    distance = (pl.col("valid_after") - _PAPERS_DAY).abs()
    real = run.read("consensuses").filter(
        pl.col("declared_origin").is_null(),
        pl.col("total_advertised_bps") > 0,
        distance.dt.total_days() < 8,
    )
    if len(real):
        relays = _relays(run, real.sort(distance)["consensus_id"][0])
        has = pl.col("flags").list.contains
        running = relays.filter(has("Running"), has("Valid"))
        return Population(running["advertised_bps"].drop_nulls().to_numpy(), "measured")
    (listing,) = reading.Contents(EXAMPLES / _RELAYS)
    assert isinstance(listing, Listing)
    return Population(listing.relays["advertised_bps"].to_numpy(), "synthetic")


def lab_recording(run: Run) -> Recording:
    """The latest that the user made."""
    own = _timed(run.read("downloads")).filter(~pl.col("source").str.ends_with(_RECORDING))
    if len(own):
        latest = own["consensus_id"][-1]
        return _recording(own.filter(consensus_id=latest), _relays(run, latest))
    with tempfile.TemporaryDirectory() as scratch:
        reading.read([EXAMPLES / _RECORDING], Path(scratch))
        made = dict(tables.tables([Path(scratch)], Paths()))
    timed = _timed(made["downloads"])
    return _recording(timed, made["relays"].filter(consensus_id=timed["consensus_id"][0]))


def _timed(downloads: pl.DataFrame) -> pl.DataFrame:
    measured = downloads.with_columns(measured_bps=pl.coalesce("steady_bps", "goodput_bps"))
    return measured.filter(origin="lab").drop_nulls(["measured_bps", "min_rate_limit_bps"])


def _recording(downloads: pl.DataFrame, relays: pl.DataFrame) -> Recording:
    # The authority carries no circuits.
    relays = relays.filter(pl.col("exit_policy") != "reject 1-65535").drop_nulls("rate_limit_bps")
    rates = pl.element().replace_strict(
        relays["fingerprint"], relays["rate_limit_bps"], default=None
    )
    with_rates = downloads.with_columns(rates_bps=pl.col("path").list.eval(rates))
    return Recording(with_rates, relays["rate_limit_bps"].to_numpy())


def _relays(run: Run, consensus_id: str) -> pl.DataFrame:
    """Without reading those of all consensuses, which can be millions."""
    return run.scan("relays").filter(consensus_id=consensus_id).collect()
