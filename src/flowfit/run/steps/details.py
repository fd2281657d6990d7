"""The job that goes back to the inputs for what only the report needs."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from flowfit.base import files
from flowfit.run import bundles, layout

#: Each file's hash by its path, size and times, so that a file is hashed once.
KNOWN_DIGESTS = layout.INTERMEDIATE / "digests.json"


def are_current() -> bool:
    """Whether an earlier run made the details of the same inputs."""
    made = files.table_file(layout.DETAILS, "digests")
    return made.exists() and made.stat().st_mtime_ns >= layout.INVENTORY.stat().st_mtime_ns


def gather_details(largest: str, flow_ids: str, *stage_tables: str) -> None:
    import polars as pl

    from flowfit.analysis import sketches, store
    from flowfit.collectors import s3

    inventory = store.Inventory.load(map(Path, stage_tables))
    planned = (bundle for kind in bundles.load(Path()).values() for bundle in kind.values())
    found = {file.name: file for bundle in planned for file in bundle.files}
    used = inventory.read("inputs").filter(pl.col("status").is_in(["ok", "partial"]))
    paths = {name: found[name].path if name in found else Path(name) for name in used["path"]}

    @contextmanager
    def files_of(capture: str) -> Iterator[list[Path]]:
        names = used.filter(read_as=capture).sort("frames_before")["path"]
        with s3.fetched(found[name] for name in names if name in found):
            series = [paths[name] for name in names]
            yield series if all(path.is_file() for path in series) else []

    def scan(table: str) -> pl.LazyFrame:
        parts = inventory.files_of(table)
        return pl.scan_parquet(parts, glob=False) if parts else store.frame(table, []).lazy()

    flows = sketches.chosen(scan("flows"), int(largest), json.loads(flow_ids))
    segments = sketches.segments(flows, scan("events"), files_of)
    store.write(segments, files.table_file(layout.DETAILS, "segments"))
    # An object in S3 has no copy here, and is not fetched again only to be hashed.
    digests = _digests({name: path for name, path in paths.items() if path.is_file()})
    store.write(store.frame("digests", digests), files.table_file(layout.DETAILS, "digests"))


def _digests(paths: dict[str, Path]) -> Iterator[dict[str, str]]:
    known = json.loads(KNOWN_DIGESTS.read_bytes()) if KNOWN_DIGESTS.exists() else {}
    current = {}
    for name, path in paths.items():
        about = path.stat()
        version = f"{name} {about.st_size} {about.st_mtime_ns} {about.st_ctime_ns}"
        if version not in known:
            with path.open("rb") as file:
                known[version] = hashlib.file_digest(file, "sha256").hexdigest()
        current[version] = known[version]
        yield {"path": name, "sha256": known[version]}
    files.write_text(KNOWN_DIGESTS, json.dumps(current))
