"""Root causes and their cures, against the faults that the simulator was given."""

import re

import polars as pl
import pytest
from diagnosis import joined_late
from kernel_runs import dumbbell
from product import ROOT

from flowfit.analysis import findings
from flowfit.analysis.diagnosis.causes import CAUSES
from flowfit.collectors.scenario import Scenario
from flowfit.collectors.simulator import Run, record
from flowfit.reports import words
from flowfit.reports.colours import CAUSE_COLOURS

GALLERY = sorted((ROOT / "data/scenarios").glob("*.yaml"))
either_end = pytest.mark.parametrize("end", ["sender", "receiver"])


def examined(capture):
    return findings.examine_capture(capture).tables


def simulated(folder, scenario, end):
    record(Run(Scenario.of(scenario), 1), folder)
    return examined(folder / f"{end}.pcap")


def largest(tables):
    return tables["flows"].sort("unique_bytes").row(-1, named=True)


@pytest.mark.parametrize("path", GALLERY, ids=lambda path: path.stem)
def test_the_root_cause_of_each_scenario_in_the_gallery_is_named(tmp_path, path):
    cause = re.search(r"Root cause: (\w+)", path.read_text())[1]
    record(Run(Scenario.load(path), 1), tmp_path)
    # A SYN that was lost on its way leaves no trace at the server.
    for end in ("receiver",) if cause == "handshake" else ("sender", "receiver"):
        tables = examined(tmp_path / f"{end}.pcap")
        if path.stem == "nginx_limit_rate":
            # Its timer's period is about the RTT, so ACKs seem to release each write.
            (doubt,) = tables["time_spent"].filter("is_root_cause")["doubt"]
            assert "writes on a timer" in doubt
        else:
            assert (end, largest(tables)["root_cause"]) == (end, cause)


def test_every_cause_has_its_words_and_its_place_in_the_manual():
    # The last needs a consensus, and is given in the database.
    names = {cause.name for cause in CAUSES} | {"tor_circuit"}
    assert names == set(CAUSE_COLOURS)
    page = (ROOT / "docs/causes.md").read_text()
    assert names == set(words.CAUSES) == set(re.findall(r"(?m)^\| `(\w+)` \|.*\|.*\|.*\|$", page))


def test_a_window_that_may_be_a_reader_s_doing_is_uncertain_and_says_how_to_tell(tmp_path):
    tables = simulated(tmp_path, dumbbell(5e7, 0.05, 1, receive_window_bytes=40_000), "receiver")
    assert tables["time_spent"].filter("is_root_cause")["confidence"].item() == "measured"
    (tmp_path / "late.pcap").write_bytes(joined_late((tmp_path / "receiver.pcap").read_bytes()))
    (root,) = examined(tmp_path / "late.pcap")["time_spent"].filter("is_root_cause").to_dicts()
    assert (root["cause"], root["confidence"]) == ("receive_buffer", "uncertain")
    assert "A capture from the start would tell" in root["doubt"]


@either_end
def test_flows_that_share_a_link_are_judged_together(tmp_path, end):
    tables = simulated(tmp_path, dumbbell(2e7, 0.04, 1, count=4, parallel=True), end)
    bulk = tables["flows"].filter(pl.col("unique_bytes") > 0)
    assert bulk["root_cause"].to_list() == ["link_full"] * 4
    assert all("together with 3 other flows" in each for each in bulk["limit_evidence"])
    rates = tables["fits"].filter(model="bottleneck", parameter="rate_bps")["estimate"]
    assert rates.to_list() == pytest.approx([2e7 * 1448 / 1500] * 4, rel=0.03)


@either_end
def test_small_requests_beside_a_download_are_slow_for_its_queue(tmp_path, end):
    scenario = dumbbell(1e7, 0.02, 12, duration_s=20, opened_by="receiver")
    requests = {"count": 30, "request_bytes": 100, "response_bytes": 300}
    scenario["flows"].append({"requests": requests, "start_s": 5})
    tables = simulated(tmp_path, scenario, end)
    small = tables["connections"].filter(exchanges=30)
    spent = tables["time_spent"].join(small, on="connection_id", how="semi")
    (root,) = spent.filter("is_root_cause").to_dicts()
    assert (root["cause"], root["share"] > 0.7) == ("link_full", True)
    assert "Another transfer in the capture filled" in root["evidence"]
    # Each simulated flow has hosts of its own. With one client, the link is surely shared.
    assert root["confidence"] == "uncertain"
    capture = tmp_path / f"{end}.pcap"
    capture.write_bytes(capture.read_bytes().replace(b"\xc6\x13\0\2", b"\xc6\x13\0\1"))
    roots = examined(capture)["time_spent"].filter("is_root_cause").sort("duration_s")
    assert roots.select("cause", "confidence").row(0) == ("link_full", "inferred")


@either_end
@pytest.mark.parametrize("flow", [{}, {"receive_window_bytes": 400_000}])
def test_the_interval_of_a_fast_link_allows_for_microsecond_timestamps(tmp_path, end, flow):
    tables = simulated(tmp_path, dumbbell(1e10, 0.001, 1, size_bytes=4e7, **flow), end)
    (row,) = tables["fits"].filter(model="bottleneck", parameter="rate_bps").to_dicts()
    assert row["ci_low"] <= 1e10 * 1448 / 1500 <= row["ci_high"] < 1.25 * row["ci_low"]


@either_end
@pytest.mark.parametrize("fault", [{"loss": {"p": 0.05}}, {"loss": {"p": 0.2}}])
def test_bbr_under_heavy_loss_is_not_blamed_on_its_program(tmp_path, end, fault):
    tables = simulated(tmp_path, dumbbell(2e7, 0.04, 1, fault, tcp="bbr"), end)
    assert largest(tables)["limited_by"] in ("loss", "bottleneck")
