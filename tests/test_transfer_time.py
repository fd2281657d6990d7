"""The round-based model against recomputed figures, and its two methods against each other."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from flowfit.analysis.studies.transfer_time.variance import percent_beyond
from flowfit.models import transfer_time
from flowfit.models.transfer_time import Distribution, Loss, Reno, sample


def mean_rounds(packets, loss, **reno):
    return sample(packets, loss, Reno(**reno)).rounds.mean()


@given(st.integers(1, 5000), st.integers(1, 40))
def test_with_no_loss_the_window_doubles_up_to_its_limit(packets, max_window):
    rounds, window, left = 0, 1, packets
    while left > 0:
        rounds, window, left = rounds + 1, min(2 * window, max_window), left - window
    reno = Reno(delayed_acks=False, max_window_segments=max_window)
    assert sample(packets, Loss(0, 0), reno, trials=1).rounds.tolist() == [rounds]


@given(st.integers(1, 200), st.floats(0, 0.3), st.floats(0, 1), st.floats(0, 0.3), st.booleans())
def test_every_packet_gets_through(packets, p, q, ack_loss, delayed_acks):
    trials = sample(packets, Loss(p, q, ack_loss), Reno(delayed_acks), trials=20)
    assert (trials.sent_segments - trials.lost_segments >= packets).all()
    assert (trials.rounds > 4 * trials.timeouts).all()


def test_one_packet_waits_for_doubling_timeouts():
    chances = transfer_time.drop_tail_distribution(1, 0.1, Reno(delayed_acks=False)).probabilities
    assert chances[[1, 5, 13, 29]] == pytest.approx([0.9, 0.09, 0.009, 0.0009], abs=1e-4)


@pytest.mark.parametrize(
    ("p", "short", "long", "factor"),
    [(0.01, 13.4, 139, 1.56), (0.02, 16.3, 220, 1.49), (0.05, 28.3, 448, 1.38)],
)
def test_the_recomputed_means_and_correction_factors(p, short, long, factor):
    means = [mean_rounds(packets, Loss.bernoulli(p)) for packets in (64, 1024)]
    assert means == pytest.approx([short, long], rel=0.025)
    assert transfer_time.correction_factor(1024, Loss(p, 1)) == pytest.approx(factor, rel=0.025)


def test_the_recomputed_shares_of_lost_packets():
    shares = [sample(1024, loss).loss_rate for loss in (Loss(0.02, 1), Loss(0.05, 0.5))]
    assert shares == pytest.approx([0.0712, 0.0699], abs=0.0015)


@pytest.mark.parametrize(
    ("packets", "delayed_acks", "factor"),
    [(64, True, 1.196), (1024, True, 1.172), (1024, False, 1.117)],
)
def test_the_recomputed_cost_of_lost_acks(packets, delayed_acks, factor):
    real, pseudo = (
        transfer_time.correction_factor(packets, Loss(0.05, 0.05, **acks), Reno(delayed_acks))
        for acks in ({"ack_loss": 0.05}, {"pseudo_ack_loss": 0.05})
    )
    assert real == pytest.approx(factor, abs=0.025)
    assert 1 < pseudo < 1 + (real - 1) / 2


def tails(trials):
    return [percent_beyond([trials.rounds], deviations) for deviations in (-2, -1, 1, 2)]


def test_the_recomputed_spread_and_table_1():
    trials, long = sample(1024, Loss(0.05, 1)), sample(16384, Loss(0.05, 1), trials=3000)
    rounds = trials.distribution
    assert np.corrcoef(trials.rounds, trials.timeouts)[0, 1] == pytest.approx(0.92, abs=0.02)
    assert rounds.sd / rounds.mean == pytest.approx(0.118, abs=0.004)
    assert long.rounds.std() / long.rounds.mean() == pytest.approx(0.029, abs=0.002)
    assert tails(trials) == pytest.approx([1.3, 14.9, 14.7, 2.9], abs=0.8)
    assert tails(sample(64, Loss(0.02, 1))) == pytest.approx([0, 28.4, 16.5, 3.7], abs=1)
    scaled = rounds.normal(times=16)
    assert [scaled.mean, scaled.sd] == pytest.approx(
        [long.rounds.mean(), long.rounds.std()], rel=0.05
    )


@pytest.mark.parametrize(
    ("packets", "p", "reno"),
    [
        (64, 0.01, Reno()),
        (64, 0.08, Reno()),
        (
            64,
            0.2,
            Reno(
                delayed_acks=False,
                initial_window_segments=4,
                max_window_segments=10,
                timeout_rounds=2,
            ),
        ),
        (1024, 0.05, Reno()),
    ],
)
def test_dynamic_programming_agrees_with_a_large_sample(packets, p, reno):
    sampled = sample(packets, Loss.drop_tail(p), reno, trials=100_000).distribution
    assert transfer_time.drop_tail_distribution(packets, p, reno).distance(sampled) < 0.01


counts = st.lists(st.integers(0, 60), min_size=2, max_size=40)


@given(counts, counts, st.sampled_from([1, 0.5, 1.37]))
def test_a_distribution_agrees_with_numpy_and_scipy(one, other, factor):
    found = Distribution.of(one)
    assert [found.mean, found.sd] == pytest.approx([np.mean(one), np.std(one)], abs=1e-9)
    assert found.quantile(0.5) == np.quantile(one, 0.5, method="inverted_cdf")
    distance = stats.ks_2samp(np.divide(one, factor), other, method="asymp").statistic
    assert found.distance(Distribution.of(other), factor) == pytest.approx(distance, abs=1e-9)
