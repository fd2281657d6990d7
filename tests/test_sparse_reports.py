"""Any database gives a report, however little it holds, and the report says only what is known."""

import json
import random
import re
from dataclasses import replace
from itertools import pairwise

import databases
import example_run
import polars as pl
import pytest
from matplotlib.figure import Figure
from product import EXAMPLES, call
from test_tor_formats import BANDWIDTHS, torperf
from tor_files import consensus, descriptor, tables_of
from traces import Dialect, Transfer, pcap

from flowfit.reports import compose, drawing, html, pdf
from flowfit.reports.look import Look

# NumPy and matplotlib only warn of a division by zero, or of an axis that they cannot scale.
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")

#: A missing value as Python prints it, or a negative quantity.
NO_VALUE = re.compile(r"\b(None|nan|inf|NaT)\b|<NA>|\s-[\d.]+\N{NO-BREAK SPACE}")


@pytest.fixture(scope="module")
def empty(tmp_path_factory):
    return databases.write_empty(tmp_path_factory.mktemp("empty") / "flowfit.duckdb")


def draw_unsaved(plot, look, folder, name):
    """Laying a figure out and saving it take most of the time. Bad values show in its ticks."""
    plot.draw(figure := Figure())
    for axes in figure.axes:
        axes.get_xticks(), axes.get_yticks()


@pytest.fixture
def report(empty, tmp_path, monkeypatch):
    """Gives the words of a database's report. `in_full` saves the figures, the HTML and the PDF."""

    def words_of(tables=None, statements=(), original=empty, in_full=False):
        database = databases.write_copy(original, tmp_path, tables, statements)
        figures, content = tmp_path / "figures", tmp_path / "report.json"
        figures.mkdir()
        if not in_full:
            monkeypatch.setattr(drawing, "save", draw_unsaved)
        compose.compose(database, figures, content, Look())
        blocks = json.loads(content.read_bytes())["blocks"]
        for block, following in pairwise(blocks):
            if block["kind"] == following["kind"] == "heading":
                assert block["level"] < following["level"], f"nothing is under {block['text']}"
        texts = [" ".join(strings_in(blocks))]
        if in_full:
            html.write(content, figures, tmp_path / "report.html")
            pdf.write(content, figures, tmp_path / "report.pdf")
            texts += example_run.texts(tmp_path)
        assert [found[0] for text in texts for found in NO_VALUE.finditer(text)] == []
        return " ".join(texts[-1].split())

    return words_of


def strings_in(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings_in(item)


def bulk_transfer():
    """600 kB, which is enough for the models, with a loss in every fourth flight."""
    transfer = Transfer()
    for number in range(30):
        lost, resent = [transfer.next + 3], [transfer.next - 17]
        transfer.flight(20, lose=lost * (number % 4 == 1), resend=resent * (number % 4 == 2))
    return transfer.in_order()


BULK = bulk_transfer()
DATA_ONLY = [packet for packet in BULK if packet.from_sender]
PARTS = {
    "one SYN": BULK[:1],
    "repeated SYNs": [replace(BULK[0], time=1000 * second) for second in range(4)],
    "one data packet": BULK[5:6],
    "one flight with no ACK": BULK[:23],
    "only ACKs": [packet for packet in BULK if not packet.from_sender],
    "the first and last packets": [*BULK[:4], BULK[-1]],
    "a clock that stands still": [replace(packet, time=0) for packet in BULK],
    "a clock of whole seconds": [replace(p, time=p.time // 1000 * 1000) for p in BULK],
    "a closed window": [replace(packet, window=0) for packet in BULK],
    "a remedy that gains nothing": BULK,
}


@pytest.fixture
def captured(tmp_path):
    def tables(content):
        (tmp_path / "capture.pcap").write_bytes(content)
        return databases.of_capture(tmp_path / "capture.pcap")

    return tables


def test_a_database_with_no_rows(report):
    assert "Provenance" in report(in_full=True)


@pytest.mark.parametrize("frames", [[], [bytes(60)]], ids=["no frames", "another protocol"])
def test_a_capture_with_no_tcp(report, captured, frames):
    assert "1 capture holds no TCP." in report(captured(pcap(frames)))


@pytest.mark.parametrize("part", PARTS)
def test_a_part_of_a_connection(report, captured, part):
    words = report(captured(Dialect().capture(PARTS[part])))
    assert "1 capture holds 1 TCP connection" in words
    assert not re.search(r"took 0 |(is|are|something) unknown", words)


@pytest.mark.parametrize("seed", range(8))
def test_a_random_part_of_a_connection(report, captured, seed):
    rng = random.Random(seed)
    start = rng.choice([0, rng.randrange(100)])
    directions = rng.choice([{True}, {True, False}, {True, False}])
    span = BULK[start : start + rng.choice([10, 100, len(BULK)]) : rng.choice([1, 1, 3])]
    dialect = Dialect(timestamps=rng.random() < 0.5, sack=rng.random() < 0.5)
    packets = [packet for packet in span if packet.from_sender in directions]
    assert "1 capture holds" in report(captured(dialect.capture(packets)))


def test_a_model_that_could_not_be_tested_is_best_for_no_flow(report, captured):
    words = report(captured(Dialect().capture(DATA_ONLY)), in_full=True)
    assert re.search(r"Mathis field 1 [\d. ]+ \N{EN DASH} 0 ", words)
    assert "the best model" not in words


def test_explain_says_what_one_packet_does_not_show(tmp_path):
    (tmp_path / "one.pcap").write_bytes(Dialect().capture(PARTS["one data packet"]))
    said = call("explain", tmp_path / "one.pcap").output
    assert "1.00 kB from the client. The capture does not show its RTT." in said


SHORT = {"duration_s": 1}
WARM = {"duration_s": 2, "warmup_s": 1}
LOSSY = SHORT | {"forward": [{"link": {"rate_bps": 1e6, "delay_s": 0.01}}, {"loss": {"p": 1}}]}
SWEEPS = {
    "one case": (SHORT, {}, r"goodput is [\d.]+ Mbit/s\."),
    "no TCP flow": (
        SHORT | {"flows": [], "cross_traffic": [{"rate_bps": 1e5}]},
        {"seed": [1, 2]},
        "no run has a TCP flow",
    ),
    "all loss": (LOSSY, {"flows[0].tcp": ["reno", "cubic"]}, "is 0 bit/s with all settings"),
    "all end in the warm-up": (WARM, {"flows[0].size_bytes": [1000, 2000]}, "no goodput to give"),
    "some end in the warm-up": (
        WARM,
        {"flows[0].size_bytes": [1000, 10**8]},
        "size_bytes = 100,000,000, and otherwise no flow outlasts",
    ),
}


@pytest.mark.parametrize("name", SWEEPS)
def test_a_sweep_with_little_to_compare(report, name):
    scenario, vary, expected = SWEEPS[name]
    tables = databases.of_sweep(scenario, vary)
    assert re.search(expected, report(tables, in_full=name == "some end in the warm-up"))


def test_a_sweep_s_interval_counts_only_the_runs_that_have_a_goodput(report):
    rates = ["update transfers set goodput_bps = [100, 102, null][run_id]"]
    # The mean of two values, and 12.7 times its standard error of 1 by Student's table.
    assert "101 bit/s (88.3 to 114 bit/s)" in report(databases.of_sweep(SHORT, {}, 3), rates)


def relay_list(*bandwidths):
    return "relay,bandwidth (KB/s)\n" + "".join(f"r{n},{b}\n" for n, b in enumerate(bandwidths))


def downloads(count, **changes):
    paths = ([1 + n % 6, 2 + n % 6, 3 + n % 6] for n in range(count))
    return "".join(torperf(n, path, 1e6, **changes) for n, path in enumerate(paths))


EIGHT_RELAYS = consensus([{"weight": 10 * n, "flags": "Exit Guard"} for n in range(1, 9)])
NO_WEIGHTS = re.sub(r"w Bandwidth=.*\n", "", EIGHT_RELAYS)
TOR_FILES = {
    "a descriptor": ([descriptor(1)], "descriptors"),
    "a bandwidth file": ([BANDWIDTHS], "bandwidth file"),
    "a list of one relay": ([relay_list(5)], "lists 1 running relay."),
    "a list with one bandwidth above zero": ([relay_list(0, 0, 0, 9)], "lists 4 running relays"),
    "no relay": ([consensus([])], "lists 0 running relays"),
    "weights of zero": ([consensus([{"weight": 0}] * 4)], "No relay in"),
    "no weights on two days": (
        [NO_WEIGHTS, NO_WEIGHTS.replace("2026-04-01", "2026-04-02")],
        "The network at 2 times",
    ),
    "a download": ([downloads(1)], "The inputs have 1 Tor download."),
    "failed downloads": ([downloads(12, DIDTIMEOUT=1)], "12 Tor downloads, of which 12 failed"),
    "downloads with no path": ([EIGHT_RELAYS, downloads(12, PATH="")], "Why they were slow"),
    "downloads of nothing": ([EIGHT_RELAYS, downloads(12, FILESIZE=0)], "Why they were slow"),
}


@pytest.mark.parametrize("name", TOR_FILES)
def test_tor_s_files_with_little_in_them(report, name, recwarn):
    contents, expected = TOR_FILES[name]
    tables = tables_of(*contents)
    assert re.search(expected, report(tables, in_full=name == "no weights on two days"))


@pytest.mark.parametrize("missing", ["captures, flows, rounds", "cwnd", "tcp_info", "rounds"])
def test_a_lab_run_that_kept_only_some_tables(report, missing):
    tables = databases.of_lab_run(EXAMPLES / "lab-cubic")
    kept = {name: rows for name, rows in tables.items() if name not in missing.split(", ")}
    assert "These scenarios ran on real TCP" in report(kept)


def groups(metrics):
    """The table, from each group's one metric and the value that its one flow has."""
    rows = pl.DataFrame(
        {"label": "site", "value": str(number), "metric": metric, "flows": 1}
        | dict.fromkeys(("p10", "p25", "median", "p75", "p90"), float(value))
        for number, (metric, value) in enumerate(metrics)
    )
    return {"groups": rows}


def test_one_group_with_nothing_to_draw(report):
    assert "show no time, RTT or loss" in report(groups([("loss_rate", 0)]))


def test_a_metric_that_only_a_group_past_the_last_shown_has(report):
    words = report(groups([*[("goodput_bps", 1e6)] * 20, ("rtt_min_s", 0.1)]))
    assert "20 of 21 are shown" in words


def test_a_study_s_logarithmic_axes_with_nothing_above_zero(report):
    study, panel = {"study": "dice"}, {"figure": "faces", "panel": 0}
    rows = {
        "studies": study | {"title": "Dice", "introduction": "A die is thrown."},
        "study_panels": study | panel | {"caption": "Faces.", "x_is_log": True, "y_is_log": True},
        "study_points": study | panel | {"origin": "model", "mark": "points", "x": 0.0, "y": 0.0},
    }
    assert "Faces." in report({name: pl.DataFrame([row]) for name, row in rows.items()})


#: The measurements that the report reads and that can be unknown. Keys, names and counts cannot.
NULLABLE = {
    "flows": """transfer_time_s goodput_bps rtt_min_s rtt_median_s loss_rate reorder_ratio
        lost_segments loss_episodes spurious_retransmissions fast_retransmit_episodes
        timeout_episodes window_scale timestamps zero_window_s limit_evidence""",
    "rounds": "cwnd_segments rtt_s lower_bound_reason limited_by",
    "events": "evidence offset_bytes length_bytes",
    "reductions": "cwnd_before_segments",
    "segments": "length_bytes close_up",
    "fits": "estimate ci_low ci_high choice",
    "predictions": "measured_bps predicted_bps ci_low_bps ci_high_bps held_out_error rank",
    "remedies": "ci_low_bps ci_high_bps bound",
    "groups": "ci_low ci_high",
    "differences": "ratio ratio_low ratio_high",
    "inputs": "origin size_bytes",
    "transfers": "goodput_bps rtt_mean_s timeouts",
    "consensuses": "valid_after guards exits total_bandwidth total_advertised_bps declared_origin",
    "relays": "nickname fingerprint flags consensus_weight advertised_bps exit_probability",
}
OTHER_TABLES = """captures limits samples digests runs path_bounds bound_percentiles path_remedies
    group_flows exchanges"""


def thinning(seed):
    """Statements that leave one capture's flows, and take out some tables, rows and values."""
    rng = random.Random(seed)
    captures = "(select list(distinct capture order by capture) from flows)"
    yield f"delete from flows where capture != {captures}[{1 + seed % 4}]"
    # Each table, and each column, loses none of its rows, every other one, or all.
    for table in [*NULLABLE, *OTHER_TABLES.split()]:
        for step in rng.choices([[], [2], [1]], [6, 1, 1])[0]:
            yield f"delete from {table} where rowid % {step} = 0"
    for table, columns in NULLABLE.items():
        for column in columns.split():
            for step in rng.choices([[], [2], [1]], [3, 1, 2])[0]:
                yield f"update {table} set {column} = null where rowid % {step} = 0"


@pytest.mark.parametrize("seed", range(12))
def test_a_random_part_of_a_full_database(report, results, seed):
    report(statements=thinning(seed), original=results / "flowfit.duckdb")
