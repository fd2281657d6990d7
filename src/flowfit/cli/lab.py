"""`flowfit lab`: one scenario on the kernel's own TCP."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from flowfit.base import files, units
from flowfit.base.errors import UsageError
from flowfit.base.progress import progress_bar
from flowfit.cli.run_summary import echo_run
from flowfit.cli.shared import scenario_options, warn

if TYPE_CHECKING:
    from flowfit.collectors.simulator import Keep


@click.command(short_help="Run a scenario on this Linux kernel.")
@scenario_options
def lab(scenario_file: Path, output: Path, seed: int | None, keep: "Keep") -> None:
    """Run a scenario on this Linux kernel, and write its captures and the kernel's own record.

    It needs no root, runs in real time, and sends nothing outside its own network namespaces.
    """
    from flowfit.collectors.lab import recording, settings
    from flowfit.collectors.scenario import Scenario
    from flowfit.collectors.scenario.cost import Cost
    from flowfit.collectors.simulator import Run

    scenario = Scenario.load(scenario_file)
    if cause := settings.refusal(scenario):
        raise UsageError(f"{files.as_text(scenario_file)}: {cause}")
    warn(Cost.of(scenario, keep, in_the_lab=True).warnings(files.as_text(scenario_file), output))
    run = Run(scenario, scenario.seed if seed is None else seed)
    with progress_bar() as show:
        made = recording.record(run, output, keep, lambda done: show("running", done, 1))
    echo_run(f"Ran on Linux with seed {run.seed}", made.transfers, output)
    median, p99, worst = (
        units.duration(made.health[f"lateness_{name}_s"]) for name in ("median", "p99", "max")
    )
    click.echo(f"  lateness  median {median}, 99th percentile {p99}, worst {worst}")
    if keys := dict.fromkeys(each.key for each in settings.differences(scenario)):
        click.echo(
            f"note: Linux used its own {', '.join(keys)} in place of the profile's", err=True
        )
    if made.spoiled:
        advice = "run it again on a quieter machine, or at a lower rate"
        click.echo(f"spoiled: {made.spoiled}; {advice}", err=True)
