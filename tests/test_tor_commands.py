"""`flowfit explain` on Tor's files, `tor expect` and `tor what-if`, and the same in a report."""

import json
import re

import numpy as np
import pytest
from product import EXAMPLES, ROOT, call, flowfit, query
from test_tor_diagnosis import CASES, timed
from test_tor_forecasts import REAL, TIMES, campaign, ting
from test_tor_formats import MIDNIGHT
from tor_documents import consensuses
from tor_files import NS, consensus, fingerprint, tables_of

from flowfit.analysis.tor.settings import Paths
from flowfit.reports import tor_words

SYNTHETIC = EXAMPLES / "synthetic-consensus.xz"
#: A tenth of them wait for tor's timeout.
RETRIED = "".join(timed(0.3 if n % 10 else 10.3, start=MIDNIGHT + 60 * n) for n in range(50))


def flat(text):
    return " ".join(text.split())


def written(folder, **contents):
    for name, content in contents.items():
        (folder / name).write_text(content)
    return [folder / name for name in contents]


def test_explain_says_where_the_downloads_time_went_and_what_would_help(tmp_path):
    (path,) = written(tmp_path, results=RETRIED)
    said = call("explain", path, "--html", tmp_path / "page.html").stdout
    assert "Retried streams took 50.0 s, 53% of the Tor downloads' time" in flat(said)
    assert "For 50 downloads, the inputs have no consensus within 48 hours" in flat(said)
    assert max(map(len, said.splitlines())) <= 100
    assert "Where their time went" in (tmp_path / "page.html").read_text()
    (row,) = json.loads(call("explain", tmp_path, "--flow", 11, "--format", "json").stdout)[
        "downloads"
    ]
    assert (row["download_id"], row["retries"]) == (11, 1)
    assert "no download has" in call("explain", path, "--flow", 51, status=2).stderr


def test_explain_names_a_damaged_file_and_keeps_a_name_from_steering_the_terminal(tmp_path):
    paths = written(tmp_path, good=timed(SOURCE="\x1b[2Ja"), bad=NS[:5000])
    done = call("explain", *paths, status=3)
    assert ("?[2Ja" in done.stdout, "bad: line" in done.stderr) == (True, True)


def test_the_hours_within_which_a_consensus_counts_are_a_setting():
    late = timed(start=MIDNIGHT + 60 * 3600)
    for hours, weight in ((48, None), (72, 100)):
        settings = Paths(consensus_within_h=hours, circuits_per_relay=[100])
        assert (
            tables_of(late, consensus([{}] * 3), settings=settings)["downloads"]["min_weight"][0]
            == weight
        )


def cropped(content):
    return (
        content[: [*re.finditer("\nr ", content)][12].start()]
        + content[content.index("\ndirectory-footer") :]
    )


def test_different_consensuses_for_one_hour_are_all_kept_and_a_cropped_one_is_marked(tmp_path):
    whole, later = (
        each.replace("@flowfit-origin synthetic\n", "")
        for each in map(bytes.decode, consensuses(2, relays=200))
    )
    paths = written(
        tmp_path, a=cropped(whole), b=whole, c=whole.replace("\n", "\r\n"), d=cropped(later)
    )
    found = json.loads(call("explain", *paths, "--format", "json").stdout)
    rows = {
        row["consensus_id"][11:]: (row["entries"], row["is_cropped"])
        for row in found["consensuses"]
    }
    assert rows == {
        "00-00-00-ns": (200, False),
        "00-00-00-ns-2": (12, True),
        "01-00-00-ns": (12, True),
    }
    said = flat(call("explain", *paths).stdout)
    assert "of 2026-04-01 00:00 UTC lists 200 running relays" in said
    assert "consensuses that differ for 2026-04-01 00:00 UTC" in said
    assert "No descriptor gives the family (relays with one operator) of any of its relays" in said


def test_expect_and_what_if_print_their_answers(tmp_path):
    (path,) = written(tmp_path, results=RETRIED)
    said = call("tor", "expect", path, SYNTHETIC, "--busy-circuits", 500).stdout
    assert re.search(r"last byte +50 KiB +900 ms +900 ms", said)
    assert re.search(r"500 +congestion control", said)
    change = [
        "--drop",
        "not:Stable",
        "--add",
        5,
        1e8,
        "exit",
        "--reweight",
        "flag:Guard",
        2,
        "--conflux",
    ]
    said = flat(call("tor", "what-if", SYNTHETIC, *change, "--busy-circuits", 500).stdout)
    assert re.search(
        r"Drop \d+ relays \(not:Stable; .*add 5 exits of 100 Mbit/s; multiply .* by 2; spread", said
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["tor", "what-if", SYNTHETIC], "name a change"),
        (["tor", "what-if", SYNTHETIC, "--drop", "slowest:"], "`--drop`"),
        (
            ["tor", "what-if", EXAMPLES / "tor-lab.tar.xz", "--conflux"],
            "not from `flowfit tor lab`",
        ),
        (["tor", "expect", SYNTHETIC, "--size-bytes", "5"], "`--size-bytes`"),
        (
            ["tor", "expect", EXAMPLES / "tor-lab.tar.xz", "--test-from", "2001-01-01"],
            "nothing to forecast",
        ),
        (["explain", ROOT / "data/scenarios"], "no Tor files"),
    ],
)
def test_a_wrong_call_says_what_to_change(arguments, cause):
    assert cause in call(*arguments, status=2).stderr


@pytest.fixture(scope="module")
def relayed(tmp_path_factory):
    """A capture of a sender that writes slowly, and a consensus that makes its server a relay."""
    folder = tmp_path_factory.mktemp("relayed")
    call("simulate", ROOT / "data/scenarios/paced.yaml", "-o", folder / "run")
    capture = folder / "run/receiver.pcap"
    (flow, *_) = json.loads(call("explain", capture, "--format", "json").stdout)
    ends = flow["connection"]
    listed = consensus([{}, {"address": ends["server_ip"]}, *[{"flags": "Exit Guard"}] * 4])
    (folder / "consensus").write_text(listed.replace(" 9001 ", f" {ends['server_port']} "))
    assert (flow["root_cause"], flow["remedies"][0]["remedy"]) == ("sender_rate", "write_faster")
    return capture, folder / "consensus"


def test_a_flow_to_a_relay_names_it_and_gets_no_advice_for_the_application(relayed, tmp_path):
    said = flat(call("explain", *relayed, "--html", tmp_path / "page.html").stdout)
    assert re.search(
        rf"Tor relay relay2 \({fingerprint(2)}\), according to a Tor consensus from \d+ \w+ after",
        said,
    )
    assert (
        "Root cause: Tor's circuits" in said,
        "1. If it was busy, use a faster circuit" in said,
    ) == (True, True)
    assert "relay2" in (tmp_path / "page.html").read_text()
    (flow, *_) = json.loads(call("explain", *relayed, "--format", "json").stdout)
    assert "write_faster" not in [row["remedy"] for row in flow["remedies"]]
    spent = flow["connection"]["time_spent"]
    assert sum(row["duration_s"] for row in spent) == pytest.approx(
        flow["connection"]["duration_s"]
    )
    assert [row["cause"] for row in spent if row["is_root_cause"]] == ["tor_circuit"]
    assert "No connection goes to" in call("explain", relayed[0], SYNTHETIC).stderr


def test_a_run_gives_every_answer_and_tests_the_paper_on_its_inputs(relayed, tmp_path):
    rng = np.random.default_rng(1)
    rtts_s = rng.uniform(0.1, 1, 120)
    hops = (",".join(fingerprint(n) for n in range(1, length + 1)) for length in [3, 6] * 30)
    lengths = "".join(
        timed(
            tenths_s=[len(path) / 123 * rng.uniform(0.9, 1.1)] * 10,
            start=1.4e9 + n,
            PATH=path,
            SOURCE="b",
        )
        for n, path in enumerate(hops)
    )
    contents = {
        "retried": RETRIED,
        "bulk": campaign(30 * rtts_s, rtts_s, start=1.5e9),
        "lengths": lengths,
    }
    contents |= {"ting": ting(*range(5, 205, 5)), "real": json.dumps(REAL), "torperf.csv": TIMES}
    contents |= {"round_trip_time.exit.json": json.dumps([0.2] * 9)}
    inputs = [*written(tmp_path, **contents), *relayed, SYNTHETIC]
    tor = {"busy_circuits": 100, "what_if": [{"drop": "fastest:1"}, {"path_length": 4}]}
    config = {"inputs": list(map(str, inputs)), "tor": tor, "studies": {"run": ["tor"]}}
    (tmp_path / "config.yaml").write_text(json.dumps(config | {"anonymize": True}))
    flowfit("run", "config.yaml", cwd=tmp_path)
    results = tmp_path / "results"
    page = flat((results / "report.html").read_text())
    assert "One end is a Tor relay, according to a Tor consensus" in page
    assert re.search("“round trip” is 200.ms, against", page)
    drawn = {path.stem for path in (results / "figures").glob("tor-*.svg")}
    assert drawn >= {"tor-phases", "tor-forecasts", "tor-sources", "tor-what-if", "tor-real-rtts"}
    assert query(results, "select fingerprint from tor_connections") == [{"fingerprint": None}]
    assert not query(results, "from remedies where remedy = 'write_faster'")
    claims = {row["claim"]: row for row in query(results, "from claims")}
    below = claims["In 2007, about 50% of the round-trip times between relays were below 100 ms."]
    assert below["measured_value"] == 100 * 19 / 40
    (longer,) = query(results, "from claims where claim like 'Throughput falls as%'")
    assert (longer["verdict"], longer["measured_value"]) == (
        "holds",
        pytest.approx(10.2 / 20.2, rel=0.05),
    )
    assert claims["Long round-trip times lower a path's throughput."]["verdict"] == "holds"


def test_every_cause_of_a_download_has_its_words_and_its_place_in_the_manual():
    page = (ROOT / "docs/tor.md").read_text().partition("| `root_cause` |")[2].partition("\n\n")[0]
    listed = {
        name for cell in re.findall(r"(?m)^\| (`.*?) \|", page) for name in re.findall(r"\w+", cell)
    }
    assert (
        listed == set(tor_words.CAUSES) == {*CASES, "stream_retry", "circuit_build", "slow_relay"}
    )


def test_a_what_if_with_no_relays_among_the_inputs_is_refused(tmp_path):
    capture = str(EXAMPLES / "cubic-full-queue.pcapng.xz")
    config = {"inputs": [capture], "tor": {"what_if": [{"conflux": True}]}}
    (tmp_path / "config.yaml").write_text(json.dumps(config))
    assert "needs a consensus" in call("run", "config.yaml", cwd=tmp_path, status=2).stderr


def test_a_capture_is_not_taken_for_a_missing_file():
    capture = EXAMPLES / "cubic-full-queue.pcapng.xz"
    assert "no Tor data" in call("tor", "what-if", capture, "--conflux", status=2).stderr
