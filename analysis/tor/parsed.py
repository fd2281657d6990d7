"""Tor's documents after parsing, stored in a folder from which they can be loaded one at a time."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import polars as pl

from flowfit.analysis import store
from flowfit.analysis.tor.descriptors import Descriptor
from flowfit.analysis.tor.listing import Listing

#: Each distinct family stands once, since a month of descriptors repeats some of 10 kB.
DESCRIPTORS = pl.Schema(
    {
        "digest": pl.String(),
        "exit_policy": pl.Categorical(),
        "family": pl.Categorical(),
        "fingerprint": pl.String(),
        "published": pl.Datetime("us", "UTC"),
        "rate_limit_bps": pl.Float64(),
        "advertised_bps": pl.Float64(),
    }
)
_HEADERS = "listings.json"
_BATCH_ROWS = 10_000


class Writer:
    """Takes documents one at a time, and holds few in memory. `close` makes the folder whole."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        self._headers: dict[str, dict[str, Any]] = {}
        self._rows: dict[str, list[Any]] = defaultdict(list)
        self._batches = 0

    def add(self, item: Listing | Descriptor | dict[str, Any], source: str) -> None:
        if isinstance(item, Descriptor):
            self._append("descriptors", item)
        elif isinstance(item, dict):
            self._append("downloads", item | {"source": source})
        elif item.consensus_id not in self._headers:
            path = self._folder / f"{item.consensus_id}.parquet"
            item.relays.write_parquet(path, compression="lz4", statistics=False)
            header = {name: value for name, value in vars(item).items() if name != "relays"}
            self._headers[item.consensus_id] = {"source": source, "header": header}

    def close(self, inputs: Iterable[dict[str, Any]]) -> None:
        for table in list(self._rows):
            self._flush(table)
        (self._folder / _HEADERS).write_text(json.dumps(list(self._headers.values()), default=str))
        store.write(store.frame("inputs", inputs), self._folder / "inputs.parquet")

    def _append(self, table: str, row: object) -> None:
        self._rows[table].append(row)
        if len(self._rows[table]) >= _BATCH_ROWS:
            self._flush(table)

    def _flush(self, table: str) -> None:
        rows = self._rows.pop(table)
        if table == "descriptors":
            frame = pl.DataFrame(rows, schema=DESCRIPTORS, orient="row")
        else:
            frame = store.frame(table, rows)
        self._batches += 1
        frame.write_parquet(self._folder / f"{table}-{self._batches:06}.parquet")


@dataclass(frozen=True)
class StoredListing:
    """A listing that has not been loaded."""

    #: The input that it came in.
    source: str
    header: dict[str, Any]
    folder: Path

    def load(self) -> Listing:
        path = self.folder / f"{self.header['consensus_id']}.parquet"
        return Listing(relays=pl.read_parquet(path, glob=False), **self.header)


def listings(folders: Iterable[Path]) -> list[StoredListing]:
    """In order of time. Of a document that several files hold, the first by name."""
    found: dict[str, StoredListing] = {}
    for folder in folders:
        for saved in json.loads((folder / _HEADERS).read_text()):
            header = saved["header"]
            if header["valid_after"]:
                header["valid_after"] = datetime.fromisoformat(header["valid_after"])
            first = found.get(header["consensus_id"])
            if not first or saved["source"] < first.source:
                found[header["consensus_id"]] = StoredListing(saved["source"], header, folder)
    return [found[name] for name in sorted(found)]


def descriptors(folders: Iterable[Path]) -> pl.DataFrame:
    parts = [pl.DataFrame(schema=DESCRIPTORS), *_parts(folders, "descriptors")]
    return pl.concat(parts).unique("digest", maintain_order=True)


def downloads(folders: Iterable[Path]) -> pl.DataFrame:
    """In order of time. One that is given twice counts once."""
    parts = [store.frame("downloads", []), *_parts(folders, "downloads")]
    key = ["started_at", "client", "size_bytes"]
    by_name = pl.concat(parts).sort("source", maintain_order=True)
    return by_name.unique(key, keep="first", maintain_order=True).sort(key)


def _parts(folders: Iterable[Path], table: str) -> Iterator[pl.DataFrame]:
    for folder in folders:
        for path in sorted(folder.glob(f"{table}-*.parquet")):
            yield pl.read_parquet(path, glob=False)
