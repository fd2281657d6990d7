"""`flowfit model`."""

import json

import pytest
from click.testing import CliRunner

from flowfit.cli import main
from flowfit.cli.model import model

CALLS = {
    "mix --dupthresh 6": ("mean_max_cwnd", 8.7142),
    "reordering --path-rtt-s 0.04 --spacing-s 0.0004": ("mean_max_cwnd", 8.54),
    "tampered --alpha 5": ("ratio_as_printed", 1.42),
    "shaping --rate-bps 800000 --wan-rtt-s 0.05": ("pipe_segments", 3.33),
    "transfer-time --segments 64 --p 0.02 --trials 5000": ("mean_rounds", 16.3),
    "floyd-fall --rtt-s 0.1 --loss-rate 0.01": ("peak_window_segments", 16.33),
    "mathis --rtt-s 0.1 --loss-rate 0.015 --mss-bytes 1000": ("throughput_bps", 800_000),
    "pftk --rtt-s 0.1 --loss-rate 1e-6 --max-window-segments 10": ("throughput_bps", 1_158_400),
    "cardwell --segments 127 --rtt-s 0.1 --loss-rate 0": ("transfer_time_s", 0.7),
    "cubic --rtt-s 0.1 --loss-rate 1e-5": ("mean_window_segments", 1054),
    "tor-window --rtt-s 0.25": ("fixed_stream_cap_bps", 7_968_000),
}


def run(call):
    return CliRunner().invoke(main, ["model", *call.split()], catch_exceptions=False)


@pytest.mark.parametrize("call", CALLS)
def test_each_model_has_a_command(call):
    key, value = CALLS[call]
    assert json.loads(run(f"{call} --format json").stdout)[key] == pytest.approx(value, rel=0.03)


def test_the_table_has_what_the_json_has():
    call = "shaping --rate-bps 800000 --wan-rtt-s 0.05"
    results, words = json.loads(run(f"{call} --format json").stdout), run(call).stdout.split()
    assert {*results, *results["schemes"][0], "3.33333", "postack", "unknown"} <= set(words)


@pytest.mark.parametrize("call", CALLS)
def test_an_impossible_value_is_a_wrong_call(call):
    options = model.get_command(None, call.split()[0]).params
    for flag in (option.opts[0] for option in options if option.type.name in ("float", "integer")):
        extra = " --path-rtt-s 1" if call.startswith("mix") else ""
        for value in ("-1", "nan"):
            done = run(f"{call}{extra} {flag} {value}")
            assert (done.exit_code, flag in done.stderr) == (2, True), (flag, value, done.output)
