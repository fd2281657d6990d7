"""The models of Tor's paths, against enumeration, closed forms and a linear program."""

import itertools
import json
import math
from collections import Counter

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog

from flowfit.cli import main
from flowfit.models import (
    mathis,
    tor_anonymity,
    tor_bound,
    tor_load,
    tor_paths,
    tor_remedies,
    tor_selection,
    tor_window,
)

bandwidths = st.lists(st.integers(1, 30), min_size=4, max_size=8)
KB_S = 8000


def random():
    return np.random.default_rng(1)


def test_equation_1_is_the_square_root_law_with_delayed_acks():
    path = {"rtt_s": 0.1, "loss_rate": 0.01}
    assert tor_bound.hop_throughput_bps(packet_bytes=512, **path) == pytest.approx(
        mathis.throughput_bps(mss_bytes=512, rounds_per_increment=2, **path)
    )


@given(bandwidths, st.integers(1, 4))
def test_the_distribution_counts_every_path(relays, length):
    paths = list(itertools.combinations(relays, length))
    counts = Counter(map(tor_bound.path_throughput, paths))
    values, chances = tor_bound.bound_distribution(relays, length)
    assert chances * len(paths) == pytest.approx([counts[value] for value in values])


@given(bandwidths, st.integers(2, 3))
def test_a_shorter_path_or_a_cut_to_the_top_never_lowers_the_bound(relays, length):
    bound = tor_bound.mean_bound(relays, length) - 1e-9
    assert tor_bound.mean_bound(relays, length - 1) >= bound
    assert tor_bound.top_mean_bound(relays, length, len(relays) - 1) >= bound


def test_equation_7_gives_the_papers_example():
    assert tor_bound.bandwidth_share([100, 50, 50, 50], [49, 50, 100]) == pytest.approx([0, 0.6, 1])


def test_the_papers_rule_clips_and_leaves_the_entry_unweighted():
    rates = np.array([500, 1500, 9000, 1000]) * KB_S
    rule = tor_selection.paper(rates, is_exit=[1, 1, 0, 0], is_qualified=[1, 1, 1, 0])
    assert rule.guard == pytest.approx([1 / 3, 1 / 3, 1 / 3, 0])
    assert rule.middle == pytest.approx([1 / 7, 3 / 7, 3 / 7, 0])
    assert rule.exit == pytest.approx([0.25, 0.75, 0, 0])
    assert tor_selection.paper(rates, fast_circuits=False).middle == pytest.approx([0.25] * 4)
    assert sorted(rule.for_client(random(), guards=2).guard) == [0, 0, 0.5, 0.5]


def test_drawn_paths_have_the_chances_of_picking_one_after_another():
    weights, subnets = np.array([8.0, 4, 2, 1, 1, 3]), [0, 0, 1, 2, -1, -1]
    # Relays 2 and 3 name each other. Relay 4 names 5, which does not name it.
    members = [(0, 2), (0, 3), (1, 5)]
    excludes = tor_selection.exclusions([subnets], [-1, -1, 0, 0, 1, -1], members)
    chances = weights / weights.sum()
    rule = tor_selection.Selection(chances[::-1], chances, chances, excludes)
    drawn = Counter(map(tuple, tor_paths.draw(rule, 3, 200_000, random()).tolist()))
    for path in itertools.product(range(6), repeat=3):
        expected, free = 1.0, np.ones(6)
        for relay, position in zip(path, (rule.exit, rule.guard, rule.middle), strict=True):
            expected *= (position * free)[relay] / (position @ free)
            free[{0: [0, 1], 1: [0, 1], 2: [2, 3], 3: [2, 3]}.get(relay, relay)] = 0
        assert drawn[path] == pytest.approx(200_000 * expected, abs=4 * (200_000 * expected) ** 0.5)


def test_paths_are_found_when_one_relay_has_nearly_all_the_weight():
    chances = np.array([1 - 2e-9, 1e-9, 1e-9])
    rule = tor_selection.Selection(chances, chances, chances)
    assert (np.sort(tor_paths.draw(rule, 3, 100, random())) == [0, 1, 2]).all()
    with pytest.raises(tor_paths.NoPathError):
        tor_paths.draw(rule, 4, 100, random())


def test_a_matched_middle_is_no_slower_than_the_ends_and_not_far_faster():
    values = np.geomspace(1, 1000, 300)
    paths, bits = tor_paths.draw_matched(tor_selection.uniform(300), values, 2000, random())
    ratio = values[paths[:, 2]] / values[paths[:, :2]].min(axis=1)
    assert np.mean((ratio >= 1) & (ratio <= 2)) > 0.99
    # A factor of two holds 31 of these relays.
    assert bits == pytest.approx(math.log2(31), abs=0.1)


@settings(max_examples=20)
@given(bandwidths, st.data())
def test_no_circuit_can_gain_but_from_one_that_has_no_more(capacities, data):
    path = st.permutations(range(len(capacities))).map(lambda order: order[:2])
    paths = data.draw(st.lists(path, min_size=1, max_size=6))
    rates = tor_load.fair_rates(capacities, paths)
    uses = [[relay in path for path in paths] for relay in range(len(capacities))]
    assert (np.array(uses) @ rates <= np.array(capacities) + 1e-9).all()
    for circuit, rate in enumerate(rates):
        floors = [(other - 1e-9 if other <= rate + 1e-9 else 0, None) for other in rates]
        best = linprog(
            -np.eye(len(rates))[circuit], np.array(uses, float), capacities, bounds=floors
        )
        assert -best.fun == pytest.approx(rate, abs=1e-6)


def test_an_adversary_gains_most_from_uniform_selection():
    values = np.array([1.0] * 50 + [9.0] * 50)
    weighted = tor_selection.paper(values).exit
    by_bandwidth = tor_selection.Selection(weighted, weighted, weighted)
    assert tor_anonymity.both_ends_probability(by_bandwidth, values, 0.1) == pytest.approx(0.1**2)
    # A tenth of the bandwidth buys the slow half of the relays.
    uniform = tor_selection.uniform(100)
    assert tor_anonymity.both_ends_probability(uniform, values, 0.1) == pytest.approx(0.5**2)


def test_among_equal_relays_a_cut_only_costs_capacity_and_entropy():
    outcomes = tor_remedies.frontier(tor_selection.uniform(64), [30] * 64, circuits=[6400])
    cuts = [outcome for outcome in outcomes if outcome.remedy in ("none", "top")]
    assert len(cuts) == 5
    for outcome in cuts:
        relays = 64 * outcome.relay_share
        assert outcome.mean_throughput == pytest.approx(relays * 30 / (3 * 6400), rel=0.06)
        assert outcome.entropy_bits == pytest.approx(3 * math.log2(relays))


def test_fixed_windows_cap_a_stream_and_a_circuit():
    assert tor_window.fixed_cap_bps(0.5) == 8 * 249_000 * 2
    assert tor_window.fixed_cap_bps(0.5, streams=9) == 8 * 498_000 * 2


@given(st.floats(0.02, 2), st.floats(1e5, 1e8))
def test_only_fixed_windows_keep_a_long_download_from_the_relays_rate(rtt_s, rate_bps):
    def rate(congestion_control):
        return 8e12 / tor_window.download_time_s(
            1e12, rate_bps=rate_bps, rtt_s=rtt_s, congestion_control=congestion_control
        )

    assert rate(False) == pytest.approx(min(rate_bps, 8 * 249_000 / rtt_s), rel=0.001)
    assert rate(True) == pytest.approx(rate_bps, rel=0.05)


def test_congestion_control_starts_with_a_smaller_window():
    # 124 cells, and then 248, each a round trip after the one before.
    assert tor_window.download_time_s(372 * 498, rate_bps=1e12, rtt_s=1) == pytest.approx(2, 0.01)


@pytest.mark.parametrize(
    ("call", "key", "value"),
    [
        ("tor-bound 100 50 50 20 --path-length 2", "mean_bound", 35),
        ("tor-bound 100 50 50 20 --path-length 2 --top 3", "mean_bound", 50),
        ("tor-window --rtt-s 0.25", "fixed_circuit_cap_bps", 15_936_000),
    ],
)
def test_the_models_have_commands(call, key, value):
    done = CliRunner().invoke(main, ["model", *call.split(), "--format", "json"])
    assert json.loads(done.stdout)[key] == pytest.approx(value)
