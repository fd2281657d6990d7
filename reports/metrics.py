"""How the report writes and draws each metric of a flow."""

from collections.abc import Callable
from typing import NamedTuple

from flowfit.base import units
from flowfit.reports.phrases import sentence


class Metric(NamedTuple):
    noun: str
    form: Callable[[float], str]
    #: What a figure multiplies it by, and the unit that gives.
    scale: float
    unit: str

    @property
    def title(self) -> str:
        return self.noun if self.noun == "cwnd" else sentence(self.noun)

    @property
    def label(self) -> str:
        return f"{self.title} ({self.unit})"


METRICS = {
    "goodput_bps": Metric("goodput", units.rate, 1e-6, "Mbit/s"),
    "transfer_time_s": Metric("transfer time", units.duration, 1, "s"),
    "unique_bytes": Metric("size", lambda size: units.size(round(size)), 1e-6, "MB"),
    "rtt_min_s": Metric("minimum RTT", units.duration, 1e3, "ms"),
    "rtt_median_s": Metric("median RTT", units.duration, 1e3, "ms"),
    "response_time_s": Metric("response time", units.duration, 1e3, "ms"),
    "loss_rate": Metric("loss", units.percent, 100, "%"),
    "reorder_ratio": Metric("reordering", units.percent, 100, "%"),
    "cwnd_segments": Metric(
        "cwnd", lambda size: units.count(round(size), "segment"), 1, "segments"
    ),
}
