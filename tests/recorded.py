"""Simulated captures, changed as a device on the path or an odd capture point would change them."""

import struct
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
from scapy.utils import RawPcapReader
from traces import block

from flowfit.collectors.scenario import Scenario
from flowfit.collectors.simulator import Run, record

#: The place and format of each field, for Ethernet and IPv4 with no options.
_FIELDS = {
    "mac": (6, "6s"),
    "ip_length": (16, "H"),
    "ip_id": (18, "H"),
    "ttl": (22, "B"),
    "src": (26, "I"),
    "dst": (30, "I"),
    "src_port": (34, "H"),
    "dst_port": (36, "H"),
    "seq": (38, "I"),
    "ack": (42, "I"),
    "flags": (46, "H"),
    "window": (48, "H"),
}
_OPTIONS = 54
SENDER_PORT = 40000


@dataclass(frozen=True)
class Frame:
    """Its header's fields are attributes. `time_ns` is None for a record with no timestamp."""

    time_ns: int | None
    data: bytes
    wire: int
    interface: int = 0

    def __getattr__(self, name):
        if name not in _FIELDS:
            raise AttributeError(name)
        return struct.unpack_from("!" + _FIELDS[name][1], self.data, _FIELDS[name][0])[0]

    def set(self, **values):
        data = bytearray(self.data)
        for name, value in values.items():
            at, form = _FIELDS[name]
            wrapped = value if form == "6s" else value % 256 ** struct.calcsize(form)
            struct.pack_into("!" + form, data, at, wrapped)
        return replace(self, data=bytes(data))

    @property
    def from_sender(self):
        return self.src_port == SENDER_PORT

    @property
    def header(self):
        return 34 + 4 * (self.flags >> 12)

    @property
    def length(self):
        return self.wire - self.header

    def sized(self, length):
        wire = self.header + length
        return replace(self.set(ip_length=wire - 14), wire=wire)

    def later(self, nanoseconds, **changes):
        return replace(self, time_ns=self.time_ns + nanoseconds, **changes)

    def with_sacks_moved(self, shift):
        data, at = bytearray(self.data), _OPTIONS
        while at < self.header and data[at]:
            kind, size = data[at], 1 if data[at] == 1 else data[at + 1]
            for edge in range(at + 2, at + size, 4) if kind == 5 else ():
                data[edge : edge + 4] = (
                    (int.from_bytes(data[edge : edge + 4]) + shift) % 2**32
                ).to_bytes(4)
            at += size
        return replace(self, data=bytes(data))

    def shifted(self, sender, receiver):
        """As beyond a firewall that adds these to the two ends' numbers."""
        own, peer = (sender, receiver) if self.from_sender else (receiver, sender)
        moved = self.set(seq=self.seq + own, ack=self.ack + peer * bool(self.flags & 16))
        return moved.with_sacks_moved(peer)


@dataclass(frozen=True)
class Simulated:
    frames: list
    #: Its row of `transfers`.
    truth: dict


@cache
def lossy(end="sender", p=0.02, **flow):
    """2 MB that random loss holds back."""
    scenario = {
        "duration_s": 60,
        "forward": [{"link": {"rate_bps": 5e7, "delay_s": 0.02}}, {"loss": {"p": p}}],
        "flows": [{"profile": "kernel", "tcp": "cubic", "size_bytes": 2_000_000} | flow],
    }
    with TemporaryDirectory() as scratch:
        record(Run(Scenario.of(scenario), 3), Path(scratch))
        with RawPcapReader(f"{scratch}/{end}.pcap") as reader:
            tick = 1 if reader.nano else 1000
            frames = [
                Frame(
                    (1_700_000_000 + about.sec % 1000) * 10**9 + tick * about.usec,
                    data,
                    about.wirelen,
                )
                for data, about in reader
            ]
        # The simulator's IP ids start at 0, where a host's start anywhere.
        frames = [frame.set(ip_id=frame.ip_id + 1000) for frame in frames]
        return Simulated(frames, pl.read_parquet(f"{scratch}/transfers.parquet").row(0, named=True))


def translated(frame):
    """As beyond a NAT in front of the sender."""
    end = "src" if frame.from_sender else "dst"
    return frame.set(**{end: 0xCB007101, f"{end}_port": 61000})


def by_time(*lists):
    return sorted((frame for frames in lists for frame in frames), key=lambda frame: frame.time_ns)


def offloaded(frames):
    """With each burst of new data as one packet."""
    joined = []
    for frame in frames:
        last = joined[-1] if joined else frame
        follows = last.length and frame.length and frame.seq == (last.seq + last.length) % 2**32
        if (
            follows
            and last.data[_OPTIONS : last.header] == frame.data[_OPTIONS : frame.header]
            and frame.time_ns - last.time_ns < 600_000
        ):
            joined[-1] = last.sized(last.length + frame.length)
        else:
            joined.append(frame)
    return joined


def pcapng(frames):
    def packet(frame):
        if frame.time_ns is None:
            return block(3, struct.pack("<I", frame.wire) + frame.data)
        times = divmod(frame.time_ns, 2**32)
        return block(
            6, struct.pack("<5I", frame.interface, *times, len(frame.data), frame.wire) + frame.data
        )

    section = block(0x0A0D0D0A, struct.pack("<IHHq", 0x1A2B3C4D, 1, 0, -1))
    nanoseconds = block(1, struct.pack("<HHIHHB3xI", 1, 0, 0, 9, 1, 9, 0))
    return section + nanoseconds * 3 + b"".join(map(packet, frames))
