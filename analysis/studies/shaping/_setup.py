"""Section 5's testbed, as a scenario and as the model sees it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from flowfit.analysis.studies._simulated import (
    HEADER_BYTES,
    Floats,
    Key,
    Keys,
    Outcome,
    classic_flow,
    link,
    sweep,
)
from flowfit.analysis.studies.framework.study import Run
from flowfit.models import shaping

PACKET_BYTES, WINDOW_BYTES = 1500, 32_768
MSS = PACKET_BYTES - HEADER_BYTES
#: The WAN round trips in the caption of Figure 10.
RTTS_S = (0.01, 0.05, 0.15)
#: The gateway's schemes, by their names in the figures.
SCHEMES = {
    "CBQ": "cbq",
    "PFQ": "pfq",
    "TCR": "tcr",
    "PostACK": "postack",
    "scalable PostACK": "postack_drr",
}
_MODELS: dict[str, shaping.Scheme] = {"TCR": "tcr", "PostACK": "postack"}
LINUX_2_2 = classic_flow(
    PACKET_BYTES,
    sack=True,
    min_rto_s=0.2,
    initial_window_segments=2,
    receive_window_bytes=WINDOW_BYTES,
    access_rate_bps=1e8,
    start_spread_s=1,
)
#: ns-2's Reno, with a receiver's window that only the first slow start reaches.
RENO: Keys = {"sack": False, "min_rto_s": 1, "receive_window_bytes": 200_000}
#: The retransmission timers of Linux and of the older BSD systems (section 2.4.3).
FINE_TIMER: Keys = {"timer_granularity_s": 0.01, "min_rto_s": 0.2}
COARSE_TIMER: Keys = {"timer_granularity_s": 0.5, "min_rto_s": 1}
#: The schemes that the paper's Figure 9 and its two tables compare.
COMPARED = ("PFQ", "TCR", "PostACK")
WARMUP_S = 10
GOODPUT, LOSS = "Goodput (KB/s)", "Loss in the WAN (%)"
KB_PER_S = pl.col("goodput_bps").fill_null(0).sum() / 8000


@dataclass(frozen=True)
class Testbed:
    """One class on a 100 Mbit/s port, and the WAN beyond it."""

    scheme: str
    kb_per_s: float
    #: Each flow's changes to LINUX_2_2.
    flows: list[Keys] = field(default_factory=lambda: [{}])
    wan_rtt_s: float = 0.05
    queue_packets: int = 1000
    loss_rate: float = 0
    is_periodic: bool = False

    def scenario(self, duration_s: float) -> Keys:
        gateway = {
            "rate_bps": max(1e8, 8000 * self.kb_per_s),
            "scheme": SCHEMES[self.scheme],
            "queue_packets": self.queue_packets,
            "classes": [{"name": "shaped", "rate_bps": 8000 * self.kb_per_s}],
        }
        loss: Keys = {"p": self.loss_rate}
        if self.is_periodic:
            loss = {"kind": "periodic", "every": round(1 / self.loss_rate)}
        wan = link(None, self.wan_rtt_s / 2)
        return {
            "duration_s": WARMUP_S + duration_s,
            "warmup_s": WARMUP_S,
            "forward": [{"gateway": gateway}, wan, {"loss": loss}],
            "reverse": [wan],
            "flows": [LINUX_2_2 | flow for flow in self.flows],
        }

    @property
    def pipe_segments(self) -> float:
        return shaping.pipe_segments(
            rate_bps=8000 * self.kb_per_s, wan_rtt_s=self.wan_rtt_s, packet_bytes=PACKET_BYTES
        )

    def model_kb_per_s(self) -> float:
        """The goodput of one flow. A pipe of under one packet is taken as one."""
        pipe = max(1, self.pipe_segments)
        state = shaping.steady_state(
            scheme=_MODELS.get(self.scheme, "pfq"), pipe_segments=pipe, loss_rate=self.loss_rate
        )
        return self.kb_per_s * state.packets_per_round / pipe * MSS / PACKET_BYTES


def three_flows(
    scheme: str, rtts_s: Sequence[float], flow: Keys | None = None, loss_rate: float = 0
) -> Testbed:
    """The class of Figure 10, with a flow for each WAN round trip. The shortest comes first."""
    flows = [(flow or {}) | {"receiver_delay_s": (rtt_s - rtts_s[0]) / 2} for rtt_s in rtts_s]
    return Testbed(scheme, 200, flows, rtts_s[0], loss_rate=loss_rate)


def goodputs(beds: Mapping[Key, Testbed], run: Run, duration_s: float) -> dict[Key, Floats]:
    """Each class's KB/s, for each seed."""
    scenarios = {key: bed.scenario(duration_s) for key, bed in beds.items()}
    outcomes = sweep(scenarios, run.seeds(8, 20))
    return {key: outcome.of_flows(KB_PER_S) for key, outcome in outcomes.items()}


def data_wait_ms(outcome: Outcome, duration_s: float) -> Floats:
    """The mean time that a data packet spends in the gateway's queue, by Little's law."""
    packets = outcome.of_gateway("packets") - outcome.of_gateway("dropped_packets")
    return 1000 * outcome.of_gateway("mean_queue_packets") * duration_s / packets
