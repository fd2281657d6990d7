"""Puts a link with delay and loss between the private network's tor processes."""

import json
import threading

from flowfit import _engine
from flowfit.collectors.lab import network
from flowfit.collectors.scenario import Scenario
from flowfit.collectors.scenario.elements import Element, Link, Loss
from flowfit.collectors.scenario.values import MAX_SECONDS

#: From the range for benchmarks (RFC 2544). engine/src/lab/reflector.rs has the method.
_OWN, _MIRROR = "198.18.0.1", "198.19.0.1"


def start(delay_s: float, loss_rate: float, seed: int) -> str:
    """Returns the address at which the processes reach one another over such links."""
    path = [Element(loss=Loss(p=loss_rate, packets="all")), Element(link=Link(delay_s=delay_s))]
    scenario = Scenario(forward=path, duration_s=MAX_SECONDS).model_dump(mode="json")
    arguments = (json.dumps(scenario), seed, network.mirror(_OWN, _MIRROR).detach())
    threading.Thread(target=_engine.reflect, args=arguments, daemon=True).start()
    return _MIRROR
