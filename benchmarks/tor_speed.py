"""Reading a consensus, as a ratio to stem in the same run, and the cost of a whole year.

    uv run python benchmarks/tor_speed.py [CONSENSUS...]

Without files, it reads made-up ones of full size. The year needs GNU time and 15 GB of disk.
"""

import io
import lzma
import shutil
import statistics
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import stem.descriptor
from speed import measure
from tor_documents import RELAYS, consensuses

from flowfit.analysis.tor import reading
from flowfit.analysis.tor.listing import Listing
from flowfit.collectors.decompressed import Decompressed

PAIRS, MONTHS, HOURS = 9, 12, 730
#: Like CollecTor's, its window reaches back to the consensus before, but it packs faster.
FILTERS = [{"id": lzma.FILTER_LZMA2, "preset": 1, "dict_size": 8 << 20}]


def ours(path: Path) -> int:
    (listing,) = reading.Contents(path)
    assert isinstance(listing, Listing), listing
    return int(listing.relays["consensus_weight"].sum())


def theirs(path: Path) -> int:
    """stem parses a field when it is asked for it, so this asks for fewer than flowfit reads."""
    flavour = "microdesc-" * (b"version 3 microdesc" in path.read_bytes()[:4096])
    entries = stem.descriptor.parse_file(str(path), f"network-status-{flavour}consensus-3 1.0")
    return sum(entry.bandwidth or 0 for entry in entries if entry.fingerprint and entry.flags)


def compare(name: str, path: Path) -> None:
    def cpu_s(read: Callable[[Path], int]) -> float:
        start = time.process_time()
        read(path)
        return time.process_time() - start

    assert ours(path) == theirs(path)
    pairs = [(cpu_s(ours), cpu_s(theirs)) for _ in range(PAIRS)]
    own, peer = (1000 * statistics.median(side) for side in zip(*pairs, strict=True))
    ratios = [slow / fast for fast, slow in pairs]
    spread = f"{statistics.median(ratios):.1f} ({min(ratios):.1f} to {max(ratios):.1f})"
    print(f"| {name} | {own:.1f} | {peer:.0f} | {spread} |", flush=True)


def write_month(folder: Path, month: int) -> None:
    path = folder / f"{month:02}.tar.xz"
    with lzma.open(path, "wb", filters=FILTERS) as file, tarfile.open(None, "w|", file) as archive:
        for hour, content in enumerate(consensuses(HOURS, first_hour=month * HOURS)):
            entry = tarfile.TarInfo(f"consensuses/{hour:03}-consensus")
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))


def main(paths: list[Path]) -> None:
    given = {path.name: Decompressed(path).readall() for path in paths}
    made = {name: next(consensuses(1, flavour=name)) for name in ("ns", "microdesc") if not given}
    with tempfile.TemporaryDirectory() as scratch:
        print("| | flowfit, ms of CPU | stem | stem over flowfit (range) |\n|---|---|---|---|")
        for name, content in (given or made).items():
            Path(scratch, "consensus").write_bytes(content)
            compare(name, Path(scratch, "consensus"))
        if made and shutil.which("time"):
            (year := Path(scratch, "year")).mkdir()
            with ProcessPoolExecutor() as pool:
                list(pool.map(partial(write_month, year), range(MONTHS)))
            results = Path(scratch, "results")
            cost = measure(
                sys.executable, "-m", "flowfit", "analyze", year, "-o", results, "--no-report"
            )
            print(
                f"\n{MONTHS * HOURS:,} consensuses of {RELAYS:,} relays: {cost.wall_s:.0f} s, "
                f"{cost.cpu_s:.0f} s of CPU, and {cost.peak_mb:,.0f} MB in the largest process"
            )


if __name__ == "__main__":
    main([Path(argument) for argument in sys.argv[1:]])
