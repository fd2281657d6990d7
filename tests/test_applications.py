"""The simulated applications, against the times that their descriptions add up to."""

import polars as pl
import pytest
from simulated import fields, link, recorded, transfer

from flowfit.collectors.simulator import simulate

RTT_S = 0.02
PATH = [link(1e9, RTT_S / 2)]


@pytest.mark.parametrize(
    ("keys", "expected_s"),
    [
        ({}, 20 * RTT_S),
        ({"server_time_s": 0.1}, 20 * (RTT_S + 0.1)),
        ({"client_time_s": 0.1}, 20 * RTT_S + 19 * 0.1),
        ({"in_flight": 4}, 5 * RTT_S),
        # The server takes one request at a time.
        ({"in_flight": 4, "server_time_s": 0.1}, RTT_S + 20 * 0.1),
        ({"request_writes": 2, "response_writes": 3}, 20 * RTT_S),
    ],
)
def test_exchanges_take_their_round_trips_and_think_times(keys, expected_s):
    row = transfer(PATH, requests={"count": 20, "response_bytes": 500} | keys)
    # The handshake comes first, and the last ACK has half a round trip to go.
    assert row["completion_time_s"] == pytest.approx(expected_s + 1.5 * RTT_S, rel=0.01)
    assert (row["src_port"], row["client_port"]) == (5001, 40_000)


@pytest.mark.parametrize("pieces", ["request_writes", "response_writes"])
def test_with_nagle_a_second_piece_waits_for_a_delayed_ack(pieces):
    row = transfer(PATH, nagle=True, requests={"count": 200, "response_bytes": 500, pieces: 2})
    # Linux's timer of 40 ms is up to a tick of 4 ms late.
    assert 0.039 < row["transfer_time_s"] / 200 - 2 * RTT_S < 0.0445


def test_exponential_exchanges_have_their_means_and_follow_the_seed():
    requests = {
        "count": 2000,
        "response_bytes": 500,
        "server_time_s": 0.1,
        "distribution": "exponential",
    }
    rows = simulate(
        {"duration_s": 1000, "forward": PATH, "flows": [{"requests": requests}]}, [1, 1, 2]
    ).transfers
    assert rows["delivered_bytes"].n_unique() == 2
    assert rows["delivered_bytes"].to_list() == pytest.approx([1e6] * 3, rel=0.08)
    assert rows["transfer_time_s"].to_list() == pytest.approx([2000 * 0.12] * 3, rel=0.08)


def test_a_client_stops_asking_at_its_stop():
    row = transfer(PATH, stop_s=1, requests={"count": 10**6, "response_bytes": 500})
    assert 1 <= row["completion_time_s"] <= 1 + 2 * RTT_S


@pytest.mark.parametrize(
    ("keys", "goodput_bps"),
    [
        ({"application_window_bytes": 65_536}, 8 * 65_536 / RTT_S),
        ({"read_rate_bps": 7e6}, 7e6),
        ({"max_pacing_rate_bps": 7e6}, 7e6),
        ({"rate_bps": 7e6, "write_bytes": 32_768}, 7e6),
        (
            {"requests": {"count": 10**6, "response_bytes": 32_768, "in_flight": 2}},
            8 * 65_536 / RTT_S,
        ),
    ],
)
def test_a_program_s_own_limit_sets_the_rate(keys, goodput_bps):
    row = transfer(PATH, duration_s=10, warmup_s=2, **keys)
    assert row["goodput_bps"] == pytest.approx(goodput_bps, rel=0.04)
    assert row["retransmitted_segments"] == 0


def test_a_small_send_buffer_holds_less_data_than_its_size():
    row = transfer(PATH, duration_s=10, warmup_s=2, send_buffer_bytes=200_000)
    assert 0.6 < row["goodput_bps"] * RTT_S / 8 / 200_000 < 1


def test_a_slow_reader_closes_the_window_and_a_lost_update_is_probed_for(tmp_path, program):
    back = [{"loss": {"p": 0.3}}, *PATH]
    flow = {"profile": "kernel", "size_bytes": 600_000, "read_rate_bps": 4e5}
    recorded(tmp_path, {"duration_s": 100, "forward": PATH, "reverse": back, "flows": [flow]})
    assert pl.read_parquet(tmp_path / "transfers.parquet")["delivered_bytes"][0] == 600_000
    for wanted in (
        "tcp.analysis.zero_window",
        "tcp.analysis.window_update",
        "tcp.analysis.keep_alive",
    ):
        assert fields(program("tshark"), tmp_path / "sender.pcap", wanted, "frame.number"), wanted


@pytest.mark.parametrize(("restarts", "first_round"), [(True, 10), (False, 70)])
def test_slow_start_follows_a_pause_if_it_is_asked_for(tmp_path, restarts, first_round):
    flow = {"size_bytes": 1448 * 140, "pauses": {"every_bytes": 1448 * 70, "length_s": 2}}
    flow |= {"profile": "kernel", "slow_start_after_idle": restarts}
    data = recorded(tmp_path, {"forward": PATH, "flows": [flow]}).filter(kind="data")
    after_s = data.filter(pl.col("offset_bytes") >= 1448 * 70)["sent_time_ns"] / 1e9
    # The handshake, three rounds of slow start, and the pause.
    assert after_s.min() == pytest.approx(4 * RTT_S + 2, abs=0.002)
    assert (after_s < after_s.min() + RTT_S / 2).sum() == first_round


def test_parallel_connections_share_two_hosts_and_the_sender_s_link(tmp_path, program):
    flow = {"count": 3, "parallel": True, "access_rate_bps": 3e6, "receive_window_bytes": 20_000}
    recorded(tmp_path, {"duration_s": 5, "forward": PATH, "flows": [flow]})
    syns = fields(
        program("tshark"), tmp_path / "sender.pcap", "tcp.flags == 2", "ip.src", "tcp.srcport"
    )
    assert syns == [["198.18.0.1", str(port)] for port in (40_000, 40_001, 40_002)]
    total_bps = pl.read_parquet(tmp_path / "transfers.parquet")["goodput_bps"].sum()
    assert total_bps == pytest.approx(3e6 * 1448 / 1500, rel=0.03)
