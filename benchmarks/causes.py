"""A fault for each root cause of a slow flow, drawn to suit a path, and the change that cures it.

`share` is about the part of the link that the fault should leave to the flow.
"""

import random
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from kernel_runs import between

Keys = dict[str, Any]
PACKET_BYTES = 1500
#: A flow that is to fill the link must get well beyond slow start.
MOST_PIPE_BYTES = 20e6


class UnsuitableError(Exception):
    """The fault would do no harm on this path, or could not be made."""


@dataclass(frozen=True)
class Setting:
    """A healthy path and its sender."""

    rate_bps: float
    rtt_s: float
    tcp: str
    #: About how long the slow transfer should take.
    time_s: float

    @property
    def pipe_bytes(self) -> float:
        return self.rate_bps * self.rtt_s / 8

    @property
    def pipe_packets(self) -> float:
        return self.pipe_bytes / PACKET_BYTES


@dataclass(frozen=True)
class Change:
    """What is added to a scenario. Data goes down, and ACKs and requests go up."""

    flow: Keys = field(default_factory=dict)
    requests: Keys = field(default_factory=dict)
    down_link: Keys = field(default_factory=dict)
    up_link: Keys = field(default_factory=dict)
    down: list[Keys] = field(default_factory=list)
    up: list[Keys] = field(default_factory=list)
    rivals: list[Keys] = field(default_factory=list)
    cross_traffic: list[Keys] = field(default_factory=list)
    rate_factor: float = 1
    rtt_factor: float = 1


@dataclass(frozen=True)
class Fault:
    remedy: str
    present: Change = field(default_factory=Change)
    #: What takes its place when it is cured.
    cured: Change = field(default_factory=Change)
    #: What stays either way. Without a size or requests, the flow is sized to take `time_s`.
    workload: Change = field(default_factory=Change)


Draw = Callable[[random.Random, Setting, float], Fault]


def require(condition: bool) -> None:
    if not condition:
        raise UnsuitableError


def link_full(rng: random.Random, path: Setting, _share: float) -> Fault:
    require(path.pipe_bytes <= MOST_PIPE_BYTES)
    # CoDel's target must be longer than a packet's time.
    managed: list[Keys] = [{"codel": {}}, {"fq_codel": {}}] if path.rate_bps > 4e6 else []
    flow: Keys = {"ecn": rng.random() < 0.3}
    if rng.random() < 0.25:
        flow |= {"count": rng.randint(2, 6), "parallel": True}
    workload = Change(flow=flow, down_link=rng.choice([{}, {}, *managed]))
    return Fault("double_link", cured=Change(rate_factor=2), workload=workload)


def cross_traffic(rng: random.Random, path: Setting, share: float) -> Fault:
    require(8 <= path.pipe_packets <= MOST_PIPE_BYTES / PACKET_BYTES)
    if share > 0.5 or rng.random() < 0.25:
        datagrams = {"rate_bps": (1 - share) * path.rate_bps, "captured": False}
        return Fault("remove_cross_traffic", Change(cross_traffic=[datagrams]))
    rivals = {"count": round(1 / share), "tcp": rng.choice(["cubic", "cubic", "reno", "bbr"])}
    return Fault("remove_cross_traffic", Change(rivals=[rivals]))


def ack_path(rng: random.Random, path: Setting, _share: float) -> Fault:
    require(path.rate_bps >= 8e6 and path.pipe_bytes <= MOST_PIPE_BYTES)
    rate_bps = path.rate_bps / rng.uniform(10, 30)
    queue = max(30, round(rate_bps * max(3 * path.rtt_s, between(rng, 0.2, 1)) / 8 / PACKET_BYTES))
    uploads = {"count": rng.randint(1, 3), "direction": "reverse"}
    slow_uplink = Change(up_link={"rate_bps": rate_bps, "queue_packets": queue})
    return Fault("clear_ack_path", Change(rivals=[uploads]), workload=slow_uplink)


def shallow_buffer(rng: random.Random, path: Setting, _share: float) -> Fault:
    require(path.tcp in ("cubic", "reno") and 100 <= path.pipe_packets <= 10_000)
    # ACKs that come in batches make the sender send in bursts.
    batch = {"interval_s": path.rtt_s / rng.uniform(3, 8), "thin_acks": True}
    batches = Change(up=[{"batch": batch}])
    shallow = Change(down_link={"queue_packets": rng.randint(5, 16)})
    return Fault("enlarge_queue", shallow, workload=batches)


def random_loss(rng: random.Random, path: Setting, share: float) -> Fault:
    if share < 0.5 and path.rtt_s < 0.05 and rng.random() < 0.2:
        loss = [{"loss": {"p": rng.uniform(0.03, 0.1)}}]
        exchanges = {"count": rng.randint(60, 150), "response_bytes": rng.randint(200, 4000)}
        return Fault("remove_loss", Change(down=loss), workload=Change(requests=exchanges))
    require(path.pipe_packets >= 20)
    # BBR holds its rate up to a loss of about 15%. The others follow Mathis et al.
    window = max(4, share * path.pipe_packets)
    p = 0.3 * (1 - share) if path.tcp == "bbr" else 1.5 / window**2
    return Fault("remove_loss", Change(down=[{"loss": {"p": max(p, 5e-4 if share < 0.5 else 0)}}]))


def outage(rng: random.Random, path: Setting, share: float) -> Fault:
    require(path.time_s >= 3 and path.pipe_bytes <= MOST_PIPE_BYTES)
    every_s = path.time_s / rng.uniform(2, 4)
    times = {"start_s": 0.4 * every_s, "length_s": 0.55 * (1 - share) * every_s, "every_s": every_s}
    return Fault("remove_outages", Change(down=[{"outage": times}], up=[{"outage": times}]))


def _short_download(rng: random.Random, path: Setting) -> Keys:
    """One that takes under a second or so on the healthy path."""
    require(path.rtt_s < 0.2)
    most = min(path.rate_bps / 8 * 0.5, 2e6)
    return {"count": 1, "response_bytes": round(between(rng, 20_000, most))}


def mtu_black_hole(rng: random.Random, path: Setting, _share: float) -> Fault:
    hole = {"mtu": {"packet_bytes": rng.choice([1280, 1400, 1420, 1476, 1492]), "icmp": False}}
    workload = Change(flow={"mtu_probing": True}, requests=_short_download(rng, path))
    repaired = Change(down=[{"mtu": hole["mtu"] | {"icmp": True}}])
    return Fault("fix_mtu", Change(down=[hole]), repaired, workload)


def policer(rng: random.Random, path: Setting, share: float) -> Fault:
    require(path.pipe_bytes <= MOST_PIPE_BYTES)
    rate_bps = share * path.rate_bps
    burst = max(8000, round(rate_bps / 8 * between(rng, 0.01, 0.1) * path.time_s))
    bucket = {"policer": {"rate_bps": rate_bps, "burst_bytes": burst}}
    return Fault("remove_policer", Change(down=[bucket]))


def reordering(rng: random.Random, path: Setting, _share: float) -> Fault:
    require(path.tcp != "bbr" and path.pipe_packets >= 40)
    detour = {"p": between(rng, 0.005, 0.05), "delay_s": path.rtt_s * rng.uniform(0.2, 0.6)}
    old_stack = Change(flow={"sack": False, "timestamps": False})
    return Fault("keep_order", Change(down=[{"detour": detour}]), workload=old_stack)


def receive_buffer(_rng: random.Random, path: Setting, share: float) -> Fault:
    window = round(min(share * path.pipe_bytes, 4e6))
    require(window >= 8000)
    small = {"receive_window_bytes": window, "window_autotuning": False}
    return Fault("enlarge_window", Change(flow=small))


def no_window_scaling(_rng: random.Random, path: Setting, _share: float) -> Fault:
    require(path.pipe_bytes >= 160_000)
    return Fault("enlarge_window", Change(up=[{"firewall": {"strip": ["window_scale"]}}]))


def slow_reader(_rng: random.Random, path: Setting, share: float) -> Fault:
    # The transfer must be several times the buffer that it fills.
    rate_bps = share * path.rate_bps
    require(rate_bps / 8 * path.time_s >= 1e6 and path.pipe_bytes <= MOST_PIPE_BYTES)
    return Fault("read_faster", Change(flow={"read_rate_bps": rate_bps}))


def send_buffer(rng: random.Random, path: Setting, share: float) -> Fault:
    size = round(min(share * path.pipe_bytes, 4e6))
    require(size >= 16_000)
    small = {"send_buffer_bytes": size, "write_bytes": rng.choice([4096, 16_384, 65_536])}
    require(small["write_bytes"] <= size)
    return Fault("enlarge_send_buffer", Change(flow=small))


def application_window(rng: random.Random, path: Setting, share: float) -> Fault:
    window = round(min(share * path.pipe_bytes, 2 << 20))
    require(window >= 16_384)
    if share > 0.5 or window < 65_536 or rng.random() < 0.5:
        return Fault("enlarge_application_window", Change({"application_window_bytes": window}))
    # As SFTP and SMB do: so many reads are outstanding.
    block = 32_768
    count = round(window * path.time_s / path.rtt_s / block)
    reads = Change(requests={"count": count, "request_bytes": 60, "response_bytes": block})
    few, many = ({"in_flight": n * window // block} for n in (1, 16))
    return Fault("enlarge_application_window", Change(requests=few), Change(requests=many), reads)


def sender_rate(rng: random.Random, path: Setting, share: float) -> Fault:
    require(path.pipe_bytes <= MOST_PIPE_BYTES)
    rate_bps = share * path.rate_bps
    chunk = round(max(1000, min(65_536, rate_bps / 8 * between(rng, 0.002, 0.1))))
    ways = [{"rate_bps": rate_bps, "write_bytes": chunk}, {"max_pacing_rate_bps": rate_bps}]
    return Fault("write_faster", Change(flow=rng.choice(ways)))


def _thinking(rng: random.Random, path: Setting, key: str, remedy: str) -> Fault:
    response = round(between(rng, 500, min(2e6, path.rate_bps / 8 * 0.2)))
    rounds = 1 + max(0, (response // 14_000).bit_length())
    exchange_s = rounds * path.rtt_s + 8 * response / path.rate_bps
    think_s = max(exchange_s * rng.uniform(2, 8), between(rng, 0.02, 0.5))
    require(think_s <= path.time_s / 2)
    exchanges = {
        "count": max(3, round(path.time_s / (think_s + exchange_s))),
        "request_bytes": rng.randint(100, 1200),
        "response_bytes": response,
        "distribution": rng.choice(["fixed", "exponential"]),
    }
    return Fault(remedy, Change(requests={key: think_s}), workload=Change(requests=exchanges))


def server_time(rng: random.Random, path: Setting, _share: float) -> Fault:
    return _thinking(rng, path, "server_time_s", "answer_faster")


def client_time(rng: random.Random, path: Setting, _share: float) -> Fault:
    return _thinking(rng, path, "client_time_s", "ask_sooner")


def _small_exchanges(rng: random.Random, count: float) -> Keys:
    sizes = {"request_bytes": rng.randint(20, 400), "response_bytes": rng.randint(10, 1200)}
    return {"count": min(5000, max(10, round(count))), **sizes}


def round_trips(rng: random.Random, path: Setting, _share: float) -> Fault:
    require(path.pipe_packets >= 5)
    exchanges = Change(requests=_small_exchanges(rng, path.time_s / path.rtt_s))
    return Fault("halve_rtt", cured=Change(rtt_factor=0.5), workload=exchanges)


def nagle(rng: random.Random, path: Setting, _share: float) -> Fault:
    require(path.rtt_s <= 0.06)
    pieces = {rng.choice(["request_writes", "response_writes"]): 2}
    exchanges = _small_exchanges(rng, path.time_s / (0.04 + 2 * path.rtt_s)) | pieces
    return Fault("disable_nagle", Change(flow={"nagle": True}), workload=Change(requests=exchanges))


def slow_start(rng: random.Random, path: Setting, _share: float) -> Fault:
    require(path.pipe_bytes >= 100_000)
    size = round(between(rng, 30_000, min(path.pipe_bytes, 2e7)))
    download = Change(requests={"count": 1, "response_bytes": size})
    return Fault("halve_rtt", cured=Change(rtt_factor=0.5), workload=download)


def handshake(rng: random.Random, path: Setting, share: float) -> Fault:
    lost = {"kind": "first", "count": 1 if share > 0.5 else rng.randint(1, 3), "packets": "syns"}
    workload = Change(flow={"opened_by": "receiver"}, requests=_short_download(rng, path))
    return Fault("fix_handshake", Change(up=[{"loss": lost}]), workload=workload)


CAUSES: dict[str, Draw] = {
    draw.__name__: draw
    for draw in (
        *(link_full, cross_traffic, ack_path, shallow_buffer, random_loss, outage, mtu_black_hole),
        *(policer, reordering, receive_buffer, no_window_scaling, slow_reader, send_buffer),
        *(application_window, sender_rate, server_time, client_time, round_trips, nagle),
        *(slow_start, handshake),
    )
}
#: Those that can be mild, and need no workload of their own.
SECOND_CAUSES = ("cross_traffic", "random_loss", "receive_buffer", "sender_rate", "handshake")
