"""Very long flows and very many connections, on any number of cores. The traffic is synthetic."""

import json
import re

import numpy as np
import polars as pl
import pytest
import synthetic_traffic as traffic
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from product import ROOT, call, query

from flowfit import open_results, read_capture
from flowfit.analysis import extraction, findings, parts, sampling
from flowfit.analysis.examination import DRAWN, MOST_DIAGNOSED
from flowfit.analysis.measured import MOST_OF_A_FLOW
from flowfit.base import results as stored
from flowfit.collectors.scenario import Scenario
from flowfit.collectors.simulator import Run, record
from flowfit.reports import thinning
from flowfit.reports.flow_charts import History
from flowfit.reports.source import Source
from flowfit.run import layout
from flowfit.run.inventory import Inventory

RTT_S = traffic.RTT_US / 1e6


def saved(path, blocks):
    path.write_bytes(traffic.FILE_HEADER + b"".join(map(traffic.encode, blocks)))
    return path


def dialogue(client, client_s=0.0, server_s=0.0):
    """Two exchanges. The server thinks before its first answer, and the client after it."""
    size, rtt_us, rows, now_us = traffic.MESSAGE, traffic.RTT_US, [], traffic.RTT_US + 20
    message = {"flags": traffic.ACK | traffic.PSH, "length": size}
    for sent, think_s in ((0, server_s), (size, 0)):
        reply = {"is_reply": 1, "seq": sent, "ack": sent + size}
        answered_us = now_us + rtt_us + 10 + round(1e6 * think_s)
        rows += [
            message | {"us": now_us, "seq": sent, "ack": sent},
            reply | {"us": now_us + rtt_us},
        ]
        rows.append(message | reply | {"us": answered_us})
        rows.append({"us": answered_us + 10, "seq": sent + size, "ack": sent + size})
        now_us = answered_us + 20 + round(1e6 * client_s)
    packets = np.concatenate([traffic.handshake(), traffic.table(*rows)])
    packets["client"] = client
    return packets


def together(path, dialogues):
    packets = np.concatenate(dialogues)
    return saved(path, [packets[packets["us"].argsort(kind="stable")]])


@pytest.fixture(scope="module")
def transfers(tmp_path_factory):
    """Enough large ones for the fitting to take a second process."""
    each = traffic.closed(traffic.flights(8, 10, lost=2))
    return saved(
        tmp_path_factory.mktemp("scale") / "many.pcap",
        traffic.crowd(each, 1, 2 * parts.LARGE_A_PART),
    )


def test_extraction_writes_the_same_bytes_on_any_number_of_cores(transfers, tmp_path):
    written = []
    for cores in (1, 3, 64):
        call("extract", transfers, "--cores", cores, "-o", folder := tmp_path / str(cores))
        written.append({path.name: path.read_bytes() for path in folder.glob("*.parquet")})
    assert "rounds.parquet" in written[0]
    assert written[0] == written[1] == written[2]


def test_the_workflow_shares_the_fitting_among_cores_and_gives_the_same_tables(transfers, tmp_path):
    for cores in (1, 2):
        results = tmp_path / str(cores)
        call("analyze", transfers, "--no-report", "--cores", cores, "-o", results)
        assert len(list((results / layout.FITTED).glob("*/[0-9]*"))) == 2
    one, two = (open_results(tmp_path / name) for name in "12")
    assert one.polars("flows")["root_cause"].count() == 2 * parts.LARGE_A_PART
    for name in ("flows", "rounds", "time_spent", "remedies", "predictions"):
        assert_frame_equal(one.polars(name), two.polars(name), check_exact=True)
    assert "Up to date" in call("analyze", transfers, "--no-report", "-o", tmp_path / "1").stdout


def test_a_connection_in_a_part_of_its_own_is_still_judged_with_those_around_it(
    tmp_path, monkeypatch
):
    link = {"link": {"rate_bps": 10_000_000, "delay_s": 0.01}}
    shared = {
        "duration_s": 5,
        "forward": [link],
        "reverse": [link],
        "flows": [{"tcp": "reno", "count": 3}],
    }
    record(Run(Scenario.of(shared), 1), tmp_path)
    captures = [
        tmp_path / "receiver.pcap",
        *(ROOT / "benchmarks/recordings/cubic-mix-loss").glob("*.pcap.xz"),
    ]
    monkeypatch.setattr(parts, "PART_BYTES", 10_000)
    with extraction.extracted(*captures) as extracted:
        whole, divided = findings.of_whole(extracted), parts.of(extracted.files_of)
        each = list(
            findings.of_parts(extracted.files_of, extracted.join(), divided, findings.FULLY)
        )
    assert [len(part.connection_ids) for part in divided] == [1] * 6
    assert whole.profiles.filter(capture=str(captures[0]))["is_shared"].to_list() == [True] * 3
    for name in each[0].tables:
        joined = pl.concat(part.tables[name] for part in each)
        assert_frame_equal(joined, whole.tables[name], check_row_order=False, rel_tol=1e-12)


def test_a_flow_with_more_rounds_than_the_fits_take_keeps_them_all_and_is_drawn_whole(tmp_path):
    exchanges = 3 * traffic.BLOCK // 2
    assert exchanges > max(MOST_OF_A_FLOW, thinning.MOST_READ)
    capture = saved(tmp_path / "day.pcap", traffic.chatty(2 * exchanges))
    call("analyze", capture, "--no-report", cwd=tmp_path)
    sql = """select count(*) as rounds, count(distinct start_time_ns) as starts,
        list(distinct limited_by) as limits from rounds group by flow_id order by 1"""
    # Nothing acknowledges the last answer, so its round has no end.
    expected = [
        {"rounds": n, "starts": n, "limits": ["application"]} for n in (exchanges - 1, exchanges)
    ]
    assert query(tmp_path / "results", sql) == expected
    with stored.connect(tmp_path / "results") as connection:
        source = Source(connection)
        flow = source.row("from flows order by dst_port limit 1")
        drawn = History.read(source, flow).rounds
    assert len(drawn) <= thinning.READ_SLICES + 1
    assert drawn["delivered_bytes"].sum() == exchanges * traffic.MESSAGE
    assert drawn["end_s"].max() == pytest.approx(exchanges * (RTT_S + 0.0016), rel=1e-3)


def test_explain_estimates_the_time_of_a_crowd_says_so_and_still_finds_the_slowest(tmp_path):
    # The idle clients have the longest connections, but lose no time.
    idle = [dialogue(client, client_s=4) for client in range(300)]
    served = [dialogue(client, server_s=1) for client in range(300, 2 * MOST_DIAGNOSED)]
    capture = together(tmp_path / "crowd.pcap", [*idle, *served, dialogue(5000, server_s=2)])
    said = call("explain", capture)
    text = " ".join(said.stdout.split())
    assert f"estimates from {DRAWN} of the connections" in text
    margin = int(re.search(r"off by (\d+) percentage", text)[1])
    whole_s = 300 * 4 + 700 + 2 + 1001 * 3 * RTT_S
    for who, time_s in (("client", 1200), ("server", 702)):
        share = int(re.search(rf"Waiting for the {who} [\d,]+ s (\d+)%", text)[1])
        assert abs(share - 100 * time_s / whole_s) <= margin <= 10
    assert re.search(r"Client (\S+):", text)[1] == "10.0.19.136"
    assert "and 996 more" in said.stderr

    (flow, _) = json.loads(
        call("explain", capture, "--flow", "10.0.0.7:40000", "--format", "json").stdout
    )
    assert flow["root_cause"] == "client_time"
    assert "estimates" not in call("explain", capture, "--host", "10.0.0.0/24").stdout


@given(st.lists(st.integers(0, 10**6), min_size=1, max_size=300), st.integers(2, 50))
def test_the_drawn_connections_stand_for_all_of_the_time(times_ms, count):
    connections = pl.DataFrame({"duration_s": np.array(times_ms) / 1e3}).with_row_index(
        "connection_id"
    )
    drawn = sampling.draw(connections, count)
    assert len(drawn) == min(count, np.count_nonzero(times_ms))
    assert (drawn["duration_s"] * drawn["weight"]).sum() == pytest.approx(sum(times_ms) / 1e3)
    assert drawn["weight"].ge(1).all()


def test_the_margin_of_an_estimate_holds_even_if_the_order_of_the_connections_says_nothing():
    rng, holds = np.random.default_rng(1), []
    for _ in range(200):
        spent = pl.DataFrame(
            {"duration_s": rng.lognormal(0, 1.5, 2000), "cause": rng.choice(["a", "b"], 2000)}
        ).with_row_index("connection_id")
        times_s, margin = sampling.estimate(sampling.draw(spent, DRAWN), spent)
        true_s = spent.filter(cause="a")["duration_s"].sum()
        holds.append(abs(times_s["a"] - true_s) / spent["duration_s"].sum() <= margin)
    # 95%, give or take three standard errors of so many trials.
    assert 0.90 <= np.mean(holds) < 1


def test_of_very_many_events_the_page_reads_the_first_of_each_kind_and_counts_all(monkeypatch):
    monkeypatch.setattr(thinning, "MOST_READ", 100)
    monkeypatch.setattr(thinning, "READ_SLICES", 10)
    capture = ROOT / "benchmarks/recordings/cubic-mix-loss/receiver.pcap.xz"
    with read_capture(capture) as results:
        source = Source(results.connection)
        flow = source.row("from flows order by unique_bytes desc limit 1")
        history = History.read(source, flow)
        every = results.pandas("from events where flow_id = ? order by frame", flow["flow_id"])
    assert history.event_counts == every["kind"].value_counts().to_dict()
    assert len(history.events) < len(every)
    firsts = every.groupby("kind").head(thinning.FIRST_EVENTS)
    assert set(firsts["frame"]) <= set(history.events["frame"])
    assert history.events["frame"].max() > 0.8 * every["frame"].max()


def test_one_large_capture_gets_all_cores_and_many_alike_get_one_each():
    def cores(*sizes):
        shares = {str(key): size / sum(sizes) for key, size in enumerate(sizes)}
        inventory = Inventory({}, [], [], [], [], [], False, shares=shares)
        return [inventory.cores_for(key, 8) for key in shares]

    assert (cores(1), cores(5, 5), cores(1000, 1), cores(*[1] * 26)) == (
        [8],
        [4, 4],
        [8, 1],
        [1] * 26,
    )
