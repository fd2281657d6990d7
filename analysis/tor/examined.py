"""The tables of a few of Tor's files in a database in memory, outside the workflow."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import polars as pl
from duckdb import DuckDBPyConnection

from flowfit.analysis import store
from flowfit.analysis.database import catalog, tor_traffic
from flowfit.analysis.findings import Findings
from flowfit.analysis.tor import parsed, reading, tables
from flowfit.analysis.tor.settings import Paths
from flowfit.base import files
from flowfit.base.errors import NoUsableInputError
from flowfit.collectors.files import Found


@contextmanager
def database(
    found: Sequence[Found], settings: Paths, config: str, is_modelled: bool = True
) -> Iterator[DuckDBPyConnection]:
    """Its `inputs` has the files that were not used too. Raises NoUsableInputError.

    Unless it `is_modelled`, it has only what `with_relays` needs.
    """
    with (
        tempfile.TemporaryDirectory(prefix="flowfit-") as scratch,
        catalog.empty_database(with_comments=False) as made,
    ):
        folders = [Path(scratch)]
        reading.read([files.absolute(file.path) for file in found if file.kind], folders[0])
        unused = store.frame("inputs", (file.row() for file in found if not file.kind))
        inputs = pl.concat([pl.read_parquet(folders[0] / "inputs.parquet", glob=False), unused])
        if not inputs["status"].is_in(["ok", "partial"]).any():
            raise NoUsableInputError(inputs["path", "message"].rows())
        catalog.insert(made, {"inputs": inputs, "meta": catalog.meta(config)})
        for name, rows in tables.tables(folders, settings) if is_modelled else _listed(folders):
            catalog.insert(made, {name: rows})
        yield made


def with_relays(findings: Findings, tor: DuckDBPyConnection) -> Findings:
    """With `tor_connections`, and the diagnosis of those corrected."""
    catalog.insert(tor, {name: findings.tables[name] for name in ("inputs", *tor_traffic.TABLES)})
    tor_traffic.mark(tor)
    marked = {
        name: pl.DataFrame(tor.table(name)) for name in ("tor_connections", *tor_traffic.TABLES)
    }
    marked["remedies"] = marked["remedies"].sort("flow_id", "rank")
    return replace(findings, tables=findings.tables | marked)


def _listed(folders: Sequence[Path]) -> Iterator[tuple[str, pl.DataFrame]]:
    for item in parsed.listings(folders):
        key = {name: item.header[name] for name in ("consensus_id", "valid_after")}
        yield (
            "consensuses",
            store.frame("consensuses", [key | {"declared_origin": item.header["origin"]}]),
        )
        relays = item.load().relays["fingerprint", "nickname", "address", "ipv6_address", "or_port"]
        yield "relays", relays.with_columns(**{name: pl.lit(value) for name, value in key.items()})
