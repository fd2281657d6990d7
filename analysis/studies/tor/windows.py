"""What limits a path of fast relays: the round trip, which the paper names and does not model."""

import numpy as np

from flowfit.analysis.studies.framework.plots import Panel, Plot, Series
from flowfit.models import tor_bound, tor_window

RATE_BPS, SIZES_MIB = 100e6, (1, 50)
#: For equation 1: a path has four connections, and the circuit's RTT spans three of them.
_PACKET_BYTES, _LOSS_RATE, _SEGMENTS = 1448, 1e-4, 3


def caps() -> Plot:
    rtts_s = np.geomspace(0.03, 1, 60)

    def download(size_bytes: int, rtt_s: float, congestion_control: bool) -> float:
        took_s = tor_window.download_time_s(
            size_bytes, rate_bps=RATE_BPS, rtt_s=rtt_s, congestion_control=congestion_control
        )
        return 8 * size_bytes / took_s

    def segment(rtt_s: float) -> float:
        return tor_bound.hop_throughput_bps(
            packet_bytes=_PACKET_BYTES, rtt_s=rtt_s / _SEGMENTS, loss_rate=_LOSS_RATE
        )

    def panel(size_mib: int) -> Panel:
        curves = {
            "fixed windows": [download(size_mib << 20, rtt_s, False) for rtt_s in rtts_s],
            "congestion control": [download(size_mib << 20, rtt_s, True) for rtt_s in rtts_s],
            "equation 1": list(map(segment, rtts_s)),
        }
        series = [Series(n, "model", 1000 * rtts_s, np.array(y) / 1e6) for n, y in curves.items()]
        labels = ("Circuit RTT (ms)", "Throughput (Mbit/s)")
        return Panel(*labels, series, f"{size_mib} MiB", x_is_log=True, y_is_log=True)

    return Plot(
        "windows",
        f"Beyond the paper: the most that a download gets on a new circuit of {RATE_BPS / 1e6:g} "
        "Mbit/s. Fixed windows allow 500 cells in a round trip. Congestion control has no cap but "
        f"starts lower. Equation 1 is for one hop's connection with {_LOSS_RATE:.2%} loss.",
        [panel(size_mib) for size_mib in SIZES_MIB],
    )
