"""The private network, and the study of the paper."""

import signal
import subprocess
import sys
import time

import pytest
from click.testing import CliRunner
from product import EXAMPLES, Extracted, flowfit, query
from tor_files import read, tables_of

from flowfit.analysis import store
from flowfit.analysis.studies import tor as study
from flowfit.analysis.studies.framework.study import Run
from flowfit.cli import main
from flowfit.collectors.tor import lab
from flowfit.collectors.tor.settings import Lab

SHORT = """
rates_bps: [3000000, 5000000, 8000000, 20000000, 30000000]
circuits: [[1, 4, 5], [4, 1], [5, 2, 4, 3], [4, 5, 2], [3, 4], [4, 3, 5, 2, 1]]
repeats: 1
random_circuits: 0
delay_s: 0.01
competing: {circuits: 3, rounds: 1, duration_s: 3, path_length: 5}
"""


@pytest.mark.usefixtures("user_namespaces")
def test_in_a_real_network_the_model_predicts_circuits_that_it_has_not_seen(tmp_path, program):
    program("tor")
    (tmp_path / "short.yaml").write_text(SHORT)
    said = flowfit("tor", "lab", "short.yaml", "--no-report", cwd=tmp_path).stdout
    assert "6 circuits ran at" in said
    # The keys and logs are gone with the network.
    assert sorted(path.name for path in tmp_path.iterdir()) == ["short.yaml", "tor-lab"]
    folder = tmp_path / "tor-lab"
    *downloads, _, _, _ = query(folder / "results", "from downloads order by started_at")
    # Each link is crossed twice, and the exit reaches the server at once.
    for row in downloads:
        assert row["rtt_s"] > 0.02 * row["path_length"]
    # All three have the slowest relay, whose bucket adds a second's worth to their three seconds.
    shares = query(folder / "results", "from downloads where selection = 'competing'")
    assert len(shares) == 3 and not all(row["error"] for row in shares)
    assert sum(8 * row["size_bytes"] for row in shares if not row["error"]) < 4 * 3e6
    assert [row["path_length"] for row in downloads] == [3, 2, 4, 3, 2, 5]
    assert [row["min_rate_limit_bps"] / 1e6 for row in downloads] == [3, 3, 5, 5, 8, 3]
    for row in downloads:
        assert row["predicted_bps"] == pytest.approx(row["steady_bps"], rel=0.15)
    (claim,) = query(folder / "results", "from claims where claim like 'A path is no faster%'")
    assert "of 6 downloads" in claim["quantity"] and claim["measured_value"] <= 1
    captured = Extracted(tmp_path, (folder / lab.CAPTURE).read_bytes())
    assert (captured.one("inputs")["origin"], captured.one("inputs")["status"]) == ("lab", "ok")
    served = sum(flow["payload_bytes"] for flow in captured.rows("flows", src_port=80))
    assert served > sum(row["size_bytes"] for row in downloads) / 2


@pytest.mark.usefixtures("user_namespaces")
def test_a_lab_that_is_stopped_leaves_no_files(tmp_path, program):
    program("tor")
    with subprocess.Popen([sys.executable, "-m", "flowfit", "tor", "lab"], cwd=tmp_path) as run:
        while run.poll() is None and not list(tmp_path.glob(".*/authority")):
            time.sleep(0.05)
        run.terminate()
    assert (run.returncode, list(tmp_path.iterdir())) == (128 + signal.SIGTERM, [])


def test_without_tor_the_lab_says_how_to_install_it(tmp_path):
    call = ["tor", "lab", "-o", str(tmp_path / "lab")]
    done = CliRunner().invoke(main, call, env={"PATH": str(tmp_path)})
    assert (done.exit_code, "apt install tor" in done.stderr) == (1, True)
    assert not list(tmp_path.iterdir())


def test_the_lab_writes_over_nothing(tmp_path):
    (tmp_path / "mine").touch()
    done = CliRunner().invoke(main, ["tor", "lab", "-o", str(tmp_path)])
    assert (done.exit_code, "not empty" in done.stderr) == (2, True)


def test_the_default_circuits_put_the_slowest_relay_in_every_place():
    circuits = lab.circuits_of(Lab(repeats=1, random_circuits=1))
    chosen = [path for selection, path in circuits if selection == "chosen"]
    assert chosen == [[1, 9, 10], [9, 1, 10], [9, 10, 1], [7, 8, 9, 10]]
    assert [len(set(path)) for selection, path in circuits if selection == "uniform"] == [
        2,
        3,
        4,
        5,
    ]


def test_the_synthetic_relays_have_the_papers_four_figures():
    (listing,) = read((EXAMPLES / "synthetic-2007-relays.csv").read_bytes())
    rates = (listing.relays["advertised_bps"] / 8000).clip(upper_bound=1500)
    assert (listing.origin, len(rates), rates.median()) == ("synthetic", 1044, pytest.approx(50))
    assert (rates < 100).mean() == pytest.approx(0.7, abs=0.002)
    assert rates.filter(rates < 199).sum() / rates.sum() == pytest.approx(0.245, abs=0.002)


def test_the_recording_is_predicted_within_the_bar():
    tables = tables_of((EXAMPLES / "tor-lab.tar.xz").read_bytes())
    (fit,) = tables["download_fits"].filter("is_best").to_dicts()
    assert not fit["uses_own_rtt"]
    assert (fit["origin"], fit["basis"], fit["downloads"]) == ("lab", "limit", 72)
    assert fit["max_error"] < 0.15


def test_the_study_needs_no_inputs_and_counts_no_figure_that_was_built_in(monkeypatch):
    monkeypatch.setattr(Run, "read", lambda _, table: store.frame(table, []))
    findings = [study.STUDY.findings("tor", name, Run()) for name in study.STUDY.experiment_names]
    claims = [claim for tables in findings for claim in tables["claims"]]
    kinds = {(c["is_mathematical"], c["verdict"], bool(c["missing_data"])) for c in claims}
    assert kinds == {(True, "holds", False), (False, "untested", True)}
    assert {c["measured_value"] for c in claims if c["location"] == "Figs. 4 and 5"} == {None}
    figures = {panel["figure"] for tables in findings for panel in tables["study_panels"]}
    assert figures == {
        "bandwidths",
        "mean-bound",
        "remedies",
        "slowest-relay",
        "length",
        "sharing",
        "windows",
    }


def test_no_other_circuit_is_promised_more_than_the_fastest_relay_passes():
    tables = tables_of((EXAMPLES / "tor-lab.tar.xz").read_bytes())
    rows = tables["downloads"].join(tables["download_diagnoses"], on="download_id")
    promised_bps = 8 * rows["size_bytes"] / rows["duration_s"] * rows["speedup"]
    # The recording's relays are limited to 3 to 48 Mbit/s.
    assert promised_bps.count() == 72 and promised_bps.max() <= 48e6
