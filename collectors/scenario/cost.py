"""About what a run may take, so that one of hours, or one that fills the disk, can say so first.

Each flow is taken to run at its limits, with no loss.
"""

import math
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from flowfit.base import files, units
from flowfit.collectors.scenario import Flow, Scenario

LONG_S = 3600
#: By what is kept: the data packets that the simulator handles in a second on one core,
PACKETS_PER_S = {"summaries": 3e6, "cwnd": 2.5e6, "captures": 4e5}
#: and the bytes that are written for each, its ACK included, with two capture points.
BYTES_A_PACKET = {"summaries": 0, "cwnd": 2, "captures": 500}


class Traffic(NamedTuple):
    #: Data packets and cross traffic.
    packets: float
    #: On the scenario's clock.
    duration_s: float


@dataclass(frozen=True)
class Cost:
    time_s: float = 0
    disk_bytes: float = 0

    @classmethod
    def of(cls, scenario: Scenario, keep: str, runs: int = 1, in_the_lab: bool = False) -> "Cost":
        packets, duration_s = traffic(scenario)
        time_s = duration_s if in_the_lab else packets / PACKETS_PER_S[keep]
        return cls(runs * time_s, runs * packets * BYTES_A_PACKET[keep])

    @classmethod
    def total(cls, costs: Iterable["Cost"]) -> "Cost":
        each = list(costs)
        return cls(sum(cost.time_s for cost in each), sum(cost.disk_bytes for cost in each))

    def warnings(self, what: str, folder: Path) -> Iterator[str]:
        if self.time_s >= LONG_S:
            yield (
                f"{what} may take {units.rounded(self.time_s / 3600)} hours; "
                "a shorter `duration_s` or a `size_bytes` ends it sooner"
            )
        place = files.absolute(folder)
        free = shutil.disk_usage(next(p for p in (place, *place.parents) if p.exists())).free
        if self.disk_bytes >= free:
            yield (
                f"{what} may write {units.size(round(self.disk_bytes))}, and the disk of "
                f"{files.as_text(folder)} has {units.size(free)} free; "
                "keeping only `summaries` takes almost none"
            )


class _Stream(NamedTuple):
    """What the copies of one flow would send one way, if they had the path to themselves."""

    direction: str
    packets: float
    packet_bytes: int


def traffic(scenario: Scenario) -> Traffic:
    limits_bps = {
        name: min(filter(None, (element.rate_bps for element in elements)), default=math.inf)
        for name, elements in (("forward", scenario.forward), ("reverse", scenario.reverse))
    }
    alone = [(flow, *_alone(scenario, flow, limits_bps)) for flow in scenario.flows]
    ends_s = [end_s for flow, end_s, _ in alone if flow.captured] or [each[1] for each in alone]
    end_s = max(ends_s, default=scenario.duration_s)
    # Rivals and cross traffic are taken to leave a flow an equal share.
    if scenario.cross_traffic or len(scenario.flows) > 1:
        end_s = min(scenario.duration_s, end_s * (len(scenario.each_flow()) + 1))
    packets = sum(
        cross.count * min(end_s, cross.stop_s or end_s) * cross.rate_bps / (8 * cross.packet_bytes)
        for cross in scenario.cross_traffic
    )
    for direction, limit_bps in limits_bps.items():
        if own := [
            each for *_, streams in alone for each in streams if each.direction == direction
        ]:
            most = end_s * limit_bps / 8 / min(each.packet_bytes for each in own)
            packets += min(sum(each.packets for each in own), most)
    return Traffic(packets, end_s)


def _alone(
    scenario: Scenario, flow: Flow, limits_bps: dict[str, float]
) -> tuple[float, list[_Stream]]:
    """When its last copy would end, and what they all would send."""
    rtt_s, requests = scenario.base_rtt_s(flow), flow.requests
    (back,) = limits_bps.keys() - {flow.direction}
    windows = (flow.receive_window_bytes, flow.send_buffer_bytes, flow.application_window_bytes)
    own_bps = min(flow.access_rate_bps, 8 * min(filter(None, windows)) / rtt_s)
    rates_bps = [limits_bps[flow.direction] / flow.count, own_bps]
    rates_bps += filter(None, (flow.rate_bps, flow.read_rate_bps, flow.max_pacing_rate_bps))
    # For each direction: the bytes that go for each of the sender's, and the size of a write.
    sent: dict[str, tuple[float, float | None]] = {}
    sent[flow.direction] = (1, flow.rate_bps and flow.write_bytes)
    if requests:
        share = requests.request_bytes / requests.response_bytes
        exchange_s = rtt_s + requests.client_time_s + requests.server_time_s
        rates_bps.append(8 * requests.in_flight * requests.response_bytes / exchange_s)
        rates_bps.append(min(own_bps, limits_bps[back] / flow.count) / share)
        sent[flow.direction] = (1, requests.response_bytes / requests.response_writes)
        sent[back] = (share, requests.request_bytes / requests.request_writes)
    if flow.pauses:
        rates_bps.append(8 * flow.pauses.every_bytes / flow.pauses.length_s)
    available_s = min(scenario.duration_s, flow.stop_s or math.inf) - flow.start_s
    active_s = min(available_s, 8 * (flow.total_bytes or math.inf) / min(rates_bps))
    all_bytes = flow.count * active_s * min(rates_bps) / 8
    streams = []
    for direction, (share, write_bytes) in sent.items():
        payload = math.ceil(min(flow.mss, write_bytes or flow.mss))
        streams.append(
            _Stream(direction, share * all_bytes / payload, flow.packet_bytes_for(payload))
        )
    last_start_s = flow.start_s + (flow.count - 1) * flow.start_gap_s + flow.start_spread_s
    return min(scenario.duration_s, last_start_s + active_s), streams
