"""How often the limit and the congestion control are named rightly, on the real kernel.

    uv run python benchmarks/diagnosis.py FOLDER [SEED]

It records 60 scenarios, drawn at random, in FOLDER. That takes three minutes, once for each seed.
"""

import random
import sys
from collections import defaultdict
from pathlib import Path
from statistics import fmean, median
from typing import Any

from kernel_runs import between, dumbbell, record_all, truth_of

#: The runs of each limit.
RUNS = {
    "policer": 15,
    "slow_start": 12,
    "bottleneck": 9,
    "loss": 8,
    "reordering": 4,
    "receiver_window": 6,
    "application": 6,
}
ALGORITHMS = ("cubic", "reno", "bbr")


def draw(limit: str, number: int, rng: random.Random) -> dict[str, Any]:
    rtt_s, rate_bps = between(rng, 0.015, 0.12), between(rng, 8e6, 30e6)
    pipe_bytes, pipes = rate_bps * rtt_s / 8, rng.uniform(0.5, 2)
    flow: dict[str, Any] = {
        "tcp": ALGORITHMS[number % (2 if limit in ("loss", "reordering") else 3)]
    }
    flow["timestamps"] = rng.random() < 0.8
    faults = []
    match limit:
        case "policer":
            policed_bps = rate_bps * rng.uniform(0.08, 0.4)
            burst = max(8000, round(policed_bps / 8 * between(rng, 0.03, 1)))
            faults.append({"policer": {"rate_bps": policed_bps, "burst_bytes": burst}})
        case "slow_start":
            rate_bps *= 4
            flow["size_bytes"] = round(between(rng, 40_000, max(60_000, 4 * pipe_bytes)))
        case "bottleneck":
            rate_bps /= 2
        case "loss":
            # Reno's mean window is then a fifth to a half of the pipe.
            window = max(5, pipe_bytes / 1500 * rng.uniform(0.2, 0.5))
            rate_bps = max(rate_bps, 2 * window * 12_000 / rtt_s)
            faults.append({"loss": {"p": max(0.002, 1.5 / window**2)}})
        case "reordering":
            faults.append({"mix": {"mean_delay_s": rtt_s * rng.uniform(0.05, 0.2)}})
            flow |= {"sack": False, "timestamps": False}
        case "receiver_window":
            flow["receive_window_bytes"] = round(pipe_bytes * rng.uniform(0.2, 0.6))
        case "application":
            flow["rate_bps"] = rate_bps * rng.uniform(0.05, 0.5)
    return dumbbell(rate_bps, rtt_s, pipes, *faults, **flow)


def scenarios_of(seed: int) -> dict[str, dict[str, Any]]:
    rng = random.Random(seed)
    return {
        f"{seed}-{limit}-{number}": draw(limit, number, rng)
        for limit, count in RUNS.items()
        for number in range(count)
    }


def main(folder: Path, seed: int) -> None:
    from flowfit.analysis import findings

    scenarios = scenarios_of(seed)
    record_all(scenarios, folder)
    right: dict[tuple[str, str], list[bool]] = defaultdict(list)
    errors: dict[str, list[float]] = defaultdict(list)
    for name, scenario in scenarios.items():
        limit, truth = name.split("-")[1], truth_of(folder / name)
        for end in ("sender", "receiver"):
            found = findings.examine_capture(folder / name / f"{end}.pcap")
            flow = found.profiles.filter(src_port=truth["transfers"][0]["src_port"])
            row = flow.row(0, named=True)
            right[limit, end].append(row["limited_by"] == limit)
            if row["limited_by"] != limit:
                print(f"{name} at the {end}: {row['limited_by']}")
            if limit in ("bottleneck", "loss"):
                tcp = scenario["flows"][0]["tcp"]
                right["congestion control", end].append(row["congestion_control"] == tcp)
            if limit == row["limited_by"] == "policer":
                policer, share = scenario["forward"][1]["policer"], row["mss"] / 1500
                errors["rate"].append(abs(row["token_bps"] / share / policer["rate_bps"] - 1))
                errors["burst"].append(abs(row["burst_bytes"] / share / policer["burst_bytes"] - 1))
    print("\n| | Runs | Right at the sender | At the receiver |\n|---|---|---|---|")
    for what in (*RUNS, "congestion control"):
        shares = (f"{fmean(right[what, end]):.0%}" for end in ("sender", "receiver"))
        print(f"| {what} | {len(right[what, 'sender'])} | {' | '.join(shares)} |")
    print("\nPolicers' median error:", *(f"{k} {median(v):.1%}" for k, v in errors.items()))
    spoiled = sum(bool(truth_of(folder / name)["health"]["spoiled"]) for name in scenarios)
    print(f"{spoiled} of {len(scenarios)} runs are flagged as spoiled by a busy machine")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 1)
