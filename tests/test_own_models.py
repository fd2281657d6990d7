"""A user's own throughput model, and flowfit's models on arrays."""

import math
import shutil
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from example_run import texts
from hypothesis import given
from hypothesis import strategies as st
from product import EXAMPLES, call, query

import flowfit
from flowfit.analysis import own_model
from flowfit.analysis.fitting import fits, predictions
from flowfit.models import cardwell, mathis, mix, pftk

MODEL = """
def root(mss_bytes, rtt_s, loss_rate, c=1):
    return 8 * mss_bytes / rtt_s * c / loss_rate**0.5
"""
CAPTURES = [*EXAMPLES.glob("*loss*.pcapng.xz"), EXAMPLES / "cubic-full-queue.pcapng.xz"]


def test_a_model_in_a_file_is_fitted_ranked_and_fitted_again_when_it_is_edited(tmp_path):
    (tmp_path / "my model.py").write_text(MODEL)
    analyze = ("analyze", *CAPTURES, "--model", "my model.py:root")
    call(*analyze, cwd=tmp_path)
    results = tmp_path / "results"
    # Least squares on the logarithm gives the geometric mean of what each flow needs.
    (expected,) = query(
        results,
        """select geomean(
            goodput_bps * rtt_median_s / 8 / mss * sqrt(loss_episodes / sent_segments)
        ) as c from flows where flow_id in (
                select flow_id from predictions where model = 'root' and reason is null)""",
    )
    (fit,) = query(results, "from fits where model = 'root'")
    assert fit["ci_low"] < fit["estimate"] == pytest.approx(expected["c"], rel=1e-4)
    for row in query(
        results,
        """select list(rank order by held_out_error, rank) as ranks, list(model) as models
        from predictions where rank is not null group by flow_id""",
    ):
        assert (row["ranks"], "root" in row["models"]) == ([*range(1, len(row["ranks"]) + 1)], True)
    assert all("The model root was fitted to 3 bulk flows" in text for text in texts(results))

    (tmp_path / "my model.py").write_text(MODEL.replace("8 *", "4 *"))
    call(*analyze, "--no-report", cwd=tmp_path)
    (doubled,) = query(results, "from fits where model = 'root'")
    assert doubled["estimate"] == pytest.approx(2 * fit["estimate"], rel=1e-4)


def test_no_name_of_flowfit_s_models_can_be_taken():
    assert set(own_model.TAKEN) == {*predictions.MODELS, *fits.MODELS}


def test_mathis_s_formula_as_a_model_of_one_s_own_gets_the_same_numbers(results):
    def again(mss_bytes, rtt_s, loss_rate):
        return mathis.throughput_bps(mss_bytes=mss_bytes, rtt_s=rtt_s, loss_rate=loss_rate)

    numbers = """select predicted_bps, ci_low_bps, held_out_error from predictions
        where model = ? and reason is null order by flow_id"""
    with flowfit.open_results(results) as stored:
        own, ours = (stored.with_model(again).polars(numbers, name) for name in ("again", "mathis"))
        assert stored.polars(numbers, "again").is_empty()
    assert len(own) == 3
    assert own.to_numpy() == pytest.approx(ours.to_numpy())


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (None, "m.py: No such file"),
        ("def root(:", "m.py cannot be imported: SyntaxError"),
        ("import sys\nsys.exit()", "SystemExit"),
        ("root = 3", "m.py has no function `root`"),
        ("def root(goodput_bps): return goodput_bps", "cannot be given `goodput_bps`"),
        ("def root(rtt_s, c): return c", "needs a default"),
        ("def root(rtt_s):\n    return rtt", "NameError: name 'rtt' is not defined (line 2)"),
        ("def root(rtt_s): return 'fast'", "returned a str"),
    ],
)
def test_a_wrong_model_is_named_with_its_fault(tmp_path, source, message):
    if source:
        (tmp_path / "m.py").write_text(source)
    capture = shutil.copy(CAPTURES[0], tmp_path)
    done = call("analyze", capture, "--no-report", "--model", "m.py:root", cwd=tmp_path, status=2)
    assert message in done.output


@given(
    st.lists(st.floats(1e-5, 0.2), max_size=4),
    st.sampled_from([list, np.array, pd.Series, pl.Series]),
)
def test_an_array_gives_what_its_numbers_give_alone(losses, kind):
    path = {"mss_bytes": 1448, "rtt_s": 0.04}
    for model in (mathis.throughput_bps, partial(pftk.throughput_bps, rto_s=1)):
        alone = [model(loss_rate=loss, **path) for loss in losses]
        assert list(model(loss_rate=kind(losses), **path)) == alone


def test_arrays_broadcast_and_a_missing_value_gives_nan():
    rates = mathis.throughput_bps(
        mss_bytes=1000, rtt_s=[[0.1], [0.2]], loss_rate=pl.Series([0.015, None])
    )
    np.testing.assert_allclose(rates, [[8e5, math.nan], [4e5, math.nan]])
    latency = partial(cardwell.latency, rtt_s=0.1, loss_rate=0.01, rto_s=1)
    assert latency(segments=np.array([10, 100])).total_s[1] == latency(segments=100).total_s
    assert mix.mean_max_cwnd(dupthresh=[3, 6])[0] == mix.mean_max_cwnd(dupthresh=3)
    with pytest.raises(ValueError, match="loss_rate"):
        mathis.throughput_bps(mss_bytes=1000, rtt_s=0.1, loss_rate=[0.01, 2])
