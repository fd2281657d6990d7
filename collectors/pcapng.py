"""The blocks of the pcapng files that the collectors write: one interface, in microseconds."""

import struct
import time

_SECTION, _INTERFACE, _STATISTICS, _PACKET = 0x0A0D0D0A, 1, 5, 6
_COMMENT, _IF_NAME, _ISB_OSDROP = 1, 2, 7
_PACKET_HEAD = struct.Struct("<7I")


def heading(link_type: int, snap_bytes: int, interface: str, comment: str = "") -> bytes:
    section = struct.pack("<IHHq", 0x1A2B3C4D, 1, 0, -1)
    section += _only_option(_COMMENT, comment.encode()) if comment else b""
    link = struct.pack("<HHI", link_type, 0, snap_bytes)
    link += _only_option(_IF_NAME, interface.encode())
    return _block(_SECTION, section) + _block(_INTERFACE, link)


def packet(time_us: int, wire_bytes: int, data: bytes) -> bytes:
    body = _padded(data)
    size = _PACKET_HEAD.size + len(body) + 4
    head = _PACKET_HEAD.pack(_PACKET, size, 0, *divmod(time_us, 1 << 32), len(data), wire_bytes)
    return head + body + head[4:8]


def statistics(drops: int) -> bytes:
    head = struct.pack("<III", 0, *divmod(time.time_ns() // 1000, 1 << 32))
    return _block(_STATISTICS, head + _only_option(_ISB_OSDROP, struct.pack("<Q", drops)))


def _padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 4)


def _block(kind: int, body: bytes) -> bytes:
    length = struct.pack("<I", len(body) + 12)
    return struct.pack("<I", kind) + length + body + length


def _only_option(code: int, value: bytes) -> bytes:
    return struct.pack("<HH", code, len(value)) + _padded(value) + bytes(4)
