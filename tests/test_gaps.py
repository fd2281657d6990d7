"""What is not analysed is counted and named, and no limit is passed in silence."""

import json
import subprocess

import numpy as np
import polars as pl
import pytest
from product import Extracted, call, flowfit, query
from scapy.layers.inet import ICMP, IP, TCP, UDP, fragment
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import ARP, Ether
from scapy.layers.vxlan import VXLAN
from simulated import link
from traces import pcap

from flowfit.collectors.scenario import Scenario
from flowfit.collectors.simulator import Run, record

ETHERNET = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")
OUT, BACK = IP(src="192.0.2.1", dst="198.51.100.2"), IP(src="198.51.100.2", dst="192.0.2.1")
INITIAL, SHORT = b"\xc3\0\0\0\x01".ljust(1200, b"\1"), b"\x5b".ljust(1250, b"\1")


def datagram(ip, ports, payload):
    return bytes(ETHERNET / ip / UDP(sport=ports[0], dport=ports[1]) / payload)


def mostly_quic():
    """A download of 500 datagrams in 2 s, beside one small exchange over TCP."""
    tcp = [
        ETHERNET / OUT / TCP(sport=40000, dport=80, flags="PA", seq=1, ack=1) / bytes(100),
        ETHERNET / BACK / TCP(sport=80, dport=40000, flags="PA", seq=1, ack=101) / bytes(500),
    ]
    download = datagram(BACK, (443, 50000), SHORT)
    return [
        (0, datagram(OUT, (50000, 443), INITIAL)),
        *enumerate(map(bytes, tcp), 1),
        *((4 * number, download) for number in range(1, 501)),
    ]


def test_frames_and_bytes_by_protocol_agree_with_tshark(tmp_path, program):
    large = OUT / UDP(sport=2049, dport=900) / bytes(4000)
    others = [
        ETHERNET / ARP(hwsrc=ETHERNET.src, psrc="192.0.2.1"),
        ETHERNET / OUT / ICMP(type=3) / BACK / UDP(),
        ETHERNET / IP(src="192.0.2.1", dst="198.51.100.2", proto=50) / bytes(200),
        ETHERNET / OUT / UDP(dport=4789) / VXLAN(flags=8) / ETHERNET / BACK / TCP(),
        ETHERNET
        / IPv6(src="2001:db8::1", dst="2001:db8::2")
        / UDP(sport=53, dport=999)
        / bytes(40),
        *(ETHERNET / piece for piece in fragment(large, 1400)),
    ]
    frames = [*mostly_quic(), *((3000, bytes(frame)) for frame in others)]
    seen = Extracted(tmp_path, pcap(frames, snaplen=128))

    def of_tshark(wanted):
        command = [program("tshark"), "-nr", tmp_path / "capture", "-Y", wanted]
        lengths = subprocess.check_output([*command, "-Tfields", "-eframe.len"], text=True).split()
        return len(lengths), sum(map(int, lengths))

    filters = {
        "tcp": "tcp",
        "quic": "udp.port == 443",
        "udp": "(ip.proto == 17 or udp) and not (udp.port == 443 or tcp or icmp)",
        "icmp": "icmp",
        "esp": "esp",
        "not_ip": "arp",
    }
    counted = {
        row["protocol"]: (row["frames"], row["wire_bytes"]) for row in seen.rows("protocols")
    }
    assert counted == {name: of_tshark(wanted) for name, wanted in filters.items()}
    assert seen.one("conversations", src_port=2049)["sent_bytes"] == 4000


@pytest.mark.parametrize(
    ("port", "payload", "protocol"),
    [
        (8443, INITIAL, "quic"),
        (443, SHORT, "quic"),
        (8443, SHORT, "udp"),
        (443, b"\x17\xfe\xfd" + bytes(900), "udp"),
    ],
    ids=["a handshake on any port", "joined late", "no sign", "DTLS"],
)
def test_quic_is_told_from_other_udp(tmp_path, port, payload, protocol):
    seen = Extracted(tmp_path, pcap([datagram(OUT, (50000, port), payload)] * 5, snaplen=64))
    assert seen.one("conversations")["protocol"] == protocol


def test_a_flood_of_small_conversations_hides_no_large_one_and_no_frame(tmp_path):
    small = bytearray(datagram(OUT, (0, 53), b"?"))
    flood = []
    for number in range(150_000):
        small[28:30], small[34:36] = (number >> 8).to_bytes(2), (number & 255).to_bytes(2)
        flood.append((1000, bytes(small)))
    frames = [*mostly_quic()[:250], *flood, *mostly_quic()[250:]]
    (tmp_path / "capture").write_bytes(pcap(frames, snaplen=64))
    call("extract", tmp_path / "capture", "-o", tmp_path)
    assert pl.read_parquet(tmp_path / "protocols.parquet")["frames"].sum() == len(frames)
    conversations = pl.read_parquet(tmp_path / "conversations.parquet")
    assert (len(conversations), conversations["sent_bytes"].max()) == (100, 500 * 1250)


def test_explain_and_the_report_say_what_share_was_not_analysed(tmp_path):
    (tmp_path / "a.pcap").write_bytes(pcap(mostly_quic(), snaplen=128))
    share = (
        "99% of the captured bytes were not analysed, since flowfit analyses only TCP: 647 kB of"
        " QUIC."
    )
    largest = "QUIC 198.51.100.2:443 → 192.0.2.1:50000: 625 kB in 2.00 s, which is 2.50 Mbit/s"
    explained = call("explain", tmp_path / "a.pcap").stdout
    analysed = flowfit("analyze", tmp_path / "a.pcap", "-o", tmp_path / "results").stdout
    report = (tmp_path / "results/report.html").read_text()
    explained, analysed, report = (" ".join(t.split()) for t in (explained, analysed, report))
    assert all(share in text for text in (explained, analysed, report))
    assert all(largest in text for text in (explained, report))
    assert "of the TCP data is limited" in report


def test_a_capture_with_no_tcp_says_what_it_has(tmp_path):
    (tmp_path / "a.pcap").write_bytes(pcap([datagram(OUT, (5000, 5001), bytes(900))] * 9))
    said = call("explain", tmp_path / "a.pcap", status=2).output
    assert "100% of the captured bytes were not analysed" in said
    assert "UDP 192.0.2.1:5000" in said


def test_explain_names_the_faults_that_weaken_its_answer(tmp_path, program):
    scenario = {"duration_s": 1, "forward": [link(1e7, 0.01)], "flows": [{"profile": "kernel"}]}
    record(Run(Scenario.of(scenario), 1), tmp_path)
    command = [program("editcap"), tmp_path / "sender.pcap", tmp_path / "a.pcap", "300-400"]
    subprocess.run(command, check=True)
    said = " ".join(call("explain", tmp_path / "a.pcap").stdout.split())
    assert "segments missed." in said.partition("Capture problems that weaken the findings")[2]
    (flow,) = json.loads(call("explain", tmp_path / "a.pcap", "--format", "json").stdout)
    assert "missed over 1% of the bytes" in flow["caveats"][0]
    assert flow["caveats"][0] in said


def test_tens_of_thousands_of_losses_in_one_window_are_counted_exactly(tmp_path):
    flow = {"tcp": "cubic", "receive_window_bytes": 400_000_000, "access_rate_bps": 4e10}
    scenario = {"duration_s": 0.6, "forward": [link(1e10, 0.012, queue_packets=20_000)]}
    record(Run(Scenario.of(scenario | {"flows": [flow]}), 1), tmp_path)
    truth = pl.read_parquet(tmp_path / "transfers.parquet").row(0, named=True)
    assert truth["delivered_retransmissions"] > 30_000
    call("extract", tmp_path / "receiver.pcap", "-o", tmp_path / "tables")
    seen = pl.read_parquet(tmp_path / "tables/flows.parquet").filter(dst_port=5001)
    names = ("retransmitted_segments", "spurious_retransmissions", "missed_bytes", "obstacle")
    assert seen.select(names).row(0) == (truth["delivered_retransmissions"], 0, 0, None)


def test_past_the_limit_on_holes_the_counts_are_null_and_the_flow_says_so(tmp_path):
    first = pcap([bytes(OUT / TCP(flags="A") / bytes(100))], 101, 40)
    records = np.tile(np.frombuffer(first[24:], np.uint8), (270_000, 1))
    numbers = np.arange(len(records))
    records[:, 4:8] = numbers.astype("<u4").view(np.uint8).reshape(-1, 4)
    records[:, 40:44] = (200 * numbers).astype(">u4").view(np.uint8).reshape(-1, 4)
    (tmp_path / "a.pcap").write_bytes(first[:24] + records.tobytes())
    flowfit("analyze", tmp_path / "a.pcap", "-o", tmp_path / "results")
    (flow,) = query(tmp_path / "results", "from flows")
    assert (flow["obstacle"], flow["root_cause"]) == ("too_large", "unknown")
    counts = ("retransmitted_segments", "reordered_segments", "lost_segments", "missed_bytes")
    assert [flow[name] for name in counts] == [None] * 4
    for text in (
        (tmp_path / "results/report.html").read_text(),
        call("explain", tmp_path / "a.pcap").stdout,
    ):
        assert "loss and reordering are not counted" in " ".join(text.split())
        assert "lost none" not in text
