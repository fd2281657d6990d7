"""`flowfit simulate`: one scenario on the packet-level simulator."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from flowfit.base import files
from flowfit.base.progress import progress_bar
from flowfit.cli.run_summary import echo_run
from flowfit.cli.shared import scenario_options, warn

if TYPE_CHECKING:
    from flowfit.collectors.simulator import Keep


@click.command(short_help="Run a scenario on the simulator.")
@scenario_options
def simulate(scenario_file: Path, output: Path, seed: int | None, keep: "Keep") -> None:
    """Simulate a scenario, and write its captures and a record of what really happened."""
    from flowfit.collectors import simulator
    from flowfit.collectors.scenario import Scenario
    from flowfit.collectors.scenario.cost import Cost

    scenario = Scenario.load(scenario_file)
    warn(Cost.of(scenario, keep).warnings(files.as_text(scenario_file), output))
    run = simulator.Run(scenario, scenario.seed if seed is None else seed)
    with progress_bar() as show:
        transfers = simulator.record(run, output, keep, lambda done: show("simulating", done, 1))
    echo_run(f"Simulated with seed {run.seed}", transfers, output)
