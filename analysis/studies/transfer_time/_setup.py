"""Section 4's transfers, by the round-based model and by the packet simulator."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from flowfit.analysis.studies._simulated import HEADER_BYTES, Keys, classic_flow, link
from flowfit.analysis.studies.framework import estimates, rule
from flowfit.analysis.studies.framework.claims import Claim
from flowfit.analysis.studies.framework.plots import Panel, Series
from flowfit.analysis.studies.framework.study import Run
from flowfit.collectors.simulator import simulate
from flowfit.models import transfer_time
from flowfit.models.transfer_time import Distribution, Loss, Reno

Origin = Literal["model", "simulated"]
ORIGINS: tuple[Origin, Origin] = ("simulated", "model")
ROUNDS, SHARE = "Time (rounds)", "Share of the transfers"
#: The rows of what `Transfer.trials` gives.
TIME, TIMEOUTS, SENT, LOST = range(4)
_PACKET_BYTES = 1000
_CURVE_POINTS = 60


@dataclass(frozen=True)
class Transfer:
    loss: Loss
    packets: int = 1024
    delayed_acks: bool = True
    rtt_s: float = 0.1
    #: How many times the usual number of trials the model makes.
    effort: int = 1

    def trials(self, run: Run, origin: Origin) -> NDArray[np.float64]:
        """A column for each transfer."""
        return _trials(self, run.scale, run.seed, origin)

    def distribution(self, run: Run, origin: Origin, row: int = TIME) -> Distribution:
        return Distribution.of(self.trials(run, origin)[row])

    def scenario(self) -> Keys:
        reno, mss = Reno(), _PACKET_BYTES - HEADER_BYTES
        timeout_s = reno.timeout_rounds * self.rtt_s
        flow = classic_flow(
            _PACKET_BYTES,
            size_bytes=mss * self.packets,
            receive_window_bytes=mss * reno.max_window_segments,
            initial_ssthresh_segments=reno.initial_ssthresh_segments,
            delayed_acks=self.delayed_acks,
            # The estimator then stays below the floor, so that the first timeout is fixed.
            rttvar_factor=1,
            min_rto_s=timeout_s,
            initial_rto_s=timeout_s,
            max_rto_s=64 * timeout_s,
        )
        path = link(1e9, self.rtt_s / 2)
        return {
            "duration_s": 1e6,
            "forward": [path, {"loss": {"kind": "correlated", "p": self.loss.p, "q": self.loss.q}}],
            "reverse": [path, {"loss": {"p": self.loss.ack_loss}}],
            "flows": [flow],
        }


@cache
def _trials(transfer: Transfer, scale: str, seed: int, origin: Origin) -> NDArray[np.float64]:
    run = Run(scale, seed)
    # A quick run takes as many of the long transfers as it can afford.
    fewer = max(1, transfer.packets // 2048)
    if origin == "model":
        count = transfer.effort * run.size(5000 // fewer, 10_000)
        reno = Reno(transfer.delayed_acks)
        found = transfer_time.sample(transfer.packets, transfer.loss, reno, count, seed)
        return np.array(
            [found.rounds, found.timeouts, found.sent_segments, found.lost_segments], dtype=float
        )
    rows = simulate(transfer.scenario(), run.seeds(500 // fewer, 1000)).transfers
    counts = (rows[name] for name in ("timeouts", "sent_packets", "dropped_packets"))
    return np.array([rows["transfer_time_s"] / transfer.rtt_s, *counts], dtype=float)


def mean_ratio(above: Any, below: Any) -> Any:
    return above[TIME].mean(axis=-1) / below[TIME].mean(axis=-1)


def added_percent(slower: Any, plain: Any) -> Any:
    return 100 * (mean_ratio(slower, plain) - 1)


def model_claim(
    run: Run, statistic: Callable[..., Any], *transfers: Transfer, **words: Any
) -> Claim:
    """A claim about the paper's model. `statistic` takes each transfer's trials."""
    simulated, modelled = (
        [transfer.trials(run, origin) for transfer in transfers] for origin in ORIGINS
    )
    return Claim(
        model=estimates.bootstrap(statistic, *modelled),
        measured=estimates.bootstrap(statistic, *simulated),
        judged="model",
        **words,
    )


def cdf(label: str | None, origin: Origin, found: Distribution, factor: float = 1) -> Series:
    """Up to the 99.5th percentile, with the values divided by `factor`."""
    ends = max(0, found.quantile(0.001) - 1), found.quantile(0.995)
    values = np.unique(np.linspace(*ends, _CURVE_POINTS).round())
    return Series(label, origin, values / factor, found.cdf(values), "line")


def cdf_panel(
    run: Run,
    title: str,
    transfers: Mapping[str, Transfer],
    row: int = TIME,
    is_corrected: bool = False,
) -> Panel:
    """Corrected distributions are scaled to the first one's mean."""
    series = []
    for origin in ORIGINS:
        found = {label: each.distribution(run, origin, row) for label, each in transfers.items()}
        first = next(iter(found.values()))
        series += [
            cdf(label, origin, each, each.mean / first.mean if is_corrected else 1)
            for label, each in found.items()
        ]
    across = (
        "Timeouts" if row == TIMEOUTS else "Corrected time (rounds)" if is_corrected else ROUNDS
    )
    return Panel(across, SHARE, series, title)


def shape_claim(run: Run, one: Transfer, other: Transfer | None, **words: Any) -> Claim:
    """That the time of `one`, once corrected, is distributed as that of `other`. With no other,
    that its number of timeouts is normal."""

    def distance(origin: Origin) -> estimates.Estimate:
        # The usual number of trials leaves a distance uncertain by half of its tolerance.
        given = [
            replace(each, effort=10 if origin == "model" else 1) for each in (one, other) if each
        ]
        ours, *theirs = (
            each.distribution(run, origin, TIME if other else TIMEOUTS) for each in given
        )
        gap = (
            ours.distance(theirs[0], ours.mean / theirs[0].mean)
            if other
            else ours.distance(ours.normal())
        )
        return estimates.distance(gap, *(each.trials(run, origin).shape[-1] for each in given))

    return Claim(
        model=distance("model"),
        measured=distance("simulated"),
        judged="model",
        tolerance=rule.SMALL_SHARE,
        **words,
    )
