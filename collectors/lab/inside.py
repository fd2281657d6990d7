"""The lab's own process, in its namespaces.

It reads one line of JSON, and prints the share of the run that is done, a line at a time, and at
last the facts of the run as JSON.
"""

import json
import resource
import socket
import struct
import sys
from pathlib import Path
from typing import Any

from pyroute2 import NetlinkError

from flowfit import _engine
from flowfit.base.errors import FlowfitError, describe
from flowfit.collectors.lab import network
from flowfit.collectors.lab.hosts import Pair
from flowfit.collectors.lab.network import Host

#: As engine/src/sim/frames.rs has them.
FIRST_CLIENT_PORT, SERVER_PORT = 40_000, 5001
_SO_MAX_PACING_RATE = 47


def run(order: dict[str, Any]) -> dict[str, Any]:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    pairs = [Pair(**pair) for pair in order["pairs"]]
    wire = network.wire()
    hosts = [(Host(pair, n, 0), Host(pair, n, 1)) for n, pair in enumerate(pairs)]
    listeners = list(map(_listener, hosts, pairs))
    clients = [
        (place, _socket(hosts[place], pairs[place], pairs[place].client_side, port))
        for port, place in enumerate(order["flows"], FIRST_CLIENT_PORT)
    ]
    setup = order["engine"] | {
        "wire": wire.fileno(),
        "pairs": list(map(_for_the_engine, pairs, hosts, listeners)),
        "flows": [(place, client.fileno()) for place, client in clients],
    }
    health = _engine.run_lab(json.dumps(setup), Path(order["folder"]), _say)
    described = []
    for index, (ends, pair) in enumerate(zip(hosts, pairs, strict=True)):
        sender, receiver = ends[1 - pair.receiver_side], ends[pair.receiver_side]
        described.append(
            {
                "flows": [number for number, place in enumerate(order["flows"]) if place == index],
                "route": pair.route,
                "sysctls": sender.sysctls(),
                "sender": {"address": sender.address, "counters": sender.counters()},
                "receiver": {"address": receiver.address, "counters": receiver.counters()},
            }
        )
    return {"health": json.loads(health), "hosts": described}


def _listener(ends: tuple[Host, Host], pair: Pair) -> socket.socket:
    listener = _socket(ends, pair, 1 - pair.client_side, SERVER_PORT)
    listener.listen(socket.SOMAXCONN)
    return listener


def _socket(ends: tuple[Host, Host], pair: Pair, side: int, port: int) -> socket.socket:
    """A listener hands its options on to the sockets that it accepts."""
    made, algorithm = ends[side].bound_socket(port), pair.congestion_control
    try:
        made.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, algorithm.encode())
    except FileNotFoundError as error:
        raise FlowfitError(
            f"this kernel has no `tcp: {algorithm}`; `sudo modprobe tcp_{algorithm}` may add it"
        ) from error
    made.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, not pair.nagle)
    if side == pair.receiver_side:
        made.setsockopt(socket.IPPROTO_TCP, socket.TCP_WINDOW_CLAMP, pair.window_bytes)
    if pair.most_pacing_bps:
        rate = struct.pack("Q", round(pair.most_pacing_bps / 8))
        made.setsockopt(socket.SOL_SOCKET, _SO_MAX_PACING_RATE, rate)
    return made


def _for_the_engine(pair: Pair, ends: tuple[Host, Host], listener: socket.socket) -> dict[str, Any]:
    server = ends[1 - pair.client_side].address
    return {
        "interfaces": [host.interface for host in ends],
        "listener": listener.fileno(),
        "address": f"[{server}]:{SERVER_PORT}" if pair.ipv6 else f"{server}:{SERVER_PORT}",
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
