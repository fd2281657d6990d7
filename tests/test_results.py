"""The database of one run on the examples, and the ways to get at it."""

import csv
import hashlib
import io
import os
import pty
import re
import shutil
import subprocess
import sys
from ipaddress import ip_address, ip_network

import duckdb
import pytest
from click.testing import CliRunner
from example_run import HOSTILE
from hypothesis import given, settings
from hypothesis import strategies as st
from product import EXAMPLES, ROOT, flowfit, query
from traces import Dialect, Transfer

from flowfit import FlowfitError, open_results, read_capture
from flowfit.analysis.database.reference import tables_page
from flowfit.cli import main

QUERIES = (ROOT / "docs/queries.md").read_text()
COOKBOOK = [
    sql for block in re.findall("```sql\n(.*?)```", QUERIES, re.S) for sql in block.split("\n\n")
]


@pytest.fixture(scope="module")
def database(results):
    """As the stock shell opens it."""
    stock = {"autoload_known_extensions": False, "autoinstall_known_extensions": False}
    copy = shutil.copy(results / "flowfit.duckdb", results.parent / f"renamed-{os.getpid()}.db")
    with duckdb.connect(copy, read_only=True, config=stock) as connection:
        yield connection


def command(*arguments, status=0, **options):
    done = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)
    assert done.exit_code == status, done.output
    return done.output


def test_every_table_view_column_and_macro_has_a_comment(database):
    kinds = ("tables", "views", "columns", "functions")
    for kind in kinds:
        comments = database.sql(
            f"select comment from duckdb_{kind}() where not internal"
        ).fetchall()
        assert len(comments) > 3
        assert all(comment for (comment,) in comments)


def test_the_reference_page_is_current():
    assert (ROOT / "docs/tables.md").read_text() == tables_page(), "run `make docs`"


def test_reno_under_random_loss_is_near_the_square_root_law(results):
    sql = """from predictions join flows using (flow_id)
        where capture like '%reno%' and model in ('mathis', 'pftk')"""
    assert [
        row["measured_bps"] / row["predicted_bps"] for row in query(results, sql)
    ] == pytest.approx([1, 1], abs=0.25)


@pytest.mark.parametrize("sql", COOKBOOK, ids=lambda sql: sql.splitlines()[0][3:])
def test_each_query_of_the_cookbook_has_an_answer(database, sql):
    # The examples have no faults.
    assert bool(database.sql(sql).fetchall()) == (not re.search("capture_faults|'refused'", sql))


@settings(max_examples=25)
@given(st.ip_addresses(), st.integers(0, 128), st.integers(0, 127))
def test_in_subnet_agrees_with_python(database, address, length, flipped):
    other = type(address)(int(address) ^ 1 << flipped % address.max_prefixlen)
    subnet = ip_network((other, length % (address.max_prefixlen + 1)), strict=False)
    found = database.execute("select in_subnet(?, ?)", [str(address), str(subnet)]).fetchall()
    assert found == [(address in subnet,)]


@pytest.mark.parametrize(
    "text", ["::", "::1", "1::", "::ffff:10.1.2.3", "1:2:3:4:5:6:7:8", "0.0.0.9"]
)
def test_address_bits(database, text):
    address = ip_address(text)
    found = database.execute("select address_bits(?)", [text]).fetchall()
    assert found == [(f"{int(address):0{address.max_prefixlen}b}",)]


def test_goodput_in_steps_adds_up_to_the_flow_s_bytes(database):
    ((stepped, carried),) = database.sql(
        """select sum(goodput_bps) * 0.01 / 8, (select max(unique_bytes) from flows)
        from goodput_of(largest_flow(), 0.01)"""
    ).fetchall()
    assert stepped == pytest.approx(carried, rel=0.02)


def test_each_input_has_its_hash(results):
    rows = query(results, "from digests")
    assert len(rows) == len(list((results.parent / "in").iterdir()))
    for row in rows:
        with open(row["path"], "rb") as file:  # noqa: PTH123
            assert row["sha256"] == hashlib.sha256(file.read()).hexdigest()


def test_schema_describes_a_database_or_does_without_one(results, tmp_path, monkeypatch):
    assert re.search(r"\n  flows +8  One row", command("schema", "--results", results))
    monkeypatch.chdir(tmp_path)
    assert re.search(r"rtt_min_s +DOUBLE +Smallest", command("schema", "Diagnoses"))
    assert "did you mean `flows`" in command("schema", "flws", status=2)


def test_export_keeps_ids_and_formulas_as_text_and_replaces_no_file(results, tmp_path):
    command("export", "--results", results, "-o", tmp_path / "flows.csv")
    content = (tmp_path / "flows.csv").read_bytes()
    rows = list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))
    ids = {f"'{row['flow_id']}" for row in query(results, "from flows")}
    assert {row["flow_id"] for row in rows} == ids
    assert all(re.match(r"20\d\d-", row["first_time_utc"]) for row in rows)
    assert "exists" in command(
        "export", "--results", results, "-o", tmp_path / "flows.csv", status=2
    )
    assert (tmp_path / "flows.csv").read_bytes() == content
    samples = list(csv.reader(io.StringIO(command("export", "samples", "--results", results))))
    assert {row[2] for row in samples[1:]} == {"'=cmd|$x_1^", HOSTILE}
    command("export", "flows; select 1", "--results", results, status=2)


def test_the_prompt_takes_lines_and_outlives_a_mistake(results):
    terminal, device = pty.openpty()
    call = [sys.executable, "-m", "flowfit", "query", "--results", results, "--format", "csv"]
    with subprocess.Popen(call, stdin=device, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as p:
        os.write(terminal, b"from flws;\nselect 'a;\nb' as t,\n6 * 7;\n.schema meta\n.quit\n")
        shown, errors = p.communicate(timeout=120)
    os.close(terminal), os.close(device)
    assert (p.returncode, b"flws" in errors) == (0, True), errors
    assert b'"a;\nb",42' in shown
    assert b"schema_version" in shown


def test_statements_on_standard_input_are_all_run(results):
    script = "select 1 a;\r\n-- and then\r\nselect 2 b".encode("utf-16")
    assert command("query", "--results", results, "--format", "csv", input=script) == "a\n1\nb\n2\n"


def test_a_capture_in_python_gives_what_the_workflow_gave(results):
    (path,) = (results.parent / "in").glob("reno*")
    sql = "select flow_id, goodput_bps, limited_by, remedy from diagnoses where capture = ?"
    with read_capture(path) as capture, open_results(results) as saved:
        assert capture.polars(sql, str(path)).rows() == saved.polars(sql, str(path)).rows() != []
        assert capture.pandas("flows").shape == (2, saved.polars("flows").width)
        assert capture.tables == saved.tables


def test_the_python_example_runs(results, tmp_path, monkeypatch):
    (tmp_path / "results").symlink_to(results)
    (tmp_path / "data").symlink_to(EXAMPLES.parent)
    monkeypatch.chdir(tmp_path)
    exec(re.search("```python\n(.*?)```", QUERIES, re.S)[1], names := {})
    assert all(len(names[name]) for name in ("flows", "window", "lossy"))


def test_python_is_told_of_a_bad_file(tmp_path):
    content = Dialect().capture(Transfer().flight(4).in_order())
    (tmp_path / "cut.pcap").write_bytes(content[:-5])
    with pytest.warns(UserWarning, match="cut off"):
        cut = read_capture(tmp_path / "cut.pcap", packets=True)
    assert (len(cut.polars("packets")), len(cut.polars("capture_faults"))) == (10, 1)
    with pytest.raises(FlowfitError, match=r"README\.md"):
        read_capture(ROOT / "README.md")
    with pytest.raises(FlowfitError, match="no such database"):
        open_results(tmp_path)


def test_query_formats(results):
    def shown(form, sql="select '=x' a, -1 b, null c, valid_after from consensuses"):
        return flowfit("query", "--results", results, "--format", form, sql).stdout

    assert shown("csv") == "a,b,c,valid_after\n'=x,-1,,2026-01-01 00:00:00+00\n"
    assert "2026-01-01 00:00:00+00" in shown("table")
    assert query(results, "-- a comment\nselect 1 / 0 x, 2 y") == [{"x": None, "y": 2}]
    assert shown("json", "from flows limit 0").split() == ["[", "]"]


@pytest.mark.parametrize(
    "sql",
    [
        "drop table flows",
        "copy flows to 'out.csv'",
        "explain analyze copy flows to 'out.csv'",
        "from flws",
        "",
    ],
)
def test_a_query_that_writes_or_is_wrong_is_refused(results, sql):
    flowfit("query", "--results", results, sql, status=2, cwd=results)
    assert query(results, "select count(*) n from flows") == [{"n": 8}]
    assert not (results / "out.csv").exists()


def test_a_newer_database_is_refused(results, tmp_path):
    shutil.copy(results / "flowfit.duckdb", tmp_path)
    with duckdb.connect(tmp_path / "flowfit.duckdb") as connection:
        connection.execute("update meta set schema_version = 99")
    assert (
        "upgrade flowfit" in flowfit("query", "--results", tmp_path, "from flows", status=1).stderr
    )
