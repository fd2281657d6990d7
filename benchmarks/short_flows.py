"""How well the models of short transfers predict their time.

    uv run python benchmarks/short_flows.py [FOLDER...]

It scores simulated transfers that are drawn at random, and the captures in each folder. Only a
transfer of more than one flight counts.
"""

import random
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from kernel_runs import between, dumbbell

import flowfit
from flowfit.collectors.scenario import Scenario
from flowfit.collectors.simulator import Run, record

SCENARIOS = 200
_SCORES = """select loss_rate > 0 as is_lossy, model, count(*) as flows,
        median(predicted_s / measured_s) as ratio,
        median(abs(predicted_s / measured_s - 1)) as error
    from model_errors join predictions using (flow_id, model) where not is_bulk
    group by all order by all"""


def simulated(folder: Path) -> Iterator[Path]:
    rng = random.Random(1)
    for seed in range(SCENARIOS):
        faults = [{"loss": {"p": between(rng, 0.003, 0.05)}}] * (seed % 2)
        rate_bps, rtt_s = between(rng, 5e6, 2e8), between(rng, 0.01, 0.2)
        size, tcp = int(between(rng, 2e4, 4e5)), rng.choice(["reno", "cubic"])
        scenario = dumbbell(rate_bps, rtt_s, 2, *faults, size_bytes=size, tcp=tcp)
        record(Run(Scenario.of(scenario), seed), folder / str(seed))
        yield (folder / str(seed) / "sender.pcap").rename(folder / f"{seed}.pcap")


def main() -> None:
    print("| Data | Loss | Model | Transfers | Predicted time over measured | Median error |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        given = {Path(folder).name: [Path(folder)] for folder in sys.argv[1:]}
        for name, paths in ({"simulated": list(simulated(Path(scratch)))} | given).items():
            for is_lossy, model, flows, ratio, error in (
                flowfit.analyze(paths).polars(_SCORES).rows()
            ):
                loss = "some" if is_lossy else "none"
                print(f"| {name} | {loss} | `{model}` | {flows} | {ratio:.2f} | {error:.0%} |")


if __name__ == "__main__":
    main()
