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


def traffic(scenario: Scenario) -> Traffic:
    limits_bps = {
        name: min(filter(None, (element.rate_bps for element in elements)), default=math.inf)
        for name, elements in (("forward", scenario.forward), ("reverse", scenario.reverse))
    }
    alone = [(flow, _alone(scenario, flow, limits_bps[flow.direction])) for flow in scenario.flows]
    awaited = [each for flow, each in alone if flow.captured] or [each for _, each in alone]
    end_s = max((each.duration_s for each in awaited), default=scenario.duration_s)
    # Rivals and cross traffic are taken to leave a flow an equal share.
    if scenario.cross_traffic or len(scenario.flows) > 1:
        end_s = min(scenario.duration_s, end_s * (len(scenario.each_flow()) + 1))
    packets = sum(
        cross.count * min(end_s, cross.stop_s or end_s) * cross.rate_bps / (8 * cross.packet_bytes)
        for cross in scenario.cross_traffic
    )
    for direction, limit_bps in limits_bps.items():
        if own := [(flow, each) for flow, each in alone if flow.direction == direction]:
            smallest = min(_packet_bytes(flow) for flow, _ in own)
            packets += min(sum(each.packets for _, each in own), end_s * limit_bps / 8 / smallest)
    return Traffic(packets, end_s)


def _packet_bytes(flow: Flow) -> int:
    size = min(flow.mss, flow.requests.response_bytes) if flow.requests else flow.mss
    return size + flow.packet_bytes - flow.mss


def _alone(scenario: Scenario, flow: Flow, limit_bps: float) -> Traffic:
    """The copies of one flow, if they had the path to themselves."""
    rtt_s, requests = scenario.base_rtt_s(flow), flow.requests
    windows = (flow.receive_window_bytes, flow.send_buffer_bytes, flow.application_window_bytes)
    rates_bps = [limit_bps / flow.count, flow.access_rate_bps, flow.rate_bps, flow.read_rate_bps]
    rates_bps += [flow.max_pacing_rate_bps, 8 * min(filter(None, windows)) / rtt_s]
    if requests:
        exchange_s = rtt_s + requests.client_time_s + requests.server_time_s
        rates_bps.append(8 * requests.in_flight * requests.response_bytes / exchange_s)
    if flow.pauses:
        rates_bps.append(8 * flow.pauses.every_bytes / flow.pauses.length_s)
    rate_bps = min(filter(None, rates_bps))
    available_s = min(scenario.duration_s, flow.stop_s or math.inf) - flow.start_s
    active_s = min(available_s, 8 * (flow.total_bytes or math.inf) / rate_bps)
    payload = _packet_bytes(flow) - (flow.packet_bytes - flow.mss)
    last_start_s = flow.start_s + (flow.count - 1) * flow.start_gap_s + flow.start_spread_s
    end_s = min(scenario.duration_s, last_start_s + active_s)
    return Traffic(flow.count * active_s * rate_bps / (8 * payload), end_s)
