"""Fetching from a server on loopback that has CollecTor's layout, and its faults."""

import base64
import hashlib
import json
import lzma
import re
import shutil
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from first_run import CAPTURE
from product import call, query
from tor_files import NS, tarball

from flowfit.collectors.tor import transfer

ARCHIVE = "archive/relay-descriptors/consensuses/consensuses-2026-{:02}.tar.xz".format
RECENT = "recent/relay-descriptors/consensuses/2026-04-{:02}-00-00-00-consensus".format
LARGE = hashlib.shake_128(b"").digest(500_000)


def dated(day):
    return NS.replace("valid-after 2026-04-01", f"valid-after 2026-{day}").encode()


class CollecTor(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Answer)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = {
            ARCHIVE(2): LARGE,
            ARCHIVE(3): tarball({day: dated(day) for day in ("03-31", "03-05")}, "xz"),
            ARCHIVE(4): tarball({"a": dated("04-01")}, "xz"),
            **{RECENT(day): dated(f"04-{day}") for day in (10, 11, 12)},
        }
        #: For each path, what goes wrong with its next requests.
        self.faults = defaultdict(list)
        #: For some paths, the times of the first and the last document.
        self.published = {}
        self.requests = []
        self.has_checksums = True
        self.over = threading.Event()

    def index(self):
        root = {"path": self.url}
        for path, content in self.files.items():
            *folders, name = path.split("/")
            node = root
            for folder in folders:
                children = node.setdefault("directories", [])
                if folder not in [child["path"] for child in children]:
                    children.append({"path": folder})
                node = next(child for child in children if child["path"] == folder)
            entry = {"path": name, "size": len(content), "last_modified": "2026-04-12 00:05"}
            if path in self.published:
                entry["first_published"], entry["last_published"] = self.published[path]
            if self.has_checksums:
                entry["sha256"] = base64.b64encode(hashlib.sha256(content).digest()).decode()
            node.setdefault("files", []).append(entry)
        return json.dumps(root).encode()


class Answer(BaseHTTPRequestHandler):
    def do_GET(self):
        server, path = self.server, self.path[1:]
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        server.requests.append((path, start))
        indexes = {"index/index.json": server.index()}
        indexes["index/index.json.xz"] = lzma.compress(server.index(), preset=0)
        body = (server.files | indexes).get(path)
        fault = server.faults[path].pop(0) if server.faults[path] else None
        if fault == "silence":
            server.over.wait(5)
        elif body is None or isinstance(fault, int):
            self.send_error(fault or 404)
        else:
            self.send_body(body[::-1] if fault == "wrong" else body, start, fault)

    def send_body(self, body, start, fault):
        start = 0 if fault == "no ranges" else start
        self.send_response(206 if start else 200)
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(body) - 1}/{len(body)}")
        if fault != "cut with no length":
            self.send_header("Content-Length", str(len(body) - start))
        self.end_headers()
        self.wfile.write(body[start:][: 140_000 if "cut" in str(fault) else None])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(transfer.tenacity.nap.time, "sleep", (waits := []).append)
    with CollecTor() as running:
        running.waits = waits
        threading.Thread(target=running.serve_forever, args=(0.01,)).start()
        yield running
        running.over.set()
        running.shutdown()


@pytest.fixture
def fetch(server, tmp_path):
    def run(*arguments, status=0):
        places = ["--url", server.url, "-o", tmp_path / "cache"]
        return call("tor", "fetch", *arguments, *places, status=status).output

    return run


def cached(folder):
    paths = (path for path in (folder / "cache").rglob("[!.]*") if path.is_file())
    return {str(path.relative_to(folder / "cache")): path.read_bytes() for path in paths}


@pytest.mark.parametrize(
    ("days", "paths"),
    [
        (["2026-03-31", "2026-04-01"], [ARCHIVE(3), ARCHIVE(4)]),
        (["2026-04-11", "2026-04-12"], [RECENT(11), RECENT(12)]),
        (["2026-04-10"], [ARCHIVE(4), RECENT(10)]),
    ],
)
def test_archives_serve_the_days_that_recent_files_do_not(server, fetch, tmp_path, days, paths):
    fetch(*days)
    assert cached(tmp_path) == {path: server.files[path] for path in paths}


def offer(server, path, first=None, last=None):
    """A file about times in 2026."""
    server.files[path] = path.encode()
    if first:
        server.published[path] = f"2026-{first}", f"2026-{last or first}"
    return path


def offer_torperf(server, source, days):
    name = "recent/torperf/{}-51200-2026-{}.tpf".format
    return [offer(server, name(source, day), f"{day} 00:10", f"{day} 23:50") for day in days]


def offer_hours(server, name, days):
    hours = [(day, f"{hour:02}") for day in days for hour in range(24)]
    return [offer(server, name.format(*hour), "{} {}:00".format(*hour)) for hour in hours]


def april(first, last):
    return [f"04-{day:02}" for day in range(first, last + 1)]


def named(said):
    return re.findall(r"(?m)^(missing|partial): [a-z-]+ of ([-\d to]+):", said)


@pytest.mark.parametrize("has_ranges", [True, False])
@pytest.mark.parametrize("late", [["03-20"], [*(f"03-{d}" for d in range(20, 32)), *april(1, 8)]])
def test_a_late_upload_does_not_stand_for_the_archives(server, fetch, tmp_path, late, has_ranges):
    archives = [
        offer(server, "archive/torperf/torperf-2026-03.tar.xz", "03-01 00:10", "03-31 23:50"),
        offer(server, "archive/torperf/torperf-2026-04.tar.xz", "04-01 00:10", "04-09 23:50"),
    ]
    offer_torperf(server, "back", late)
    recent = offer_torperf(server, "steady", april(9, 11))
    if not has_ranges:
        server.published.clear()
    assert not named(fetch("2026-03-23", "2026-04-11", "-k", "torperf"))
    assert {path for path in cached(tmp_path) if "back" not in path} == {*archives, *recent}


def test_days_that_no_published_range_holds_are_named(server, fetch):
    offer(server, "archive/torperf/torperf-2026-04.tar.xz", "04-02 00:10", "04-04 23:50")
    offer_torperf(server, "back", ["04-06"])
    offer_torperf(server, "steady", april(9, 11))
    assert named(fetch("2026-04-01", "2026-04-30", "-k", "torperf", status=3)) == [
        ("missing", "2026-04-01"),
        ("missing", "2026-04-05"),
        ("missing", "2026-04-07 to 2026-04-08"),
        ("missing", "2026-04-12 to 2026-04-30"),
        ("partial", "2026-04-06"),
        ("partial", "2026-04-09"),
    ]


def test_hours_between_the_archive_and_the_recent_files_make_a_day_partial(server, fetch):
    offer(server, ARCHIVE(4), "04-01 00:00", "04-09 03:00")
    name = "recent/relay-descriptors/consensuses/2026-{}-{}-00-00-consensus"
    for path in offer_hours(server, name, april(9, 11))[:11]:
        del server.files[path]
    assert named(fetch("2026-04-08", "2026-04-12")) == [("partial", "2026-04-09")]


def test_a_file_is_chosen_by_what_it_holds_and_not_by_its_name(server, fetch, tmp_path):
    name = "recent/relay-descriptors/server-descriptors/2026-{}-05-00-server-descriptors".format
    wanted = offer(server, name("04-12-00"), "04-11 21:00", "04-12 00:01")
    offer(server, name("04-12-01"), "04-12 00:02", "04-12 01:01")
    fetch("2026-04-11", "-k", "server-descriptors")
    assert list(cached(tmp_path)) == [wanted]


@pytest.mark.parametrize(
    ("month", "until", "micro_from"), [("04", "04-08 03:00", 8), ("03", "03-31 23:00", 1)]
)
def test_a_recent_day_gets_the_microdescriptors_that_were_collected_before_it(
    server, fetch, tmp_path, month, until, micro_from
):
    folder = "relay-descriptors/microdescs"
    name = f"recent/{folder}/consensus-microdesc/2026-{{}}-{{}}-00-00-consensus-microdesc"
    consensuses = offer_hours(server, name, april(10, 12))[24:48]
    micro = [offer(server, f"recent/{folder}/micro/2026-{d}-05-05-00-micro") for d in april(1, 12)]
    assert "lacks the older microdescriptors" in fetch("2026-04-11", "-k", "microdescs")
    shutil.rmtree(tmp_path / "cache")

    archive = f"archive/{folder}/microdescs-2026-{{}}.tar.xz".format
    offer(server, archive("02"), "02-01 00:00", "02-28 23:00")
    offer(server, archive(month), f"{month}-01 00:00", until)
    assert not named(fetch("2026-04-11", "-k", "microdescs"))
    assert set(cached(tmp_path)) == {archive(month), *consensuses, *micro[micro_from - 1 : 11]}


@pytest.mark.parametrize("has_checksums", [True, False])
def test_only_a_file_that_has_changed_is_fetched_again(server, fetch, tmp_path, has_checksums):
    server.has_checksums = has_checksums
    fetch("2026-02-01", "2026-03-01")
    server.files[ARCHIVE(2)] = LARGE[::-1] if has_checksums else LARGE + b"more"
    assert "Downloaded 1 file (500\N{NO-BREAK SPACE}kB); 1 in the cache" in fetch(
        "2026-02-01", "2026-03-01"
    )
    assert cached(tmp_path)[ARCHIVE(2)] == server.files[ARCHIVE(2)]


@pytest.mark.parametrize(
    "faults",
    [[503, 429], ["silence"], ["wrong"], ["cut", "no ranges"], ["cut", "wrong"], ["cut", 416]],
    ids=str,
)
def test_a_passing_fault_is_overcome(server, fetch, tmp_path, faults):
    server.faults[ARCHIVE(2)] = list(faults)
    server.faults["index/index.json.xz"] = [500, 404]
    fetch("2026-02-01", "--timeout-s", "0.5")
    assert cached(tmp_path) == {ARCHIVE(2): LARGE}
    assert not server.faults[ARCHIVE(2)]


@pytest.mark.parametrize("fault", ["cut", "cut with no length"])
def test_a_cut_body_is_resumed_for_as_long_as_it_gets_further(server, fetch, tmp_path, fault):
    server.faults[ARCHIVE(2)] = [fault] * 3
    fetch("2026-02-01", "--retries", "0")
    starts = [start for path, start in server.requests if path == ARCHIVE(2)]
    assert starts == sorted(set(starts))
    assert (len(starts), cached(tmp_path)) == (4, {ARCHIVE(2): LARGE})


def test_the_next_call_resumes_what_a_failed_one_left(server, fetch, tmp_path):
    server.faults[ARCHIVE(2)] = ["cut", 404]
    assert "HTTP 404" in fetch("2026-02-01", status=1)
    assert cached(tmp_path) == {}
    fetch("2026-02-01")
    assert server.requests[-1][1] > 100_000
    assert cached(tmp_path) == {ARCHIVE(2): LARGE}


def test_a_wrong_checksum_is_retried_ever_more_slowly_and_never_kept(server, fetch, tmp_path):
    server.faults[ARCHIVE(2)] = ["wrong"] * 9
    said = fetch("2026-02-01", "2026-03-01", "--retries", "3", status=1)
    assert f"{ARCHIVE(2)}: its size or SHA-256 is not the one in the index, in 4 tries" in said
    assert (server.waits, list(cached(tmp_path))) == ([0.5, 1, 2], [ARCHIVE(3)])


def test_what_is_missing_or_wrong_is_named(server, fetch):
    said = fetch("2026-01-30", "2026-02-01", status=3)
    assert "missing: consensuses of 2026-01-30 to 2026-01-31: CollecTor has none;" in said
    assert "the kind `statuses`" in fetch("2007-09-09", status=2)
    assert "'votes' is not one of" in fetch("2026-02-01", "--kind", "votes", status=2)
    server.faults["index/index.json.xz"] = ["wrong"]
    assert "not CollecTor's index" in fetch("2026-02-01", status=1)


def test_a_name_of_an_unusual_form_is_not_fetched(server, fetch, tmp_path):
    server.files[RECENT(12).replace("/2026", "/../2026")] = b"elsewhere"
    fetch("2026-04-12")
    assert list(cached(tmp_path)) == [RECENT(12)]


def test_a_config_fetches_its_days_and_analyses_no_others(server, tmp_path, monkeypatch):
    monkeypatch.undo()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    days = "first_day: 2026-03-30, last_day: 2026-04-01"
    (tmp_path / "a.yaml").write_text(
        f"tor: {{fetch: {{{days}, url: '{server.url}', cache: cache}}}}"
    )
    call("run", "--config", "a.yaml", "flowfit.duckdb", cwd=tmp_path)
    found = query(tmp_path / "results", "select valid_after::date::text as day from consensuses")
    assert found == [{"day": "2026-03-31"}, {"day": "2026-04-01"}]
    assert sorted(cached(tmp_path)) == [ARCHIVE(3), ARCHIVE(4)]


def test_a_config_s_run_names_the_days_that_are_missing(server, tmp_path, monkeypatch):
    monkeypatch.undo()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    server.published[ARCHIVE(3)] = "2026-03-05 12:00", "2026-03-31 23:00"
    days = "first_day: 2026-03-03, last_day: 2026-03-05"
    (tmp_path / "a.pcap").write_bytes(CAPTURE)
    (tmp_path / "a.yaml").write_text(
        f"inputs: a.pcap\ntor: {{fetch: {{{days}, url: '{server.url}', cache: cache}}}}"
    )
    said = call("run", "--config", "a.yaml", cwd=tmp_path, status=3).stderr
    assert "rejected: consensuses of 2026-03-03 to 2026-03-04: CollecTor has none" in said
    assert f"{ARCHIVE(3)}: consensuses of 2026-03-05: CollecTor has only a part" in said
    assert "2026-03-03 to 2026-03-04" in (tmp_path / "results/report.html").read_text()
    statuses = query(tmp_path / "results", "select status from inputs order by all")
    assert [row["status"] for row in statuses] == ["ok", "partial", "rejected"]
