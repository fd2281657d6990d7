"""Models of the distribution of a download's time. Each gives its deciles."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
from scipy import optimize, special

from flowfit.models import tor_window
from flowfit.models.tor_selection import Floats

DECILES = np.arange(1, 10) / 10
#: Takes a file's size.
BySize = Callable[[int], Floats]
#: The circuits that stand for a client's. More move its deciles by under 1%.
_CIRCUITS = 4096
#: Residuals of a logarithm count in proportion from here on, as for a median.
_ROBUST_SCALE = 0.1
#: The parameters of `circuit`: the logarithm of the median rate in bit/s and its spread; the round
#: trips that a new stream needs beyond two; and the window's share of the measured round trip.
_START, _LEAST, _MOST = np.array([(16, 9, 23), (1, 0.05, 3), (1, 0, 10), (1, 0.3, 2.5)]).T


def additive(terms: Floats, times_s: Floats) -> Callable[[Floats], Floats]:
    """Fits time = (a + b x first term + ...) x noise, with no coefficient below 0.

    `terms` has a row for each download, with NaN for what is unknown, where the median stands in.
    """
    usual = np.nanmedian(terms, axis=0)

    def scaled(rows: Floats) -> Floats:
        return np.column_stack([np.ones(len(rows)), np.nan_to_num(rows / usual, nan=1)])

    known = scaled(terms)
    start = np.full(known.shape[1], np.log(np.median(times_s) / known.shape[1]))

    def errors(logarithms: Floats) -> Floats:
        return np.asarray(np.log(known @ np.exp(logarithms) / times_s))

    fitted = optimize.least_squares(
        errors,
        start,
        bounds=(start - 20, start + 20),
        loss="soft_l1",
        f_scale=_ROBUST_SCALE,
    )
    coefficients = np.exp(fitted.x)
    noise = np.quantile(times_s / (known @ coefficients), DECILES)
    return lambda rows: np.outer(scaled(rows) @ coefficients, noise)


def circuit(
    rtts_s: Floats,
    connects_s: Floats,
    times_s: Mapping[int, Floats],
    congestion_control: bool,
) -> BySize:
    """Fits one client's times of all sizes at once, and gives the deciles for any size.

    A download connects, asks, and then gets what flow control and its path allow. Each RTT and the
    time to connect beside it are as measured. The path's rate is log-normal.
    """
    # Steps of the golden ratio spread the rates evenly over the RTTs.
    places = np.arange(_CIRCUITS) + 0.5
    picks = np.argsort(rtts_s, kind="stable")[(places / _CIRCUITS * len(rtts_s)).astype(np.int64)]
    rtts_s, connects_s = rtts_s[picks], connects_s[picks]
    scores = special.ndtri(places * (5**0.5 - 1) / 2 % 1)

    def deciles(parameters: Floats, size_bytes: int) -> Floats:
        log_rate, spread, more_rtts, window_share = parameters
        rates_bps, window_rtts_s = np.exp(log_rate + spread * scores), window_share * rtts_s
        sending_s = tor_window.download_times_s(
            size_bytes, rates_bps, window_rtts_s, congestion_control
        )
        whole_s = connects_s + (1 + more_rtts) * rtts_s + sending_s - window_rtts_s
        return np.asarray(np.quantile(whole_s, DECILES))

    wanted = {size: np.quantile(each, DECILES) for size, each in times_s.items()}

    def errors(parameters: Floats) -> Floats:
        return np.concatenate([np.log(deciles(parameters, n) / q) for n, q in wanted.items()])

    fitted = optimize.least_squares(
        errors, _START, bounds=(_LEAST, _MOST), diff_step=[0.003] * len(_START)
    )
    return partial(deciles, fitted.x)


def scores(deciles_s: Floats, measured_s: Floats) -> dict[str, float]:
    """Columns of download_forecasts. `deciles_s` has one row, or one for each measured time."""
    above = np.log(measured_s[:, None] / deciles_s)
    return {
        "median_error": float(np.median(np.abs(np.exp(-above[:, 4]) - 1))),
        "coverage": float(np.mean((above[:, 0] >= 0) & (above[:, 8] <= 0))),
        "quantile_loss": float(np.maximum(DECILES * above, (DECILES - 1) * above).mean()),
    }
