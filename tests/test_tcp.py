"""The TCP analysis on transfers whose truth is known by construction."""

from dataclasses import replace

import pytest
from product import Extracted
from traces import (
    ACK,
    CWR,
    ECE,
    EPOCH_S,
    FIN,
    MSS,
    PSH,
    SENDER_PORT,
    SYN,
    Dialect,
    Packet,
    Transfer,
    pcap,
)

PLACES = {"sender": 0, "middle": 0.5, "receiver": 1}
DIALECTS = {
    "modern": Dialect(),
    "wrapping": Dialect(isn=2**32 - 25_500),
    "ipv6": Dialect(ipv6=True),
    "ids only": Dialect(timestamps=False, sack=False),
    "random ids": Dialect(timestamps=False, ip_ids="random"),
    "bare": Dialect(timestamps=False, sack=False, ip_ids="zero"),
}
COUNTS = (
    "retransmitted_segments",
    "reordered_segments",
    "spurious_retransmissions",
    "fast_retransmit_episodes",
    "timeout_episodes",
)
everywhere = pytest.mark.parametrize("vantage", PLACES)
in_every_dialect = pytest.mark.parametrize("dialect", DIALECTS.values(), ids=DIALECTS)


class Analysed(Extracted):
    def __init__(self, folder, packets, dialect=DIALECTS["modern"]):
        self.packets = packets.in_order() if isinstance(packets, Transfer) else packets
        super().__init__(folder, dialect.capture(self.packets))
        self.flow = self.rows("flows", src_port=SENDER_PORT)[0]
        self.health = self.one("captures")
        self.counts = tuple(self.flow[name] for name in COUNTS)

    def own(self, table, **equal):
        return self.rows(table, flow_id=self.flow["flow_id"], **equal)

    def frames_of(self, segment):
        numbered = enumerate(self.packets, 1)
        return [
            frame for frame, packet in numbered if packet.length and packet.seq == segment * MSS
        ]


def one_loss(vantage="sender"):
    transfer = Transfer(place=PLACES[vantage]).flight(10).flight(20, lose=[24])
    return transfer.flight(9, resend=[24]).flight(10).flight(11).flight(12)


@everywhere
@in_every_dialect
def test_a_loss_is_one_fast_retransmission_from_anywhere(tmp_path, vantage, dialect):
    seen = Analysed(tmp_path, one_loss(vantage), dialect)
    assert seen.counts == (1, 0, 0, 1, 0)
    assert (seen.flow["vantage"], seen.flow["mss"], seen.flow["unique_bytes"]) == (
        vantage,
        MSS,
        72 * MSS,
    )
    assert seen.flow["rtt_min_s"] == pytest.approx(0.040, rel=0.01)
    assert seen.flow["loss_rate"] == seen.flow["loss_episode_rate"] == 1 / 73
    (event,) = seen.own("events", kind="retransmission")
    assert (event["frame"], event["cause"]) == (seen.frames_of(24)[-1], "fast")
    (loss,) = seen.own("losses")
    assert (loss["burst_segments"], loss["position_in_round"], loss["round_segments"]) == (
        1,
        15,
        20,
    )


@everywhere
def test_rounds_give_each_window_its_phase_and_the_reduction(tmp_path, vantage):
    seen = Analysed(tmp_path, one_loss(vantage))
    rounds = seen.own("rounds")
    assert [row["cwnd_segments"] for row in rounds] == [10, 20, 10, 10, 11, 12]
    assert [row["phase"] for row in rounds] == [*["slow_start"] * 2, "recovery", *["avoidance"] * 3]
    assert [row["start_time_ns"] for row in rounds[1:]] == [
        row["end_time_ns"] for row in rounds[:-1]
    ]
    assert sum(row["delivered_bytes"] for row in rounds) == 72 * MSS
    (reduction,) = seen.own("reductions")
    assert (reduction["cwnd_before_segments"], reduction["cwnd_after_segments"]) == (20, 10)
    # Six flights of 40 ms, and 0.1 ms for each of their segments.
    assert seen.flow["goodput_bps"] == pytest.approx(72 * MSS * 8 / 0.2472, rel=0.01)


@pytest.mark.parametrize("vantage", ["middle", "receiver"])
@in_every_dialect
def test_a_late_original_is_reordered_and_not_lost(tmp_path, vantage, dialect):
    transfer = Transfer(place=PLACES[vantage]).flight(10).flight(20, late={15: 0.25}).flight(21)
    seen = Analysed(tmp_path, transfer, dialect)
    assert seen.counts == (0, 1, 0, 0, 0)
    (event,) = seen.own("events")
    assert (event["extent"], event["n_reordering"]) == (2, 2)
    assert event["lateness_s"] == pytest.approx(0.00015, abs=2e-6)
    density = {row["displacement"]: row["packets"] for row in seen.own("reorder_density")}
    assert density == {-1: 2, 0: 48, 2: 1}


@pytest.mark.parametrize(
    ("vantage", "dialect"),
    [("sender", "modern"), ("middle", "bare"), ("receiver", "modern"), ("receiver", "bare")],
)
def test_a_needless_resend_gives_the_threshold_that_would_have_avoided_it(
    tmp_path, vantage, dialect
):
    transfer = Transfer(place=PLACES[vantage]).flight(10).flight(10, late={14: 15})
    seen = Analysed(tmp_path, transfer.flight(4, resend=[14]).flight(5), DIALECTS[dialect])
    assert seen.counts == (1, int(vantage != "sender"), 1, 1, 0)
    # Segments 15 to 19 overtook it.
    assert (seen.flow["dupthresh_needed"], seen.flow["lost_segments"]) == (6, 0)


def test_adjacent_losses_are_one_burst_and_a_window_is_one_episode(tmp_path):
    lost = [12, 13, 14, 20]
    seen = Analysed(tmp_path, Transfer(place=1).flight(10).flight(20, lose=lost).flight(6, lost))
    assert seen.counts == (4, 0, 0, 1, 0)
    assert [row["burst_segments"] for row in seen.own("losses")] == [3, 1]
    assert (seen.flow["lost_segments"], seen.flow["loss_episodes"]) == (4, 1)


@in_every_dialect
def test_back_offs_are_one_timeout_episode(tmp_path, dialect):
    transfer = Transfer().flight(10).flight(3, lose=[11, 12]).flight(0, [11], lose=[11], wait=240)
    seen = Analysed(tmp_path, transfer.flight(0, [11], wait=480).flight(1, [12]), dialect)
    assert seen.counts == (3, 0, 0, 0, 1)
    assert {event["cause"] for event in seen.own("events", kind="retransmission")} == {"timeout"}
    assert seen.own("reductions")[0]["cwnd_after_segments"] == 1


@everywhere
def test_a_tail_loss_probe_is_no_timeout(tmp_path, vantage):
    transfer = Transfer(place=PLACES[vantage]).flight(20).flight(5, lose=[23, 24])
    seen = Analysed(tmp_path, transfer.flight(0, [24], wait=45).flight(0, [23]))
    assert seen.counts == (2, 0, 0, 1, 0)
    events = sorted(seen.own("events", kind="retransmission"), key=lambda event: event["frame"])
    assert [event["cause"] for event in events] == ["tail_loss_probe", "fast"]


def test_a_fin_shows_that_the_data_after_it_is_a_repair(tmp_path):
    transfer = Transfer(place=1).flight(10, lose=[9])
    transfer.emit(True, transfer.now - 30, seq=10 * MSS, flags=FIN | ACK)
    seen = Analysed(tmp_path, transfer.flight(0, [9], wait=240), DIALECTS["ipv6"])
    assert seen.counts == (1, 0, 0, 0, 1)


def test_a_hole_with_nothing_to_judge_it_by_is_unknown(tmp_path):
    order = [0, 1, 3, 4, 2, 5]
    packets = [Packet(time, True, seq=n * MSS, length=MSS) for time, n in enumerate(order)]
    seen = Analysed(tmp_path, packets, DIALECTS["bare"])
    assert (seen.counts, seen.flow["unknown_segments"]) == ((0, 0, 0, 0, 0), 1)
    assert (seen.flow["vantage"], seen.flow["rtt_min_s"]) == ("unknown", None)


@pytest.mark.parametrize("length", [0, 1])
def test_keep_alives_are_not_resends(tmp_path, length):
    transfer = Transfer().flight(10)
    for wait in (15_000, 30_000):
        transfer.emit(True, wait, seq=10 * MSS - 1, length=length)
        transfer.emit(False, wait + 20, ack=10 * MSS)
    seen = Analysed(tmp_path, transfer.flight(5, wait=40_000))
    assert (seen.counts, len(seen.own("events", kind="keep_alive"))) == ((0, 0, 0, 0, 0), 2)


@pytest.mark.parametrize("length", [0, 1])
def test_window_probes_are_not_resends_and_the_pause_is_timed(tmp_path, length):
    transfer = Transfer().flight(10)
    transfer.emit(False, 200, ack=10 * MSS, window=0)
    for time in (500, 1100):
        transfer.emit(True, time, seq=10 * MSS - 1 + length, length=length)
        transfer.emit(False, time + 20, ack=10 * MSS, window=0)
    transfer.emit(False, 1700, ack=10 * MSS)
    seen = Analysed(tmp_path, transfer.flight(5, wait=1600))
    assert (seen.counts, len(seen.own("events", kind="window_probe"))) == ((0, 0, 0, 0, 0), 2)
    assert (seen.flow["zero_window_s"], seen.flow["unique_bytes"]) == (pytest.approx(1.5), 15 * MSS)


def test_an_ecn_mark_is_a_reduction_with_no_loss(tmp_path):
    transfer = Transfer(place=1).flight(10).flight(20).flight(10).flight(10).flight(11)
    changes = {(True, 27): {"ecn": 3}, (True, 30): {"flags": ACK | CWR}}
    changes |= {(False, ack): {"flags": ACK | ECE} for ack in (28, 29, 30)}
    packets = [
        replace(p, **changes.get((p.from_sender, (p.seq if p.from_sender else p.ack) // MSS), {}))
        for p in transfer.in_order()
    ]
    seen = Analysed(tmp_path, packets)
    assert (seen.flow["ecn_marked_packets"], seen.flow["ecn_echoes"], seen.counts[0]) == (1, 3, 0)
    (row,) = seen.own("reductions")
    assert (row["cause"], row["cwnd_before_segments"], row["cwnd_after_segments"]) == (
        "ecn",
        20,
        10,
    )


def offering(window, transfer):
    """The transfer's packets, with this number in the window field of each ACK."""
    return [p if p.flags & SYN else replace(p, window=window) for p in transfer.in_order()]


def flights(counts, **path):
    transfer = Transfer(**path)
    for count in counts:
        transfer.flight(count)
    return transfer


def reasons(seen):
    return [row["lower_bound_reason"] for row in seen.own("rounds")]


@everywhere
@pytest.mark.parametrize("dialect", ["modern", "bare"])
@pytest.mark.parametrize("has_handshake", [True, False])
def test_a_flight_that_keeps_stopping_at_the_window_shows_its_scale(
    tmp_path, vantage, dialect, has_handshake
):
    packets = offering(10_100, flights([40] * 12, place=PLACES[vantage]))
    seen = Analysed(tmp_path, packets if has_handshake else packets[3:], DIALECTS[dialect])
    assert set(reasons(seen)[5:]) == {"receiver_window"}
    assert (seen.flow["window_scale"], seen.flow["receiver_window_max_bytes"]) == (2, 40_400)


@pytest.mark.parametrize(
    "counts",
    [range(20, 60), [50] * 12, [10] * 40, [*[37] * 2, *[38] * 2, *[39] * 3, *[40] * 7, 41]],
    ids=["growing", "steady", "small", "plateau"],
)
def test_a_flight_that_only_fits_a_window_does_not_fill_it(tmp_path, counts):
    # 316 is 10,112 bytes with a shift of 5, and 40,448 with one of 7.
    seen = Analysed(tmp_path, offering(316, flights(counts))[3:])
    assert "receiver_window" not in reasons(seen)
    assert (seen.flow["window_scale"], seen.flow["receiver_window_max_bytes"]) == (None, None)


@pytest.mark.parametrize(("length", "reason"), [(78, "application"), (900, "receiver_window")])
def test_a_window_of_under_a_segment_is_full_only_if_it_is_used(tmp_path, length, reason):
    transfer = Transfer().flight(1)
    packets = [replace(p, window=900) for p in transfer.in_order()]
    packets = [replace(p, length=min(p.length, length), ack=min(p.ack, length)) for p in packets]
    assert reasons(Analysed(tmp_path, packets)) == [reason]


def test_responses_of_the_size_of_a_window_do_not_fill_it(tmp_path):
    packets = offering(250, flights([32] * 20))[3:]
    # Each flight acknowledges one more request.
    packets = [replace(p, ack=p.seq // (32 * MSS) * 100) if p.length else p for p in packets]
    assert "receiver_window" not in reasons(Analysed(tmp_path, packets))


@pytest.mark.parametrize("scale", [0, 3, 7])
def test_a_right_edge_that_stands_still_shows_the_scale(tmp_path, scale):
    packets = flights([5] * 4).in_order()[3:]
    packets = [replace(p, window=(64_000 - p.ack) >> scale) for p in packets]
    seen = Analysed(tmp_path, packets)
    assert seen.flow["window_scale"] == scale
    assert seen.flow["receiver_window_max_bytes"] == pytest.approx(63_000, abs=2**scale)
    assert "receiver_window" not in reasons(seen)


@pytest.mark.parametrize(("offered", "scale"), [([7], 7), ([7, 8], None), ([1], None)])
def test_the_scale_of_a_host_s_other_connections_holds_unless_contradicted(
    tmp_path, offered, scale
):
    joined = [(p.time, Dialect().encode(p)) for p in offering(500, flights([10, 20]))[3:]]
    syn_ack = Packet(0, False, seq=-1, flags=SYN | ACK)
    others = [(n, Dialect(scale=s, port=50_000 + n).encode(syn_ack)) for n, s in enumerate(offered)]
    seen = Extracted(tmp_path, pcap(others + joined, 101))
    assert seen.rows("flows", src_port=SENDER_PORT)[0]["window_scale"] == scale


def test_the_median_rtt_leaves_out_interpolated_rounds(tmp_path):
    # The path holds 20 segments, and the window grows from 10 to 50, where one is lost. Past the
    # bottleneck they come 2 ms apart, and with no timestamps nothing times the queue.
    transfer, arrivals, lost = Transfer(rtt=40, place=1), [], 1200
    for count, segment in enumerate([*range(lost), *range(lost + 1, lost + 52), lost]):
        window = 10 + count // 30
        sent = arrivals[count - window] + 20 if count >= window else transfer.now
        arrivals.append(max(sent + 20, arrivals[-1] + 2 if arrivals else 0))
        transfer.emit(True, arrivals[-1] - 20, seq=segment * MSS, length=MSS)
        acked = count + 1 if segment <= lost else lost
        transfer.emit(False, arrivals[-1] + 0.01, ack=acked * MSS)
    seen = Analysed(tmp_path, transfer, DIALECTS["ids only"])
    interpolated = seen.own("rounds", cwnd_is_interpolated=True)
    assert sum(row["rtt_s"] > 0.045 for row in interpolated) > len(seen.own("rounds")) / 2
    assert seen.flow["rtt_median_s"] == pytest.approx(0.040, rel=0.01)


def window_at_each_round(seen, transfer, windows):
    """Pairs of the estimate, and the true window when the middle of the round's data was sent."""
    sent = sorted((p.sent, windows[p.seq // MSS]) for p in transfer.packets if p.length)
    for row in seen.own("rounds"):
        middle = (row["start_time_ns"] + row["end_time_ns"]) / 2e6 - EPOCH_S * 1000
        yield row, max((pair for pair in sent if pair[0] <= middle), default=sent[0])[1]


def test_a_window_that_rises_through_a_round_is_not_given_at_its_peak(tmp_path):
    # Behind a queue the ACKs come evenly, and slow start adds a segment for every second one.
    windows = [20 + segment // 3 for segment in range(900)]
    transfer = Transfer().stream(windows, gap=2)
    seen = Analysed(tmp_path, transfer)
    rounds = [row for row in seen.own("rounds") if row["phase"] == "slow_start"][2:-1]
    assert len(rounds) >= 3
    assert all(0.85 < row["cwnd_segments"] / row["flight_segments"] < 0.95 for row in rounds)


def test_a_rising_window_is_given_at_the_value_that_is_near_it_for_longest(tmp_path):
    # No other value is within a tenth of both 82 and 99.
    transfer = Transfer().flight(60)
    start = transfer.now
    for count, delay in ((82, 0), (17, 20)):
        transfer.now = start + delay
        for segment in range(transfer.next, transfer.next + count):
            transfer.emit(True, transfer.now, seq=segment * MSS, length=MSS)
        transfer.next += count
    transfer.emit(False, start + 20, ack=transfer.next * MSS)
    last = Analysed(tmp_path, transfer).own("rounds")[-1]
    assert (last["flight_segments"], last["cwnd_segments"]) == (99, 90)


def test_a_recovery_with_its_sack_blocks_cut_off_does_not_count_lost_segments_in_flight(tmp_path):
    lost = range(10, 58, 2)
    transfer = Transfer().flight(10).flight(50, lose=lost)
    for first in (0, 8, 16):
        transfer.flight(resend=lost[first : first + 8])
    # With no handshake, and with only the kind and the length of each SACK option.
    packets = transfer.flight(8).in_order()[3:]
    seen = Extracted(tmp_path, Dialect(timestamps=False).capture(packets, snaplen=44))
    rounds = seen.rows("rounds", phase="recovery")
    assert [row["cwnd_segments"] for row in rounds[1:]] == [8, 8]


def test_a_round_of_recovery_does_not_wait_for_a_lost_retransmission(tmp_path):
    transfer = Transfer().flight(10).flight(20, lose=[12]).flight(9, resend=[12], lose=[12])
    transfer.flight(9).flight(9, resend=[12]).flight(10)
    seen = Analysed(tmp_path, transfer, DIALECTS["ids only"])
    assert [row["sent_segments"] for row in seen.own("rounds", phase="recovery")] == [10, 9, 10]


def test_an_ecn_response_shows_the_window_behind_a_hidden_queue(tmp_path):
    # The path holds 20 segments. HyStart ends at 40, and the window then grows by 5% a round.
    windows = [min(10 + segment // 2, 37 + segment // 21) for segment in range(1100)]
    transfer = Transfer(place=1).stream(windows, gap=2)
    marked = 1000
    answer = next(n for n, window in enumerate(windows) if n - window >= marked)
    packets = [
        replace(p, flags=ACK | ECE) if marked * MSS < p.ack <= answer * MSS else p
        for p in transfer.in_order()
    ]
    packets = [replace(p, flags=ACK | CWR) if p.seq == answer * MSS else p for p in packets]
    seen = Analysed(tmp_path, packets, DIALECTS["ids only"])
    (reduction,) = seen.own("reductions")
    assert reduction["cwnd_before_segments"] == pytest.approx(windows[answer], abs=2)
    pairs = window_at_each_round(seen, transfer, windows)
    drawn = [(row, true) for row, true in pairs if row["cwnd_is_interpolated"]][2:]
    assert len(drawn) > 10
    assert all(row["cwnd_segments"] == pytest.approx(true, rel=0.1) for row, true in drawn)
    assert {row["phase"] for row, _ in drawn} == {"avoidance"}


@pytest.mark.parametrize(
    ("counts", "slow_rounds"),
    [([10, 20, 40, 42, 44, 30, 20, 30, 46, 48], 3), (range(10, 20), 0)],
    ids=["a dip after HyStart", "cached ssthresh"],
)
def test_avoidance_before_any_loss_is_not_slow_start(tmp_path, counts, slow_rounds):
    phases = [row["phase"] for row in Analysed(tmp_path, flights(counts)).own("rounds")]
    assert phases[:slow_rounds] == ["slow_start"] * slow_rounds
    assert "slow_start" not in phases[slow_rounds:]


def test_the_window_after_a_recovery_is_where_slow_start_ends(tmp_path):
    transfer = Transfer().flight(20).flight(40).flight(80, lose=[70]).flight(9, resend=[70])
    for count in (10, 20, 34, 40, 41, 42):
        transfer.flight(count)
    (reduction,) = Analysed(tmp_path, transfer).own("reductions")
    assert (reduction["cwnd_before_segments"], reduction["cwnd_after_segments"]) == (80, 40)


def test_a_flight_that_never_grows_is_a_lower_bound(tmp_path):
    transfer = Transfer()
    for _ in range(8):
        transfer.flight(5)
    assert {
        row["lower_bound_reason"] for row in Analysed(tmp_path, transfer).own("rounds")[1:]
    } == {"held_back"}


@everywhere
@pytest.mark.parametrize("dialect", ["modern", "ipv6", "bare"])
def test_the_path_is_found_with_no_handshake(tmp_path, vantage, dialect):
    transfer = Transfer(place=PLACES[vantage], rtt=80)
    for count in range(10, 24):
        transfer.flight(count)
    seen = Analysed(tmp_path, transfer.in_order()[23:], DIALECTS[dialect])
    assert (seen.flow["vantage"], seen.flow["mss"]) == (vantage, MSS)
    assert seen.flow["rtt_min_s"] == pytest.approx(0.080, rel=0.03)
    assert seen.health["no_handshake_connections"] == 1


def with_handshake_moved(transfer, syn_ms, syn_ack_ms):
    syn, syn_ack, *rest = transfer.in_order()
    moved = [replace(syn, time=syn.time + syn_ms), replace(syn_ack, time=syn_ack.time + syn_ack_ms)]
    return moved + rest


@pytest.mark.parametrize(
    ("vantage", "dialect", "moves"),
    [("sender", "modern", (39, 0)), ("sender", "bare", (39, 0)), ("receiver", "modern", (39, 39))],
)
def test_a_proxy_that_answers_the_handshake_does_not_set_the_rtt(tmp_path, vantage, dialect, moves):
    transfer = Transfer(place=PLACES[vantage]).stream([20] * 60, gap=1)
    seen = Analysed(tmp_path, with_handshake_moved(transfer, *moves), DIALECTS[dialect])
    assert seen.flow["rtt_min_s"] == pytest.approx(0.040, rel=0.01)


def test_acks_that_are_all_delayed_do_not_make_the_handshake_a_proxy_s(tmp_path):
    transfer = Transfer(rtt=1)
    for _ in range(20):
        transfer.flight(1, wait=50)
    packets = [replace(p, time=p.time + 40) if p.ack else p for p in transfer.in_order()]
    assert Analysed(tmp_path, packets).flow["rtt_min_s"] == pytest.approx(0.001, rel=0.03)


@pytest.mark.parametrize(
    ("counts", "window", "rtt_ms"),
    [([10, 20, 40], 60_000, 40), ([4] * 8, 1000, 4)],
    ids=["slow start", "full window"],
)
def test_a_slow_handshake_does_not_set_the_rtt(tmp_path, counts, window, rtt_ms):
    packets = with_handshake_moved(flights(counts, place=1, rtt=rtt_ms), -90, -90)
    packets[2:] = [replace(packet, window=window) for packet in packets[2:]]
    seen = Analysed(tmp_path, packets, DIALECTS["bare"])
    assert seen.flow["rtt_min_s"] == pytest.approx(rtt_ms / 1000, rel=0.15)


def test_a_window_that_reopens_times_the_path_with_no_handshake(tmp_path):
    transfer = Transfer(place=1).flight(6)
    closed = replace(transfer.in_order()[-1], window=0)
    transfer.emit(False, transfer.now + 180, ack=6 * MSS)
    packets = [closed if p.time == closed.time else p for p in transfer.flight(6, wait=200).packets]
    seen = Analysed(tmp_path, sorted(packets[3:], key=lambda p: p.time), DIALECTS["bare"])
    assert seen.flow["rtt_min_s"] == pytest.approx(0.040, rel=0.01)


def test_batches_of_a_link_are_not_its_rtt(tmp_path):
    packets = []
    for segment in range(200):
        time = 4 * (segment // 8) + 0.01 * (segment % 8)
        packets.append(Packet(time, True, seq=segment * MSS, length=MSS))
        packets.append(Packet(time + 0.005, False, ack=(segment + 1) * MSS, window=60_001))
    assert Analysed(tmp_path, packets, DIALECTS["bare"]).flow["rtt_min_s"] is None


@pytest.mark.parametrize("copy", [{}, {"ttl": 59}], ids=["mirrored", "forwarded"])
@in_every_dialect
def test_packets_recorded_twice_are_counted_once(tmp_path, copy, dialect):
    packets = one_loss().in_order()
    doubled = [one for p in packets for one in (p, replace(p, time=p.time + 0.003, **copy))]
    seen = Analysed(tmp_path, doubled, dialect)
    assert seen.counts == (1, 0, 0, 1, 0)
    assert seen.health["duplicate_packets"] == len(packets)
    assert seen.flow["data_packets"] == 2 * 73


@everywhere
def test_segments_that_only_the_capture_missed_are_no_loss(tmp_path, vantage):
    packets = [p for p in one_loss(vantage).in_order() if not (p.length and p.seq in (5000, 71000))]
    seen = Analysed(tmp_path, packets)
    assert (seen.counts, seen.flow["unique_bytes"]) == ((1, 0, 0, 1, 0), 72 * MSS)
    assert (seen.health["missed_segments"], len(seen.own("events", kind="capture_drop"))) == (2, 2)


def test_records_out_of_time_order_are_put_back(tmp_path):
    packets = one_loss("receiver").in_order()
    packets[30:60] = packets[30:60][::-1]
    seen = Analysed(tmp_path, packets)
    assert (seen.counts, seen.health["time_disorder_packets"]) == ((1, 0, 0, 1, 0), 29)


def test_a_clock_that_is_set_back_reorders_nothing(tmp_path):
    packets = [
        replace(p, time=p.time + 5000 * (n < 90)) for n, p in enumerate(one_loss().in_order())
    ]
    assert Analysed(tmp_path, packets).counts == (1, 0, 0, 1, 0)


@pytest.mark.parametrize("lag_ms", [0.3, 5, 60])
def test_a_direction_that_is_recorded_late_leaves_the_rtt_whole(tmp_path, lag_ms):
    late = [replace(p, time=p.time + lag_ms * p.from_sender) for p in one_loss("receiver").packets]
    seen = Analysed(tmp_path, sorted(late, key=lambda packet: packet.time))
    assert (seen.counts, seen.flow["missed_bytes"]) == ((1, 0, 0, 1, 0), 0)
    assert seen.flow["rtt_min_s"] == pytest.approx(0.040, rel=0.01)
    assert seen.health["direction_skew_s"] == pytest.approx(lag_ms / 1000, abs=2e-5)


@pytest.mark.parametrize("has_handshake", [True, False])
def test_offloaded_segments_are_counted_in_units_of_the_mss(tmp_path, has_handshake):
    def joined(packet):
        """Segments 0 to 29 in twos and threes."""
        size = {0: 2, 2: 3}.get(packet.seq // MSS % 5, 0) if packet.seq < 30 * MSS else 1
        return replace(packet, length=size * MSS) if size else None

    packets = [joined(p) if p.length and p.sent < 200 else p for p in one_loss().in_order()]
    seen = Analysed(tmp_path, [p for p in packets if p][0 if has_handshake else 3 :])
    assert (seen.counts, seen.flow["mss"], seen.health["offloaded_packets"]) == (
        (1, 0, 0, 1, 0),
        MSS,
        12,
    )
    assert (seen.flow["lost_segments"], seen.flow["sent_segments"]) == (1, 73)


@pytest.mark.parametrize(
    ("lengths", "unpushed"),
    [([50_783, 37_960] * 8 + [50_783], []), ([7 * 1460, 4 * 1460] * 8, [3])],
    ids=["the commonest is cut short", "one has no PSH"],
)
def test_the_mss_of_offloaded_packets_is_found_with_no_handshake(tmp_path, lengths, unpushed):
    packets = [
        Packet(n, True, seq=sum(lengths[:n]), length=length, flags=ACK | PSH * (n not in unpushed))
        for n, length in enumerate(lengths)
    ]
    assert Analysed(tmp_path, packets).flow["mss"] == 1460


def test_a_late_syn_and_a_second_syn_ack_stay_in_their_connection(tmp_path):
    packets = one_loss().in_order()
    syn, syn_ack = packets[:2]
    other_answer = replace(syn_ack, time=syn_ack.time - 1, seq=900_000, ip_id=7)
    packets[1:1] = [other_answer]
    packets[40:40] = [replace(syn, time=packets[40].time, ip_id=9)]
    seen = Analysed(tmp_path, packets)
    assert (seen.health["connections"], seen.health["repeated_syn_connections"]) == (1, 1)
    assert (seen.counts, seen.flow["unique_bytes"]) == ((1, 0, 0, 1, 0), 72 * MSS)
    assert seen.one("flows", dst_port=SENDER_PORT)["unique_bytes"] == 0


def test_a_new_syn_on_the_same_ports_is_a_new_connection(tmp_path):
    first = Dialect().capture(one_loss().in_order())
    later = [replace(p, time=p.time + 2000) for p in one_loss().in_order()]
    flows = Extracted(tmp_path, first + Dialect(isn=9000).capture(later)[24:]).rows(
        "flows", src_port=SENDER_PORT
    )
    assert [(flow["unique_bytes"], flow["retransmitted_segments"]) for flow in flows] == [
        (72 * MSS, 1)
    ] * 2
    assert flows[0]["connection_id"] != flows[1]["connection_id"]


def test_one_direction_still_gives_resends_rtt_and_rounds(tmp_path):
    seen = Analysed(tmp_path, [p for p in one_loss("middle").in_order() if p.from_sender])
    assert (seen.counts, seen.flow["vantage"]) == ((1, 0, None, None, 0), "unknown")
    assert seen.flow["rtt_min_s"] == pytest.approx(0.040, rel=0.01)
    assert {row["lower_bound_reason"] for row in seen.own("rounds")} == {"unobserved"}
    assert seen.health["one_direction_connections"] == 1


def test_a_direction_that_was_long_idle_is_analysed_when_it_sends(tmp_path):
    transfer = Transfer().flight(50).flight(50)
    for time in (400, 700):
        transfer.emit(False, time, ack=100 * MSS, length=300)
    transfer.emit(True, 740, seq=100 * MSS, ack=300)
    reply = Analysed(tmp_path, transfer).one("flows", dst_port=SENDER_PORT)
    assert (reply["unique_bytes"], reply["retransmitted_segments"], reply["timeout_episodes"]) == (
        300,
        1,
        1,
    )


@pytest.mark.parametrize("lag_ms", [1, 5])
@pytest.mark.parametrize("dialect", ["modern", "ids only"])
def test_acks_that_are_recorded_late_at_the_sender_change_nothing(tmp_path, lag_ms, dialect):
    late = [replace(p, time=p.time + lag_ms * (not p.from_sender)) for p in one_loss().packets]
    seen = Analysed(tmp_path, sorted(late, key=lambda packet: packet.time), DIALECTS[dialect])
    assert (seen.counts, seen.flow["vantage"]) == ((1, 0, 0, 1, 0), "sender")
    assert seen.flow["rtt_min_s"] == pytest.approx(0.040, rel=0.01)
    assert [row["cwnd_segments"] for row in seen.own("rounds")] == [10, 20, 10, 10, 11, 12]


@pytest.mark.parametrize("error_ms", [-1000, -(10**9), 3_600_000])
@pytest.mark.parametrize("index", [28, 58, 80])
def test_one_wrong_timestamp_changes_nothing_else(tmp_path, error_ms, index):
    packets = one_loss("receiver").in_order()
    packets[index] = replace(packets[index], time=packets[index].time + error_ms)
    seen = Analysed(tmp_path, packets)
    assert seen.counts == (1, 0, 0, 1, 0)
    assert seen.flow["transfer_time_s"] == pytest.approx(0.2472, rel=0.01)


def test_the_pauses_of_a_quiet_connection_are_not_its_rtt(tmp_path):
    transfer = Transfer()
    for n in range(1, 20):
        transfer.emit(True, 5000 * n, seq=100 * n, length=100)
        transfer.recent = 5000 * n
        transfer.emit(False, 5000 * n + 20, ack=100 * n + 100)
    flow = Analysed(tmp_path, transfer.in_order()[3:]).flow
    assert (flow["rtt_min_s"], flow["vantage"]) == (None, "unknown")


def test_one_stray_ack_invents_no_data(tmp_path):
    packets = one_loss().in_order()
    packets.insert(40, Packet(packets[40].time, False, ack=50_000_000))
    seen = Analysed(tmp_path, packets)
    assert (seen.counts, seen.flow["unique_bytes"]) == ((1, 0, 0, 1, 0), 72 * MSS)


def test_a_long_gap_in_the_capture_is_no_tail_loss(tmp_path):
    transfer = Transfer(place=1).flight(20).flight(40)
    gap_from, gap_to = 170, transfer.now
    transfer.emit(True, gap_to - 30, seq=60 * MSS, seen=False)
    transfer.emit(True, gap_to - 29, seq=60 * MSS, seen=False)
    packets = [p for p in transfer.flight(40).in_order() if not gap_from < p.time < gap_to]
    seen = Analysed(tmp_path, packets)
    assert (seen.counts, seen.health["missed_segments"]) == ((0, 0, 0, 0, 0), 40)
