"""Goes back to the inputs for what only the report needs: some flows' packets, and hashes.

A file that has changed since the run was planned gives neither, since they would not belong to
the numbers that were extracted.
"""

import json
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import polars as pl

from flowfit.analysis import sketches, store
from flowfit.analysis.database import catalog
from flowfit.base import files, keys, results
from flowfit.collectors import s3
from flowfit.collectors.files import Found, Stored
from flowfit.collectors.members import members_of
from flowfit.reports import attention
from flowfit.run import layout
from flowfit.run.inventory import Inventory


def main(slowest: str, flow_ids: str) -> None:
    inventory = Inventory.load()
    tables, found = inventory.tables(), {file.name: file for file in inventory.read_files()}
    used = tables.read("inputs").filter(pl.col("status").is_in(["ok", "partial"]))
    read_again: dict[str, list[Found]] = {}
    members: dict[str, dict[str, Found]] = {}

    def holder(name: str) -> Found:
        """The input of this name, or the archive that has such a member."""
        while name not in found and "/" in name:
            name = name.rpartition("/")[0]
        return found[name]

    @contextmanager
    def files_of(capture: str) -> Iterator[list[Stored]]:
        names = used.filter(read_as=capture).sort("frames_before")["path"]
        series = read_again[capture] = list(map(holder, names))
        if (archive := series[0]).kind != "capture_archive":
            with s3.fetched(series) as are_same:
                is_usable = are_same and not any(file.has_changed() for file in series)
                yield [file.path for file in series] if is_usable else []
            return
        # An archive is fetched and listed once, however many of its captures are drawn.
        if archive.name not in members:
            is_usable = copies.enter_context(s3.fetched([archive])) and not archive.has_changed()
            members[archive.name] = {m.name: m for m in members_of(archive)} if is_usable else {}
        listed = members[archive.name]
        yield [listed[name].stored for name in names if name in listed]

    # An object in S3 has no copy here, and is not fetched again only to be hashed.
    at_hand = [(name, file) for name in used["path"] if not (file := holder(name)).url]
    with ThreadPoolExecutor(1) as meanwhile, ExitStack() as copies:
        digests = meanwhile.submit(list, _digests(at_hand))
        wanted = [*json.loads(flow_ids), *_worth_a_page(tables, int(slowest))]
        flows = sketches.chosen(tables.scan("flows"), tables.scan("time_spent"), wanted)
        unsorted = set(tables.read("captures").filter("sorted_by_time")["capture"])
        segments = sketches.segments(flows, tables.scan("events"), files_of, unsorted)
    changed = {name for name, series in read_again.items() if any(f.has_changed() for f in series)}
    whole = [flow["flow_id"] for flow in flows if flow["capture"] not in changed]
    segments = segments.filter(pl.col("flow_id").is_in(whole))
    store.write(segments, files.table_file(layout.DETAILS, "segments"))
    store.write(
        store.frame("digests", digests.result()), files.table_file(layout.DETAILS, "digests")
    )


def _worth_a_page(tables: store.Tables, slowest: int) -> list[int]:
    """The database is not built yet, so the report's query runs on the columns that it needs."""
    needed = {
        "inputs": tables.read("inputs").lazy(),
        "flows": tables.scan("flows").select(
            "flow_id", "connection_id", "capture", "unique_bytes", "is_primary", "root_cause"
        ),
        "time_spent": tables.scan("time_spent").select("connection_id", "cause", "duration_s"),
    }
    with (
        files.scratch_beside(layout.DETAILS) as scratch,
        catalog.empty_database(with_comments=False) as database,
    ):
        results.keep_to_a_jobs_share(database, scratch)
        catalog.pour(database, needed, scratch)
        return [each for (each,) in database.execute(attention.FLOW_IDS, [slowest]).fetchall()]


def _digests(inputs: Iterable[tuple[str, Found]]) -> Iterator[dict[str, str]]:
    """Each name gets the hash of the file beside it, which for a member is its archive."""
    known = json.loads(layout.KNOWN_DIGESTS.read_bytes()) if layout.KNOWN_DIGESTS.exists() else {}
    current = {}
    for name, file in inputs:
        with suppress(FileNotFoundError):
            digest = known[file.key] = known.get(file.key) or keys.sha256(file.path)
            if not file.has_changed():
                current[file.key] = digest
                yield {"path": name, "sha256": digest}
    files.write_text(layout.KNOWN_DIGESTS, json.dumps(current))
