"""Puts an IP packet into the headers that capturing programs and devices put around it."""

import struct
from collections.abc import Callable

from traces import EPOCH_S

MACS = bytes.fromhex("020000000002 020000000001")


def is_v6(ip: bytes) -> bool:
    return ip[0] >> 4 == 6


def ether_type(ip: bytes) -> bytes:
    return b"\x86\xdd" if is_v6(ip) else b"\x08\x00"


def ethernet(ip: bytes, tags: bytes = b"") -> bytes:
    return MACS + tags + ether_type(ip) + ip


def snap(ip: bytes) -> bytes:
    return b"\xaa\xaa\x03\0\0\0" + ether_type(ip) + ip


def ppp(ip: bytes) -> bytes:
    return b"\xff\x03\0" + (b"\x57" if is_v6(ip) else b"\x21") + ip


def hdlc(ip: bytes) -> bytes:
    return b"\x0f\0" + ether_type(ip) + ip


def wifi(ip: bytes, control: bytes = b"\x08\x01", extra: bytes = b"", macs: bytes = MACS) -> bytes:
    """`extra` is what stands between the first 24 bytes and the body."""
    return control + bytes(2) + macs + macs[:6] + b"\x10\0" + extra + snap(ip)


def udp(port: int, payload: bytes) -> bytes:
    ip = struct.pack("!BxH4xBB2x8B", 0x45, 28 + len(payload), 64, 17, *[198, 51, 100, 1] * 2)
    return ethernet(ip + struct.pack("!HHH2x", 50000, port, 8 + len(payload)) + payload)


def pktap(link_type: int, frame: bytes, name: bytes = b"en0", flags: int = 1, size: int = 108):
    return struct.pack("<III24sI", size, 1, link_type, name, flags).ljust(size, b"\0") + frame


def pktap2(link_type: int, frame: bytes, name: bytes = b"en0") -> bytes:
    return struct.pack("<BxxBxxH28xI8s", 48, 40, link_type, 0x80001, name) + frame


def nflog(ip: bytes, order: str = "<", interface: int = 2, hook: int = 1, family: int = 0) -> bytes:
    attributes = [
        (1, ether_type(ip) + bytes([hook, 0])),
        (10, b"note\0"),
        (4, interface.to_bytes(4)),
        (12, len(ip).to_bytes(4)),
        (9, ip),
        (11, bytes(4)),
    ]
    return bytes([family or (10 if is_v6(ip) else 2), 0, 0, 5]) + b"".join(
        struct.pack(f"{order}HH", 4 + len(value), kind) + value + bytes(-len(value) % 4)
        for kind, value in attributes
    )


def pflog(ip: bytes, length: int, inet6: int, name: bytes = b"em0", direction: int = 1) -> bytes:
    header = struct.pack("!BBxx16s40xB", length, inet6 if is_v6(ip) else 2, name, direction)
    return header.ljust(length + -length % 4, b"\0") + ip


def enc(ip: bytes, order: str) -> bytes:
    return struct.pack(f"{order}III", 24 if is_v6(ip) else 2, 7, 0xC00) + ip


def juniper(frame: bytes, flags: int = 0x81, interface: int = 70) -> bytes:
    extensions = b"\3\1\1" + b"\4\4" + interface.to_bytes(4, "little")
    extended = len(extensions).to_bytes(2) + extensions if flags & 0x80 else b""
    return b"MGC" + bytes([flags]) + extended + frame


def no_layer_2(ip: bytes, order: str = "<") -> bytes:
    return juniper(struct.pack(f"{order}I", 6 if is_v6(ip) else 2) + ip, 0x82)


def ppi(link_type: int, frame: bytes, fields: bytes = b"") -> bytes:
    return struct.pack("<xxHI", 8 + len(fields), link_type) + fields + frame


def ppi_radio(flags: int = 0) -> bytes:
    return struct.pack("<HH8xHHHH4x", 2, 20, flags, 108, 2412, 0xC0)


def erf(kind, frame, extensions=(), flags=4, ms=0.0, losses=0, snaplen=65000):
    """A record, which is padded to eight bytes."""
    types = [kind, *extensions]
    kind, *extensions = [each | 0x80 for each in types[:-1]] + types[-1:]
    body = b"".join(bytes([each, 1, 0, 0, 0, 0, 0, 9]) for each in extensions)
    body += bytes(2) * (types[0] in (2, 11, 16, 20)) + frame[:snaplen]
    body += bytes(-len(body) % 8)
    time = struct.pack("<Q", (EPOCH_S << 32) + round(ms / 1000 * 2**32))
    return time + struct.pack("!BBHHH", kind, flags, 16 + len(body), losses, len(frame)) + body


def sll(ip: bytes, hardware: int = 1, address: bytes = MACS[6:], payload: bytes = b"") -> bytes:
    return (
        struct.pack("!xxHH8s", hardware, len(address), address) + ether_type(ip) + (payload or ip)
    )


def ipoib(ip: bytes) -> bytes:
    return ether_type(ip) + bytes(2) + ip


def tzsp(kind: int, frame: bytes, tags: bytes = b"") -> bytes:
    return b"\1\0" + kind.to_bytes(2) + tags + b"\1" + frame


def capwap(frame: bytes, flags: int = 0, options: bytes = b"", offset: int = 0) -> bytes:
    header = struct.pack("!xBHHH", 2 + len(options) // 4 << 3, 0x200 | flags, 7, offset)
    return udp(5247, header + options + frame)


def gre(kind: int, payload: bytes) -> bytes:
    ip = struct.pack("!BxH4xBB2x8B", 0x45, 24 + len(payload), 64, 47, *[198, 51, 100, 1] * 2)
    return ethernet(ip + kind.to_bytes(4) + payload)


VLAN = b"\x81\0\0\x64"
TRUSTSEC = b"\1\1\0\1\0\x11"
AVS = struct.pack("!II56x", 0x80211001, 64)
PRISM = struct.pack("<II136x", 0x44, 144)
RADIOTAP = b"\0\0\x08\0\0\0\0\0"
CCMP = b"\1\0\0\x20\0\0\0\0"

Wrapper = tuple[int, Callable[[bytes], bytes]]
WRAPPERS: dict[str, Wrapper] = {
    "pktap": (258, lambda ip: pktap(1, ethernet(ip))),
    "pktap as apple numbers it": (149, lambda ip: pktap(1, ethernet(ip), size=156)),
    "pktap on a cellular link": (258, lambda ip: pktap(12, ip, b"pdp_ip0")),
    "pktap on loopback": (258, lambda ip: pktap(0, bytes([30 if is_v6(ip) else 2, 0, 0, 0]) + ip)),
    "nflog": (239, nflog),
    "pflog of macos": (117, lambda ip: pflog(ip, 61, 30)),
    "pflog of freebsd": (117, lambda ip: pflog(ip, 69, 28)),
    "pflog of openbsd": (117, lambda ip: pflog(ip, 100, 24)),
    "enc": (109, lambda ip: enc(ip, "<")),
    "juniper ethernet": (178, lambda ip: juniper(ethernet(ip, VLAN))),
    "juniper with no extensions": (178, lambda ip: juniper(ethernet(ip), 0)),
    "juniper with no layer 2": (178, no_layer_2),
    "juniper mpls": (178, lambda ip: juniper(b"\5\0\0\0" + b"\0\1\x41\x40" + ip, 0x82)),
    "juniper mlppp with no layer 2": (130, no_layer_2),
    "juniper ggsn": (133, lambda ip: juniper(bytes([6 if is_v6(ip) else 2, 0, 0, 0]) + ip)),
    "juniper atm2": (135, lambda ip: juniper(bytes(8) + snap(ip))),
    "juniper services": (136, lambda ip: juniper(bytes(16) + ip)),
    "juniper atm1": (137, lambda ip: juniper(bytes(4) + ip)),
    "juniper pppoe": (167, lambda ip: juniper(ethernet(ip))),
    "juniper ppp": (179, lambda ip: juniper(ppp(ip))),
    "juniper frame relay": (
        180,
        lambda ip: juniper(b"\4\1\3" + (b"\x8e" if is_v6(ip) else b"\xcc") + ip),
    ),
    "juniper hdlc": (181, lambda ip: juniper(hdlc(ip))),
    "cisco frame relay": (107, lambda ip: b"\4\1" + ether_type(ip) + ip),
    "frame relay with snap": (107, lambda ip: b"\4\1\3\0\x80" + snap(ip)[3:]),
    "ppi ethernet": (192, lambda ip: ppi(1, ethernet(ip))),
    "ppi 802.11": (192, lambda ip: ppi(105, wifi(ip), ppi_radio())),
    "ppi radiotap": (192, lambda ip: ppi(127, RADIOTAP + wifi(ip))),
    "802.11 aggregate of one": (
        105,
        lambda ip: wifi(ip, b"\x88\x01", b"\x80\0" + MACS + len(snap(ip)).to_bytes(2)),
    ),
    "radiotap with padding": (
        127,
        lambda ip: b"\0\0\x09\0\2\0\0\0\x20" + wifi(ip, b"\x88\x01", bytes(4)),
    ),
    "prism": (119, lambda ip: PRISM + wifi(ip)),
    "avs": (163, lambda ip: AVS + wifi(ip)),
    "erf ethernet": (197, lambda ip: erf(2, ethernet(ip) + bytes(4))),
    "erf with extensions": (197, lambda ip: erf(20, ethernet(ip) + bytes(4), (16, 17))),
    "erf hdlc": (197, lambda ip: erf(1, hdlc(ip) + bytes(4))),
    "erf ppp": (197, lambda ip: erf(1, ppp(ip) + bytes(4))),
    "erf ip": (197, lambda ip: erf(23 if is_v6(ip) else 22, ip)),
    "ipoib": (242, lambda ip: bytes(40) + ipoib(ip)),
    "ipoib under sll": (113, lambda ip: sll(ip, 32, bytes(20))),
    "tzsp": (1, lambda ip: udp(37008, tzsp(1, ethernet(ip)))),
    "tzsp with tags": (1, lambda ip: udp(37008, tzsp(18, wifi(ip), b"\0\x0a\1\1\x11\1\0"))),
    "tzsp as a link type": (128, lambda ip: tzsp(1, ethernet(ip))),
    "capwap 802.3": (1, lambda ip: capwap(ethernet(ip))),
    "capwap with a radio's address": (1, lambda ip: capwap(ethernet(ip), 0x10, b"\6" + bytes(7))),
    "capwap of cisco": (1, lambda ip: capwap(wifi(ip, b"\x01\x08"), 0x100)),
    "capwap of cisco with qos": (1, lambda ip: capwap(wifi(ip, b"\x02\x88", bytes(2)), 0x100)),
    "trustsec": (1, lambda ip: ethernet(ip, VLAN + b"\x89\x09" + TRUSTSEC)),
    "trustsec in gre": (1, lambda ip: gre(0x8909, ether_type(ip) + TRUSTSEC + ip)),
    "fabricpath": (1, lambda ip: MACS + b"\x89\x03\0\x60" + ethernet(ip, VLAN) + bytes(4)),
}
#: With the options that tshark needs to read them.
WRAPPERS_WITH_OPTIONS: dict[str, tuple[Wrapper, str]] = {
    "capwap 802.11": (
        (1, lambda ip: capwap(wifi(ip, b"\x88\x01", bytes(2)), 0x100)),
        "capwap.swap_fc:FALSE",
    ),
    "802.11 decrypted": (
        (105, lambda ip: wifi(ip, b"\x08\x42")),
        "wlan.ignore_wep:Yes - without IV",
    ),
    "802.11 decrypted after its ccmp header": (
        (105, lambda ip: wifi(ip, b"\x88\x42", bytes(2) + CCMP) + bytes(8)),
        "wlan.ignore_wep:Yes - with IV",
    ),
}
#: tshark 4.0 does not read these.
WRAPPERS_BEYOND_TSHARK: dict[str, Wrapper] = {
    "pktap version 2": (149, lambda ip: pktap2(1, ethernet(ip))),
    "nflog of a bridge": (239, lambda ip: nflog(ip, family=7)),
    "nflog in the other byte order": (239, lambda ip: nflog(ip, ">")),
    "enc in the other byte order": (109, lambda ip: enc(ip, ">")),
    "juniper big-endian with no layer 2": (178, lambda ip: no_layer_2(ip, ">")),
    "ipoib as in the rfc": (242, ipoib),
    "ipoib's header under sll": (113, lambda ip: sll(ip, 32, bytes(20), ipoib(ip))),
    "radiotap under sll": (113, lambda ip: sll(ip, 803, payload=RADIOTAP + wifi(ip))),
    "pktmon": (1, wifi),
    "pktmon decrypted": (1, lambda ip: wifi(ip, b"\x88\x42", bytes(2))),
    "pktmon split from an aggregate": (1, lambda ip: wifi(ip, b"\x88\x42", b"\x80\0")),
    "pktmon with ht control": (1, lambda ip: wifi(ip, b"\x88\xc2", bytes(6) + CCMP)),
    "pktmon with an ether type in its address": (
        1,
        lambda ip: wifi(ip, macs=MACS[:8] + b"\x08\0\0\1"),
    ),
}
EVERY_WRAPPER = (
    WRAPPERS
    | {name: wrapper for name, (wrapper, _) in WRAPPERS_WITH_OPTIONS.items()}
    | WRAPPERS_BEYOND_TSHARK
)
