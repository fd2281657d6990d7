"""The study's data: from the inputs if they have it, and otherwise from the examples."""

from datetime import UTC, datetime
from typing import Any, NamedTuple

import polars as pl

from flowfit.analysis.studies.framework.claims import Claim, Origin
from flowfit.analysis.studies.framework.study import Run
from flowfit.analysis.tor import fitting, reading, tables
from flowfit.analysis.tor.listing import Listing
from flowfit.analysis.tor.network import BPS_OF_WEIGHT
from flowfit.analysis.tor.settings import Paths
from flowfit.base.paths import EXAMPLES, RECORDINGS
from flowfit.models.tor_selection import Floats

_RELAYS = "synthetic-2007-relays.csv"
_ALONE, _COMPETING = EXAMPLES / "tor-lab.tar.xz", RECORDINGS / "tor-competing.tar.xz"
#: The remedies take the top 5% of them.
_LEAST_RELAYS = 200
_PAPERS_DAY = datetime(2007, 9, 9, 12, tzinfo=UTC)


class Population(NamedTuple):
    bandwidths_bps: Floats
    origin: Origin
    #: What they are, after their number.
    words: str
    #: They are, or stand for, those whose figures the paper gives.
    is_of_2007: bool = True

    @property
    def counted(self) -> str:
        return f"{len(self.bandwidths_bps):,} {self.words}"

    def claim(self, quantity: str, **rest: Any) -> Claim:
        """About paths drawn from them. Relays that were made to match the paper cannot test it."""
        needed = "a real consensus, best that of 9 September 2007 with its server descriptors"
        return Claim(
            quantity=f"{quantity}, on {self.words}",
            origin="simulated" if self.origin == "measured" else self.origin,
            missing_data=None if self.origin == "measured" else needed,
            **rest,
        )


class Recording(NamedTuple):
    """Of one private network. Paths are lists of their relays' `rates_bps` too."""

    downloads: pl.DataFrame
    rates_bps: Floats


def relays(run: Run) -> Population:
    """Those of the paper's week, or else the latest real ones, or else synthetic ones."""
    distance = (pl.col("valid_after") - _PAPERS_DAY).abs()
    has_capacities = pl.col("total_advertised_bps").fill_null(0) > 0
    real = run.read("consensuses").filter(
        pl.col("declared_origin").is_null(),
        ~pl.col("is_cropped"),
        pl.col("relays") >= _LEAST_RELAYS,
        has_capacities | (pl.col("total_bandwidth") > 0),
    )
    if real.is_empty():
        (listing,) = reading.Contents(EXAMPLES / _RELAYS)
        assert isinstance(listing, Listing)
        return Population(
            listing.relays["advertised_bps"].to_numpy(), "synthetic", "synthetic relays"
        )
    of_2007 = real.filter(has_capacities, distance.dt.total_days() < 8).sort(distance)
    latest = real.sort(has_capacities, "valid_after", "relays", descending=True, nulls_last=True)
    chosen = pl.concat([of_2007, latest]).row(0, named=True)
    is_running = pl.col("flags").list.set_intersection(["Running", "Valid"]).list.len() == 2
    running = _relays(run, chosen["consensus_id"]).filter(is_running.fill_null(True))
    words = (
        f"real relays of {chosen['valid_after']:%Y-%m-%d}"
        if chosen["valid_after"]
        else "listed relays"
    )
    if chosen["total_advertised_bps"]:
        values = running["advertised_bps"]
    else:
        values = running["consensus_weight"] * float(BPS_OF_WEIGHT)
        words += ", with weights taken for KB/s"
    return Population(values.filter(values > 0).to_numpy(), "measured", words, bool(len(of_2007)))


def real_downloads(run: Run) -> pl.DataFrame:
    """Those that finished."""
    return run.read("downloads").filter(
        pl.col("origin").is_null(), ~pl.col("is_filtered_out"), pl.col("goodput_bps") > 0
    )


def lab_recording(run: Run, is_competing: bool = False) -> Recording:
    """The latest that the user made, of circuits that had the network alone or else shared it."""
    own = _timed(run.read("downloads"), is_competing)
    if len(own := own.filter(~pl.col("source").str.ends_with(_ALONE.name))):
        latest = own["consensus_id"][-1]
        return _recording(own.filter(consensus_id=latest), _relays(run, latest))
    made = tables.of_files([_COMPETING if is_competing else _ALONE], Paths())
    timed = _timed(made["downloads"], is_competing)
    return _recording(timed, made["relays"].filter(consensus_id=timed["consensus_id"][0]))


def _timed(downloads: pl.DataFrame, is_competing: bool) -> pl.DataFrame:
    own = downloads.filter(
        pl.col("selection").eq_missing("competing") == is_competing, origin="lab"
    )
    measured = own.with_columns(measured_bps=pl.coalesce("steady_bps", "goodput_bps"))
    return measured.drop_nulls(["measured_bps", "min_rate_limit_bps"])


def _recording(downloads: pl.DataFrame, relays: pl.DataFrame) -> Recording:
    # The authority carries no circuits.
    relays = relays.filter(pl.col("exit_policy") != "reject 1-65535").drop_nulls("rate_limit_bps")
    rates = pl.element().replace_strict(
        relays["fingerprint"], relays["rate_limit_bps"], default=None
    )
    with_rates = downloads.with_columns(rates_bps=pl.col("path").list.eval(rates))
    return Recording(fitting.by_the_paper(with_rates, "limit"), relays["rate_limit_bps"].to_numpy())


def _relays(run: Run, consensus_id: str) -> pl.DataFrame:
    """Without reading those of all consensuses, which can be millions."""
    return run.scan("relays").filter(consensus_id=consensus_id).collect()
