"""`flowfit run` and `flowfit analyze`: the workflow, with a config or with paths."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from flowfit.base import files
from flowfit.base.errors import UsageError
from flowfit.cli.results_summary import summarize
from flowfit.cli.shared import (
    cores_option,
    output_option,
    packets_option,
    rotated_option,
    traffic_options,
    validated,
    warn,
)

if TYPE_CHECKING:
    from flowfit.analysis.traffic import Traffic

_CONFIG_ENDINGS = (".yaml", ".yml", ".json")
#: Snakemake's options that would undo flowfit's own, and what to do instead.
_SET_BY_FLOWFIT = {
    "-C": "put the keys in a config file",
    **dict.fromkeys(("--directory", "-d"), "name the results folder with -o"),
    **dict.fromkeys(("--snakefile", "-s"), "import flowfit into your Snakefile as a module"),
}

slurm_option = click.option("--slurm", is_flag=True, help="Submit the jobs to a Slurm cluster.")
job_cores_option = cores_option(
    "How many cores to use; with --slurm, the most for one job.  [default: all; with --slurm, 2]"
)

anonymize_option = click.option(
    "--anonymize",
    is_flag=True,
    help="Replace addresses and file names in the database, the report and the figures.",
)


@click.command(context_settings={"ignore_unknown_options": True})
@click.option(
    "--config",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="A YAML config. Without one: the examples and the papers' studies.",
)
@output_option
@anonymize_option
@job_cores_option
@slurm_option
@click.argument("options", nargs=-1, type=click.UNPROCESSED, metavar="[SNAKEMAKE OPTIONS]")
def run(
    config: Path | None,
    output: Path,
    anonymize: bool,
    cores: int | None,
    slurm: bool,
    options: Sequence[str],
) -> None:
    """Run the whole workflow. Options that are not listed here go to Snakemake.

    The config may also come first with no flag, or after Snakemake's --configfile.
    """
    from flowfit.run import runner
    from flowfit.run.plan import Jobs
    from flowfit.workflow.schema import DEFAULT_CONFIG, Config

    config, options = _with_config(config, options)
    settings = Config.load(config or DEFAULT_CONFIG)
    settings = settings.model_copy(update={"anonymize": anonymize or settings.anonymize})
    warn(Jobs(settings).warnings(output))
    changed = runner.run(settings, output, cores=cores, options=options, on_slurm=slurm)
    # Options such as --dry-run and --dag print an answer of their own, and make no results.
    if changed or not options:
        summarize(output, changed, report=True)


def _with_config(config: Path | None, options: Sequence[str]) -> tuple[Path | None, list[str]]:
    """Takes a config out of Snakemake's options, and refuses those that flowfit sets itself."""
    configs, others, words = [config] if config else [], [], iter(options)
    for position, word in enumerate(words):
        flag, _, value = word.partition("=")
        if flag in ("--configfile", "--configfiles"):
            if not (value := value or next(words, "")):
                raise UsageError(f"{flag} needs the name of a file")
            configs.append(Path(value))
        elif position == 0 and word[:1] != "-" and word.lower().endswith(_CONFIG_ENDINGS):
            configs.append(Path(word))
        elif flag in _SET_BY_FLOWFIT:
            raise UsageError(f"{flag} cannot be passed on to Snakemake; {_SET_BY_FLOWFIT[flag]}")
        else:
            others.append(word)
    if len(configs) > 1:
        raise UsageError(f"a run has one config, but both {configs[0]} and {configs[1]} were given")
    return next(iter(configs), None), others


@click.command(short_help="Analyse captures and Tor's data.")
@click.argument(
    "paths",
    nargs=-1,
    required=True,
    metavar="PATH...",
    type=click.Path(readable=False),
)
@output_option
@click.option(
    "--samples",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="A CSV or TSV sheet that labels the captures, to compare groups of them.",
)
@click.option(
    "--compare",
    "columns",
    multiple=True,
    metavar="COLUMN",
    help="A column of the sheet to compare by. It can be repeated.  [default: all]",
)
@click.option(
    "--crossed",
    is_flag=True,
    help="Also compare by each column separately for each value of the other columns.",
)
@click.option(
    "--paired-by",
    metavar="COLUMN",
    help="Compare pairs of captures that have the same value in this column.",
)
@traffic_options
@click.option(
    "--model",
    "own",
    multiple=True,
    metavar="FILE.py:FUNCTION",
    help="A throughput model of your own, to fit and rank. It can be repeated.",
)
@click.option("--no-report", is_flag=True, help="Stop at the database.")
@rotated_option
@packets_option
@anonymize_option
@job_cores_option
@slurm_option
def analyze(
    paths: tuple[str, ...],
    output: Path,
    samples: Path | None,
    columns: tuple[str, ...],
    crossed: bool,
    paired_by: str | None,
    traffic: "Traffic | None",
    own: tuple[str, ...],
    no_report: bool,
    rotated: bool,
    packets: bool,
    anonymize: bool,
    cores: int | None,
    slurm: bool,
) -> None:
    """Analyse captures and Tor's data, given as files, folders or s3:// URLs."""
    from flowfit.analysis.comparison import Comparison
    from flowfit.run import runner
    from flowfit.workflow.schema import Config, Models

    compare = {"columns": columns, "crossed": crossed, "paired_by": paired_by}
    keys = {
        "inputs": list(map(_located, paths)),
        "traffic": traffic,
        "samples": samples and files.absolute(samples),
        "compare": validated(compare, Comparison, "analyze", {"columns": "--compare"}),
        "models": validated({"own": own}, Models, "analyze", {"own": "--model"}).anchored(Path()),
        "rotated": rotated,
        "packets": packets,
        "anonymize": anonymize,
    }
    settings = validated(keys, Config, "analyze")
    changed = runner.run(settings, output, report=not no_report, cores=cores, on_slurm=slurm)
    summarize(output, changed, report=not no_report)


def _located(given: str) -> Path | str:
    from flowfit.workflow.schema import path_or_url

    try:
        place = path_or_url(given)
    except ValueError as error:
        raise click.BadParameter(f"{given}: {error}") from error
    return files.absolute(place) if isinstance(place, Path) else place
