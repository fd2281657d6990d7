"""Writes the fuzzers' first inputs, from what the tests build: `python seeds.py FOLDER`."""

import bz2
import gzip
import lzma
import random
import struct
import sys
import tarfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path += [str(ROOT / "tests"), str(ROOT / "benchmarks")]

import test_archives  # noqa: E402
import test_capture_files  # noqa: E402
import test_decoding  # noqa: E402
import tor_files  # noqa: E402
import wrappers  # noqa: E402
from traces import Dialect, Transfer  # noqa: E402

SYN = Transfer().in_order()[0]
PACKETS = [Dialect().encode(SYN), Dialect(ipv6=True).encode(SYN)]


def capture() -> Iterator[bytes]:
    def block(kind: int, body: bytes) -> bytes:
        return struct.pack("<II", kind, len(body) + 12) + body + struct.pack("<I", len(body) + 12)

    pcap = Dialect().capture(Transfer().flight(2).in_order(), snaplen=60)
    pcapng = b"".join(
        [
            block(0x0A0D0D0A, struct.pack("<IHHqHH4s", 0x1A2B3C4D, 1, 0, -1, 1, 4, b"note")),
            block(1, struct.pack("<HHIHHB3xHHq", 101, 0, 0, 9, 1, 9, 14, 8, 5)),
            block(6, struct.pack("<5I40x", 0, 1, 2, 40, 50)),
            block(6, struct.pack("<5I40xHHIHHq", 0, 1, 2, 40, 50, 2, 4, 1, 4, 8, 2)),
            block(2, struct.pack("<5I40x", 0, 1, 2, 40, 50)),
            block(3, struct.pack("<I40x", 40)),
            block(5, struct.pack("<3IHHq", 0, 0, 0, 5, 8, 3)),
            block(0x0BAD, bytes(4)),
        ]
    )
    erf = b"".join(
        wrappers.erf(kind, wrappers.ethernet(PACKETS[0]), extensions, losses=1)
        for kind, extensions in [(2, [16, 17]), (48, []), (27, []), (2, []), (22, [])]
    )
    for whole in (pcap, pcapng, erf, pcap + pcap, pcapng + pcapng):
        yield from (whole, gzip.compress(whole), bz2.compress(whole, 1))
        yield lzma.compress(whole, preset=0)
    yield from (content[:500] for content, _ in test_capture_files.UNUSABLE.values())


def archive() -> Iterator[bytes]:
    pcap = Dialect().capture([SYN])
    members = {"a.pcap": pcap, "long/" * 30 + "b.gz": gzip.compress(pcap), "notes": b"text"}
    # Stored, deflate, bzip2 and LZMA.
    yield from (test_archives.zipped(members, method) for method in (0, 8, 12, 14))
    for form in (tarfile.GNU_FORMAT, tarfile.PAX_FORMAT):
        whole = test_archives.tarred(members, form).rstrip(b"\0") + bytes(1536)
        yield from (whole, gzip.compress(whole, 0))


def decode() -> Iterator[bytes]:
    def packed(link_type: int, *frames: bytes) -> bytes:
        records = (struct.pack("<HH", len(f[:250]), len(f[250:])) + f[:250] for f in frames)
        return struct.pack("<H", link_type) + b"".join(records)

    for link_type, frame in test_decoding.FRAMES.values():
        yield packed(link_type, bytes(frame))
    for link_type, wrap in wrappers.EVERY_WRAPPER.values():
        yield packed(link_type, *map(wrap, PACKETS))
    frame = wrappers.ethernet(PACKETS[0])
    yield packed(1, wrappers.capwap(frame[:32], 0x80), wrappers.capwap(frame[32:], 0xC0, offset=32))
    for pieces in test_decoding.PIECES.values():
        yield packed(101, *map(bytes, pieces))


def tcp() -> Iterator[bytes]:
    """Flights of data and their ACKs, with a few bytes changed."""
    chance = random.Random(1)
    handshake = b"\0\0\x12\0\0\1\7\xb6" + b"\1\x0a\2\0\0\0\7\xb6"
    for dialect in range(32):
        codes = bytearray(handshake)
        for size in range(2, chance.choice([5, 8, 22])):
            codes += bytes(8) * size + b"\1\x0a" + bytes(6) + (b"\1" + bytes(7)) * (size - 1)
        for _ in range(len(codes) // 100):
            codes[chance.randrange(16, len(codes))] = chance.choice([1, 3, 5, 253, 255])
        yield bytes([dialect]) + codes


def consensus() -> Iterator[bytes]:
    relays = [{"flags": "Guard", "ipv6": "2001:db8::1"}, {"flags": "Exit", "policy": "accept 80"}]
    for flavour in ("ns", "microdesc"):
        document = tor_files.consensus(relays, flavour)
        yield from (document.encode(), (document * 2).encode())
    yield tor_files.descriptor(1, lines="family $AA relay2\naccept *:80\nreject *:*").encode()
    yield tor_files.microdescriptor(1, "family relay2\np accept 80,443").encode()


if __name__ == "__main__":
    for target in (capture, archive, decode, tcp, consensus):
        (folder := Path(sys.argv[1], target.__name__)).mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(target()):
            (folder / f"seed-{number}").write_bytes(seed)
