"""The time and memory of the commands that people wait for, as ratios to peers in the same run.

    uv run python benchmarks/speed.py [PACKETS]

It needs tcptrace, tshark, zstd and GNU time. The capture interleaves copies of the IPv4 recordings,
each copy on a port of its own, so that thousands of connections are open at once.
"""

import lzma
import os
import shutil
import statistics
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, NamedTuple

RECORDINGS = Path(__file__).with_name("recordings")
PAIRS = 5
FLOWFIT = (sys.executable, "-m", "flowfit")
#: Together they have 1 MB.
SMALL = [RECORDINGS / run / "sender.pcap.xz" for run in ("cubic-queue", "reno-loss")]
ETHERNET = bytes.fromhex("020000000002 020000000001 0800")
RECEIVER_PORT = (5001).to_bytes(2)


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float


def records(path: Path) -> Iterator[tuple[int, int, bytes]]:
    """Each IPv4 packet's microseconds since the first, its length and its first bytes."""
    content, at, start = lzma.decompress(path.read_bytes()), 24, 0
    while at < len(content) and content[at + 16] >> 4 == 4:
        seconds, micros, kept, length = struct.unpack_from("<IIII", content, at)
        start = start or seconds * 10**6 + micros
        yield seconds * 10**6 + micros - start, length, content[at + 16 : at + 16 + min(kept, 82)]
        at += 16 + kept


def write_capture(path: Path, wanted: int) -> int:
    sources = enumerate(sorted(RECORDINGS.glob("*/[sr]e*.pcap.xz")))
    packets = [(number, *record) for number, source in sources for record in records(source)]
    packets.sort(key=lambda packet: packet[1])
    copies = -(-wanted // len(packets))
    with path.open("wb") as capture:
        capture.write(struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 96, 1))
        for number, micros, length, ip in packets:
            sizes = (len(ETHERNET) + len(ip), len(ETHERNET) + length)
            head = struct.pack("<IIII", *divmod(micros + 10**15, 10**6), *sizes) + ETHERNET
            port_at = 22 if ip[20:22] == RECEIVER_PORT else 20
            before, after = head + ip[:port_at], ip[port_at + 2 :]
            ports = range(6000 + number * copies, 6000 + (number + 1) * copies)
            capture.write(b"".join(before + port.to_bytes(2) + after for port in ports))
    return copies * len(packets)


def measure(*command: str | Path, stdin: IO[bytes] | None = None) -> Cost:
    timed = ["time", "--format", "%e %U %S %M", *command]
    done = subprocess.run(
        timed, check=True, stdin=stdin, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    wall_s, user_s, system_s, peak_kb = map(float, done.stderr.split()[-4:])
    return Cost(wall_s, user_s + system_s, peak_kb / 1024)


def compare(
    title: str, ours: Sequence[str | Path], peer: Sequence[str | Path], results: Path
) -> None:
    """Each run starts with no `results`."""

    def afresh(command: Sequence[str | Path]) -> Cost:
        shutil.rmtree(results, ignore_errors=True)
        return measure(*command)

    pairs = [(afresh(ours), afresh(peer)) for _ in range(PAIRS)]
    own, other = (
        Cost(*map(statistics.median, zip(*side, strict=True))) for side in zip(*pairs, strict=True)
    )
    by_clock, by_cpu = ([theirs[at] / mine[at] for mine, theirs in pairs] for at in (0, 1))
    spread = f"{statistics.median(by_clock):.2f} ({min(by_clock):.2f} to {max(by_clock):.2f})"
    times = f"{own.wall_s:.2f} s | {other.wall_s:.2f} s"
    print(
        f"| {title} | {times} | {spread} | {statistics.median(by_cpu):.2f} | {own.peak_mb:.0f} MB "
        "|",
        flush=True,
    )


def main() -> None:
    if not all(map(shutil.which, ("tcptrace", "tshark", "editcap", "zstd", "time"))):
        sys.exit("this benchmark needs tcptrace, tshark, zstd and GNU time")
    with tempfile.TemporaryDirectory() as scratch:
        large, small, results = (
            Path(scratch, name) for name in ("large.pcap", "small.pcap", "results")
        )
        count = write_capture(large, int(sys.argv[1]) if len(sys.argv) > 1 else 10_000_000)
        first, second = (lzma.decompress(path.read_bytes()) for path in SMALL)
        small.write_bytes(first + second[24:])
        gzip, zstd, pcapng = (f"{large}{end}" for end in (".gz", ".zst", "ng"))
        for making in (("gzip", "-k", large), ("zstd", "-q", large), ("editcap", large, pcapng)):
            subprocess.run(list(map(str, making)), check=True)
        os.sync()
        extract, analyze = ((*FLOWFIT, name, "-o", results) for name in ("extract", "analyze"))
        tcptrace, bare = ("tcptrace", "-nlrW"), (*analyze, large, "--no-report")
        print(f"{count:,} packets, and {small.stat().st_size:,} bytes; medians of {PAIRS} pairs\n")
        print("| | flowfit | Peer | Peer over flowfit (range) | In CPU time | Largest process |")
        print("|---" * 6 + "|")
        for title, ours, peer in (
            ("`extract`", (*extract, large), (*tcptrace, large)),
            ("`extract` of pcapng", (*extract, pcapng), (*tcptrace, large)),
            ("`extract` of gzip", (*extract, gzip), (*tcptrace, gzip)),
            ("`extract` of zstd", (*extract, zstd), (*tcptrace, large)),
            ("`explain`", (*FLOWFIT, "explain", large), (*tcptrace, large)),
            ("`analyze --no-report`", bare, (*tcptrace, large)),
            ("`analyze`, against the same with no report", (*analyze, large), bare),
            (
                "`explain` of 1 MB",
                (*FLOWFIT, "explain", small),
                ("tshark", "-qz", "conv,tcp", "-r", small),
            ),
        ):
            compare(title, ours, peer, results)


if __name__ == "__main__":
    main()
