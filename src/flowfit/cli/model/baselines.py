"""The classic models of throughput and latency."""

from dataclasses import asdict
from typing import Any

from flowfit.cli.model import _options as options
from flowfit.cli.model._command import Results, model_command


@model_command("floyd-fall")
@options.rtt_s
@options.loss_rate
@options.mss_bytes
def floyd_fall_(loss_rate: float, **path: float) -> Results:
    """Reno's peak window and throughput (Floyd and Fall)."""
    from flowfit.models import floyd_fall

    peak = floyd_fall.peak_window_segments(loss_rate)
    rate = floyd_fall.throughput_bps(**path, peak_window_segments=peak)
    return {"peak_window_segments": peak, "throughput_bps": rate}


@model_command("mathis")
@options.rtt_s
@options.loss_rate
@options.mss_bytes
@options.rounds_per_increment
def mathis_(**path: float) -> Results:
    """Reno's throughput from loss and RTT (Mathis et al.)."""
    from flowfit.models import mathis

    return {"throughput_bps": mathis.throughput_bps(**path)}


@model_command("pftk")
@options.rtt_s
@options.loss_rate
@options.mss_bytes
@options.rto_s
@options.rounds_per_increment
@options.max_window
def pftk_(**path: Any) -> Results:
    """Reno's throughput with timeouts (Padhye et al.)."""
    from flowfit.models import pftk

    return {"throughput_bps": pftk.throughput_bps(**path)}


@model_command("cardwell")
@options.needed("--segments", "The transfer's size.")
@options.rtt_s
@options.loss_rate
@options.rto_s
@options.rounds_per_increment
@options.number("--initial-window-segments", "The initial congestion window.", 1)
@options.max_window
@options.number(
    "--delayed-ack-s", "The delayed-ACK wait after an initial window of one segment.", 0
)
def cardwell_(**transfer: Any) -> Results:
    """A transfer's expected time (Cardwell et al.)."""
    from flowfit.models import cardwell

    latency = cardwell.latency(**transfer)
    handshake_s = cardwell.handshake_s(rtt_s=transfer["rtt_s"], loss_rate=transfer["loss_rate"])
    return {"handshake_s": handshake_s, **asdict(latency), "transfer_time_s": latency.total_s}


@model_command("cubic")
@options.rtt_s
@options.loss_rate
@options.mss_bytes
@options.number("--c", "The cubic curve's scale.", 0.4)
@options.number("--beta", "The share of cwnd that is kept after a loss.", 0.7)
def cubic_(mss_bytes: float, **path: float) -> Results:
    """CUBIC's throughput from loss and RTT (RFC 9438)."""
    from flowfit.models import cubic

    return {
        "mean_window_segments": cubic.mean_window_segments(**path),
        "throughput_bps": cubic.throughput_bps(mss_bytes=mss_bytes, **path),
    }
