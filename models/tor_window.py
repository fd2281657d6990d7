"""The caps that Tor's own flow control puts on a circuit (tor-spec, "Flow control"; proposal 324).

The RTT is that of the circuit, from the client to the exit and back.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from flowfit.models._arrays import elementwise
from flowfit.models._checks import require_positive
from flowfit.models.tor_selection import Floats

__all__ = ["download_time_s", "fixed_cap_bps", "needed_window_cells"]

CELL_DATA_BYTES = 498
STREAM_WINDOW_CELLS, CIRCUIT_WINDOW_CELLS = 500, 1000
#: tor 0.4.9's defaults for a circuit to an exit: cc_cwnd_init, cc_sscap_exit and cc_ss_max, and
#: the growth in a round trip once slow start is over.
_FIRST_CELLS, _DOUBLING_CELLS, _SLOW_START_CELLS, _STEADY_CELLS = 124, 600, 5000, 31
#: Bounds the work for a download of a size that nobody makes.
_MOST_BYTES = 10**13
#: So many find the split between two circuits to a ten-thousandth of the file.
_HALVINGS = 14


@elementwise
def fixed_cap_bps(rtt_s: float, streams: int = 1) -> float:
    """Before congestion control: 500 cells for each stream and 1,000 in all, per round trip."""
    require_positive(rtt_s=rtt_s, streams=streams)
    return 8 * CELL_DATA_BYTES * min(streams * STREAM_WINDOW_CELLS, CIRCUIT_WINDOW_CELLS) / rtt_s


@elementwise
def needed_window_cells(rate_bps: float, rtt_s: float) -> float:
    """The window that keeps a path of this rate busy."""
    require_positive(rate_bps=rate_bps, rtt_s=rtt_s)
    return rate_bps * rtt_s / (8 * CELL_DATA_BYTES)


@elementwise
def download_time_s(
    size_bytes: float, *, rate_bps: float, rtt_s: float, congestion_control: bool = True
) -> float:
    """The least time from the request to the last byte, on a new circuit with one stream.

    `rate_bps` is what the slowest relay gives it. The exit sends one window in each round trip,
    until the window fills the path. With congestion control the window has no cap, but starts
    at 124 cells, doubles up to 600, and then grows by 300 in a round trip (RFC 3742), or from
    5,000 cells on by 31.
    """
    require_positive(size_bytes=size_bytes)
    if size_bytes > _MOST_BYTES:
        raise ValueError(f"size_bytes must be at most {_MOST_BYTES:,}, not {size_bytes}")
    require_positive(rate_bps=rate_bps, rtt_s=rtt_s)
    return float(download_times_s(size_bytes, rate_bps, rtt_s, congestion_control))


def download_times_s(
    sizes_bytes: ArrayLike, rates_bps: ArrayLike, rtts_s: ArrayLike, congestion_control: bool
) -> Floats:
    """`download_time_s` for arrays, unchecked. A rate may be infinite."""
    cells, rtts_s = np.asarray(sizes_bytes) / CELL_DATA_BYTES, np.asarray(rtts_s)
    full = np.asarray(rates_bps) * rtts_s / (8 * CELL_DATA_BYTES)
    if congestion_control:
        windows, sent = [float(_FIRST_CELLS)], [0.0]
        while sent[-1] + windows[-1] < cells.max():
            sent.append(sent[-1] + windows[-1])
            windows.append(_grown(windows[-1]))
        # The round trips in which the window neither fills the path nor takes all that is left.
        waits = np.minimum(np.searchsorted(windows, full), np.searchsorted(sent[1:], cells))
        left = cells - np.array(sent)[waits]
    else:
        whole = np.maximum(np.ceil(cells / STREAM_WINDOW_CELLS) - 1, 0)
        waits = np.where(full > STREAM_WINDOW_CELLS, whole, 0)
        left = cells - waits * STREAM_WINDOW_CELLS
    return np.asarray((1 + waits + left / full) * rtts_s)


def slowest_growth_rounds(size_bytes: float) -> float:
    """The round trips from the first byte to the last, if the congestion window leaves slow start
    at once. It does so whenever it sees a queue, and then grows by 31 cells in each."""
    first = _FIRST_CELLS / _STEADY_CELLS - 0.5
    rounds = math.sqrt(first**2 + 2 * size_bytes / CELL_DATA_BYTES / _STEADY_CELLS) - first
    return math.ceil(rounds) - 1


def conflux_times_s(size_bytes: float, rates_bps: Floats, rtts_s: Floats) -> Floats:
    """As `download_times_s`, for a stream that conflux spreads over two circuits (proposal 329).

    The arrays have a row for each of the two. Each has its own congestion window, and the exit
    sends on whichever has room, so they are taken to end together unless one alone is faster.
    """
    low, high = np.zeros(rtts_s.shape[1]), np.ones(rtts_s.shape[1])
    for _ in range(_HALVINGS):
        share = (low + high) / 2
        times_s = download_times_s(
            size_bytes * np.array([share, 1 - share]), rates_bps, rtts_s, True
        )
        is_late = times_s[0] > times_s[1]
        low, high = np.where(is_late, low, share), np.where(is_late, share, high)
    alone_s = download_times_s(size_bytes, rates_bps, rtts_s, True).min(axis=0)
    return np.asarray(np.minimum(times_s.max(axis=0), alone_s))


def _grown(window: float) -> float:
    if window >= _SLOW_START_CELLS:
        return window + _STEADY_CELLS
    # Each acknowledged cell adds one up to the cap, and past it cap / (2 x window).
    doubling = min(window, max(0, _DOUBLING_CELLS - window))
    limited = ((window + doubling) ** 2 + _DOUBLING_CELLS * (window - doubling)) ** 0.5
    return float(limited)
