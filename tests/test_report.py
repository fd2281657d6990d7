"""The report: what it says, its figures' files, and its page in a browser."""

import csv
import json
import re
import shutil
from contextlib import nullcontext
from functools import cache

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from accuracy import RECORDINGS
from example_run import HOSTILE, NICKNAME, texts
from playwright.sync_api import expect, sync_playwright
from product import EXAMPLES, query
from traces import Dialect, Transfer, pcap

from flowfit.analysis import sketches
from flowfit.analysis.database import catalog
from flowfit.analysis.findings import examine_capture
from flowfit.analysis.schema import TABLES
from flowfit.analysis.studies.linux._sides import SHIPPED
from flowfit.reports import compose, html, pdf, style, thinning
from flowfit.reports.content import Document
from flowfit.reports.sections import flows, lab, models, summary, sweeps, tor_relays
from flowfit.reports.source import Source
from flowfit.run import layout
from flowfit.workflow.schema import Config

PATIENCE_MS = 60_000


@pytest.fixture(scope="module")
def forms(results):
    return texts(results)


def written(document, folder):
    """The words of a document's two forms."""
    content = folder / "report.json"
    content.write_text(json.dumps(document, default=vars))
    html.write(content, folder / "figures", folder / "report.html")
    pdf.write(content, folder / "figures", folder / "report.pdf")
    return texts(folder)


def insert(connection, table, rows, folder):
    rows.write_parquet(folder / "rows.parquet")
    connection.execute(f"insert into {table} by name from '{folder}/rows.parquet'")


@cache
def tables_of(*captures):
    names = ("inputs", "captures", "flows", "rounds", "limits", "remedies", "predictions")
    names += ("connections", "time_spent")
    tables = examine_capture(captures).tables
    return {name: tables[name] for name in names}


def source_of(folder, *captures, file=":memory:"):
    """The captures' tables with the default config, and no workflow."""
    connection = duckdb.connect(file).begin()
    for table in TABLES.values():
        catalog.create_table(connection, table)
    connection.execute("insert into meta values (1, '0', ?, [])", [Config().as_json()])
    catalog.create_views(connection)
    for table, rows in (tables_of(*captures) if captures else {}).items():
        insert(connection, table, rows, folder)
    return Source(connection.commit(), folder / "figures")


def said(source):
    return {finding.topic: finding.text for finding in summary.findings(source)}


def numbers(results, figure):
    with (results / f"figures/{figure}.csv").open() as file:
        return list(csv.DictReader(file))


def test_both_forms_give_the_database_s_numbers_and_the_origins(results, forms):
    (flow,) = query(results, "from flows order by unique_bytes desc limit 1")
    (digest,) = query(results, "from digests limit 1")
    for text in forms:
        assert f"at {flow['goodput_bps'] / 1e6:.2f} Mbit/s" in text
        assert (
            flow["limit_evidence"].split()[:5]
            == text[text.index(flow["limit_evidence"][:15]) :].split()[:5]
        )
        assert digest["sha256"] in text.replace(" ", "")
        for words in ("synthetic Tor consensus", "(lab recording)", "slow (simulated)"):
            assert words in text


def test_the_summary_names_the_limits_that_the_examples_were_recorded_with(forms):
    for text in forms:
        summary = text[text.index("In the lab recordings") : text.index("No packet was")]
        for limit in ("loss", "the bottleneck link", "window"):
            assert limit in summary
        assert "The change worth most is to " in summary


def test_the_user_s_words_stay_text(results, forms):
    for text in forms:
        for words in ("=1+1 <b>*Mine*", HOSTILE, "=cmd|$x_1^"):
            assert words in text
    assert "'=cmd|$x_1^" in {row["value"] for row in numbers(results, "groups-1")}


def test_a_relay_s_nickname_stays_text(results, tmp_path):
    with duckdb.connect(shutil.copy(results / "flowfit.duckdb", tmp_path)) as connection:
        connection.execute("update relays set nickname = ?", [NICKNAME])
        (document,) = (source := Source(connection, tmp_path)).rows("from consensuses")
        blocks = list(tor_relays.blocks(source, document, "consensus"))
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
    (tmp_path / "figures").mkdir()
    with style.drawing(tmp_path / "figures", "plain", 1) as figure:
        axes = figure.subplots()
        axes.plot([1, 2], [3, 4], label="rising")
        axes.vlines([1], [2.5], [3.5], color=style.GREEN, label="spread")
        axes.set(xlabel="Time (s)")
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
    figures, saved = tmp_path / layout.FIGURES, tmp_path / "report.json"
    (capture := tmp_path / "tiny.pcap").write_bytes(content)
    with source_of(tmp_path, capture, file=tmp_path / layout.DATABASE).connection as connection:
        flows, events = (connection.sql(f"from {name}") for name in ("flows", "events"))
        chosen = sketches.chosen(pl.LazyFrame(flows), 6, [])
        drawn = sketches.segments(chosen, pl.LazyFrame(events), lambda _: nullcontext([capture]))
        insert(connection, "segments", drawn, tmp_path)
    compose.compose(tmp_path / layout.DATABASE, figures, saved)
    for text in written(json.loads(saved.read_bytes()), tmp_path):
        assert "1 capture holds" in text
        assert not re.search(r"Tor paths|Measured against|Groups|Sweeps|\bNone\b|\bnan\b", text)
    assert not list(figures.glob("*"))


def test_a_transfer_that_was_captured_at_both_ends_counts_once_in_the_summary(tmp_path):
    ends = sorted((EXAMPLES / "lab-cubic").glob("*.pcap.xz"), reverse=True)
    source = source_of(tmp_path, *ends)
    one, both = said(source_of(tmp_path, ends[0])), said(source)
    assert source.count(source.ranked) == 2
    assert "the one lab flow" in next(models.findings(source))
    assert both["Limits"] == one["Limits"]
    assert all("11.2\N{NO-BREAK SPACE}s that flow 1 took" in each["Remedy"] for each in (one, both))
    assert f"2 captures hold {one['Data'].split(' holds ')[1].split('. ')[0]}" in both["Data"]


def test_a_saving_that_is_only_a_lower_bound_says_so(tmp_path):
    source = source_of(tmp_path, RECORDINGS / "reno-mix-bare/receiver.pcap.xz")
    source.connection.execute("delete from remedies where remedy != 'use_rack'")
    assert "It would save at least " in said(source)["Remedy"]


def test_the_lab_s_runs_for_a_study_are_not_taken_for_a_sweep(tmp_path):
    source = source_of(tmp_path)
    for table in ("runs", "transfers"):
        source.connection.execute(f"insert into {table} by name from '{SHIPPED}/{table}.parquet'")
    assert [*sweeps.findings(source), *sweeps.blocks(source)] == []
    assert any(block.kind == "table" for block in lab.blocks(source))


def test_a_table_of_many_flows_says_what_it_leaves_out(results, tmp_path):
    with duckdb.connect(shutil.copy(results / "flowfit.duckdb", tmp_path)) as connection:
        connection.execute(
            """insert into flows select flows.* replace (n as flow_id, 9 as unique_bytes)
            from flows, range(4996) copies(n) where flow_id = largest_flow()"""
        )
        blocks = flows.blocks(Source(connection, tmp_path / "figures"))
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


def test_in_a_browser_it_sorts_filters_links_and_zooms_with_no_error_or_request(results, program):
    known = query(results, "from diagnoses order by goodput_bps")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"))
        page = browser.new_context(
            offline=True, viewport={"width": 1300, "height": 1000}
        ).new_page()
        page.set_default_timeout(PATIENCE_MS)
        expect.set_options(timeout=PATIENCE_MS)
        problems, requests = [], []
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(url := (results / "report.html").as_uri())
        expect(page.locator("h1")).to_have_text("=1+1 <b>*Mine*")

        table = page.locator(".browsed").first
        rows = table.locator("tbody tr:visible")
        for order in (known, known[::-1]):
            table.get_by_role("button", name="Goodput").click()
            names = [re.escape(flow["capture"].rpartition("/")[2]) for flow in order]
            expect(rows).to_contain_text([re.compile(name) for name in names])
        table.get_by_role("searchbox").fill("BOTTLENECK <img")
        expect(rows).to_have_count(1)
        expect(rows).to_contain_text(HOSTILE)

        rank = rows.locator("td").first.inner_text().strip()
        rows.get_by_role("link").first.click()
        expect(page.locator(f"#flow-{rank}")).to_be_in_viewport()
        chart = page.locator(f"#figure-flow-{rank} .chart")
        area = chart.locator(".nsewdrag").first
        area.scroll_into_view_if_needed()

        def span(axis):
            low, high = chart.evaluate(f"chart => chart.layout.{axis}.range")
            return high - low

        seconds, offsets, box = span("xaxis"), span("yaxis"), area.bounding_box()
        middle = box["y"] + box["height"] / 2
        page.mouse.move(box["x"] + 0.4 * box["width"], middle)
        page.mouse.down()
        page.mouse.move(box["x"] + 0.6 * box["width"], middle, steps=3)
        page.mouse.up()
        page.wait_for_function(
            "([chart, most]) => chart.layout.yaxis.range.reduce((a, b) => b - a) < most",
            arg=[chart.element_handle(), offsets / 2],
        )
        assert span("xaxis") == pytest.approx(seconds / 5, rel=0.05)

        events = page.locator(f"[data-chart=flow-{rank}] tbody tr", has_text="retransmission").last
        events.get_by_role("button").click()
        page.wait_for_function(
            "([chart, most]) => chart.layout.xaxis.range.reduce((a, b) => b - a) < most",
            arg=[chart.element_handle(), seconds / 10],
        )
        point = chart.locator(".subplot.xy .point").last.bounding_box()
        page.mouse.move(point["x"] + point["width"] / 2, point["y"] + point["height"] / 2, steps=3)
        expect(chart.locator(".hovertext")).to_contain_text(re.compile(r"frame \d+"))
        browser.close()
    assert problems == []
    assert [request for request in requests if not request.startswith("data:")] == [url]
