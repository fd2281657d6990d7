"""Queries that were written for a release keep working, and its databases keep opening.

released_tables.txt has a paragraph for each release, with the columns and macros that it added.
"""

from collections import defaultdict
from pathlib import Path

import duckdb
import pytest
from product import call, query

import flowfit
from flowfit.analysis.database import catalog
from flowfit.analysis.schema import views

RELEASES = Path(__file__).with_name("released_tables.txt").read_text().split("\n\n")


def by_table(rows):
    tables = defaultdict(dict)
    for table, column, sql_type in rows:
        tables[table][column] = sql_type
    return tables


def released(count):
    """The columns of the first so many releases."""
    lines = "\n".join(RELEASES[:count]).splitlines()
    return by_table(line.split(maxsplit=2) for line in lines if "(" not in line)


@pytest.fixture(scope="module")
def now():
    with catalog.empty_database() as connection:
        columns = """select table_name, column_name, data_type from duckdb_columns()
            where not internal order by column_index"""
        return by_table(connection.sql(columns).fetchall())


def test_every_released_column_keeps_its_place_and_type(now):
    for table, columns in released(len(RELEASES)).items():
        expected = [(name, str(duckdb.sqltype(sql_type))) for name, sql_type in columns.items()]
        assert (table, list(now[table].items())[: len(columns)]) == (table, expected)


def test_every_released_macro_keeps_its_parameters():
    calls = {line for release in RELEASES for line in release.splitlines() if "(" in line}
    assert calls
    assert calls <= {macro.call for macro in views.MACROS}


# In the first release, `flows.limited_by` was always `unknown`.
@pytest.mark.parametrize(("count", "known"), [(1, {("rounds", "limited_by")}), (2, set())])
def test_no_new_column_makes_a_name_ambiguous_in_a_join_of_released_tables(now, count, known):
    tables = released(count)
    taken = {column for columns in tables.values() for column in columns}
    added = {(table, name) for table in tables for name in now[table].keys() - tables[table].keys()}
    assert {(table, name) for table, name in added if name in taken} == known


def test_a_database_of_the_first_release_opens(tmp_path):
    with duckdb.connect(tmp_path / "flowfit.duckdb") as connection:
        for table, columns in released(1).items():
            typed = ", ".join(f'"{name}" {sql_type}' for name, sql_type in columns.items())
            connection.execute(f"create table {table} ({typed})")
        connection.execute("insert into meta values (1, '0.1.0', '{}', [])")
        connection.execute("insert into flows (flow_id, src_port, unique_bytes) values (1, 443, 9)")
    assert query(tmp_path, "select src_port from flows") == [{"src_port": 443}]
    assert "src_port" in call("schema", "--results", tmp_path, "flows").stdout
    with flowfit.open_results(tmp_path) as results:
        results.register("ports", results.polars("select src_port from flows"))
        assert len(results.polars("from flows join ports using (src_port)")) == 1
        with pytest.raises(flowfit.FlowfitError, match="an earlier release"):
            results.figure("limits")
