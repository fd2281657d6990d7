"""Replaces the recordings of the study `linux` that come with flowfit.

    uv run python tools/save_linux_study.py RESULTS

RESULTS is the folder of a run whose config had `lab: {study: true}`.
"""

import sys
from pathlib import Path

import polars as pl

from flowfit.analysis.studies.linux._sides import SHIPPED, TABLES
from flowfit.base import files
from flowfit.run import lab, layout


def main(results: Path) -> None:
    SHIPPED.mkdir(exist_ok=True)
    for table in TABLES:
        parts = sorted((results / layout.LAB / lab.STUDY_KEY).rglob(f"{table}.parquet"))
        rows = pl.concat(map(pl.read_parquet, parts), how="diagonal")
        rows.write_parquet(files.table_file(SHIPPED, table), compression_level=19)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
