"""An experiment's recorded runs, and the simulator's runs of the same scenarios."""

import json
from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl

from flowfit.analysis.studies._simulated import Floats
from flowfit.analysis.studies.framework.claims import Origin
from flowfit.analysis.studies.framework.estimates import Estimate
from flowfit.analysis.studies.framework.study import Run
from flowfit.analysis.studies.linux.scenarios import CLASSIC, NAME, SHAPED_STACKS
from flowfit.base import files, paths, units
from flowfit.collectors.scenario import Scenario
from flowfit.collectors.simulator import simulate

#: tools/save_linux_study.py writes it.
SHIPPED = paths.RECORDINGS / "linux-study"
TABLES = ("runs", "transfers", "elements")
ORIGINS: tuple[Origin, ...] = ("simulated", "measured")
#: A figure's panels, by their titles. Each sender has a column.
GRID: dict[str, tuple[Origin, str]] = {
    **{f"{stack}: simulator": ("simulated", stack) for stack in SHAPED_STACKS},
    **{f"{stack}: kernel": ("measured", stack) for stack in SHAPED_STACKS},
    f"{CLASSIC}: model": ("model", CLASSIC),
}


@dataclass(frozen=True)
class Sides:
    """Both frames have a column for `origin` and for each of the experiment's parameters."""

    transfers: pl.DataFrame
    gateways: pl.DataFrame
    #: A sentence on where the kernel's runs were made.
    provenance: str

    def values(self, column: str, **equal: object) -> Floats:
        rows = self.transfers if column in self.transfers.columns else self.gateways
        return rows.filter(**equal)[column].drop_nulls().cast(pl.Float64).to_numpy()


def load(run: Run, experiment: str, simulates: bool = True) -> Sides:
    is_own = NAME in run.read("runs")["name"]
    runs, transfers, elements = (
        run.read(table)
        if is_own
        else pl.read_parquet(files.table_file(SHIPPED, table).read_bytes())
        for table in TABLES
    )
    runs = runs.filter(
        pl.col("parameters").str.json_path_match("$.experiment") == experiment, name=NAME
    )
    parameters = pl.DataFrame(list(map(json.loads, runs["parameters"])), infer_schema_length=None)
    parameters = parameters.with_columns(runs["run_id"])
    sides = [(transfers, elements, "measured")]
    if simulates:
        truth, ids = simulate(map(Scenario.model_validate_json, runs["scenario"])), runs["run_id"]
        flows, path = (
            rows.drop("case", "seed").with_columns(ids[rows["case"]])
            for rows in (truth.transfers, truth.elements)
        )
        sides.append((flows, path, "simulated"))

    def joined(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
        return pl.concat(frames, how="diagonal").join(parameters, "run_id", maintain_order="left")

    where = "on this machine" if is_own else "that come with flowfit"
    provenance = f"The kernel's values are from {units.count(len(runs), 'lab run')} {where}"
    provenance += f", on {runs['kernel'][0]}"
    if spoiled := runs["spoiled"].count():
        provenance += f"; the lab fell behind the clock and so spoiled {spoiled} of them"
    return Sides(
        joined(rows.with_columns(origin=pl.lit(origin)) for rows, _, origin in sides),
        joined(
            rows.filter(kind="gateway").with_columns(origin=pl.lit(origin))
            for _, rows, origin in sides
        ),
        provenance + ".",
    )


def carries_over(authors: str, finding: str, stack: str) -> str:
    """A claim's words. No paper tried these senders, so a failure is not the paper's."""
    return f"{authors} found that {finding}. Does that hold for {stack} on today's Linux?"


def beside(simulated: Estimate) -> str:
    """The end of a claim's quantity, since the table has no column for the simulator."""
    return f" (the simulator gives {units.rounded(simulated.value)})"
