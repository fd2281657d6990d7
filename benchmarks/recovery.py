"""How well the fits recover what the simulator was given, in scenarios drawn at random.

    uv run python benchmarks/recovery.py [SEED [SCENARIOS]]

A third each have a mix, an AIMD sender on a full link, and a loss process. The analysis gets one
capture of each, from the sender and the receiver by turns.
"""

import random
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import fmean, median
from typing import Any

import polars as pl
from kernel_runs import between, dumbbell

from flowfit import _engine
from flowfit.analysis import findings
from flowfit.analysis.measured import Measured
from flowfit.base import files
from flowfit.collectors import simulator
from flowfit.collectors.scenario import Scenario

MANY_EPISODES = 100

#: A scenario, and the true value of each model's parameters.
Case = tuple[dict[str, Any], dict[tuple[str, str], Any]]


def mix(rng: random.Random) -> Case:
    rtt_s = between(rng, 0.01, 0.3)
    kind, key = rng.choice([("stop_and_go", "mean_delay_s")] * 3 + [("timed", "interval_s")])
    delay_s = rtt_s * between(rng, 0.03, 0.25)
    flows: list[dict[str, Any]] = [{"profile": "classic"}, {"profile": "classic", "sack": True}, {}]
    flow = rng.choice(flows)
    rate_bps, element = (
        between(rng, 30, 100) * 12_000 / rtt_s,
        {"mix": {"kind": kind, key: delay_s}},
    )
    rounds = 600 if flow else 100
    scenario = dumbbell(rate_bps, rtt_s, 1, element, duration_s=rounds * rtt_s, **flow)
    return scenario, {("mix", key): delay_s}


def aimd(rng: random.Random) -> Case:
    rtt_s, pipe, pipes = between(rng, 0.01, 0.3), between(rng, 20, 80), rng.uniform(0.4, 1.5)
    alpha, beta = between(rng, 0.5, 5), rng.uniform(0.4, 0.9)
    flow = {"tcp": "aimd", "alpha": alpha, "beta": beta, "delayed_acks": rng.random() < 0.5}
    rate_bps = pipe * 12_000 / rtt_s
    scenario = dumbbell(rate_bps, rtt_s, pipes, duration_s=400 * rtt_s, **flow)
    return scenario, {
        ("aimd", "alpha"): alpha,
        ("aimd", "beta"): beta,
        ("bottleneck", "rate_bps"): rate_bps * 1448 / 1500,
        ("bottleneck", "buffer_segments"): scenario["forward"][0]["link"]["queue_packets"],
    }


def loss(rng: random.Random) -> Case:
    rtt_s, p = between(rng, 0.02, 0.3), between(rng, 0.003, 0.03)
    kind = rng.choice(["bernoulli", "correlated", "drop_tail"])
    q = {"bernoulli": p, "correlated": rng.uniform(0.25, 0.7), "drop_tail": 1}[kind]
    element = {"loss": {"kind": kind, "p": p} | ({"q": q} if kind == "correlated" else {})}
    flow = rng.choice([{"profile": "classic"}, {"tcp": "reno"}, {}])
    size_bytes = round(between(rng, 80, 250) / p) * 1448
    scenario = dumbbell(1e9, rtt_s, 1, element, duration_s=1e5, size_bytes=size_bytes, **flow)
    return scenario, {("loss", "kind"): kind, ("loss", "p"): p, ("loss", "q"): q}


def fit(cases: list[Case], seed: int, scratch: Path) -> pl.DataFrame:
    """The table `fits`, with each case's number for `capture`, and `loss_episodes`."""
    for number, (scenario, _) in enumerate(cases):
        run, tables = simulator.Run(Scenario.of(scenario), seed + number), scratch / str(number)
        tables.mkdir()
        simulator.write_tables([run], scratch, "captures")
        capture = scratch / ("sender.pcap", "receiver.pcap")[number % 2]
        _engine.extract([(str(number), capture)], tables, False, False, lambda _: None)
    folders = [scratch / str(number) for number in range(len(cases))]
    measured = Measured.read(lambda name: [files.table_file(f, name) for f in folders])
    tables_found = findings.examine(measured, findings.Depth(100_000)).tables
    flows = tables_found["flows"].select("flow_id", "capture", "loss_episodes")
    return tables_found["fits"].join(flows, on="flow_id")


def draw(seed: int, count: int) -> list[Case]:
    rng = random.Random(seed)
    return [(mix, aimd, loss)[number % 3](rng) for number in range(count)]


def score(cases: list[Case], fits: pl.DataFrame) -> tuple[dict[str, dict[str, Any]], list[bool]]:
    """Each parameter's errors and coverage, and whether each loss model was picked rightly."""
    found = {(int(r["capture"]), r["model"], r["parameter"]): r for r in fits.iter_rows(named=True)}
    scores: dict[str, dict[str, Any]] = defaultdict(lambda: {"errors": [], "covered": []})
    picked = []
    for number, (_, truths) in enumerate(cases):
        for (model, name), true in truths.items():
            row = found.get((number, model, name), defaultdict(lambda: None))
            if name == "kind":
                enough = (row["loss_episodes"] or 0) >= MANY_EPISODES
                picked += [row["choice"] == true] if enough else []
                continue
            error = float("inf") if row["estimate"] is None else abs(row["estimate"] - true)
            scores[name]["errors"].append(error if name in ("beta", "q") else error / true)
            if row["ci_low"] is not None:
                scores[name]["covered"].append(row["ci_low"] <= true <= row["ci_high"])
    return scores, picked


def main(seed: int = 1, count: int = 300) -> None:
    cases = draw(seed, count)
    with tempfile.TemporaryDirectory() as scratch:
        scores, picked = score(cases, fit(cases, seed, Path(scratch)))
    print("| Parameter | Scenarios | No estimate | Median error | Intervals that cover |")
    print("|---|---|---|---|---|")
    for name, each in sorted(scores.items()):
        errors, error = each["errors"], median(each["errors"])
        shown = f"{error:.3f}" if name in ("beta", "q") else f"{error:.1%}"
        cells = (len(errors), errors.count(float("inf")), shown, f"{fmean(each['covered']):.0%}")
        print(f"| `{name}` | {' | '.join(map(str, cells))} |")
    covered = [hit for each in scores.values() for hit in each["covered"]]
    print(f"\nAll {len(covered)} intervals: {fmean(covered):.1%} cover the truth.")
    print(f"The loss model is right in {fmean(picked):.1%} of {len(picked)} with many episodes.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
