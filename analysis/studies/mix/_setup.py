"""Section 5.1's network, as a scenario and as the two models see it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from flowfit.analysis.studies._captured import Captured, capture
from flowfit.analysis.studies._simulated import Floats, Keys, classic_flow, link
from flowfit.analysis.studies.framework import estimates
from flowfit.analysis.studies.framework.estimates import Estimate
from flowfit.analysis.studies.framework.study import Run
from flowfit.models import mix, reordering

PACKET_BYTES = 512
MEAN_DELAY_S = 0.005
#: The delay of each link, by the RTT that it gives with one mix.
HOPS_S = {"RTT 50 ms": 0.01, "RTT 210 ms": 0.05}
SHORT, LONG = HOPS_S
PROXY: Keys = {"kind": "simple_proxy"}
OURS, PRINTED = "flowfit's model", "the paper's model"
WINDOW, RATE = "Mean peak of cwnd (segments)", "Throughput (packets/s)"


@dataclass(frozen=True)
class Sample:
    """Independent runs of one network."""

    runs: list[Captured]

    @property
    def max_cwnds(self) -> Floats:
        return np.concatenate([each.max_cwnds for each in self.runs])

    @property
    def rates(self) -> Floats:
        return np.array([each.packets_per_s for each in self.runs])

    @property
    def rtts_ms(self) -> Floats:
        return np.array([1000 * each.rtt_s for each in self.runs])

    @property
    def window(self) -> Estimate | None:
        return estimates.mean(self.max_cwnds) if self.max_cwnds.size else None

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

    @property
    def link_packets_per_s(self) -> float:
        return self.rate_bps / 8 / PACKET_BYTES

    @property
    def path_rtt_s(self) -> float:
        return (self.mixes + 1) * (2 * self.hop_s + 1 / self.link_packets_per_s)

    def scenario(self, duration_s: float, warmup_s: float = 0) -> Keys:
        hop = link(self.rate_bps, self.hop_s)
        path = [hop, *[{"mix": self.mix}, hop] * self.mixes]
        return {
            "duration_s": warmup_s + duration_s,
            "warmup_s": warmup_s,
            "forward": [*path, {"loss": {"p": self.loss_rate}}],
            "reverse": path,
            "flows": [classic_flow(PACKET_BYTES, dupthresh=self.dupthresh) | self.flow],
        }

    def sample(self, run: Run, duration_s: float = 100, **wanted: bool) -> Sample:
        scenario = self.scenario(run.size(1, 3) * duration_s, warmup_s=10)
        return Sample([capture(scenario, seed, **wanted) for seed in run.seeds(5, 20)])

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
        rtt_s = self.path_rtt_s if self.mix == PROXY else self.round_trip()[0]
        return float(rtt_s * (2 + np.log2(self.link_packets_per_s * rtt_s)))

    def filling_s(self, flow: Captured) -> float:
        """When a round trip first delivered 90% of the link's rate, or else the end of the run."""
        ends = flow.rounds["s"].to_numpy()
        is_full = flow.rates(np.append(0, ends)) >= 0.9 * self.link_packets_per_s
        return float(ends[is_full.argmax() if is_full.any() else -1])
