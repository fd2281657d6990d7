"""`--anonymize`, and the pseudonyms behind it."""

import csv
import json
import shutil
from ipaddress import ip_address

import duckdb
import pytest
from example_run import texts
from hypothesis import given
from hypothesis import strategies as st
from product import EXAMPLES, call, query
from traces import Dialect, Transfer

from flowfit import FlowfitError, open_results
from flowfit.analysis.database import anonymity, catalog
from flowfit.analysis.database.crypto_pan import pseudonyms
from flowfit.analysis.schema import TABLES
from flowfit.analysis.schema.columns import TEXT, Column, Table
from flowfit.run import anonymity_key
from flowfit.workflow.schema import Config

#: The key and the first addresses of the sample that Crypto-PAn's authors publish.
KEY = bytes([
    21, 34, 23, 141, 51, 164, 207, 128, 19, 10, 91, 22, 73, 144, 125, 16,
    216, 152, 143, 131, 121, 121, 101, 39, 98, 87, 76, 45, 42, 132, 34, 2,
])  # fmt: skip
SAMPLE = {"128.11.68.132": "135.242.180.132", "129.118.74.4": "134.136.186.123"}


def test_pseudonyms_are_crypto_pan_s():
    assert pseudonyms(list(SAMPLE), KEY) == SAMPLE


@given(st.ip_addresses(), st.integers(0, 2**128 - 1), st.integers(0, 128))
def test_pseudonyms_share_as_long_a_prefix_as_their_addresses(one, noise, shift):
    other = type(one)(int(one) ^ (noise >> shift) % 2**one.max_prefixlen)
    hidden = pseudonyms([str(one), str(other)], KEY)
    first, second = (int(ip_address(hidden[str(address)])) for address in (one, other))
    assert (first ^ second).bit_length() == (int(one) ^ int(other)).bit_length()


def test_a_key_is_made_once_for_its_owner_alone_and_read_as_it_is_saved(tmp_path, monkeypatch):
    monkeypatch.setenv(anonymity_key.VARIABLE, str(path := tmp_path / "new/key"))
    key = anonymity_key.load()
    assert path.stat().st_mode & 0o077 == 0
    path.write_text(f" {key.hex().upper()}\r\n", encoding="utf-16")
    assert anonymity_key.load() == key
    path.write_text("password")
    with pytest.raises(FlowfitError, match="64 hexadecimal"):
        anonymity_key.load()


def test_every_text_column_says_whether_it_is_sensitive():
    columns = [(table.name, column) for table in TABLES.values() for column in table.columns]
    assert [(table, column.name) for table, column in columns if not column.privacy] == []


def test_a_column_that_does_not_say_is_withheld(tmp_path, monkeypatch):
    columns = [Column.of("plain", "VARCHAR", ""), Column.of("said", TEXT, "")]
    monkeypatch.setitem(TABLES, "new", Table("new", "", columns))
    with duckdb.connect(tmp_path / "private.duckdb") as private:
        private.begin()
        for table in TABLES.values():
            catalog.create_table(private, table)
        private.execute("insert into new values ('a host', 'a word')").commit()
    with duckdb.connect() as shared:
        anonymity.copy(tmp_path / "private.duckdb", shared, KEY, "{}")
        assert shared.sql("from new").fetchall() == [(None, "a word")]


def test_a_config_keeps_its_choices_and_labels_and_no_other_text():
    config = Config(
        inputs=["secret/a.pcap", "s3://secret/b"],
        samples="secret.csv",
        capture={"web": {"interface": "secret0", "filter": "host secret", "tool": "tcpdump"}},
        tor={"fetch": {"cache": "secret/tor", "url": "http://secret", "first_day": "2020-01-02"}},
        sweeps={"slow": {"scenario": {"flows": [{"tcp": "reno"}]}, "vary": {"seed": [1]}}},
        report={"title": "Week 12", "flow_ids": [7]},
    )
    text = config.as_shareable_json(lambda _: "pseudonym")
    assert "secret" not in text
    shared, private = json.loads(text), json.loads(config.as_json())
    assert shared["report"] == private["report"] | {"flow_ids": []}
    hidden = {"interface": "withheld", "filter": "withheld"}
    assert shared["capture"]["web"] == private["capture"]["web"] | hidden
    hidden = {"cache": "pseudonym", "url": "pseudonym"}
    assert shared["tor"] == private["tor"] | {"fetch": private["tor"]["fetch"] | hidden}
    assert all(shared[key] == private[key] for key in ("sweeps", "lab", "studies", "models"))


def test_nothing_that_is_shared_has_an_address_or_a_name(tmp_path, monkeypatch):
    folder = tmp_path / "classified"
    shutil.copytree(EXAMPLES / "lab-cubic", folder / "classified-run")
    shutil.copy(EXAMPLES / "synthetic-consensus.xz", folder / "classified.xz")
    (folder / "classified.pcap").write_text("classified words")
    transfer = Transfer().flight(4).flight(8)
    (folder / "classified-6").write_bytes(Dialect(ipv6=True).capture(transfer.in_order()))
    (folder.parent / "classified.csv").write_text("capture,site\nclassified-6,north\n")
    (folder.parent / "c.yaml").write_text(
        "{inputs: classified, samples: classified.csv, packets: true, report: {detailed_flows: 1},"
        " tor: {circuits_per_relay: [1], fetch: {cache: classified/tor}}}"
    )
    (tmp_path / "key").write_text(KEY.hex())
    monkeypatch.setenv(anonymity_key.VARIABLE, "key")
    done = call("run", "--config", "c.yaml", "--anonymize", status=3, cwd=tmp_path)
    assert "Share only" in done.stdout

    results = tmp_path / "results"
    with (results / "intermediate/pseudonyms.csv").open() as file:
        originals = dict(list(csv.reader(file))[1:])
    ends = {row["src_ip"] for row in query(results, "from flows")}
    assert pseudonyms(["2001:db8::1"], KEY)["2001:db8::1"] in ends
    hidden = ["classified", tmp_path.name, *(originals[end] for end in ends)]
    with open_results(results) as shared:
        cells = [str(shared.polars(table).rows()) for table in TABLES]
    forms = texts(results)
    files = [results / "flowfit.duckdb", *(results / "figures").iterdir()]
    for content in (*cells, *forms, *(f.read_text("latin-1") + f.name for f in files)):
        assert [word for word in hidden if word in content] == []
    assert query(results, "select count(address) as n from relays") == [{"n": 0}]
    # The tables still join.
    for table in ("rounds", "segments", "packets", "events"):
        (row,) = query(results, f"select count(*) n from {table} anti join flows using (flow_id)")
        assert row["n"] == 0
    assert query(results, "from legs semi join flows on flow_id = upstream_flow_id")
    assert not query(results, "from flows where is_primary != (transfer_id = flow_id)")
    assert all("beside the kernel" in text for text in forms)
