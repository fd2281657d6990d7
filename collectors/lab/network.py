"""Builds the lab's hosts: network namespaces, each joined to the middlebox's by a veth pair.

Only for the process that `namespaces.isolated` starts. The hosts have no names, and last as long as
that process does.
"""

import array
import fcntl
import os
import socket
import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from pyroute2 import IPRoute

from flowfit.base.errors import FlowfitError
from flowfit.collectors.lab.hosts import Pair
from flowfit.collectors.namespaces import CLONE_NEWNET, libc

#: RFC 8200 section 5.
_IPV6_LEAST_MTU = 1280
#: As engine/src/capture/writer.rs has it. Without ARP, a host addresses its frames to its own MAC,
#: so they reach any other host unchanged.
_MAC = b"\x02fflab".hex(":")
_INTERFACE, _MIRROR = "lab", "mirror"
_ETH_P_IP = 0x0800
_IFF_UP, _IFF_NOARP = 0x1, 0x80
_RTAX_RTO_MIN = 13
_SIOCETHTOOL = 0x8946
#: ethtool's commands. With these on, an interface sends large frames that lack their checksums.
_SEND_OFFLOADS = {"tx-checksum": 0x17, "tso": 0x1F, "gso": 0x24}
#: The middlebox merges segments itself, so that a capture can show what the host got.
_RECEIVE_OFFLOAD = 0x2C
#: ICMP comes from an address to which the host has no route.
_ANY_SOURCE = {f"conf/{name}/rp_filter": "0" for name in ("all", _INTERFACE)}
_SYSCTLS = Path("/proc/sys/net")


class Host:
    def __init__(self, pair: Pair, number: int, side: int) -> None:
        self.family = socket.AF_INET6 if pair.ipv6 else socket.AF_INET
        self.address, peer = (_address(pair, number, end) for end in (side, 1 - side))
        with _returning():
            libc("unshare", CLONE_NEWNET)
            self._namespace = _own_namespace()
        name, mtu = f"host{2 * number + side}", max(pair.packet_bytes, _IPV6_LEAST_MTU)
        far_end = {"ifname": _INTERFACE, "net_ns_fd": self._namespace, "address": _MAC, "mtu": mtu}
        with IPRoute() as netlink:
            netlink.link("add", ifname=name, kind="veth", mtu=mtu, peer=far_end)
            #: The middlebox's interface to this host.
            self.interface = _bring_up(netlink, name, sends_large=pair.gro)
        with self.entered(), IPRoute() as netlink:
            _set_sysctls(pair.sysctls | _ANY_SOURCE)
            with suppress(FlowfitError):
                _set_sysctls(pair.optional_sysctls)
            own = _bring_up(netlink, _INTERFACE, sends_large=pair.tso)
            length = 128 if pair.ipv6 else 32
            netlink.addr("add", index=own, address=self.address, prefixlen=length)
            metrics = {**pair.route, "lock": 1 << _RTAX_RTO_MIN}
            netlink.route("add", dst=peer, dst_len=length, oif=own, metrics=metrics)

    @contextmanager
    def entered(self) -> Iterator[None]:
        with _returning():
            libc("setns", self._namespace, CLONE_NEWNET)
            yield

    def bound_socket(self, port: int) -> socket.socket:
        with self.entered():
            made = socket.socket(self.family)
        made.setblocking(False)
        # An IPv6 address cannot be bound to until the kernel has got round to announcing it.
        made.bind(("", port))
        return made

    def sysctls(self) -> dict[str, str]:
        with self.entered():
            paths = sorted(_SYSCTLS.glob("ipv4/tcp_*"))
            return {p.name: " ".join(p.read_text().split()) for p in paths if "key" not in p.name}

    def counters(self) -> dict[str, int]:
        """Those of `nstat`'s counters for TCP that are not zero."""
        with self.entered():
            names, values = Path("/proc/thread-self/net/netstat").read_text().splitlines()[:2]
        pairs = zip(names.split()[1:], map(int, values.split()[1:]), strict=True)
        return {name: value for name, value in pairs if value}


def wire() -> socket.socket:
    """A packet socket that hears every interface of the middlebox, which itself stays silent."""
    with suppress(FileNotFoundError):
        (_SYSCTLS / "ipv6/conf/default/disable_ipv6").write_text("1")
    every_protocol = socket.htons(3)
    return socket.socket(socket.AF_PACKET, socket.SOCK_RAW, every_protocol)


def mirror(own: str, mirrored: str) -> socket.socket:
    """Gives this namespace the address `own`. What it sends to `mirrored` arrives at the packet
    socket that is returned, and what that sends arrives here."""
    with IPRoute() as netlink:
        near_end = {"ifname": _INTERFACE, "address": _MAC}
        netlink.link("add", ifname=_MIRROR, kind="veth", peer=near_end)
        near, _ = (_bring_up(netlink, name, sends_large=False) for name in (_INTERFACE, _MIRROR))
        netlink.addr("add", index=near, address=own, prefixlen=32)
        netlink.route("add", dst=mirrored, dst_len=32, oif=near)
    far_end = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
    far_end.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 26)
    far_end.bind((_MIRROR, _ETH_P_IP))
    return far_end


def _address(pair: Pair, number: int, side: int) -> str:
    """From the ranges for documentation (RFC 3849) and for benchmarks (RFC 2544)."""
    return (
        f"2001:db8:{1 + side}::{number + 1:x}" if pair.ipv6 else f"198.{18 + side}.0.{number + 1}"
    )


def _own_namespace() -> int:
    return os.open("/proc/thread-self/ns/net", os.O_RDONLY)


@contextmanager
def _returning() -> Iterator[None]:
    home = _own_namespace()
    try:
        yield
    finally:
        libc("setns", home, CLONE_NEWNET)
        os.close(home)


def _bring_up(netlink: IPRoute, name: str, sends_large: bool) -> int:
    with socket.socket() as handle:
        for command in (_RECEIVE_OFFLOAD, *(() if sends_large else _SEND_OFFLOADS.values())):
            off = array.array("I", [command, 0])
            request = struct.pack("16sP24x", name.encode(), off.buffer_info()[0])
            fcntl.ioctl(handle, _SIOCETHTOOL, request)
    index, flags = socket.if_nametoindex(name), _IFF_UP | _IFF_NOARP
    netlink.link("set", index=index, flags=flags, change=flags)
    return index


def _set_sysctls(values: Mapping[str, str]) -> None:
    for name, value in values.items():
        try:
            with (_SYSCTLS / "ipv4" / name).open("r+") as setting:
                setting.write(value)
        except OSError as error:
            cause = f"net.ipv4.{name} cannot be set to {value}: {error.strerror}"
            raise FlowfitError(cause) from error
