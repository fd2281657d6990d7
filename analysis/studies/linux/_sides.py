"""An experiment's recorded runs, and the simulator's runs of the same scenarios."""

import json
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


def load(run: Run, experiment: str) -> Sides:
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
    scenarios = dict(
        zip(runs["run_id"], map(Scenario.model_validate_json, runs["scenario"]), strict=True)
    )
    truth = simulate(scenarios.values())

    def both(recorded: pl.DataFrame, simulated: pl.DataFrame) -> pl.DataFrame:
        ids = pl.Series("run_id", list(scenarios))[simulated["case"]]
        sides = [
            recorded.with_columns(origin=pl.lit("measured")),
            simulated.drop("case", "seed").with_columns(ids, origin=pl.lit("simulated")),
        ]
        return pl.concat(sides, how="diagonal").join(parameters, "run_id", maintain_order="left")

    where = "on this machine" if is_own else "that come with flowfit"
    provenance = f"The kernel's values are from {units.count(len(runs), 'lab run')} {where}"
    provenance += f", on {runs['kernel'][0]}"
    if spoiled := runs["spoiled"].count():
        provenance += f"; a busy machine spoiled {spoiled} of them"
    gateways = both(elements, truth.elements).filter(kind="gateway")
    return Sides(both(transfers, truth.transfers), gateways, provenance + ".")


def beside(simulated: Estimate | None) -> str:
    """The end of a claim's quantity, since the table has no column for the simulator."""
    return "" if simulated is None else f" (the simulator gives {units.rounded(simulated.value)})"
