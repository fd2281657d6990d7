"""What rate the lab's middlebox carries, and how late it is.

    uv run python benchmarks/lab_speed.py

Run it on a quiet machine, or under `chrt -f 1`. Each run writes its captures.
"""

import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

from flowfit.base import units
from flowfit.collectors.lab import recording
from flowfit.collectors.scenario import Scenario
from flowfit.collectors.simulator import Run

RUNS = 3
#: IP bytes for each byte of payload, at an MTU of 1500 with timestamps.
OVERHEAD = 1500 / 1448


def postack(rate_bps: float) -> dict[str, Any]:
    return {
        "forward": [
            {"gateway": {"rate_bps": rate_bps, "scheme": "postack_drr"}},
            {"link": {"delay_s": 0.005}},
        ],
        "flows": [{"count": 20, "receive_window_bytes": 262_144, "start_gap_s": 0.01}],
    }


CASES: dict[str, dict[str, Any]] = {
    "20 Mbit/s link": {"forward": [{"link": {"rate_bps": 2e7, "delay_s": 0.02}}]},
    "750 Mbit/s of scalable PostACK": postack(7.5e8),
    "The same at 10 Gbit/s": postack(1e10),
}


def measure(keys: dict[str, Any], seed: int) -> list[float]:
    scenario = Scenario.of({"duration_s": 4, "warmup_s": 1, **keys})
    with tempfile.TemporaryDirectory() as scratch:
        made = recording.record(Run(scenario, seed), Path(scratch))
    return [
        float(made.transfers["goodput_bps"].sum()) * OVERHEAD / 1e6,
        100 * made.health["busy_share"],
        *(1e3 * made.health[f"lateness_{name}_s"] for name in ("median", "p99", "max")),
    ]


def bare_timer_p99_ms() -> float:
    """The lateness of a loop that only sleeps, which no middlebox on this machine can beat much."""
    late = []
    for _ in range(4000):
        due = time.perf_counter() + 0.0005
        time.sleep(0.0005)
        late.append(1e3 * (time.perf_counter() - due))
    return statistics.quantiles(late, n=100)[-1]


def main() -> None:
    print(f"The median of {RUNS} runs, with their range\n")
    print(
        "| | IP Mbit/s | Busy, % | Lateness: median, ms | 99%, ms | Worst, ms |"
        + "\n|"
        + "---|" * 6
    )
    for name, keys in CASES.items():
        columns = zip(*(measure(keys, seed) for seed in range(RUNS)), strict=True)
        cells = (
            f"{units.rounded(statistics.median(each))} "
            f"({units.rounded(min(each))} to {units.rounded(max(each))})"
            for each in columns
        )
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    print(
        f"\nA loop that only sleeps is late by {bare_timer_p99_ms():.3f} ms at the 99th percentile."
    )


if __name__ == "__main__":
    main()
