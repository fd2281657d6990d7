"""Runs one real client and its server on two hosts, and captures the headers at both.

The lab's middlebox carries only the sockets that it drives itself, and not every kernel has netem,
so the path is a relay between two TUN devices. Each host reaches its device through a router,
where the kernel splits TSO packets after they have been captured. It needs root, because a
user namespace may not set the timeout that GRO needs.
"""

import fcntl
import json
import math
import os
import pickle
import random
import re
import select
import shutil
import struct
import subprocess
import sys
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from flowfit.base.errors import FlowfitError
from flowfit.collectors import namespaces

#: From the range for benchmarks (RFC 2544).
CLIENT, SERVER = "198.18.0.1", "198.19.0.1"
TOOLS = {"chrt", "dumpcap", "ethtool", "ip", "mount", "setpriv", "ss", "sysctl", "unshare"}
#: Debian keeps the servers off a user's PATH.
SEARCH_PATH = ":".join(
    [*os.get_exec_path(), "/usr/sbin", *map(str, Path("/usr/lib/postgresql").glob("*/bin"))]
)
#: In a file system that only the run can see.
HOME = "/run/lab"
LONGEST_S = 40
#: The rivals have left slow start by then.
HEAD_START_S = 2.5
#: Deliveries are at least this far apart, as with a network card that coalesces interrupts.
TICK_S = 0.0002
#: The longest packet without data: IPv4's header, and TCP's with 40 bytes of options.
_HEADER_BYTES = 80
_RIVALS_PORT = 5201
_TUNSETIFF, _IFF_TUN, _IFF_NO_PI = 0x400454CA, 0x1, 0x1000


@dataclass(frozen=True)
class Network:
    """Loss, the policer and the rivals are in the direction of the main data."""

    rate_bps: float
    rtt_s: float
    queue_s: float
    tcp: str
    timestamps: bool
    seed: int
    loss: float = 0
    policer_bps: float | None = None
    burst_bytes: float = 0
    #: Its start and end, from when the client is started.
    outage_s: tuple[float, float] = (0, 0)
    rivals: int = 0
    #: Of both hosts, under net.ipv4.
    sysctls: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Trial:
    """The scripts run in one folder, which has a `file` of so many random bytes."""

    network: Network
    port: int
    server: str
    client: str
    file_bytes: float = 0
    is_upload: bool = False

    @property
    def ends(self) -> tuple[str, str]:
        """The host that sends the main data, and the other."""
        return ("client", "server") if self.is_upload else ("server", "client")


class Direction:
    """The faults, and then a link with a drop-tail queue."""

    def __init__(self, network: Network, source: int, sink: int, is_forward: bool) -> None:
        self.network, self.source, self.sink, self.is_forward = network, source, sink, is_forward
        self.rng = random.Random(network.seed)
        self.flying: deque[tuple[float, bytes]] = deque()
        self.tokens, self.filled_s, self.free_s = network.burst_bytes, 0.0, 0.0

    def take(self, now_s: float) -> None:
        with suppress(BlockingIOError):
            while packet := os.read(self.source, 2048):
                if not self._drops(now_s, len(packet)):
                    self.free_s = max(self.free_s, now_s) + 8 * len(packet) / self.network.rate_bps
                    self.flying.append((self.free_s + self.network.rtt_s / 2, packet))

    def _drops(self, now_s: float, size: int) -> bool:
        network = self.network
        if network.outage_s[0] <= now_s < network.outage_s[1]:
            return True
        if self.is_forward and size > _HEADER_BYTES and self.rng.random() < network.loss:
            return True
        if self.is_forward and network.policer_bps:
            earned = (now_s - self.filled_s) * network.policer_bps / 8
            self.tokens, self.filled_s = min(network.burst_bytes, self.tokens + earned), now_s
            if self.tokens < size:
                return True
            self.tokens -= size
        return self.free_s - now_s > network.queue_s


def record(trial: Trial, folder: Path) -> dict[str, Any]:
    """Write sender.pcap and receiver.pcap, and return the relay's health as the lab gives it."""
    folder.mkdir(parents=True)
    # Whatever the run makes or starts ends with it, and it ends with this process.
    isolated = ["unshare", "--net", "--pid", "--mount-proc", "--kill-child"]
    command = ["setpriv", "--pdeathsig", "KILL", *isolated, sys.executable, __file__]
    order = pickle.dumps(trial)
    done = subprocess.run(command, input=order, cwd=folder, capture_output=True, check=False)
    if done.returncode:
        raise FlowfitError(" ".join(done.stderr.decode(errors="replace").split())[-500:])
    return dict(json.loads(done.stdout))


def _sh(script: str) -> str:
    done = subprocess.run(["sh", "-ec", script], stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode:
        sys.exit("the hosts could not be set up")
    return done.stdout


def _on(host: str, *command: str) -> list[str]:
    """Only the relay keeps a real-time priority."""
    return ["chrt", "--other", "0", "ip", "netns", "exec", host, *command]


def _make_home(file_bytes: float) -> None:
    """PostgreSQL refuses to run as root, and rsync waits for DNS if its client has no name."""
    _sh(f"""
        mount -t tmpfs tmpfs /run; mount -t tmpfs tmpfs /dev/shm; mkdir {HOME}; cd {HOME}
        printf 'lab:*:1000:1000::{HOME}:/bin/sh\\nnobody:*:65534:65534::/:/bin/false\\n' > passwd
        printf "127.0.0.1 localhost $(uname -n)\\n{CLIENT} client\\n{SERVER} server\\n" > hosts
        mount --bind passwd /etc/passwd; mount --bind hosts /etc/hosts
        head -c {file_bytes:.0f} /dev/urandom > file""")


def _make_host(name: str, address: str, network: Network) -> int:
    """Return its router's TUN device. GRO on a veth needs a timeout, and TSO off on its peer."""
    router, gateway = f"{name}-router", address + "0"
    sysctls = {"tcp_timestamps": int(network.timestamps), "ip_unprivileged_port_start": 0}
    settings = " ".join(f"net.ipv4.{k}='{v}'" for k, v in (sysctls | network.sysctls).items())
    _sh(f"ip netns add {name}; ip netns add {router}")
    with Path("/proc/self/ns/net").open() as home, Path("/run/netns", router).open() as away:
        namespaces.libc("setns", away.fileno(), namespaces.CLONE_NEWNET)
        device = os.open("/dev/net/tun", os.O_RDWR | os.O_NONBLOCK)
        fcntl.ioctl(device, _TUNSETIFF, struct.pack("16sH22x", b"tun", _IFF_TUN | _IFF_NO_PI))
        _sh(f"""
            sysctl -qe net.ipv4.ip_forward=1 net.ipv6.conf.all.disable_ipv6=1
            ip link add lab type veth peer name lab netns {name}; ethtool -K lab tso off
            ip address add {gateway}/24 dev lab; ip link set lab up
            ip link set tun up txqueuelen 20000; ip route add default dev tun""")
        namespaces.libc("setns", home.fileno(), namespaces.CLONE_NEWNET)
    _sh(f"""ip netns exec {name} sh -ec "
        sysctl -q {settings}; ethtool -K lab tso on gro on
        echo 100000 > /sys/class/net/lab/gro_flush_timeout
        ip address add {address}/24 dev lab; ip link set lab up; ip link set lo up
        ip route add default via {gateway} congctl {network.tcp}" """)
    return device


def _start(host: str, script: str) -> "subprocess.Popen[bytes]":
    user = ["unshare", "--map-user=1000", "--map-group=1000"]
    command = _on(host, *user, "bash", "-eo", "pipefail", "-c", script)
    quiet, environment = subprocess.DEVNULL, {"PATH": SEARCH_PATH, "HOME": HOME}
    return subprocess.Popen(command, cwd=HOME, env=environment, stdin=quiet, stdout=quiet)


def _serve(host: str, script: str, port: int) -> None:
    server, deadline = _start(host, script), time.monotonic() + LONGEST_S
    while not _sh(f"ss -N {host} -Hltn sport = {port}"):
        if server.poll() is not None or time.monotonic() > deadline:
            sys.exit("the server did not start")
        time.sleep(0.2)


def _capture(host: str, port: int, file: str) -> "subprocess.Popen[str]":
    options = ["-q", "-P", "-i", "lab", "-s", "128", "-B", "16", "-f", f"tcp port {port}"]
    command = _on(host, "dumpcap", *options, "-w", file)
    dumpcap = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    if not any(line.startswith("File:") for line in dumpcap.stderr or ()):
        sys.exit("dumpcap did not start")
    return dumpcap


def _relay(directions: list[Direction], client: int, linger_s: float) -> list[float]:
    """Forward until a while after the process `client` has ended. Return each packet's lateness."""
    ended = os.pidfd_open(client)
    watched = [ended, *(each.source for each in directions)]
    start, end_s, lateness = time.monotonic(), float(LONGEST_S), []
    while (now_s := time.monotonic() - start) < end_s:
        for each in directions:
            while each.flying and each.flying[0][0] <= now_s:
                due_s, packet = each.flying.popleft()
                os.write(each.sink, packet)
                lateness.append(time.monotonic() - start - due_s)
        next_s = min([end_s, *(each.flying[0][0] for each in directions if each.flying)])
        tick_s = math.ceil(next_s / TICK_S) * TICK_S
        ready = select.select(watched, [], [], max(0, start + tick_s - time.monotonic()))[0]
        for each in directions:
            if each.source in ready:
                each.take(time.monotonic() - start)
        if ended in ready:
            watched.remove(ended)
            end_s = time.monotonic() - start + linger_s
    return sorted(lateness)


def _inside(trial: Trial) -> dict[str, Any]:
    network, (sender, receiver) = trial.network, trial.ends
    addresses = {"client": CLIENT, "server": SERVER}
    os.environ["PATH"] = SEARCH_PATH
    _make_home(trial.file_bytes)
    near, far = (_make_host(host, addresses[host], network) for host in trial.ends)
    _serve("server", trial.server, trial.port)
    captures = [
        _capture(sender, trial.port, "sender.pcap"),
        _capture(receiver, trial.port, "receiver.pcap"),
    ]
    if network.rivals:
        _serve(receiver, "iperf3 -s -1", _RIVALS_PORT)
        _start(sender, f"iperf3 -c {addresses[receiver]} -P {network.rivals} -t {LONGEST_S}")
    client = _start("client", f"sleep {HEAD_START_S if network.rivals else 0}\n{trial.client}")
    directions = [Direction(network, near, far, True), Direction(network, far, near, False)]
    # dumpcap may hold a packet for 250 ms.
    lateness = _relay(directions, client.pid, 0.4 + 2 * (network.rtt_s + network.queue_s))
    if client.poll() != 0:
        sys.exit("the client failed, or did not finish")
    missed = 0
    for dumpcap in captures:
        dumpcap.terminate()
        missed += int(re.findall(r"received/dropped .*: \d+/(\d+)", dumpcap.communicate()[1])[0])
    return {
        "missed_packets": missed,
        "lateness_p99_s": lateness[len(lateness) * 99 // 100],
        "lateness_max_s": lateness[-1],
    }


def missing(programs: set[str]) -> list[str]:
    return sorted(name for name in programs if not shutil.which(name, path=SEARCH_PATH))


if __name__ == "__main__":
    print(json.dumps(_inside(pickle.load(sys.stdin.buffer))))
