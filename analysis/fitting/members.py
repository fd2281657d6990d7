"""The flows that may stand for their capture in a group, which the fitting keeps for `groups`."""

from typing import NamedTuple

import polars as pl
from polars import col

from flowfit.analysis.measured import FLOW

STANDS_FOR_CAPTURE = col("is_bulk") | (
    col("unique_bytes") == col("unique_bytes").max().over("capture")
)


class Members(NamedTuple):
    """What is needed of the flows that may stand for their capture in a group."""

    profiles: pl.DataFrame
    fits: pl.DataFrame
    losses: pl.DataFrame

    @classmethod
    def of(cls, *tables: pl.DataFrame) -> "Members":
        """From whole tables. They do not depend on the sample sheet, so an edit refits nothing."""
        return cls(*tables)._where(tables[0].filter(STANDS_FOR_CAPTURE))

    def labelled(self, samples: pl.DataFrame) -> "Members":
        return self._where(self.profiles.join(samples, on="capture", how="semi"))

    def _where(self, flows: pl.DataFrame) -> "Members":
        kept = (rows.join(flows, on=FLOW, how="semi", maintain_order="left") for rows in self)
        return Members(*kept)
