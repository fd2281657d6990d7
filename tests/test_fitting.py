"""Diagnoses, fits and remedies, against what the kernel did and the simulator was given."""

import json
import math
from statistics import fmean, median

import polars as pl
import pytest
import recovery
from accuracy import RECORDINGS
from kernel_runs import dumbbell
from polars.testing import assert_frame_equal
from product import EXAMPLES, call
from scipy import stats

from flowfit import _engine
from flowfit.analysis import findings
from flowfit.analysis.fitting import history, intervals, profile, sender
from flowfit.analysis.measured import Measured
from flowfit.base import files
from flowfit.collectors.scenario import Scenario
from flowfit.collectors.simulator import Run, record, simulate

LIMITS = {
    "bbr-loss": "bottleneck",
    "cubic-loss-ipv6-no-timestamps": "loss",
    "cubic-loss-long": "loss",
    "cubic-mix-loss": "loss",
    "cubic-queue": "bottleneck",
    "cubic-timed-mix-bare": "reordering",
    "reno-application": "application",
    "reno-loss": "loss",
    "reno-loss-no-sack": "loss",
    "reno-mix-bare": "reordering",
    "reno-queue-bare": "bottleneck",
    "reno-receiver-window": "receiver_window",
}
CLASSIC = {"profile": "classic"}


@pytest.fixture(scope="module")
def files_of(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    captures = [(str(path), path) for path in sorted(RECORDINGS.glob("*/*.pcap.xz"))]
    _engine.extract(captures, folder, False, False, lambda _: None)
    return lambda table: [files.table_file(folder, table)]


@pytest.fixture(scope="module")
def measured(files_of):
    return Measured.read(files_of)


@pytest.fixture(scope="module")
def recorded(measured):
    return findings.examine(measured).tables


def rows(tables, table, run, end="receiver", **equal):
    flows = tables["flows"].filter(pl.col("unique_bytes") > 0)
    flow = flows.filter(capture=str(RECORDINGS / run / f"{end}.pcap.xz"))
    return tables[table].filter(flow_id=flow["flow_id"].item(), **equal).to_dicts()


def settings(run):
    return json.loads((RECORDINGS / run / "truth.json").read_text())["settings"]


def examined(folder, scenario, end="receiver"):
    record(Run(Scenario.of(scenario), 1), folder)
    tables = findings.examine_capture(folder / f"{end}.pcap", 100_000).tables
    return tables | {"flow": tables["flows"].sort("unique_bytes").row(-1, named=True)}


def fit(tables, model, parameter):
    return tables["fits"].row(
        by_predicate=(pl.col("model") == model) & (pl.col("parameter") == parameter), named=True
    )


@pytest.mark.parametrize("end", ["sender", "middle", "receiver"])
def test_the_limit_and_the_algorithm_of_real_transfers_are_named(recorded, end):
    for run, limit in LIMITS.items():
        (flow,) = rows(recorded, "flows", run, end)
        assert (run, flow["limited_by"]) == (run, limit)
        if limit in ("bottleneck", "loss"):
            assert (run, flow["congestion_control"]) == (run, settings(run)["congestion_control"])
        assert sum(row["share"] for row in rows(recorded, "limits", run, end)) == pytest.approx(1)


@pytest.mark.parametrize("end", ["sender", "receiver"])
def test_the_path_of_real_transfers_is_recovered(recorded, end):
    def estimate(run, model, parameter):
        return rows(recorded, "fits", run, end, model=model, parameter=parameter)[0]["estimate"]

    for run in ("cubic-queue", "reno-loss", "reno-receiver-window"):
        link_bps = settings(run)["rate_bps"] * 1448 / 1500
        assert estimate(run, "bottleneck", "rate_bps") == pytest.approx(link_bps, rel=0.02)
    queue = settings("cubic-queue")["queue_packets"]
    assert estimate("cubic-queue", "bottleneck", "buffer_segments") == pytest.approx(queue, abs=3)
    for run in ("cubic-mix-loss", "reno-mix-bare"):
        assert estimate(run, "mix", "mean_delay_s") == pytest.approx(
            settings(run)["mix_s"], rel=0.15
        )
    interval_s = settings("cubic-timed-mix-bare")["mix_s"]
    if end == "receiver":
        assert estimate("cubic-timed-mix-bare", "mix", "interval_s") == pytest.approx(
            interval_s, 0.01
        )


def test_a_model_that_does_not_apply_gives_a_reason_and_no_number(recorded):
    for run, reason in (("bbr-loss", "BBR"), ("reno-receiver-window", "no loss was seen")):
        (row,) = rows(recorded, "predictions", run, model="mathis")
        assert reason in row["reason"]
        assert (row["predicted_bps"], row["rank"]) == (None, None)
    (row,) = rows(recorded, "fits", "bbr-loss", model="aimd")
    assert (row["estimate"], row["reason"]) == (None, "BBR has no sawtooth")


def test_the_square_root_law_has_the_interval_of_a_poisson_count(recorded):
    (flow,) = rows(recorded, "flows", "reno-loss")
    (row,) = rows(recorded, "predictions", "reno-loss", model="mathis")
    window = math.sqrt(1.5 / flow["loss_episode_rate"])
    assert row["predicted_bps"] == pytest.approx(8 * flow["mss"] * window / flow["rtt_median_s"])
    most = flow["loss_episodes"] * (row["predicted_bps"] / row["ci_low_bps"]) ** 2
    assert stats.poisson.cdf(flow["loss_episodes"], most) == pytest.approx(0.025)


def test_our_mix_model_ranks_above_the_paper_s_on_a_real_transfer(recorded):
    ranks = {r["model"]: r["rank"] for r in rows(recorded, "predictions", "reno-mix-bare")}
    assert (ranks["reordering"], ranks["mix"]) == (1, 2)


def test_random_scenarios_are_recovered_within_the_bars(tmp_path):
    cases = recovery.draw(seed=7, count=36)
    scores, picked = recovery.score(cases, recovery.fit(cases, 7, tmp_path))
    assert median(scores["mean_delay_s"]["errors"]) <= 0.15
    assert median(scores["alpha"]["errors"]) <= 0.15
    assert median(scores["beta"]["errors"]) <= 0.05
    assert fmean(picked) >= 0.7
    assert fmean(hit for each in scores.values() for hit in each["covered"]) >= 0.85


@pytest.mark.parametrize(
    ("sender", "algorithm"),
    [
        ({"tcp": "reno"}, "reno"),
        ({"tcp": "cubic"}, "cubic"),
        ({"tcp": "aimd", "alpha": 3}, "other"),
        ({"tcp": "aimd", "beta": 0.9}, "other"),
    ],
)
def test_only_a_tampered_sender_is_called_aggressive(tmp_path, sender, algorithm):
    tables = examined(tmp_path, dumbbell(1e7, 0.05, 1, duration_s=30, **sender), "sender")
    assert tables["flow"]["congestion_control"] == algorithm
    conduct = "aggressive" if algorithm == "other" else "standard"
    assert fit(tables, "aimd", "conduct")["choice"] == conduct


def test_a_policer_is_told_from_bursts_of_random_loss(tmp_path):
    policer = {"policer": {"rate_bps": 3e6, "burst_bytes": 100_000}}
    tables = examined(tmp_path, dumbbell(2e7, 0.04, 1, policer))
    assert tables["flow"]["limited_by"] == "policer"
    assert fit(tables, "policer", "rate_bps")["estimate"] == pytest.approx(3e6 * 0.965, rel=0.03)
    assert fit(tables, "policer", "burst_bytes")["estimate"] == pytest.approx(96_500, rel=0.2)
    bursts = {"loss": {"kind": "drop_tail", "p": 0.003}}
    assert examined(tmp_path, dumbbell(1e8, 0.04, 1, bursts))["flow"]["limited_by"] == "loss"


@pytest.mark.parametrize("end", ["sender", "receiver"])
def test_flows_that_share_a_link_are_limited_by_it_and_not_by_loss(tmp_path, end):
    tables = examined(tmp_path, dumbbell(2e7, 0.04, 1, count=4, start_gap_s=0.01), end)
    bulk = tables["flows"].filter(pl.col("unique_bytes") > 0)
    assert bulk["limited_by"].to_list() == ["bottleneck"] * 4
    assert set(tables["remedies"]["remedy"]) == {"double_link"}


def test_a_short_transfer_is_limited_by_slow_start(tmp_path):
    tables = examined(tmp_path, dumbbell(1e8, 0.05, 1, size_bytes=300_000))
    assert tables["flow"]["limited_by"] == "slow_start"
    assert set(tables["rounds"]["limited_by"]) == {"slow_start"}


MIXED = {"mix": {"mean_delay_s": 0.005}}


@pytest.mark.parametrize(
    ("remedy", "faults", "flow", "mended_faults", "mended_flow"),
    [
        ("remove_loss", [{"loss": {"p": 0.01}}], {}, [], {}),
        ("enlarge_window", [], {"receive_window_bytes": 20_000}, [], {}),
        ("raise_dupthresh", [MIXED], CLASSIC, [MIXED], CLASSIC | {"dupthresh": 12}),
    ],
)
def test_a_remedy_brings_what_was_predicted(
    tmp_path, remedy, faults, flow, mended_faults, mended_flow
):
    tables = examined(tmp_path, dumbbell(3e7, 0.05, 1, *faults, duration_s=40, **flow))
    (row,) = tables["remedies"].filter(remedy=remedy).to_dicts()
    mended = dumbbell(3e7, 0.05, 1, *mended_faults, duration_s=40, **mended_flow)
    assert row["predicted_bps"] > 2 * row["measured_bps"]
    assert row["predicted_bps"] == pytest.approx(simulate(mended).transfers["goodput_bps"][0], 0.2)


def test_a_hidden_next_limit_gives_a_bound_that_holds(recorded):
    (row,) = rows(recorded, "remedies", "reno-mix-bare", remedy="use_rack")
    assert (row["bound"], row["next_limit"], row["ci_high_bps"]) == ("at_least", "unknown", None)
    assert row["measured_bps"] < row["predicted_bps"] < settings("reno-mix-bare")["rate_bps"]


MAY_BE_UNKNOWN = [
    *("mss", "rtt_min_s", "rtt_median_s", "goodput_bps", "transfer_time_s", "rtt_s", "loss_rate"),
    *("packet_train_bps", "cwnd_before_segments", "cwnd_after_segments", "lateness_s", "sack"),
    *("round_segments", "dupthresh_needed", "timestamps", "window_scale", "loss_episode_rate"),
    *("receiver_window_max_bytes", "late_holes", "late_hole_mean_s", "offset_bytes"),
]
ALWAYS_KNOWN = ["delivered_bytes", "cwnd_segments", "sent_segments", "loss_episodes"]


def test_a_mistake_in_a_model_is_not_taken_for_a_reason():
    with pytest.raises(TypeError):
        profile.attempt(lambda flow: 2 * flow["mss"], {"mss": None})


@pytest.mark.parametrize("value", [None, 0, 1, 10**9])
def test_no_gap_or_absurd_value_in_the_tables_stops_the_fitting(measured, value):
    """Each of three flows is copied once for each column, with that column spoiled."""
    columns = [*MAY_BE_UNKNOWN, *([] if value is None else ALWAYS_KNOWN)]
    chosen = pl.col("capture").str.contains("(reno-loss|cubic-queue|reno-mix-bare)/receiver")
    flows = measured.flows.filter(chosen, pl.col("unique_bytes") > 0)
    copies = (
        flows.select(old=pl.col("connection_id"))
        .join(pl.DataFrame({"spoiled": columns}), how="cross")
        .with_row_index("copy")
    )

    def spoil(rows):
        # A connection's flows have its id and the next.
        ids = [name for name in rows.columns if name.endswith(("flow_id", "connection_id"))]
        return (
            rows.with_columns(old=pl.col(ids[0]) // 2 * 2)
            .join(copies, on="old", maintain_order="right_left")
            .with_columns(
                pl.when(spoiled=name).then(pl.lit(value).cast(kind)).otherwise(name).alias(name)
                for name, kind in rows.schema.items()
                if name in columns
            )
            .with_columns(pl.col(ids) % 2 + 2 * pl.col("copy").cast(pl.Int64))
            .drop("copy", "spoiled", "old")
        )

    found = findings.examine(Measured(*map(spoil, vars(measured).values()))).tables
    assert found["flows"]["limit_evidence"].count() == len(copies)
    assert found["predictions"]["flow_id"].n_unique() == len(copies)


def test_a_flow_s_findings_do_not_depend_on_the_flows_that_are_fitted_with_it(files_of, recorded):
    ids = recorded["flows"]["connection_id"].unique().sort()
    parts = [findings.examine(Measured.read(files_of, ids[turn::3])).tables for turn in range(3)]
    for name, whole in recorded.items():
        joined = pl.concat(part[name] for part in parts)
        assert_frame_equal(joined, whole, check_row_order=False)


def test_a_reduction_in_a_flow_s_last_round_does_not_count_for_the_next_flow(measured):
    rounds = history.rounds_of(measured)
    cuts = history.cuts_of(measured, rounds)
    flows = measured.flows.filter(pl.col("unique_bytes") > 0)
    lasts = rounds.group_by("flow_id").agg(pl.col("row").max())
    final = cuts.unique("flow_id", keep="last").drop("row").join(lasts, on="flow_id")
    final = final.with_columns(pl.col("cut") + len(cuts)).select(cuts.columns)
    before, after = (
        sender.sawtooth(flows, rounds, each).select("alpha", "alpha_steps")
        for each in (
            cuts,
            pl.concat([cuts, final.with_columns(cause=pl.lit("fast"))]),
        )
    )
    assert_frame_equal(before, after)


def test_the_t_quantile_is_scipy_s():
    clusters = pl.DataFrame({"n": range(2, 60)})
    ours = clusters.select(intervals.student(pl.col("n"))).to_series().to_list()
    assert ours == pytest.approx(stats.t.ppf(0.975, clusters["n"] - 1), rel=0.01)


@pytest.mark.parametrize("flow", [{"tcp": "bbr"}, {"tcp": "reno", "sack": False}])
def test_the_scenario_of_any_sender_runs_in_the_simulator(tmp_path, flow):
    link = {"link": {"rate_bps": 1e7, "delay_s": 0.02, "queue_packets": 60}}
    keys = {"forward": [link, {"loss": {"p": 0.005}}], "flows": [{"profile": "kernel"} | flow]}
    original = record(Run(Scenario.of(keys), 1), tmp_path)["goodput_bps"][0]
    call("explain", tmp_path / "sender.pcap", "--scenario", tmp_path / "fitted.yaml")
    fitted = Scenario.load(tmp_path / "fitted.yaml")
    assert fitted.flows[0].tcp == flow["tcp"]
    goodput_bps = simulate(fitted, range(10)).transfers["goodput_bps"].median()
    assert goodput_bps == pytest.approx(original, rel=0.25)


def test_explain_writes_a_scenario_that_behaves_like_the_flow(tmp_path):
    capture, path = EXAMPLES / "cubic-random-loss-ipv6.pcapng.xz", tmp_path / "fitted.yaml"
    (flow,) = json.loads(call("explain", capture, "--format", "json", "--scenario", path).stdout)
    goodput_bps = simulate(Scenario.load(path), range(10)).transfers["goodput_bps"].median()
    assert goodput_bps == pytest.approx(flow["goodput_bps"], rel=0.25)
    assert "exists" in call("explain", capture, "--scenario", path, status=2).stderr
    text = call("explain", capture, "--flow", "[2001:db8::2]:5001").stdout
    for words in ("a lab recording", "Root cause: packet loss", "1.  Remove the loss: "):
        assert words in text
    assert "Bernoulli" not in text
    assert "Bernoulli" in call("explain", capture, "--fits").stdout
    assert "`7`" in call("explain", capture, "--flow", "7", status=2).stderr
