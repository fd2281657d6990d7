"""Traces of a link's rate: their two formats, their mistakes, and their place in a workflow."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from product import call, flowfit, query

from flowfit.collectors.scenario import Scenario
from flowfit.collectors.scenario.rate_trace import parse
from flowfit.collectors.simulator import Run

SCENARIO = "{duration_s: 4, warmup_s: 2, forward: [link: {trace: rate.csv, delay_s: 0.01}]}"
TABLE = "time_s,rate_bps\n0,2e6\n0.5,6e6\n"


@given(st.lists(st.integers(0, 50), min_size=1, max_size=60).filter(any).map(sorted))
def test_each_line_of_a_mahimahi_trace_is_worth_1500_bytes(times_ms):
    steps = parse("".join(f"{time}\n" for time in times_ms))
    starts = [0, *(step.end_s for step in steps[:-1])]
    bits = [(end - start) * rate for start, (end, rate) in zip(starts, steps, strict=True)]
    assert min(bits) >= 0
    assert (steps[-1].end_s, sum(bits)) == pytest.approx(
        (times_ms[-1] / 1000, 12_000 * len(times_ms))
    )


@pytest.mark.parametrize(
    "content",
    [
        TABLE,
        "sep=,\nOn a train, northbound\n,\nTime (s),Rate (bps)\n0,2e6\n#0.2,1e6\n0.5,6e6\n",
        "Time_s;Rate_bps\r\n10;2000000\r\n10,5;6000000\r\n;\r\n",
        '# measured on a train\nplace\trate_bps\ttime_s\n"a b"\t2e6\t0\n\nc\t6e6\t0.5',
    ],
)
def test_a_table_as_people_save_it_gives_the_same_steps(content):
    assert parse(content) == ((0.5, 2e6), (1, 6e6))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("5\n3\n", "line 2 should be a whole number of milliseconds"),
        ("0\n0\n", "should be over 0"),
        ("0,2e6\n1,3e6\n", "the columns `time_s` and `rate_bps`"),
        ("time_s,rate_bps\n0,2e6\n", "at least two rows"),
        ("time_s,rate_bps\n0,2e6\n0,3e6\n", "line 3: `time_s` should rise"),
        ("time_s,rate_bps\n1.7e12,2e6\n1.7e12,3e6\n", "line 3: `time_s` should rise"),
        ("time_s,rate_bps\n0,2e6\n1,fast\n", "line 3: `rate_bps` is `fast`"),
        ("time_s,rate_bps\n0,2e6\n#N/A,1e6\n2,3e6\n", "line 3: `time_s` is `#N/A`"),
        ("Time (ms),Rate (bps)\n0,2e6\n1,3e6\n", "the columns `time_s` and `rate_bps`"),
        ("time_s,rate_bps\n0,20\n1,30\n", "not in Mbit/s"),
        ("time_s,rate_bps\n0,0\n1,0\n", "always 0"),
    ],
)
def test_a_wrong_trace_is_named_with_its_cause(tmp_path, content, cause):
    (tmp_path / "rate.csv").write_text(content)
    (tmp_path / "s.yaml").write_text(SCENARIO)
    said = call("simulate", tmp_path / "s.yaml", "-o", tmp_path / "out", status=2).stderr
    assert "rate.csv: " in said
    assert cause in said


def test_a_run_goes_by_its_trace_s_content_and_not_by_its_place(tmp_path):
    def run_id(name, content):
        (tmp_path / name).mkdir()
        (tmp_path / name / "rate.csv").write_text(content)
        (tmp_path / name / "s.yaml").write_text(SCENARIO)
        return Run(Scenario.load(tmp_path / name / "s.yaml"), 1).id

    assert run_id("a", TABLE) == run_id("b", TABLE + "\n") != run_id("c", TABLE + "1,3e6")
    call("simulate", tmp_path / "a/s.yaml", "-o", tmp_path / "out")
    again = json.loads((tmp_path / "out/truth.json").read_text())["scenario"]
    (tmp_path / "again.yaml").write_text(json.dumps(again))
    call("simulate", tmp_path / "again.yaml", "-o", tmp_path / "out")
    (tmp_path / "a/rate.csv").write_text(TABLE + "1,3e6")
    assert "has changed" in call("simulate", tmp_path / "again.yaml", status=2, cwd=tmp_path).stderr


def test_an_edit_of_a_trace_redoes_its_sweep_and_its_path_stays_private(tmp_path, monkeypatch):
    monkeypatch.setenv("FLOWFIT_KEY_FILE", str(tmp_path / "key"))
    (folder := tmp_path / "secret").mkdir()
    (folder / "s.yaml").write_text(SCENARIO)
    (tmp_path / "steady.mm").write_text("4\n")
    vary = {"forward[0].link.trace": ["steady.mm"]}
    sweeps = {"a": {"scenario": "secret/s.yaml"}, "b": {"scenario": "secret/s.yaml", "vary": vary}}
    (tmp_path / "config.yaml").write_text(json.dumps({"sweeps": sweeps, "anonymize": True}))
    results = tmp_path / "results"
    for content, mean_bps in ((TABLE, 4e6), (TABLE.replace("6e6", "10e6"), 6e6)):
        (folder / "rate.csv").write_text(content)
        flowfit("run", "--config", tmp_path / "config.yaml", "-o", results, "flowfit.duckdb")
        rows = query(results, "from runs join transfers using (run_id) order by name")
        rates_bps = [row["goodput_bps"] * 1500 / 1448 for row in rows]
        assert rates_bps == pytest.approx([mean_bps, 3e6], rel=0.03)
    stored = json.dumps([rows, query(results, "from meta")])
    assert ("secret" in stored, "steady" in stored) == (False, False)
    assert json.loads(rows[1]["parameters"]) == {"forward[0].link.trace": "trace 1"}
