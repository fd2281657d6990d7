"""A capture gives one result however it is saved, and a bad one is explained."""

import bz2
import gzip
import lzma
import struct
import subprocess

import polars as pl
import pytest
from product import Extracted, flowfit
from traces import EPOCH_S, Dialect, Transfer, block, pcap

PACKETS = Transfer().flight(10).flight(20, lose=[24]).flight(9, resend=[24]).in_order()
FRAMES = [(packet.time, Dialect().encode(packet)) for packet in PACKETS]
PLAIN = pcap(FRAMES, 101)


def section(frames, order="<", link_types=(101,), options=b"", offset_s=0):
    """The frames go to the interfaces in turn."""
    parts = [block(0x0A0D0D0A, struct.pack(f"{order}IHHq", 0x1A2B3C4D, 1, 0, -1) + options, order)]
    shift = struct.pack(f"{order}HHq", 14, 8, offset_s)
    parts += [
        block(1, struct.pack(f"{order}HHI", kind, 0, 0) + shift, order) for kind in link_types
    ]
    for number, (ms, data) in enumerate(frames):
        ticks = divmod((EPOCH_S - offset_s) * 10**6 + round(ms * 1000), 2**32)
        header = struct.pack(f"{order}5I", number % len(link_types), *ticks, len(data), len(data))
        parts.append(block(6, header + data, order))
    return b"".join(parts)


def in_two(compress):
    return compress(PLAIN[:5000]) + compress(PLAIN[5000:])


SAVED = {
    "big-endian": pcap(FRAMES, 101, order=">"),
    "nanoseconds": pcap(FRAMES, 101, nanoseconds=True),
    "big-endian nanoseconds": pcap(FRAMES, 101, order=">", nanoseconds=True),
    "short snap length": pcap(FRAMES, 101, snaplen=80),
    "two files joined": pcap(FRAMES[:30], 101) + pcap(FRAMES[30:], 228, order=">"),
    "pcapng": section(FRAMES),
    "pcapng with an offset": section(FRAMES, offset_s=EPOCH_S),
    "two sections": section(FRAMES[:30], ">") + section(FRAMES[30:], link_types=(101, 228)),
    "gzip": in_two(gzip.compress),
    "xz": in_two(lzma.compress),
    "bzip2": in_two(bz2.compress),
}


def results(folder, content):
    seen = Extracted(folder, content)
    assert seen.one("inputs")["status"] == "ok"
    flows = [flow | {"interface": None} for flow in seen.rows("flows")]
    return [flows, seen.rows("rounds"), seen.rows("events")]


@pytest.mark.parametrize("name", SAVED)
def test_every_saved_form_gives_the_same_tables(tmp_path, name):
    assert results(tmp_path, SAVED[name]) == results(tmp_path, PLAIN)


@pytest.mark.parametrize("name", ["zstd", "lz4"])
def test_compression_by_the_format_s_own_program(tmp_path, program, name):
    def compress(data):
        return subprocess.run(
            [program(name), "-c"], input=data, capture_output=True, check=True
        ).stdout

    assert results(tmp_path, in_two(compress)) == results(tmp_path, PLAIN)
    assert Extracted(tmp_path, compress(PLAIN)).one("captures")["compression"] == name


def test_a_compressed_capture_is_read_from_standard_input(tmp_path):
    (tmp_path / "piped").write_bytes(gzip.compress(PLAIN))
    with (tmp_path / "piped").open() as pipe:
        flowfit("extract", "-", "-o", tmp_path, stdin=pipe)
    assert pl.read_parquet(tmp_path / "captures.parquet").select("capture", "frames").rows() == [
        ("-", len(FRAMES))
    ]


def test_pcapng_gives_its_origin_its_drops_and_wireshark_s_frame_numbers(tmp_path):
    comment = struct.pack("<HH", 1, 28) + b"flowfit origin: simulated..."
    statistics = [block(5, struct.pack("<IQHHQ", 0, 0, 5, 8, drops)) for drops in (3, 7)]
    start, whole = section([], options=comment), section(FRAMES, options=comment)
    seen = Extracted(
        tmp_path, start + block(0xBAD, bytes(4)) + whole[len(start) :] + b"".join(statistics)
    )
    assert (seen.one("inputs")["origin"], seen.one("captures")["reported_drops"]) == (
        "simulated",
        7,
    )
    assert seen.rows("packets", outcome="tcp")[0]["frame"] == 2


def dropping(count, interface=0):
    return block(6, struct.pack("<5I4xHHq", interface, 0, 0, 3, 3, 4, 8, count))


def obsolete(count):
    return block(2, struct.pack("<HH4I", 0, count, 0, 0, 0, 0))


def statistics(count, interface=0, code=5):
    return block(5, struct.pack("<IQHHq", interface, 0, code, 8, count))


DROPS = {
    "none reported": ([], None),
    "with packets": ([dropping(3), dropping(0), dropping(4)], 7),
    "with obsolete blocks": ([obsolete(3), obsolete(0xFFFF), obsolete(4)], 7),
    "not known": ([obsolete(0xFFFF), dropping(-1), statistics(-1)], None),
    "both ways": ([dropping(3), dropping(4), statistics(7)], 7),
    "more after the last packet": ([dropping(3), statistics(7)], 7),
    "statistics before the packet": ([statistics(7), dropping(7)], 7),
    "more after the statistics": ([statistics(7), dropping(0), dropping(2)], 9),
    "by the card and the system": ([statistics(3), statistics(4, code=7)], 7),
    "on two interfaces": ([dropping(3), statistics(4, interface=1)], 7),
    "in two sections": ([statistics(3), section([]), dropping(4)], 7),
}


@pytest.mark.parametrize("name", DROPS)
def test_each_reported_drop_counts_once(tmp_path, name):
    blocks, drops = DROPS[name]
    content = section(FRAMES, link_types=(101, 101)) + b"".join(blocks)
    assert Extracted(tmp_path, content).one("captures")["reported_drops"] == drops


DAMAGED = {
    "cut": (PLAIN[:-7], "cut off"),
    "cut pcapng": (SAVED["pcapng"][:-7], "cut off"),
    "cut gzip": (gzip.compress(PLAIN)[:-200], "cannot be read to its end"),
    "cut xz": (lzma.compress(PLAIN)[:-200], "cannot be read to its end"),
    "zeros after a crash": (PLAIN + bytes(4096), f"corrupt at byte {len(PLAIN)}"),
    "one unknown interface": (section(FRAMES, link_types=(101, 189)), "link type 189"),
}


@pytest.mark.parametrize("name", DAMAGED)
def test_a_damaged_capture_keeps_its_readable_part(tmp_path, name):
    content, cause = DAMAGED[name]
    seen = Extracted(tmp_path, content)
    row = seen.one("inputs")
    assert (row["status"], cause in row["message"]) == ("partial", True), row
    assert sum(flow["packets"] for flow in seen.rows("flows")) > 10
    assert row["message"] in seen.output


UNUSABLE = {
    "empty": (b"", "empty"),
    "web page": (b"\n<html>404</html>", "HTML"),
    "snoop": (b"snoop\0\0\0" + bytes(30), "editcap"),
    "btsnoop": (b"btsnoop\0" + bytes(30), "Bluetooth"),
    "peek": (b"\x7fver" + bytes(30), "OmniPeek"),
    "etl": (b"\0\0\1\0" + bytes(68) + b"\2\0\2\xc0\x80\1\0\0" + bytes(99), "pktmon etl2pcap"),
    "7z": (b"7z\xbc\xaf\x27\x1c" + bytes(30), "`7z x`"),
    "rar": (b"Rar!\x1a\x07\1\0" + bytes(30), "`unrar x`"),
    "cab": (b"MSCF" + bytes(30), "`cabextract`"),
    "compressed twice": (gzip.compress(lzma.compress(PLAIN)), "compressed twice"),
    "through powershell": (PLAIN.decode("latin-1").encode("utf-16"), "saved as UTF-16"),
    "fortinet": (b"1.5 wan1 in 192.0.2.1.40000 -> 192.0.2.2.443: syn 1\n", "fgt2eth"),
    "zeros": (bytes(10_000), "format is unknown"),
    "cut header": (PLAIN[:10], "cut off"),
    "unknown link type": (pcap(FRAMES, 189), "link type 189 is not supported"),
    "huge record": (PLAIN[:24] + struct.pack("<IIII", 1, 0, 2**31, 2**31), "16 MiB"),
}


@pytest.mark.parametrize("name", UNUSABLE)
def test_an_unusable_file_is_named_with_its_cause(tmp_path, name):
    content, cause = UNUSABLE[name]
    output = Extracted(tmp_path, content, status=2).output
    assert f"{tmp_path / 'capture'}: " in output
    assert cause in output


@pytest.mark.parametrize(
    ("form", "name"),
    [
        ("snoop", "snoop"),
        ("netmon1", "Network Monitor"),
        ("netmon2", "Network Monitor"),
        ("ngsniffer", "Sniffer"),
        ("ngwsniffer_2_0", "Sniffer"),
        ("observer", "Observer"),
        ("nettl", "nettl"),
        ("lanalyzer", "LANalyzer"),
        ("visual", "Visual Networks"),
        ("5views", "5View"),
        ("k12text", "K12"),
    ],
)
def test_another_program_s_format_is_named(tmp_path, program, form, name):
    (tmp_path / "in").write_bytes(pcap(bytes(12) + b"\x08\0" + ip for _, ip in FRAMES))
    subprocess.run([program("editcap"), "-F", form, "in", "out"], cwd=tmp_path, check=True)
    output = Extracted(tmp_path, (tmp_path / "out").read_bytes(), status=2).output
    assert name in output
    assert "convert it with `editcap -F pcapng IN OUT`" in output


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("tcpdump -n", "tcpdump prints; capture again with `-w FILE`"),
        ("tcpdump -nxx", "text2pcap"),
        ("tshark -n", "tshark exported"),
        ("tshark -nV", "tshark exported"),
        ("tshark -nx", "a hex dump"),
    ],
)
def test_printed_packets_are_named_as_such(tmp_path, program, command, cause, encoding):
    name, flags = command.split()
    done = subprocess.run(
        [program(name), flags, "-r-"], input=PLAIN, capture_output=True, check=True
    )
    assert cause in Extracted(tmp_path, done.stdout.decode().encode(encoding), status=2).output


def test_one_bad_file_does_not_spoil_the_others(tmp_path):
    (tmp_path / "good").write_bytes(PLAIN)
    (tmp_path / "bad").write_bytes(b"")
    flowfit("extract", "bad", "good", "-o", "out", status=3, cwd=tmp_path)
    assert pl.read_parquet(tmp_path / "out/inputs.parquet")["status"].to_list() == [
        "rejected",
        "ok",
    ]
    assert not list((tmp_path / "out").glob(".*"))
    flowfit("extract", "bad", "-o", "out", status=2, cwd=tmp_path)
    assert pl.read_parquet(tmp_path / "out/flows.parquet").height == 2


def test_a_decompression_bomb_is_refused_early(tmp_path):
    section = struct.pack("<IIIHHqI", 0x0A0D0D0A, 28, 0x1A2B3C4D, 1, 0, -1, 28)
    size = struct.pack("<I", 16 << 20)
    # Each member is a block of an unknown type, and under 100 bytes stand for its 16 MiB.
    block = bz2.compress(b"\x77\0\0\0" + size + bytes((16 << 20) - 12) + size)
    bomb = bz2.compress(section) + block * 80
    assert "expands over 100,000-fold" in Extracted(tmp_path, bomb, status=2).output
