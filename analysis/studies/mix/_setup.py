"""Section 5.1's network, as a scenario and as the two models see it."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flowfit.analysis.studies._captured import Captured, capture
from flowfit.analysis.studies._simulated import (
    HEADER_BYTES,
    Floats,
    Keys,
    classic_flow,
    link,
    sweep,
)
from flowfit.analysis.studies.framework import estimates
from flowfit.analysis.studies.framework.estimates import Estimate
from flowfit.analysis.studies.framework.study import Run
from flowfit.models import mix, reordering

PACKET_BYTES = 512
MEAN_DELAY_S = 0.005
#: The delay of each link, by the RTT that it gives with one mix.
HOPS_S = {"RTT 50 ms": 0.01, "RTT 210 ms": 0.05}
SHORT, LONG = HOPS_S
#: What the paper measured with one mix and dupthresh 3, and with none (section 5.2).
PAPER_WINDOW, PAPER_RATE, PAPER_FULL_RATE = 8.76, 31.23, 2441.4
#: The link counts as full from this share of its rate.
FULL = 0.9
FILLING = f"Seconds until the throughput over one RTT reaches {FULL:.0%} of the link's rate"
#: How long a flow is given to fill the link, which is more than any time that the paper states.
MOST_FILLING_S = 600
PROXY: Keys = {"kind": "simple_proxy"}
OURS, PRINTED, STATED = "flowfit's model", "the paper's model", "stated in the paper"
TIME, WINDOW, RATE = "Time (s)", "Mean peak of cwnd (segments)", "Throughput (packets/s)"


@dataclass(frozen=True)
class Sample:
    """The simulator's counts for the measured flow, with a value for each seed."""

    #: The mean of cwnd's peaks. A run that had none has its mean cwnd, which any peak will exceed.
    windows: Floats
    peaks: Floats
    rates: Floats
    rtts_ms: Floats

    @property
    def has_peaks(self) -> bool:
        return bool(self.peaks.all())

    @property
    def window(self) -> Estimate:
        return self.window_over(1)

    def window_over(self, segments: float) -> Estimate:
        """A run whose cwnd escapes has many times that of the others, so the interval is found
        for the mean's logarithm."""
        mean = estimates.on_log_scale(lambda windows: windows.mean(-1), self.windows)
        return Estimate(*(end / segments for end in mean if end is not None))

    @property
    def rate(self) -> Estimate:
        return estimates.mean(self.rates)


@dataclass(frozen=True)
class Network:
    dupthresh: int = 3
    hop_s: float = HOPS_S[SHORT]
    mixes: int = 1
    rate_bps: float = 1e7
    loss_rate: float = 0
    #: Changes to the stop-and-go mix and to the flow, which the models do not follow.
    mix: Keys = field(default_factory=lambda: {"mean_delay_s": MEAN_DELAY_S})
    flow: Keys = field(default_factory=dict)
    #: Flows like the measured one, which share its links and mixes.
    background_sessions: int = 0

    @property
    def link_packets_per_s(self) -> float:
        return self.rate_bps / 8 / PACKET_BYTES

    @property
    def path_rtt_s(self) -> float:
        return (self.mixes + 1) * (2 * self.hop_s + 1 / self.link_packets_per_s)

    @property
    def rtt_s(self) -> float:
        return self.path_rtt_s if self.mix == PROXY else self.round_trip()[0]

    def scenario(self, duration_s: float, warmup_s: float = 0) -> Keys:
        hop = link(self.rate_bps, self.hop_s)
        path = [hop, *[{"mix": self.mix}, hop] * self.mixes]
        flow = classic_flow(PACKET_BYTES, dupthresh=self.dupthresh) | self.flow
        others = {"count": self.background_sessions, "captured": False, "start_spread_s": 1}
        return {
            "duration_s": warmup_s + duration_s,
            "warmup_s": warmup_s,
            "forward": [*path, {"loss": {"p": self.loss_rate}}],
            "reverse": path,
            "flows": [flow, flow | others] if self.background_sessions else [flow],
        }

    def sample(self, run: Run, duration_s: float = 200, warmup_s: float = 20) -> Sample:
        scenario = self.scenario(run.size(1, 2) * duration_s, warmup_s)
        (outcome,) = sweep({None: scenario}, seeds(run)).values()
        columns = (
            pl.coalesce("mean_max_cwnd_segments", "mean_cwnd_segments"),
            pl.col("cwnd_maxima"),
            pl.col("goodput_bps") / 8 / (PACKET_BYTES - HEADER_BYTES),
            1000 * pl.col("rtt_mean_s"),
        )
        return Sample(*(outcome.of_flows(c.filter(pl.col("flow") == 0).first()) for c in columns))

    def captures(self, run: Run, duration_s: float, warmup_s: float = 0) -> list[Captured]:
        return [capture(self.scenario(duration_s, warmup_s), seed) for seed in seeds(run)]

    def round_trip(self) -> tuple[float, float]:
        return mix.round_trip(
            path_rtt_s=self.path_rtt_s, mean_delay_s=MEAN_DELAY_S, mixes=self.mixes
        )

    def printed_rate(self, window: float | None = None) -> float:
        """Equation 14 in packets a second, up to the link's rate."""
        rtt_s, variance = self.round_trip()
        window = window or mix.mean_max_cwnd(self.dupthresh)
        bps = mix.throughput_bps(
            mss_bytes=PACKET_BYTES, rtt_s=rtt_s, mean_max_cwnd=window, rtt_variance_s2=variance
        )
        return min(bps, self.rate_bps) / 8 / PACKET_BYTES

    def ours(self) -> reordering.SteadyState:
        state: reordering.SteadyState = reordering.steady_state(
            dupthresh=self.dupthresh, **self.model_path()
        )
        return state

    def model_path(self) -> dict[str, Any]:
        return {
            "delay": reordering.Delay.stop_and_go(MEAN_DELAY_S, self.mixes),
            "rtt_s": self.round_trip()[0],
            "spacing_s": 1 / self.link_packets_per_s,
            "loss_rate": self.loss_rate,
        }

    def slow_start_s(self) -> float:
        """Until a window that doubles from one packet has filled the link for a round trip."""
        return self.rtt_s * (2 + math.log2(self.link_packets_per_s * self.rtt_s))

    def is_full(self, rates: Floats) -> NDArray[np.bool_]:
        return rates >= FULL * self.link_packets_per_s

    def filling_s(self, run: Run) -> Estimate:
        """When the link is first full. A run in which it never is counts as MOST_FILLING_S."""

        def of_run(seed: int) -> float:
            # A seed's longer run begins as its shorter one did.
            for duration_s in (3, 15, MOST_FILLING_S):
                flow = capture(self.scenario(duration_s), seed)
                # One of the analyser's rounds may be too short to give a rate, in a recovery.
                ends_s = flow.rounds["s"].to_numpy()
                packets = flow.delivered(ends_s) - flow.delivered(ends_s - self.rtt_s)
                if (is_full := self.is_full(packets / self.rtt_s)).any():
                    return float(ends_s[is_full.argmax()])
            return MOST_FILLING_S

        return estimates.mean([of_run(seed) for seed in seeds(run)])


def seeds(run: Run) -> range:
    """The paper gives no sample size."""
    return run.seeds(5, 15)


def at_each_rtt(**changes: Any) -> dict[str, Network]:
    return {name: Network(hop_s=hop_s, **changes) for name, hop_s in HOPS_S.items()}
