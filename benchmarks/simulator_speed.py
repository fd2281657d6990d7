"""The simulator's speed without captures, as a ratio to ns-2's in the same run, and its memory.

    uv run python benchmarks/simulator_speed.py

It needs ns-2 and GNU time. Each program is timed as a whole process, at two lengths of simulated
time, and the difference leaves out its start-up.
"""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from speed import measure

PAIRS = 3
SHORT_S = 2


class Dumbbell(NamedTuple):
    flows: int
    rate_bps: int
    queue_packets: int
    sack: bool


DUMBBELLS = [
    Dumbbell(2, 100_000_000, 300, sack=False),
    Dumbbell(10, 100_000_000, 300, sack=False),
    Dumbbell(10, 100_000_000, 300, sack=True),
    Dumbbell(100, 100_000_000, 300, sack=True),
]


class Work(NamedTuple):
    packets: int
    cpu_s: float
    peak_mb: float


def flowfit(dumbbell: Dumbbell, duration_s: int, keep: str = "summaries") -> Work:
    flows, rate_bps, queue_packets, sack = dumbbell
    path = [
        {"link": {"rate_bps": rate_bps, "delay_s": 0.01, "queue_packets": queue_packets}},
        {"link": {"rate_bps": 1e9, "delay_s": 0.005}},
    ]
    senders = {"profile": "classic", "sack": sack, "count": flows, "start_gap_s": 1 / flows}
    senders |= {"access_rate_bps": 1e9, "access_delay_s": 0.005, "min_rto_s": 0.2}
    scenario = {
        "duration_s": duration_s,
        "forward": path,
        "reverse": path[::-1],
        "flows": [senders],
    }
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "dumbbell.yaml")
        file.write_text(json.dumps(scenario))
        command = (sys.executable, "-m", "flowfit", "simulate", file, "-o", scratch, "--keep", keep)
        cost = measure(*command)
        transfers = json.loads(Path(scratch, "truth.json").read_text())["transfers"]
    return Work(sum(row["sent_packets"] for row in transfers), cost.cpu_s, cost.peak_mb)


def ns2(dumbbell: Dumbbell, scheduler: str, duration_s: int) -> Work:
    settings = (*dumbbell[:3], duration_s, "Sack1" if dumbbell.sack else "Reno", scheduler)
    command = ["ns", str(Path(__file__).with_name("ns2") / "dumbbell.tcl"), *map(str, settings)]
    done = subprocess.run(
        ["time", "--format", "%U %S %M", *command], check=True, capture_output=True, text=True
    )
    user_s, system_s, peak_kb = map(float, done.stderr.split()[-3:])
    return Work(int(done.stdout.split()[-1]), user_s + system_s, peak_kb / 1024)


def packets_per_s(program: Callable[[int], Work], long_s: int) -> float:
    short, long = program(SHORT_S), program(long_s)
    return (long.packets - short.packets) / (long.cpu_s - short.cpu_s)


def main() -> None:
    if not (shutil.which("ns") and shutil.which("time")):
        sys.exit("this benchmark needs ns-2 and GNU time")
    print("| Flows | Recovery | flowfit, packets/s | ns-2 | Ratio (range) |\n|---|---|---|---|---|")
    for dumbbell in DUMBBELLS:
        peers = [partial(ns2, dumbbell, scheduler) for scheduler in ("Heap", "Calendar")]
        pairs = [
            (
                packets_per_s(partial(flowfit, dumbbell), 1000),
                max(packets_per_s(peer, 50) for peer in peers),
            )
            for _ in range(PAIRS)
        ]
        ours, theirs = (statistics.median(side) for side in zip(*pairs, strict=True))
        ratios = [mine / peer for mine, peer in pairs]
        spread = f"{statistics.median(ratios):.1f} ({min(ratios):.1f} to {max(ratios):.1f})"
        recovery = "SACK" if dumbbell.sack else "Reno"
        print(f"| {dumbbell.flows} | {recovery} | {ours:,.0f} | {theirs:,.0f} | {spread} |")

    print("\n| Flows | Kept | Simulated time | Data packets | Peak memory |\n|---|---|---|---|---|")
    many = Dumbbell(1000, 1_000_000_000, 3000, sack=True)
    for keep, durations in (("summaries", (20, 200)), ("captures", (3, 30))):
        for duration_s in durations:
            packets, _, peak_mb = flowfit(many, duration_s, keep)
            print(f"| {many.flows:,} | {keep} | {duration_s} s | {packets:,} | {peak_mb:.0f} MB |")


if __name__ == "__main__":
    main()
