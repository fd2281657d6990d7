"""Records the TCP headers on the loopback interface as pcapng, marked as a lab recording."""

import socket
import struct
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from flowfit.collectors import pcapng

_ETH_P_IP, _SO_TIMESTAMPNS, _LINKTYPE_RAW = 0x0800, 35, 101
#: The longest IPv4 and TCP headers.
_SNAP_BYTES = 120


@contextmanager
def capturing(path: Path, except_ports: Collection[int]) -> Iterator[None]:
    # Bound to one protocol, the socket sees each packet as it arrives and not also as it leaves.
    with socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM) as tap, path.open("wb") as file:
        tap.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)
        tap.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 26)
        tap.bind(("lo", _ETH_P_IP))
        tap.settimeout(0.2)
        file.write(pcapng.heading(_LINKTYPE_RAW, _SNAP_BYTES, "lo", "flowfit origin: lab"))
        stop = threading.Event()
        recorder = threading.Thread(target=_record, args=(tap, file, set(except_ports), stop))
        recorder.start()
        try:
            yield
        finally:
            stop.set()
            recorder.join()


def _record(tap: socket.socket, file: IO[bytes], unwanted: set[int], stop: threading.Event) -> None:
    while not stop.is_set():
        try:
            ip, ancillary, _, _ = tap.recvmsg(_SNAP_BYTES, 64)
        except TimeoutError:
            continue
        tcp_at = 4 * (ip[0] & 15)
        if ip[9] == socket.IPPROTO_TCP and unwanted.isdisjoint(
            struct.unpack_from("!HH", ip, tcp_at)
        ):
            headers = ip[: tcp_at + 4 * (ip[tcp_at + 12] >> 4)]
            seconds, nanoseconds = struct.unpack("ll", ancillary[0][2])
            time_us = seconds * 10**6 + nanoseconds // 1000
            file.write(pcapng.packet(time_us, int.from_bytes(ip[2:4]), headers))
