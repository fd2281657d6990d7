"""The simulator's speed without captures, as a ratio to ns-2's in the same run, and its memory.

    uv run python benchmarks/simulator_speed.py

It needs ns-2 and GNU time. Neither program's start-up counts. A shared machine's speed changes from
one second to the next, so the two take turns in many runs of about half a second.
"""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from speed import measure

from flowfit.collectors.scenario import Scenario
from flowfit.collectors.simulator import simulate

PAIRS = 21
#: Simulated seconds. ns-2's short run measures its start-up.
FLOWFIT_S, NS2_S, NS2_SHORT_S = 300, 60, 2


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


def scenario(dumbbell: Dumbbell, duration_s: int) -> dict[str, Any]:
    flows, rate_bps, queue_packets, sack = dumbbell
    path = [
        {"link": {"rate_bps": rate_bps, "delay_s": 0.01, "queue_packets": queue_packets}},
        {"link": {"rate_bps": 1e9, "delay_s": 0.005}},
    ]
    senders = {"profile": "classic", "sack": sack, "count": flows, "start_gap_s": 1 / flows}
    senders |= {"access_rate_bps": 1e9, "access_delay_s": 0.005, "min_rto_s": 0.2}
    return {"duration_s": duration_s, "forward": path, "reverse": path[::-1], "flows": [senders]}


def flowfit_packets_per_s(dumbbell: Dumbbell) -> float:
    started_s = time.process_time()
    transfers = simulate(Scenario.of(scenario(dumbbell, FLOWFIT_S))).transfers
    return float(transfers["sent_packets"].sum()) / (time.process_time() - started_s)


def ns2_packets_per_s(dumbbell: Dumbbell, scheduler: str) -> float:
    def work(duration_s: int) -> tuple[int, float]:
        settings = (*dumbbell[:3], duration_s, "Sack1" if dumbbell.sack else "Reno", scheduler)
        script = Path(__file__).with_name("ns2") / "dumbbell.tcl"
        command = ["time", "--format", "%U %S", "ns", *map(str, (script, *settings))]
        done = subprocess.run(command, check=True, capture_output=True, text=True)
        return int(done.stdout.split()[-1]), sum(map(float, done.stderr.split()[-2:]))

    (few, short_s), (many, long_s) = work(NS2_SHORT_S), work(NS2_S)
    return (many - few) / (long_s - short_s)


def packets_and_peak_mb(dumbbell: Dumbbell, duration_s: int, keep: str) -> tuple[int, float]:
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "dumbbell.yaml")
        file.write_text(json.dumps(scenario(dumbbell, duration_s)))
        command = (sys.executable, "-m", "flowfit", "simulate", file, "-o", scratch, "--keep", keep)
        cost = measure(*command)
        transfers = json.loads(Path(scratch, "truth.json").read_text())["transfers"]
    return sum(row["sent_packets"] for row in transfers), cost.peak_mb


def main() -> None:
    if not (shutil.which("ns") and shutil.which("time")):
        sys.exit("this benchmark needs ns-2 and GNU time")
    print("| Flows | Recovery | flowfit, packets/s | ns-2 | Ratio (range) |\n|---|---|---|---|---|")
    for dumbbell in DUMBBELLS:
        peer = partial(ns2_packets_per_s, dumbbell)
        scheduler = max(("Heap", "Calendar") * 3, key=peer)
        pairs = [(flowfit_packets_per_s(dumbbell), peer(scheduler)) for _ in range(PAIRS)]
        ours, theirs = (statistics.median(side) for side in zip(*pairs, strict=True))
        ratios = [mine / peer for mine, peer in pairs]
        spread = f"{statistics.median(ratios):.1f} ({min(ratios):.1f} to {max(ratios):.1f})"
        recovery = "SACK" if dumbbell.sack else "Reno"
        print(f"| {dumbbell.flows} | {recovery} | {ours:,.0f} | {theirs:,.0f} | {spread} |")

    print("\n| Flows | Kept | Simulated time | Data packets | Peak memory |\n|---|---|---|---|---|")
    many = Dumbbell(1000, 1_000_000_000, 3000, sack=True)
    for keep, durations in (("summaries", (20, 200)), ("captures", (3, 30))):
        for duration_s in durations:
            packets, peak_mb = packets_and_peak_mb(many, duration_s, keep)
            print(f"| {many.flows:,} | {keep} | {duration_s} s | {packets:,} | {peak_mb:.0f} MB |")


if __name__ == "__main__":
    main()
