"""The packets that are kept for a time-sequence graph."""

import json
from contextlib import nullcontext

import polars as pl
import pytest
from first_run import ANALYZE
from product import Extracted, call, query
from traces import MSS, Dialect, Transfer

from flowfit.analysis import sketches


def sketched(folder, content, cited=(1,)):
    tables = Extracted(folder, content)
    flows, events = (pl.scan_parquet(tables.folder / f"{n}.parquet") for n in ("flows", "events"))
    spent = flows.select(
        "connection_id", is_root_cause=True, frames=pl.lit([*cited], pl.List(pl.Int64))
    )
    chosen = sketches.chosen(flows, spent.unique(), flows.collect()["flow_id"])
    rows = sketches.segments(chosen, events, lambda _: nullcontext([folder / "capture"]))
    return rows, tables


@pytest.mark.parametrize("dialect", [Dialect(), Dialect(ipv6=True, isn=2**32 - 2500)])
def test_a_short_flow_is_kept_whole_across_a_wrap(tmp_path, dialect):
    transfer = Transfer().flight(5, lose={1}).flight(resend=[1])
    rows, tables = sketched(tmp_path, dialect.capture(transfer.in_order()))

    def of(kind):
        return rows.filter(kind=kind).select("offset_bytes", "length_bytes").rows()

    assert of("data") == [(n * MSS, MSS) for n in (0, 1, 2, 3, 4, 1)]
    assert of("sack") == [(2 * MSS, n * MSS) for n in (1, 2, 3)]
    # The window of a SYN is not scaled.
    assert of("ack") == [(0, 60_000), *[(MSS, 240_000)] * 4, (5 * MSS, 240_000)]
    resent = tables.one("events", kind="retransmission")
    assert rows.filter(frame=resent["frame"])["offset_bytes"].to_list() == [resent["offset_bytes"]]


def test_a_long_flow_keeps_its_ends_its_pause_and_all_packets_around_its_loss(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(sketches, "MOST_A_FLOW", 300)
    transfer = Transfer()
    for number in range(100):
        lose, resend = [503] * (number == 50), [503] * (number == 51)
        transfer.flight(10, resend, lose, wait=5000 * (number == 77))
    rows, _ = sketched(tmp_path, Dialect().capture(transfer.in_order()), cited=range(301, 305))
    assert {301, 302, 303, 304} <= set(rows["frame"])
    kept = {offset // MSS for offset in rows.filter(kind="data")["offset_bytes"]}
    assert len(kept) < 250
    assert {0, 769, 770, 999, *range(500, 520)} <= kept
    assert rows.filter(kind="sack", close_up=1).height == 6


def test_only_a_run_with_a_report_reads_the_packets_again(first, rerun, tmp_path):
    results = tmp_path / "results"
    assert query(results, "from segments union by name from digests") == []
    config = {"inputs": str(first / "in"), "rotated": True}
    (tmp_path / "c.yaml").write_text(json.dumps(config))
    call("run", "--config", "c.yaml", "--until", "build_database", cwd=tmp_path)
    assert "Up to date" in call(*ANALYZE, first / "in", cwd=tmp_path).stdout
    short = """select count(*) = data_packets as is_whole from flows join segments using (flow_id)
        where kind = 'data' and data_packets < 100 group by flow_id, data_packets"""
    assert query(results, short) == [{"is_whole": True}] * 2
