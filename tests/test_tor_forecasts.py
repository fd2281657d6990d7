"""The forecasts of downloads, on times that are drawn from known distributions."""

import json
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest
from scipy import stats
from test_tor_diagnosis import timed
from test_tor_formats import MIDNIGHT
from tor_files import QUICK, consensus, fingerprint, read, tables_of, tarball

from flowfit.analysis.tor import forecast_models

DAY_S = 86_400


def campaign(transfers_s, rtts_s=0.3, relays=1, step_s=60, start=MIDNIGHT):
    columns = np.broadcast_arrays(transfers_s, rtts_s, relays)
    return "".join(
        timed(
            rtt_s, rtt_s, [time_s / 10] * 10, 5 << 20, start + step_s * n, PATH=fingerprint(relay)
        )
        for n, (time_s, rtt_s, relay) in enumerate(zip(*columns, strict=True))
    )


def forecasts(*contents, **settings):
    tables = tables_of(*contents, settings=QUICK.model_copy(update=settings))
    return tables["download_forecasts"], tables["download_predictions"]


def test_a_forecast_has_the_quantiles_of_the_law_and_holds_eight_in_ten():
    times_s = np.random.default_rng(1).lognormal(np.log(10), 0.5, 3000)
    found, _ = forecasts(campaign(times_s))
    (row,) = found.filter(measure="transfer", model="sample").to_dicts()
    law = stats.lognorm(0.5, scale=10).ppf([0.1, 0.5, 0.9])
    assert [row["p10_s"], row["p50_s"], row["p90_s"]] == pytest.approx(law, rel=0.06)
    assert (row["trained"], row["tested"], row["coverage"]) == (
        2100,
        900,
        pytest.approx(0.8, abs=0.05),
    )


def test_no_forecast_has_seen_the_later_downloads():
    rng = np.random.default_rng(1)
    before = campaign(rng.uniform(9, 11, 100), start=MIDNIGHT - DAY_S)
    day = datetime.fromtimestamp(MIDNIGHT, UTC).date()
    found, each = forecasts(before, campaign(rng.uniform(90, 110, 200)), test_from=day)
    late = found.filter(measure="transfer")
    assert set(late["trained", "tested", "coverage"].rows()) == {(100, 200, 0)}
    assert each["download_id"].min() == 101


def test_only_the_explanation_gains_from_the_rtt_and_weights_win_where_they_matter():
    rng = np.random.default_rng(1)
    rtts_s, relays = rng.uniform(0.1, 1, 1000), rng.integers(1, 21, 1000)
    times_s = (1 + 20 * rtts_s + 4000 / (100 * relays)) * rng.lognormal(0, 0.05, 1000)
    listed = consensus([{"weight": 100 * n} for n in range(1, 21)])
    found, each = forecasts(campaign(times_s, rtts_s, relays), listed)
    best = found.filter("is_best", measure="transfer").sort("uses_own_rtt")
    assert best["model", "uses_own_rtt"].rows() == [("weights", False), ("rtt", True)]
    # The median of a normal variable's size is 0.674 of its deviation.
    assert best["median_error"][1] == pytest.approx(0.674 * 0.05, rel=0.25)
    assert best["median_error"][0] > 0.15
    own = each.filter("uses_own_rtt")
    assert (own["p50_s"] / own["measured_s"] - 1).abs().median() == pytest.approx(
        best["median_error"][1]
    )


def test_a_size_that_was_not_measured_follows_from_the_others():
    rng = np.random.default_rng(1)
    rtts_s, rates_bps = rng.uniform(0.1, 0.3, 4000), rng.lognormal(np.log(1e6), 0.4, 4000)
    # No window fills at these rates, so a download takes two round trips and size over rate.
    times_s = {size: 2 * rtts_s + 8 * size / rates_bps for size in (51_200, 1 << 20, 5 << 20)}
    wanted = np.quantile(times_s.pop(1 << 20), forecast_models.DECILES)
    assert forecast_models.circuit(rtts_s, rtts_s, times_s, False)(1 << 20) == pytest.approx(
        wanted, rel=0.05
    )


def test_paths_of_another_length_are_a_set_of_their_own():
    six = ",".join(map(fingerprint, range(1, 7)))
    short = "".join(timed(start=MIDNIGHT + n) for n in range(40))
    long = "".join(timed(0.6, 0.6, start=MIDNIGHT + 99 + n, PATH=six) for n in range(40))
    found = forecasts(short + long)[0].filter(measure="first_byte")
    assert dict(found["hops", "p50_s"].rows()) == pytest.approx({None: 0.6, 6: 1.2})


def test_small_files_forecast_no_large_one_and_few_downloads_nothing():
    small = "".join(timed(start=MIDNIGHT + 60 * n) for n in range(40))
    assert set(forecasts(small)[0]["size_bytes"]) == {51_200}
    assert forecasts(campaign([10] * 25))[0].is_empty()


def test_the_scores_are_those_of_their_definitions():
    deciles_s = np.exp(np.arange(-4.0, 5))[None]
    found = forecast_models.scores(deciles_s, np.exp([0.0, 5]))
    # By hand: the sum of the pinball losses is 4 at the median, and 16.5 beyond the last decile.
    assert found == pytest.approx(
        {"median_error": (1 - np.exp(-5)) / 2, "coverage": 0.5, "quantile_loss": 20.5 / 18}
    )


REAL = {"circuit_build_times": [1, 2, 3, 4], "circuit_rtt": [0.4] * 100}
REAL |= {"download_times": {"51200": list(range(1, 101))}, "throughput": [4e6] * 5}


def percentiles(*contents, **equal):
    rows = tables_of(*contents)["download_percentiles"].filter(**equal)
    return dict(rows.select("percentile", pl.coalesce("time_s", "rate_bps")).rows())


def test_tornettools_times_become_percentiles_and_forecasts():
    content = json.dumps(REAL, indent=2)
    assert percentiles(content, content, measure="last_byte") == {n: n for n in range(1, 100)}
    (row,) = forecasts(content, content)[0].filter(model="sample").to_dicts()
    assert (row["trained"], row["tested"], row["p50_s"], row["coverage"]) == (70, 30, 35.5, 0)
    assert "cut off" in str(read(content[:-20])[0])
    assert "lists of numbers" in str(read('{"circuit_rtt": [{}]}')[0])


def test_a_simulation_s_files_are_known_by_their_names_and_marked():
    members = {
        "torperf/perfclient_goodput.exit.json": json.dumps([2] * 4),
        "torperf/time_to_last_byte_recv.onionservice.json": json.dumps(
            {"ALL": [9] * 4, "51200": [9] * 4}
        ),
    }
    rows = tables_of(tarball(members))["download_percentiles"].filter(percentile=50)
    assert set(rows["origin", "server", "measure", "time_s", "rate_bps"].rows()) == {
        ("simulated", "public", "throughput", None, 2 * 2**20),
        ("simulated", "onion", "response", 9, None),
    }


TIMES = "#\n# The Tor Project\n#\ndate,filesize,source,server,q1,md,q3\n"
TIMES += "2019-01-02,51200,op,public,0.5,1.25,2\n"
SHAPE = "date,source,server,low,q1,md,q3,high\n2019-01-02,op,onion,1,200,300,400,900\n"


@pytest.mark.parametrize(
    ("content", "measure", "median"),
    [
        (TIMES, "last_byte", 1.25),
        (
            TIMES.replace(",", ";").replace(".", ",").replace("\n", "\r\n").encode("utf-16"),
            "last_byte",
            1.25,
        ),
        ('md,date,filesize\n1.25,2019/01/02,"51,200"\n', "last_byte", 1.25),
        (TIMES.replace("51200,op,public", "51\N{NO-BREAK SPACE}200,op,Public"), "last_byte", 1.25),
        ("date,source,position,q1,md,q3\n2019-01-02,op,2,50,80,90\n", "build_hop_2", 0.08),
        (f"# https://metrics.torproject.org/onionperf-latencies.csv\n{SHAPE}", "rtt", 0.3),
        (tarball({"onionperf-throughput.csv": SHAPE}), "throughput", 3e5),
    ],
)
def test_tor_metrics_quartiles_are_read_in_their_units(content, measure, median):
    found = percentiles(content, measure=measure)
    assert found[50] == pytest.approx(median)
    assert set(tables_of(content)["download_percentiles"]["size_bytes"]) <= {51_200, None}


def test_a_table_that_could_be_either_of_two_is_refused_and_a_bad_row_spoils_only_itself():
    assert "file's name" in str(read(SHAPE)[0])
    error, rows = read(TIMES + "2019-01-03,51200,op,public,0.5,fast,2\n")
    assert (str(error).startswith("line 6:"), len(rows.rows)) == (True, 3)


def ting(*rtts_ms):
    ends = {"x": {"fp": fingerprint(1)}, "y": {"fp": fingerprint(2)}, "time_start": "23:59:05"}
    trials = (
        [{"start_time": f"2016-10-20 23:00:00.{n:06}", "rtt": rtt}] if rtt else []
        for n, rtt in enumerate(rtts_ms)
    )
    return "".join(json.dumps(ends | {"trials": each}) + "\n" for each in trials)


def test_ting_s_round_trips_are_read_past_failed_pairs_and_damage():
    tables = tables_of(ting(None, 19.5, -1) + '{"x": {"fp"\n', ting(None, 19.5))
    assert tables["relay_rtts"]["rtt_s"].to_list() == [0.0195, -0.001]
    assert tables["inputs"]["kind", "status"].rows() == [
        ("relay_rtts", "partial"),
        ("relay_rtts", "ok"),
    ]
