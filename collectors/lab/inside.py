"""The lab's own process, in its namespaces.

It reads one line of JSON, and prints the share of the run that is done, a line at a time, and at
last the facts of the run as JSON.
"""

import json
import resource
import socket
import sys
from pathlib import Path
from typing import Any

from pyroute2 import NetlinkError

from flowfit import _engine
from flowfit.base.errors import FlowfitError, describe
from flowfit.collectors.lab import network
from flowfit.collectors.lab.hosts import Pair
from flowfit.collectors.lab.network import RECEIVER, SENDER, Host

#: As engine/src/sim/frames.rs has them.
FIRST_SENDER_PORT, RECEIVER_PORT = 40_000, 5001


def run(order: dict[str, Any]) -> dict[str, Any]:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    pairs = [Pair(**pair) for pair in order["pairs"]]
    wire = network.wire()
    hosts = [(Host(pair, n, SENDER), Host(pair, n, RECEIVER)) for n, pair in enumerate(pairs)]
    listeners = [_listener(ends[RECEIVER], pair) for ends, pair in zip(hosts, pairs, strict=True)]
    senders = [
        (place, _sender(hosts[place][SENDER], number, algorithm))
        for number, (place, algorithm) in enumerate(order["flows"])
    ]
    setup = order["engine"] | {
        "wire": wire.fileno(),
        "largest_packet_bytes": max((pair.packet_bytes for pair in pairs), default=0),
        "pairs": list(map(_for_the_engine, pairs, hosts, listeners)),
        "flows": [(place, sender.fileno()) for place, sender in senders],
    }
    health = _engine.run_lab(json.dumps(setup), Path(order["folder"]), _say)
    described = [
        {
            "flows": [number for number, (place, _) in enumerate(senders) if place == index],
            "route": pairs[index].route,
            "sysctls": sender.sysctls(),
            "sender": {"address": sender.address, "counters": sender.counters()},
            "receiver": {"address": receiver.address, "counters": receiver.counters()},
        }
        for index, (sender, receiver) in enumerate(hosts)
    ]
    return {"health": json.loads(health), "hosts": described}


def _listener(host: Host, pair: Pair) -> socket.socket:
    listener = host.bound_socket(RECEIVER_PORT)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_WINDOW_CLAMP, pair.window_bytes)
    listener.listen(socket.SOMAXCONN)
    return listener


def _sender(host: Host, number: int, algorithm: str) -> socket.socket:
    sender = host.bound_socket(FIRST_SENDER_PORT + number)
    try:
        sender.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, algorithm.encode())
    except FileNotFoundError as error:
        raise FlowfitError(
            f"this kernel has no `tcp: {algorithm}`; `sudo modprobe tcp_{algorithm}` may add it"
        ) from error
    return sender


def _for_the_engine(pair: Pair, ends: tuple[Host, Host], listener: socket.socket) -> dict[str, Any]:
    address = f"[{ends[RECEIVER].address}]" if pair.ipv6 else ends[RECEIVER].address
    return {
        "interfaces": [host.interface for host in ends],
        "listener": listener.fileno(),
        "address": f"{address}:{RECEIVER_PORT}",
        "fixed_window_bytes": None if pair.tunes_window else pair.window_bytes,
    }


def _say(value: object) -> None:
    print(json.dumps(value), flush=True)


if __name__ == "__main__":
    try:
        _say(run(json.loads(sys.stdin.readline())))
    except OSError as error:
        sys.exit(describe(error))
    except NetlinkError as error:
        sys.exit(f"the kernel refused a veth interface, an address or a route: {error.args[1]}")
    except FlowfitError as error:
        sys.exit(str(error))
