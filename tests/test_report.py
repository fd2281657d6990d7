"""The report: what it says, and its figures' files."""

import csv
import lzma
import re
import shlex
import shutil
import subprocess
from functools import cache

import databases
import duckdb
import numpy as np
import pandas as pd
import pytest
from accuracy import RECORDINGS
from example_run import HOSTILE, NICKNAME, texts, texts_of_page
from product import EXAMPLES, call, query
from traces import Dialect, Transfer, pcap

from flowfit.analysis.database import catalog
from flowfit.analysis.findings import examine_capture
from flowfit.analysis.studies.linux._sides import SHIPPED
from flowfit.reports import colours, compose, drawing, html, pdf, thinning
from flowfit.reports.content import Document, Plot
from flowfit.reports.look import Look
from flowfit.reports.sections import (
    flow_details,
    flows,
    lab,
    leads,
    models,
    summary,
    sweeps,
    tor_relays,
)
from flowfit.reports.source import Source
from flowfit.run import layout
from flowfit.workflow.schema import Config


@pytest.fixture(scope="module")
def forms(results):
    return texts(results)


def written(document, folder):
    """The words of a document's two forms."""
    content = folder / "report.json"
    content.write_text(document if isinstance(document, str) else document.as_json())
    html.write(content, folder / "figures", folder / "report.html")
    pdf.write(content, folder / "figures", folder / "report.pdf")
    return texts(folder)


@cache
def tables_of(*captures):
    names = ("inputs", "captures", "flows", "rounds", "limits", "remedies", "predictions")
    names += ("connections", "time_spent", "legs")
    tables = examine_capture(captures).tables
    return {name: tables[name] for name in names}


def source_of(*captures):
    """The captures' tables with the default config, and no workflow."""
    connection = catalog.empty_database()
    tables = tables_of(*captures) if captures else {}
    catalog.insert(connection, tables | {"meta": catalog.meta(Config().as_json())})
    return Source(connection)


def said(source):
    return {finding.topic: finding.text for finding in summary.findings(source)}


def numbers(results, figure):
    with (results / f"figures/{figure}.csv").open() as file:
        return list(csv.DictReader(file))


def test_both_forms_give_the_database_s_numbers_and_the_origins(results, forms):
    (flow,) = query(results, "from flows order by unique_bytes desc limit 1")
    (digest,) = query(results, "from digests limit 1")
    assert [digest["sha256"] in text.replace(" ", "") for text in forms] == [True, False]
    for text in forms:
        assert f"{flow['goodput_bps'] / 1e6:.2f} Mbit/s" in text
        assert (
            flow["limit_evidence"].split()[:5]
            == text[text.index(flow["limit_evidence"][:15]) :].split()[:5]
        )
        for words in ("synthetic Tor consensus", "(lab recording)", "slow (simulated)"):
            assert words in text


def test_the_summary_names_the_limits_that_the_examples_were_recorded_with(forms):
    for text in forms:
        summary = text[text.index("In the lab recordings") : text.index("No packet was")]
        for limit in ("loss", "the bottleneck link", "window"):
            assert limit in summary
        assert re.search(r"Packet loss took .* of the time in the lab recordings", text)


def test_the_user_s_words_stay_text(results, forms):
    for text in forms:
        for words in ("=1+1 <b>*Mine*", HOSTILE, "=cmd|$x_1^"):
            assert words in text
    assert "'=cmd|$x_1^" in {row["value"] for row in numbers(results, "groups-1")}


def test_a_relay_s_nickname_stays_text(results, tmp_path):
    with duckdb.connect(shutil.copy(results / "flowfit.duckdb", tmp_path)) as connection:
        connection.execute("update relay_bottlenecks set nickname = ?", [NICKNAME])
        blocks = list(tor_relays.blocks(Source(connection), "consensus"))
    assert all(NICKNAME in text for text in written(Document("Tor", "", blocks), tmp_path))


def test_each_figure_has_its_three_files(results, forms):
    names = re.findall(r"figures/([\w-]+)\.pdf", forms[0])
    assert {"flow-1", "limits", "groups-1", "sweep-slow"} < set(names)
    for name in names:
        assert (results / f"figures/{name}.pdf").read_bytes().startswith(b"%PDF")
        assert "<svg" in (results / f"figures/{name}.svg").read_text()
        assert numbers(results, name)


def test_a_flow_s_figure_has_each_retransmission_and_the_peak_of_its_window(results):
    rows = numbers(results, "flow-1")
    resent = query(results, "from events_of(largest_flow()) where kind = 'retransmission'")
    drawn = [int(row["frame"]) for row in rows if row["series"] == "retransmission"]
    assert drawn == [event["frame"] for event in resent] != []
    (peak,) = query(results, "select max(cwnd_segments) as w from rounds_of(largest_flow())")
    windows = [float(row["value"]) for row in rows if row["panel"] == "cwnd" and row["end_s"]]
    assert max(windows) == pytest.approx(peak["w"], abs=0.001)


def test_a_sweep_s_figure_shows_each_link_nearly_full(results):
    rows = numbers(results, "sweep-slow")
    shares = [1e6 * float(row["mean"]) / float(row["forward[0].link.rate_bps"]) for row in rows]
    assert shares == pytest.approx([0.93, 0.93], abs=0.07)


def test_a_figure_s_numbers_are_read_back_from_it(tmp_path):
    def draw(figure):
        axes = figure.subplots()
        axes.plot([1, 2], [3, 4], label="rising")
        axes.vlines([1], [2.5], [3.5], color=colours.GREEN, label="spread")
        axes.set(xlabel="Time (s)")

    (tmp_path / "figures").mkdir()
    drawing.save(Plot(draw, 1), Look(), tmp_path / "figures", "plain")
    rows = [
        [row[c] for c in ("series", "x", "y", "y_high", "x_axis")]
        for row in numbers(tmp_path, "plain")
    ]
    assert rows == [
        ["rising", "1.0", "3.0", "", "Time (s)"],
        ["rising", "2.0", "4.0", "", "Time (s)"],
        ["spread", "1.0", "2.5", "3.5", "Time (s)"],
    ]


@pytest.mark.parametrize(
    "content",
    [pcap([]), Dialect().capture(Transfer().flight(1).in_order())],
    ids=["no packets", "one segment"],
)
def test_a_tiny_capture_gets_a_report_with_no_empty_section(tmp_path, content):
    figures, saved = tmp_path / layout.FIGURES, tmp_path / "composed.json"
    (capture := tmp_path / "tiny.pcap").write_bytes(content)
    empty = databases.write_empty(tmp_path / "empty.duckdb")
    database = databases.write_copy(empty, tmp_path, databases.of_capture(capture))
    compose.compose(database, figures, saved, Look())
    for text in written(saved.read_text(), tmp_path):
        assert "1 capture holds" in text
        assert not re.search(r"Tor paths|Measured against|Groups|Sweeps|\bNone\b|\bnan\b", text)
    assert not list(figures.glob("*"))


def test_a_transfer_that_was_captured_at_both_ends_counts_once_in_the_summary():
    ends = sorted((EXAMPLES / "lab-cubic").glob("*.pcap.xz"), reverse=True)
    alone, source = source_of(ends[0]), source_of(*ends)
    one, both = said(alone), said(source)
    assert source.count(source.ranked) == 2
    assert "the one lab bulk flow" in next(models.findings(source))
    assert (both["Limits"], both["Time"]) == (one["Limits"], one["Time"])
    assert "11.2\N{NO-BREAK SPACE}s in all" in both["Time"]
    assert f"2 captures hold {one['Data'].split(' holds ')[1].split('. ')[0]}" in both["Data"]
    (lead,) = leads.of(source)
    assert "The cause lies between sender.pcap.xz and receiver.pcap.xz." in lead.text


def test_a_lead_says_when_its_gain_is_a_bound_or_its_cause_is_not_certain():
    source = source_of(RECORDINGS / "reno-mix-bare/receiver.pcap.xz")
    source.connection.execute("delete from remedies where remedy != 'use_rack'")
    (lead,) = leads.of(source)
    assert (lead.title.startswith("Reordering took"), ": at least " in lead.advice) == (True, True)
    source.connection.execute("update time_spent set confidence = 'uncertain'")
    (lead,) = leads.of(source)
    assert lead.title.startswith("Reordering may have taken")


def test_pages_go_to_the_flows_that_took_longest_and_to_those_that_the_summary_names(
    results, forms
):
    by_time = query(results, "from time_lost order by lost_s desc")
    drawn = {row["flow_id"] for row in query(results, "select distinct flow_id from segments")}
    named = {int(rank) for rank in re.findall(r"Evidence: flow (\d+)", forms[0])}
    assert named - {1, 2}, "the config asks for two pages"
    assert drawn == {by_time[rank - 1]["flow_id"] for rank in named | {1, 2}}
    page = (results / "report.html").read_text()
    assert set(re.findall(r'href="#([^"]+)"', page)) <= set(re.findall(r' id="([^"]+)"', page))


def test_a_row_s_command_writes_its_page_and_its_filter_finds_its_packets(tmp_path, program):
    shutil.copy(EXAMPLES / "cubic-random-loss-ipv6.pcapng.xz", capture := tmp_path / HOSTILE)
    source = source_of(capture)
    (flow,) = flows.described(source, [source.row("select largest_flow() as id")["id"]])
    (details,) = flow_details.of(source, [flow], pages=[])
    (_, display_filter), (_, command) = details.commands
    call(*shlex.split(command)[1:], cwd=tmp_path)
    page = (tmp_path / "flow-1.html").read_text()
    assert "Root cause: packet loss." in details.sentences[0]
    assert all(words in page for words in ("Root cause: packet loss.", "Stream offset", "Mathis"))
    assert "figures/" not in texts_of_page(page)
    refusal = call(*shlex.split(command)[1:], cwd=tmp_path, status=2).output
    assert "flow-1.html exists" in refusal
    shown = subprocess.run(
        [program("tshark"), "-r", "-", "-Y", display_filter],
        input=lzma.decompress(capture.read_bytes()), capture_output=True, check=True,
    )  # fmt: skip
    assert shown.stdout.count(b"\n") == source.row("select sum(packets) as n from flows")["n"]


def test_what_says_nothing_is_left_out(results, forms):
    assert query(results, "from fits where model = 'shaping' and parameter = 'case'")
    for text in forms:
        assert not re.search(
            r"Wei's shaping model|(is|are|something) unknown|collector\.torproject", text
        )
        assert "circuits_per_relay: [1" in text


def test_the_lab_s_runs_for_a_study_are_not_taken_for_a_sweep():
    source = source_of()
    for table in ("runs", "transfers"):
        source.connection.execute(f"insert into {table} by name from '{SHIPPED}/{table}.parquet'")
    assert [*sweeps.findings(source), *sweeps.blocks(source)] == []
    assert any(block.kind == "table" for block in lab.blocks(source))


def test_a_table_of_many_flows_says_what_it_leaves_out(results, tmp_path):
    with duckdb.connect(shutil.copy(results / "flowfit.duckdb", tmp_path)) as connection:
        connection.execute(
            """insert into flows select flows.* replace (
                2 * n as flow_id, 2 * n as connection_id, 2 * n as transfer_id, 9 as unique_bytes
            )
            from flows, range(4996) copies(n) where flow_id = largest_flow()"""
        )
        blocks = flows.blocks(Source(connection))
        table = next(block for block in blocks if block.kind == "table")
    table.browsing.anchors = []
    page, printed = written(Document("Many", "", [table]), tmp_path)
    assert ("2,000 of 5,000 are shown" in page, "20 of 5,000 are shown" in printed) == (True, True)


def test_thinning_keeps_a_single_peak_or_event_and_leaves_no_gaps():
    times = np.arange(100_000.0)
    rounds = pd.DataFrame(
        {"time_s": times, "end_s": times + 1, "cwnd_segments": times % 7, "rtt_s": 0.1}
    )
    rounds.loc[54_321, "cwnd_segments"], rounds.loc[12_345, "rtt_s"] = 99, 5
    kept = thinning.rounds(rounds)
    assert len(kept) <= thinning.MOST_ROUNDS
    assert (kept["cwnd_segments"].max(), kept["rtt_s"].max()) == (99, 5)
    assert list(kept["end_s"]) == [*kept["time_s"][1:], 100_000]
    events = thinning.events(rounds.iloc[[*range(5000), 70_000]], 100)
    assert (len(events) <= 100, events["time_s"].max()) == (True, 70_000)


def test_a_pause_is_the_application_s_unless_the_receiver_s_window_was_full():
    rounds = pd.DataFrame({"time_s": [0, 2, 5], "end_s": [1, 3, 6]})
    rounds["limited_by"] = ["loss", "receiver_window", "loss"]
    spans = thinning.limits(rounds, 10).to_numpy().tolist()
    expected = [[0, 1, "loss"], [1, 2, "application"], [2, 5, "receiver_window"], [5, 6, "loss"]]
    assert spans == expected
