"""Choosing connections by their hosts, ports and time."""

import ipaddress
import json

import duckdb
import pytest
from example_run import texts
from hypothesis import given
from hypothesis import strategies as st
from product import call, query
from traces import EPOCH_S, Dialect, Transfer, pcap

from flowfit.analysis.database import catalog

#: Each connection's port, whether it is IPv6, and its start in seconds. Each lasts about 2.1 s.
CONNECTIONS = [(40001, False, 0), (40002, False, 10), (40003, True, 20)]


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    packets = Transfer().flight(10).flight(10, wait=2000).in_order()
    frames = [
        (1000 * start_s + packet.time, Dialect(port=port, ipv6=ipv6, isn=port**2).encode(packet))
        for port, ipv6, start_s in CONNECTIONS
        for packet in packets
    ]
    path = tmp_path_factory.mktemp("traffic") / "three.pcap"
    path.write_bytes(pcap(frames, 101, 128))
    return path


@pytest.mark.parametrize(
    ("options", "ports"),
    [
        ("--host 192.0.2.2", [1, 2]),
        ("--host [2001:db8::]/32", [3]),
        ("--host 10.0.0.0/8,192.0.2.77/24 --port 40002-40003", [2]),
        ("--port 40001 --port 40003", [1, 3]),
        ("--since 11", [2, 3]),
        ("--since 13", [3]),
        ("--since 1 --until 10.5", [1, 2]),
        (f"--until {EPOCH_S + 5}", [1]),
        ("--since 2023-11-14T23:13:35+01:00", [3]),
    ],
)
def test_explain_shows_only_the_chosen_connections(capture, options, ports):
    said = call("explain", capture, *options.split()).stdout
    assert [port for port in (1, 2, 3) if f":4000{port}, server" in said] == ports
    assert said.startswith(f"{len(ports)} TCP connection")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--host 192.0.2/24", "`--host`"),
        ("--host 192.0.2.0/33", "an address or a subnet"),
        ("--port 70000", "`--port`"),
        ("--since yesterday", "`--since`"),
        ("--since 5 --until 5", "later than"),
        ("--port 80", "the commonest are 5001, "),
        ("--since 60", "they run from 2023-11-14T22:13:20"),
    ],
)
def test_a_mistake_or_an_empty_choice_is_an_error(capture, options, message):
    assert message in call("explain", capture, *options.split(), status=2).output


def test_a_run_keeps_only_the_chosen_connections_and_says_so(capture, tmp_path):
    config = {"inputs": str(capture), "traffic": {"ports": 40002}}
    (tmp_path / "config.yaml").write_text(json.dumps(config))
    call("run", "config.yaml", cwd=tmp_path)
    results = tmp_path / "results"
    (kept,) = query(results, "select connection_id as id, client_port from connections")
    assert kept["client_port"] == 40002
    for table in ("flows", "rounds", "predictions", "segments"):
        assert query(results, f"select distinct flow_id // 2 * 2 as id from {table}") == [
            {"id": kept["id"]}
        ]
    assert all("holds 1 TCP connection with port 40002" in text for text in texts(results))
    call("analyze", capture, "--no-report", cwd=tmp_path)
    assert len(query(results, "from connections")) == 3


@pytest.fixture(scope="module")
def database():
    return catalog.empty_database()


@pytest.mark.parametrize("subnet", ["10.0.0/8", "10.0.0.0/33", "10.0.0.256", "host", "1::2::3", ""])
def test_a_mistyped_subnet_is_an_error_in_sql(results, subnet):
    said = call("query", "--results", results, f"from flows_of('{subnet}')", status=2).output
    assert "is no address or subnet" in said


@given(st.ip_addresses(), st.integers(0, 128), st.integers(0, 40))
def test_the_macros_on_subnets_agree_with_python(database, address, length, cut):
    subnet = f"{address}/{length}"
    subnet = subnet[:cut] + subnet[cut + 1 :]
    usual = ipaddress.ip_network((address, 24 if address.version == 4 else 48), strict=False)
    assert database.execute("select subnet_of(?)", [str(address)]).fetchone() == (str(usual),)
    try:
        expected = address in ipaddress.ip_network(subnet, strict=False)
    except ValueError:
        # SQL allows the leading zeros that Python refuses.
        if ".0" not in f".{subnet}":
            with pytest.raises(duckdb.InvalidInputException):
                database.execute("select in_subnet(?, ?)", [str(address), subnet]).fetchone()
    else:
        found = database.execute("select in_subnet(?, ?)", [str(address), subnet]).fetchone()
        assert found == (expected,)
