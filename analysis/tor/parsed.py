"""Tor's documents after parsing, stored in a folder from which they can be loaded one at a time."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import polars as pl

from flowfit.analysis import store
from flowfit.analysis.tor import timings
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
#: Single times and rates, in the order of their file. The measures are download_percentiles'.
SAMPLES = pl.Schema(
    {
        "source": pl.String(),
        "origin": pl.String(),
        "server": pl.String(),
        "measure": pl.String(),
        "size_bytes": pl.Int64(),
        "value": pl.Float64(),
    }
)
_DOWNLOADS = store.types_of("downloads") | dict(timings.EVIDENCE)
_HEADERS = "listings.json"
_BATCH_ROWS = 10_000


@dataclass(frozen=True)
class Rows:
    """What a file holds of `samples`, `relay_rtts` or `download_percentiles`."""

    table: str
    rows: pl.DataFrame
    origin: str | None = None


class Writer:
    """Takes documents one at a time, and holds few in memory. `close` makes the folder whole."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        self._listings: dict[str, list[StoredListing]] = defaultdict(list)
        self._rows: dict[str, list[Any]] = defaultdict(list)
        self._batches = 0

    def add(self, item: Listing | Descriptor | dict[str, Any] | Rows, source: str) -> None:
        if isinstance(item, Descriptor):
            self._append("descriptors", item)
        elif isinstance(item, dict):
            self._append("downloads", item | {"source": source})
        elif isinstance(item, Rows):
            self._write(item.table, item.rows.with_columns(source=pl.lit(source)))
        elif not any(other.is_copy_of(item) for other in self._listings[item.consensus_id]):
            versions = self._listings[item.consensus_id]
            path = self._folder / f"{item.consensus_id}.{len(versions)}.parquet"
            item.relays.write_parquet(path, compression="lz4", statistics=False)
            header = {name: value for name, value in vars(item).items() if name != "relays"}
            versions.append(StoredListing(source, header, path, len(item.relays), item.is_cropped))

    def close(self, inputs: Iterable[dict[str, Any]]) -> None:
        for table in list(self._rows):
            self._flush(table)
        stored = (item for versions in self._listings.values() for item in versions)
        saved = [vars(item) | {"path": item.path.name} for item in stored]
        (self._folder / _HEADERS).write_text(json.dumps(saved, default=str))
        store.write(store.frame("inputs", inputs), self._folder / "inputs.parquet")

    def _append(self, table: str, row: object) -> None:
        self._rows[table].append(row)
        if len(self._rows[table]) >= _BATCH_ROWS:
            self._flush(table)

    def _flush(self, table: str) -> None:
        rows = self._rows.pop(table)
        if table == "descriptors":
            self._write(table, pl.DataFrame(rows, schema=DESCRIPTORS, orient="row"))
        else:
            self._write(table, pl.DataFrame(rows, schema=_DOWNLOADS))

    def _write(self, table: str, frame: pl.DataFrame) -> None:
        self._batches += 1
        frame.write_parquet(self._folder / f"{table}-{self._batches:06}.parquet")


@dataclass(frozen=True)
class StoredListing:
    """A listing that has not been loaded."""

    #: The input that it came in.
    source: str
    header: dict[str, Any]
    path: Path
    entries: int
    is_cropped: bool

    def load(self) -> Listing:
        return Listing(relays=pl.read_parquet(self.path, glob=False), **self.header)

    def is_copy_of(self, listing: Listing) -> bool:
        own = self.load()
        rules = [(each.parameters, each.bandwidth_weights) for each in (own, listing)]
        return rules[0] == rules[1] and own.relays.equals(listing.relays.select(own.relays.columns))


def listings(folders: Iterable[Path]) -> list[StoredListing]:
    """In order of time. Of a document that several files hold, the first by name."""
    found: dict[str, list[StoredListing]] = defaultdict(list)
    for folder in _written(folders):
        for saved in json.loads((folder / _HEADERS).read_text()):
            header = saved["header"]
            if header["valid_after"]:
                header["valid_after"] = datetime.fromisoformat(header["valid_after"])
            stored = StoredListing(**saved | {"path": folder / saved["path"]})
            found[header["consensus_id"]].append(stored)
    return [item for name in sorted(found) for item in _distinct(found[name])]


def _distinct(versions: Sequence[StoredListing]) -> Iterator[StoredListing]:
    """Of the documents for one hour, the fullest keeps its name and the others are numbered."""
    kept: list[StoredListing] = []
    for item in sorted(versions, key=lambda item: (-item.entries, item.source)):
        if not any(other.is_copy_of(item.load()) for other in kept):
            kept.append(item)
            name = item.header["consensus_id"] + f"-{len(kept)}" * (len(kept) > 1)
            yield replace(item, header=item.header | {"consensus_id": name})


def descriptors(folders: Iterable[Path]) -> pl.DataFrame:
    parts = [pl.DataFrame(schema=DESCRIPTORS), *_parts(folders, "descriptors")]
    return pl.concat(parts).unique("digest", maintain_order=True)


def downloads(folders: Iterable[Path]) -> pl.DataFrame:
    """In order of time, with `timings.EVIDENCE`. One that is given twice counts once."""
    parts = [pl.DataFrame(schema=_DOWNLOADS), *_parts(folders, "downloads")]
    key = ["started_at", "client", "size_bytes"]
    by_name = pl.concat(parts).sort("source", maintain_order=True)
    distinct = by_name.unique(key, keep="first", maintain_order=True).sort(key)
    return distinct.with_columns(download_id=pl.int_range(1, pl.len() + 1))


def samples(folders: Iterable[Path]) -> pl.DataFrame:
    """Those of a file that is given twice count once."""
    parts = sorted(_parts(folders, "samples"), key=lambda part: part["source"][0])
    kept = [pl.DataFrame(schema=SAMPLES)]
    for part in parts:
        if not any(part.drop("source").equals(other.drop("source")) for other in kept):
            kept.append(part)
    return pl.concat(kept)


def rows(folders: Iterable[Path], table: str) -> pl.DataFrame:
    """Of `relay_rtts` or `download_percentiles`. One that is given twice counts once."""
    by_name = pl.concat([store.frame(table, []), *_parts(folders, table)]).sort("source")
    return by_name.unique(pl.exclude("source"), keep="first", maintain_order=True)


def _written(folders: Iterable[Path]) -> list[Path]:
    """Those that a `Writer` made, among these and within them."""
    return [path.parent for folder in folders for path in sorted(folder.rglob(_HEADERS))]


def _parts(folders: Iterable[Path], table: str) -> Iterator[pl.DataFrame]:
    for folder in _written(folders):
        for path in sorted(folder.glob(f"{table}-*.parquet")):
            yield pl.read_parquet(path, glob=False)
