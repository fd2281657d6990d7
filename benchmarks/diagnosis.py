"""How often the root cause is named rightly, and how well each remedy's gain is predicted.

    uv run python benchmarks/diagnosis.py FOLDER [--count N] [--seed S] [--lab]

If FOLDER has no labels.json, as generate.py and programs.py write it, N situations are drawn into
it. Each is judged from the sender's capture, the receiver's, and the receiver's without its first
quarter.
"""

import argparse
import json
import struct
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from statistics import fmean, median
from typing import Any, NamedTuple

import generate
import impossible
import other_remedies
import polars as pl
from kernel_runs import truth_of

from flowfit import _engine
from flowfit.analysis import findings
from flowfit.analysis.measured import Measured
from flowfit.base import files

Row = dict[str, Any]

VIEWS = ("sender", "receiver", "joined late")
#: These leave no trace after the start of a connection.
AT_THE_START = ("handshake", "slow_start", "mtu_black_hole")
#: Other cures for the same cause.
AS_GOOD = {"keep_order": ("use_rack", "raise_dupthresh"), "remove_policer": ("shape",)}
CONFIDENCES = ("measured", "inferred", "uncertain")


class Case(NamedTuple):
    label: Row
    view: str
    flow: Row
    #: The root cause's row of `time_spent`.
    root: Row
    remedies: list[Row]

    @property
    def is_right(self) -> bool:
        # With no handshake, an unscaled window is a small one.
        blurred = (self.view, self.label["cause"]) == (VIEWS[2], "no_window_scaling")
        return self.flow["root_cause"] in (self.label["cause"], "receive_buffer" * blurred)

    @property
    def is_cured(self) -> bool:
        cures = (self.label["remedy"], *AS_GOOD.get(self.label["remedy"], ()))
        return bool(self.remedies) and self.remedies[0]["remedy"] in cures


def joined_late(pcap: bytes) -> bytes:
    places, at = [], 24
    while at < len(pcap):
        seconds, micros, kept = struct.unpack_from("<III", pcap, at)
        places.append((seconds + micros / 1e6, at))
        at += 16 + kept
    start_s = (3 * places[0][0] + places[-1][0]) / 4
    return pcap[:24] + pcap[next(at for time_s, at in places if time_s >= start_s) :]


def captures_of(
    folder: Path, labels: Iterable[Row], scratch: Path
) -> Iterator[tuple[Row, str, Path]]:
    for label in labels:
        run = folder / label["folder"]
        yield from ((label, view, run / f"{view}.pcap") for view in VIEWS[:2])
        if label["cause"] not in AT_THE_START:
            late = scratch / f"{label['name']}.pcap"
            late.write_bytes(joined_late((run / "receiver.pcap").read_bytes()))
            yield label, VIEWS[2], late


def tables_of(captures: Sequence[Path]) -> dict[str, pl.DataFrame]:
    """Each capture is named by its place."""
    with tempfile.TemporaryDirectory() as scratch:
        named = [(str(number), path) for number, path in enumerate(captures)]
        _engine.extract(named, Path(scratch), False, False, lambda _: None)
        measured = Measured.read(lambda table: [files.table_file(Path(scratch), table)])
        exchanges = pl.read_parquet(files.table_file(Path(scratch), "exchanges"))
    found = findings.examine(measured).tables
    return found | {"connections": measured.connections, "exchanges": exchanges}


def judged(folder: Path, labels: Sequence[Row]) -> list[Case]:
    with tempfile.TemporaryDirectory() as scratch:
        captures = list(captures_of(folder, labels, Path(scratch)))
        tables = tables_of([path for _, _, path in captures])
    broken = impossible.found_in(tables)
    print(f"Rules of what cannot be so that {len(captures):,} captures break: {broken or 'none'}\n")
    roots = tables["time_spent"].filter("is_root_cause").rows_by_key("connection_id", named=True)
    remedies = tables["remedies"].sort("rank").rows_by_key("flow_id", named=True)
    flows = tables["flows"].sort("unique_bytes").rows_by_key(["capture", "src_port"], named=True)
    cases = []
    for number, (label, view, _) in enumerate(captures):
        port = (
            label.get("src_port") or truth_of(folder / label["folder"])["transfers"][0]["src_port"]
        )
        flow = (flows.get((str(number), port)) or [defaultdict(lambda: None)])[-1]
        root = (roots.get(flow["connection_id"]) or [{}])[0]
        cases.append(Case(label, view, flow, root, remedies.get(flow["flow_id"], [])))
    return cases


def table(titles: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = [titles, ["---"] * len(titles), *rows]
    print(*(f"| {' | '.join(map(str, line))} |" for line in lines), "", sep="\n")


def share(outcomes: Iterable[bool]) -> str:
    listed = list(outcomes)
    return f"{fmean(listed):.0%}" if listed else ""


def print_causes(cases: Sequence[Case]) -> None:
    def cell(own: Sequence[Case]) -> str:
        wrong = Counter(case.flow["root_cause"] or "unknown" for case in own if not case.is_right)
        taken = ", ".join(f"{cause} {count}" for cause, count in wrong.most_common())
        return share(case.is_right for case in own) + f" ({taken})" * bool(taken)

    def by_view(own: Sequence[Case]) -> list[list[Case]]:
        return [[case for case in own if case.view == view] for view in VIEWS]

    rows = []
    for cause in dict.fromkeys(case.label["cause"] for case in cases):
        views = by_view([case for case in cases if case.label["cause"] == cause])
        rows.append([f"`{cause}`", len(views[0]), *map(cell, views)])
    views = by_view(cases)
    rows.append(["All", len(views[0]), *(share(c.is_right for c in own) for own in views)])
    rows.append(["The first remedy cures", "", *(share(c.is_cured for c in own) for own in views)])
    table(["Cause", "Runs", "Right at the sender", "At the receiver", "Joined late"], rows)
    named = [case for case in cases if case.flow["root_cause"] not in (None, "unknown")]
    sure = [[case for case in named if case.root.get("confidence") == each] for each in CONFIDENCES]
    rows = [
        [f"`{name}`", len(own), share(c.is_right for c in own)]
        for name, own in zip(CONFIDENCES, sure, strict=True)
    ]
    table(
        ["Confidence", "Captures", "Right"],
        [*rows, ["No cause is named", len(cases) - len(named), ""]],
    )


def gains(cases: Iterable[Case]) -> Iterator[tuple[Case, Row, float]]:
    """Each remedy that was offered and tried, with the speedup that it brought."""
    tried: dict[object, float | None] = {}
    for case in (case for case in cases if case.view != VIEWS[2]):
        faults = filter(None, (case.label, case.label["second_fault"]))
        known = {fault["remedy"]: fault["speedup"] for fault in faults if "speedup" in fault}
        for row in (row for row in case.remedies if row["speedup"]):
            key = (
                case.label["name"],
                row["remedy"],
                row["remedy"] == "raise_dupthresh" and row["value"],
            )
            if key not in tried:
                tried[key] = known.get(row["remedy"]) or other_remedies.speedup(case.label, row)
            if speedup := tried[key]:
                yield case, row, speedup


def print_gains(cases: Sequence[Case]) -> None:
    def cells(own: Sequence[tuple[Case, Row, float]]) -> list[object]:
        errors = [abs(row["speedup"] / true - 1) for _, row, true in own if not row["bound"]]
        holds = (
            row["speedup_low"] <= true <= (row["speedup_high"] or true) for _, row, true in own
        )
        median_error = f"{median(errors):.0%}" if errors else ""
        return [
            len(own),
            len(own) - len(errors),
            median_error,
            share(e <= 1 / 3 for e in errors),
            share(holds),
        ]

    found = list(gains(cases))
    rows = [
        [f"`{name}`", *cells([g for g in found if g[1]["remedy"] == name])]
        for name in sorted({g[1]["remedy"] for g in found})
    ]
    rows += [
        [f"All, for {tcp}", *cells([g for g in found if g[0].label["tcp"] == tcp])]
        for tcp in sorted({g[0].label["tcp"] for g in found})
    ]
    rows += [
        ["All first remedies", *cells([g for g in found if g[1]["rank"] == 1])],
        ["All", *cells(found)],
    ]
    table(
        [
            "Remedy",
            "Offered",
            "Only bounded",
            "Median error",
            "Within a third",
            "Intervals that hold",
        ],
        rows,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=567, help="about 500 of these are kept")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--lab", action="store_true", help="run them on this kernel")
    options = parser.parse_args()
    if not (options.folder / "labels.json").exists():
        generate.generate(options.folder, options.count, options.seed, options.lab)
    cases = judged(options.folder, json.loads((options.folder / "labels.json").read_text()))
    print_causes(cases)
    print_gains(cases)


if __name__ == "__main__":
    main()
