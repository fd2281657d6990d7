"""What the Snakefile and its rules call, in Snakemake's process."""

import hashlib
import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path

from flowfit import _engine
from flowfit.base import files, yaml_files
from flowfit.base.keys import key_of
from flowfit.run import layout, parent_process, products
from flowfit.run.plan import Plan
from flowfit.workflow.schema import Config

#: -P keeps files in the results folder from being imported.
STEP = [sys.executable, "-P", "-m", "flowfit.run.steps"]
_RESULTS_VARIABLE = "FLOWFIT_RESULTS"
_UNTIL_EXIT = ExitStack()


def results_folder(is_main: bool) -> str:
    """Unless `--directory` names one. Snakemake does not pass that on to a cluster's nodes."""
    return str(layout.DEFAULT_RESULTS) if is_main else os.environ.get(_RESULTS_VARIABLE, ".")


def prepare(
    values: Mapping[str, object], config_files: Sequence[str], started_in: str, is_main: bool
) -> Plan:
    """The plan of a run in the current folder, from Snakemake's `config`.

    A run is planned once. Snakemake under `flowfit`, and on a cluster's nodes, takes that plan.
    """
    products.protect()
    os.environ[_RESULTS_VARIABLE] = str(Path.cwd())
    if parent_process.follow() or not is_main:
        return Plan.saved()
    folder = Path(config_files[-1]).parent if config_files else Path(started_in)
    source = str(config_files[-1]) if config_files else "--config"
    _UNTIL_EXIT.enter_context(files.locked(Path.cwd()))
    plan = Plan.of(yaml_files.validate(dict(values), Config, source).anchored(folder), Path())
    plan.save(Path())
    os.environ.update(parent_process.environment())
    return plan


def code_version(*parts: str) -> str:
    """A digest of a stage's code, which as a rule's parameter makes an edit redo the stage.

    Each part is `engine`, or a file or folder in the package.
    """
    return key_of(*map(_digest, parts))


@cache
def _digest(part: str) -> bytes:
    root = Path(_engine.__file__) if part == "engine" else layout.PACKAGE / part
    digest = hashlib.blake2b()
    for path in sorted(root.rglob("*")) if root.is_dir() else [root]:
        if "__pycache__" not in path.parts and not path.is_dir():
            digest.update(path.read_bytes())
    return digest.digest()
