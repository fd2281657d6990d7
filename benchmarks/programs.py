"""Makes labelled captures of real programs: each has a known root cause, and a cure that helped.

    sudo .venv/bin/python benchmarks/programs.py FOLDER [--seed S] [--only CASE ...]

It runs each case over a path drawn from the seed, and again with each fault cured, which takes
about five minutes. A case is kept if the main fault's cure helps enough, and more than a second
fault's. Those that are kept get a folder of captures, and a row in FOLDER/labels.json.
"""

import argparse
import json
import os
import random
import re
import shutil
import struct
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import program_lab
from generate import LEAST_SPEEDUP
from kernel_runs import ATTEMPTS, between, dumbbell
from program_cases import CASES, PROGRAMS, Case
from program_lab import Network, Trial

from flowfit.base import files
from flowfit.base.errors import FlowfitError
from flowfit.collectors.lab import recording
from flowfit.collectors.scenario import Scenario

REMEDIES = {
    "application_window": "enlarge_application_window",
    "client_time": "ask_sooner",
    "cross_traffic": "remove_cross_traffic",
    "link_full": "double_link",
    "nagle": "disable_nagle",
    "no_window_scaling": "enlarge_window",
    "outage": "remove_outages",
    "policer": "remove_policer",
    "random_loss": "remove_loss",
    "receive_buffer": "enlarge_window",
    "round_trips": "halve_rtt",
    "send_buffer": "enlarge_send_buffer",
    "sender_rate": "write_faster",
    "server_time": "answer_faster",
    "slow_reader": "read_faster",
    "slow_start": "halve_rtt",
}
#: A cure may change a protocol's overhead by this share of the bytes.
BYTES_TOLERANCE = 0.03
_SYN, _ACK = 0x02, 0x10


@dataclass(frozen=True)
class Transfer:
    ports: tuple[int, int]
    acked_bytes: int
    #: From the first SYN until the sender learns that its last byte has arrived.
    completion_time_s: float
    spoiled: str | None


def segments(capture: Path) -> Iterator[tuple[float, tuple[int, int], int, int, int, int]]:
    """Time, ports, seq, ack, flags and payload. A label must not depend on the code it tests."""
    data, at = capture.read_bytes(), 24
    while at < len(data):
        seconds, micros, kept, length = struct.unpack_from("4I", data, at)
        src, dst, seq, ack, offset, flags = struct.unpack_from("!HHIIBB", data, at + 16 + 34)
        yield seconds + micros / 1e6, (src, dst), seq, ack, flags, length - 34 - offset // 16 * 4
        at += 16 + kept


def measure(trial: Trial, capture: Path, spoiled: str | None) -> Transfer:
    seen = list(segments(capture))
    firsts = {ports: seq + 1 for _, ports, seq, _, flags, _ in seen if flags & _SYN}
    if len(firsts) != 2:
        raise FlowfitError("the capture does not have exactly one handshake")
    main = next(ports for ports in firsts if ports[trial.is_upload] == trial.port)
    sent, acked, last_s = 0, 0, 0.0
    for time_s, ports, seq, ack, flags, payload in seen:
        if ports == main and payload:
            sent = max(sent, (seq + payload - firsts[main]) % 2**32)
        elif ports != main and flags & _ACK:
            reached = min(sent, (ack - firsts[main]) % 2**32)
            if reached > acked:
                acked, last_s = reached, time_s
    return Transfer(main, acked, last_s - seen[0][0], spoiled)


def obtain(trial: Trial, folder: Path) -> Transfer:
    """Record it again while a busy machine spoils it."""
    scenario = Scenario.of(dumbbell(trial.network.rate_bps, trial.network.rtt_s, 1))
    for _ in range(ATTEMPTS):
        shutil.rmtree(folder, ignore_errors=True)
        if not (spoiled := recording.spoilage(scenario, program_lab.record(trial, folder))):
            break
    return measure(trial, folder / "sender.pcap", spoiled)


def draw(name: str, seed: int) -> Network:
    case, rng = CASES[name], random.Random(f"{name} {seed}")
    rtt_s = between(rng, *case.rtt_ms) / 1000
    return Network(
        rate_bps=between(rng, *case.rate_mbps) * 1e6,
        rtt_s=rtt_s,
        queue_s=max(0.015, rtt_s * rng.uniform(1, 2)),
        tcp=rng.choice(case.algorithms),
        timestamps=(list(CASES).index(name) + seed) % 3 > 0,
        seed=seed,
    )


def label(case: Case, clean: Network, folder: Path) -> dict[str, Any]:
    """Record a case into `folder`. Raise an error that says why, unless its label holds."""
    network = case.second[1](clean) if case.second else clean
    trial, cures = case.make(network, True), {case.cause: case.make(network, False)}
    if case.second:
        cures[case.second[0]] = case.make(clean, True)
    needed = PROGRAMS & set(re.findall(r"[\w-]+", f"{trial.server} {trial.client}"))
    if absent := program_lab.missing(needed | ({"iperf3"} if trial.network.rivals else set())):
        raise FlowfitError(f"not installed: {', '.join(absent)}")
    slow = obtain(trial, folder)
    cured = [obtain(each, folder.with_name("cured")) for each in cures.values()]
    if any(abs(each.acked_bytes / slow.acked_bytes - 1) > BYTES_TOLERANCE for each in cured):
        raise FlowfitError("its cure did not send the same bytes")
    speedups = [slow.completion_time_s / each.completion_time_s for each in cured]
    faults = [
        {"cause": cause, "remedy": REMEDIES[cause], "speedup": speedup}
        for cause, speedup in zip(cures, speedups, strict=True)
    ]
    if speedups[0] < (least := max(LEAST_SPEEDUP, *speedups)):
        raise FlowfitError(f"its cure gave {speedups[0]:.2f} times, and must give {least:.2f}")
    return {
        **faults[0],
        "second_fault": faults[1] if case.second else None,
        "completion_time_s": slow.completion_time_s,
        "rate_bps": network.rate_bps,
        "rtt_s": network.rtt_s,
        "tcp": network.tcp,
        "sack": True,
        "timestamps": network.timestamps,
        "origin": "lab",
        "program": case.program,
        "src_port": slow.ports[0],
        "dst_port": slow.ports[1],
        "spoiled": next((each.spoiled for each in (slow, *cured) if each.spoiled), None),
    }


def record_all(names: list[str], seed: int, folder: Path) -> None:
    rows = []
    for case in names:
        name = f"{case}-{seed}"
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            try:
                row = label(CASES[case], draw(case, seed), Path(scratch, name))
            except FlowfitError as error:
                print(f"{name} is skipped: {error}", flush=True)
                continue
            Path(scratch, name).rename(folder / name)
        rows.append({"name": name, "folder": name, **row})
        files.write_text(folder / "labels.json", json.dumps(rows, indent=2) + "\n")
        result = "{cause}, {completion_time_s:.1f} s, and {speedup:.1f} times sooner when cured"
        spoiled = f" (spoiled: {row['spoiled']})" if row["spoiled"] else ""
        print(f"{name}: {result.format_map(row)}{spoiled}", flush=True)
    print(f"\n{len(rows)} of {len(names)} are kept")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES), metavar="CASE")
    options = parser.parse_args()
    if os.geteuid():
        parser.error("it needs root, to make its hosts")
    if absent := program_lab.missing(program_lab.TOOLS):
        parser.error(f"not installed: {', '.join(absent)}")
    options.folder.mkdir(parents=True, exist_ok=True)
    if any(options.folder.iterdir()):
        parser.error(f"{options.folder} is not empty, and a recording is never replaced")
    # Where this is allowed, other work delays neither the programs nor the relay.
    with suppress(PermissionError):
        os.nice(-10)
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
    record_all(options.only, options.seed, options.folder)


if __name__ == "__main__":
    main()
