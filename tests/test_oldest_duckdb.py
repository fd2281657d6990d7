"""The database in DuckDB 1.0, the oldest that the manual promises. .ci/run installs that."""

import json
import os
import re
import subprocess

import duckdb
import pytest
from product import ROOT, call
from test_results import COOKBOOK

from flowfit.analysis.database import building, catalog
from flowfit.analysis.schema import TABLES, views

PYTHON = ROOT / ".tools/duckdb-1.0/bin/python"
ASK = """
import json, sys, duckdb
assert duckdb.__version__ == "1.0.0"
with duckdb.connect(sys.argv[1], read_only=True) as connection:
    print(json.dumps([connection.sql(sql).fetchall() for sql in json.load(sys.stdin)]))
"""
#: The hash has every value read. Python would need more packages to fetch some of them.
COUNTS = "select count(*), count(columns(*)), max(hash(columns(*))) is null from ({}\n)".format
LISTS = [
    (table.name, column.name)
    for table in TABLES.values()
    for column in table.columns
    if column.sql_type.endswith("[]")
]
ROW_GROUP_ROWS = 122_880


@pytest.fixture
def oldest():
    if not PYTHON.exists():
        (pytest.fail if os.environ.get("FLOWFIT_NO_SKIPS") else pytest.skip)(f"no {PYTHON}")

    def ask(database, queries):
        command = [PYTHON, "-I", "-c", ASK, database]
        done = subprocess.run(command, input=json.dumps(queries), capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return ask


def newest(database, queries):
    with duckdb.connect(database, read_only=True) as connection:
        return [list(map(list, connection.sql(sql).fetchall())) for sql in queries]


@pytest.mark.parametrize("run", ["results", "first", "anonymized"])
def test_every_table_and_view_reads_the_same(run, oldest, request, tmp_path, monkeypatch):
    if run == "anonymized":
        monkeypatch.setenv("FLOWFIT_KEY_FILE", str(tmp_path / "key"))
        call(*request.getfixturevalue("rerun"), "--anonymize", cwd=tmp_path)
    folder = tmp_path if run == "anonymized" else request.getfixturevalue(run)
    database = folder / ("flowfit.duckdb" if run == "results" else "results/flowfit.duckdb")
    queries = [COUNTS(f"from {name}") for name in (*TABLES, *(view.name for view in views.VIEWS))]
    assert oldest(database, queries) == newest(database, queries)


def test_the_cookbook_and_so_the_macros_run(results, oldest):
    queries = [COUNTS(sql.strip().rstrip(";")) for sql in COOKBOOK]
    database = results / "flowfit.duckdb"
    assert oldest(database, queries) == newest(database, queries)


@pytest.mark.parametrize(
    ("rows", "value"),
    [
        (1, "[]"),
        (3, "null"),
        (2 * ROW_GROUP_ROWS + 1, f"case when n = {ROW_GROUP_ROWS + 1} then ['7'] end"),
    ],
)
def test_lists_with_no_elements_are_read_as_written(rows, value, oldest, tmp_path):
    database, source = tmp_path / "flowfit.duckdb", f"from range({rows}) numbers(n)"
    with building.creating(database) as (connection, _):
        for table in TABLES.values():
            catalog.create_table(connection, table)
        for name, column in LISTS:
            connection.execute(f'insert into {name} ("{column}") select {value} {source}')
    # Where each list is, as a sum of the rows' places.
    summary = """select list, count(*), sum(place)::bigint from (
        select {}::varchar as list, row_number() over () as place {}) group by all order by all"""
    expected = duckdb.sql(summary.format(f"({value})", source)).fetchall()
    queries = [summary.format(f'"{column}"', f"from {name}") for name, column in LISTS]
    assert oldest(database, queries) == [list(map(list, expected))] * len(LISTS)


def test_the_schema_command_counts_no_placeholder(first):
    listing = call("schema", "--results", first / "results").stdout
    assert re.search(r"(?m)^ *meta +1 ", listing)
