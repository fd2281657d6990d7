"""The caps that Tor's own flow control puts on a circuit (tor-spec, "Flow control"; proposal 324).

The RTT is that of the circuit, from the client to the exit and back.
"""

from flowfit.models._arrays import elementwise
from flowfit.models._checks import require_positive

__all__ = ["download_time_s", "fixed_cap_bps", "needed_window_cells"]

CELL_DATA_BYTES = 498
STREAM_WINDOW_CELLS, CIRCUIT_WINDOW_CELLS = 500, 1000
#: tor 0.4.9's defaults for a circuit to an exit: cc_cwnd_init, cc_sscap_exit and cc_ss_max, and
#: the growth in a round trip once slow start is over.
_FIRST_CELLS, _DOUBLING_CELLS, _SLOW_START_CELLS, _STEADY_CELLS = 124, 600, 5000, 31
#: Bounds the work for a download of a size that nobody makes.
_MOST_BYTES = 10**13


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
    full = needed_window_cells(rate_bps, rtt_s)
    left, rounds = size_bytes / CELL_DATA_BYTES, 1.0
    window: float = _FIRST_CELLS if congestion_control else STREAM_WINDOW_CELLS
    if not congestion_control and window < full:
        whole = -(-left // window) - 1
        left, rounds = left - whole * window, rounds + whole
    while window < min(left, full):
        left, rounds, window = left - window, rounds + 1, _grown(window)
    return (rounds + left / full) * rtt_s


def _grown(window: float) -> float:
    if window >= _SLOW_START_CELLS:
        return window + _STEADY_CELLS
    # Each acknowledged cell adds one up to the cap, and past it cap / (2 x window).
    doubling = min(window, max(0, _DOUBLING_CELLS - window))
    limited = ((window + doubling) ** 2 + _DOUBLING_CELLS * (window - doubling)) ** 0.5
    return float(limited)
