"""What the study of rate shaping measures with, against closed forms."""

import numpy as np
import pytest

from flowfit.analysis.studies._simulated import sweep
from flowfit.analysis.studies.framework import cases
from flowfit.analysis.studies.framework.estimates import Estimate
from flowfit.analysis.studies.framework.study import Run
from flowfit.analysis.studies.shaping import _setup, queues
from flowfit.analysis.studies.shaping._packets import Packets

#: 32 KB hold 22 full segments.
WINDOW_SEGMENTS = 22


def test_the_worst_of_a_range_keeps_a_wide_interval_whose_value_is_not_the_worst():
    ratios = [Estimate(0.95, 0.94, 0.96), Estimate(1.01, 0.8, 1.22), Estimate(1.02)]
    assert cases.lowest(ratios) == (0.95, 0.8, 0.96)
    assert cases.highest(ratios) == (1.02, 1.02, 1.22)
    assert cases.largest_error(ratios) == pytest.approx((0.05, 0.04, 0.22))
    assert cases.percent_more(ratios[0]) == pytest.approx((-5, -6, -4))


def test_unshaped_flows_send_a_window_in_each_round_trip():
    bed = _setup.Testbed("CBQ", 12_500, [{}, {"receiver_delay_s": 0.05}], wan_rtt_s=0.1)
    sent = Packets.of(bed.scenario(10), seed=1).sent([10, 20])
    assert sent.ravel() == pytest.approx(WINDOW_SEGMENTS * 1.46 / np.array([0.1, 0.2]), rel=0.02)


def test_lost_packets_count_as_sent_and_not_as_goodput():
    bed = _setup.Testbed("PFQ", 200, loss_rate=1 / 50, is_periodic=True)
    packets = Packets.of(bed.scenario(40), seed=1)
    assert packets.goodput([10, 49]) / packets.sent([10, 49]) == pytest.approx(49 / 50, abs=0.004)


def test_a_packet_waits_for_the_part_of_the_windows_that_the_wan_does_not_hold():
    # The round trip is five windows at 3 ms a packet. The WAN takes 50 ms of it.
    outcome = sweep({0: _setup.Testbed("CBQ", 500, [{"count": 5}]).scenario(20)}, [1])[0]
    assert _setup.data_wait_ms(outcome, 20) == pytest.approx(5 * WINDOW_SEGMENTS * 3 - 50, abs=2)


def test_a_handshake_waits_in_a_shared_queue_and_not_behind_held_acks():
    *_, plot = queues.latency(Run())
    few_flows = {each.label: next(iter(each.y)).value for each in plot.panels[1].series}
    assert few_flows["CBQ"] == pytest.approx(5 * WINDOW_SEGMENTS * 3, rel=0.02)
    assert 50 < few_flows["PostACK"] < 50 + 5 * 3
