"""The models against closed forms, enumeration and worked examples."""

import itertools
import math
import statistics

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flowfit.models import cardwell, cubic, floyd_fall, mathis, pftk, tor_bound
from flowfit.models.tor_selection import position_probabilities

paths = st.fixed_dictionaries(
    {
        "mss_bytes": st.integers(100, 9000),
        "rtt_s": st.floats(1e-4, 2),
        "loss_rate": st.floats(1e-8, 0.5),
    }
)
bandwidths = st.lists(st.integers(0, 50), min_size=4, max_size=9)


@given(peak=st.integers(2, 2000), rounds_per_increment=st.sampled_from([1, 2]))
def test_mathis_is_the_mean_of_a_sawtooth(peak, rounds_per_increment):
    rounds, mean_window = rounds_per_increment * peak / 2, 0.75 * peak
    predicted = mathis.throughput_bps(
        mss_bytes=1000,
        rtt_s=0.1,
        loss_rate=1 / (rounds * mean_window),
        rounds_per_increment=rounds_per_increment,
    )
    assert predicted == pytest.approx(8000 * mean_window / 0.1)


@given(paths, st.floats(0.2, 3))
def test_timeouts_and_more_loss_only_slow_a_flow(path, rto_s):
    rate = pftk.throughput_bps(**path, rto_s=rto_s)
    assert rate <= mathis.throughput_bps(**path) * (1 + 1e-12)
    assert rate > pftk.throughput_bps(**path | {"loss_rate": 2 * path["loss_rate"]}, rto_s=rto_s)


@given(paths)
def test_pftk_is_the_equation_of_rfc_5348_at_low_loss(path):
    # Section 8.1 gives it for a timeout of four RTTs, and leaves out the cap that high loss needs.
    p = min(path["loss_rate"], 0.25)
    f = math.sqrt(2 * p / 3) + 12 * math.sqrt(3 * p / 8) * p * (1 + 32 * p**2)
    rate = pftk.throughput_bps(**path | {"loss_rate": p}, rto_s=4 * path["rtt_s"])
    assert rate == pytest.approx(8 * path["mss_bytes"] / (path["rtt_s"] * f))


def test_pftk_stops_at_the_receiver_s_window():
    rate = pftk.throughput_bps(
        mss_bytes=1000, rtt_s=0.1, loss_rate=1e-6, rto_s=1, max_window_segments=10
    )
    assert rate == pytest.approx(800_000)


@pytest.mark.parametrize(
    "wrong", [{"loss_rate": 0}, {"loss_rate": 2}, {"rtt_s": 0}, {"mss_bytes": math.nan}]
)
def test_a_value_outside_a_model_is_named(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        mathis.throughput_bps(**{"mss_bytes": 1000, "rtt_s": 0.1, "loss_rate": 0.01} | wrong)


@given(bandwidths, st.integers(1, 4), st.sampled_from([1, 5, 9, 10]))
def test_lemma_1_agrees_with_listing_every_path(relays, length, tenths):
    bounds = sorted(map(min, itertools.combinations(relays, length)))
    assert tor_bound.mean_bound(relays, length) == pytest.approx(statistics.mean(bounds))
    assert (
        tor_bound.bound_quantile(relays, length, tenths / 10)
        == bounds[-(-len(bounds) * tenths // 10) - 1]
    )


def test_lemma_1_holds_for_more_relays_than_binomials_can_count():
    # The least of m drawn from 1 to n has the mean (n + 1) / (m + 1).
    assert tor_bound.mean_bound(range(1, 100_001), 99) == pytest.approx(1000.01)
    with pytest.raises(ValueError, match="path_length"):
        tor_bound.mean_bound([1, 2], 3)


def test_position_probabilities_follow_the_bandwidth_weights():
    usable, guard = {"Running", "Valid", "Fast"}, {"Guard", "Stable", "V2Dir"}
    flags = [
        usable | guard,
        usable | guard | {"Exit"},
        usable | {"Exit"},
        usable | {"Exit", "BadExit"},
        {"Running", "Valid"},
    ]
    weights = dict.fromkeys(["Wmm", "Wee", "Wem", "Weg", "Wgb", "Wmb", "Web", "Wdb"], 10000)
    weights |= {"Wgg": 6000, "Wgd": 2000, "Wmg": 4000, "Wmd": 3000, "Wme": 0, "Wed": 5000}

    def chances(position, table):
        return position_probabilities(
            position, consensus_weights=[100] * 5, flags=flags, bandwidth_weights=table
        )

    assert chances("guard", weights) == pytest.approx([6 / 8, 2 / 8, 0, 0, 0])
    assert chances("middle", weights) == pytest.approx([4 / 17, 3 / 17, 0, 10 / 17, 0])
    assert chances("exit", weights) == pytest.approx([0, 5 / 15, 10 / 15, 0, 0])
    assert chances("middle", {}) == pytest.approx([0.25, 0.25, 0.25, 0.25, 0])


@given(st.floats(1e-4, 2), st.floats(1e-8, 0.5))
def test_floyd_and_fall_s_sawtooth_is_the_square_root_law(rtt_s, loss_rate):
    peak = floyd_fall.peak_window_segments(loss_rate)
    rate = floyd_fall.throughput_bps(mss_bytes=1000, rtt_s=rtt_s, peak_window_segments=peak)
    assert rate == pytest.approx(
        mathis.throughput_bps(mss_bytes=1000, rtt_s=rtt_s, loss_rate=loss_rate)
    )


@given(st.floats(500, 1e5), st.floats(0.1, 1))
def test_cubic_s_response_is_the_mean_of_its_curve(peak, rtt_s):
    period_s = math.cbrt(peak * 0.3 / 0.4)
    mean = sum(peak - 0.4 * (period_s * (n + 0.5) / 1000) ** 3 for n in range(1000)) / 1000
    window = cubic.mean_window_segments(rtt_s=rtt_s, loss_rate=rtt_s / (mean * period_s))
    assert window == pytest.approx(mean, rel=1e-4)


def test_cubic_is_no_slower_than_reno():
    assert cubic.mean_window_segments(rtt_s=0.01, loss_rate=1e-4) == pytest.approx(122.5, abs=0.1)


@given(st.floats(1e-4, 0.02))
def test_a_long_transfer_goes_at_about_padhye_s_rate(loss_rate):
    path = {"rtt_s": 0.1, "loss_rate": loss_rate, "rto_s": 0.4, "rounds_per_increment": 2}
    rate = 1e9 / cardwell.latency(segments=1e9, **path).total_s
    assert rate == pytest.approx(pftk.throughput_bps(mss_bytes=1 / 8, **path), rel=0.1)


def test_a_handshake_waits_for_doubling_timeouts():
    waits = sum(0.9 * 0.1**lost * (2**lost - 1) for lost in range(40))
    assert cardwell.handshake_s(rtt_s=0.05, loss_rate=0.1) == pytest.approx(0.05 + waits)
