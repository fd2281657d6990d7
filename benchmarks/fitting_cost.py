"""What fitting and diagnosis add to `flowfit analyze`, on the capture of speed.py.

    uv run python benchmarks/fitting_cost.py [PACKETS]

It needs GNU time. Their job is run again by itself after each run, and set against the rest.
"""

import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from speed import measure, write_capture

from flowfit.analysis import BULK_MIN_BYTES
from flowfit.run.inventory import Inventory

REPEATS = 3


def main(packets: int = 10_000_000) -> None:
    print("| | Whole | Fitting | Added, by the clock | In CPU time |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        capture, results = Path(scratch, "large.pcap"), Path(scratch, "results")
        write_capture(capture, packets)
        for options in ((), ("--no-report",)):
            rows = []
            for _ in range(REPEATS):
                shutil.rmtree(results, ignore_errors=True)
                analyze = (sys.executable, "-m", "flowfit", "analyze", *options)
                whole = measure(*analyze, capture, "-o", results)
                step = (sys.executable, "-m", "flowfit.run.steps", results, Path(scratch, "log"))
                (key,) = Inventory.load(results).captures
                part = measure(*step, "fit_flows", key, str(BULK_MIN_BYTES))
                added = (
                    own / (total - own) for own, total in zip(part[:2], whole[:2], strict=True)
                )
                rows.append((whole.wall_s, part.wall_s, *added))
            medians = map(statistics.median, zip(*rows, strict=True))
            cells = "{:.1f} s | {:.1f} s | {:.0%} | {:.0%}".format(*medians)
            print(f"| `{' '.join(('analyze', *options))}` | {cells} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
