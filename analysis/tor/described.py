"""Adds to a consensus what only the relays' descriptors say."""

from datetime import timedelta

import polars as pl

from flowfit.analysis.tor.listing import STATUSES, Listing

#: Relays publish every 18 hours. A descriptor further from the consensus than this is not used.
MOST_AGE = timedelta(hours=48)
_FACTS = ["exit_policy", "family", "rate_limit_bps", "advertised_bps"]


class Descriptors:
    """All that were read, in the columns of `parsed.DESCRIPTORS`."""

    def __init__(self, descriptors: pl.DataFrame) -> None:
        self._by_digest = descriptors.sort("digest")
        self._by_time = descriptors.drop_nulls("published").sort("published")

    def added_to(self, listing: Listing) -> pl.DataFrame:
        """Its relays, with `family` and `is_described` too.

        A relay's descriptor is the one that the consensus names, or else its nearest in time.
        """
        relays = listing.relays
        if not len(self._by_digest) or listing.flavour not in STATUSES:
            return relays.with_columns(family=pl.lit(None, pl.Categorical), is_described=False)
        places = self._by_digest["digest"].search_sorted(relays["digest"])
        named = self._by_digest[places.clip(upper_bound=len(self._by_digest) - 1)]
        named = named.select(pl.when(pl.col("digest") == relays["digest"]).then(pl.col(_FACTS)))
        nearest = relays.select("fingerprint").join(
            self._around(listing), on="fingerprint", how="left", maintain_order="left"
        )
        is_named = named["exit_policy"].is_not_null()
        found = {name: named[name].fill_null(nearest[name]) for name in _FACTS}
        found["family"] = named["family"].zip_with(is_named, nearest["family"])
        return relays.with_columns(
            **found | {"exit_policy": pl.coalesce("exit_policy", found["exit_policy"].cast(str))},
            is_described=found["exit_policy"].is_not_null(),
        )

    def _around(self, listing: Listing) -> pl.DataFrame:
        """Of each relay, the latest descriptor before the consensus, or else the first after."""
        moment = pl.Series([listing.valid_after], dtype=self._by_time["published"].dtype)
        first, now, last = (
            self._by_time["published"].search_sorted(moment + step * MOST_AGE, "right")[0]
            for step in (-1, 0, 1)
        )
        around = pl.concat([self._by_time[first:now].reverse(), self._by_time[now:last]])
        return around.unique("fingerprint", keep="first")
