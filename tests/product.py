"""Drives flowfit as a user does."""

import json
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import polars as pl
from click.testing import CliRunner

from flowfit.cli import main

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "data/examples"


def flowfit(*arguments, status=0, **options):
    command = [sys.executable, "-m", "flowfit", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def call(*arguments, status=0, cwd="."):
    """As `flowfit`, but in this process, which spares it the imports."""
    with chdir(cwd):
        done = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done


def query(results, sql):
    return json.loads(call("query", "--results", results, "--format", "json", sql).stdout)


def tables(results):
    names = query(results, "select table_name from duckdb_tables()")
    return {name: query(results, f"from {name}") for row in names for name in row.values()}


class Extracted:
    """The tables of one capture, given as bytes."""

    def __init__(self, folder, content, status=0):
        (folder / "capture").write_bytes(content)
        self.folder = folder / "tables"
        done = call("extract", folder / "capture", "-o", self.folder, "--packets", status=status)
        self.output = done.output

    def rows(self, table, **equal):
        rows = pl.read_parquet(self.folder / f"{table}.parquet").to_dicts()
        return [row for row in rows if equal.items() <= row.items()]

    def one(self, table, **equal):
        (row,) = self.rows(table, **equal)
        return row
