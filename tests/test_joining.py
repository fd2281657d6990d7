"""Captures of one transfer from several points, against the simulator's record of each packet."""

import json
import random
import zlib
from dataclasses import replace

import polars as pl
import pytest
from polars import col
from product import call, flowfit, query
from recorded import by_time, lossy, offloaded, pcapng, translated
from simulated import link, recorded
from three_points import by_another_clock

from flowfit.analysis.findings import examine_capture

MIDDLE = {"capture": {}}
PAYLOAD = 1448 / 1500


def scenario(first=(), second=(), back=(), duration_s=10, **flow):
    """Two legs of 10 ms and 20 ms. The sender's own link is on the first.

    What is `back` lies on the ACKs' last leg."""
    return {
        "duration_s": duration_s,
        "forward": [*first, link(None, 0.01), MIDDLE, *second, link(None, 0.02)],
        "reverse": [link(None, 0.02), MIDDLE, *back, link(None, 0.01)],
        "flows": [{"profile": "kernel", "tcp": "cubic", "access_rate_bps": 1e8} | flow],
    }


class Joined:
    def __init__(self, *captures):
        self.tables = examine_capture(captures).tables
        flows = self.tables["flows"]
        self.names = {
            each: name.split("/")[-1].split(".")[0]
            for each, name in flows.select("flow_id", "capture").rows()
        }
        self.views = flows.filter(col("unique_bytes") > 0).sort("path_position").to_dicts()
        self.primary = next(view for view in self.views if view["is_primary"])

    def ends(self, row):
        return tuple(self.names.get(row[f"{end}stream_flow_id"]) for end in ("up", "down"))

    def rows(self, table, *ends):
        return [row for row in self.tables[table].to_dicts() if self.ends(row) == ends]

    def leg(self, *ends):
        (row,) = self.rows("legs", *ends)
        return row

    def elements(self, *ends):
        return {row["kind"]: row for row in self.rows("leg_elements", *ends)}

    @property
    def root(self):
        own = self.tables["time_spent"].filter(
            "is_root_cause", connection_id=self.primary["connection_id"]
        )
        return own["cause"].item(), *self.ends(own.row(0, named=True))

    def fit(self, model, parameter):
        own = self.tables["fits"].filter(
            flow_id=self.primary["flow_id"], model=model, parameter=parameter
        )
        return own["choice"].item() or own["estimate"].item()


def simulated(folder, path, *points):
    recorded(folder, path)
    return Joined(*(folder / f"{name}.pcap" for name in points or ("receiver", "sender", "middle")))


def of_frames(folder, **points):
    for name, frames in points.items():
        (folder / f"{name}.pcapng").write_bytes(pcapng(frames))
    return Joined(*(folder / f"{name}.pcapng" for name in points))


def truly_lost(run):
    return run.truth["retransmitted_segments"]


def without_ids(frames):
    return [frame.set(ip_id=0) for frame in frames]


CHANGES = {
    "nothing": (lambda frame: frame, None),
    "NAT": (translated, "addresses,ports"),
    "firewall": (lambda frame: frame.shifted(1_234_567_890, 987_654_321), "sequence_numbers"),
    "both": (lambda f: translated(f.shifted(2**31, 77)), "addresses,ports,sequence_numbers"),
    "hours ahead": (lambda frame: frame.later(5 * 3600 * 10**9), None),
    "new IP ids": (lambda frame: frame.set(ip_id=zlib.crc32(frame.data)), "ip_ids"),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("dialect", [{}, {"timestamps": False}], ids=["modern", "bare"])
def test_a_transfer_is_found_whatever_the_path_rewrites(tmp_path, change, dialect):
    sent, (rewrite, names) = lossy(**dialect), CHANGES[change]
    far = list(map(rewrite, lossy("receiver", **dialect).frames))
    both = of_frames(tmp_path, far=far, near=sent.frames)
    leg = both.leg("near", "far")
    assert (leg["lost_segments"], leg["reordered_segments"]) == (truly_lost(sent), 0)
    assert (leg["rewritten"], leg["downstream_missed_segments"]) == (names, 0)
    assert leg["delay_min_s"] == pytest.approx(0.02, abs=1e-4)
    assert [(view["is_primary"], view["transfer_id"]) for view in both.views] == [
        (True, both.views[0]["flow_id"]),
        (False, both.views[0]["flow_id"]),
    ]
    assert both.root == ("random_loss", "near", "far")


def test_each_lost_packet_has_its_frame_in_the_upstream_file(tmp_path):
    near, far = (lossy(end, tso=False, gro=False).frames for end in ("sender", "receiver"))
    arrived = {frame.ip_id for frame in far if frame.from_sender}
    missing = [n for n, frame in enumerate(near, 1) if frame.length and frame.ip_id not in arrived]
    rows = of_frames(tmp_path, near=near, far=far).rows("leg_losses", "near", "far")
    assert [row["frame"] for row in rows] == missing != []


@pytest.mark.parametrize("offloads", ["near", "far"])
def test_offload_at_one_point_changes_no_count(tmp_path, offloads):
    plain = {"tso": False, "gro": False}
    points = {"near": lossy(**plain).frames, "far": lossy("receiver", **plain).frames}
    merged = offloaded(points[offloads])
    assert len(merged) < len(points[offloads])
    leg = of_frames(tmp_path, **points | {offloads: merged}).leg("near", "far")
    assert (leg["lost_segments"], leg["reordered_segments"]) == (truly_lost(lossy(**plain)), 0)


@pytest.mark.parametrize("point", ["near", "far"])
def test_a_packet_that_a_capture_missed_is_not_lost(tmp_path, point):
    plain = {"tso": False, "gro": False}
    points = {"near": lossy(**plain).frames, "far": lossy("receiver", **plain).frames}
    sends = [frame.seq for frame in points["near"] if frame.length]
    missed = {seq for seq in sends[20:-20:50] if sends.count(seq) == 1}
    kept = [frame for frame in points[point] if not (frame.length and frame.seq in missed)]
    leg = of_frames(tmp_path, **points | {point: kept}).leg("near", "far")
    counts = {"near": leg["upstream_missed_segments"], "far": leg["downstream_missed_segments"]}
    assert counts == {"near": 0, "far": 0} | {point: len(missed)}
    assert leg["lost_segments"] == truly_lost(lossy(**plain))


def test_captures_that_overlap_in_part_are_compared_where_they_do(tmp_path):
    near, far = (lossy(end, tso=False, gro=False).frames for end in ("sender", "receiver"))
    near, far = near[: 2 * len(near) // 3], far[len(far) // 3 :]
    arrived = {frame.ip_id for frame in far if frame.from_sender}
    both = [f for f in near if f.length and f.ip_id >= min(arrived)]
    leg = of_frames(tmp_path, near=near, far=far).leg("near", "far")
    assert leg["sent_segments"] == pytest.approx(len(both), abs=1)
    assert leg["lost_segments"] == pytest.approx(sum(f.ip_id not in arrived for f in both), abs=1)


def test_a_mirror_port_s_copies_hide_no_loss_and_are_no_duplicates(tmp_path):
    near, far = lossy().frames, lossy("receiver").frames
    twice = {
        name: by_time(frames, [frame.later(3000) for frame in frames])
        for name, frames in {"near": near, "far": far}.items()
    }
    leg = of_frames(tmp_path, **twice).leg("near", "far")
    assert (leg["lost_segments"], leg["duplicated_segments"]) == (truly_lost(lossy()), None)


def test_duplicates_are_counted(tmp_path):
    far = lossy("receiver", gro=False).frames
    again = [frame.later(50_000) for frame in far[100::100] if frame.length]
    leg = of_frames(tmp_path, near=lossy(gro=False).frames, far=by_time(far, again)).leg(
        "near", "far"
    )
    assert leg["duplicated_segments"] == len(again) > 5


def test_a_clock_s_offset_and_drift_are_found(tmp_path):
    far = lossy("receiver").frames
    moved = [f.later(-7 * 10**9 + (f.time_ns - far[0].time_ns) // 20_000) for f in far]
    leg = of_frames(tmp_path, near=lossy().frames, far=moved).leg("near", "far")
    assert leg["clock_offset_s"] == pytest.approx(-7, abs=1e-4)
    assert leg["clock_drift_ppm"] == pytest.approx(50, abs=1)


def test_a_clock_that_is_set_gives_no_delays_but_the_least(tmp_path):
    far = lossy("receiver").frames
    stepped = far[:900] + [frame.later(300_000_000) for frame in far[900:]]
    leg = of_frames(tmp_path, near=lossy().frames, far=stepped).leg("near", "far")
    assert (leg["clock_offset_s"], leg["delay_median_s"]) == (None, None)
    assert leg["delay_min_s"] == pytest.approx(0.02, abs=1e-3)
    assert leg["lost_segments"] == truly_lost(lossy())


def test_two_interfaces_in_one_file_are_two_points(tmp_path):
    far = [replace(frame, interface=1) for frame in lossy("receiver").frames]
    both = of_frames(tmp_path, router=by_time(lossy().frames, far))
    assert [(view["interface"], view["is_primary"]) for view in both.views] == [
        (0, True),
        (1, False),
    ]
    assert both.tables["legs"]["lost_segments"].sum() == truly_lost(lossy())
    said = " ".join(call("explain", tmp_path / "router.pcapng").stdout.split())
    assert "between router.pcapng (interface 0) and router.pcapng (interface 1)" in said


def test_two_interfaces_may_be_written_in_turns_as_by_dumpcap(tmp_path):
    far = [replace(frame, interface=1) for frame in lossy("receiver").frames]
    in_turns = sorted(
        [*lossy().frames, *far], key=lambda f: (f.time_ns // 250_000_000, -f.interface)
    )
    assert of_frames(tmp_path, router=in_turns).tables["legs"]["lost_segments"].sum() == truly_lost(
        lossy()
    )


def test_a_copy_of_a_capture_counts_once_and_is_no_point_on_the_path(tmp_path):
    near, far = lossy().frames, lossy("receiver").frames
    all_four = of_frames(tmp_path, a_part=near[300:900], far=far, near=near, same=near)
    assert [
        all_four.ends(leg)
        for leg in all_four.tables["legs"].filter(col("sent_segments") > 0).to_dicts()
    ] == [("near", "far")]
    assert len({view["transfer_id"] for view in all_four.views}) == 1
    assert sum(view["is_primary"] for view in all_four.views) == 1


def test_transfers_that_only_look_alike_are_not_joined(tmp_path):
    """One seed gives them the same addresses, ports and numbers."""
    both = of_frames(tmp_path, one=lossy().frames, other=lossy("receiver", p=0.04).frames)
    assert [view["is_primary"] for view in both.views] == [True, True]
    said = call("explain", *tmp_path.glob("*.pcapng")).stdout
    assert "No connection is in more than one of these captures." in said


def test_the_files_of_a_ring_are_not_taken_for_two_points(tmp_path):
    frames = without_ids(lossy(timestamps=False).frames)
    cuts = [
        at for at in range(1, len(frames)) if frames[at].data[38:46] == frames[at - 1].data[38:46]
    ]
    pieces = of_frames(tmp_path, first=frames[: cuts[5]], second=frames[cuts[5] :])
    assert pieces.tables["legs"].is_empty()


FAULTS = {
    "random_loss": [{"loss": {"p": 0.01}}],
    "policer": [{"policer": {"rate_bps": 5e6, "burst_bytes": 200_000}}],
    "link_full": [link(5e6, 0, queue_packets=60)],
    "outage": [link(2e7, 0), {"outage": {"start_s": 1, "length_s": 7}}],
}


@pytest.mark.parametrize("cause", FAULTS)
@pytest.mark.parametrize("leg", [0, 1])
def test_a_fault_is_put_on_its_leg_whatever_the_clocks(tmp_path, cause, leg):
    recorded(tmp_path, scenario(*[[]] * leg, FAULTS[cause]))
    for name in ("middle.pcap", "receiver.pcap"):
        moved = by_another_clock((tmp_path / name).read_bytes(), random.Random(name))
        (tmp_path / name).write_bytes(moved)
    points = ("sender", "middle", "receiver")
    assert Joined(*tmp_path.glob("*.pcap")).root == (cause, *points[leg : leg + 2])


def test_a_fault_beyond_the_last_point_or_before_the_first_is_said_to_lie_there(tmp_path):
    late = simulated(tmp_path, scenario([], FAULTS["random_loss"]), "sender", "middle")
    assert late.root == ("random_loss", "middle", None)
    assert (
        "between middle.pcap and the receiver"
        in call("explain", tmp_path / "sender.pcap", tmp_path / "middle.pcap").stdout
    )
    early = simulated(tmp_path, scenario(FAULTS["random_loss"]), "middle", "receiver")
    assert early.root == ("random_loss", None, "middle")


def test_loss_just_beyond_a_point_at_the_receiver_is_not_called_reordering(tmp_path):
    path = scenario([link(2e7, 0)]) | {"reverse": [MIDDLE, link(None, 0.01)]}
    path["forward"][-1:] = FAULTS["random_loss"]
    both = simulated(tmp_path, path, "sender", "middle")
    assert both.root == ("random_loss", "middle", None)


def test_a_path_that_hangs_has_its_losses_although_the_far_capture_ends_there(tmp_path):
    both = simulated(tmp_path, scenario([], [{"mtu": {"packet_bytes": 1400, "icmp": False}}]))
    assert both.root == ("mtu_black_hole", "middle", "receiver")


def test_a_lost_syn_makes_the_client_s_view_the_primary_one(tmp_path):
    lost = {"loss": {"kind": "first", "count": 3, "packets": "syns"}}
    # Nothing tells its SYNs apart.
    bare = {"opened_by": "receiver", "size_bytes": 20_000, "ipv6": True, "timestamps": False}
    both = simulated(tmp_path, scenario(back=[lost], duration_s=20, **bare))
    assert both.leg("middle", "sender")["lost_syns"] == 3
    assert both.root == ("handshake", "middle", "sender")


@pytest.mark.parametrize(
    ("element", "expected"),
    [
        (link(8e6, 0, queue_packets=30), {"link": {"ip_rate_bps": 8e6, "buffer_segments": 30}}),
        (
            {"shaper": {"rate_bps": 8e6, "burst_bytes": 60_000, "queue_packets": 50}},
            {"shaper": {"rate_bps": 8e6 * PAYLOAD, "burst_bytes": 60_000 * PAYLOAD}},
        ),
        (
            {"policer": {"rate_bps": 8e6, "burst_bytes": 100_000}},
            {"policer": {"ip_rate_bps": 8e6, "burst_bytes": 100_000 * PAYLOAD, "loss_share": 1}},
        ),
        ({"mix": {"mean_delay_s": 0.004}}, {"stop_and_go": {"delay_s": 0.004}}),
        ({"mix": {"kind": "timed", "interval_s": 0.007}}, {"timed": {"delay_s": 0.007}}),
        ({"batch": {"interval_s": 0.007}}, {"batching": {"delay_s": 0.007}}),
        ({"detour": {"p": 0.02, "delay_s": 0.01}}, {"reordering": {}}),
        ({"loss": {"p": 0.03}}, {}),
    ],
    ids=lambda value: next(iter(value), "none"),
)
def test_an_element_is_measured_from_its_input_and_output(tmp_path, element, expected):
    both = simulated(tmp_path, scenario([], [element], duration_s=20, receive_window_bytes=400_000))
    found = both.elements("middle", "receiver")
    assert (set(found), set(both.elements("sender", "middle"))) == (set(expected), {"link"})
    for kind, values in expected.items():
        assert {name: found[kind][name] for name in values} == pytest.approx(values, rel=0.03)


@pytest.mark.parametrize("policer_first", [True, False])
def test_a_policer_beside_a_link_is_measured_with_nothing_to_tell_retransmissions_by(
    tmp_path, policer_first
):
    policer = {"policer": {"rate_bps": 4e5, "burst_bytes": 16_000}}
    elements = [link(3.8e6, 0, queue_packets=50), policer][:: 1 - 2 * policer_first]
    bare = {"ipv6": True, "timestamps": False, "sack": False, "size_bytes": 300_000}
    both = simulated(tmp_path, scenario([], elements, duration_s=60, **bare))
    found = both.elements("middle", "receiver")["policer"]
    assert found["rate_low_bps"] <= 4e5 * 1440 / 1500 <= found["rate_high_bps"]
    assert both.leg("middle", "receiver")["reordered_segments"] == 0


def test_outages_that_recur_are_no_policer(tmp_path):
    outage = {"outage": {"start_s": 1, "length_s": 0.4, "every_s": 1.3}}
    both = simulated(tmp_path, scenario([link(5e6, 0), outage], duration_s=30))
    assert "policer" not in both.elements("sender", "middle")


def test_flows_that_share_a_link_are_measured_together(tmp_path):
    both = simulated(tmp_path, scenario([link(2e7, 0, queue_packets=80)], count=4, parallel=True))
    links = both.rows("leg_elements", "sender", "middle")
    assert [(row["kind"], row["flows"]) for row in links] == [("link", 4)] * 4
    assert links[0]["ip_rate_bps"] == pytest.approx(2e7, rel=0.01)


def test_a_link_that_others_share_gets_no_rate(tmp_path):
    path = scenario([link(2e7, 0, queue_packets=80)], duration_s=20)
    path["flows"] += [{"profile": "kernel", "count": 3, "captured": False}]
    found = simulated(tmp_path, path).elements("sender", "middle")
    assert set(found) == {"queue"}
    assert found["queue"]["delay_s"] == pytest.approx(80 * 1500 * 8 / 2e7, rel=0.1)


def test_marks_are_counted_on_the_leg_that_made_them(tmp_path):
    both = simulated(tmp_path, scenario([link(1e7, 0, codel={})], ecn=True, gro=False))
    marks = [
        both.leg(*ends)["ecn_marked_segments"]
        for ends in (("sender", "middle"), ("middle", "receiver"))
    ]
    assert marks == [both.views[-1]["ecn_marked_packets"], 0] != [0, 0]


@pytest.mark.parametrize("scheme", ["tcr", "postack"])
def test_a_gateway_that_shapes_by_acks_is_measured(tmp_path, scheme):
    gateway = {"gateway": {"rate_bps": 4e6, "scheme": scheme}}
    both = simulated(tmp_path, scenario([gateway], duration_s=20), "sender", "receiver")
    if scheme == "tcr":
        assert both.fit("shaping", "scheme") == "tcr"
        assert both.fit("shaping", "clamp_bytes") == pytest.approx(4e6 * 0.06 / 8, rel=0.15)
    else:
        assert both.root == ("link_full", "sender", "receiver")
        assert both.fit("shaping", "ack_rate_bps") == pytest.approx(4e6 * PAYLOAD, rel=0.05)


def test_a_window_that_was_lowered_on_the_way_is_not_blamed_on_the_receiver(tmp_path):
    small = {"p": 0, "receive_window_bytes": 30_000, "window_autotuning": False}
    near, far = (lossy(end, **small).frames for end in ("sender", "receiver"))
    assert of_frames(tmp_path, near=near, far=far).root == ("receive_buffer", None, None)
    offered = [f if f.from_sender else f.set(window=2 * f.window) for f in far]
    assert of_frames(tmp_path, near=near, far=offered).root == ("rewritten_window", "far", "near")


def test_an_option_that_a_firewall_strips_is_named(tmp_path):
    both = simulated(tmp_path, scenario([{"firewall": {"strip": ["window_scale", "sack"]}}]))
    assert both.leg("sender", "middle")["rewritten"] == "window_scale,sack"
    assert both.root == ("no_window_scaling", "sender", "middle")


def test_the_measured_loss_and_mix_replace_what_the_sender_infers(tmp_path):
    faults = [link(1e7, 0), {"loss": {"p": 0.01}}, {"mix": {"kind": "timed", "interval_s": 0.01}}]
    both = simulated(
        tmp_path, scenario(faults, duration_s=60, tcp="bbr", size_bytes=10**7), "sender", "receiver"
    )
    truth = json.loads((tmp_path / "truth.json").read_text())
    dropped = sum(each["dropped_packets"] or 0 for each in truth["elements"])
    assert [view["lost_segments"] for view in both.views] == pytest.approx([dropped] * 2, abs=1)
    assert (both.fit("mix", "kind"), both.fit("loss", "kind")) == ("timed", "bernoulli")
    assert both.fit("mix", "interval_s") == pytest.approx(0.01, rel=0.01)
    assert both.primary["reorder_ratio"] == 0 < both.primary["path_reorder_ratio"]


def test_a_run_takes_in_a_second_capture_and_lets_it_go_again(tmp_path):
    recorded(tmp_path / "run", scenario([{"mix": {}}], FAULTS["random_loss"]))
    (inputs := tmp_path / "in").mkdir()
    (tmp_path / "sheet.csv").write_text("capture,site\nin,home\n")
    (tmp_path / "config.yaml").write_text("{inputs: in, samples: sheet.csv}")
    results = tmp_path / "results"

    def run(*targets):
        flowfit("run", "--config", "config.yaml", *targets, cwd=tmp_path)
        (totals,) = query(
            results, "select sum(flows)::int n, sum(unique_bytes)::int b from limit_totals"
        )
        groups = query(results, "select metric, flows, median from groups")
        places = query(results, "from time_spent where upstream_flow_id is not null")
        return totals, {row["metric"]: row for row in groups}, places

    (tmp_path / "run/sender.pcap").rename(inputs / "sender.pcap")
    alone = totals, groups, places = run("flowfit.duckdb")
    assert (totals["n"], "reorder_ratio" in groups, places) == (1, False, [])
    (extracted,) = results.glob("intermediate/captures/*/flows.parquet")
    made_ns = extracted.stat().st_mtime_ns

    (tmp_path / "run/receiver.pcap").rename(inputs / "receiver.pcap")
    both, groups, places = run()
    assert (both, groups["goodput_bps"]["flows"], bool(places)) == (totals, 1, True)
    assert groups["reorder_ratio"]["median"] > 0.1
    assert extracted.stat().st_mtime_ns == made_ns
    assert "between sender.pcap and receiver.pcap" in (results / "report.html").read_text()
    drawn = pl.read_csv(results / "figures/flow-1-delays.csv").filter(series="lost")
    assert drawn["frame"].cast(int).to_list() == [
        row["frame"] for row in query(results, "from leg_losses where kind = 'data' order by frame")
    ]
    assert (results / "figures/flow-1-path.svg").exists()

    (inputs / "receiver.pcap").unlink()
    assert run("flowfit.duckdb") == alone


def test_explain_gives_the_legs_as_json(tmp_path):
    of_frames(tmp_path, near=lossy().frames, far=lossy("receiver").frames)
    (flow,) = json.loads(call("explain", *tmp_path.glob("*.pcapng"), "--format", "json").stdout)
    (leg,) = flow["legs"]
    assert (leg["from"], leg["to"]) == ("near.pcapng", "far.pcapng")
    assert leg["lost_segments"] == flow["lost_segments"] == truly_lost(lossy())


def test_explain_joins_a_ring_of_files_with_another_point(tmp_path):
    near = lossy().frames
    points = {
        "near.pcap0": near[:800],
        "near.pcap1": near[800:],
        "far.pcap": lossy("receiver").frames,
    }
    for name, frames in points.items():
        (tmp_path / name).write_bytes(pcapng(frames))
    (flow,) = json.loads(
        call("explain", "--rotated", *tmp_path.iterdir(), "--format", "json").stdout
    )
    assert [leg["lost_segments"] for leg in flow["legs"]] == [truly_lost(lossy())]
