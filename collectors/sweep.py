"""Spreads a scenario over values of some of its keys, and over seeds."""

import copy
import itertools
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from flowfit.base import yaml_files
from flowfit.base.errors import UsageError
from flowfit.collectors.scenario import Scenario
from flowfit.collectors.scenario.rate_trace import RateTrace

KEY = re.compile(r"[a-z_0-9]+(\[\d{1,5}\])?(\.[a-z_0-9]+(\[\d{1,5}\])?)*")


class Case(NamedTuple):
    #: The value of each varied key.
    parameters: dict[str, Any]
    scenario: Scenario


def cases(
    base: Mapping[str, Any], vary: Mapping[str, Sequence[Any]], source: str
) -> Iterator[Case]:
    """Every combination of the values, the last key's changing fastest."""
    traces: dict[str, int] = {}
    for values in itertools.product(*vary.values()):
        chosen = {key: _typed(value, traces) for key, value in zip(vary, values, strict=True)}
        settings = copy.deepcopy({"flows": [{}], **base})
        where = ", ".join([source, *(f"{key} = {value}" for key, value in chosen.items())])
        for key, value in zip(vary, values, strict=True):
            _assign(settings, key, copy.deepcopy(value), source)
        yield Case(chosen, Scenario.of(settings, where))


def with_pinned_traces(value: Any, folder: Path, key: str = "") -> Any:
    """The value of a key, with each trace in it by its whole path and its digest."""
    if key.rpartition(".")[2] == "trace" and value is not None:
        return yaml_files.validate(value, RateTrace, f"`{key}`", folder=folder).model_dump()
    if isinstance(value, dict):
        return {name: with_pinned_traces(each, folder, str(name)) for name, each in value.items()}
    if isinstance(value, list):
        return [with_pinned_traces(each, folder) for each in value]
    return value


def _assign(settings: Any, key: str, value: Any, source: str) -> None:
    *way, last = (int(part) if part.isdecimal() else part for part in re.findall(r"\w+", key))
    try:
        for part in way:
            settings = settings[part]
        settings[last] = value
    except (LookupError, TypeError) as error:
        raise UsageError(f"{source}: the scenario has no place for `{key}`") from error


def _typed(value: Any, traces: dict[str, int]) -> Any:
    """YAML's scalars arrive as text, and a query wants numbers.

    A trace's name may be private, so it goes by its number among the sweep's `traces`.
    """
    if isinstance(value, dict) and value.keys() == RateTrace.model_fields.keys():
        return f"trace {traces.setdefault(value['sha256'], len(traces) + 1)}"
    if isinstance(value, list):
        return [_typed(inner, traces) for inner in value]
    if isinstance(value, dict):
        return {key: _typed(inner, traces) for key, inner in value.items()}
    try:
        return json.loads(value, parse_constant=str) if isinstance(value, str) else value
    except ValueError:
        return value
