"""Sets each download beside its relays, as the consensus of its time listed them."""

from collections.abc import Sequence
from datetime import timedelta

import polars as pl

from flowfit.analysis.tor.listing import STATUSES
from flowfit.analysis.tor.parsed import StoredListing
from flowfit.models import tor_window

#: A column of downloads, and the column of relays that it is the least of.
_LEAST = {
    "min_weight": "consensus_weight",
    "min_advertised_bps": "advertised_bps",
    "min_rate_limit_bps": "rate_limit_bps",
}
#: The length of a real path to a public server, unless it is the usual one.
HOPS = pl.when(pl.col("origin").is_null(), pl.col("path_length") != 3, server="public").then(
    "path_length"
)
#: The columns that the diagnosis needs besides. The first two are nicknames. The last is the
#: highest rate limit that any path of the download's length could have.
EVIDENCE = {
    "lightest_relay": pl.String(),
    "tightest_relay": pl.String(),
    "cc_alg": pl.Int64(),
    "best_limit_bps": pl.Float64(),
}


def with_consensus(
    downloads: pl.DataFrame, stored: Sequence[StoredListing], within: timedelta
) -> pl.DataFrame:
    """The one in force, or else the first after. A lab's downloads go with a lab's consensus."""
    time = downloads["started_at"].dtype
    schema = {"origin": pl.String(), "valid_after": time, "found": pl.String()}
    statuses = [item for item in stored if item.header["flavour"] in STATUSES]
    # Of those for one time, the fullest is kept.
    headers = (
        item.header for item in sorted(statuses, key=lambda s: (s.header["valid_after"], s.entries))
    )
    rows = [(h["origin"] or "", h["valid_after"], h["consensus_id"]) for h in headers]
    consensuses = pl.DataFrame(rows, schema=schema, orient="row")
    consensuses = consensuses.unique(["origin", "valid_after"], keep="last", maintain_order=True)
    earlier, later = (
        downloads.with_columns(pl.col("origin").fill_null("")).join_asof(
            consensuses,
            left_on="started_at",
            right_on="valid_after",
            by="origin",
            strategy=strategy,
            tolerance=within,
            check_sortedness=False,
        )["found"]
        for strategy in ("backward", "forward")
    )
    return downloads.with_columns(
        *(pl.lit(None, kind).alias(name) for name, kind in EVIDENCE.items()),
        consensus_id=earlier.fill_null(later),
        path_length=pl.col("path").list.len().cast(pl.Int64),
        window_cap_bps=tor_window.fixed_cap_bps(rtt_s=1) / pl.col("rtt_s"),
    )


def with_bounds(downloads: pl.DataFrame, relays: pl.DataFrame, cc_alg: int | None) -> pl.DataFrame:
    """A path's bound is unknown if any of its relays' bandwidths is."""
    hops = downloads.select(fingerprint="path").with_row_index().explode("fingerprint")
    least = (
        hops.join(relays, on="fingerprint", how="left", maintain_order="left")
        .group_by("index", maintain_order=True)
        .agg(
            *(
                pl.when(pl.col(column).is_not_null().all()).then(pl.col(column).min()).alias(name)
                for name, column in _LEAST.items()
            ),
            lightest_relay=pl.col("nickname").sort_by("consensus_weight").first(),
            tightest_relay=pl.col("nickname").sort_by("rate_limit_bps").first(),
        )
    )
    # A relay whose limit is unknown may be the fastest.
    limits = relays["rate_limit_bps"].cast(pl.Float64).sort(descending=True, nulls_last=False)
    return downloads.with_columns(
        *least.drop("index"),
        cc_alg=pl.lit(cc_alg, pl.Int64),
        best_limit_bps=pl.col("path_length").replace_strict(
            range(1, len(limits) + 1), limits, default=None, return_dtype=pl.Float64
        ),
    )
