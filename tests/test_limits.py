"""The limits in docs/inputs.md, at their stated sizes.

Those of a config are in test_config.py, and the ratio of compression in test_capture_files.py.
"""

import gzip
import lzma
import struct
import zlib

import pytest
from first_run import CAPTURE
from product import Extracted
from tor_files import NS, read, tables_of

from flowfit.base.errors import UsageError
from flowfit.collectors import sample_sheet

MIB = 1 << 20
RAW_IP_FILE = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 16 * MIB, 101)


def ip(protocol, payload):
    addresses = bytes([192, 0, 2, 1, 192, 0, 2, 2])
    return struct.pack("!BxH4xBB2x", 0x45, 20 + len(payload), 64, protocol) + addresses + payload


SYN = ip(6, struct.pack("!HHIIBBH4x", 1, 2, 0, 0, 0x50, 2, 1000))


def record(frame):
    return struct.pack("<IIII", 1, 0, len(frame), len(frame)) + frame


def test_a_record_has_16_mib_at_most(tmp_path):
    largest, too_large = (record(SYN.ljust(16 * MIB + more, b"\0")) for more in (0, 1))
    seen = Extracted(tmp_path, RAW_IP_FILE + largest + too_large)
    assert seen.one("captures")["tcp_packets"] == 1
    assert "16 MiB" in seen.one("inputs", status="partial")["message"]


def test_a_frame_has_31_ip_headers_at_most(tmp_path):
    frames = [SYN]
    for _ in range(32):
        frames.append(ip(4, frames[-1]))
    seen = Extracted(tmp_path, RAW_IP_FILE + b"".join(map(record, frames)))
    outcomes = [row["outcome"] for row in seen.rows("packets")]
    assert outcomes == ["tcp"] * 31 + ["opaque"] * 2


def test_a_file_that_needs_over_256_mib_to_be_decompressed_is_rejected(tmp_path):
    packed = bytearray(lzma.compress(CAPTURE, preset=0))
    # The dictionary's size and the checksum in the block's header (xz file format, 3.1 and 5.3.1).
    packed[16] = 34
    packed[20:24] = struct.pack("<I", zlib.crc32(packed[12:20]))
    assert lzma.decompress(packed) == CAPTURE
    assert "memory" in Extracted(tmp_path, packed, status=2).output


@pytest.mark.parametrize(
    ("start", "mebibytes", "cause"),
    [(NS[:2000], 70, "over 64 MiB"), ("relay,bandwidth\na,1\n", 257, "over 256 MiB")],
    ids=["consensus", "list"],
)
def test_an_endless_file_of_tors_is_given_up(start, mebibytes, cause):
    filler = gzip.compress(b"x" * MIB)
    (problem,) = read(gzip.compress(start.encode()) + filler * mebibytes)
    assert cause in str(problem)


def test_reading_stops_after_a_thousand_damaged_documents():
    (row,) = tables_of("router a 192.0.2.1 9001 0 0\n" * 1100 + NS)["inputs"].to_dicts()
    assert (row["status"], "stopped after 1,000" in row["message"]) == ("rejected", True)


@pytest.mark.parametrize(
    ("titles", "cause"),
    [("," * 32 * MIB, "over 32 MiB"), ("".join(f",t{n}" for n in range(200)), "over 200")],
    ids=["bytes", "columns"],
)
def test_a_sample_sheet_has_its_limits(tmp_path, titles, cause):
    (tmp_path / "sheet.csv").write_text(f"capture{titles}\n")
    with pytest.raises(UsageError, match=cause):
        sample_sheet.labels(tmp_path / "sheet.csv", [])
