"""The simulator against tables of the four papers' experiments that ns-2.35 made.

    uv run python benchmarks/ns2_agreement.py [TABLE...]

The tables are in ns2/, and ns2/regenerate.py makes them again. A row agrees if each of its figures
is within 15% of ns-2's mean or two of its standard deviations between seeds.
"""

import csv
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import polars as pl

from flowfit.collectors.simulator import simulate

Row = dict[str, str]
FOLDER = Path(__file__).with_name("ns2")
HEADER_BYTES = 40
FEW_MAXIMA = 50
#: ns-2's profiles, as changes to our classic one. Its access links are in the scenarios' own.
PROFILES: dict[str, dict[str, Any]] = {
    "classic": {},
    "modern": {"initial_window_segments": 2, "limited_transmit": True, "min_rto_s": 0.2},
}


class Figure(NamedTuple):
    name: str
    ours: float
    theirs: float
    their_sd: float

    def agrees(self) -> bool:
        return abs(self.ours - self.theirs) <= max(0.15 * self.theirs, 2 * self.their_sd)


def figure(row: Row, name: str, ours: Any, sd_column: str = "") -> Figure:
    sd = row[sd_column or f"{name}_sd"]
    return Figure(name, ours or 0.0, float(row[f"{name}_mean"]), float(sd or 0))


def flow(row: Row, packet_bytes: int, **settings: Any) -> dict[str, Any]:
    own = {"mss": packet_bytes - HEADER_BYTES, "receive_window_bytes": 100_000_000}
    return {"profile": "classic", **PROFILES[row.get("profile", "classic")], **own, **settings}


def link(rate_bps: float, delay_s: float, queue_packets: int = 1_000_000) -> dict[str, Any]:
    return {"link": {"rate_bps": rate_bps, "delay_s": delay_s, "queue_packets": queue_packets}}


def loss(row: Row) -> Iterator[Figure]:
    rtt_s = float(row["rtt_ms"]) / 1000
    sender = flow(
        row,
        1000,
        # ns-2's first packet stands for the handshake: its ACK is prompt, and grows no window.
        size_bytes=960 * (int(row["packets"]) - 1),
        receive_window_bytes=960 * int(row["window"]),
        initial_ssthresh_segments=int(row["ssthresh"]),
        delayed_acks=True,
        rttvar_factor=1,
        min_rto_s=4 * rtt_s,
        initial_rto_s=4 * rtt_s,
        max_rto_s=256 * rtt_s,
    )
    path = [link(1e9, rtt_s / 2)]
    scenario = {
        "duration_s": 1e6,
        "forward": [*path, {"loss": {"p": float(row["p"])}}],
        "reverse": path,
        "flows": [sender],
    }
    times = simulate(scenario, range(int(row["transfers"]))).transfers["transfer_time_s"]
    yield figure(row, "rounds", 1 + fmean(times) / rtt_s, "seed_mean_sd")


def mix(row: Row) -> Iterator[Figure]:
    hop = link(1e7, float(row["link_ms"]) / 1000)
    mixed = [hop, {"mix": {"kind": "stop_and_go", "mean_delay_s": 0.005}}, hop]
    scenario = {
        "duration_s": 210,
        "warmup_s": 10,
        "forward": mixed,
        "reverse": mixed if row["mixed"] == "both" else [hop, hop],
        "flows": [flow(row, 512, dupthresh=int(row["dupthresh"]))],
    }
    means = simulate(scenario, range(5)).transfers.mean().row(0, named=True)
    yield figure(row, "packets_per_s", means["goodput_bps"] / 8 / 472)
    # Once the link fills, cwnd runs away, and its few maxima say nothing.
    if int(row["dupthresh"]) < 96 and int(row["maxima_seen"]) >= FEW_MAXIMA:
        yield figure(row, "max_cwnd", means["mean_max_cwnd_segments"])


def shaping(row: Row) -> Iterator[Figure]:
    wan = link(8000 * float(row["kbytes_s"]), float(row["wan_ms"]) / 2000)
    p = float(row["p"])
    losses = {"p": p} if row["loss"] == "random" else {"kind": "periodic", "every": round(1 / p)}
    clamp = {"receive_window_bytes": 1460 * int(row["pipe_packets"])}
    scenario = {
        "duration_s": 600,
        "warmup_s": 100,
        "forward": [wan, {"loss": losses}],
        "reverse": [wan],
        "flows": [flow(row, 1500, **(clamp if row["scheme"] == "tcr" else {}))],
    }
    goodputs = simulate(scenario, range(int(row["seeds"]))).transfers["goodput_bps"]
    yield figure(row, "goodput_kbytes_s", fmean(goodputs) / 8000 * 1500 / 1460)


def tampered(row: Row) -> Iterator[Figure]:
    rate_bps = 1e6 * float(row["mbps"])
    # ns-2's limit counts the packet that is arriving.
    queue = round(2 * rate_bps * 0.04 / 8 / 1500) - 1
    rival = flow(
        row,
        1500,
        access_rate_bps=1e8,
        access_delay_s=0.005,
        start_spread_s=1,
        bugfix=row["bugfix"] == "true",
        send_jitter_s=float(row["jitter"]),
    )
    own = {"tcp": "aimd", "alpha": row["alpha"], "beta": row["beta"]}
    path = [link(rate_bps, 0.01, queue), link(1e8, 0.005)]
    scenario = {
        "duration_s": 60,
        "forward": path,
        "reverse": path[::-1],
        "flows": [
            {**rival, **own, "sack": row["variant"] == "Sack1"},
            {**rival, "count": row["rivals"]},
        ],
    }
    transfers = simulate(scenario, range(10)).transfers
    for name, which in (("tampered_mbps", pl.col("flow") == 0), ("rival_mbps", pl.col("flow") > 0)):
        yield figure(row, name, fmean(transfers.filter(which)["goodput_bps"]) / 1e6 * 1500 / 1460)


#: Each table's experiment, and how many of its first columns are settings.
TABLES: dict[str, tuple[Callable[[Row], Iterator[Figure]], int]] = {
    "loss": (loss, 5),
    "mix": (mix, 4),
    "shaping": (shaping, 6),
    "tampered": (tampered, 8),
}


def main(*names: str) -> None:
    lines, total, agreeing = [], 0, 0
    for name in names or TABLES:
        experiment, settings = TABLES[name]
        rows = list(csv.DictReader((FOLDER / f"{name}.csv").read_text().splitlines()))
        results = [list(experiment(row)) for row in rows]
        for row, figures in zip(rows, results, strict=True):
            if not all(each.agrees() for each in figures):
                shown = (
                    f"{f.name} {f.ours:.3g} for {f.theirs:.3g}±{f.their_sd:.2g}" for f in figures
                )
                print(name, *list(row.values())[:settings], "|", ", ".join(shown))
        errors = sorted(abs(f.ours / f.theirs - 1) for row in results for f in row if f.theirs)
        count = sum(all(each.agrees() for each in figures) for figures in results)
        lines.append(f"| {name} | {len(rows)} | {count} | {errors[len(errors) // 2]:.1%} |")
        total, agreeing = total + len(rows), agreeing + count
    print("\n| Table | Rows | Agree | Median difference |\n|---|---|---|---|", *lines, sep="\n")
    print(f"\n{agreeing} of {total} rows agree: {agreeing / total:.1%}")


if __name__ == "__main__":
    if not set(sys.argv[1:]) <= set(TABLES):
        sys.exit(f"the tables are {', '.join(TABLES)}")
    main(*sys.argv[1:])
