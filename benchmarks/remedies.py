"""The goodput that a remedy is predicted to bring, against what it brings on the real kernel.

    uv run python benchmarks/remedies.py FOLDER [SEED]

It records 24 scenarios, drawn at random, in FOLDER. From the first capture alone it predicts each
one's goodput after a remedy, and then records it with that remedy. That takes four minutes.
"""

import copy
import random
import sys
from pathlib import Path
from statistics import median
from typing import Any

from kernel_runs import between, dumbbell, record_all, truth_of

from flowfit.analysis import findings
from flowfit.analysis.diagnosis.remedy_rows import LEAST_SPEEDUP

REMEDIES = ("remove_loss", "enlarge_window", "shape", "halve_rtt", "raise_dupthresh", "shorten_mix")
PAIRS_EACH = 4
DURATION_S = 20

Scenario = dict[str, Any]


def before(remedy: str, number: int, rng: random.Random) -> Scenario:
    rtt_s, rate_bps = between(rng, 0.02, 0.1), between(rng, 8e6, 25e6)
    pipe_bytes = rate_bps * rtt_s / 8
    flow: dict[str, Any] = {"tcp": ("cubic", "reno")[number % 2]}
    faults: list[dict[str, Any]] = []
    if remedy == "enlarge_window" or (remedy, number) == ("halve_rtt", 3):
        flow["receive_window_bytes"] = round(max(10_000, pipe_bytes * rng.uniform(0.2, 0.6)))
    elif remedy in ("remove_loss", "halve_rtt"):
        faults.append({"loss": {"p": between(rng, 0.005, 0.03)}})
    elif remedy == "shape":
        policed_bps = rate_bps * rng.uniform(0.1, 0.4)
        burst = max(8000, round(policed_bps / 8 * between(rng, 0.02, 0.2)))
        faults.append({"policer": {"rate_bps": policed_bps, "burst_bytes": burst}})
    else:
        faults.append({"mix": {"mean_delay_s": rtt_s * rng.uniform(0.06, 0.2)}})
        flow = {"tcp": "reno", "sack": False, "timestamps": False, "dupthresh": 3, "mss": 700}
    return dumbbell(rate_bps, rtt_s, rng.uniform(1, 2), *faults, duration_s=DURATION_S, **flow)


def after(scenario: Scenario, remedy: dict[str, Any]) -> Scenario:
    changed = copy.deepcopy(scenario)
    forward, flow = changed["forward"], changed["flows"][0]
    match remedy["remedy"]:
        case "remove_loss":
            forward.pop()
        case "enlarge_window":
            flow["receive_window_bytes"] = round(remedy["value"] or 4_000_000)
        case "shape":
            forward[-1] = {"shaper": forward[-1]["policer"] | {"queue_packets": 100}}
        case "halve_rtt":
            forward[0]["link"]["delay_s"] /= 2
        case "raise_dupthresh":
            flow["dupthresh"] = round(remedy["value"])
        case "shorten_mix":
            forward[-1]["mix"]["mean_delay_s"] /= 2
    return changed


def main(folder: Path, seed: int) -> None:
    rng = random.Random(seed)
    cases = [(remedy, number) for remedy in REMEDIES for number in range(PAIRS_EACH)]
    firsts = {f"{seed}-{name}-{number}": before(name, number, rng) for name, number in cases}
    record_all(firsts, folder)
    predicted = {}
    for run, (name, number) in zip(firsts, cases, strict=True):
        capture = folder / run / ("sender.pcap", "receiver.pcap")[number // 2]
        tables = findings.examine_capture(capture, 100_000).tables
        offered = tables["remedies"].filter(remedy=name).to_dicts()
        if not offered and name == "shape":
            # It is left out where it is expected to bring under 5%, and that is a prediction too.
            now = max(tables["flows"]["goodput_bps"].drop_nulls())
            same = dict.fromkeys(("measured_bps", "predicted_bps", "ci_low_bps"), now)
            offered = [same | {"remedy": name, "bound": None, "ci_high_bps": LEAST_SPEEDUP * now}]
        predicted[run] = offered
    seconds = {
        f"{run}-after": after(firsts[run], rows[0]) for run, rows in predicted.items() if rows
    }
    record_all(seconds, folder)

    errors: dict[str, list[float]] = {name: [] for name in REMEDIES}
    covered = 0
    for (run, rows), (name, _) in zip(predicted.items(), cases, strict=True):
        if not rows:
            print(f"{run}: the remedy was not offered")
            errors[name].append(float("inf"))
            continue
        true_bps = truth_of(folder / f"{run}-after")["transfers"][0]["goodput_bps"]
        row = rows[0]
        errors[name].append(abs(row["predicted_bps"] / true_bps - 1))
        covered += row["ci_low_bps"] <= true_bps <= (row["ci_high_bps"] or true_bps)
        rates = (row["measured_bps"], row["predicted_bps"], true_bps)
        print(
            run, "before {:.3g}, predicted {:.3g}, after {:.3g}".format(*rates), row["bound"] or ""
        )
    errors["all"] = [error for name in REMEDIES for error in errors[name]]
    print("\n| Remedy | Pairs | Median error | Largest |\n|---|---|---|---|")
    for name, each in errors.items():
        print(f"| `{name}` | {len(each)} | {median(each):.1%} | {max(each):.1%} |")
    spoiled = sum(bool(truth_of(folder / run)["health"]["spoiled"]) for run in firsts | seconds)
    print(f"\n{covered} of {len(cases)} intervals hold the result. {spoiled} runs are spoiled.")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 1)
