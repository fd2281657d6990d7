"""Files that tcpdump or dumpcap rotated, read as one capture."""

import gzip
import subprocess

import polars as pl
import pytest
from first_run import ANOTHER, CAPTURE, PACKETS, THIRDS
from product import Extracted, call, query

from flowfit.collectors.rotation import stem

NAMES = ("flow_id", "connection_id", "transfer_id", "capture")


def extract(folder, *paths):
    call("extract", "--rotated", *paths, "-o", folder / "joined")
    return lambda table: pl.read_parquet(folder / "joined" / f"{table}.parquet")


@pytest.mark.parametrize(
    ("names", "shared"),
    [
        (["eth0.pcap", "eth0.pcap1", "eth0.pcap12.gz", "eth0.pcap.03"], "eth0"),
        (["eth1_00001_20260331120000.pcapng", "eth1_20260331120500_00002.pcapng.gz"], "eth1"),
        (["wan-2026-03-31_12:00:00.pcap", "wan-2026-03-31T13-00.pcap2"], "wan"),
        (["cap1711886400.pcap", "cap1711886460.pcap"], "cap"),
        (["20260331-1200.pcap", "09.pcap"], ""),
        (["trace", "trace1", "trace10.zst"], "trace"),
        (["host1.pcap"], "host1"),
    ],
)
def test_the_files_of_a_series_share_a_stem(names, shared):
    assert set(map(stem, names)) == {shared}


def test_a_ring_gives_the_tables_of_the_whole_capture(tmp_path):
    whole = Extracted(tmp_path, CAPTURE)
    ring = {"a.pcap2": THIRDS[0], "a.pcap0.gz": gzip.compress(THIRDS[1]), "a.pcap1": THIRDS[2]}
    for name, content in ring.items():
        (tmp_path / name).write_bytes(content)
    joined = extract(tmp_path, *sorted(tmp_path.glob("a.*")))
    for table in ("captures", "flows", "rounds", "events"):
        expected = pl.read_parquet(whole.folder / f"{table}.parquet")
        assert len(expected)
        assert joined(table).drop(NAMES, strict=False).equals(expected.drop(NAMES, strict=False))
    assert joined("inputs").select("path", "read_as", "frames_before").rows() == [
        (str(tmp_path / name), str(tmp_path / "a.pcap2"), 30 * n) for n, name in enumerate(ring)
    ]


def test_a_file_that_is_cut_off_does_not_hide_the_next(tmp_path):
    for number, content in enumerate([THIRDS[0], THIRDS[1][:-5], THIRDS[2]]):
        (tmp_path / f"a.pcap{number}").write_bytes(content)
    joined = extract(tmp_path, *sorted(tmp_path.iterdir()))
    assert joined("inputs")["status"].to_list() == ["ok", "partial", "ok"]
    assert "the 29 frames before it" in joined("inputs")["message"][1]
    assert joined("flows")["packets"].sum() == len(PACKETS) - 1


def test_the_workflow_joins_labels_and_draws_the_pieces_that_wireshark_makes(tmp_path, program):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/other.pcap").write_bytes(ANOTHER)
    (tmp_path / "whole.pcap").write_bytes(CAPTURE)
    split = [program("editcap"), "-c", "25", "whole.pcap", "in/wan.pcapng"]
    subprocess.run(split, cwd=tmp_path, check=True)
    pieces = sorted(tmp_path.glob("in/wan*"))
    (tmp_path / "sheet.csv").write_text(f"capture,link\n{pieces[2].name},wan\nother.pcap,lan\n")
    (tmp_path / "config.yaml").write_text("{inputs: in, rotated: true, samples: sheet.csv}")
    call("run", "--config", "config.yaml", "flowfit.duckdb", cwd=tmp_path)
    sql = """select value, capture, unique_bytes, retransmitted_segments
        from flows join samples using (capture) where unique_bytes > 0 order by 1"""
    assert [tuple(row.values()) for row in query(tmp_path / "results", sql)] == [
        ("lan", str(tmp_path / "in/other.pcap"), 40_000, 1),
        ("wan", str(pieces[0]), 40_000, 1),
    ]
    drawn = """select segments.* exclude (flow_id) from segments join flows using (flow_id)
        join samples using (capture) where value = '{}' order by all"""
    whole, joined = (query(tmp_path / "results", drawn.format(link)) for link in ("lan", "wan"))
    assert sum(row["kind"] == "data" for row in joined) == 41
    assert joined == whole
