"""The views of the traffic as a whole, and the models of short flows, on hand-built transfers."""

import numpy as np
import pytest
from kernel_runs import dumbbell
from traces import MSS, Dialect, Transfer, pcap

import flowfit
from flowfit.collectors.scenario import Scenario
from flowfit.collectors.simulator import Run, record

#: Each connection's RTT in milliseconds, and its flights in slow start.
CONNECTIONS = [(20, [4]), (40, [10, 20]), (60, [10, 20, 40]), (80, [10, 20, 40, 80]), (100, [1])]


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    frames = []
    for number, (rtt, flights) in enumerate(CONNECTIONS):
        transfer = Transfer(rtt)
        for count in flights:
            transfer.flight(count)
        dialect = Dialect(port=40000 + number, ipv6=number < 2, isn=10**8 * number)
        frames += [(3000 * number + p.time, dialect.encode(p)) for p in transfer.in_order()]
    path = tmp_path_factory.mktemp("population") / "five.pcap"
    path.write_bytes(pcap(frames, 101, 128))
    return flowfit.read_capture(path)


@pytest.mark.parametrize("weighting", ["flows", "bytes"])
def test_the_percentiles_are_numpy_s(found, weighting):
    rows = found.polars(
        "from distributions where metric = 'rtt_min_s' and weighting = ? order by percentile",
        weighting,
    )
    rtts_s = [rtt / 1000 for rtt, _ in CONNECTIONS]
    weights = [1 if weighting == "flows" else sum(flights) for _, flights in CONNECTIONS]
    expected = np.percentile(
        np.repeat(rtts_s, weights), np.arange(1, 101) - 1e-9, method="inverted_cdf"
    )
    assert rows["value"].to_list() == pytest.approx(expected, abs=1e-4)


def test_a_flow_of_one_flight_has_no_rate(found):
    counts = dict(found.polars("select distinct metric, flows from distributions").rows())
    assert (counts["rtt_min_s"], counts["goodput_bps"], counts["loss_rate"]) == (5, 3, 3)
    assert len(found.subset("goodput_bps > 0").polars("connections")) == 3


def test_each_breakdown_has_all_of_the_data_and_the_time(found):
    rows = found.polars(
        "select value, connections, unique_bytes from breakdowns where dimension = 'server_subnet'"
    )
    assert sorted(rows.rows()) == [("192.0.2.0/24", 3, 221 * MSS), ("2001:db8::/48", 2, 34 * MSS)]
    assert len(found.polars("from breakdowns where dimension = 'period'")) == 5
    whole_s = found.polars("select sum(duration_s) from connections").item()
    sums = found.polars("select sum(duration_s) from breakdown_causes group by dimension")
    assert sums.to_series().to_list() == pytest.approx([whole_s] * 6)


def test_a_short_flow_s_time_is_predicted_as_its_rounds_of_slow_start(found):
    rows = found.polars(
        "select predicted_s from predictions join flows using (flow_id)"
        " where model = 'transfer_time' order by src_port"
    )
    expected = [len(flights) * rtt / 1000 for rtt, flights in CONNECTIONS]
    assert rows.to_series().to_list() == pytest.approx(expected, rel=0.01)
    scored = found.polars("select model, count(*) from model_errors group by all order by all")
    assert scored.rows() == [("cardwell", 3), ("transfer_time", 3)]


def test_a_short_flow_s_measured_time_ends_before_its_fin(tmp_path):
    scenario = dumbbell(1e9, 0.1, 1, size_bytes=20 * 1448)
    record(Run(Scenario.of(scenario), 1), tmp_path)
    for point in ("sender", "receiver"):
        times = flowfit.read_capture(tmp_path / f"{point}.pcap").polars("predictions")["measured_s"]
        assert times.to_list() == pytest.approx([0.2, 0.2], rel=0.01)
