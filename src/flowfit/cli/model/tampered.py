"""The model of tampered TCP."""

from dataclasses import asdict
from typing import Any

import click

from flowfit.cli.model import _options as options
from flowfit.cli.model._command import Results, model_command


@model_command("tampered")
@options.needed("--alpha", "The segments that a tampered flow adds to cwnd each round trip.")
@options.number("--beta", "The share of cwnd that a tampered flow keeps after a loss.", 0.5)
@options.whole("--reno-flows", "The number of standard flows.", 1)
@options.whole("--tampered-flows", "The number of tampered flows.", 1)
@options.number("--rate-bps", "The bottleneck's rate.", 10_000_000)
@options.number("--rtt-s", "The RTT with an empty queue.", 0.04)
@options.number(
    "--queue-packets", "The bottleneck's buffer. By default, twice the bandwidth-delay product."
)
@options.packet_bytes
@options.number("--rto-s", "The wait for a timeout, which the paper leaves out.", 1)
@click.option("--sack", is_flag=True, help="The tampered flows have SACK.")
def tampered_(rto_s: float, **path: Any) -> Results:
    """An aggressive sender's gain over Reno (Maruyama et al.).

    A tampered flow is Reno changed to grow its congestion window faster (--alpha above 1), or to
    keep more of it after a loss (--beta above 0.5). The ratio is a tampered flow's throughput over
    a standard flow's, so tampering pays if it is above 1.
    """
    from flowfit.models import tampered

    shares = tampered.shares(**path, rto_s=rto_s)
    printed = tampered.shares(**path)
    return {"ratio": shares.ratio, "ratio_as_printed": printed.ratio, **asdict(shares)}
