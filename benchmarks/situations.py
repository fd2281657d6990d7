"""Draws situations from a seed: a path, a sender, a fault, and at times a second, milder one."""

import itertools
import random
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from causes import (
    CAUSES,
    PACKET_BYTES,
    SECOND_CAUSES,
    Change,
    Fault,
    Keys,
    Setting,
    UnsuitableError,
)
from kernel_runs import between

from flowfit.collectors.scenario import Scenario
from flowfit.collectors.scenario.traffic import MAX_WINDOW_BYTES, USUAL_WINDOW_BYTES
from flowfit.collectors.simulator import simulate

RTTS_S = (0.0002, 0.6)
SECOND_FAULT_SHARE = 0.3
#: So that a transfer at 10 Gbit/s takes the simulator a moment, and its captures fit on a disk.
MOST_BYTES = 1e9
LONGEST_S = 120


@dataclass(frozen=True)
class Reach:
    """What the simulator or the lab can do."""

    rates_bps: tuple[float, float]
    senders: Sequence[str]


SIMULATOR = Reach((1e6, 1e10), ("cubic", "bbr", "reno", "cubic", "bbr", "vegas"))
#: A cure may double the link. Few kernels are built with Vegas.
LAB = Reach((1e6, 3e8), ("cubic", "bbr", "reno"))


@dataclass(frozen=True)
class Situation:
    name: str
    setting: Setting
    #: What every run of it has: the kind of access, the hosts' options and the workload.
    common: tuple[Change, ...]
    #: By their causes, the main one first.
    faults: dict[str, Fault]
    seed: int

    @property
    def cause(self) -> str:
        return next(iter(self.faults))

    def scenario(self, cured: str | None = None, **keys: object) -> Scenario:
        """With all its faults, or with one of them cured."""
        return Scenario.of(self.keys(cured) | {"seed": self.seed} | keys, self.name)

    def keys(self, cured: str | None = None) -> Keys:
        own = [each.cured if name == cured else each.present for name, each in self.faults.items()]
        has_rivals = any(each.present.rivals for each in self.faults.values())
        start_s = min(2.5, self.setting.time_s / 2) if has_rivals else 0
        return _scenario(self.setting, [*self.common, *own], start_s)


def draw_all(seed: int, reach: Reach) -> Iterator[Situation]:
    """Without end, the causes taking turns. Each situation depends only on its name."""
    for number in itertools.count():
        for cause in CAUSES:
            yield draw(f"{seed}-{cause}-{number}", cause, reach)


def draw(name: str, cause: str, reach: Reach) -> Situation:
    rng = random.Random(name)
    while True:
        with suppress(UnsuitableError):
            return _sized(_attempt(name, cause, reach, rng), rng)


def _attempt(name: str, cause: str, reach: Reach, rng: random.Random) -> Situation:
    rate_bps, rtt_s = between(rng, *reach.rates_bps), between(rng, *RTTS_S)
    time_s = min(max(rng.uniform(3, 6), 40 * rtt_s), 8 * MOST_BYTES / rate_bps)
    setting = Setting(rate_bps, rtt_s, rng.choice(reach.senders), time_s)
    faults = {cause: CAUSES[cause](rng, setting, between(rng, 0.08, 0.4))}
    # It does not depend on the attempt, or those that fail more often would make it rare.
    if random.Random(f"{name} second").random() < SECOND_FAULT_SHARE:
        second = rng.choice([each for each in SECOND_CAUSES if each != cause])
        faults[second] = CAUSES[second](rng, setting, rng.uniform(0.7, 0.9))
    offloads = rng.random() < 0.75
    hosts = {
        "tcp": setting.tcp,
        "sack": rng.random() < 0.85,
        "timestamps": rng.random() < 0.75,
        "tso": offloads,
        "gro": offloads,
        "ipv6": rng.random() < 0.2,
        "opened_by": "receiver" if rng.random() < 0.7 or "handshake" in faults else "sender",
    }
    common = (Change(flow=hosts), _access(rng, setting), faults[cause].workload)
    return Situation(name, setting, common, faults, rng.randrange(2**31))


def _access(rng: random.Random, setting: Setting) -> Change:
    """The last link: wired, Wi-Fi or mobile."""
    is_wireless = setting.rate_bps <= 5e8 and setting.rtt_s >= 0.01 and rng.random() < 0.4
    is_mobile = is_wireless and rng.random() < 0.4
    pipes = rng.uniform(2, 8) if is_mobile else between(rng, 0.5, 3)
    link: Keys = {"queue_packets": max(50, round(pipes * setting.pipe_packets))}
    if not is_wireless:
        return Change(down_link=link)
    link["variation"] = {"sigma": rng.uniform(0.2, 0.5) if is_mobile else 0.1}
    down = {"interval_s": rng.uniform(0.001, 0.004)}
    up = {"interval_s": rng.uniform(0.002, 0.008), "thin_acks": not is_mobile}
    return Change(down_link=link, down=[{"batch": down}], up=[{"batch": up}])


def _sized(situation: Situation, rng: random.Random) -> Situation:
    """A bulk transfer gets about the size that it reaches in its time with another seed."""
    flow = situation.scenario().flows[0]
    if flow.requests:
        return situation
    end_s = flow.start_s + situation.setting.time_s + 2 * ("handshake" in situation.faults)
    trial = simulate(situation.scenario(duration_s=end_s, seed=situation.seed + 1)).transfers
    reached = float(trial["delivered_bytes"][: flow.count].sum()) / flow.count
    # Not all of it, or a trial that ends in an outage would put the last byte just before that.
    size = max(50_000, round(reached * rng.uniform(0.8, 1)))
    return replace(situation, common=(*situation.common, Change(flow={"size_bytes": size})))


def _scenario(setting: Setting, changes: Sequence[Change], start_s: float) -> Keys:
    def merged(part: str) -> Keys:
        return {key: value for each in changes for key, value in getattr(each, part).items()}

    def listed(part: str) -> list[Keys]:
        return [item for each in changes for item in getattr(each, part)]

    rate_factor = max(each.rate_factor for each in changes)
    delay = {"delay_s": setting.rtt_s / 2 * min(each.rtt_factor for each in changes)}
    link = merged("down_link") | delay | {"rate_bps": setting.rate_bps * rate_factor}
    link["queue_packets"] = round(link["queue_packets"] * rate_factor)
    # A healthy host's window covers the pipe and the queue, and its card is faster than the link.
    window = 2 * rate_factor * setting.pipe_bytes + PACKET_BYTES * link["queue_packets"]
    healthy = {
        "profile": "kernel",
        "window_autotuning": True,
        "receive_window_bytes": round(min(max(USUAL_WINDOW_BYTES, window), MAX_WINDOW_BYTES)),
        "access_rate_bps": max(1e10, 4 * setting.rate_bps),
    }
    flow = healthy | merged("flow") | {"start_s": start_s}
    if requests := merged("requests"):
        flow |= {"requests": requests, "opened_by": "receiver"}
    hidden = healthy | {"captured": False, "start_spread_s": start_s / 5}
    return {
        "duration_s": LONGEST_S,
        "forward": [{"link": link}, *listed("down")],
        "reverse": [*listed("up"), {"link": merged("up_link") | delay}],
        "flows": [flow, *(hidden | rival for rival in listed("rivals"))],
        "cross_traffic": listed("cross_traffic"),
    }
