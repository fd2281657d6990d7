"""What the studies of mixes and of tampered TCP judge their claims with."""

import polars as pl
import pytest

from flowfit.analysis.studies.framework import cases, rule
from flowfit.analysis.studies.framework.claims import Claim
from flowfit.analysis.studies.framework.estimates import Estimate
from flowfit.analysis.studies.framework.study import Run
from flowfit.analysis.studies.mix import _setup as mix
from flowfit.analysis.studies.tampered import _region, duel
from flowfit.analysis.studies.tampered._setup import Dumbbell, simulated

LINK_PACKETS_PER_S = 1e7 / 8 / 512


def test_one_case_that_surely_breaks_a_bound_fails_the_claim_beside_a_noisier_one():
    worst = cases.highest([Estimate(0.5, 0.4, 0.6), Estimate(2, 1.5, 2.5), Estimate(3, 0.1, 9)])
    claim = Claim(location="", claim="", quantity="", measured=worst, tolerance=rule.NO_MORE)
    assert (worst, claim.verdict()) == ((3, 1.5, 9), "fails")


@pytest.mark.parametrize(("other", "furthest"), [(0.95, 1.2), (0.7, 0.7)])
def test_the_ratio_furthest_from_1_may_lie_on_either_side(other, furthest):
    assert cases.furthest_from_1([Estimate(1.2), Estimate(other)]).value == furthest


def test_background_sessions_that_fill_the_link_share_it_equally():
    sample = mix.Network(background_sessions=39).sample(Run(), 30)
    assert sample.rate.value == pytest.approx(LINK_PACKETS_PER_S / 40, rel=0.15)


def test_a_window_that_no_batch_can_reduce_has_no_peaks_and_still_counts():
    # A full link brings 49 packets in 20 ms, which cannot cause 96 duplicate ACKs.
    network = mix.Network(96, mix={"kind": "timed", "interval_s": 0.02})
    sample = network.sample(Run(), 5, warmup_s=10)
    assert not sample.has_peaks
    assert sample.window.low > LINK_PACKETS_PER_S * network.path_rtt_s


def test_a_short_round_in_a_recovery_does_not_count_as_a_full_link(monkeypatch):
    # In its first minute this sender has such rounds, and never half of the link's rate.
    monkeypatch.setattr(mix, "MOST_FILLING_S", 30)
    flow = {"dupthresh": "adaptive", "sack": True, "limited_transmit": True}
    assert mix.Network(flow=flow).filling_s(Run()).value == 30


def test_an_alpha_that_was_not_run_counts_as_the_nearest_that_was():
    ratios = {
        Dumbbell(1): Estimate(2, 1.5, 3),
        Dumbbell(2): Estimate(0.9, 0.5, 1.5),
        Dumbbell(19): Estimate(0.2, 0.1, 0.3),
    }
    # Alpha 2 stands for 2 to 10.
    assert _region.paying_share(ratios) == pytest.approx([1 / 20, 1 / 20, 10 / 20])


def test_drops_within_a_round_trip_are_one_overflow():
    drops = pl.DataFrame({"flow": [0, 1, 0, 0, 1, 0], "s": [1.0, 1.01, 1.1, 3.0, 5.0, 1.05]})
    assert duel.own_drops_per_overflow(drops) == pytest.approx(4 / 3)


def test_the_tampered_flow_s_ratio_is_that_of_ns_2():
    # ns-2.35 with one rival, beta 0.5 and bugFix_ false.
    expected = {Dumbbell(1): 0.94, Dumbbell(3): 0.18, Dumbbell(10): 0.11}
    found = simulated(expected, range(5))
    assert {case: found[case].ratio.value for case in found} == pytest.approx(expected, rel=0.2)
