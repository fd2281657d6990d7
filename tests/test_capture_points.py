"""Devices on the path and odd ways to capture change none of the findings.

The right values are the simulator's own counts of a transfer that random loss holds back.
"""

import random
import struct
from dataclasses import replace

import polars as pl
import pytest
from dialogues import CLIENT, SERVER, Dialogue
from dialogues import examined as examined_dialogues
from product import Extracted, call, flowfit, query
from recorded import by_time, lossy, offloaded, pcapng, translated
from traces import ACK, SYN

from flowfit.analysis import findings

BYTES = 2_000_000
either_end = pytest.mark.parametrize("end", ["sender", "receiver"])
DIALECTS = {"modern": {}, "bare": {"timestamps": False}}
either_dialect = pytest.mark.parametrize("dialect", DIALECTS.values(), ids=DIALECTS)


def saved(folder, frames):
    (folder / "capture.pcapng").write_bytes(pcapng(frames))
    return folder / "capture.pcapng"


def flows_of(folder, frames):
    flows = findings.examine_capture(saved(folder, frames)).tables["flows"]
    return flows.filter(pl.col("unique_bytes") > 0).sort("is_primary", descending=True).to_dicts()


def assert_is_true(flow, run, end="sender"):
    resent = run.truth["retransmitted_segments" if end == "sender" else "delivered_retransmissions"]
    assert resent > 5
    assert (flow["unique_bytes"], flow["root_cause"]) == (BYTES, "random_loss")
    assert flow["lost_segments"] == pytest.approx(resent, abs=1)
    assert flow["transfer_time_s"] == pytest.approx(run.truth["transfer_time_s"], rel=0.02)


def beyond(frames, change, **place):
    """Each frame again on the device's other side, which the sender's packets reach second."""
    return [change(f).later(40_000 if f.from_sender else -40_000, **place) for f in frames]


DEVICES = {
    "firewall": lambda frame: frame.shifted(1_234_567_890, 987_654_321),
    "firewall, the same shift both ways": lambda frame: frame.shifted(2**30, 2**30),
    "firewall, sender's numbers only": lambda frame: frame.shifted(-(2**29), 0),
    "firewall, receiver's numbers only": lambda frame: frame.shifted(0, 2**31 - 5),
    "NAT": translated,
    "NAT and firewall": lambda frame: translated(frame.shifted(1_234_567_890, 987_654_321)),
}


@either_dialect
@pytest.mark.parametrize(
    ("device", "end"),
    [*((each, "sender") for each in DEVICES), ("firewall", "receiver"), ("NAT", "receiver")],
)
def test_both_sides_of_a_device_are_two_views_of_one_transfer(tmp_path, device, end, dialect):
    """At the receiver, the second side's answers seem to come before what they answer."""
    run = lossy(end, **dialect)
    frames = by_time(run.frames, beyond(run.frames, DEVICES[device], interface=1))
    first, second = flows_of(tmp_path, frames)
    assert_is_true(first, run, end)
    assert_is_true(second, run, end)
    assert (first["is_primary"], second["is_primary"]) == (True, False)
    assert first["transfer_id"] == second["transfer_id"] == first["flow_id"]


@pytest.mark.parametrize("device", ["firewall", "NAT", "NAT and firewall"])
@pytest.mark.parametrize("start", [200, 202])
def test_both_sides_are_told_apart_with_no_handshake(tmp_path, device, start):
    frames = lossy().frames[start:]
    (alone,) = flows_of(tmp_path, frames)
    both = flows_of(tmp_path, by_time(frames, beyond(frames, DEVICES[device], interface=1)))
    assert [flow["is_primary"] for flow in both] == [True, False]
    assert [flow["unique_bytes"] for flow in both] == [alone["unique_bytes"]] * 2


def test_a_transparent_firewall_on_one_mirror_port_is_told_by_the_ip_ids(tmp_path):
    run = lossy()
    both = flows_of(tmp_path, by_time(run.frames, beyond(run.frames, DEVICES["firewall"])))
    assert [flow["unique_bytes"] for flow in both] == [BYTES] * 2


def test_a_firewall_s_second_side_may_be_recorded_from_later_on(tmp_path):
    run = lossy()
    late = beyond(run.frames[900:], DEVICES["firewall"], interface=1)
    first, second = flows_of(tmp_path, by_time(run.frames, late))
    assert_is_true(first, run)
    assert 0 < second["unique_bytes"] < BYTES


@pytest.mark.parametrize("at", [1000, 1024])
def test_a_long_gap_in_the_capture_does_not_start_another_connection(tmp_path, at):
    """Even though a load balancer gave the handshake another TTL."""
    frames = [frame.set(ttl=120) if frame.flags & SYN else frame for frame in lossy().frames]
    jumped = [frame.shifted(50_000_000, 0) for frame in frames[at:]]
    (flow,) = flows_of(tmp_path, frames[:at] + jumped)
    assert flow["unique_bytes"] == BYTES + 50_000_000


def test_two_like_transfers_are_not_taken_for_one(tmp_path):
    frames = lossy().frames
    other = [translated(f.shifted(2**29, 2**28).set(ip_id=f.ip_id + 999)) for f in frames]
    both = flows_of(tmp_path, by_time(frames, [f.later(10**5, interface=1) for f in other]))
    assert [flow["is_primary"] for flow in both] == [True, True]


def test_totals_count_both_sides_of_a_nat_once(tmp_path):
    frames = lossy().frames
    capture = saved(tmp_path, by_time(frames, beyond(frames, translated, interface=1)))
    said = " ".join(call("explain", capture).stdout.split())
    assert "1 TCP connection carried 2.00 MB" in said
    assert "It was captured at several points, and counts once." in said
    assert said.count("Root cause") == 1
    flowfit("analyze", capture, "-o", tmp_path / "results", "--no-report")
    for view in ("limit_totals", "host_pairs"):
        sql = f"select sum(unique_bytes)::bigint as bytes from {view}"
        assert query(tmp_path / "results", sql) == [{"bytes": BYTES}]


@either_end
@either_dialect
@pytest.mark.parametrize("shift", [-700_000_000, -3_000_000, 9_000_000, 2**31])
def test_sack_blocks_outside_the_stream_count_as_duplicate_acks(tmp_path, end, dialect, shift):
    run = lossy(end, **dialect)
    (flow,) = flows_of(tmp_path, [frame.with_sacks_moved(shift) for frame in run.frames])
    assert_is_true(flow, run, end)
    assert flow["fast_retransmit_episodes"] == pytest.approx(run.truth["fast_retransmits"], abs=2)
    assert flow["spurious_retransmissions"] == 0
    said = " ".join(call("explain", tmp_path / "capture.pcapng").stdout.split())
    assert "shifts the sequence numbers but not the SACK blocks" in said


def test_good_sack_blocks_raise_no_doubt(tmp_path):
    assert flows_of(tmp_path, lossy().frames)[0]["invalid_sack_acks"] == 0


@either_dialect
@pytest.mark.parametrize("has_ids", [True, False])
@pytest.mark.parametrize("whole_first", [True, False], ids=["split", "joined"])
def test_a_packet_seen_whole_and_in_pieces_is_no_retransmission(
    tmp_path, dialect, has_ids, whole_first
):
    run = lossy(**dialect)
    pieces = [frame if has_ids else frame.set(ip_id=0) for frame in run.frames]
    whole = offloaded(pieces)
    assert len(whole) < len(pieces) - 50
    first, second = (whole, pieces) if whole_first else (pieces, whole)
    second = [f.later(700_000 if f.from_sender else -9000, interface=1) for f in second]
    (flow,) = flows_of(tmp_path, by_time(first, second))
    assert_is_true(flow, run)
    assert flow["spurious_retransmissions"] == 0


def test_copies_are_known_however_long_they_were_queued(tmp_path):
    """The queue grows to several seconds, which is further than copies are searched for."""
    frames = lossy().frames
    start = frames[0].time_ns
    queued = [f.later(9000 + (f.time_ns - start), interface=1) for f in frames if f.length]
    (flow,) = flows_of(tmp_path, by_time(frames, queued))
    assert flow["retransmitted_segments"] == lossy().truth["retransmitted_segments"]


def test_a_retransmission_on_another_route_is_no_copy(tmp_path):
    run, seen, frames = lossy(), set(), []
    for frame in offloaded(run.frames):
        is_resent = frame.length and frame.seq in seen
        frames.append(frame.set(ttl=frame.ttl - 1) if is_resent else frame)
        seen.update(range(frame.seq, frame.seq + frame.length, 1448))
    assert_is_true(flows_of(tmp_path, frames)[0], run)


def in_blocks(frames, size):
    """As from two interfaces, each of which is written in batches."""
    blocks = (frames[at : at + size] for at in range(0, len(frames), size))
    return [frame for block in blocks for frame in sorted(block, key=lambda f: f.from_sender)]


DISORDERS = {
    "data, then ACKs": lambda frames: sorted(frames, key=lambda frame: not frame.from_sender),
    "ACKs, then data": lambda frames: sorted(frames, key=lambda frame: frame.from_sender),
    "second half first": lambda frames: frames[1100:] + frames[:1100],
    "in batches": lambda frames: in_blocks(frames, 1500),
    "backwards": lambda frames: frames[::-1],
    "shuffled": lambda frames: random.Random(1).sample(frames, len(frames)),
}


@either_end
@pytest.mark.parametrize("disorder", DISORDERS)
def test_a_file_far_out_of_time_order_is_sorted(tmp_path, disorder, end):
    run = lossy(end)
    (flow,) = flows_of(tmp_path, DISORDERS[disorder](run.frames))
    assert_is_true(flow, run, end)


def test_the_report_draws_the_stream_of_a_sorted_file_and_one_side_of_a_firewall(tmp_path):
    frames = lossy().frames
    both = by_time(frames, beyond(frames, DEVICES["firewall"], interface=1))
    capture = saved(tmp_path, DISORDERS["second half first"](both))
    flowfit("analyze", capture, "-o", tmp_path / "results")
    drawn = """select kind, min(offset_bytes) as low, max(offset_bytes + if(kind = 'data',
        length_bytes, 0)) as high from segments where kind != 'sack' group by kind order by kind"""
    acks, data = query(tmp_path / "results", drawn)
    assert (data["low"], data["high"], acks["low"]) == (0, BYTES, 0)
    assert acks["high"] == pytest.approx(BYTES, abs=1)


def test_a_sorted_file_keeps_its_frame_numbers(tmp_path):
    frames = DISORDERS["second half first"](lossy().frames)
    seen = Extracted(tmp_path, pcapng(frames))
    assert seen.one("captures")["sorted_by_time"]
    packets = {row["frame"]: (row["time_ns"], row["seq"]) for row in seen.rows("packets")}
    assert packets == {at: (f.time_ns, f.seq) for at, f in enumerate(frames, 1)}
    assert all(packets[row["frame"]][0] == row["time_ns"] for row in seen.rows("losses"))


@pytest.mark.parametrize("at", range(1000, 1006))
def test_a_clock_that_is_set_back_is_not_taken_for_disorder(tmp_path, at):
    run = lossy()
    frames = run.frames[:at] + [frame.later(-(10**9)) for frame in run.frames[at:]]
    seen = Extracted(tmp_path, pcapng(frames))
    assert seen.one("captures")["sorted_by_time"] is None
    flow = seen.one("flows", dst_port=5001)
    assert flow["retransmitted_segments"] == run.truth["retransmitted_segments"]
    assert flow["transfer_time_s"] == pytest.approx(run.truth["transfer_time_s"], rel=0.02)


@pytest.mark.parametrize("disorder", ["data, then ACKs", "ACKs, then data"])
def test_a_pipe_that_is_out_of_order_gives_no_times(tmp_path, disorder):
    frames = DISORDERS[disorder](lossy().frames)
    with saved(tmp_path, frames).open("rb") as pipe:
        flowfit("extract", "-", "-o", tmp_path / "tables", stdin=pipe)
    flows = pl.read_parquet(tmp_path / "tables/flows.parquet")
    assert flows.select("obstacle", "goodput_bps").unique().rows() == [("out_of_order", None)]


@pytest.mark.parametrize("kept", [96, 128, 256])
@either_dialect
def test_lengths_that_a_cut_windows_trace_lacks_are_inferred(tmp_path, kept, dialect):
    run = lossy(**dialect)
    whole = offloaded(run.frames)

    def cut(frame):
        frame = frame.set(ip_length=0) if frame.length > 1460 else frame
        return replace(
            frame, data=frame.data.ljust(frame.wire, b"\0")[:kept], wire=min(kept, frame.wire)
        )

    (flow,) = flows_of(tmp_path, list(map(cut, whole)))
    assert_is_true(flow, run)
    assert flow["inferred_length_packets"] == sum(frame.length > 1460 for frame in whole)
    assert flow["missed_bytes"] == 0


def with_ace(frames, count_at):
    """Accurate ECN's counter is in three flags. The sender's stays at its first value."""
    counts = (5 if frame.from_sender else count_at(at) for at, frame in enumerate(frames))
    return [f.set(flags=f.flags & ~0x1C0 | n % 8 << 6) for f, n in zip(frames, counts, strict=True)]


@pytest.mark.parametrize("first", range(8))
@pytest.mark.parametrize("marks", [0, 3])
def test_accurate_ecn_is_known_with_no_handshake(tmp_path, first, marks):
    frames = with_ace(lossy().frames[200:], lambda at: first + min(marks, at // 400))
    assert flows_of(tmp_path, frames)[0]["ecn_echoes"] == marks


def test_data_alone_gives_its_retransmissions_and_no_guess(tmp_path):
    run = lossy()
    (flow,) = flows_of(tmp_path, [frame for frame in run.frames if frame.from_sender])
    assert flow["retransmitted_segments"] == run.truth["retransmitted_segments"]
    assert (flow["limited_by"], flow["root_cause"]) == ("unknown", "unknown")


def test_acks_alone_show_how_much_was_not_captured(tmp_path):
    capture = saved(tmp_path, [frame for frame in lossy().frames if not frame.from_sender])
    said = " ".join(call("explain", capture).stdout.split())
    assert "ACKs show 2.00 MB of data in a direction that was not captured" in said
    assert "carried no data in the captured direction." in said


def test_blocks_with_no_timestamps_give_counts_and_no_times(tmp_path):
    frames = [replace(frame, time_ns=None) for frame in lossy().frames]
    (flow,) = flows_of(tmp_path, frames)
    assert (flow["unique_bytes"], flow["obstacle"]) == (BYTES, "no_timestamps")
    assert (flow["goodput_bps"], flow["rtt_min_s"], flow["limited_by"]) == (None, None, "unknown")
    assert flow["retransmitted_segments"] == lossy().truth["retransmitted_segments"]
    said = " ".join(call("explain", tmp_path / "capture.pcapng").stdout.split())
    assert "The capture has no timestamps, so no rate or wait can be measured." in said


def test_a_few_blocks_with_no_timestamps_do_not_start_the_capture_in_1970(tmp_path):
    run = lossy()
    frames = [replace(f, time_ns=None) if at % 200 == 0 else f for at, f in enumerate(run.frames)]
    assert_is_true(flows_of(tmp_path, frames)[0], run)
    capture = Extracted(tmp_path, pcapng(frames)).one("captures")
    assert capture["first_time_ns"] == frames[1].time_ns
    assert capture["untimed_packets"] == len(frames[::200])


def test_a_pause_after_a_full_unmarked_segment_is_the_sender_s(tmp_path):
    dialogue = Dialogue().open().write(CLIENT, 8000).write(CLIENT, 8000, after=900_000)
    dialogue.packets = [replace(p, flags=ACK) if p.length else p for p in dialogue.packets]
    assert (
        examined_dialogues(tmp_path, dialogue)["flows"].sort("unique_bytes")["limited_by"][-1]
        == "application"
    )


def test_a_syn_proxy_s_closed_window_is_a_part_of_the_handshake(tmp_path):
    """It answers at once, and opens the window when the server has answered it."""
    dialogue = Dialogue(rtt=1).syn().send(SERVER, 0.5, seq=-1, flags=SYN | ACK, window=0)
    dialogue.emit(CLIENT, dialogue.now + 0.005).send(SERVER, 80)
    dialogue.rtt = 80
    dialogue.now -= 0.5
    dialogue.write(CLIENT, 300, acked_after=None).write(SERVER, 30_000).close()
    tables = examined_dialogues(tmp_path, dialogue)
    spent = dict(tables["time_spent"].select("cause", "duration_s").rows())
    assert not {"slow_reader", "client_time", "server_time"} & {
        c for c, s in spent.items() if s > 0.005
    }
    assert tables["flows"]["rtt_min_s"][0] == pytest.approx(0.08, rel=0.05)


@pytest.mark.parametrize("place", [0, 1], ids=["at the client", "at the server"])
def test_a_proxy_s_handshake_is_told_by_its_ttl_in_a_short_connection(tmp_path, place):
    dialogue = Dialogue(rtt=1, place=place).open()
    dialogue.packets = [replace(packet, ttl=255) for packet in dialogue.packets]
    dialogue.rtt = 80
    dialogue.write(CLIENT, 300).write(SERVER, 3000).write(CLIENT, 300).write(SERVER, 3000).close()
    flows = examined_dialogues(tmp_path, dialogue)["flows"]
    assert flows["rtt_min_s"][0] == pytest.approx(0.08, rel=0.05)
    assert flows["root_cause"][0] == "round_trips"


def as_subflow(frames, others_bytes):
    """With Multipath TCP's mapping on the data. `others_bytes` come after each 100 kB of it."""
    first = frames[0].seq

    def mapped(frame):
        number = (frame.seq - first) % 2**32
        whole = 77 + number + number // 100_000 * others_bytes
        option = struct.pack("!BBBBIIHxx", 30, 14, 0x20, 4, whole, number, frame.length)
        data = frame.data[: frame.header] + option
        longer = replace(frame, data=data, wire=frame.wire + 16)
        return longer.set(flags=frame.flags + (4 << 12), ip_length=frame.ip_length + 16)

    return [mapped(frame) if frame.length else frame for frame in frames]


@pytest.mark.parametrize(
    ("flow", "others_bytes", "expected"),
    [
        ({"send_buffer_bytes": 30_000, "p": 0}, 0, ("alone", "send_buffer")),
        ({"send_buffer_bytes": 30_000, "p": 0}, 50_000, ("shared", "unknown")),
        ({}, 50_000, ("shared", "random_loss")),
    ],
)
def test_a_subflow_is_not_blamed_for_what_its_siblings_may_do(
    tmp_path, flow, others_bytes, expected
):
    (seen,) = flows_of(tmp_path, as_subflow(lossy(**flow).frames, others_bytes))
    assert (seen["multipath"], seen["root_cause"]) == expected
    said = " ".join(call("explain", tmp_path / "capture.pcapng").stdout.split())
    rounds = findings.examine_capture(tmp_path / "capture.pcapng").tables["rounds"]
    assert ("application" in rounds["lower_bound_reason"]) == (not others_bytes)
    assert ("several subflows of Multipath TCP" in said) == bool(others_bytes)
