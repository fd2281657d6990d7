"""Whether a fault is put on the right leg, and how well mixes and policers are measured.

    uv run python benchmarks/three_points.py FOLDER [--count N] [--seed S] [--lab]

If FOLDER has no labels.json, situations are drawn into it until N have a fault whose cure helps.
Each path has two legs, and the fault and the slowest link each lie on either. The captures in the
middle and at the receiver get clocks that are off and drift.
"""

import argparse
import itertools
import json
import random
import struct
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import generate
import situations
from causes import PACKET_BYTES, Change, Fault, Keys
from diagnosis import share, table
from kernel_runs import between, truth_of

from flowfit.analysis.findings import examine_capture
from flowfit.base import files
from flowfit.collectors.run_folder import CAPTURES

Row = dict[str, Any]

FAULTS = (
    *("link_full", "cross_traffic", "ack_path", "shallow_buffer", "random_loss", "outage"),
    *("mtu_black_hole", "policer", "reordering", "no_window_scaling", "handshake"),
    *("stop_and_go", "timed"),
)
#: These are faults of the slowest link, or of the one back.
OF_THE_LINK = FAULTS[:4]
#: The mean of so many exponential delays has a standard error of 1%.
MIXED_PACKETS = 10_000
#: For each element that is measured: its key in a scenario, and its column in `leg_elements`.
MEASURED = {
    "stop_and_go": ("mean_delay_s", "delay_s"),
    "timed": ("interval_s", "delay_s"),
    "policer": ("rate_bps", "ip_rate_bps"),
}
TOLERANCE = 0.03


@dataclass(frozen=True)
class OnALeg(situations.Situation):
    """Its fault lies on the first leg, or on the second."""

    leg: int

    def keys(self, cured: str | None = None) -> Keys:
        whole, rng = super().keys(cured), random.Random(f"{self.name} legs")
        fault = self.faults[self.cause].cured if cured else self.faults[self.cause].present
        slow_leg = self.leg if self.cause in OF_THE_LINK else rng.randrange(2)
        parts = rng.uniform(0.1, 0.9), rng.uniform(3, 20), rng.random() < 0.5
        forward = _in_two(whole["forward"], fault.down, slow_leg, self.leg, *parts)
        reverse = _in_two(
            whole["reverse"], fault.up, 1 - slow_leg, 1 - self.leg, 1 - parts[0], *parts[1:]
        )
        return whole | {"forward": forward, "reverse": reverse}


def _in_two(
    elements: Sequence[Keys], fault: Sequence[Keys], slow_leg: int, leg: int,
    slow_share: float, faster: float, is_ahead: bool,
) -> list[Keys]:  # fmt: skip
    """One direction with a capture in the middle. The other leg gets a faster link."""
    (link,) = (each["link"] for each in elements if "link" in each)
    slow = link | {"delay_s": slow_share * link["delay_s"]}
    fast: Keys = {"delay_s": link["delay_s"] - slow["delay_s"], "queue_packets": 100_000}
    if "rate_bps" in link:
        fast["rate_bps"] = faster * link["rate_bps"]
    own = [{"link": slow} if "link" in each else each for each in elements if each not in fault]
    legs = [own, [{"link": fast}]][:: 1 - 2 * slow_leg]
    legs[leg] = [*fault, *legs[leg]] if is_ahead else [*legs[leg], *fault]
    return [*legs[0], {"capture": {}}, *legs[1]]


def draw(name: str, kind: str) -> OnALeg:
    rng, is_mix = random.Random(f"{name} fault"), kind in ("stop_and_go", "timed")
    for attempt in itertools.count():
        drawn = situations.draw(
            f"{name}-{attempt}", "reordering" if is_mix else kind, situations.LAB
        )
        # Under a mix, a longer round trip would take minutes for those packets.
        if len(drawn.faults) == 1 and not (is_mix and drawn.setting.rtt_s > 0.02):
            break
    if is_mix:
        mix = {
            "kind": kind,
            MEASURED[kind][0]: max(0.001, between(rng, 0.05, 0.5) * drawn.setting.rtt_s),
        }
        size = Change(flow={"size_bytes": MIXED_PACKETS * PACKET_BYTES})
        faults = {"reordering": Fault("keep_order", Change(down=[{"mix": mix}]))}
        drawn = replace(drawn, faults=faults, common=(*drawn.common, size))
    return OnALeg(name, drawn.setting, drawn.common, drawn.faults, drawn.seed, rng.randrange(2))


def make(folder: Path, count: int, seed: int, lab: bool) -> None:
    labels: list[Row] = []
    for number in itertools.count():
        drawn = {f"{seed}-{kind}-{number}": kind for kind in FAULTS}
        situations_drawn = {name: draw(name, kind) for name, kind in drawn.items()}
        run = generate.in_the_lab if lab else generate.by_simulation
        for row in run(list(situations_drawn.values()), folder):
            labels.append(
                row | {"fault": drawn[row["name"]], "leg": situations_drawn[row["name"]].leg}
            )
        if len(labels) >= count:
            files.write_text(folder / "labels.json", json.dumps(labels[:count], indent=2) + "\n")
            return


def by_another_clock(pcap: bytes, rng: random.Random) -> bytes:
    """Up to three hours ahead, and up to 100 ppm fast or slow."""
    offset_us, drift = round(between(rng, 1e4, 1e10)), rng.uniform(-1e-4, 1e-4)
    moved, at, first_us = bytearray(pcap), 24, None
    while at < len(pcap):
        seconds, micros, kept = struct.unpack_from("<III", pcap, at)
        time_us = seconds * 10**6 + micros
        first_us = time_us if first_us is None else first_us
        time_us += offset_us + round(drift * (time_us - first_us))
        struct.pack_into("<II", moved, at, *divmod(time_us, 10**6))
        at += 16 + kept
    return bytes(moved)


class Case(NamedTuple):
    label: Row
    #: The primary view's row of `time_spent` for its root cause, and the leg that it names.
    root: Row
    leg: int | None
    #: The relative error of a mix's delay or a policer's rate, which is 1 if it was not found.
    error: float | None
    #: Only a range was found for it, and that holds the truth.
    is_bounded: bool
    #: The kinds of element that were found, but are not on the path.
    invented: set[str]


def judged(folder: Path, label: Row) -> Case:
    run, rng = folder / label["folder"], random.Random(label["name"])
    with tempfile.TemporaryDirectory() as scratch:
        paths = [Path(scratch, name) for name in CAPTURES]
        for path in paths:
            content = (run / path.name).read_bytes()
            path.write_bytes(content if path == paths[0] else by_another_clock(content, rng))
        tables = examine_capture(paths).tables
    truth, flows = truth_of(run), tables["flows"]
    points = {
        each: paths.index(Path(name)) for each, name in flows.select("flow_id", "capture").rows()
    }

    def leg_of(row: Row) -> int | None:
        ends = [points.get(row.get(f"{end}stream_flow_id")) for end in ("up", "down")]
        return {(0, 1): 0, (1, 0): 0, (1, 2): 1, (2, 1): 1}.get((ends[0], ends[1]))  # type: ignore[arg-type]

    own = flows.filter("is_primary", src_port=truth["transfers"][0]["src_port"])
    flow = own.sort("unique_bytes").row(-1, named=True)
    roots = tables["time_spent"].filter("is_root_cause", connection_id=flow["connection_id"])
    root, kind, error, is_bounded = roots.row(0, named=True), label["fault"], None, False
    elements = tables["leg_elements"].to_dicts()
    if kind in MEASURED:
        key, column = MEASURED[kind]
        (value,) = _values(
            truth["scenario"]["forward"], "policer" if kind == "policer" else "mix", key
        )
        found = [e for e in elements if e["kind"] == kind and leg_of(e) == label["leg"]]
        error = min((abs(each[column] / value - 1) for each in found if each[column]), default=1)
        name, unit = column.removeprefix("ip_").split("_")
        # The ends of a rate's range leave the headers out, which are up to a twentieth.
        is_bounded = error == 1 and any(
            each[f"{name}_low_{unit}"] <= value <= 1.05 * each[f"{name}_high_{unit}"]
            for each in found
        )
    invented = {each["kind"] for each in elements} & {*MEASURED, "shaper", "ack_pacing"} - {kind}
    return Case(label, root, leg_of(root), error, is_bounded, invented)


def _values(elements: Sequence[Keys], name: str, key: str) -> Iterator[float]:
    return (each[name][key] for each in elements if each.get(name))


def report(cases: Sequence[Case]) -> None:
    def cells(name: str, own: Sequence[Case]) -> list[object]:
        places = Counter("none" if c.leg is None else c.leg == c.label["leg"] for c in own)
        named = share(case.root["cause"] == case.label["cause"] for case in own)
        return [name, len(own), places[True], places[False], places["none"], named]

    by_fault = {kind: [case for case in cases if case.label["fault"] == kind] for kind in FAULTS}
    titles = ["Fault", "Runs", "Right leg", "Wrong leg", "No leg", "Right cause"]
    table(titles, itertools.starmap(cells, [*by_fault.items(), ("all", cases)]))
    rows = []
    for kind in MEASURED:
        if errors := sorted(case.error for case in by_fault[kind] if case.error is not None):
            found = [error for error in errors if error != 1] or [1]
            within = sum(error <= TOLERANCE for error in errors)
            invented = sum(kind in case.invented for case in cases)
            rows.append(
                [
                    kind,
                    len(errors),
                    within,
                    sum(case.is_bounded for case in by_fault[kind]),
                    f"{found[len(found) // 2]:.2%}",
                    f"{found[-1]:.2%}",
                    invented,
                ]
            )
    table(
        [
            "Element",
            "Runs",
            "Within 3%",
            "Only a true range",
            "Median error",
            "Largest",
            "Found where absent",
        ],
        rows,
    )
    for case in cases:
        if (
            case.leg != case.label["leg"]
            or ((case.error or 0) > TOLERANCE and not case.is_bounded)
            or case.invented
        ):
            print(case.label["name"], case.label["folder"], case.root["cause"], *case[2:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--lab", action="store_true", help="run them on this kernel")
    options = parser.parse_args()
    if not (labels := options.folder / "labels.json").exists():
        make(options.folder, options.count, options.seed, options.lab)
    report([judged(options.folder, label) for label in json.loads(labels.read_bytes())])


if __name__ == "__main__":
    main()
