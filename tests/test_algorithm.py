"""The name of the congestion control, against the simulator's settings and the kernel's."""

import json

import algorithm as benchmark
import numpy as np
import polars as pl
import pytest
from accuracy import RECORDINGS
from kernel_runs import dumbbell
from polars.testing import assert_frame_equal

from flowfit import _engine
from flowfit.analysis.fitting import Measured, algorithm, history, sender, trees
from flowfit.base import files
from flowfit.collectors.scenario import Scenario
from flowfit.collectors.simulator import Run, record

KERNEL = {"profile": "kernel"}
POLICER = {"policer": {"rate_bps": 3e6, "burst_bytes": 100_000}}


def measure(folder, captures):
    _engine.extract([(str(path), path) for path in captures], folder, False, False, lambda _: None)
    return Measured.read(lambda table: [files.table_file(folder, table)])


def inputs(measured):
    rounds = history.rounds_of(measured)
    flows = measured.flows.filter(pl.col("unique_bytes") > 0)
    return flows, rounds, history.cuts_of(measured, rounds)


def verdicts(folder, scenario):
    """At both ends: the name, and whether the sender is aggressive."""
    record(Run(Scenario.of(scenario), 1), folder / "run")
    flows = sender.sawtooth(*inputs(measure(folder, sorted(folder.glob("run/*.pcap")))))
    assert flows.height == 2
    return set(flows.select("congestion_control", "is_aggressive").iter_rows())


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    captures = sorted(RECORDINGS.glob("*/*.pcap.xz"))
    return inputs(measure(tmp_path_factory.mktemp("tables"), captures))


def test_no_real_transfer_is_misnamed_and_those_with_loss_are_named(recorded):
    for flow in sender.sawtooth(*recorded).iter_rows(named=True):
        run = (RECORDINGS / flow["capture"]).parent
        true = json.loads((run / "truth.json").read_text())["settings"]["congestion_control"]
        accepted = (true,) if "loss" in run.name else (true, "unknown")
        assert flow["congestion_control"] in accepted, flow["capture"]
        assert not flow["is_aggressive"]


@pytest.mark.parametrize("tcp", ["reno", "cubic", "bbr"])
@pytest.mark.parametrize("fault", [POLICER, {"loss": {"p": 0.005}}], ids=["policer", "loss"])
def test_a_sender_is_named_behind_a_fault(tmp_path, tcp, fault):
    scenario = dumbbell(2e7, 0.06, 1, fault, duration_s=15, tcp=tcp, **KERNEL)
    assert verdicts(tmp_path, scenario) == {(tcp, False)}


def test_bbr_is_named_under_heavy_loss(tmp_path):
    scenario = dumbbell(2e7, 0.04, 1, {"loss": {"p": 0.15}}, tcp="bbr", **KERNEL)
    assert verdicts(tmp_path, scenario) == {("bbr", False)}


def test_bbr_is_named_on_a_changing_link(tmp_path):
    scenario = dumbbell(1e7, 0.05, 6, tcp="bbr", **KERNEL)
    scenario["forward"][0]["link"]["variation"] = {"sigma": 0.4}
    assert verdicts(tmp_path, scenario) == {("bbr", False)}


def test_reno_that_counts_delayed_acks_is_not_taken_for_cubic(tmp_path):
    scenario = dumbbell(5e6, 0.05, 1, duration_s=30, tcp="reno", byte_counting=False)
    assert verdicts(tmp_path, scenario) == {("reno", False)}


@pytest.mark.parametrize("tampering", [{"alpha": 3}, {"alpha": 12}, {"beta": 0.9}])
def test_a_tampered_sender_is_aggressive(tmp_path, tampering):
    scenario = dumbbell(1e7, 0.05, 1, duration_s=30, tcp="aimd", **tampering)
    assert verdicts(tmp_path, scenario) == {("other", True)}


def test_vegas_on_a_full_link_is_none_of_the_three(tmp_path):
    found = verdicts(tmp_path, dumbbell(1e7, 0.05, 1, tcp="vegas", **KERNEL))
    assert found <= {("other", False), ("unknown", False)}


@pytest.mark.parametrize("tcp", ["reno", "cubic", "bbr"])
@pytest.mark.parametrize("limit", [{"size_bytes": 300_000}, {"receive_window_bytes": 30_000}])
def test_a_sender_that_never_leaves_slow_start_is_unknown(tmp_path, tcp, limit):
    scenario = dumbbell(1e8, 0.05, 1, duration_s=4, tcp=tcp, **KERNEL, **limit)
    assert verdicts(tmp_path, scenario) == {("unknown", False)}


def test_random_scenarios_are_seldom_misnamed():
    flows = benchmark.examine(sender.sawtooth, seed=7, count=100)
    flows = flows.filter(benchmark.TRUE_NAME != "other")
    right = pl.col("congestion_control") == benchmark.TRUE_NAME
    wrong = ~right & (pl.col("congestion_control") != "unknown")
    assert flows.select(wrong.mean()).item() <= 0.03
    assert flows.filter(benchmark.IS_TELLING).select(right.mean()).item() >= 0.6


def test_a_flow_s_signs_do_not_depend_on_the_other_flows(recorded):
    flows, rounds, reductions = recorded
    alone = (algorithm.evidence(flows[at], rounds, reductions) for at in range(0, len(flows), 4))
    together = algorithm.evidence(flows[::4], rounds, reductions)
    assert_frame_equal(pl.concat(alone), together)


@pytest.mark.parametrize("value", [None, 0, -1, float("nan"), float("inf"), 1e300])
def test_absurd_values_leave_every_flow_a_name(recorded, value):
    for spoiled in range(3):
        tables = list(recorded)
        tables[spoiled] = tables[spoiled].with_columns(
            pl.lit(value, pl.Float64).alias(name)
            for name, kind in tables[spoiled].schema.items()
            if kind == pl.Float64
        )
        flows = sender.sawtooth(*tables)
        assert flows["flow_id"].equals(recorded[0]["flow_id"])
        assert set(flows["congestion_control"]) <= {*algorithm.NAMES, "unknown"}


def test_no_flows_give_no_rows(recorded):
    assert sender.sawtooth(*(table.clear() for table in recorded)).is_empty()


def test_trees_learn_a_rule_and_doubt_what_is_chance():
    rng = np.random.default_rng(1)
    rows = rng.random((600, trees.COLUMNS_TRIED))
    classes = np.where(rows[:, 0] > 0.5, 2, rng.integers(2, size=len(rows)))
    rows[rows[:, 0] > 0.9, 0] = np.nan
    model = trees.train(rows[:500], classes[:500], seed=1)
    given, is_ruled = model.probabilities(rows[500:]), classes[500:] == 2
    assert ((given[:, 2] > 0.5) == is_ruled).mean() >= 0.95
    assert given[~is_ruled, 0].mean() == pytest.approx(0.5, abs=0.15)
