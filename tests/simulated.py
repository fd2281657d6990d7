"""What the tests of the simulator share."""

import subprocess

import polars as pl

from flowfit.collectors.scenario import Scenario
from flowfit.collectors.simulator import Run, record, simulate


def link(rate_bps, delay_s, **more):
    return {"link": {"rate_bps": rate_bps, "delay_s": delay_s, **more}}


def recorded(folder, scenario):
    """The packets' fates."""
    scenario = Scenario.of(scenario)
    record(Run(scenario, scenario.seed), folder)
    return pl.read_parquet(folder / "fates.parquet")


def transfer(forward, reverse=None, /, duration_s=60, warmup_s=0, **flow):
    """The row of one flow, which has the `kernel` profile unless it says otherwise."""
    path = {"forward": forward} | ({"reverse": reverse} if reverse else {})
    times = {"duration_s": duration_s, "warmup_s": warmup_s}
    scenario = path | times | {"flows": [{"profile": "kernel"} | flow]}
    return simulate(scenario).transfers.row(0, named=True)


def fields(tshark, capture, wanted, *names):
    """Of the frames that match a display filter."""
    command = [tshark, "-nr", capture, "-otcp.check_checksum:TRUE", "-oip.check_checksum:TRUE"]
    command += ["-Y", wanted, "-Tfields", *(f"-e{name}" for name in names)]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return [line.split("\t") for line in lines.splitlines()]
