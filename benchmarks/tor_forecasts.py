"""Scores the forecasts of Tor downloads on files of real ones.

Usage: tor_forecasts.py FIRST_TEST_DAY CONSENSUS_WITHIN_H FILE...
"""

import sys
import tempfile
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl
from polars import col

from flowfit.analysis.tor import downloads, forecasts, parsed, reading, tables
from flowfit.analysis.tor.settings import Paths


def pooled(scores: pl.DataFrame, predictions: pl.DataFrame) -> None:
    error = (col("p50_s") / col("measured_s") - 1).abs().median()
    within = col("measured_s").is_between("p10_s", "p90_s").mean()
    print("The best models, over all clients")
    key = ["measure", "uses_own_rtt"]
    print(predictions.group_by(key).agg(pl.len(), error=error, coverage=within).sort(key))
    print("Each model, with the least and most of any client or file")
    tested = scores.filter(col("tested") > 0)
    key = ["source", "size_bytes", "measure", "model"]
    print(
        tested.with_columns(col("source").is_not_null())
        .group_by(key)
        .agg(
            col("tested").sum(),
            best=col("is_best").sum(),
            error=col("median_error").mean(),
            least=col("coverage").min(),
            most=col("coverage").max(),
        )
        .sort(key)
    )


def unseen_sizes(samples: pl.DataFrame) -> None:
    """Each size in tornettools' lists is forecast from the others."""
    print("A size that the model has not seen")
    none = downloads.with_consensus(parsed.downloads([]), [], timedelta(hours=1))
    timed = samples.drop_nulls("size_bytes")
    for (size,), own in timed.group_by("size_bytes", maintain_order=True):
        others = samples.filter(col("size_bytes").ne_missing(size))
        made = dict(forecasts.tables(none, others, Paths(sizes_bytes=[size])))
        for row in made["download_forecasts"].filter(size_bytes=size).to_dicts():
            times_s = own["value"].to_numpy()
            within = np.mean((times_s >= row["p10_s"]) & (times_s <= row["p90_s"]))
            medians = f"{row['p50_s']:.2f} s against {np.median(times_s):.2f} s"
            print(f"  {size:>9,} bytes: a median of {medians}, and {within:.0%} within")


if __name__ == "__main__":
    day, within_h, *names = sys.argv[1:]
    settings = Paths.model_validate({"test_from": day, "consensus_within_h": within_h})
    with (
        tempfile.TemporaryDirectory() as scratch,
        pl.Config(float_precision=3, tbl_rows=99, tbl_cols=20),
    ):
        reading.read(map(Path, names), folder := Path(scratch))
        found = dict(tables.tables([folder], settings))
        pooled(found["download_forecasts"], found["download_predictions"])
        unseen_sizes(parsed.samples([folder]))
