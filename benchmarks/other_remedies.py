"""Tries a remedy that is not a fault's own cure on a simulated situation."""

from collections.abc import Mapping
from typing import Any

import situations
from generate import simulated_s

from flowfit.collectors.scenario import Scenario


def speedup(label: Mapping[str, Any], remedy: Mapping[str, Any]) -> float | None:
    """For a label and a row of `remedies`. None if the situation has nothing that it changes."""
    if label["origin"] != "simulated":
        return None
    situation = situations.draw(label["name"], label["cause"], situations.SIMULATOR)
    before = situation.scenario().model_dump(mode="json", exclude_unset=True)
    keys = situation.scenario().model_dump(mode="json", exclude_unset=True)
    flow, elements = keys["flows"][0], [*keys["forward"], *keys["reverse"]]

    def each(kind: str) -> list[dict[str, Any]]:
        return [element[kind] for element in elements if element.get(kind)]

    match remedy["remedy"]:
        case "halve_rtt":
            for link in each("link"):
                link["delay_s"] /= 2
        case "double_link":
            link = each("link")[0]
            link |= {key: 2 * link[key] for key in ("rate_bps", "queue_packets")}
        case "shape":
            for element in (element for element in elements if element.get("policer")):
                element["shaper"] = element.pop("policer")
        case "use_rack":
            flow |= {
                "sack": True,
                "timestamps": True,
                "dsack": True,
                "recovery": "sack",
                "dupthresh": "rack",
            }
        case "raise_dupthresh":
            flow["dupthresh"] = round(remedy["value"])
        case "shorten_mix":
            for detour in each("detour"):
                detour["delay_s"] /= 2
    time_s = None if keys == before else simulated_s(Scenario.of(keys))
    return label["completion_time_s"] / time_s if time_s else None
