"""Changes to a network under load, against closed forms and against real tor."""

import itertools
import math

import numpy as np
import pytest
import tor_lab
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from tor_files import consensus, fingerprint, tables_of

from flowfit.analysis.tor.settings import Change, Paths
from flowfit.base.errors import UsageError
from flowfit.models import tor_balance, tor_load, tor_paths, tor_selection, tor_window


def listed(*rates_bps):
    return "relay,bandwidth (bps)\n" + "".join(
        f"r{n},{rate:.0f}\n" for n, rate in enumerate(rates_bps)
    )


def tried(content, change, busy_circuits=1, **settings):
    asked = {"what_if": [change], "busy_circuits": busy_circuits, "sizes_bytes": 5 << 20}
    rows = tables_of(content, settings=Paths.model_validate(asked | settings))["what_ifs"]
    return {row["quantity"]: row for row in rows.to_dicts()}


def test_under_a_heavy_load_the_mean_rate_follows_the_capacity_and_the_path_s_length():
    equal = listed(*[8e6] * 40)
    # Nearly all of the capacity is used, and each download uses it once at each hop.
    assert tried(equal, {"drop": "slowest:25%"}, 4000)["mean_bps"]["ratio"] == pytest.approx(
        0.75, rel=0.02
    )
    added = tried(equal, {"add": [{"count": 20, "rate_bps": 8e6}]}, 4000)["mean_bps"]
    assert added["ratio"] == pytest.approx(1.5, rel=0.02)
    assert added["before"] == pytest.approx(40 * 8e6 / 3 / 4000, rel=0.06)
    assert tried(equal, {"path_length": 6}, 4000)["mean_bps"]["ratio"] == pytest.approx(
        0.5, rel=0.02
    )


def test_dropping_relays_that_carry_next_to_nothing_brings_nothing():
    row = tried(listed(*[1e4] * 30, *[1e8] * 70), {"drop": "slowest:30"}, 100)["mean_bps"]
    assert row["ci_low"] < 1 < row["ci_high"] < 1.02
    assert row["change"].startswith("drop 30 relays (slowest:30; 0.00429% of the bandwidth)")


def test_alone_in_the_network_a_uniform_path_gets_lemma_1_s_mean():
    row = tried(listed(8e6, 4e6, 4e6, 1e6), {"selection": "uniform"})["mean_bps"]
    assert row["after"] == pytest.approx(1.75e6, rel=0.02)


def test_a_weight_of_zero_is_the_same_as_dropping_the_relay():
    content = listed(1e6, *[8e6] * 4)
    for change in ({"reweight": {"r0": 0}}, {"drop": "R0"}):
        assert tried(content, change)["mean_bps"]["after"] == 8e6


def test_times_follow_the_round_trips_of_the_path_and_of_the_window():
    fast = listed(*[1e11] * 8)
    longer = tried(fast, {"path_length": 7}, rtt_s=0.2)["last_byte_s"]
    assert longer["ratio"] == pytest.approx(2, rel=0.01)
    # One to connect, and 22 windows of 249 kB.
    fixed = tried(fast, {"congestion_control": False}, rtt_s=0.2)["last_byte_s"]
    assert fixed["after"] == pytest.approx(23 * 0.2, rel=0.01)


def test_conflux_doubles_a_rate_unless_the_exit_is_the_bottleneck():
    def network(exit_weight):
        ends = [{"flags": "Exit", "weight": exit_weight}, *[{"flags": "Guard"}] * 2]
        return consensus([*ends, *[{}] * 2]).replace("\nbandwidth-weights", "\nunknown")

    assert tried(network(10**5), {"conflux": True})["mean_bps"]["ratio"] == pytest.approx(2)
    assert tried(network(10), {"conflux": True})["mean_bps"]["ratio"] == pytest.approx(1)


@given(
    st.integers(10**4, 10**8),
    st.floats(1e5, 1e9),
    st.floats(0.02, 2),
    st.floats(1e5, 1e9),
    st.floats(0.02, 2),
)
def test_two_circuits_beat_either_but_not_their_rates_together(
    size, rate, rtt_s, other, other_rtt_s
):
    (both_s,) = tor_window.conflux_times_s(
        size, np.array([[rate], [other]]), np.array([[rtt_s], [other_rtt_s]])
    )
    alone_s = (
        tor_window.download_time_s(size, rate_bps=r, rtt_s=t)
        for r, t in ((rate, rtt_s), (other, other_rtt_s))
    )
    assert (
        0.999 * (min(rtt_s, other_rtt_s) + 8 * size / (rate + other))
        <= both_s
        <= 1.001 * min(alone_s)
    )


@given(st.integers(1, 10**8))
def test_the_slowest_growth_takes_as_many_rounds_as_its_windows_need(size):
    windows = np.cumsum(124 + 31 * np.arange(200)) * 498
    assert tor_window.slowest_growth_rounds(size) == np.searchsorted(windows, size)


def test_two_equal_circuits_each_take_half():
    (both_s,) = tor_window.conflux_times_s(10**7, np.full((2, 1), 8e6), np.full((2, 1), 0.3))
    assert both_s == pytest.approx(
        tor_window.download_time_s(5 * 10**6, rate_bps=8e6, rtt_s=0.3), rel=1e-3
    )


@pytest.mark.parametrize(
    "bandwidths", [[1, 2, 3, 4, 5, 6], [1, 1, 2, 5, 5, 9, 9], [1, 1, *range(2, 60)]]
)
def test_a_relay_s_chance_of_being_the_bottleneck_is_that_over_all_paths(bandwidths):
    values, wanted = np.array(bandwidths, float), np.zeros(len(bandwidths))
    for path in map(list, itertools.combinations(range(len(values)), 3)):
        is_least = values[path] == values[path].min()
        wanted[path] += is_least / is_least.sum() / math.comb(len(values), 3)
    paths = tor_paths.draw(tor_selection.uniform(len(values)), 3, 15_000, np.random.default_rng(1))
    assert tor_paths.bottleneck_shares(values, paths) == pytest.approx(
        wanted, abs=0.03 * wanted.max()
    )


def test_the_slowest_relay_is_the_bottleneck_of_every_path_that_has_it():
    rows = tables_of(listed(1e7, 1e7, 1e7, 1e6))["relay_bottlenecks"].filter(nickname="r3")
    assert rows["bottleneck_probability"].item() == pytest.approx(rows["path_probability"].item())


def test_a_list_s_flags_say_where_its_relays_can_serve():
    content = "relay,bandwidth (Mbit/s),flags\na,1,Exit\nb,9,Guard\nc,9,Fast\nd,9,Fast\n"
    assert tried(content, {"path_length": 2})["mean_bps"]["after"] == 1e6
    with pytest.raises(UsageError, match="leaves no exit"):
        tried(content, {"drop": "flag:Exit"})


def test_under_load_a_shared_relay_limits_where_the_slowest_would_not():
    paths = np.array([[0, 1], [0, 2], [0, 3]] * 2)
    rates, limiting = tor_load.in_copies(np.array([9.0, 1, 6, 6]), paths, copies=2)
    assert (rates.tolist(), limiting.tolist()) == ([1, 4, 4] * 2, [1, 0, 0] * 2)


@given(st.lists(st.integers(1000, 10**6), min_size=4, max_size=4))
def test_the_bandwidth_weights_balance_the_positions_unless_an_end_is_scarce(totals):
    guards, middles, exits, both = totals
    flags = {
        "Guard": np.array([1, 0, 0, 1]) > 0,
        "Exit": np.array([0, 0, 1, 1]) > 0,
        "BadExit": np.zeros(4, bool),
    }
    w = tor_balance.bandwidth_weights(np.array(totals, float), flags)
    assert all(0 <= value <= 10_000 for value in w.values())
    at_guard, at_exit = (guards * w["Wgg"] + both * w["Wgd"], exits * w["Wee"] + both * w["Wed"])
    third = sum(totals) / 3
    if min(guards + both, exits + both, (guards + exits + both) / 2) > third and middles < min(
        guards, exits
    ):
        assert (at_guard / 1e4, at_exit / 1e4) == pytest.approx((third, third), rel=0.002)
    elif exits + both < third - 1 and exits + both < guards:
        assert (w["Wee"], w["Wed"]) == (10_000, 10_000)


def test_today_s_rule_takes_only_stable_relays_to_a_long_lived_port():
    entries = [{"flags": "Exit Guard", "weight": weight} for weight in (10, 500, 500, 500)]
    content = consensus(entries).replace(
        "s Exit Guard Fast Running Stable", "s Exit Fast Running", 1
    )

    def bound(port):
        rows = tables_of(content, settings=Paths(exit_port=port, circuits_per_relay=[100]))[
            "path_bounds"
        ]
        return rows.filter(selection="today", path_length=3)["mean_bound"].item()

    assert bound(22) == 500 > bound(443)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"drop": fingerprint(9)}, "names no running relay"),
        ({"drop": "fastest:2"}, "too few of the relays"),
        ({"drop": "slowest:100%"}, "leaves no relay"),
        ({"selection": "today"}, "needs a consensus"),
    ],
)
def test_a_change_that_cannot_be_made_says_why(change, cause):
    with pytest.raises(UsageError, match=cause):
        tried(listed(1e6, 2e6, 3e6, 4e6), change)


@pytest.mark.parametrize(
    "change", [{}, {"drop": "slowest:130%"}, {"drop": "flag:Quick"}, {"drop": "slowest:0.3"}]
)
def test_a_change_that_means_nothing_is_refused(change):
    with pytest.raises(ValidationError):
        Change.model_validate(change)


def test_each_what_if_agrees_with_the_same_change_in_real_tor(tmp_path):
    found = tor_lab.what_ifs(tor_lab.unpacked(tmp_path))
    assert found["error"].abs().max() < tor_lab.MOST_ERROR
