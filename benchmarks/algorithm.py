"""How often each congestion control is named rightly, in scenarios drawn at random.

    uv run python benchmarks/algorithm.py [SEED [SCENARIOS]] [--train]

With --train it first rewrites analysis/fitting/algorithm.json from scenarios of another seed, which
takes 10 to 15 minutes.
"""

import argparse
import random
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import polars as pl
from kernel_runs import between, dumbbell
from polars import col

from flowfit import _engine
from flowfit.analysis.fitting import algorithm, history, sender
from flowfit.analysis.measured import FLOW, Measured
from flowfit.base import files
from flowfit.collectors import simulator
from flowfit.collectors.scenario import Scenario

Keys = dict[str, Any]
Step = Callable[[pl.DataFrame, pl.DataFrame, pl.DataFrame], pl.DataFrame]
#: The senders take turns. `aimd` is a tampered Reno.
SENDERS = ("cubic", "reno", "bbr", "aimd", "cubic", "reno", "bbr", "vegas", "cubic", "reno")
POINTS = ("sender", "middle", "receiver")
#: It shares no factor with the number of senders, so each gets its turn.
FULL_LINK_EVERY = 7
PACKET_BITS = 12_000
SCENARIOS_AT_ONCE = 100
TRAINING_SEED, TRAINING_SCENARIOS = 300, 17_500
TELLING_EPISODES = 4
IS_TELLING = col("loss_episodes") >= TELLING_EPISODES
TRUE_NAME = col("tcp").replace({"aimd": "other", "vegas": "other"})


def some(rng: random.Random, *options: tuple[float, Keys]) -> list[Keys]:
    """Each option with its own probability."""
    return [keys for probability, keys in options if rng.random() < probability]


def merged(parts: list[Keys]) -> Keys:
    return {key: value for part in parts for key, value in part.items()}


def draw_host(rng: random.Random, tcp: str) -> Keys:
    offloads, profile = rng.random() < 0.6, rng.choices(["kernel", "linux"], [3, 1])[0]
    host = {"tcp": tcp, "profile": profile, "tso": offloads, "gro": offloads}
    old_stack = {"initial_window_segments": 3, "dupthresh": 3, "prr": rng.random() < 0.5}
    host |= merged(
        some(
            rng,
            (0.07, {"sack": False}),
            (0.27, {"timestamps": False}),
            (0.1, {"sack": False, "timestamps": False}),
            (0.15, {"send_jitter_s": between(rng, 2e-5, 5e-4)}),
            (0.15, {"pacing": True}),
            (0.15, {"ecn": True}),
            (0.2, {"delayed_acks": False}),
            (0.25, old_stack | {"byte_counting": rng.random() < 0.4}),
            (0.05, {"slow_start_after_idle": False}),
            (0.05, {"hystart": False}),
            (0.12, {"initial_ssthresh_segments": round(between(rng, 10, 150))}),
            (0.5, {"opened_by": "receiver"}),
        )
    )
    if tcp == "aimd":
        alpha, beta = {"alpha": between(rng, 2, 8)}, {"beta": rng.uniform(0.82, 0.95)}
        host |= rng.choice([alpha, beta, alpha | beta, alpha | {"beta": rng.uniform(0.4, 0.8)}])
        host |= merged(some(rng, (0.5, {"timeout_beta": host.get("beta", 0.5)})))
    return {"tcp": tcp, "profile": "classic"} if tcp == "reno" and rng.random() < 0.08 else host


def draw_workload(rng: random.Random, rate_bps: float, rtt_s: float, size_bytes: int) -> Keys:
    window = max(16_384, round(rate_bps * rtt_s / 8 * between(rng, 0.2, 4)))
    slower_bps, count = (
        rate_bps * rng.uniform(0.1, 0.9),
        round(between(rng, 2, 20) ** rng.choice([1, 1, 2])),
    )
    requests: Keys = {"count": count, "response_bytes": size_bytes // count}
    requests |= {"client_time_s": round(between(rng, 1, 2000)) / 1000}
    limits = some(
        rng,
        (0.15, {"receive_window_bytes": window, "window_autotuning": False}),
        (0.05, {"send_buffer_bytes": 2 * window}),
        (0.03, {"application_window_bytes": window}),
        (0.05, {"rate_bps": slower_bps, "write_bytes": round(between(rng, 1500, 65_536))}),
        (0.03, {"max_pacing_rate_bps": slower_bps}),
        (0.03, {"read_rate_bps": slower_bps}),
        (0.18, {"requests": requests, "opened_by": "receiver"}),
    )
    workload = rng.choice(limits) if limits else {}
    return workload if "requests" in workload else workload | {"size_bytes": size_bytes}


def draw(rng: random.Random, tcp: str) -> Keys:
    """A path with any number of faults. None depends on the sender, so none gives it away."""
    rtt_s = between(rng, 0.008, 0.4) if rng.random() < 0.88 else between(rng, 0.0003, 0.008)
    rate_bps = min(max(between(rng, 6, 1200) * PACKET_BITS / rtt_s, 4e5), 2e9)
    pipe, duration_s = rate_bps * rtt_s / PACKET_BITS, between(rng, 4, rng.choice([20, 20, 200]))
    queue = max(8, round(rng.choice([pipe * between(rng, 0.1, 6)] * 3 + [between(rng, 20, 500)])))
    link = {"rate_bps": rate_bps, "delay_s": rtt_s / 2, "queue_packets": queue}
    varied = {"variation": {"sigma": rng.uniform(0.05, 0.5)}}
    link |= merged(some(rng, (0.2, varied), (0.15, {"jitter_s": rtt_s * between(rng, 0.01, 0.2)})))
    link |= merged(some(rng, (0.12, {rng.choice(["codel", "fq_codel", "codel", "red"]): {}})))
    bucket_bps = max(3e5, rate_bps * between(rng, 0.03, 0.7))
    bucket = {"rate_bps": bucket_bps, "burst_bytes": round(between(rng, 8000, 2e6))}
    bursts = {"kind": "gilbert_elliott", "to_bad": between(rng, 2e-4, 0.01), "to_good": 0.3}
    gaps = {
        "start_s": rng.uniform(0.5, 3),
        "length_s": between(rng, 0.1, 1),
        "every_s": between(rng, 2, 8),
    }
    batch = {"interval_s": between(rng, 0.001, 0.012)}
    late_s = rtt_s * between(rng, 0.03, 0.5)
    faults = some(
        rng,
        (0.17, {"policer": bucket}),
        (0.13, {"shaper": bucket | {"queue_packets": round(between(rng, 20, 300))}}),
        (0.33, {"loss": {"p": between(rng, 2e-4, 0.04)}}),
        (0.05, {"loss": {"p": rng.uniform(0.04, 0.2)}}),
        (0.05, {"loss": bursts}),
        (0.06, {"outage": gaps}),
        (0.15, {"batch": batch}),
        (0.07, {"detour": {"p": between(rng, 0.002, 0.05), "delay_s": late_s}}),
        (0.09, {"mix": rng.choice([{"mean_delay_s": late_s / 3}, {"kind": "timed"}])}),
    )
    faults = rng.sample(faults, min(len(faults), rng.choice([0, 1, 1, 1, 2, 2, 3, 9])))
    uplink = {"link": {"rate_bps": max(2e5, rate_bps / 20), "queue_packets": rng.randint(20, 200)}}
    thinning = {"batch": batch | {"thin_acks": rng.random() < 0.6}}
    ack_faults = some(rng, (0.2, thinning), (0.07, uplink), (0.04, {"loss": {"p": 0.02}}))
    rival = {"profile": "kernel", "captured": False, "tcp": rng.choice(["cubic", "reno", "bbr"])}
    rivals = some(rng, (0.2 * (rate_bps < 1e8), rival | {"count": rng.randint(1, 5)}))
    rivals += some(
        rng, (0.6 * (uplink in ack_faults and rate_bps < 1e8), rival | {"direction": "reverse"})
    )
    datagrams: Keys = {"rate_bps": rate_bps * rng.uniform(0.1, 0.8), "captured": False}
    datagrams |= {"kind": rng.choice(["poisson", "on_off"])}
    size_bytes, start_s = round(between(rng, 1.5e6, 3e7)), rng.uniform(0, 2) * bool(rivals)
    flow = draw_host(rng, tcp) | draw_workload(rng, rate_bps, rtt_s, size_bytes)
    late_start_s = start_s + min(duration_s, 8 * size_bytes / rate_bps) * rng.uniform(0.1, 0.5)
    forward = [{"link": link}, *faults]
    forward.insert(rng.randint(1, len(forward)), {"capture": {}})
    half = {"link": {"delay_s": rtt_s / 4}}
    link["delay_s"] = rtt_s / 4
    return {
        "duration_s": start_s + duration_s,
        "forward": [*forward, half],
        "reverse": [*ack_faults, half, {"capture": {}}, half],
        "flows": [flow | {"start_s": start_s}, *rivals],
        "cross_traffic": some(rng, (0.08 * (rate_bps < 1e8), datagrams)),
        "captures": merged(some(rng, (0.2, {"start_s": late_start_s}))),
    }


def draw_full_link(rng: random.Random, tcp: str) -> Keys:
    """A bulk flow alone on a steady link. With no timestamps, its queue hides its window."""
    rtt_s, pipe = between(rng, 0.01, 0.2), between(rng, 10, 200)
    flow = draw_host(rng, tcp) | {"timestamps": rng.random() < 0.25, "size_bytes": 25_000_000}
    rate_bps, pipes = pipe * PACKET_BITS / rtt_s, between(rng, 0.3, 3)
    scenario = dumbbell(rate_bps, rtt_s, pipes, duration_s=between(rng, 100, 600) * rtt_s, **flow)
    half = {"link": {"delay_s": rtt_s / 4}}
    scenario["forward"][0]["link"] |= half["link"] | merged(some(rng, (0.2, {"codel": {}})))
    scenario["forward"] += [{"capture": {}}, half]
    return scenario | {"reverse": [half, {"capture": {}}, half]}


def measure(seed: int, numbers: range) -> Measured:
    """Each flow's `capture` has the seed, the scenario's number, its sender and the point."""
    with tempfile.TemporaryDirectory() as name:
        scratch, folders = Path(name), []
        for number in numbers:
            tcp = SENDERS[number % len(SENDERS)]
            drawing = draw if number % FULL_LINK_EVERY else draw_full_link
            scenario = Scenario.of(drawing(random.Random(f"{seed}-{number}"), tcp))
            simulator.write_tables([simulator.Run(scenario, number)], scratch, "captures")
            captures = [(f"{seed} {number} {tcp} {p}", scratch / f"{p}.pcap") for p in POINTS]
            folders.append(scratch / str(number))
            folders[-1].mkdir()
            _engine.extract(captures, folders[-1], False, False, lambda _: None)
        return Measured.read(lambda table: [files.table_file(f, table) for f in folders])


def examine(step: Step, seed: int, count: int) -> pl.DataFrame:
    """What a step makes of each capture's largest flow, with its true `tcp` and its `point`."""
    parts, words = [], col("capture").str.split(" ").list
    for first in range(0, count, SCENARIOS_AT_ONCE):
        measured = measure(seed, range(first, min(count, first + SCENARIOS_AT_ONCE)))
        flows = measured.flows.sort("unique_bytes", FLOW).unique("capture", keep="last")
        labels = flows.sort("capture").select(FLOW, tcp=words.get(2), point=words.get(3))
        rounds = history.rounds_of(measured)
        found = step(flows, rounds, history.cuts_of(measured, rounds))
        parts.append(labels.join(found, on=FLOW, maintain_order="left"))
    return pl.concat(parts)


def report(flows: pl.DataFrame) -> None:
    names, given = (*algorithm.NAMES, "unknown"), col("congestion_control")
    print(f"| Point | Sender | Flows | {' | '.join(names)} |\n{'|---' * (3 + len(names))}|")
    shares = ((given == name).mean().alias(name) for name in names)
    table = flows.filter(IS_TELLING).group_by("point", "tcp").agg(pl.len(), *shares)
    for point, tcp, count, *row in table.sort("point", "tcp").iter_rows():
        print(f"| {point} | {tcp} | {count} | {' | '.join(f'{share:.1%}' for share in row)} |")
    standard = flows.filter(TRUE_NAME != "other")
    wrong, right, accused = standard.select(
        wrong=((given != TRUE_NAME) & (given != "unknown")).mean(),
        right=(given == TRUE_NAME).mean(),
        accused=col("is_aggressive").mean(),
    ).row(0)
    print(f"\nThe table has the flows with {TELLING_EPISODES} loss episodes or more.")
    print(f"Of all {standard.height} of Reno, CUBIC and BBR, {right:.1%} are named rightly,")
    print(f"{wrong:.1%} wrongly, and {accused:.2%} are called aggressive.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("seed", type=int, nargs="?", default=1)
    parser.add_argument("count", type=int, nargs="?", default=1000)
    parser.add_argument("--train", action="store_true", help="first train the model again")
    options = parser.parse_args()
    if options.train:
        found = examine(algorithm.evidence, TRAINING_SEED, TRAINING_SCENARIOS)
        names = found.select(TRUE_NAME).to_series()
        algorithm.train(found.drop("tcp", "point"), names, TRAINING_SEED)
    report(examine(sender.sawtooth, options.seed, options.count))


if __name__ == "__main__":
    main()
