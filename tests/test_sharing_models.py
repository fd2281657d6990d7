"""The models of tampered TCP and of rate shaping, against recomputed figures and counting."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flowfit.models import shaping, tampered

ONE_RIVAL = {"rate_bps": 1e7, "rtt_s": 0.04}
TEN_RIVALS = {"rate_bps": 5e7, "rtt_s": 0.04, "reno_flows": 10}


@pytest.mark.parametrize(
    ("path", "beta", "rto_s", "ratios"),
    [
        (ONE_RIVAL, 0.5, 0, [1.00, 1.11, 1.10, 1.42, 1.92, 2.43]),
        (ONE_RIVAL, 0.7, 0, [1.89, 1.95, 1.43, 1.84, 2.28, 2.50]),
        (ONE_RIVAL, 0.9, 0, [6.33, 6.35, 2.48, 2.56, 2.70, 2.85]),
        (ONE_RIVAL, 0.5, 1, [1.00, 1.11, 0.14, 0.13, 0.11, 0.09]),
        (ONE_RIVAL, 0.9, 1, [6.33, 6.35, 0.15, 0.13, 0.12, 0.11]),
        (TEN_RIVALS, 0.5, 0, [1.00, 1.11, 1.05, 1.64, 2.66, 4.18]),
        (TEN_RIVALS, 0.7, 0, [1.89, 1.95, 1.61, 2.44, 3.62, 5.18]),
        (TEN_RIVALS, 0.9, 0, [6.33, 6.35, 3.63, 4.62, 6.02, 6.78]),
        (TEN_RIVALS, 0.5, 1, [1.00, 1.11, 0.16, 0.19, 0.22, 0.24]),
        (TEN_RIVALS, 0.9, 1, [6.33, 6.35, 0.23, 0.25, 0.25, 0.26]),
    ],
)
def test_the_recomputed_throughput_ratios(path, beta, rto_s, ratios):
    found = [
        tampered.shares(alpha=alpha, beta=beta, rto_s=rto_s, **path).ratio
        for alpha in (1, 2, 3, 5, 10, 20)
    ]
    assert found == pytest.approx(ratios, abs=0.011)


@given(st.floats(0.5, 2.9), st.floats(0.5, 0.95), st.integers(1, 9), st.booleans())
def test_cycles_without_timeouts_give_the_closed_form(alpha, beta, flows, sack):
    found = tampered.shares(
        alpha=alpha, beta=beta, rate_bps=1e9, rtt_s=0.1, tampered_flows=flows, sack=sack
    )
    assert found.ratio == pytest.approx(
        tampered.ratio_without_timeouts(alpha, beta, sack), rel=0.01
    )


@given(
    st.floats(0.01, 1000),
    st.floats(0.01, 1),
    st.integers(1, 20),
    st.floats(0, 120),
    st.floats(7, 12),
)
def test_the_flows_never_get_more_than_the_link(alpha, beta, flows, rto_s, digits):
    found = tampered.shares(
        alpha=alpha,
        beta=beta,
        rate_bps=10**digits,
        rtt_s=0.04,
        reno_flows=flows,
        rto_s=rto_s,
    )
    assert 0 < found.tampered_bps + flows * found.reno_bps <= 10**digits * (1 + 1e-9)


def test_with_sack_the_ratio_is_alpha():
    found = tampered.shares(alpha=20, beta=0.5, rto_s=1, sack=True, **TEN_RIVALS)
    assert (found.ratio, found.timeouts_per_s) == (pytest.approx(20), 0)


@given(st.integers(1, 24), st.integers(0, 35), st.integers(0, 59))
def test_g_counts_the_windows_that_the_pipe_has_carried(pipe, excess, rounds):
    window, sent = pipe + excess, rounds * pipe
    while sent >= window:
        window, sent = window + 1, sent - window
    assert (
        shaping.window_after(window_segments=pipe + excess, rounds=rounds, pipe_segments=pipe)
        == window
    )


@given(st.floats(2, 1000), st.sampled_from(["pfq", "tcr"]))
def test_the_cases_meet_at_the_claims_boundaries(pipe, scheme):
    def state(loss_rate):
        return shaping.steady_state(scheme=scheme, pipe_segments=pipe, loss_rate=loss_rate)

    fills, stays_full = shaping.case_boundaries(pipe)
    assert (state(fills).case, state(fills).peak_window_segments) == (1, pytest.approx(pipe))
    # The paper's case 1 leaves out the window's last step, which case 2 counts.
    below = state(fills * 0.999999)
    assert below.case == 2
    assert below.packets_per_round == pytest.approx(state(fills).packets_per_round, rel=1 / pipe)
    above, below = state(stays_full), state(stays_full * 0.999999)
    assert below.packets_per_round == pytest.approx(above.packets_per_round, rel=1e-5)
    if scheme == "pfq":
        assert (above.case, below.case) == (2, 3)
        assert [above.peak_window_segments, below.peak_window_segments] == pytest.approx(
            [2 * pipe] * 2, rel=1e-5
        )


@given(st.floats(4, 1000), st.floats(1e-9, 0.1))
def test_a_clamp_never_helps(pipe, loss_rate):
    pfq, tcr = (
        shaping.steady_state(scheme=scheme, pipe_segments=pipe, loss_rate=loss_rate)
        for scheme in ("pfq", "tcr")
    )
    assert tcr.packets_per_round <= pfq.packets_per_round < pipe


def test_the_recomputed_gain_and_saving():
    path = {"rate_bps": 1_600_000, "wan_rtt_s": 0.06, "packet_bytes": 1500, "loss_rate": 0.01}
    pfq, tcr = (shaping.throughput_bps(scheme=scheme, **path) for scheme in ("postack", "tcr"))
    assert [pfq / 8000, tcr / 8000, pfq / tcr] == pytest.approx([185, 172, 1.074], rel=0.003)
    held = [
        shaping.buffer_bytes(scheme=scheme, pipe_segments=8, window_segments=20)
        for scheme in ("pfq", "postack", "tcr")
    ]
    assert held == [18_000, pytest.approx(18_000 * 0.043, rel=0.01), 0]


def test_the_misprints_are_there_if_asked_for():
    assert shaping.case_boundaries(8, as_printed=True)[1] == pytest.approx(2 / 184)
    state = shaping.steady_state(scheme="tcr", pipe_segments=8, loss_rate=0.1, as_printed=True)
    assert state.peak_window_segments == pytest.approx(math.sqrt(16 / 0.3))


@given(st.lists(st.floats(0.001, 1), min_size=1, max_size=5), st.floats(1e4, 1e9))
def test_a_shared_queue_adds_the_same_delay_to_every_flow(rtts_s, rate_bps):
    rates = shaping.shared_queue_rates_bps(
        rate_bps=rate_bps, wan_rtts_s=rtts_s, window_bytes=10_000
    )
    waits = [80_000 / rate - rtt_s for rate, rtt_s in zip(rates, rtts_s, strict=True)]
    assert waits == pytest.approx([max(0, waits[0])] * len(waits), abs=1e-9)
    assert sum(rates) == pytest.approx(min(rate_bps, sum(80_000 / rtt_s for rtt_s in rtts_s)))
