"""Where a download's time went, on records whose times are set by hand, and on real tor."""

import json

import polars as pl
import pytest
import tor_lab
from hypothesis import given
from hypothesis import strategies as st
from test_tor_formats import MIDNIGHT, TGEN
from tor_files import consensus, descriptor, fingerprint, read, tables_of

from flowfit.analysis.tor import diagnosis, downloads, phases

PHASES = [name for name in phases.Phases._fields if name.endswith("_s")]
#: 500 cells of 498 bytes.
WINDOW_BYTES = 249_000


def timed(connect_s=0.3, rtt_s=0.3, tenths_s=(0.03,) * 10, size=51_200, start=MIDNIGHT, **more):
    """A line of Torperf's. The circuit was built five minutes ago, unless `more` says otherwise."""
    fields = {"START": start, "DATAREQUEST": start + connect_s, "DIDTIMEOUT": 0, "SOURCE": "a"}
    fields |= {"DATARESPONSE": (now := start + connect_s + rtt_s), "FILESIZE": size}
    for number, tenth_s in enumerate(tenths_s, 1):
        fields["DATACOMPLETE" if number == 10 else f"DATAPERC{number}0"] = now = now + tenth_s
    fields |= {"READBYTES": size, "PATH": ",".join(f"${fingerprint(n)}" for n in (1, 2, 3))}
    fields |= {"LAUNCH": start - 300, "BUILDTIMES": f"0.1,0.2,{0.2 + 0.99 * rtt_s}"} | more
    words = (f"{key}={value}" for key, value in fields.items() if value is not None)
    return f"@type torperf 1.1\n{' '.join(words)}\n"


def diagnosed(*contents):
    (row,) = tables_of(*contents)["download_diagnoses"].to_dicts()
    return row


def bulk(share, **changes):
    """5 MiB in 2019, at this share of what the fixed window allows."""
    tenth_s = 0.3 * (5 << 20) / WINDOW_BYTES / share / 10
    return timed(**{"tenths_s": [tenth_s] * 10, "size": 5 << 20, "start": 1.55e9} | changes)


@pytest.mark.parametrize(
    ("connect_s", "retries"),
    [(0.3, 0), (8.5, 0), (9.6, 1), (11.1, 1), (20.6, 2), (35.4, 3), (50.5, 4)],
)
def test_a_long_connect_has_as_many_retries_as_tor_s_timeouts_fit_in_it(connect_s, retries):
    row = diagnosed(timed(connect_s))
    assert row["retries"] == retries
    if retries:
        assert (row["root_cause"], row["confidence"]) == ("stream_retry", "inferred")
        assert row["retry_s"] == pytest.approx(connect_s - 0.3, abs=1e-5)
        assert row["speedup"] == pytest.approx((connect_s + 0.6) / 0.9, rel=1e-4)


def test_a_circuit_that_came_just_in_time_was_waited_for_and_one_built_meanwhile_was_not():
    waited = diagnosed(timed(10.3, LAUNCH=MIDNIGHT + 0.1, BUILDTIMES="3,6,9.9"))
    assert (waited["root_cause"], waited["retries"]) == ("circuit_build", 0)
    assert waited["circuit_s"] == pytest.approx(10, abs=1e-5)
    spare = diagnosed(timed(10.3, LAUNCH=MIDNIGHT + 5, BUILDTIMES="1,1.5,2"))
    assert (spare["root_cause"], spare["circuit_s"]) == ("stream_retry", 0)
    both = diagnosed(timed(12.3, LAUNCH=MIDNIGHT + 10, BUILDTIMES="1,1.5,2"))
    assert (both["retry_s"], both["circuit_s"]) == pytest.approx((10, 2), abs=1e-5)


def test_without_the_circuit_s_times_a_retry_is_uncertain():
    row = diagnosed(timed(10.3, LAUNCH=None, BUILDTIMES=None))
    assert (row["root_cause"], row["confidence"], row["circuit_s"]) == (
        "stream_retry",
        "uncertain",
        None,
    )


CASES = {
    "round_trips": timed(tenths_s=[0.02] * 10),
    "slow_connect": timed(4),
    "slow_answer": timed(rtt_s=4),
    "onion_setup": timed(10.3, ENDPOINTREMOTE="x.onion:0.0.0.0:80"),
    "stall": timed(tenths_s=[0.02] * 5 + [6] + [0.02] * 4),
    "slow_start": timed(tenths_s=[1.2, 0.3] + [0.1] * 8, size=1 << 20),
    "flow_control": bulk(0.9),
    "window_or_relay": bulk(0.45),
    "slow_path": bulk(0.1),
    "unknown": bulk(3),
    "no_connection": timed(DIDTIMEOUT=1, DATAREQUEST=0, DATARESPONSE=0, tenths_s=[]),
    "no_answer": timed(DIDTIMEOUT=1, DATARESPONSE=0, tenths_s=[]),
    "cut_off": timed(DIDTIMEOUT=1, tenths_s=[1] * 4),
}


@pytest.mark.parametrize("cause", CASES)
def test_the_root_cause_is_the_one_that_was_built_in(cause):
    row = diagnosed(CASES[cause])
    assert row["root_cause"] == cause
    assert row["remedy"] is None or row["speedup"] > 1


def test_the_fixed_window_is_blamed_only_where_tor_had_one():
    assert diagnosed(bulk(0.6, start=MIDNIGHT))["root_cause"] == "window_or_relay"
    assert diagnosed(bulk(0.2, start=MIDNIGHT))["root_cause"] == "slow_path"
    rising = timed(tenths_s=[1.2 / n**0.5 for n in range(1, 11)], size=5 << 20)
    assert diagnosed(rising)["root_cause"] == "slow_start"
    fixed = consensus([{}] * 3).replace("cc_alg=2", "cc_alg=0")
    assert diagnosed(bulk(0.6, start=MIDNIGHT), fixed)["root_cause"] == "flow_control"


def test_a_round_trip_that_includes_the_server_s_stretch_needs_more_to_blame_the_window():
    assert diagnosed(bulk(0.6))["root_cause"] == "flow_control"
    assert diagnosed(bulk(0.6, BUILDTIMES=None))["root_cause"] == "window_or_relay"


def test_a_window_is_not_blamed_for_a_round_trip_that_is_all_queues():
    assert diagnosed(bulk(0.04, connect_s=5, rtt_s=5))["root_cause"] == "slow_path"


def test_a_relay_at_its_limit_is_named():
    limits = ["9000000 9000000 9000000", "100000 100000 100000", "9000000 9000000 9000000"]
    described = "".join(descriptor(n, limit) for n, limit in enumerate(limits, 1))
    row = diagnosed(bulk(0.1, start=MIDNIGHT), consensus([{}] * 3), described)
    assert (row["root_cause"], "relay2 is limited to 800" in row["evidence"]) == (
        "slow_relay",
        True,
    )


def test_a_tenth_that_was_not_timed_spoils_no_rate():
    (row,) = read(bulk(0.5, DATAPERC50=7199.123))
    assert (row["steady_bps"], row["last_mib_bps"]) == (None, pytest.approx(4 * WINDOW_BYTES / 0.3))


def onionperf(events, is_filtered_out=False):
    result = json.loads(json.dumps(TGEN["streams"]).replace("a.onion", "a.org"))
    result |= {"is_success": True, "unix_ts_start": 1.6e9, "unix_ts_end": 1.6e9 + 12}
    steps = [[f"USER:{name}", at] for name, at in events]
    stream = {"circuit_id": "1", "source": "127.0.0.1:4000", "elapsed_seconds": steps}
    circuit = {
        "path": [[f"${fingerprint(n)}~a", n] for n in (1, 2, 3)],
        "filtered_out": is_filtered_out,
    }
    tor = {"streams": {1: stream | {"unix_ts_end": 1.6e9 + 12}}, "circuits": {1: circuit}}
    return json.dumps({"data": {"op": {"tgen": {"streams": {"a": result}}, "tor": tor}}})


def test_onionperf_s_events_give_the_tries_as_they_were():
    events = [("NEW", 0), ("SENTCONNECT", 0.1), ("DETACHED", 0.4), ("SENTCONNECT", 0.55)]
    row = diagnosed(onionperf([*events, ("SUCCEEDED", 1)]))
    assert [row[name] for name in PHASES[:3]] == pytest.approx([0.25, 0.3, 0.45], abs=1e-5)
    assert row["retries"] == 1


def test_a_download_on_a_filtered_circuit_keeps_its_row_and_counts_nowhere():
    many = [onionperf([], n > 3).replace("1600000000.0", f"{1.6e9 + n}") for n in range(9)]
    tables = tables_of(*many)
    assert tables["downloads"]["is_filtered_out"].to_list() == [False] * 4 + [True] * 5
    assert set(tables["download_percentiles"]["samples"]) == {4}


def test_tgen_s_results_from_shadow_are_marked_as_simulated():
    (row,) = read(onionperf([]).replace("1600000000.0", "946685000"))
    assert row["origin"] == "simulated"


seconds = st.floats(0.001, 200)


@given(
    seconds,
    seconds,
    st.lists(st.floats(0, 100), min_size=10, max_size=10),
    st.sampled_from([0, 1000, 51_200, 5 << 20]),
    st.sampled_from([1.5e9, MIDNIGHT]),
    st.floats(-50, 200),
    seconds,
)
def test_the_phases_add_up_and_no_remedy_slows(
    connect_s, rtt_s, tenths_s, size, start, launch_s, build_s
):
    built = {"LAUNCH": start + launch_s, "BUILDTIMES": f"{build_s / 2},{build_s}"}
    (download,) = read(timed(connect_s, rtt_s, tenths_s, size, start, **built))
    unknown = dict.fromkeys(
        [*downloads.EVIDENCE, "min_weight", "min_rate_limit_bps", "download_id"]
    )
    (row,) = diagnosis.diagnose(pl.DataFrame([download | unknown])).to_dicts()
    spent_s = [row[name] or 0 for name in PHASES]
    assert min(spent_s) >= 0
    assert sum(spent_s) == pytest.approx(download["duration_s"], abs=1e-4)
    assert row["root_cause_s"] <= download["duration_s"] + 1e-4
    assert (row["speedup"] or 1) >= 1


@pytest.mark.parametrize("said", ["root_cause", "blind"])
def test_real_tor_s_limit_is_seldom_taken_for_the_other_one(tmp_path, said):
    downloads = tor_lab.singles(tor_lab.unpacked(tmp_path)).filter(pl.col("truth") != "either")
    limits = dict.fromkeys(["slow_relay", "slow_path"], "relay")
    limits |= dict.fromkeys(["flow_control", "slow_start"], "window") | {"window_or_relay": None}
    is_right = downloads[said].replace_strict(limits) == downloads["truth"]
    assert is_right.mean() > 0.95
    assert is_right.null_count() < len(downloads) / 3
