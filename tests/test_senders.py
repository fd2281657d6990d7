"""BBR, Vegas, HyStart, pacing and ECN in the simulator, against what their descriptions say."""

import numpy as np
import polars as pl
import pytest
from simulated import fields, link, recorded, transfer

from flowfit.collectors.simulator import simulate

#: A pipe of 100 packets.
RATE_BPS, RTT_S = 3e7, 0.04
GOODPUT_BPS = RATE_BPS * 1448 / 1500
DEEP = [link(RATE_BPS, RTT_S / 2, queue_packets=1000)]


def windows(duration_s, forward=DEEP, **flow):
    scenario = {
        "duration_s": duration_s,
        "forward": forward,
        "flows": [{"profile": "kernel"} | flow],
    }
    return simulate(scenario, cwnd=True).cwnd.with_columns(time_s=pl.col("time_ns") / 1e9)


@pytest.mark.parametrize("keys", [{}, {"sack": False}, {"profile": "linux"}])
def test_bbr_fills_a_link_and_leaves_its_queue_nearly_empty(keys):
    row = transfer(DEEP, duration_s=9, warmup_s=2, tcp="bbr", **keys)
    assert row["goodput_bps"] > 0.97 * GOODPUT_BPS
    assert row["rtt_mean_s"] < 1.15 * RTT_S
    assert row["mean_cwnd_segments"] == pytest.approx(2 * 100, rel=0.15)


def test_bbr_drains_the_pipe_for_200_ms_every_10_s():
    low = windows(25, tcp="bbr").filter(pl.col("cwnd_segments") == 4)["time_s"].to_numpy()
    first, second = np.split(low, np.flatnonzero(np.diff(low) > 1) + 1)
    assert second[0] - first[-1] == pytest.approx(10, abs=0.1)
    assert 0.2 <= first[-1] - first[0] + RTT_S <= 0.2 + 3 * RTT_S


def test_bbr_keeps_its_rate_under_random_loss_where_cubic_does_not():
    lossy = [*DEEP, {"loss": {"p": 0.02}}]
    bbr, cubic = (transfer(lossy, duration_s=9, warmup_s=2, tcp=tcp) for tcp in ("bbr", "cubic"))
    assert bbr["goodput_bps"] > 0.9 * GOODPUT_BPS > 5 * cubic["goodput_bps"]


def test_bbr_finds_a_policer_and_then_loses_little():
    policed = [*DEEP, {"policer": {"rate_bps": 5e6, "burst_bytes": 200_000}}]
    row = transfer(policed, duration_s=9, warmup_s=3, tcp="bbr")
    assert row["goodput_bps"] == pytest.approx(5e6 * 1448 / 1500, rel=0.1)
    assert row["dropped_packets"] < 0.1 * row["sent_packets"]


@pytest.mark.parametrize("profile", ["kernel", "classic"])
def test_vegas_keeps_two_to_four_segments_queued(profile):
    flow = {"profile": profile, "tcp": "vegas", "delayed_acks": False, "gro": False}
    truth = simulate({"duration_s": 40, "warmup_s": 20, "forward": DEEP, "flows": [flow]})
    # A burst of the kernel's is two segments, and Vegas goes by a round's least delay.
    assert 1.5 <= truth.elements["mean_queue_packets"][0] <= 4 + 2
    assert truth.transfers["goodput_bps"][0] > 0.99 * GOODPUT_BPS


def test_vegas_yields_to_a_sender_that_fills_the_queue():
    flows = [{"profile": "kernel", "tcp": tcp} for tcp in ("vegas", "reno")]
    path = [link(RATE_BPS, RTT_S / 2, queue_packets=200)]
    vegas, reno = simulate({"duration_s": 60, "forward": path, "flows": flows}).transfers[
        "goodput_bps"
    ]
    assert vegas < 0.2 * reno


@pytest.mark.parametrize("profile", ["kernel", "linux"])
def test_hystart_ends_slow_start_near_the_pipe_with_no_loss(profile):
    path = [link(RATE_BPS, RTT_S / 2, queue_packets=200)]
    ssthresh = windows(2, path, profile=profile, hystart=True)["ssthresh_segments"].drop_nulls()
    assert 50 <= ssthresh[0] <= 200
    early, late = (transfer(path, duration_s=1, profile=profile, hystart=h) for h in (True, False))
    assert early["dropped_packets"] == 0 < 100 < late["dropped_packets"]


def test_pacing_spreads_a_window_over_its_round_trip(tmp_path):
    def longest_gap_s(pacing):
        flow = {
            "receive_window_bytes": 40 * 1448,
            "initial_ssthresh_segments": 20,
            "pacing": pacing,
        }
        fates = recorded(
            tmp_path, {"duration_s": 0.8, "forward": [link(1e9, RTT_S / 2)], "flows": [flow]}
        )
        sent = fates.filter(pl.col("sent_time_ns") > 5e8, kind="data")["sent_time_ns"].sort()
        return sent.diff().max() / 1e9

    # At 1.2 times cwnd over the RTT, the sender is idle for at most a sixth of it.
    assert longest_gap_s(True) < RTT_S / 4 < RTT_S / 2 < longest_gap_s(False)


@pytest.mark.parametrize("profile", ["kernel", "linux", "classic"])
def test_a_mark_is_echoed_until_the_sender_says_that_it_has_reduced(tmp_path, program, profile):
    flow = {"profile": profile, "ecn": True, "tcp": "reno", "initial_ssthresh_segments": 30}
    fates = recorded(
        tmp_path, {"duration_s": 8, "forward": [link(1e7, 0.01, codel={})], "flows": [flow]}
    )
    assert not fates["is_retransmission"].any()

    def seen(wanted, *names):
        return fields(program("tshark"), tmp_path / "receiver.pcap", wanted, *names)

    assert seen("tcp.flags.syn == 1", "tcp.flags") == [["0x00c2"], ["0x0052"]]
    marks = seen("ip.dsfield.ecn == 3", "frame.number")
    answers = seen("tcp.flags.cwr == 1 && tcp.len > 0", "frame.number")
    cwnd = pl.read_parquet(tmp_path / "cwnd.parquet")["cwnd_segments"]
    halvings = (cwnd / cwnd.shift() < 0.55).sum()
    assert 5 < len(answers) <= halvings <= len(answers) + 1
    assert halvings <= len(marks) + 1
