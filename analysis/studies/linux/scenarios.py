"""What the study runs on the kernel. The simulator then runs the scenarios that were recorded."""

from collections.abc import Iterator
from typing import Any

from flowfit.collectors.scenario import Scenario
from flowfit.collectors.sweep import Case

#: Its runs' name in the table `runs`.
NAME = "study: linux"

CLASSIC = "classic Reno"
STACKS: dict[str, dict[str, Any]] = {
    CLASSIC: {"profile": "classic", "min_rto_s": 0.2},
    "Reno with RACK": {"tcp": "reno"},
    "CUBIC": {"tcp": "cubic"},
    "BBR": {"tcp": "bbr"},
}

LINK_BPS, LINK_DELAY_S, MIX_DELAY_S, MIX_MSS = 1e7, 0.02, 0.005, 512
THRESHOLDS = (3, 6, 12, 24, 48, 96, 192)

SHAPED_STACKS = (CLASSIC, "CUBIC", "BBR")
SCHEMES = {"PFQ": "pfq", "TCR": "tcr", "PostACK": "postack", "scalable PostACK": "postack_drr"}
CLASS_BPS, WAN_RTT_S, WINDOW_BYTES = 1.6e6, 0.05, 65_536
WAN_LOSSES = (0.005, 0.01, 0.02, 0.04)
#: The loss rate at which Wei et al. state PostACK's gain.
STATED_LOSS = 0.01

#: The last is the gigabit port of Wei et al.'s section 6.
FAST_CLASSES_BPS = (2.5e8, 5e8, 7.5e8, 1e9)
FAST_FLOWS, FAST_RTT_S = 20, 0.01

LOSS_P, ROUND_S, TRANSFER_PACKETS, WINDOW_PACKETS = 0.02, 0.05, 1024, 24
#: For each model, the chance of a loss after another in the same round.
LOSS_MODELS = {"Bernoulli": LOSS_P, "correlated": 0.5, "Drop-Tail": 1.0}

_SEEDS = 5
#: The parameters, the scenario's keys and the number of seeds.
_Planned = tuple[dict[str, Any], dict[str, Any], int]


def planned(scale: str) -> list[tuple[Case, int]]:
    """Each case with its number of seeds."""
    factor = 3 if scale == "paper" else 1
    parts = (_mixes, _buffers, _lossy_wans, _transfers, _fast_classes)
    every = (each for part in parts for each in part(factor))
    return [(Case(parameters, Scenario.of(keys)), seeds) for parameters, keys, seeds in every]


def _mixes(factor: int) -> Iterator[_Planned]:
    mix = {"mix": {"kind": "stop_and_go", "mean_delay_s": MIX_DELAY_S}}
    path = {
        "duration_s": 3 + 12 * factor,
        "warmup_s": 3,
        "forward": [{"link": {"rate_bps": LINK_BPS, "delay_s": LINK_DELAY_S}}, mix],
        "reverse": [{"link": {"delay_s": LINK_DELAY_S}}, mix],
    }
    # The window fits in the queue, so nothing is ever dropped.
    sizes = {"mss": MIX_MSS, "receive_window_bytes": 900 * MIX_MSS}
    for stack, keys in STACKS.items():
        for threshold in THRESHOLDS if stack == CLASSIC else [None]:
            flow = keys | sizes | ({"dupthresh": threshold} if threshold else {})
            parameters = {"experiment": "mix", "stack": stack, "dupthresh": threshold}
            yield parameters, path | {"flows": [flow]}, _SEEDS


def _shaped(stack: str, schemes: list[str], loss: float, duration_s: float) -> dict[str, Any]:
    """A class with one flow for each entry of `schemes`, so that one run holds many trials."""
    classes = [
        {"name": str(number), "rate_bps": CLASS_BPS, "scheme": SCHEMES[scheme]}
        for number, scheme in enumerate(schemes)
    ]
    flow = STACKS[stack] | {"receive_window_bytes": WINDOW_BYTES, "start_spread_s": 1}
    return {
        "duration_s": 5 + duration_s,
        "warmup_s": 5,
        "forward": [
            {"gateway": {"rate_bps": 1e9, "classes": classes}},
            {"link": {"delay_s": WAN_RTT_S / 2}},
            {"loss": {"p": loss}},
        ],
        "flows": [flow | {"gateway_class": each["name"]} for each in classes],
    }


def _buffers(factor: int) -> Iterator[_Planned]:
    for stack in SHAPED_STACKS:
        for scheme in SCHEMES:
            parameters = {"experiment": "buffer", "stack": stack, "scheme": scheme}
            yield parameters, _shaped(stack, [scheme], 0, 7 * factor), _SEEDS


def _lossy_wans(factor: int) -> Iterator[_Planned]:
    """Flow n has the scheme n modulo their number."""
    for stack in SHAPED_STACKS:
        for loss in WAN_LOSSES:
            parameters = {"experiment": "wan", "stack": stack, "loss": loss}
            seeds = _SEEDS if loss == STATED_LOSS else 1
            yield parameters, _shaped(stack, [*SCHEMES] * 6, loss, 30 * factor), seeds


def _transfers(factor: int) -> Iterator[_Planned]:
    for stack in SHAPED_STACKS:
        flow = STACKS[stack] | {
            "delayed_acks": True,
            "ack_delay_s": 0.04,
            "mss": 1000,
            "size_bytes": 1000 * TRANSFER_PACKETS,
            "receive_window_bytes": 1000 * WINDOW_PACKETS,
            "count": 150 * factor,
            "start_gap_s": 0.1,
        }
        for model, q in LOSS_MODELS.items():
            loss = {"loss": {"kind": "correlated", "p": LOSS_P, "q": q}}
            keys = {"duration_s": 300, "forward": [{"link": {"delay_s": ROUND_S / 2}}, loss]}
            parameters = {"experiment": "transfer", "stack": stack, "model": model}
            yield parameters, keys | {"flows": [flow]}, 1


def _fast_classes(factor: int) -> Iterator[_Planned]:
    for rate_bps in FAST_CLASSES_BPS:
        keys = {
            "duration_s": 1 + 3 * factor,
            "warmup_s": 1,
            "forward": [
                {"gateway": {"rate_bps": rate_bps, "scheme": SCHEMES["scalable PostACK"]}},
                {"link": {"delay_s": FAST_RTT_S / 2}},
            ],
            "flows": [{"count": FAST_FLOWS, "receive_window_bytes": 262_144, "start_gap_s": 0.01}],
        }
        yield {"experiment": "speed", "rate_bps": rate_bps}, keys, _SEEDS
