"""A scenario as the engine takes it, as the database stores it, and as it names its runs."""

import json
from collections.abc import Iterator
from typing import Any

from pydantic_core import to_json

from flowfit.base.errors import UsageError
from flowfit.collectors.scenario import Cross, Flow, Scenario
from flowfit.collectors.scenario.elements import Link

_LATER_FLOW_KEYS = (
    *("direction", "parallel", "captured", "requests", "opened_by", "pauses", "nagle"),
    *("application_window_bytes", "send_buffer_bytes", "write_bytes", "read_rate_bps"),
    *("window_autotuning", "hystart", "slow_start_after_idle", "ecn", "pacing"),
    *("max_pacing_rate_bps", "tso", "gro", "mtu_probing"),
)
#: The keys that the first release did not have, with their defaults. A new key must be listed.
_LATER: dict[type, dict[str, Any]] = {
    type(usual): usual.model_dump(mode="json", include=set(keys))
    for usual, keys in (
        (Scenario(), ["captures"]),
        (Link(), ["codel", "fq_codel", "variation", "trace"]),
        (Flow(), _LATER_FLOW_KEYS),
        (Cross(rate_bps=1e6), ["captured"]),
    )
}


def for_the_engine(scenario: Scenario) -> dict[str, Any]:
    """With the content of each trace in place of its name."""
    values = scenario.model_dump(mode="json")
    for link, keys in _links(scenario, values):
        try:
            keys["trace"] = link.trace and link.trace.steps()
        except ValueError as error:
            raise UsageError(str(error)) from error
    return values


def identity(scenario: Scenario) -> str:
    """The same in every release and folder, since recordings are found again by it.

    So it leaves out later keys that have their defaults, and the names of traces.
    """
    values = json.loads(scenario.model_dump_json())
    parts = [
        (scenario, values),
        *_links(scenario, values),
        *zip(scenario.flows, values["flows"], strict=True),
        *zip(scenario.cross_traffic, values["cross_traffic"], strict=True),
    ]
    for part, keys in parts:
        if keys.get("trace"):
            del keys["trace"]["file"]
        for key, usual in _LATER[type(part)].items():
            if keys[key] == usual:
                del keys[key]
    return to_json(values).decode()


def for_the_database(values: dict[str, Any]) -> str:
    """From a scenario's keys. A trace is known by its digest, since its path may be private."""
    elements = [*values.get("forward", ()), *values.get("reverse", ())]
    if any(element.get("link", {}).get("trace") for element in elements):
        values = json.loads(to_json(values), object_hook=_without_file)
    return to_json(values).decode()


def _without_file(keys: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if key != "file"}


def _links(scenario: Scenario, values: dict[str, Any]) -> Iterator[tuple[Link, dict[str, Any]]]:
    elements = [*scenario.forward, *scenario.reverse]
    for element, keys in zip(elements, [*values["forward"], *values["reverse"]], strict=True):
        if element.link:
            yield element.link, keys["link"]
