"""Section 3's network, as a scenario and as the model sees it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import polars as pl

from flowfit.analysis.studies._simulated import (
    HEADER_BYTES,
    MODERN,
    Floats,
    Keys,
    classic_flow,
    link,
    sweep,
)
from flowfit.analysis.studies.framework import estimates
from flowfit.analysis.studies.framework.cases import under_settings
from flowfit.analysis.studies.framework.estimates import Estimate
from flowfit.models import tampered

PACKET_BYTES, RTT_S, DURATION_S = 1500, 0.04, 60
AS_ANALYSED = "the paper's senders"
#: The choices that the paper does not state, as changes to every flow.
SETTINGS: dict[str, Keys] = {
    AS_ANALYSED: {},
    "one fast retransmit a window": {"bugfix": True},
    "halving at timeouts": {"timeout_beta": 0.5},
    "modern timers": MODERN,
}
RATIO, ALPHA = "Throughput ratio", "alpha (segments a round trip)"


@dataclass(frozen=True)
class Dumbbell:
    """The tampered flows come first."""

    alpha: float = 1
    beta: float = 0.5
    reno_flows: int = 1
    tampered_flows: int = 1
    rate_bps: float = 1e7
    sack: bool = False

    def scenario(self, setting: str = AS_ANALYSED) -> Keys:
        hosts = {"access_rate_bps": 1e8, "access_delay_s": 0.005, "start_spread_s": 1}
        # The paper's Reno cuts its window again for a second loss in it (section 2.3).
        reno = classic_flow(PACKET_BYTES, **hosts, bugfix=False)
        greedy = {"tcp": "aimd", "alpha": self.alpha, "beta": self.beta, "timeout_beta": self.beta}
        flows = [
            reno | greedy | {"sack": self.sack, "count": self.tampered_flows},
            reno | {"count": self.reno_flows},
        ]
        buffer = round(2 * self.rate_bps * RTT_S / 8 / PACKET_BYTES)
        path = [link(self.rate_bps, 0.01, buffer), link(1e8, 0.005)]
        return {
            "duration_s": DURATION_S,
            "forward": path,
            "reverse": path[::-1],
            "flows": [flow | SETTINGS[setting] for flow in flows],
        }

    @property
    def has_steady_state(self) -> bool:
        """In the model, a window that neither a loss nor a timeout reduces grows without end."""
        return self.beta < 1 or (self.alpha >= 3 and not self.sack)

    def model(self, rto_s: float = 1) -> tampered.Shares:
        return _shares(self, rto_s)


@cache
def _shares(case: Dumbbell, rto_s: float) -> tampered.Shares:
    shares: tampered.Shares = tampered.shares(**vars(case), rtt_s=RTT_S, rto_s=rto_s)
    return shares


@dataclass(frozen=True)
class Rates:
    """A flow's mean Mbit/s of whole packets, for each seed."""

    tampered: Floats
    reno: Floats

    @cached_property
    def ratio(self) -> Estimate:
        return ratio(self.tampered, self.reno)


#: The outcomes under one setting.
Results = dict[Dumbbell, Rates]


def ratio(above: Floats, below: Floats) -> Estimate:
    """Of two means over the same seeds. A flow may all but starve, so the interval is found for
    the ratio's logarithm."""
    return estimates.on_log_scale(lambda a, b: a.mean(-1) / b.mean(-1), above, below, paired=True)


def simulated(cases: Iterable[Dumbbell], seeds: range, setting: str = AS_ANALYSED) -> Results:
    mbps = pl.col("goodput_bps").fill_null(0) / 1e6 * PACKET_BYTES / (PACKET_BYTES - HEADER_BYTES)
    results = {}
    for case, outcome in sweep({case: case.scenario(setting) for case in cases}, seeds).items():
        own = pl.col("flow") < case.tampered_flows
        results[case] = Rates(*(outcome.of_flows(mbps.filter(kind).mean()) for kind in (own, ~own)))
    return results


class Trials:
    """Some cases under every setting."""

    def __init__(self, cases: list[Dumbbell], seeds: range) -> None:
        self._results = {setting: simulated(cases, seeds, setting) for setting in SETTINGS}
        self.as_analysed = self._results[AS_ANALYSED]

    def judged(self, value: Callable[[Results], Estimate]) -> dict[str, Any]:
        return under_settings({name: value(results) for name, results in self._results.items()})


def grid(base: Dumbbell, alphas: Iterable[float], betas: Iterable[float]) -> list[Dumbbell]:
    listed = list(alphas)
    return [replace(base, alpha=alpha, beta=beta) for beta in betas for alpha in listed]
