"""Descriptors, bandwidth files, lists of relays and timed downloads."""

import base64
import json
import lzma

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from stem.descriptor.bandwidth_file import BandwidthFile
from stem.descriptor.microdescriptor import Microdescriptor
from stem.descriptor.server_descriptor import RelayDescriptor
from stem.exit_policy import ExitPolicy
from tor_files import (
    consensus,
    descriptor,
    fingerprint,
    microdescriptor,
    read,
    tables_of,
    tarball,
    unpadded,
)

from flowfit.analysis.tor import policies
from flowfit.analysis.tor.documents import DocumentError

MIDNIGHT = 1_775_001_600


def bound(tables, selection, length, basis="weight"):
    rows = tables["path_bounds"].filter(selection=selection, path_length=length, basis=basis)
    return rows["mean_bound"].item() if len(rows) else None


def test_descriptors_agree_with_stem():
    server = descriptor(1, lines=f"family ${fingerprint(2)} Pal\naccept *:80\nreject *:*")
    micro = microdescriptor(1, f"family ${fingerprint(2)}\np accept 80,443")
    ours, ours_micro = read(f"@source x\n{server}@last-listed x\n{micro}")
    theirs, theirs_micro = RelayDescriptor(server), Microdescriptor(micro)
    assert ours.digest == unpadded(bytes.fromhex(theirs.digest()))
    assert (ours.fingerprint, ours.published.replace(tzinfo=None)) == (
        theirs.fingerprint,
        theirs.published,
    )
    assert ours.advertised_bps == 8 * theirs.observed_bandwidth
    assert ours.rate_limit_bps == 8 * theirs.average_bandwidth
    assert ours.exit_policy == theirs.exit_policy.summary()
    assert ours.family == f"{fingerprint(1)} {fingerprint(2)} pal"
    assert ours_micro[:2] == (theirs_micro.digest(), str(theirs_micro.exit_policy))


ports = st.lists(st.integers(1, 12), min_size=2, max_size=2).map(sorted)
rules = st.tuples(st.sampled_from(["accept", "reject"]), st.sampled_from(["*", "192.0.2.7"]), ports)


@given(st.lists(rules, max_size=6), st.sampled_from(["accept *:*", "reject *:*"]))
def test_a_summary_allows_what_the_policy_allows_for_most_addresses(parts, last):
    lines = (*(f"{verb} {address}:{low}-{high}" for verb, address, (low, high) in parts), last)
    summary, policy = policies.summary(lines), ExitPolicy(*lines)
    for port in (*range(1, 14), 65535):
        assert policies.allows(summary, port) == policy.can_exit_to("198.51.100.1", port)


def test_a_port_closes_once_more_than_two_large_blocks_are_rejected():
    blocks = [f"reject {first}.0.0.0/8:80" for first in (10, 127, 1, 2, 3)]
    assert policies.summary(tuple(blocks[:4])) == "accept 1-65535"
    assert policies.summary(tuple(blocks)) == "reject 80"


@given(st.integers(40, len(descriptor(1)) - 2))
def test_a_cut_descriptor_is_refused(length):
    whole, cut = read(descriptor(2) + descriptor(1)[:length])
    assert whole.fingerprint == fingerprint(2)
    assert "cut off" in str(cut)


def test_a_relay_gets_the_descriptor_that_is_named_or_else_a_recent_one():
    named = descriptor(1, "100 100 100", day="2026-03-30")
    others = [descriptor(1, "7 7 7"), descriptor(2, "9 9 200"), descriptor(3, day="2026-03-01")]
    tables = tables_of(consensus([{"described": named}, {}, {}]), named + "".join(others))
    assert tables["relays"]["advertised_bps"].to_list() == [800, 72, None]
    assert tables["relays"]["consensus_weight"].to_list() == [100] * 3
    # Two of three are too few to speak for the network.
    assert bound(tables, "uniform", 1, "advertised") is None


def test_version_2_statuses_get_their_bandwidths_from_descriptors():
    status = (
        consensus([{}, {}, {}]).replace("version 3", "version 2").replace("\nw Bandwidth=100", "")
    )
    status = status.replace("valid-after", f"fingerprint {'AB' * 20}\npublished")
    tables = tables_of(status, *(descriptor(n, f"{n} {n} {n}") for n in (1, 2, 3)))
    assert tables["consensuses"].select("flavour", "total_bandwidth").rows() == [("v2", None)]
    assert bound(tables, "uniform", 2, "advertised") == pytest.approx(8 * (1 + 1 + 2) / 3)


def certificate(key):
    body = base64.b64encode(bytes(44) + bytes([key]) * 32 + bytes(64)).decode()
    return f"family-cert\n-----BEGIN FAMILY CERT-----\n{body}\n-----END FAMILY CERT-----"


def described(number, lines, make=microdescriptor):
    return {"described": make(number, lines=lines)}


#: What the exit and a guard of weight 100 have, and whether they may share a path.
PAIRS = {
    "strangers": ({}, {}, True),
    "one /16": ({"address": "10.9.1.1"}, {"address": "10.9.200.1"}, False),
    "one /32": ({"ipv6": "3fff::1"}, {"ipv6": "3fff:0:5::1"}, False),
    "two /32": ({"ipv6": "3fff:1::1"}, {"ipv6": "3fff:2::1"}, True),
    "family": (described(1, f"family ${fingerprint(2)}~x"), described(2, "family Relay1"), False),
    "one-sided": (described(1, "family relay2"), described(2, "family relay3"), True),
    "family ID": (described(1, "family-ids a:1 a:2"), described(2, "family-ids a:2"), False),
    "certificate": (
        described(1, certificate(7), descriptor),
        described(2, certificate(7), descriptor),
        False,
    ),
}


@pytest.mark.parametrize("name", PAIRS)
def test_todays_rule_keeps_subnets_and_families_apart(name):
    exit_, guard, may_share = PAIRS[name]
    entries = [exit_ | {"flags": "Exit", "policy": "accept 443"}, guard | {"flags": "Guard"}]
    entries.append({"flags": "Guard", "weight": 1})
    texts = [entry["described"] for entry in entries if "described" in entry]
    flavour = "ns" if name == "certificate" else "microdesc"
    tables = tables_of(consensus(entries, flavour), *texts)
    assert bound(tables, "today", 2) == pytest.approx(10_001 / 101 if may_share else 1, rel=0.001)


def test_todays_exit_goes_by_policy_and_not_by_flag():
    entries = [
        {"flags": "Exit", "policy": "accept 80", "weight": 1},
        {"policy": "reject 25,80", "weight": 10},
        {"flags": "BadExit", "policy": "accept 443", "weight": 100},
    ]
    assert bound(tables_of(consensus(entries)), "today", 1) == 10


BANDWIDTHS = (
    f"{MIDNIGHT}\nversion=1.4.0\nsoftware=sbws\n=====\n"
    f"bw=760 bw_mean=5000 desc_bw_avg=90 desc_bw_bur=80 desc_bw_obs_last=70 nick=a node_id=${fingerprint(1)}\n"  # noqa: E501
    f"bw=1 nick=b node_id=${fingerprint(2)} vote=0\n"
)


def test_a_bandwidth_file_agrees_with_stem_and_a_cut_line_is_refused():
    (ours,), theirs = read(BANDWIDTHS), BandwidthFile(BANDWIDTHS.encode())
    assert ours.valid_after.replace(tzinfo=None) == theirs.timestamp
    assert ours.relays["fingerprint"].to_list() == list(theirs.measurements)
    columns = ours.relays.select("consensus_weight", "advertised_bps", "scanned_bps")
    assert columns.rows() == [(760, 560, 40_000), (None, None, None)]
    assert str(read(BANDWIDTHS[:-20])[0]).startswith("line 6: the line is cut off")


LISTS = {
    "plain": "relay,bandwidth (KB/s)\nä,1500\nb,0.5\nc,\n",
    "bits": "nickname,advertised_bps\nä,1.2e7\nb,4000\nc,NA",
    "German": "Relays\r\n\r\nName;Bandwidth [kB/s];\r\nä;1.500,0;\r\nb;0,5;\r\nc;;\r\n;;".encode(
        "cp1252"
    ),
    "thousands": '\ufeffRelay,Bandwidth_Kbps,Note\nä,"12,000",x\nb,4,\nc,-,\nTotal,"12,004",',
    "a row of units": "```\nrelay,bandwidth\n,(KB/s)\na\u0308,1500\nb,.5\nc,\n```",
    "padded": "relay,bandwidth (KB/s)\nä\0\0,1500\nb\0,0.5\nc,\n",
    "units in cells": "router\tbw\nä\t1.5 MB/s\nb\t4 kbit/s\nc\tn/a\n".encode("utf-16"),
}


@pytest.mark.parametrize("name", LISTS)
def test_every_saved_form_gives_the_same_list(name):
    (listing,) = read(LISTS[name])
    expected = [("ä", 12e6), ("b", 4000), ("c", None)]
    assert listing.relays.select("nickname", "advertised_bps").rows() == expected


def test_bandwidths_with_no_unit_are_weights():
    tables = tables_of("bandwidth\n100\n50\n50\n20\n")
    assert bound(tables, "uniform", 2) == pytest.approx(35)
    assert tables["relays"]["advertised_bps"].null_count() == 4


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("relay;bw (KB/s)\na;1.500", "line 2: `1.500` may have a decimal mark or a thousands"),
        ("relay;bw (KB/s)\na;1.5\nb;1,5", "line 3: `1,5` is not written like"),
        ("relay,bw (KB/s)\na,1,5", "line 2: the row has more cells"),
        ("relay,bw (KB/s)\na,-3", "line 2: `-3` is not a bandwidth"),
        ("relay,bandwidth\na,1.5", "line 2: `1.5` has no unit"),
        ("relay,bandwidth_kb_s\na,1", "may be bits or bytes"),
        ("relay,bandwidth (cells)\na,1", "line 1: no column has bandwidths in a known unit"),
        ("fingerprint,bw\n$AB,1\nab,2", "line 3: relay AB is listed twice"),
        ('relay,bw\n"a,1\n', "line 2: unexpected end of data"),
        ("relay,bw\n", "lists no relays"),
    ],
)
def test_a_doubtful_list_is_refused_with_its_line(content, cause):
    (problem,) = read(content)
    assert cause in str(problem)


@given(st.lists(st.text('01.,;e" \nkB/s-', max_size=8), max_size=5))
def test_any_cells_give_a_list_or_a_cause(cells):
    (result,) = read("relay;bandwidth (B/s)\n" + "".join(f"a;{cell}\n" for cell in cells))
    assert isinstance(result, DocumentError) or result.relays["advertised_bps"].min() >= 0


def torperf(number, path, rate_bps, rtt_s=0.5, **changes):
    """1 MiB at an even rate."""
    start, took_s = MIDNIGHT + 100 * number, 8 * 2**20 / rate_bps
    fields = {"DATAREQUEST": start + 1, "DATARESPONSE": start + 1 + rtt_s, "DIDTIMEOUT": 0}
    fields |= {f"DATAPERC{n}0": start + 1 + rtt_s + n / 10 * took_s for n in range(1, 10)}
    fields |= {"DATACOMPLETE": start + 1 + rtt_s + took_s, "FILESIZE": 2**20, "READBYTES": 2**20}
    fields |= {"PATH": ",".join(f"${fingerprint(n)}" for n in path), "SOURCE": "a", "START": start}
    words = (f"{key}={value}" for key, value in (fields | changes).items())
    return f"@type torperf 1.0\n{' '.join(words)}\n"


def test_a_download_gets_its_times_and_its_paths_least_weight():
    results = torperf(0, [1, 2], 2**20) + torperf(1, [1, 9], 1e6, DIDTIMEOUT=1, DATACOMPLETE=0)
    tables = tables_of(results, results, consensus([{"weight": 7}, {"weight": 5}]), results[:-30])
    done, failed = tables["downloads"].to_dicts()
    assert (done["path"], done["min_weight"]) == ([fingerprint(1), fingerprint(2)], 5)
    assert (done["rtt_s"], done["duration_s"], done["window_cap_bps"]) == (0.5, 9.5, 3_984_000)
    assert done["steady_bps"] == done["tor_metrics_bps"] == pytest.approx(2**20)
    assert done["goodput_bps"] == pytest.approx(2**23 / 8.5)
    assert (failed["error"], failed["steady_bps"], failed["min_weight"]) == ("TIMEOUT", None, None)
    assert tables["inputs"]["status"].to_list() == ["ok", "ok", "ok", "partial"]


PROGRESS = {str(tenth / 10): 2 + tenth for tenth in range(11)}
TGEN = {
    "transfers": {
        "filesize_bytes": 5 << 20,
        "error_code": "NONE",
        "endpoint_local": "localhost:127.0.0.1:4000",
        "endpoint_remote": "a.onion:0.0.0.0:443",
        "elapsed_seconds": {"command": 1, "response": 1.5, "payload_progress": PROGRESS},
    },
    "streams": {
        "stream_info": {"recvsize": str(5 << 20), "error": "NONE"},
        "transport_info": {"local": "localhost:127.0.0.1:4000", "remote": "a.onion:0.0.0.0:443"},
        "time_info": {"usecs-to-command": "1000000", "usecs-to-response": "1500000"},
        "elapsed_seconds": {"payload_progress_recv": PROGRESS},
    },
}


@pytest.mark.parametrize("layout", TGEN)
def test_onionperf_s_path_is_that_of_the_stream_with_its_port_and_time(layout):
    result = TGEN[layout] | {"is_success": True, "unix_ts_start": 1000, "unix_ts_end": 1012}
    ends = [("127.0.0.1:4000", 5000), ("127.0.0.1:4000", 1013), ("127.0.0.1:4001", 1012)]
    tor = {
        "streams": {
            n: {"circuit_id": str(n), "source": source, "unix_ts_end": end}
            for n, (source, end) in enumerate(ends)
        },
        "circuits": {n: {"path": [[f"${fingerprint(n)}~name", 0.1]]} for n in range(3)},
    }
    analysis = json.dumps({"data": {"op": {"tgen": {layout: {"a": result}}, "tor": tor}}})
    (row,) = read(tarball({"onionperf/a.json.xz": lzma.compress(analysis.encode())}))
    assert (row["path"], row["server"], row["rtt_s"]) == ([fingerprint(1)], "onion", 0.5)
    assert row["tor_metrics_bps"] == row["steady_bps"] == 4_194_304
    assert "cut off" in str(read(analysis[:-9])[0])


def fits_to(rate_of):
    weights = [int(weight) for weight in np.geomspace(100, 10_000, 40)]
    rtts_s = np.random.default_rng(1).uniform(0.2, 1, 40)
    results = (
        torperf(n, [n + 1], rate_of(weight, rtt_s), rtt_s)
        for n, (weight, rtt_s) in enumerate(zip(weights, rtts_s, strict=True))
    )
    tables = tables_of("".join(results), consensus([{"weight": weight} for weight in weights]))
    return {row["model"]: row for row in tables["download_fits"].to_dicts()}


def test_each_fit_recovers_its_own_law_and_no_other():
    proportional = fits_to(lambda weight, _: 300 * weight)
    assert proportional["bottleneck"]["factor"] == pytest.approx(300, rel=1e-4)
    assert (
        proportional["bottleneck"]["max_error"]
        < 1e-4
        < 0.5
        < proportional["constant"]["median_error"]
    )
    capped = fits_to(lambda weight, rtt_s: min(2000 * weight, 0.5 * 8 * 249_000 / rtt_s))
    assert capped["window"]["window_share"] == pytest.approx(0.5, rel=0.05)
    assert capped["window"]["median_error"] < 0.05 < 0.3 < capped["bottleneck"]["median_error"]
    assert fits_to(lambda weight, _: 1e4 * weight**0.5)["power"]["exponent"] == pytest.approx(0.5)


def test_no_prediction_has_seen_its_own_download():
    fit = fits_to(lambda weight, _: 300 * weight * (0.5 if weight == 100 else 1))["bottleneck"]
    assert fit["max_error"] == pytest.approx(1, rel=1e-4)
