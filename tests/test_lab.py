"""The lab, against closed forms, the kernel's own counters and tshark.

The machine may be busy, so these assert wide bands and exact accounts, and never a time.
"""

import json
import os
import shlex
import signal
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import polars as pl
import pytest
from product import ROOT, Extracted, call, query
from simulated import fields

from flowfit.collectors import run_folder
from flowfit.collectors.lab import archive, recording, settings
from flowfit.collectors.scenario import Scenario
from flowfit.collectors.simulator import Run
from flowfit.run.plan import Plan
from flowfit.workflow.schema import Config

pytestmark = pytest.mark.usefixtures("user_namespaces")

NOBODY = 65534
MIX = {"mix": {"mean_delay_s": 0.005}}
CLASSIC = {"profile": "classic", "min_rto_s": 0.2}


def link(rate_bps=None, **keys):
    return {"link": {"rate_bps": rate_bps, "delay_s": 0.02, **keys}}


def shaped(scheme, **flow):
    return {
        "duration_s": 4,
        "warmup_s": 2,
        "forward": [{"gateway": {"rate_bps": 2e6, "scheme": scheme}}, link()],
        "flows": [CLASSIC | {"receive_window_bytes": 60_000} | flow],
    }


SCENARIOS = {
    "full link": {"duration_s": 4, "warmup_s": 1, "forward": [link(5e6, queue_packets=40)]},
    "mix": {
        "duration_s": 4,
        "warmup_s": 1,
        "forward": [link(1e7), MIX],
        "reverse": [link(), MIX],
        "flows": [CLASSIC | {"mss": 512}, {"mss": 512}],
    },
    "loss": {
        "forward": [link(1e7), {"loss": {"kind": "periodic", "every": 50}}, "capture"],
        "reverse": ["capture", link()],
        "flows": [{"size_bytes": 400_001, "tcp": "reno"}],
    },
    "options": {
        "duration_s": 4,
        "forward": [link()],
        "flows": [
            {"tcp": "bbr", "ipv6": True, "size_bytes": 200_000, "access_delay_s": 0.05},
            {"rate_bps": 1e6, "stop_s": 2, "timestamps": False, "initial_window_segments": 4},
            {"receive_window_bytes": 20_000, "receiver_delay_s": 0.03, "mss": 1000},
            {"sack": False, "dupthresh": 17, "size_bytes": 100_000, "delayed_acks": False},
        ],
        "cross_traffic": [{"kind": "constant", "rate_bps": 1e6}],
    },
    "false alarms": {
        "duration_s": 3,
        "forward": [link(2e7, delay_s=0.005), {"mix": {"mean_delay_s": 0.002}}],
    },
    "policer": {"duration_s": 3, "forward": [{"policer": {"rate_bps": 2e6}}, link()]},
    "dead path": {"duration_s": 1, "forward": [link(), {"loss": {"p": 1, "packets": "all"}}]},
    "pfq": shaped("pfq"),
    "postack": shaped("postack"),
    "tcr": shaped("tcr"),
    "tcr over IPv6": shaped("tcr", ipv6=True, receive_window_bytes=1_000_000),
}


class Recorded:
    def __init__(self, folder):
        self.folder, self.truth = folder, run_folder.read_truth(folder)
        self.flows, self.elements = self.truth["transfers"], self.truth["elements"]

    def table(self, name, **equal):
        return pl.read_parquet(self.folder / f"{name}.parquet").filter(True, **equal)


@pytest.fixture(scope="module")
def runs(shared):
    def record_all(root):
        """They mostly wait, so they run side by side."""
        planned = [Run(Scenario.of(scenario), 1) for scenario in SCENARIOS.values()]
        with ThreadPoolExecutor(6) as pool:
            list(pool.map(recording.record, planned, (root / name for name in SCENARIOS)))

    return {name: Recorded(shared("lab-runs", record_all) / name) for name in SCENARIOS}


@pytest.fixture
def tshark(program):
    return partial(fields, program("tshark"))


def test_a_flow_fills_a_link_and_its_queue(runs):
    (flow,), run = runs["full link"].flows, runs["full link"]
    assert 0.8 < flow["goodput_bps"] / (5e6 * 1448 / 1500) < 1.05
    assert flow["rtt_min_s"] >= 0.04
    assert 20 <= run.elements[0]["peak_queue_packets"] <= 40


def test_classic_reno_collapses_behind_a_mix_and_today_s_stack_does_not(runs):
    classic, modern = runs["mix"].flows
    assert classic["dropped_packets"] == 0 < classic["fast_retransmits"]
    assert 3 < classic["mean_max_cwnd_segments"] < 16
    assert classic["goodput_bps"] < 1.2e6
    assert modern["goodput_bps"] > 2 * classic["goodput_bps"]


def test_the_account_agrees_with_the_kernel_s_own(runs):
    run = runs["loss"]
    (flow,), counters = run.flows, run.truth["hosts"][0]["sender"]["counters"]
    assert flow["delivered_bytes"] == 400_001
    assert flow["dropped_packets"] == flow["sent_packets"] // 50 > 0
    assert flow["retransmitted_segments"] == flow["dropped_packets"] + flow["duplicate_segments"]
    assert flow["retransmitted_segments"] == run.table("tcp_info")["retransmitted_segments"].max()
    assert flow["fast_retransmits"] == counters["TCPSackRecovery"]
    assert run.truth["health"]["missed_packets"] == 0


def test_the_captures_hold_just_the_packets_that_the_fates_list(runs, tshark):
    run = runs["loss"]
    data = run.table("fates", kind="data").sort("serial")
    delivered = data.filter(fate="delivered")
    for name, fates in (("sender", data), ("middle", delivered), ("receiver", delivered)):
        seen = tshark(run.folder / f"{name}.pcap", "tcp.len > 0", "tcp.seq")
        assert [int(seq) - 1 for (seq,) in seen] == fates["offset_bytes"].to_list()
    assert (delivered["end_time_ns"] - delivered["sent_time_ns"]).min() >= 20e6


def test_each_flow_gets_its_own_options(runs, tshark):
    run = runs["options"]
    names = (
        "ipv6.version",
        "tcp.options.mss_val",
        "tcp.options.sack_perm",
        "tcp.options.timestamp",
    )
    syns = sorted(tshark(run.folder / "sender.pcap", "tcp.flags == 2", "tcp.srcport", *names))
    assert [(v6, mss, bool(sack), bool(stamps)) for _, v6, mss, sack, stamps in syns] == [
        ("6", "1440", True, True),
        ("", "1460", True, False),
        ("", "1012", True, True),
        ("", "1460", False, True),
    ]
    assert run.table("cwnd", flow=1)["cwnd_segments"][0] == 4
    assert run.table("tcp_info", flow=3)["dupthresh"].unique().to_list() == [17]
    acks = run.table("fates", flow=3, kind="ack", direction="reverse")
    assert len(acks) >= run.flows[3]["sent_packets"] - 1


def test_each_flow_meets_its_own_limit(runs):
    distant, steady, windowed, _, cross = runs["options"].flows
    assert (distant["delivered_bytes"], distant["rtt_min_s"] >= 0.14) == (200_000, True)
    assert 0.85e6 < steady["goodput_bps"] < 1.02e6
    offered = runs["options"].table("tcp_info", flow=2)["receive_window_bytes"]
    assert offered.median() == 20_000 >= offered.max() - 2000
    assert 0.7 < windowed["goodput_bps"] / (8 * 20_000 / 0.1) <= 1
    assert cross["goodput_bps"] == pytest.approx(1e6, rel=0.1)


def test_undone_reductions_do_not_make_a_window_look_paced(runs, tmp_path):
    run = runs["false alarms"]
    assert run.flows[0]["duplicate_segments"] > 0
    rounds = Extracted(tmp_path, (run.folder / "sender.pcap").read_bytes()).rows("rounds")
    assert sum(row["lower_bound_reason"] == "held_back" for row in rounds) < len(rounds) / 2


def test_a_policer_lets_no_more_through_than_its_tokens(runs):
    fates = runs["policer"].table("fates", direction="forward")
    assert set(fates["cause"].drop_nulls()) == {"policed"}
    assert 0.2 < fates.filter(fate="delivered")["ip_bytes"].sum() / (15_000 + 3 * 2e6 / 8) <= 1


def test_a_flow_that_cannot_connect_has_no_goodput(runs):
    (flow,) = runs["dead path"].flows
    assert (flow["start_s"], flow["goodput_bps"], flow["delivered_bytes"]) == (None, None, 0)


def test_postack_queues_acks_where_pfq_queues_data(runs):
    pfq, postack = runs["pfq"], runs["postack"]
    assert postack.elements[0]["mean_buffer_bytes"] < 0.25 * pfq.elements[0]["mean_buffer_bytes"]
    assert postack.flows[0]["goodput_bps"] > 0.7 * pfq.flows[0]["goodput_bps"]


@pytest.mark.parametrize("name", ["tcr", "tcr over IPv6"])
def test_tcr_lowers_the_window_and_keeps_the_checksum_right(runs, tshark, name):
    wanted = "tcp.srcport == 5001 && frame.time_relative > 1"
    acks = tshark(
        runs[name].folder / "sender.pcap", wanted, "tcp.window_size", "tcp.checksum.status"
    )
    assert {status for _, status in acks} == {"1"}
    # The pipe holds 2 Mbit/s x 46 ms, which is 8 packets.
    assert 7 * 1400 < statistics.median(int(window) for window, _ in acks) < 16 * 1500
    assert runs[name].flows[0]["goodput_bps"] > 1.2e6


def test_analysing_a_folder_brings_its_truth(runs, tmp_path):
    call("simulate", write(tmp_path, duration_s=1), "-o", tmp_path / "simulated")
    results, folders = tmp_path / "results", (runs["loss"].folder, tmp_path / "simulated")
    assert "ignored" not in call("analyze", *folders, "-o", results, "--no-report").stdout
    assert query(
        results,
        """select runs.origin, inputs.origin as declared, (select count(*) > 0 from tcp_info t
        where t.run_id = runs.run_id) as has_info, unique_bytes >= delivered_bytes as covers
        from runs join transfers using (run_id) join flows using (src_port)
        join inputs on path = flows.capture
        where list_contains(captures, path) and path like '%sender.pcap' order by 1""",
    ) == [
        {"origin": "lab", "declared": "lab", "has_info": True, "covers": True},
        {"origin": "simulated", "declared": "simulated", "has_info": False, "covers": True},
    ]
    (tmp_path / "simulated/cwnd.parquet").write_bytes(b"cut")
    found = Plan.of(Config(inputs=folders), results).inventory
    assert [run["input"]["origin"] for run in found.runs] == ["lab"]
    assert [(row["status"], row["message"]) for row in found.unused if "kind" not in row] == [
        ("rejected", "cwnd.parquet was changed after the run")
    ]


def write(folder, **scenario):
    (folder / "scenario.yaml").write_text(json.dumps(scenario))
    return folder / "scenario.yaml"


def as_ordinary_user(folder):
    """The command for flowfit. Root's Python may lie where no one else can read, so in a mount
    namespace of the command's own it is also given a place in `folder`."""
    if os.geteuid() != 0:
        return [sys.executable, "-m", "flowfit"]
    os.chown(folder, NOBODY, NOBODY)
    places = {"python": sys.base_prefix, "site": sysconfig.get_path("purelib"), "root": ROOT}
    mounts = [["mount", "--mkdir", "--bind", str(path), name] for name, path in places.items()]
    script = " && ".join([*map(shlex.join, mounts), 'exec "$@"'])
    return [
        *("unshare", "--mount", "sh", "-c", script, "sh"),
        *("setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", "env"),
        f"PYTHONPATH={folder}/root/src:{folder}/site",
        f"LD_LIBRARY_PATH={folder}/python/lib",
        *(folder / f"python/bin/python{sysconfig.get_python_version()}", "-m", "flowfit"),
    ]


def test_it_needs_no_root_and_never_replaces_a_recording():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        arguments = ["lab", write(folder, flows=[{"size_bytes": 50_000}]), "-o", folder / "run"]
        command = [*as_ordinary_user(folder), *arguments]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        assert "done in" in done.stdout, done.stderr
        capture = folder / "run/sender.pcap"
        assert capture.stat().st_uid != 0
        before = capture.read_bytes()
        assert "choose another folder" in call(*arguments, status=2).stderr
        assert capture.read_bytes() == before


def descendants(pid):
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for path in lists for child in path.read_text().split()]
    return [*children, *(other for child in children for other in descendants(child))]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def eventually(condition):
    for _ in range(1200):
        if condition():
            return True
        time.sleep(0.05)
    return False


def started_lab(folder, duration_s):
    scenario = write(folder, duration_s=duration_s)
    command = [sys.executable, "-m", "flowfit", "lab", scenario, "-o", folder / "run"]
    # A shell starts background jobs with SIGINT ignored, and the lab would inherit that.
    command = ["env", "--default-signal=INT", *command]
    lab = subprocess.Popen(command, stderr=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    assert eventually(lambda: any(folder.glob("run/*/.sender.pcap*")))
    return lab


@pytest.mark.parametrize("end", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_lab_leaves_nothing_behind(end, tmp_path):
    with started_lab(tmp_path, 100) as lab:
        processes = descendants(lab.pid)
        assert len(processes) >= 2
        lab.send_signal(end)
        assert "Traceback" not in lab.communicate()[1]
    assert eventually(lambda: not any(map(is_running, processes)))
    assert list((tmp_path / "run").iterdir()) == []


def test_a_stall_spoils_the_run(tmp_path):
    with started_lab(tmp_path, 3) as lab:
        middlebox = descendants(lab.pid)[-1]
        time.sleep(0.5)
        os.kill(middlebox, signal.SIGSTOP)
        time.sleep(0.4)
        os.kill(middlebox, signal.SIGCONT)
        assert "spoiled: " in lab.communicate()[1]
    assert Recorded(tmp_path / "run").truth["health"]["lateness_max_s"] > 0.3


@pytest.mark.parametrize(
    ("forward", "health", "cause"),
    [
        ([link()], {}, None),
        ([link(), MIX], {}, "allows 500"),
        ([link()], {"lateness_p99_s": 0.005}, "allows 4.00"),
        ([link()], {"lateness_max_s": 0.2}, "stalled"),
        ([link()], {"missed_packets": 2}, "lost 2 packets"),
    ],
)
def test_the_lateness_that_spoils_depends_on_the_scenario(forward, health, cause):
    usual = {"missed_packets": 0, "lateness_p99_s": 0.002, "lateness_max_s": 0.01}
    found = recording.spoilage(Scenario.of({"forward": forward}), usual | health)
    assert cause in found if cause else found is None


def test_a_spoiled_run_is_made_again_and_kept(tmp_path, monkeypatch):
    verdicts = ["busy", None]
    monkeypatch.setattr(recording, "spoilage", lambda *_: verdicts.pop(0))
    run = Run(Scenario.of({"duration_s": 0.1}), 1)
    found = [archive.obtain(run, tmp_path, "summaries", attempts) for attempts in (1, 1, 3, 3)]
    first, second = sorted(tmp_path.iterdir())
    assert found == [first, first, second, second]


def test_the_workflow_never_discards_a_recording(tmp_path):
    config, results = tmp_path / "config.yaml", tmp_path / "results"

    def run(algorithms, *options):
        sweep = {"scenario": {"duration_s": 0.5}, "vary": {"flows[0].tcp": algorithms}}
        config.write_text(json.dumps({"lab": {"sweeps": {"x": sweep}, "attempts": 1}}))
        call("run", "--config", config, "-o", results, "flowfit.duckdb", *options)
        return {path: path.read_bytes() for path in results.glob("lab-recordings/*/*/sender.pcap")}

    first = run(["reno", "cubic"], "--until", "record_in_lab")
    second = run(["reno", "bbr"], "--forceall")
    assert (len(first), len(second), first.items() <= second.items()) == (2, 3, True)
    assert query(
        results,
        """select parameters ->> '$.*' as tcp, count(*) as captures from runs
        join captures on list_contains(runs.captures, capture) group by all order by 1""",
    ) == [{"tcp": ["bbr"], "captures": 2}, {"tcp": ["reno"], "captures": 2}]


@pytest.mark.parametrize(
    ("flow", "key"),
    [
        ({"tcp": "aimd", "alpha": 2}, "alpha"),
        ({"tcp": "reno", "beta": 0.9}, "beta"),
        ({"sack": False, "recovery": "tahoe"}, "recovery"),
        ({"dupthresh": 10}, "dupthresh"),
        ({"undo": False}, "undo"),
        ({"profile": "kernel", "hystart": False}, "hystart"),
        ({"profile": "classic", "bugfix": False}, "bugfix"),
    ],
)
def test_what_the_kernel_cannot_do_is_refused_by_name(flow, key):
    assert f"`flows[1].{key}`" in settings.refusal(Scenario.of({"flows": [{}, flow]}))


def test_without_namespaces_it_points_to_the_simulator(tmp_path):
    # A process whose user has no name in its namespace may not make another.
    command = ["unshare", "--user", sys.executable, "-m", "flowfit", "lab", write(tmp_path)]
    done = subprocess.run([*command, "-o", tmp_path / "run"], capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    assert "user namespaces" in done.stderr
    assert "flowfit simulate" in done.stderr
