"""Options that several models take. Each is named as the models' argument is."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

Function = TypeVar("Function", bound=Callable[..., Any])


def number(flag: str, about: str, default: float | None = None) -> Callable[[Function], Function]:
    return click.option(flag, type=float, default=default, metavar="NUMBER", help=about)


def needed(flag: str, about: str) -> Callable[[Function], Function]:
    return click.option(flag, type=float, required=True, metavar="NUMBER", help=about)


def whole(flag: str, about: str, default: int) -> Callable[[Function], Function]:
    return click.option(flag, type=int, default=default, help=about)


mss_bytes = number("--mss-bytes", "The payload of a segment.", 1448)
packet_bytes = number("--packet-bytes", "The size of a packet, with its headers.", 1500)
rtt_s = needed("--rtt-s", "The round-trip time.")
loss_rate = needed(
    "--loss-rate", "Loss events per segment sent, such as 0.01. Losses in one window count once."
)
rto_s = number("--rto-s", "The first retransmission timeout.", 1)
max_window = number("--max-window-segments", "The receiver's window, if it is a limit.")
rounds_per_increment = number(
    "--rounds-per-increment",
    "Round trips for cwnd to grow by one segment: 2 if ACKs are delayed and the sender counts ACKs,"
    " not bytes.",
    1,
)
dupthresh = whole("--dupthresh", "How many duplicate ACKs trigger a fast retransmit.", 3)
mean_delay_s = number(
    "--mean-delay-s", "The mean of the random delay that each mix adds to a packet.", 0.005
)
mixes = whole("--mixes", "The number of mixes on the path.", 1)
acks_mixed = click.option(
    "--acks-mixed/--no-acks-mixed", default=True, help="The ACKs go through the mixes too."
)
