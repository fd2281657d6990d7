"""Puts the downloads, tornettools' lists and Tor Metrics' quartiles into one form."""

import polars as pl
from polars import col

from flowfit.analysis import store
from flowfit.analysis.tor.downloads import HOPS

_KEY = ["source", "origin", "client", "server", "measure", "size_bytes"]
_RATES = ["throughput", "last_mib"]
#: The private network sizes each download by its path, so a size there can have only one.
LEAST_SAMPLES = 4


def table(downloads: pl.DataFrame, samples: pl.DataFrame, published: pl.DataFrame) -> pl.DataFrame:
    """download_percentiles, of which `published` has some rows already."""
    measures = {
        "last_byte": col("duration_s"),
        "response": col("duration_s") - col("connected_s"),
        "rtt": col("rtt_s"),
        "circuit_build": col("built_s") - col("launched_s"),
        "throughput": col("tor_metrics_bps"),
        "last_mib": col("last_mib_bps"),
    }
    about = ["origin", "client", "server", "size_bytes"]
    timed = (
        downloads.filter(~col("is_filtered_out"), HOPS.is_null())
        .select(*about, **measures)
        .unpivot(index=about, variable_name="measure")
        .drop_nulls("value")
        .with_columns(pl.when(col("measure").is_in(["last_byte", "response"])).then("size_bytes"))
    )
    is_rate, ranked = col("measure").is_in(_RATES), col("value").sort()
    made = (
        pl.concat([timed, samples], how="diagonal")
        .group_by(_KEY, maintain_order=True)
        .agg(
            samples=pl.len().cast(pl.Int64),
            value=ranked.gather((pl.int_range(1, 100) * pl.len() - 1) // 100),
        )
        .filter(col("samples") >= LEAST_SAMPLES)
        .with_columns(percentile=pl.int_ranges(1, 100))
        .explode("value", "percentile")
        .with_columns(
            time_s=pl.when(~is_rate).then("value"), rate_bps=pl.when(is_rate).then("value")
        )
        .drop("value")
    )
    return pl.concat([store.frame("download_percentiles", []), made, published], how="diagonal")
