"""A user's own throughput model: a function, named as `file.py:function` or `package:function`.

Its arguments say what it needs. Those with the names of measurements get a flow's, and the others
are free parameters, whose defaults are where the fit starts.
"""

import inspect
import re
import sys
import traceback
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from importlib import import_module, util
from pathlib import Path
from typing import Any, Self

from flowfit.analysis.schema import TABLES
from flowfit.base import files
from flowfit.base.errors import UsageError

#: What flowfit's models are given, under their names for it.
INPUTS = ("mss_bytes", "rtt_s", "loss_rate")
#: The columns of `flows` that a model may take too. None of them gives the goodput away.
COLUMNS = (
    *("rtt_min_s", "unique_bytes", "receiver_window_max_bytes", "segments_per_ack", "sack"),
    *("path_reorder_ratio", "packet_train_bps", "congestion_control", "limited_by", "root_cause"),
)
#: The models that the tables `predictions` and `fits` have already.
TAKEN = (
    *("mathis", "pftk", "cardwell", "cubic", "shaping", "transfer_time", "mix", "reordering"),
    *("loss", "aimd", "bottleneck", "policer"),
)
_REFERENCE = re.compile(r"(.+\.py|\w+(?:\.\w+)*):(\w+)", re.DOTALL)


def split(reference: str) -> tuple[str, str]:
    """The file or module, and the function."""
    if not (found := _REFERENCE.fullmatch(reference)):
        raise ValueError("it should name a function, as my_model.py:goodput or package:goodput do")
    return found[1], found[2]


def anchored(reference: str, folder: Path) -> str:
    place, name = split(reference)
    return f"{files.within(folder, place)}:{name}" if place.endswith(".py") else reference


def file_of(reference: str) -> Path:
    place, _ = split(reference)
    return Path(place if place.endswith(".py") else inspect.getfile(import_module(place)))


@dataclass(frozen=True)
class OwnModel:
    name: str
    function: Callable[..., Any]
    #: Those of `INPUTS` and `COLUMNS` that it takes, and whether it needs each to be known.
    inputs: dict[str, bool]
    #: The free parameters, with their defaults.
    parameters: dict[str, float]

    @classmethod
    def load(cls, reference: str) -> Self:
        """This runs the user's file."""
        try:
            place, name = split(reference)
        except ValueError as error:
            raise UsageError(f"{reference}: {error}") from None
        try:
            module = _run(Path(place)) if place.endswith(".py") else import_module(place)
        except OSError as error:
            raise UsageError(f"{place}: {error.strerror or error}") from error
        except (Exception, SystemExit) as error:
            raise UsageError(f"{place} cannot be imported: {failure(error, place)}") from error
        if not callable(function := getattr(module, name, None)):
            raise UsageError(f"{place} has no function `{name}`")
        return cls.of(function, name, f"{place}: ")

    @classmethod
    def of(cls, function: Callable[..., Any], name: str, where: str = "") -> Self:
        if name in TAKEN:
            raise UsageError(f"{where}flowfit has a model `{name}`; give yours another name")
        inputs, parameters = {}, {}
        measurements = {column.name for column in TABLES["flows"].columns}
        for each in inspect.signature(function).parameters.values():
            is_named = each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)
            if is_named and each.name in (*INPUTS, *COLUMNS):
                inputs[each.name] = each.default is each.empty
            elif is_named and _is_number(each.default) and each.name not in measurements:
                parameters[each.name] = float(each.default)
            elif each.name in measurements or (
                each.default is each.empty and each.kind not in _STARRED
            ):
                raise UsageError(
                    f"{where}the model `{name}` cannot be given `{each.name}`. A parameter to fit"
                    " needs a default such as 1.0, and the measurements that a model can take by"
                    f" name are {', '.join([*INPUTS, *COLUMNS])}"
                )
        return cls(name, function, inputs, parameters)


_STARRED = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def check(references: Iterable[str]) -> None:
    """Raises UsageError unless each loads, under a name of its own."""
    names = [OwnModel.load(reference).name for reference in references]
    if twice := [name for name in names if names.count(name) > 1]:
        raise UsageError(f"two models are called `{twice[0]}`; give one function another name")


def failure(error: BaseException, file: str) -> str:
    """An exception in the user's code, with its last line in that file."""
    lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == file]
    return f"{type(error).__name__}: {error}" + (f" (line {lines[-1]})" if lines else "")


def _run(file: Path) -> object:
    """As with `python file.py`, it can import the files beside it."""
    spec = util.spec_from_file_location(f"flowfit_own_{file.stem}", file)
    assert spec and spec.loader, "the name ends in .py"
    module = sys.modules[spec.name] = util.module_from_spec(spec)
    sys.path.append(str(file.parent))
    try:
        spec.loader.exec_module(module)
    finally:
        sys.path.remove(str(file.parent))
    return module
