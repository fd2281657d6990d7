"""The headers that operating systems, routers and capture cards put around a packet."""

import random
import struct
import subprocess
from dataclasses import replace

import pytest
import wrappers as w
from product import Extracted
from test_capture_files import section
from traces import MSS, Dialect, Transfer, block, pcap

from flowfit import _engine

PACKETS = Transfer().flight(4).flight(8).in_order()
V4, V6 = ([dialect.encode(p) for p in PACKETS] for dialect in (Dialect(), Dialect(ipv6=True)))
DATA = next(ip for ip in V4 if len(ip) > MSS)
FIELDS = {"frame.number": "frame", "tcp.seq_raw": "seq", "tcp.len": "payload_bytes"}


def capture(wrapper, packets, **options):
    link_type, wrap = wrapper
    return pcap(map(wrap, packets), link_type, **options)


def segments(folder, content):
    rows = Extracted(folder, content).rows("packets", outcome="tcp")
    return [tuple(row[name] for name in FIELDS.values()) for row in rows]


def tshark_segments(program, folder, content, *options):
    (folder / "for tshark").write_bytes(content)
    command = [program("tshark"), "-nr", folder / "for tshark", "-Ytcp", "-Tfields", *options]
    command += [f"-e{field}" for field in FIELDS]
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    return [tuple(map(int, line.split("\t"))) for line in lines]


def outcomes(folder, frames, link_type):
    return [row["outcome"] for row in Extracted(folder, pcap(frames, link_type)).rows("packets")]


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    return segments(tmp_path_factory.mktemp("bare"), pcap(V4 + V6, 101))


@pytest.mark.parametrize("name", w.EVERY_WRAPPER)
def test_a_wrapper_changes_no_segment_even_when_they_are_cut(tmp_path, bare, name):
    assert len(bare) == 2 * len(PACKETS)
    assert segments(tmp_path, capture(w.EVERY_WRAPPER[name], V4 + V6, snaplen=300)) == bare


@pytest.mark.parametrize("name", w.EVERY_WRAPPER)
def test_no_snap_length_gives_a_wrong_segment(tmp_path, name):
    link_type, wrap = w.EVERY_WRAPPER[name]
    frames = [wrap(DATA)]
    records = (pcap(frames, link_type, snaplen)[24:] for snaplen in range(1, 300))
    rows = Extracted(tmp_path, pcap([], link_type) + b"".join(records)).rows("packets")
    first = next(number for number, row in enumerate(rows) if row["outcome"] == "tcp")
    assert {row["payload_bytes"] for row in rows[first:]} == {MSS}
    assert first + 1 == frames[0].index(DATA) + 20 + 16
    assert rows[first - 1]["outcome"] == "truncated"


def test_damaged_wrappers_are_all_counted(tmp_path):
    chance, sections = random.Random(1), []
    for link_type, wrap in w.EVERY_WRAPPER.values():
        frames = [bytearray(wrap(V4[0])) for _ in range(200)]
        for frame in frames:
            for place in chance.sample(range(len(frame)), 3):
                frame[place] = chance.choice([0, 1, 0x80, 0xFF, chance.randrange(256)])
        sections.append(section([(0, bytes(frame)) for frame in frames], link_types=[link_type]))
    row = Extracted(tmp_path, b"".join(sections)).one("captures")
    counted = sum(row[f"{kind}_packets"] for kind in ("tcp", "other", "fragment", "skipped"))
    assert counted == row["frames"] == 200 * len(sections)
    assert 0 < row["tcp_packets"] < counted


def test_tshark_finds_the_same_segments_in_pcapng(tmp_path, program):
    sections = [
        section([(0, wrap(ip)) for ip in (DATA, V6[0])], link_types=[link_type])
        for link_type, wrap in w.WRAPPERS.values()
    ]
    paths = [tmp_path / f"{number}.pcapng" for number in range(len(sections))]
    for path, content in zip(paths, sections, strict=True):
        path.write_bytes(content)
    # It takes link type 149 for PKTAP only when told so.
    as_pktap = '-ouat:user_dlts:"User 2 (DLT=149)","pktap","0","","0",""'
    subprocess.run([program("mergecap"), "-aw", tmp_path / "all", *paths], check=True)
    expected = tshark_segments(program, tmp_path, (tmp_path / "all").read_bytes(), as_pktap)
    found = {(frame - 1) // 2 for frame, *_ in expected}
    assert [name for number, name in enumerate(w.WRAPPERS) if number not in found] == []
    assert segments(tmp_path, b"".join(sections)) == expected


@pytest.mark.parametrize("name", w.WRAPPERS_WITH_OPTIONS)
def test_tshark_finds_them_when_it_is_told_how(tmp_path, program, bare, name):
    wrapper, option = w.WRAPPERS_WITH_OPTIONS[name]
    assert tshark_segments(program, tmp_path, capture(wrapper, V4 + V6), f"-o{option}") == bare


@pytest.mark.parametrize(("link_type", "wrap"), [(239, w.nflog), (109, w.enc)])
def test_a_big_endian_host_s_capture(tmp_path, program, bare, link_type, wrap):
    content = pcap([wrap(ip, ">") for ip in V4 + V6], link_type, order=">")
    assert segments(tmp_path, content) == tshark_segments(program, tmp_path, content) == bare


def test_tshark_reads_pktmon_s_frames_under_their_true_link_type(tmp_path, program, bare):
    assert tshark_segments(program, tmp_path, capture((105, w.wifi), V4 + V6)) == bare


SLICED = {
    "nflog's copy range": (239, lambda ip: w.nflog(ip[:80])),
    "erf's snap length": (197, lambda ip: w.erf(2, w.ethernet(ip), snaplen=96)),
    "a tzsp sensor's": (1, lambda ip: w.udp(37008, w.tzsp(1, w.ethernet(ip)[:96]))),
}


@pytest.mark.parametrize("name", SLICED)
def test_a_wrapper_that_cuts_its_packet_hides_no_payload(tmp_path, bare, name):
    assert segments(tmp_path, capture(SLICED[name], V4 + V6)) == bare


OFFLOADED = {
    "nflog": (239, w.nflog),
    "erf": (197, lambda ip: w.erf(22, ip, snaplen=96)),
    "tzsp": (128, lambda ip: w.tzsp(7, ip[:96], b"\x29\2" + len(ip).to_bytes(2))),
}


@pytest.mark.parametrize("name", OFFLOADED)
def test_with_no_ip_length_the_wrapper_s_counts(tmp_path, name):
    ip = DATA[:2] + bytes(2) + DATA[4:] + b"odd"
    assert segments(tmp_path, capture(OFFLOADED[name], [ip]))[0][2] == MSS + 3


TWO_PLACES = {
    "pktap's interface": (258, lambda ip, n: w.pktap(12, ip, b"utun%d" % n)),
    "pktap's direction": (258, lambda ip, n: w.pktap(12, ip, b"lo0", 1 + n)),
    "pktap 2's interface": (258, lambda ip, n: w.pktap2(12, ip, b"utun%d" % n)),
    "nflog's interface": (239, lambda ip, n: w.nflog(ip, interface=n)),
    "nflog's hook": (239, lambda ip, n: w.nflog(ip, hook=n)),
    "pflog's interface": (117, lambda ip, n: w.pflog(ip, 69, 28, b"em%d" % n)),
    "pflog's direction": (117, lambda ip, n: w.pflog(ip, 100, 24, direction=1 + n)),
    "erf's port": (197, lambda ip, n: w.erf(23, ip, flags=4 + n)),
    "juniper's interface": (178, lambda ip, n: w.juniper(w.ethernet(ip), interface=n)),
    "juniper's direction": (178, lambda ip, n: w.juniper(w.ethernet(ip), 0x80 + n)),
    "ppi's interface": (192, lambda ip, n: w.ppi(101, ip, struct.pack("<HHI", 8, 4, n))),
    "sll's address": (113, lambda ip, n: w.sll(ip, address=bytes([2, 0, 0, 0, 0, n]))),
}
#: With no IP id and no timestamps, only its place tells a copy from a packet that was sent again.
FEATURELESS = Dialect(ipv6=True, timestamps=False).encode


def copies(folder, content):
    return Extracted(folder, content).one("captures")["duplicate_packets"]


@pytest.mark.parametrize("name", TWO_PLACES)
def test_a_packet_seen_at_two_places_is_a_copy(tmp_path, name):
    link_type, wrap = TWO_PLACES[name]
    once = [(p.time, wrap(FEATURELESS(p), 0)) for p in PACKETS]
    for place in (0, 1):
        again = (PACKETS[-1].time + 0.01, wrap(FEATURELESS(PACKETS[-1]), place))
        assert copies(tmp_path, pcap([*once, again], link_type)) == place


def test_pcapng_s_direction_tells_a_copy_too(tmp_path):
    start = section([(p.time, FEATURELESS(p)) for p in PACKETS])
    last = section([(PACKETS[-1].time, FEATURELESS(PACKETS[-1]))])[len(section([])) + 8 : -4]
    for direction in (0, 1):
        again = block(6, last + struct.pack("<HHI", 2, 4, direction))
        assert copies(tmp_path, start + again) == direction


@pytest.mark.parametrize("step", [1, -1], ids=["in order", "reversed"])
def test_capwap_s_own_fragments_are_joined(tmp_path, program, step):
    frame = w.ethernet(DATA)
    pieces = [w.capwap(frame[:800], 0x80), w.capwap(frame[800:], 0xC0, offset=800)][::step]
    found = segments(tmp_path, pcap(pieces))
    assert found == tshark_segments(program, tmp_path, pcap(pieces))
    assert [(frame, size) for frame, _, size in found] == [(2, MSS)]


def test_ethernet_that_resembles_802_11_is_still_ethernet(tmp_path):
    # The destination starts as a data frame does, and the source address holds a SNAP header.
    ip = Dialect(ipv6=True).encode(replace(PACKETS[0], length=9))
    frame = b"\x08\x00\x27" + w.ethernet(ip[:10] + w.snap(DATA)[:8] + ip[18:])[3:]
    assert frame[24:30] == w.snap(DATA)[:6]
    assert segments(tmp_path, pcap([frame]))[0][2] == 9


NO_SEGMENT = {
    "encrypted 802.11": (105, w.wifi(DATA, b"\x08\x41", bytes(20)), "opaque"),
    "ppi's bad checksum": (192, w.ppi(105, w.wifi(DATA), w.ppi_radio(4)), "malformed"),
    "erf's receive error": (197, w.erf(2, w.ethernet(DATA), flags=0x14), "malformed"),
    "erf's metadata": (197, w.erf(27, bytes(8)), "not_tcp"),
    "other udp on tzsp's port": (1, w.udp(37008, b"\x41" * 30), "not_tcp"),
    "capwap in dtls": (1, w.udp(5247, b"\1\0\0\0" + bytes(30)), "not_tcp"),
    "capwap's keep-alive": (1, w.capwap(bytes(22), 8), "not_tcp"),
    "nflog with no payload": (239, w.nflog(DATA)[:12], "not_tcp"),
}


@pytest.mark.parametrize("name", NO_SEGMENT)
def test_a_frame_with_no_segment_is_counted_by_its_cause(tmp_path, name):
    link_type, frame, outcome = NO_SEGMENT[name]
    assert outcomes(tmp_path, [frame], link_type) == [outcome]


def test_wrappers_in_wrappers_have_an_end(tmp_path):
    frame = w.ppi(101, DATA)
    for _ in range(100):
        frame = w.ppi(192, frame)
    assert outcomes(tmp_path, [frame], 192) == ["opaque"]


UNSUPPORTED = {
    "usb": (189, DATA, "link type 189 is not supported (1 of 1 frames): it is USB"),
    "private": (149, DATA, "it is USER2, for private use; name its real one with `editcap -T`"),
    "inside pktap": (258, w.pktap(6, DATA), "link type 6 is not supported"),
    "erf's infiniband": (197, w.erf(21, DATA), "it is ERF, with records that are not"),
    "unassigned": (40000, DATA, "its name is not known"),
}


@pytest.mark.parametrize("name", UNSUPPORTED)
def test_an_unsupported_link_type_is_named(tmp_path, name):
    link_type, frame, cause = UNSUPPORTED[name]
    assert cause in Extracted(tmp_path, pcap([frame], link_type), status=2).output


def test_the_advice_for_an_unsupported_link_type_works(tmp_path, program, bare):
    token_ring = capture((6, lambda ip: b"\x10\x40" + w.MACS + w.snap(ip)), V4 + V6)
    output = Extracted(tmp_path, token_ring, status=2).output
    assert "Token Ring" in output
    name, *arguments = output.split("`")[1].split()
    (tmp_path / "IN").write_bytes(token_ring)
    subprocess.run([program(name), *arguments], cwd=tmp_path, check=True, capture_output=True)
    assert segments(tmp_path, (tmp_path / "OUT").read_bytes()) == bare


def test_apple_s_blocks_have_no_frame_numbers_and_sysdig_s_have(tmp_path, program):
    process = block(0x80000001, struct.pack("<IHH4s4x", 321, 2, 4, b"curl"))
    events = b"".join(block(kind, bytes(28)) for kind in (0x80000002, 0x204, 0x216, 0x221))
    start, whole = section([]), section([(0, ip) for ip in V4])
    content = start + process + events + whole[len(start) :]
    found = segments(tmp_path, content)
    assert found == tshark_segments(program, tmp_path, content)
    assert found[0][0] == 4


def test_an_erf_file_is_read_as_wireshark_reads_it(tmp_path, program):
    records = [
        w.erf(2, w.ethernet(ip), [16], ms=packet.time, losses=number == 3, snaplen=100)
        for number, (packet, ip) in enumerate(zip(PACKETS, V4, strict=True))
    ]
    content = b"".join([*records[:5], w.erf(48, bytes(8)), *records[5:]])
    assert segments(tmp_path, content) == tshark_segments(program, tmp_path, content)
    seen = Extracted(tmp_path, content)
    assert (seen.one("captures")["format"], seen.one("captures")["reported_drops"]) == ("erf", 1)
    assert seen.rows("packets")[-1]["time_ns"] == w.EPOCH_S * 10**9 + round(PACKETS[-1].time * 1e6)
    assert "cut off" in Extracted(tmp_path, content[:-9]).one("inputs")["message"]


@pytest.mark.parametrize(
    "record",
    [w.erf(2, w.ethernet(V6[0], w.VLAN)), w.erf(22, DATA), w.erf(1, w.hdlc(DATA), snaplen=64) * 8],
    ids=["ethernet", "ip", "hdlc"],
)
def test_a_short_erf_file_is_recognised(tmp_path, record):
    assert Extracted(tmp_path, record).one("captures")["format"] == "erf"


def test_random_bytes_with_the_type_of_a_record_are_not_taken_for_erf():
    chance = random.Random(1)
    heads = (
        chance.randbytes(8) + b"\2" + chance.randbytes(21) + b"\x08\0\x45" + chance.randbytes(200)
        for _ in range(100)
    )
    assert not any(map(_engine.is_capture, heads))
