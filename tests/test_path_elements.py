"""Today's path elements in the simulator, against closed forms, their RFCs and tshark."""

import math
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from simulated import fields, link, recorded, transfer

from flowfit.collectors.simulator import simulate

KERNEL = {"profile": "kernel"}
PAYLOAD_SHARE = 1448 / 1500


def flood(rate_bps, **keys):
    return {"flows": [], "cross_traffic": [{"kind": "constant", "rate_bps": rate_bps}], **keys}


def test_codel_drops_at_the_times_of_its_control_law(tmp_path):
    # At twice the link's rate the delay passes 5 ms after 10 ms, and never falls again.
    fates = recorded(
        tmp_path,
        flood(2.4e8, duration_s=1, forward=[link(1.2e8, 0, codel={}, queue_packets=10**5)]),
    )
    drops_s = fates.filter(cause="codel")["end_time_ns"].sort().to_numpy() / 1e9
    expected_s = 0.11 + np.cumsum([0, *(0.1 / math.sqrt(count) for count in range(1, 20))])
    assert drops_s[:20] == pytest.approx(expected_s, abs=5e-4)


@pytest.mark.parametrize("ecn", [False, True])
def test_codel_keeps_the_delay_low_and_marks_those_that_can_take_it(ecn):
    row = transfer([link(2e7, 0.01, codel={})], duration_s=20, warmup_s=5, ecn=ecn)
    assert row["rtt_mean_s"] < 0.02 + 2 * 0.005
    assert row["goodput_bps"] > 0.9 * 2e7 * PAYLOAD_SHARE
    assert (row["dropped_packets"] == 0) == ecn


def test_fq_codel_shields_a_light_flow_and_shares_the_rest_evenly():
    flows = [KERNEL | {"rate_bps": 2e5}, KERNEL]
    scenario = flood(2e7, forward=[link(1e7, 0.01, fq_codel={})], warmup_s=5) | {"flows": flows}
    light, bulk, datagrams = simulate(scenario).transfers.to_dicts()
    # It waits at most for the packet that is being sent, and for its own time of 1.2 ms.
    assert (light["rtt_min_s"] < 0.0225, light["dropped_packets"]) == (True, 0)
    assert bulk["goodput_bps"] / PAYLOAD_SHARE == pytest.approx(datagrams["goodput_bps"], rel=0.15)


def test_a_varying_rate_has_its_mean_its_spread_and_its_memory(tmp_path):
    variation = {"sigma": 0.4, "interval_s": 0.5, "correlation": 0.6}
    fates = recorded(
        tmp_path, flood(1.5e6, duration_s=1000, forward=[link(4e5, 0, variation=variation)])
    )
    steps = fates.filter(fate="delivered")["end_time_ns"].to_numpy() // 500_000_000
    rates_bps = np.bincount(steps) * 12_000 / 0.5
    logs = np.log(rates_bps)
    assert rates_bps.mean() == pytest.approx(4e5, rel=0.06)
    assert logs.std() == pytest.approx(0.4, rel=0.1)
    assert np.corrcoef(logs[1:], logs[:-1])[0, 1] == pytest.approx(0.6, abs=0.06)


def test_a_mahimahi_trace_sends_a_packet_at_each_of_its_times_and_repeats(tmp_path):
    (tmp_path / "up.mm").write_text("2\n5\n5\n10\n")
    path = [{"link": {"trace": str(tmp_path / "up.mm")}}]
    fates = recorded(tmp_path / "run", flood(1e8, duration_s=0.0205, forward=path))
    times_ms = fates.filter(fate="delivered")["end_time_ns"].sort() / 1e6
    assert times_ms.to_list() == pytest.approx([2, 4.5, 5, 10, 12, 14.5, 15, 20])


def test_a_batch_leaves_at_one_tick_with_only_each_flow_s_last_ack(tmp_path):
    back = [{"batch": {"interval_s": 0.01, "thin_acks": True}}, link(None, 0.01)]
    scenario = {"duration_s": 3, "reverse": back, "flows": [{"count": 2}]}
    acks = recorded(tmp_path, scenario).filter(
        pl.col("end_time_ns").is_not_null(), kind="ack", direction="reverse"
    )
    # The sender's own link adds some nanoseconds.
    acks = acks.with_columns(pl.col("end_time_ns") // 10_000 * 10_000)
    kept, thinned = acks.filter(fate="delivered"), acks.filter(cause="thinned")
    assert (kept["end_time_ns"] % 10**7).n_unique() == 1
    assert not kept.select("flow", "end_time_ns").is_duplicated().any()
    later = thinned.with_columns(pl.col("end_time_ns") + 10**7).join(kept, ["flow", "end_time_ns"])
    assert len(later) > 100
    assert (later["serial"] < later["serial_right"]).all()


def test_an_outage_takes_just_the_packets_of_its_times(tmp_path):
    outage = {"outage": {"start_s": 1, "length_s": 0.25, "every_s": 2}}
    fates = recorded(tmp_path, flood(1e6, duration_s=6, forward=[outage]))
    time_s = fates["sent_time_ns"] / 1e9
    assert ((fates["fate"] == "dropped") == ((time_s >= 1) & ((time_s - 1) % 2 < 0.25))).all()


def test_a_detour_delays_its_share_of_packets(tmp_path):
    fates = recorded(tmp_path, flood(1e7, forward=[{"detour": {"p": 0.1, "delay_s": 0.005}}]))
    delays = (fates["end_time_ns"] - fates["sent_time_ns"]).drop_nulls()
    assert set(delays) == {0, 5_000_000}
    assert (delays > 0).mean() == pytest.approx(0.1, rel=0.1)


@pytest.mark.parametrize(
    ("profile", "times_s"), [("linux", [0, 1, 3, 7]), ("kernel", [0, 1, 2, 3])]
)
def test_lost_syns_are_repeated_as_the_profile_does(tmp_path, profile, times_s):
    lost = {"loss": {"kind": "first", "count": 3, "packets": "syns"}}
    scenario = {
        "forward": [lost, link(1e7, 0.01)],
        "flows": [{"profile": profile, "size_bytes": 9}],
    }
    syns = recorded(tmp_path, scenario).filter(kind="syn", direction="forward")
    assert (syns["sent_time_ns"] / 1e9).sort().to_list() == pytest.approx(times_s, rel=0.03)


@pytest.mark.parametrize("ipv6", [False, True])
def test_icmp_brings_the_segments_down_to_the_mtu_with_no_timeout(tmp_path, program, ipv6):
    path = [link(1e7, 0.01), {"mtu": {"packet_bytes": 1300}}, link(None, 0.02)]
    fates = recorded(tmp_path, {"forward": path, "flows": [{"size_bytes": 100_000, "ipv6": ipv6}]})
    assert fates.filter(kind="data", fate="delivered")["ip_bytes"].max() == 1300
    assert pl.read_parquet(tmp_path / "transfers.parquet")["timeouts"][0] == 0
    name = "icmpv6" if ipv6 else "icmp"
    wanted = (f"{name}.mtu", f"{name}.checksum.status", "tcp.srcport")
    messages = fields(program("tshark"), tmp_path / "sender.pcap", name, *wanted)
    # The capture cuts off the end of IPv6's message, so its checksum cannot be verified.
    assert messages == [["1300", "2" if ipv6 else "1", "40000"]] * 10


def test_a_black_hole_stops_a_flow_unless_it_probes():
    path = [link(1e7, 0.01), {"mtu": {"packet_bytes": 1400, "icmp": False}}]
    assert transfer(path, size_bytes=102_400)["delivered_bytes"] == 0
    probing = transfer(path, size_bytes=102_400, mtu_probing=True)
    assert 3 < probing["transfer_time_s"] < 8
    assert probing["sent_packets"] - probing["dropped_packets"] <= 101


def test_without_window_scaling_a_round_trip_carries_64_kib():
    stripping = [{"firewall": {"strip": ["window_scale"]}}, link(None, 0.05)]
    row = transfer([link(1e9, 0.05)], stripping, duration_s=20, warmup_s=5, opened_by="receiver")
    assert row["goodput_bps"] == pytest.approx(8 * 65_535 / 0.1, rel=0.03)


def test_a_firewall_s_work_shows_only_beyond_it(tmp_path, program):
    firewall = {"strip": ["timestamps"], "shift_sequence": True, "shift_sack": False}
    path = [link(1e7, 0.01), {"firewall": firewall}, {"loss": {"kind": "periodic", "every": 40}}]
    recorded(tmp_path, {"forward": path, "flows": [{"size_bytes": 200_000}]})

    def seen(end, wanted, *names):
        return fields(program("tshark"), tmp_path / f"{end}.pcap", wanted, *names)

    syns = [
        seen(end, "tcp.flags == 2", "tcp.seq_raw", "tcp.options.timestamp")[0]
        for end in ("sender", "receiver")
    ]
    assert [bool(stamp) for _, stamp in syns] == [True, False]
    assert syns[0][0] != syns[1][0]
    near, far = (
        seen(end, "tcp.options.sack_le", "tcp.ack", "tcp.options.sack_le")
        for end in ("sender", "receiver")
    )
    assert [ack for ack, _ in near] == [ack for ack, _ in far] != []
    assert all(int(edges.split(",")[0]) <= 200_000 for _, edges in far)
    assert all(int(edges.split(",")[0]) > 200_000 for _, edges in near)


def test_a_hidden_rival_takes_its_share_and_is_in_no_capture(tmp_path, program):
    rivals = [KERNEL | {"captured": False}, KERNEL | {"captured": False, "direction": "reverse"}]
    flows = [KERNEL | {"size_bytes": 5_000_000, "start_s": 2}, *rivals]
    path = [link(1e7, 0.01, fq_codel={})]
    recorded(tmp_path, {"duration_s": 1000, "forward": path, "reverse": path, "flows": flows})
    own, _, upload = pl.read_parquet(tmp_path / "transfers.parquet").to_dicts()
    assert own["goodput_bps"] == pytest.approx(5e6, rel=0.15)
    assert (upload["goodput_bps"] > 8e6, upload["is_reverse"]) == (True, True)
    assert upload["delivered_bytes"] < 2e7, "the run ends with the flow that is captured"
    assert not fields(
        program("tshark"), tmp_path / "sender.pcap", "!(tcp.port == 40000)", "tcp.port"
    )


def test_offloads_merge_segments_in_the_hosts_captures_only(tmp_path, program):
    scenario = {
        "forward": [link(1e9, 0.001), "capture"],
        "flows": [KERNEL | {"size_bytes": 3_000_000}],
    }
    recorded(tmp_path, scenario)
    for point, is_merged in (("sender", True), ("middle", False), ("receiver", True)):
        data = fields(
            program("tshark"), tmp_path / f"{point}.pcap", "tcp.len > 0", "tcp.seq", "tcp.len"
        )
        ends = [(int(seq), int(seq) + int(length)) for seq, length in data]
        assert all(first[1] == second[0] for first, second in pairwise(ends))
        assert (ends[-1][1], max(end - start for start, end in ends) > 5000) == (
            3_000_001,
            is_merged,
        )


@pytest.mark.parametrize(
    ("timestamps", "is_coarse"), [("microseconds", True), ("nanoseconds", False)]
)
def test_a_capture_may_start_late_and_has_its_resolution(tmp_path, program, timestamps, is_coarse):
    captures = {"start_s": 1, "timestamps": timestamps}
    recorded(tmp_path, {"duration_s": 1.2, "forward": [link(7e6, 0.01)], "captures": captures})
    times = [
        time
        for (time,) in fields(
            program("tshark"), tmp_path / "sender.pcap", "tcp", "frame.time_epoch"
        )
    ]
    assert 1 <= float(times[0]) < 1.01
    assert all(time.endswith("000") for time in times) == is_coarse
