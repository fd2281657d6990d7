"""The study of today's Linux, on the recordings that come with flowfit."""

import json

import polars as pl
import pytest

from flowfit.analysis import store
from flowfit.analysis.studies.framework.study import Run
from flowfit.analysis.studies.linux import _sides, gateways, scenarios
from flowfit.collectors.lab import settings
from flowfit.collectors.scenario import Scenario


def shipped(table):
    return pl.read_parquet(_sides.SHIPPED / f"{table}.parquet")


def test_the_recordings_are_of_today_s_scenarios_and_unspoiled():
    runs = shipped("runs")
    recorded = [
        (json.loads(parameters), Scenario.model_validate_json(text).model_copy(update={"seed": 1}))
        for parameters, text in runs.select("parameters", "scenario").rows()
    ]
    planned = [case for case, seeds in scenarios.planned("quick") for _ in range(seeds)]
    assert recorded == planned, "run tools/save_linux_study.py"
    # The speed runs look for the rate at which the lab falls behind.
    assert runs.filter(~pl.col("parameters").str.contains('"speed"'))["spoiled"].count() == 0
    assert not any(settings.refusal(case.scenario) for case, _ in scenarios.planned("paper"))


@pytest.mark.parametrize("stack", ["CUBIC", "BBR"])
def test_the_simulator_and_the_kernel_agree_on_the_gateway_s_buffer(monkeypatch, stack):
    monkeypatch.setattr(Run, "read", lambda _, table: store.frame(table, []))
    sides = _sides.load(Run(), "buffer")
    assert "come with flowfit" in sides.provenance
    for scheme in ("PFQ", "PostACK", "scalable PostACK"):
        simulated, measured = (
            sides.values("mean_buffer_bytes", origin=origin, stack=stack, scheme=scheme)
            for origin in _sides.ORIGINS
        )
        assert simulated.mean() == pytest.approx(measured.mean(), rel=0.2)


def test_a_run_s_own_recordings_take_the_place_of_the_shipped_ones(monkeypatch):
    own = {table: shipped(table) for table in _sides.TABLES}
    own["runs"] = own["runs"].with_columns(spoiled=pl.lit("busy"))
    own["transfers"] = own["transfers"].with_columns(goodput_bps=pl.lit(7.0))
    monkeypatch.setattr(Run, "read", lambda _, table: own[table])
    sides = _sides.load(Run(), "buffer")
    assert set(sides.values("goodput_bps", origin="measured")) == {7}
    assert "on this machine" in sides.provenance
    assert "spoiled 60 of them" in sides.provenance


@pytest.mark.parametrize(("ip_mbit_per_s", "verdict"), [(600, "fails"), (900, "holds")])
def test_postack_s_speed_is_judged_on_what_the_lab_carried(monkeypatch, ip_mbit_per_s, verdict):
    own = {table: shipped(table) for table in _sides.TABLES}
    each_of_20_flows = 1e6 * ip_mbit_per_s * 1448 / 1500 / 20
    own["transfers"] = own["transfers"].with_columns(goodput_bps=pl.lit(each_of_20_flows))
    monkeypatch.setattr(Run, "read", lambda _, table: own[table])
    claim, _ = gateways.speed(Run())
    assert (claim.measured.value, claim.verdict()) == (pytest.approx(ip_mbit_per_s), verdict)
