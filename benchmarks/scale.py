"""The time and memory of huge captures, and of very many small ones.

    uv run python benchmarks/scale.py [streams] [workflow] [files] [joining]

It needs GNU time and 9 GB of disk. The traffic is synthetic. With no argument, all parts run.
"""

import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from statistics import median

import polars as pl
import psutil
import synthetic_traffic as traffic
from speed import FLOWFIT, Cost, measure

from flowfit.run import layout
from flowfit.run.inventory import Inventory

STREAMS = [
    ("transfers", 10**7),
    ("transfers", 10**8),
    ("long", 10**7),
    ("long", 10**8),
    ("short", 9 * 10**6),
    ("medium", 10**7),
    ("syns", 10**6),
    ("syns", 3 * 10**6),
    ("holes", 2 * 10**6),
    ("holes", 10**7),
    ("chatty", 8 * 10**6),
    ("idle", 8 * 10**6),
    ("idle", 32 * 10**6),
]
WORKFLOWS = [
    *(("long", 10**8), ("transfers", 10**7), ("short", 9 * 10**6), ("syns", 10**6)),
    *(("chatty", 2 * 10**6), ("chatty", 8 * 10**6), ("idle", 8 * 10**6)),
]
JOINED = [("long", 10**7), ("transfers", 10**7), ("medium", 10**7), ("short", 9 * 10**6)]
FILES = 10_000


def generator(shape: str, count: int) -> list[str]:
    return [sys.executable, traffic.__file__, shape, str(count)]


def cells(cost: Cost) -> str:
    return f"{cost.wall_s:.1f} s | {cost.cpu_s:.1f} s | {cost.peak_mb:,.0f} MB"


def streams(scratch: Path) -> None:
    print(
        "| Shape | Packets | Connections | CPU time | A packet | Peak memory |" + "\n|" + "---|" * 6
    )
    for shape, count in STREAMS:
        with subprocess.Popen(generator(shape, count), stdout=subprocess.PIPE) as source:
            cost = measure(*FLOWFIT, "extract", "-", "-o", scratch, stdin=source.stdout)
        row = pl.read_parquet(scratch / "captures.parquet").row(0, named=True)
        sizes = f"{shape} | {row['tcp_packets']:,} | {row['connections']:,}"
        times = f"{cost.cpu_s:.1f} s | {cost.cpu_s / row['frames'] * 1e9:,.0f} ns"
        print(f"| {sizes} | {times} | {cost.peak_mb:.0f} MB |", flush=True)


def watched(*command: str | Path) -> tuple[float, Counter[str]]:
    """Its time, and for each step the most that one job's processes held together, in MB."""
    start, peaks_mb, step = time.monotonic(), Counter[str](), "flowfit.run.steps"
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as run:
        while run.poll() is None:
            with suppress(psutil.Error):
                for job in run.children(recursive=True):
                    if step in (words := job.cmdline()):
                        held = sum(
                            each.memory_info().rss for each in (job, *job.children(recursive=True))
                        )
                        peaks_mb |= {words[words.index(step) + 3]: held // 10**6}
            time.sleep(0.05)
    assert run.returncode == 0
    return time.monotonic() - start, peaks_mb


def workflow(scratch: Path) -> None:
    """`analyze` makes the report too. A job's memory is set against what its rule declared."""
    print(
        "| Shape | Packets | `explain` | `analyze` | Largest job | Nearest to its rule's memory |"
    )
    print("|---" * 6 + "|")
    for shape, count in WORKFLOWS:
        with (capture := scratch / "large.pcap").open("wb") as file:
            subprocess.run(generator(shape, count), stdout=file, check=True)
        explain, results = measure(*FLOWFIT, "explain", capture), scratch / "results"
        wall_s, peaks_mb = watched(*FLOWFIT, "analyze", capture, "-o", results)
        log = (results / layout.WORKFLOW_LOG).read_text()
        declared_mb = dict(re.findall(r"rule (\w+):\n(?: .*\n)*? +resources:.* mem_mb=(\d+)", log))
        share, nearest = max(
            (used / int(declared_mb[step]), step) for step, used in peaks_mb.items()
        )
        ((largest, most_mb),) = peaks_mb.most_common(1)
        times = f"{explain.wall_s:.1f} s, {explain.peak_mb:,.0f} MB | {wall_s:.0f} s"
        jobs = f"`{largest}`, {most_mb:,} MB | `{nearest}`, {share:.0%}"
        print(f"| {shape} | {count:,} | {times} | {jobs} |", flush=True)
        shutil.rmtree(results)


def files(scratch: Path) -> None:
    """Each is a speed test of 1 MB with one loss, so all of the models are fitted to it."""
    (folder := scratch / "tests").mkdir()
    tests = [traffic.closed(traffic.flights(50, 20, lost)) for lost in range(1, 40)]
    print(
        f"{len(tests[0]):,} packets a file\n\n| | Clock | CPU time | Largest process |\n|"
        + "---|" * 4
    )
    steps = {f"{FILES:,} captures": range(FILES), "One more": [FILES], "No change": []}
    for title, numbers in steps.items():
        for number in numbers:
            (packets := tests[number % len(tests)])["client"] = number
            content = traffic.FILE_HEADER + traffic.encode(packets)
            (folder / f"test{number}.pcap").write_bytes(content)
        cost = measure(*FLOWFIT, "analyze", folder, "--no-report", "-o", scratch / "results")
        print(f"| {title} | {cells(cost)} |", flush=True)


def joining(scratch: Path) -> None:
    """Each step alone, after a run has planned them. Both captures have every connection."""
    titles = (
        "| Shape | Packets each | Legs | Extraction | Joining | Ratio | In CPU time | Peak memory |"
    )
    print(titles + "\n|" + "---|" * 8)
    for shape, count in JOINED:
        (folder := scratch / shape).mkdir()
        for name, more in (("near", []), ("far", ["far"])):
            with (folder / f"{name}.pcap").open("wb") as file:
                subprocess.run([*generator(shape, count), *more], stdout=file, check=True)
        results = scratch / f"{shape} results"
        measure(*FLOWFIT, "analyze", folder, "--no-report", "-o", results)
        step = (sys.executable, "-m", "flowfit.run.steps", results, scratch / "log")
        keys = list(Inventory.load(results).captures)
        runs = [
            ([measure(*step, "extract_capture", key, "False", "False", "2") for key in keys],
             measure(*step, "join_captures", "False", "2"))
            for _ in range(3)
        ]  # fmt: skip
        wall_s, cpu_s = (
            median(sum(cost[at] for cost in each) for each, _ in runs) for at in (0, 1)
        )
        own = Cost(*map(median, zip(*(cost for _, cost in runs), strict=True)))
        legs = len(pl.read_parquet(results / layout.JOINED / "legs.parquet"))
        times = (
            f"{wall_s:.1f} s | {own.wall_s:.1f} s | {own.wall_s / wall_s:.2f} |"
            f" {own.cpu_s / cpu_s:.2f}"
        )
        print(f"| {shape} | {count:,} | {legs:,} | {times} | {own.peak_mb:,.0f} MB |", flush=True)
        shutil.rmtree(folder)


if __name__ == "__main__":
    for part in (streams, workflow, files, joining):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as folder:
                part(Path(folder))
            print()
