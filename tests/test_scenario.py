"""Mistakes in a scenario are named before anything runs, and so is a great cost."""

import json
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from flowfit.cli import main
from flowfit.collectors import simulator
from flowfit.collectors.scenario import Scenario, cost
from flowfit.run.plan import Jobs
from flowfit.workflow.schema import Config


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("duraton_s: 5", "line 1: unknown key `duraton_s`; did you mean `duration_s`?"),
        ("forward: [link: {delay_ms: 5}]", "did you mean `delay_s`?"),
        ("forward: [link: {rate_mbps: 5}]", "did you mean `rate_bps`?"),
        ("forward: [link: {delay_s: 20ms}]", "a plain number of seconds: write 0.02"),
        ("forward: [link: {delay_s: 20}]", "for milliseconds, write 0.02"),
        ("forward: [link: {delay_s: -1}]", "`forward[0].link.delay_s` is `-1`"),
        ("forward: [link: {delay_s: .nan}]", "`forward[0].link.delay_s`"),
        ("forward: [link: {rate_bps: 10 Mbit/s}]", "write 10000000"),
        ("forward: [link: {rate_bps: 10}]", "for Mbit/s, write 10000000"),
        ("forward: [loss: {p: 1%}]", "write 0.01"),
        ("forward: [loss: {p: 2}]", "less than or equal to 1"),
        ("forward: [loss: {p: 0.1, q: 0.5}]", "the kind `bernoulli` has no `q`"),
        ("forward: [loss: {kind: periodic}]", "needs `every`"),
        ("forward: [mix: {kind: timed, mean_delay_s: 0.1}]", "has no `mean_delay_s`"),
        ("forward:\n  - link: {}\n    mix: {}", "line 2: `forward[0]`: `link` and `mix` should"),
        ("forward: [lnk: {}]", "did you mean `link`?"),
        ("forward: [link: {}]", "the round trip would take no time"),
        ("flows: [{sack: false, dupthresh: rack}]", "needs `sack: true`"),
        ("flows: [{dupthresh: 0}]", "`rack`, `adaptive` or a number"),
        ("flows: [{tcp: reno, alpha: 3}]", "`alpha` is for `tcp: aimd`"),
        ("flows: [{tcp: bbr, hystart: true}]", "`hystart` is for `tcp: cubic`"),
        ("flows: [{requests: {}, size_bytes: 5}]", "leave out `size_bytes`"),
        ("flows: [{requests: {}, opened_by: sender}]", "the receiver is the client"),
        ("flows: [{requests: {server_time_ms: 5}}]", "did you mean `server_time_s`?"),
        ("forward: [link: {delay_s: 0.1, codel: {}}]", "`codel` needs a `rate_bps`"),
        ("forward: [link: {rate_bps: 1e6, codel: {}, red: {}}]", "but not both"),
        ("forward: [link: {delay_s: 0.1, variation: {}}]", "which is its mean"),
        ("forward: [link: {trace: gone.csv}]", "gone.csv: No such file"),
        ("forward: [outage: {length_s: 2, every_s: 1}]", "needs a shorter `length_s`"),
        ("forward: [firewall: {strip: [mss]}]", "'window_scale', 'sack' or 'timestamps'"),
        ("{reverse: [mtu: {packet_bytes: 1000}], flows: [ipv6: true]}", "at least 1280"),
        (
            "{reverse: [policer: {rate_bps: 1e6, burst_bytes: 999}], flows: [direction: reverse]}",
            "less than one packet of 1500 bytes",
        ),
        ("flows: [{send_buffer_bytes: 1e9, write_bytes: 1}]", "at most 1,000,000 writes"),
        ("captures: {start_s: 20}", "`captures.start_s` should be less"),
        ("flows: [{gateway_class: gold}]", "no gateway has the class `gold`"),
        ("flows: [{count: 20001}]", "`flows[0].count`"),
        ("flows: [{profile: bsd}]", "'linux', 'kernel' or 'classic'"),
        ("flows: []", "from 1 to 20,000 flows"),
        ("warmup_s: 30", "`warmup_s` is part of `duration_s`"),
    ],
)
def test_a_mistake_is_named_once(tmp_path, text, message):
    (tmp_path / "wrong.yaml").write_text(text)
    arguments = ["simulate", str(tmp_path / "wrong.yaml"), "-o", str(tmp_path / "out")]
    done = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert done.exit_code == 2
    assert message in done.output
    assert done.output.count("wrong.yaml") == 1
    assert not (tmp_path / "out").exists()


FAST = {"forward": [{"link": {"rate_bps": 1e10, "delay_s": 1e-4}}]}


@pytest.mark.parametrize(
    ("scenario", "keep", "warned"),
    [
        # A day at 10 Gbit/s is 72 billion packets.
        (FAST | {"duration_s": 86_400}, "summaries", ["hours"]),
        (FAST | {"duration_s": 86_400}, "captures", ["hours", "free"]),
        (FAST | {"duration_s": 60}, "captures", ["free"]),
        (FAST | {"duration_s": 86_400, "flows": [{"size_bytes": 10**8}]}, "captures", []),
        (FAST | {"duration_s": 86_400, "flows": [{"rate_bps": 1e4}]}, "captures", []),
        (
            FAST | {"duration_s": 1e5, "flows": [{"requests": {"request_bytes": 10**10}}]},
            "captures",
            ["free"],
        ),
        ({"duration_s": 1e6, "cross_traffic": [{"rate_bps": 1e9}]}, "summaries", ["hours"]),
    ],
)
def test_a_run_of_hours_or_of_a_whole_disk_says_so_first(
    tmp_path, monkeypatch, scenario, keep, warned
):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(simulator, "record", interrupt)
    monkeypatch.setattr(cost.shutil, "disk_usage", lambda _: SimpleNamespace(free=10**10))
    (tmp_path / "long.yaml").write_text(json.dumps(scenario))
    arguments = [
        "simulate",
        str(tmp_path / "long.yaml"),
        "-o",
        str(tmp_path / "a/b"),
        "--keep",
        keep,
    ]
    said = CliRunner().invoke(main, arguments).stderr
    assert [word for word in ("hours", "free") if f" {word}" in said] == warned


def test_a_lab_sweep_counts_its_real_time(tmp_path):
    sweeps = {"s": {"scenario": {"duration_s": 600}, "seeds": 12, "keep": "summaries"}}
    config = Config.model_validate({"sweeps": sweeps, "lab": {"sweeps": sweeps}})
    (warning,) = Jobs(config).warnings(tmp_path)
    assert warning.startswith("the lab's sweep `s` may take 2.00 hours")


@pytest.mark.parametrize("profile", ["linux", "classic"])
def test_the_estimate_is_near_what_a_run_writes(tmp_path, profile):
    scenario = Scenario.of({"duration_s": 30, "flows": [{"profile": profile}]})
    simulator.record(simulator.Run(scenario, 1), tmp_path)
    written = sum(path.stat().st_size for path in tmp_path.iterdir())
    assert 1 <= cost.Cost.of(scenario, "captures").disk_bytes / written <= 2
