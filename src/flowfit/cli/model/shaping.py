"""The model of a rate-shaping gateway."""

import math
from typing import Any, get_args

import click

from flowfit.cli.model import _options as options
from flowfit.cli.model._command import Results, model_command


@model_command("shaping")
@options.needed("--rate-bps", "The rate to which the flow is held.")
@options.needed("--wan-rtt-s", "The RTT of the WAN beyond the gateway.")
@options.number("--loss-rate", "The share of packets that the WAN loses.", 0)
@options.packet_bytes
@options.max_window
@click.option(
    "--as-printed",
    is_flag=True,
    help="Use the formulas as the paper prints them, with two misprints.",
)
def shaping_(
    loss_rate: float, max_window_segments: float | None, as_printed: bool, **path: Any
) -> Results:
    """Goodput and buffer at a shaping gateway (Wei et al.).

    It compares three ways to hold a Reno flow to a rate. Per-flow queueing (pfq) queues the data,
    PostACK (postack) queues the ACKs instead, and TCP rate control (tcr) lowers the receive window
    in the ACKs.

    The pipe is the WAN's bandwidth-delay product. In case 1 the window never fills it, in case 2 it
    does for a part of the time, and in case 3 it always does.
    """
    from flowfit.models import shaping
    from flowfit.models._checks import require_between

    most = math.inf if max_window_segments is None else max_window_segments
    require_between(1, math.inf, max_window_segments=most)
    pipe = shaping.pipe_segments(**path)
    fills, stays_full = shaping.case_boundaries(pipe, as_printed)

    def row(scheme: shaping.Scheme) -> dict[str, Any]:
        case: dict[str, Any] = {"scheme": scheme, "loss_rate": loss_rate, "as_printed": as_printed}
        state = shaping.steady_state(pipe_segments=pipe, **case)
        window = min(most, state.peak_window_segments)
        held = math.inf
        if window != math.inf:
            held = shaping.buffer_bytes(
                scheme=scheme,
                pipe_segments=pipe,
                window_segments=window,
                packet_bytes=path["packet_bytes"],
            )
        return {
            "scheme": scheme,
            "case": state.case,
            "peak_window_segments": state.peak_window_segments,
            "throughput_bps": shaping.throughput_bps(**case, **path),
            "buffer_bytes": held,
        }

    return {
        "pipe_segments": pipe,
        "case_2_below_loss_rate": fills,
        "case_3_below_loss_rate": stays_full,
        "schemes": [row(scheme) for scheme in get_args(shaping.Scheme)],
    }
