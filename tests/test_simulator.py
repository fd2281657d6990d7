"""The simulator against closed forms, ns-2, tshark and its own invariants."""

import json
import math
import subprocess

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from product import flowfit, query
from simulated import link, recorded

from flowfit.collectors.scenario import Scenario
from flowfit.collectors.simulator import Run, record, simulate

CLASSIC = {"profile": "classic"}


def mean(scenario, column, seeds=3):
    return simulate(scenario, range(seeds)).transfers[column].mean()


ELEMENTS = st.sampled_from(
    [
        link(2e6, 0.005, queue_packets=4),
        link(5e6, 0.005, queue_packets=30, red={}),
        link(None, 0.01, jitter_s=0.01, jitter_reorders=True),
        {"shaper": {"rate_bps": 1e6, "queue_packets": 5}},
        {"policer": {"rate_bps": 1e6}},
        {"loss": {"p": 0.05, "packets": "all"}},
        {"loss": {"kind": "correlated", "p": 0.03, "q": 0.5}},
        {"loss": {"kind": "drop_tail", "p": 0.03}},
        {"loss": {"kind": "gilbert_elliott", "to_bad": 0.02, "to_good": 0.4}},
        {"loss": {"kind": "periodic", "every": 11}},
        {"mix": {"kind": "stop_and_go"}},
        {"mix": {"kind": "timed"}},
        link(2e6, 0.005, codel={}),
        link(2e6, 0.005, fq_codel={}, queue_packets=10),
        link(5e6, 0.005, variation={"sigma": 1}),
        {"batch": {"thin_acks": True}},
        {"detour": {"p": 0.1, "delay_s": 0.03}},
        {"outage": {"start_s": 0.1, "length_s": 0.5, "every_s": 3.7}},
        {"loss": {"kind": "first", "count": 2, "packets": "syns"}},
        {"firewall": {"strip": ["sack", "window_scale"]}},
        {"firewall": {"shift_sequence": True, "shift_sack": False}},
        *(
            {"gateway": {"rate_bps": 2e6, "scheme": scheme, "queue_packets": 8}}
            for scheme in ("cbq", "pfq", "tcr", "postack", "postack_drr")
        ),
    ]
)
REPAIRS = [
    *(
        {"recovery": recovery, "sack": recovery == "sack", "dupthresh": dupthresh}
        for recovery in ("tahoe", "reno", "newreno", "sack")
        for dupthresh in (1, 3, 30, "adaptive")
    ),
    *[{"sack": True, "dupthresh": "rack"}] * 8,
]
FLAGS = ("timestamps", "delayed_acks", "limited_transmit", "bugfix", "prr", "undo", "ipv6")
FLOWS = st.builds(
    lambda own, *parts: own | parts[0] | parts[1],
    st.fixed_dictionaries(
        {"size_bytes": st.integers(1, 300_000)},
        optional={
            "profile": st.just("classic"),
            "rate_bps": st.just(3e5),
            "receive_window_bytes": st.sampled_from([1460, 10_000]),
            "send_jitter_s": st.just(0.001),
            **dict.fromkeys(FLAGS, st.booleans()),
        },
    ),
    st.sampled_from(REPAIRS),
    st.sampled_from([{"tcp": "reno"}, {"tcp": "cubic"}, {"tcp": "aimd", "alpha": 9, "beta": 0.9}]),
)


@given(
    st.lists(ELEMENTS, max_size=3),
    st.lists(ELEMENTS, max_size=2),
    st.lists(FLOWS, min_size=1, max_size=3),
    st.integers(0, 1000),
)
def test_every_transfer_delivers_its_bytes(tmp_path_factory, forward, reverse, flows, seed):
    folder = tmp_path_factory.mktemp("run")
    path = {"forward": [*forward, link(None, 0.01)], "reverse": reverse}
    fates = recorded(folder, {"duration_s": 1e5, "seed": seed, "flows": flows, **path})
    transfers = pl.read_parquet(folder / "transfers.parquet").to_dicts()
    for number, (flow, transfer) in enumerate(zip(flows, transfers, strict=True)):
        assert transfer["delivered_bytes"] == flow["size_bytes"]
        assert transfer["transfer_time_s"] is not None
        own = fates.filter(flow=number)
        for _, one_way in own.group_by("direction"):
            assert one_way["serial"].sort().to_list() == list(range(len(one_way)))
        mss = Scenario.of({"flows": [flow]}).flows[0].mss
        arrived = own.filter(kind="data", fate="delivered")["offset_bytes"]
        assert set(arrived) == set(range(0, flow["size_bytes"], mss))
        assert len(arrived) - arrived.n_unique() >= transfer["duplicate_segments"]


REQUESTS = st.fixed_dictionaries(
    {"count": st.integers(1, 8), "response_bytes": st.sampled_from([1, 1448, 20_000])},
    optional={
        "request_bytes": st.sampled_from([1, 5000]),
        "in_flight": st.just(3),
        **dict.fromkeys(("request_writes", "response_writes"), st.just(3)),
        **dict.fromkeys(("client_time_s", "server_time_s"), st.sampled_from([0.01, 0.5])),
    },
)
PROGRAMS = st.builds(
    lambda *parts: parts[0] | parts[1] | parts[2],
    st.fixed_dictionaries({"size_bytes": st.integers(1, 200_000)})
    | st.fixed_dictionaries({"requests": REQUESTS}),
    st.sampled_from([{}] * 20 + REPAIRS),
    st.fixed_dictionaries(
        {
            "profile": st.sampled_from(["kernel", "linux", "classic"]),
            "tcp": st.sampled_from(["cubic", "reno", "bbr", "vegas"]),
            "mtu_probing": st.just(True),
        },
        optional={
            "direction": st.just("reverse"),
            "opened_by": st.just("receiver"),
            "pauses": st.just({"every_bytes": 30_000, "length_s": 0.3}),
            "application_window_bytes": st.just(2000),
            "send_buffer_bytes": st.just(4608),
            "receive_window_bytes": st.sampled_from([1460, 5000]),
            "write_bytes": st.sampled_from([100, 5000]),
            "send_jitter_s": st.just(0.001),
            **dict.fromkeys(("rate_bps", "read_rate_bps", "max_pacing_rate_bps"), st.just(5e5)),
            **dict.fromkeys(("nagle", "ecn", "pacing", "tso", "gro", "ipv6"), st.booleans()),
        },
    ),
)
RESIZERS = st.sampled_from(
    [
        {"mtu": {"packet_bytes": 1300}},
        {"mtu": {"packet_bytes": 1400, "icmp": False}},
        {"firewall": {"strip": ["timestamps"]}},
    ]
)


@settings(max_examples=300)
@given(
    st.lists(ELEMENTS | RESIZERS, max_size=3),
    st.lists(ELEMENTS | RESIZERS, max_size=2),
    st.lists(PROGRAMS, min_size=1, max_size=2),
    st.integers(0, 1000),
)
def test_every_program_finishes_on_every_path(tmp_path_factory, forward, reverse, flows, seed):
    path = {"forward": [*forward, link(None, 0.01)], "reverse": reverse}
    scenario = Scenario.of({"duration_s": 1e6, "seed": seed, "flows": flows, **path})
    transfers = record(Run(scenario, seed), tmp_path_factory.mktemp("run"))
    assert transfers["delivered_bytes"].to_list() == [flow.total_bytes for flow in scenario.flows]
    assert (transfers["completion_time_s"] >= 0.02).fill_null(False).all()


# Each figure is ns-2.35's mean over five seeds.
@pytest.mark.parametrize(
    ("link_s", "dupthresh", "max_cwnd"), [(0.01, 3, 8.54), (0.01, 24, 41.2), (0.05, 3, 12.9)]
)
def test_a_mix_caps_the_window_as_in_ns2(link_s, dupthresh, max_cwnd):
    path = [link(1e7, link_s), {"mix": {"mean_delay_s": 0.005}}, link(1e7, link_s)]
    flows = [{**CLASSIC, "mss": 472, "dupthresh": dupthresh}]
    scenario = {"duration_s": 210, "warmup_s": 10, "forward": path, "reverse": path, "flows": flows}
    assert mean(scenario, "mean_max_cwnd_segments") == pytest.approx(max_cwnd, rel=0.06)


@pytest.mark.parametrize(("window", "kbytes_s"), [(10_000, 195), (8, 165)])
def test_a_shaped_flow_under_periodic_loss_as_in_ns2(window, kbytes_s):
    wan = link(1.6e6, 0.025)
    scenario = {
        "duration_s": 300,
        "warmup_s": 100,
        "forward": [wan, {"loss": {"kind": "periodic", "every": 100}}],
        "reverse": [wan],
        "flows": [{**CLASSIC, "receive_window_bytes": 1460 * window}],
    }
    packets_per_s = mean(scenario, "goodput_bps", 1) / 8 / 1460
    assert 1.5 * packets_per_s == pytest.approx(kbytes_s, rel=0.02)


@pytest.mark.parametrize(("alpha", "beta", "ratio"), [(2, 0.9, 4.25), (10, 0.5, 0.11)])
def test_a_tampered_sender_wins_or_collapses_as_in_ns2(alpha, beta, ratio):
    path = [link(1e7, 0.01, queue_packets=66), link(1e8, 0.005)]
    rival = {**CLASSIC, "access_rate_bps": 1e8, "access_delay_s": 0.005, "start_spread_s": 1}
    rival["bugfix"] = False
    flows = [{**rival, "tcp": "aimd", "alpha": alpha, "beta": beta}, rival]
    scenario = {"duration_s": 60, "forward": path, "reverse": path[::-1], "flows": flows}
    transfers = simulate(scenario, range(8)).transfers
    own, other = (transfers.filter(flow=flow)["goodput_bps"].mean() for flow in (0, 1))
    assert own / other == pytest.approx(ratio, rel=0.25)


@pytest.mark.parametrize(
    ("tcp", "rtt_s", "every", "window"),
    [
        ("reno", 0.1, 10_000, math.sqrt(1.5 * 10_000)),
        # RFC 9438, table 1.
        ("cubic", 0.1, 10_000, 187),
    ],
)
def test_the_mean_window_under_periodic_loss_follows_the_response_function(
    tcp, rtt_s, every, window
):
    scenario = {
        "duration_s": 900,
        "warmup_s": 400,
        "forward": [link(None, rtt_s / 2), {"loss": {"kind": "periodic", "every": every}}],
        "flows": [{"tcp": tcp, "delayed_acks": False}],
    }
    assert mean(scenario, "mean_cwnd_segments", 1) == pytest.approx(window, rel=0.12)


def test_a_queue_of_poisson_arrivals_has_the_length_of_m_d_1():
    cross = [{"kind": "poisson", "rate_bps": 7e6}]
    scenario = {"duration_s": 500, "forward": [link(1e7, 0)], "flows": [], "cross_traffic": cross}
    queue = simulate(scenario).elements["mean_queue_packets"][0]
    assert queue == pytest.approx(0.7**2 / (2 * 0.3), rel=0.03)


def test_gilbert_elliott_loses_its_stationary_share():
    forward = [{"loss": {"kind": "gilbert_elliott", "to_bad": 0.02, "to_good": 0.3}}]
    scenario = {"forward": forward, "flows": [], "cross_traffic": [{"rate_bps": 1e8}]}
    element = simulate(scenario).elements.row(0, named=True)
    assert element["dropped_packets"] / element["packets"] == pytest.approx(0.02 / 0.32, rel=0.05)


def test_red_keeps_the_queue_between_its_thresholds():
    def queue(**red):
        forward = [link(1e7, 0.01, queue_packets=200, **red)]
        scenario = {"warmup_s": 5, "forward": forward, "flows": [{"tcp": "reno", "count": 4}]}
        return simulate(scenario).elements["mean_queue_packets"][0]

    assert 10 < queue(red={"min_packets": 10, "max_packets": 30}) < 30 < 100 < queue()


@pytest.mark.parametrize(
    ("limit", "goodput_bps"),
    [({"rate_bps": 2e6}, 2e6), ({"receive_window_bytes": 14_480}, 8 * 14_480 / 0.04)],
)
def test_an_application_or_a_window_sets_the_rate(limit, goodput_bps):
    scenario = {"warmup_s": 2, "forward": [link(None, 0.02)], "flows": [limit]}
    assert mean(scenario, "goodput_bps", 1) == pytest.approx(goodput_bps, rel=0.01)


def test_what_tolerates_reordering_is_faster_through_a_mix():
    def goodput(mix, **flow):
        scenario = {"duration_s": 60, "forward": [link(1e7, 0.02), {"mix": mix}]}
        return mean({**scenario, "flows": [{**CLASSIC, **flow}]}, "goodput_bps")

    classic = goodput({})
    assert goodput({}, sack=True, dupthresh="adaptive") > 2 * classic
    assert goodput({}, sack=True, dupthresh="rack") > 2 * classic
    assert goodput({"kind": "timed", "keep_flow_order": True}) > 2 * goodput({"kind": "timed"})


@pytest.mark.parametrize("scheme", ["pfq", "tcr", "postack", "postack_drr"])
def test_a_gateway_shares_its_rate_evenly_among_unequal_round_trips(scheme):
    scenario = {
        "duration_s": 60,
        "warmup_s": 20,
        "forward": [{"gateway": {"rate_bps": 2.4e6, "scheme": scheme}}],
        "flows": [
            {**CLASSIC, "receive_window_bytes": 32_000, "receiver_delay_s": delay_s}
            for delay_s in (0.01, 0.025, 0.05)
        ],
    }
    goodputs = simulate(scenario).transfers["goodput_bps"].to_list()
    assert goodputs == pytest.approx([8e5 * 1460 / 1500] * 3, rel=0.05)


def test_a_class_borrows_only_if_it_may():
    def goodput(borrow):
        classes = [{"name": "a", "rate_bps": 1e6}, {"name": "b", "rate_bps": 2e6, "borrow": borrow}]
        forward = [{"gateway": {"rate_bps": 5e6, "classes": classes}}, link(None, 0.01)]
        flows = [
            {**CLASSIC, "gateway_class": name, "receive_window_bytes": 60_000} for name in "ab"
        ]
        transfers = simulate({"warmup_s": 5, "forward": forward, "flows": flows}).transfers
        return (transfers["goodput_bps"] * 1500 / 1460).to_list()

    assert goodput(False) == pytest.approx([1e6, 2e6], rel=0.01)
    assert goodput(True) == pytest.approx([1e6, 4e6], rel=0.01)


def test_a_thousand_flows_fill_a_link_and_none_starves():
    forward = [link(2e8, 0.02, queue_packets=2000)]
    flows = [{"count": 1000, "start_spread_s": 1}]
    scenario = {"duration_s": 15, "warmup_s": 5, "forward": forward, "flows": flows}
    goodputs = simulate(scenario).transfers["goodput_bps"]
    assert goodputs.sum() == pytest.approx(2e8 * 1448 / 1500, rel=0.03)
    assert goodputs.quantile(0.01) > 0


BUSY = {
    "duration_s": 3,
    "forward": [link(5e6, 0.01, queue_packets=20), "capture", {"mix": {}}, {"loss": {"p": 0.01}}],
    "flows": [{}, {**CLASSIC, "ipv6": True}, {"timestamps": False, "size_bytes": 50_001}],
    "cross_traffic": [{"rate_bps": 3e5, "kind": "on_off"}],
}


def test_tshark_reads_each_capture_and_counts_the_packets_of_the_truth(tmp_path, program):
    fates = recorded(tmp_path, BUSY)
    is_forward, arrived = pl.col("direction") == "forward", pl.col("fate") == "delivered"
    seen = {
        "sender": is_forward | arrived,
        "middle": pl.col("middle_time_ns").is_not_null(),
        "receiver": ~is_forward | arrived,
    }
    for point, condition in seen.items():
        command = [program("tshark"), "-nr", tmp_path / f"{point}.pcap", "-Tfields"]
        command += ["-oip.check_checksum:TRUE", "-otcp.check_checksum:TRUE"]
        command += [
            "-eframe.len",
            "-e_ws.malformed",
            "-eip.checksum.status",
            "-etcp.checksum.status",
        ]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        rows = [line.split("\t") for line in done.stdout.splitlines()]
        assert sorted(int(row[0]) - 14 for row in rows) == sorted(
            fates.filter(condition)["ip_bytes"]
        )
        assert not [row for row in rows if row[1] or "0" in row[2:]]


def test_the_same_seed_gives_the_same_bytes(tmp_path):
    (tmp_path / "busy.yaml").write_text(json.dumps(BUSY))

    def files(name, *options):
        flowfit("simulate", tmp_path / "busy.yaml", "-o", tmp_path / name, *options)
        return {path.name: path.read_bytes() for path in (tmp_path / name).iterdir()}

    first = files("a")
    assert files("b", "--seed", "2")["sender.pcap"] != first["sender.pcap"]
    assert files("b") == first
    assert set(files("b", "--keep", "cwnd")) == {
        "truth.json",
        *(f"{table}.parquet" for table in ("transfers", "elements", "cwnd")),
    }


def test_a_users_capture_is_never_overwritten(tmp_path):
    (tmp_path / "short.yaml").write_text("duration_s: 1")
    flowfit("simulate", tmp_path / "short.yaml", "-o", tmp_path)
    (tmp_path / "sender.pcap").write_bytes(b"mine")
    done = flowfit("simulate", tmp_path / "short.yaml", "-o", tmp_path, status=2)
    assert "sender.pcap would be overwritten" in done.stderr
    assert (tmp_path / "sender.pcap").read_bytes() == b"mine"


def test_the_truths_scenario_runs_again_to_the_same_result(tmp_path):
    fates = recorded(tmp_path / "a", BUSY)
    scenario = json.loads((tmp_path / "a/truth.json").read_text())["scenario"]
    assert recorded(tmp_path / "b", scenario).equals(fates)


def test_a_sweep_fills_the_database_and_an_edit_of_its_scenario_redoes_it(tmp_path):
    scenario = "{duration_s: 4, warmup_s: 1, forward: [link: {rate_bps: 1e7, delay_s: %s}]}"
    (tmp_path / "config.yaml").write_text("""
sweeps:
  window:
    scenario: window.yaml
    vary:
      flows[0].receive_window_bytes: [7240, 14480]
    seeds: 3
  kept: {scenario: {duration_s: 2}, keep: captures}
""")
    results = tmp_path / "results"
    goodputs = """select (parameters->'$."flows[0].receive_window_bytes"')::int as window,
        list(seed order by seed) as seeds, avg(goodput_bps) as goodput_bps
        from runs join transfers using (run_id) where name = 'window' group by all order by 1"""
    for delay_s in (0.02, 0.04):
        (tmp_path / "window.yaml").write_text(scenario % delay_s)
        flowfit("run", "--config", tmp_path / "config.yaml", "-o", results, "flowfit.duckdb")
        rows = query(results, goodputs)
        assert [(row["window"], row["seeds"]) for row in rows] == [
            (7240, [1, 2, 3]),
            (14480, [1, 2, 3]),
        ]
        for row in rows:
            assert row["goodput_bps"] == pytest.approx(4 * row["window"] / delay_s, rel=0.25)
    seen = query(
        results,
        """select flows.retransmitted_segments = transfers.retransmitted_segments as same,
        inputs.origin from runs join transfers using (run_id) join flows using (src_port)
        join inputs on path = capture
        where list_contains(captures, capture) and vantage = 'sender'""",
    )
    assert seen == [{"same": True, "origin": "simulated"}]


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        ("flows[0].mss: [500, 5]", "the sweep `s`, flows[0].mss = 5: `flows[0].mss` is `5`"),
        ("forward[3].link.delay_s: [0.1]", "the scenario has no place for `forward[3].link"),
        ("forward[0].link.trace: [gone.csv]", "gone.csv: No such file"),
        ("forward[0].link.trace.file: [a.csv]", "vary `trace` itself"),
        ("flows 0: [1]", "should look like"),
    ],
)
def test_a_wrong_sweep_is_named_before_anything_runs(tmp_path, vary, message):
    (tmp_path / "config.yaml").write_text(f"sweeps:\n  s:\n    vary:\n      {vary}")
    done = flowfit("run", "--config", tmp_path / "config.yaml", "-o", tmp_path / "out", status=2)
    assert message in done.stderr
    assert not (tmp_path / "out").exists()
