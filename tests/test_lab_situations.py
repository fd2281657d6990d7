"""Today's elements and applications on the real kernel, against its own counters and tshark.

The machine may be busy, so a time is only ever held to the least that it can be.
"""

from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest
from product import EXAMPLES, call, query
from simulated import fields, link

from flowfit.collectors import run_folder
from flowfit.collectors.lab import recording
from flowfit.collectors.scenario import Scenario
from flowfit.collectors.simulator import Run

pytestmark = pytest.mark.usefixtures("user_namespaces")

LINK = link(2e7, 0.01)
LOSS = {"loss": {"kind": "periodic", "every": 60}}
SIZE = {"size_bytes": 500_000}
EXCHANGES = {"count": 12, "request_bytes": 300, "response_bytes": 700}


def scenario(*flows, forward=(LINK,), **keys):
    return {"forward": forward, "flows": [{"profile": "kernel"} | flow for flow in flows], **keys}


SCENARIOS = {
    "offloads": scenario(
        {"size_bytes": 3_000_000}, SIZE | {"ipv6": True}, forward=[link(1e9, 0.002), "capture"]
    ),
    "ecn": scenario({"size_bytes": 2_000_000, "ecn": True}, forward=[link(1e7, 0.01, codel={})]),
    "icmp": scenario(SIZE, SIZE | {"ipv6": True}, forward=[LINK, {"mtu": {"packet_bytes": 1300}}]),
    "shift": scenario(SIZE, forward=[LINK, {"firewall": {"shift_sequence": True}}, LOSS]),
    "bad shift": scenario(
        {"size_bytes": 100_000},
        forward=[LINK, {"firewall": {"shift_sequence": True, "shift_sack": False}}, LOSS],
    ),
    "strip": scenario(
        SIZE, forward=[LINK, {"firewall": {"strip": ["window_scale", "sack", "timestamps"]}}]
    ),
    "programs": scenario(
        {"requests": EXCHANGES | {"server_time_s": 0.05}},
        {"requests": EXCHANGES | {"request_writes": 2}, "nagle": True, "tcp": "bbr"},
        SIZE | {"read_rate_bps": 2e6},
        SIZE | {"application_window_bytes": 16_384, "opened_by": "receiver"},
        SIZE | {"send_buffer_bytes": 30_000, "write_bytes": 4096},
        SIZE | {"max_pacing_rate_bps": 4e6, "direction": "reverse"},
        SIZE | {"pauses": {"every_bytes": 250_000, "length_s": 1}},
        forward=[link(1e8, 0.01)],
    ),
    "hidden": scenario(
        SIZE | {"start_s": 0.5}, {"captured": False}, duration_s=100, captures={"start_s": 0.6}
    ),
}


@pytest.fixture(scope="module")
def runs(shared):
    def record_all(root):
        planned = [Run(Scenario.of(each), 1) for each in SCENARIOS.values()]
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(recording.record, planned, (root / name for name in SCENARIOS)))

    return {name: shared("lab-situations", record_all) / name for name in SCENARIOS}


def flows(folder):
    return run_folder.read_truth(folder)["transfers"]


def counters(folder, end="sender"):
    return run_folder.read_truth(folder)["hosts"][0][end]["counters"]


@pytest.mark.parametrize("name", SCENARIOS)
def test_every_captured_flow_delivers_its_bytes(runs, name):
    for row, flow in zip(flows(runs[name]), Scenario.of(SCENARIOS[name]).flows, strict=True):
        assert not flow.captured or row["delivered_bytes"] == flow.total_bytes
        assert bool(row["completion_time_s"]) == flow.captured


def test_large_packets_are_split_for_the_path_and_merged_after_it(runs, program):
    for point, is_large in (("sender", True), ("middle", False), ("receiver", True)):
        capture = runs["offloads"] / f"{point}.pcap"
        lengths = fields(program("tshark"), capture, "tcp.len > 0", "tcp.len")
        assert (max(int(length) for (length,) in lengths) > 1448) == is_large
    assert run_folder.read_truth(runs["offloads"])["health"]["missed_packets"] == 0


def test_the_kernel_hears_of_marks_and_resends_nothing_for_them(runs):
    assert counters(runs["ecn"])["TCPDeliveredCE"] > 0
    assert flows(runs["ecn"])[0]["dropped_packets"] == 0


def test_the_kernel_believes_the_icmp_messages(runs):
    info = pl.read_parquet(runs["icmp"] / "tcp_info.parquet")
    assert [info.filter(flow=flow)["mss"].min() for flow in (0, 1)] == [1300 - 52, 1300 - 72]


def test_the_kernel_can_use_sack_blocks_only_if_they_are_shifted_too(runs):
    assert counters(runs["shift"])["TCPSackRecovery"] > 0
    assert "TCPSACKDiscard" not in counters(runs["shift"])
    assert counters(runs["bad shift"])["TCPSACKDiscard"] > 0


def test_stripped_options_are_not_used(runs):
    info = pl.read_parquet(runs["strip"] / "tcp_info.parquet")
    assert (info["mss"].max(), info["receive_window_bytes"].max() <= 65_535) == (1460, True)


def test_each_program_takes_at_least_its_time(runs, program):
    least_s = [
        12 * (0.02 + 0.05),
        # The first request finds the server still sending quick ACKs.
        11 * (0.04 + 0.04),
        8 * 250_000 / 2e6,
        500_000 // 16_384 * 0.02,
        # A writer can overfill its buffer by what waits for the window.
        500_000 / 60_000 * 0.02,
        8 * 450_000 / 4e6,
        1,
    ]
    for row, time_s in zip(flows(runs["programs"]), least_s, strict=True):
        assert row["transfer_time_s"] >= time_s, row["flow"]
    capture = runs["programs"] / "receiver.pcap"
    assert fields(
        program("tshark"), capture, "tcp.port == 40002 && tcp.window_size < 20000", "tcp.ack"
    )
    credits = fields(program("tshark"), capture, "tcp.srcport == 40003 && tcp.len > 0", "tcp.len")
    assert 35 * 50 <= sum(int(length) for (length,) in credits) <= 35 * 62


def test_a_late_capture_has_no_handshake_and_no_rival(runs, program):
    seen = fields(program("tshark"), runs["hidden"] / "receiver.pcap", "tcp", "tcp.port")
    assert {port for (ports,) in seen for port in ports.split(",")} == {"40000", "5001"}
    start_s = run_folder.read_truth(runs["hidden"])["health"]["start_time_ns"] / 1e9
    first = fields(program("tshark"), runs["hidden"] / "sender.pcap", "tcp", "frame.time_epoch")[0]
    assert float(first[0]) - start_s >= 0.5999


def test_new_runs_and_released_ones_go_into_one_database(runs, tmp_path):
    call("analyze", runs["programs"], EXAMPLES / "lab-cubic", "-o", tmp_path, "--no-report")
    assert query(
        tmp_path, "select is_reverse, count(*) as flows from transfers group by all order by 1"
    ) == [
        {"is_reverse": False, "flows": 6},
        {"is_reverse": True, "flows": 1},
        {"is_reverse": None, "flows": 1},
    ]
