"""The two models that go beyond the papers, and the speed of the round-based one.

    uv run python benchmarks/paper_models.py

The random paths had no part in the model's design.
"""

import csv
import math
import random
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from flowfit.analysis.studies._simulated import MODERN
from flowfit.analysis.studies.mix._setup import PACKET_BYTES, Network
from flowfit.analysis.studies.transfer_time._setup import Transfer
from flowfit.collectors.simulator import simulate
from flowfit.models import mix, reordering, transfer_time

T = TypeVar("T")
#: The relative errors of our window, our rate and the paper's window.
Errors = tuple[float, float, float]
PATHS = 60


def errors(network: Network, window: float, rate: float, **path: Any) -> Errors:
    ours = reordering.steady_state(dupthresh=network.dupthresh, **network.model_path() | path)
    printed = mix.mean_max_cwnd(network.dupthresh)
    own = ours.mean_max_cwnd or math.inf
    return abs(own / window - 1), abs(ours.packets_per_s / rate - 1), abs(printed / window - 1)


def against_ns2(table: Path) -> Iterator[Errors]:
    for row in csv.DictReader(table.read_text().splitlines()):
        network = Network(int(row["dupthresh"]), float(row["link_ms"]) / 1000)
        if network.dupthresh <= 48:
            both = row["mixed"] == "both"
            yield errors(
                network,
                float(row["max_cwnd_mean"]),
                float(row["packets_per_s_mean"]),
                rtt_s=network.path_rtt_s + 0.005 * (1 + both),
                acks_mixed=both,
                limited_transmit=row["profile"] == "modern",
            )


def against_random_paths(with_loss: bool) -> Iterator[Errors]:
    draws = random.Random(with_loss)

    def between(low: float, high: float) -> float:
        return math.exp(draws.uniform(math.log(low), math.log(high)))

    for _ in range(PATHS):
        hop_s, is_modern = between(0.005, 0.1), draws.random() < 0.5
        mean_delay_s = hop_s * between(0.05, 1)
        network = Network(
            dupthresh=round(between(3, 48)),
            hop_s=hop_s,
            mixes=draws.randint(1, 3),
            rate_bps=between(20, 500) * 8 * PACKET_BYTES / mean_delay_s,
            loss_rate=between(1e-4, 0.02) * with_loss,
            mix={"mean_delay_s": mean_delay_s},
            flow=MODERN | {"min_rto_s": 1} if is_modern else {},
        )
        rtt_s = network.path_rtt_s + 2 * network.mixes * mean_delay_s
        run = simulate(network.scenario(8000 * rtt_s, 2000 * rtt_s)).transfers.row(0, named=True)
        yield errors(
            network,
            run["mean_max_cwnd_segments"],
            run["goodput_bps"] / 8 / (PACKET_BYTES - 40),
            delay=reordering.Delay.stop_and_go(mean_delay_s, network.mixes),
            rtt_s=rtt_s,
            limited_transmit=is_modern,
        )


def timed(work: Callable[..., T], *arguments: Any, **options: Any) -> tuple[T, float]:
    began = time.process_time()
    return work(*arguments, **options), time.process_time() - began


def main() -> None:
    table = Path(__file__).with_name("ns2") / "mix.csv"
    cases = {"ns-2's table, up to dupthresh 48": against_ns2(table)}
    cases["Random paths"] = against_random_paths(with_loss=False)
    cases["Random paths with loss"] = against_random_paths(with_loss=True)
    print("| Error: median (worst) | Cases | Our window | Our rate | The paper's window |")
    print("|---|---|---|---|---|")
    for name, found in cases.items():
        columns = list(zip(*found, strict=True))
        cells = (f"{statistics.median(each):.0%} ({max(each):.0%})" for each in columns)
        print(f"| {name} | {len(columns[0])} | {' | '.join(cells)} |")

    print("\n| Packets | p | Distance | Dynamic program, s | 100,000 samples, s |")
    print("|---|---|---|---|---|")
    for packets in (64, 1024):
        for p in (0.01, 0.05, 0.1):
            computed, own_s = timed(transfer_time.drop_tail_distribution, packets, p)
            trials, other_s = timed(
                transfer_time.sample, packets, transfer_time.Loss(p, 1), trials=100_000
            )
            distance = computed.distance(trials.distribution)
            print(f"| {packets:,} | {p} | {distance:.4f} | {own_s:.2f} | {other_s:.2f} |")

    transfer = Transfer(transfer_time.Loss.bernoulli(0.05))
    _, model_s = timed(transfer_time.sample, transfer.packets, transfer.loss)
    _, packets_s = timed(simulate, transfer.scenario(), range(10_000))
    print(f"\n10,000 of 1,024 packets: {model_s:.2f} s by rounds, {packets_s:.1f} s by packets")


if __name__ == "__main__":
    main()
