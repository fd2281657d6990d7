"""The figures of the kernel lab."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from flowfit.reports import flow_charts, thinning
from flowfit.reports.charts import Chart, Panel, Series

PLACES = ("sender", "middle", "receiver")
_KERNEL = "#b6bcc6"


def estimate_beside_kernel(kernel: pd.DataFrame, rounds: Mapping[str, pd.DataFrame]) -> Chart:
    """A panel for each place of capture. `kernel` has one flow's rows of the table `cwnd`."""
    start_ns = kernel["time_ns"].iloc[0]
    points = pd.DataFrame(
        {"time_s": (kernel["time_ns"] - start_ns) / 1e9, "value": kernel["cwnd_segments"]}
    )
    # The least and the most of each slice, since a page cannot show more.
    slices = points["value"].groupby(np.arange(len(points)) * 1500 // len(points))
    kept = points.loc[sorted({*slices.idxmin(), *slices.idxmax()})]
    truth = Series("the kernel's snd_cwnd", "steps", _KERNEL, kept, width=2.4)
    panels = []
    for place, seen in rounds.items():
        timed = seen.assign(
            time_s=(seen["start_time_ns"] - start_ns) / 1e9,
            end_s=(seen["end_time_ns"] - start_ns) / 1e9,
        )
        estimates = flow_charts.window_series(thinning.rounds(timed))
        panels.append(Panel(f"At the {place}", "segments", [truth, *estimates], 0.95))
    span_s = (0, points["time_s"].iloc[-1] or 1)
    return Chart(panels, span_s, "Time since the first data (s)", "lab")
