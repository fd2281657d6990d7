"""Results databases that are built in this process, at a small part of the workflow's cost."""

import json
import shutil

import duckdb
import polars as pl

from flowfit import read_capture
from flowfit.analysis.database import catalog, rereading
from flowfit.analysis.schema import TABLES
from flowfit.collectors import simulator, sweep
from flowfit.workflow.schema import Config


def write_empty(path):
    with duckdb.connect(path) as connection:
        connection.begin()
        for table in TABLES.values():
            catalog.create_table(connection, table)
        catalog.create_views(connection)
        connection.execute("insert into meta values (1, '0', ?, [])", [Config().as_json()])
        connection.commit()
    return path


def write_copy(original, folder, tables=None, statements=()):
    """A copy of a database, with rows added to its tables and then the statements run."""
    path = shutil.copyfile(original, folder / "flowfit.duckdb")
    with duckdb.connect(path, config={"threads": 1}) as connection:
        connection.begin()
        for name, rows in (tables or {}).items():
            rows.write_parquet(file := folder / "rows.parquet")
            connection.execute(f"insert into {name} by name from read_parquet(?)", [str(file)])
        for statement in statements:
            connection.execute(statement)
        connection.commit()
    return path


def of_capture(path):
    """Its tables, with the packets that are drawn of its largest flow."""
    with read_capture(path) as results:
        filled = results.polars("select table_name from duckdb_tables() where estimated_size > 0")
        tables = {name: results.polars(name) for name in {*filled.to_series()} - {"meta"}}
        largest = results.polars("select largest_flow()").drop_nulls().to_series()
        return tables | {"segments": rereading.segments(results.connection, largest.to_list())}


def of_sweep(scenario, vary, seeds=1):
    cases = list(sweep.cases(scenario, vary, "the sweep"))
    truth = simulator.simulate([case.scenario for case in cases], range(1, seeds + 1))
    runs = pl.DataFrame(
        {"run_id": number * seeds + seed, "seed": seed, "parameters": json.dumps(case.parameters)}
        for number, case in enumerate(cases)
        for seed in range(1, seeds + 1)
    )
    transfers = truth.transfers.with_columns(run_id=pl.col("case") * seeds + pl.col("seed"))
    return {
        "runs": runs.with_columns(name=pl.lit("trial"), origin=pl.lit("simulated")),
        "transfers": transfers.drop("case", "seed"),
    }


def of_lab_run(folder):
    """Its truth, and its capture at the sender."""
    (capture,) = folder.glob("sender.pcap*")
    truth = json.loads((folder / "truth.json").read_bytes())
    run = {key: truth[key] for key in ("run_id", "origin", "kernel")}
    runs = pl.DataFrame([run | {"captures": [str(capture)]}])
    tables = {path.stem: pl.read_parquet(path) for path in folder.glob("*.parquet")}
    return tables | {"runs": runs} | of_capture(capture)
