"""Compares captures on a real Linux router with the sending kernel's own counts.

    .venv/bin/python benchmarks/capture_points.py [FOLDER]

A client, a router and a server each have a network namespace. The router's egress has a rate limit
and a short queue, and `dumpcap -i any` records all of its interfaces. It needs iproute2, nftables,
ethtool and dumpcap. The captures are kept in FOLDER, if one is given.
"""

import json
import os
import socket
import struct
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import NamedTuple

import polars as pl

from flowfit.analysis.findings import examine_capture
from flowfit.collectors import namespaces

BYTES, PORT = 8_000_000, 5001
#: Retransmissions agree if they are within this share of the kernel's, or within 2.
TOLERANCE = 0.05
_TOTAL_RETRANS_AT = 100
_NETWORK = """
mount -t tmpfs none /run
for host in client server; do ip netns add $host; ip -n $host link set lo up; done
link() {  # the host, its interface and the router's, and the number of their subnets
    ip link add $3 type veth peer $2 netns $1; ip link set $3 up; ip -n $1 link set $2 up
    ip addr add 10.$4.0.1/24 dev $3; ip -n $1 addr add 10.$4.0.2/24 dev $2
    ip addr add fd00:$4::1/64 dev $3 nodad; ip -n $1 addr add fd00:$4::2/64 dev $2 nodad
}
link client c0 inside 1; link server s0 outside 2
ip -n client route add default via 10.1.0.1; ip -n client route add default via fd00:1::1
ip -n server route add default via 10.2.0.1; ip -n server route add default via fd00:2::1
sysctl -qw net.ipv4.ip_forward=1 net.ipv6.conf.all.forwarding=1
ethtool -K outside tso off gso off > /dev/null
tc qdisc add dev outside root tbf rate 40mbit burst 4kb limit 100kb
"""
_BRIDGE = """
ip link add bridge0 type bridge; ip link set bridge0 up; ip link set inside master bridge0
ip addr flush dev inside; ip addr add 10.1.0.1/24 dev bridge0
"""
_NAT = """
nft 'add table inet nat; add chain inet nat out { type nat hook postrouting priority 100; }'
nft add rule inet nat out oif outside masquerade random
"""
_SYN_PROXY = """
sysctl -qw net.ipv4.tcp_syncookies=1
nft 'add table proxy; add chain proxy first { type filter hook prerouting priority raw; }'
nft 'add chain proxy through { type filter hook forward priority 0; }'
nft add rule proxy first iif inside tcp flags syn notrack
nft add rule proxy through iif inside meta l4proto tcp ct state invalid,untracked \\
    synproxy mss 1460 wscale 10 timestamp sack-perm
sysctl -qw net.netfilter.nf_conntrack_tcp_loose=0
"""
_NO_TIMESTAMPS = "ip netns exec client sysctl -qw net.ipv4.tcp_timestamps=0\n"
_UNSPLIT = """
ethtool -K outside tso on gso on > /dev/null
tc qdisc replace dev outside root tbf rate 40mbit burst 70kb limit 100kb
"""
_SECOND_PATH = """
link client c1 inside1 3; tc qdisc del dev outside root
ip -n client rule add from 10.3.0.2 table 3; ip -n client route add default via 10.3.0.1 table 3
ip -n client mptcp limits set subflows 2; ip -n server mptcp limits set subflows 2
ip -n client mptcp endpoint add 10.3.0.2 dev c1 subflow
tc -n client qdisc add dev c0 root tbf rate 40mbit burst 4kb limit 100kb
tc -n client qdisc add dev c1 root tbf rate 4mbit burst 4kb limit 100kb
ip netns exec server sysctl -qw net.ipv4.tcp_rmem='4096 65536 65536'
"""


class Case(NamedTuple):
    script: str
    address: str = "10.2.0.2"
    protocol: int = socket.IPPROTO_TCP
    #: How long after the transfer's start the capture starts.
    late_s: float = 0


CASES = {
    "forwarding": Case(""),
    "IPv6": Case("", "fd00:2::2"),
    "IPv6, no timestamps": Case(_NO_TIMESTAMPS, "fd00:2::2"),
    "offload on both sides": Case(_UNSPLIT),
    "NAT": Case(_NAT),
    "NAT, IPv6": Case(_NAT, "fd00:2::2"),
    "NAT, joined late": Case(_NAT, late_s=0.2),
    "bridge and NAT": Case(_BRIDGE + _NAT),
    "SYN proxy": Case(_SYN_PROXY),
    "MPTCP, one path": Case("", protocol=socket.IPPROTO_MPTCP),
    "MPTCP, two paths": Case(_SECOND_PATH, protocol=socket.IPPROTO_MPTCP),
}


def _socket_in(host: str, case: Case) -> socket.socket:
    made = []

    def make() -> None:
        with Path("/run/netns", host).open() as namespace:
            namespaces.libc("setns", namespace.fileno(), namespaces.CLONE_NEWNET)
        family = socket.AF_INET6 if ":" in case.address else socket.AF_INET
        made.append(socket.socket(family, socket.SOCK_STREAM, case.protocol))

    thread = threading.Thread(target=make)
    thread.start()
    thread.join()
    made[0].settimeout(30)
    return made[0]


def _transfer(case: Case, counts: dict[str, int]) -> None:
    with _socket_in("server", case) as listener, _socket_in("client", case) as client:
        listener.bind((case.address, PORT))
        listener.listen()
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, b"reno")
        client.connect((case.address, PORT))
        threading.Thread(target=client.sendall, args=(bytes(BYTES),)).start()
        with listener.accept()[0] as server:
            server.settimeout(30)
            left = BYTES
            while left and (received := server.recv(1 << 20)):
                left -= len(received)
        info = client.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 256)
        (counts["retransmitted"],) = struct.unpack_from("I", info, _TOTAL_RETRANS_AT)


def _record(case: Case, capture: Path) -> None:
    """This process is the router."""
    if os.getpid() != 1 or Path("/proc/net/route").read_text().count("\n") > 1:
        sys.exit("the router is set up only in namespaces of its own; give at most a folder")
    subprocess.run(["sh", "-ec", _NETWORK + case.script], check=True)
    time.sleep(2)  # For IPv6's neighbour discovery.
    counts: dict[str, int] = {}
    transfer = threading.Thread(target=_transfer, args=(case, counts))
    if case.late_s:
        transfer.start()
        time.sleep(case.late_s)
    command = ["dumpcap", "-q", "-i", "any", "-y", "LINUX_SLL2", "-s", "160", "-B", "64", "-w", "-"]
    with capture.open("wb") as file, subprocess.Popen(command, stdout=file) as recorder:
        if not case.late_s:
            time.sleep(1.5)
            transfer.start()
        transfer.join()
        time.sleep(1)
        recorder.terminate()
    print(json.dumps(counts))


def _row(name: str, folder: Path) -> dict[str, object]:
    case, capture = CASES[name], folder / f"{name}.pcapng"
    command = ["unshare", "--mount", sys.executable, os.path.realpath(__file__), name, str(capture)]
    with namespaces.isolated(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as router:
        printed, errors = router.communicate(timeout=120)
    if router.returncode or not json.loads(printed):
        sys.exit(f"{name}: {errors}")
    tables = examine_capture(capture).tables
    flows = tables["flows"].filter("is_primary", dst_port=PORT).sort("unique_bytes")
    # One packet may carry several segments, which is what the kernel counts.
    resent = (flows["lost_segments"] + flows["spurious_retransmissions"]).sum()
    kernel = json.loads(printed)["retransmitted"]
    is_whole = not case.late_s and len(flows) == 1
    return {
        "case": name,
        "flows": len(flows),
        "bytes": flows["unique_bytes"].sum(),
        "resent": int(resent),
        "kernel": kernel if is_whole else None,
        "agrees": abs(resent - kernel) <= max(2, TOLERANCE * kernel) if is_whole else None,
        "root_cause": ", ".join(flows["root_cause"]),
        "multipath": flows["multipath"][0],
    }


def main() -> None:
    if len(sys.argv) == 3:
        _record(CASES[sys.argv[1]], Path(sys.argv[2]))
        return
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(sys.argv[1] if sys.argv[1:] else scratch).absolute()
        folder.mkdir(exist_ok=True)
        rows = pl.DataFrame([_row(name, folder) for name in CASES])
    with pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=140, tbl_formatting="MARKDOWN"):
        print(f"Each transfer has {BYTES:,} bytes.\n{rows}")


if __name__ == "__main__":
    main()
