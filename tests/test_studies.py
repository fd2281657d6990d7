"""Verdicts, intervals, and the quicker experiments from their jobs to the report."""

import re

import duckdb
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from product import ROOT, call
from scipy import stats

from flowfit.analysis import studies
from flowfit.analysis.studies._captured import capture
from flowfit.analysis.studies.framework import estimates, rule
from flowfit.analysis.studies.framework.claims import Claim, at_least, at_most, between, within
from flowfit.analysis.studies.framework.estimates import Estimate
from flowfit.analysis.studies.framework.study import FINDING_TABLES, Run
from flowfit.analysis.studies.mix._setup import Network
from flowfit.collectors.simulator import simulate
from flowfit.reports import drawing, references
from flowfit.reports.content import Paragraph
from flowfit.reports.look import Look
from flowfit.reports.sections import studies as section
from flowfit.reports.source import Source
from flowfit.run import layout
from flowfit.run.steps import describe_studies, run_experiment
from flowfit.workflow.settings.studies import Studies

PAPERS = ["mix", "shaping", "tampered", "transfer_time"]


@pytest.mark.parametrize(
    ("tolerance", "values", "verdict"),
    [
        (within(0.1), {"measured": 10.9}, "holds"),
        (within(0.1), {"measured": 11.1}, "fails"),
        (within(0.1), {"measured": Estimate(10.5, 9.9, 11.1)}, "depends"),
        (within(0.1), {"measured": 10, "judged": "model"}, "fails"),
        (at_least(5), {"measured": 6, "other_settings": {"a": 4}}, "depends"),
        (at_most(5), {"measured": 6, "other_settings": {"a": Estimate(7, 5.5, 9)}}, "fails"),
        (between(1, 2), {"measured": Estimate(1.5, 1, 2)}, "holds"),
        (within(0.1), {"measured": 10, "missing_data": "a real network"}, "untested"),
        (rule.MORE, {"measured": 1}, "fails"),
        (rule.SAME, {"measured": 1.35}, "fails"),
    ],
)
def test_a_verdict_follows_from_the_values_and_the_tolerance(tolerance, values, verdict):
    claim = Claim(
        location="", claim="", quantity="", paper=10, model=20, tolerance=tolerance, **values
    )
    assert claim.row()["verdict"] == verdict


@pytest.mark.parametrize(
    ("tolerance", "ends"),
    [
        (rule.calculated("13.30"), (13.295, 13.305)),
        (rule.calculated(60), (59.5, 60.5)),
        (rule.measured(500), (450, 550)),
        (rule.measured(3), (2.5, 3.5)),
        (rule.share(0.81), (0.76, 0.86)),
        (rule.share(24.5, whole=100), (22.05, 26.95)),
    ],
)
def test_the_rule_gives_the_ranges_that_the_manual_states(tolerance, ends):
    assert (tolerance.low, tolerance.high) == ends


def test_no_study_of_a_paper_sets_a_tolerance_of_its_own():
    own = re.compile(r"\b(within|between|at_least|at_most|Tolerance)\(")
    files = [p for p in (ROOT / "analysis/studies").rglob("*.py") if p.parent.name != "framework"]
    assert files and [path.name for path in files if own.search(path.read_text())] == []


@pytest.mark.parametrize("size", [3, 10, 200])
def test_the_interval_of_a_mean_is_student_s(size):
    sample = np.random.default_rng(1).normal(5, 1, size)
    ends = stats.ttest_1samp(sample, 0).confidence_interval()
    assert estimates.mean(sample) == pytest.approx([sample.mean(), *ends], abs=np.ptp(ends) / 10)


def test_a_paper_that_the_text_names_is_cited_once():
    cite = references.Citations()
    text = [Paragraph("Weights by Ting, RR-TCP's dupthresh, and Pries et al.")]
    assert cite(references.PAPERS["Pries"]) == "[1]"
    assert cite.missing_from(text) == ["RR-TCP", "Ting"]


@given(st.integers(1, 20), st.integers(0, 20))
def test_jain_s_index_is_the_share_of_flows_that_are_served(served, starved):
    index = estimates.jain_index([3] * served + [0] * starved)
    assert index == pytest.approx(served / (served + starved))


def test_the_config_chooses_the_studies_and_their_sizes(tmp_path):
    assert set(PAPERS) <= set(Studies().chosen(has_inputs=False))
    assert Studies().chosen(has_inputs=True) == []
    assert Studies(run="mix").chosen(has_inputs=True) == ["mix"]
    assert len(Run("paper").seeds(5, 20)) == 20
    assert not set(Run("paper", 1).seeds(5, 1000)) & set(Run("paper", 2).seeds(5, 1000))
    (tmp_path / "c.yaml").write_text("studies: {run: [mixx]}")
    assert "tampered" in call("run", "--config", "c.yaml", cwd=tmp_path, status=2).stderr


def test_what_the_analyser_reads_from_the_captures_is_the_simulator_s_truth():
    scenario = Network(dupthresh=6).scenario(40, warmup_s=10) | {"seed": 3}
    flow, truth = (
        capture(scenario, 3, receiver=True),
        simulate(scenario).transfers.row(0, named=True),
    )
    assert flow.max_cwnds.mean() == pytest.approx(truth["mean_max_cwnd_segments"] - 0.5, abs=0.3)
    (packets_per_s,) = flow.rates([10, flow.rounds["s"][-1]])
    assert packets_per_s == pytest.approx(truth["goodput_bps"] / 8 / 472, rel=0.01)
    rtt_s = flow.rounds.filter(pl.col("s") >= 10)["rtt_s"].mean()
    assert rtt_s == pytest.approx(truth["rtt_mean_s"], rel=0.05)
    assert flow.reorder_ratio == pytest.approx(
        truth["reordered_segments"] / truth["sent_packets"], rel=0.05
    )


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("studies")
    with pytest.MonkeyPatch.context() as patch, duckdb.connect() as connection:
        patch.chdir(folder)
        describe_studies.main("quick", "1", "mix", "shaping")
        for job in ("mix no_mix", "mix one_mix", "shaping fairness", "shaping borrowing"):
            run_experiment.main("quick", "1", *job.split())
        for table in ("studies", *FINDING_TABLES):
            parts = layout.STUDIES / f"**/{table}.parquet"
            connection.execute(f"create table {table} as from '{parts}'")
        yield Source(connection)


@pytest.mark.parametrize(
    ("words", "measured", "verdict"),
    [
        ("comes to 8.27", 5.171, "fails"),
        ("peaks at 8.76", 8.54, "depends"),
        ("31.23 packets", 124, "fails"),
        ("do not depend on the RTT", 12.9 / 8.54, "fails"),
        ("chance of no fast retransmit", 5916 / 1458, "fails"),
        ("TCP gets the link's full rate", 2441.4, "holds"),
        ("inversely proportional", 1, "holds"),
        ("four FTP flows", 65, "holds"),
    ],
)
def test_claims_come_out_as_in_ns_2_or_by_arithmetic(source, words, measured, verdict):
    row = source.row("from claims where contains(claim, ?)", words)
    judged = row[f"{row['judged']}_value"]
    assert (judged, row["verdict"]) == (pytest.approx(measured, rel=0.05), verdict)


def test_the_report_has_each_claim_and_labels_simulated_figures(source):
    blocks = list(section.blocks(source))
    tables, figures = ([b for b in blocks if b.kind == kind] for kind in ("table", "figure"))
    assert sum(len(table.rows) for table in tables) == source.count("claims")
    assert len(figures) == 5
    links = {anchor for table in tables for anchor in table.browsing.anchors}
    assert links == {f"figure-{figure.name}" for figure in figures}
    for figure in figures:
        assert "simulated" in drawing.as_svg(figure.plot, Look())[0].lower()


def test_an_empirical_claim_s_value_has_an_interval(source):
    empirical = source.rows("from claims where not is_mathematical")
    assert empirical and all(row["ci_low"] <= row["ci_high"] for row in empirical)


def test_mathematical_claims_are_tallied_apart(source):
    counts = source.rows(
        "select count(*) as n from claims group by is_mathematical order by is_mathematical"
    )
    tally = r"Of (\d+) empirical claims, .* Of (\d+) mathematical claims"
    said = re.search(tally, " ".join(section.findings(source))).groups()
    assert list(map(int, said)) == [row["n"] for row in counts]


def test_a_finding_that_fails_on_today_s_linux_is_not_counted_against_its_paper():
    with duckdb.connect() as connection:
        connection.execute(
            """create table studies as from (values ('a', 'A', 'Old'), ('b', 'Several', 'New'))
                t(study, paper, title);
            create table claims as
            from (values ('a', 'A', 'holds', false), ('b', 'A', 'fails', false))
                t(study, paper, verdict, is_mathematical)"""
        )
        assert list(section.findings(Source(connection))) == [
            "The studies list 1 claim from 1 paper.",
            "Of 1 empirical claim, 1 holds.",
            "“New” tries the findings anew, in 1 claim.",
            "Of 1 empirical claim, 1 fails.",
        ]


def test_the_same_seed_gives_the_same_findings():
    def findings(seed):
        return studies.load("shaping").findings("shaping", "fairness", Run(seed=seed))

    assert findings(1) == findings(1) != findings(2)


def test_the_study_in_the_docs_runs():
    code = re.search("```python\n(.*?)```", (ROOT / "docs/studies.md").read_text(), re.S)[1]
    exec(code, names := {})
    found = names["STUDY"].findings("dice", "throws", Run())
    assert ([row["verdict"] for row in found["claims"]], len(found["study_points"])) == (
        ["holds"],
        6,
    )


def test_only_holding_data_fills_a_gateway_s_buffer():
    def held(scheme):
        gateway = {"rate_bps": 1_200_000, "scheme": scheme}
        flow = {"profile": "classic", "receive_window_bytes": 30 * 1460}
        path = [{"gateway": gateway}, {"link": {"delay_s": 0.045}}]
        truth = simulate({"duration_s": 30, "warmup_s": 20, "forward": path, "flows": [flow]})
        row = truth.elements.filter(pl.col("kind") == "gateway").row(0, named=True)
        return row["mean_queue_packets"], row["mean_held_acks"]

    # The pipe holds 10 of the window's 30 packets.
    expected = {"pfq": (20, 0), "tcr": (0, 0), "postack": (0, 20), "postack_drr": (0, 20)}
    for scheme, packets in expected.items():
        assert held(scheme) == pytest.approx(packets, abs=1.1), scheme
