"""Fits the models to timed downloads, and tests each on circuits that it has not seen.

Fits are least squares of logarithms. Circuits that have the same bound are held out together,
so no prediction has seen its own slowest relay.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from flowfit.analysis import store
from flowfit.models.tor_selection import Floats

#: The column of downloads that each basis is.
BASES = {"weight": "min_weight", "advertised": "min_advertised_bps", "limit": "min_rate_limit_bps"}
GROUP = ["client", "server", "measure"]
LEAST_DOWNLOADS, LEAST_BOUNDS, FOLDS = 5, 3, 5
#: The shares of the downloads that are tried as those below the window's cap.
_KNEES = np.linspace(0, 1, 101)


class _Fit(NamedTuple):
    """throughput = min(factor x bound ^ exponent, window_share x window_cap_bps)"""

    factor: float
    exponent: float
    window_share: float | None = None

    def predict(self, bound: Floats, cap: Floats) -> Floats:
        free = self.factor * bound**self.exponent
        return free if self.window_share is None else np.minimum(free, self.window_share * cap)


def fit(downloads: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The downloads with their predictions, and the download_fits table."""
    is_steady = pl.col("steady_bps").is_not_null()
    timed = downloads.with_row_index("row").with_columns(
        measure=pl.when(is_steady).then(pl.lit("steady_bps")).otherwise(pl.lit("goodput_bps")),
        measured=pl.coalesce("steady_bps", "goodput_bps"),
    )
    rows: list[dict[str, Any]] = []
    predicted = np.full(len(downloads), np.nan)
    usable = timed.filter(~pl.col("is_filtered_out")).drop_nulls(["measured", "window_cap_bps"])
    for key, group in usable.group_by(GROUP):
        fits = [found for basis in BASES for found in _fits(group, basis, _MODELS)]
        about = dict(zip(GROUP, key, strict=True)) | {"origin": group["origin"][0]}
        forecasts = (found for found in fits if not found[0]["uses_own_rtt"])
        if best := min(forecasts, key=lambda found: found[0]["median_error"], default=None):
            predicted[best[1]] = best[2]
            rows += [about | row | {"is_best": row is best[0]} for row, _, _ in fits]
    fitted = store.frame("download_fits", rows).sort(*GROUP, "basis", "model")
    return downloads.with_columns(predicted_bps=pl.Series(predicted).fill_nan(None)), fitted


def by_the_paper(downloads: pl.DataFrame, basis: str) -> pl.DataFrame:
    """With the paper's model in `predicted_bps`, whichever is best. They need a `measured_bps`."""
    timed = downloads.with_row_index("row").with_columns(measured="measured_bps")
    predicted = np.full(len(downloads), np.nan)
    for _, rows, values in _fits(timed.drop_nulls("window_cap_bps"), basis, ["bottleneck"]):
        predicted[rows] = values
    return downloads.with_columns(predicted_bps=pl.Series(predicted).fill_nan(None))


def _fits(
    group: pl.DataFrame, basis: str, models: Iterable[str]
) -> Iterator[tuple[dict[str, Any], Any, Floats]]:
    """Each model's row, with the downloads that it is about and its predictions for them."""
    group = group.filter(pl.col(BASES[basis]) > 0)
    bound, cap, measured = group.select(BASES[basis], "window_cap_bps", "measured").to_numpy().T
    distinct, rank = np.unique(bound, return_inverse=True)
    if len(group) < LEAST_DOWNLOADS or len(distinct) < LEAST_BOUNDS:
        return
    folds = rank % FOLDS
    correlation = group.select(pl.corr(BASES[basis], "measured", method="spearman").fill_nan(None))
    for name in models:
        model, predicted = _MODELS[name], np.empty(len(group))
        for is_out in (folds == fold for fold in np.unique(folds)):
            calibrated = model(bound[~is_out], cap[~is_out], measured[~is_out])
            predicted[is_out] = calibrated.predict(bound[is_out], cap[is_out])
        errors = np.quantile(np.abs(predicted / measured - 1), [0.5, 0.9, 1])
        row = {
            "basis": basis,
            "model": name,
            "uses_own_rtt": name == "window",
            "downloads": len(group),
            "rank_correlation": correlation.item(),
            **model(bound, cap, measured)._asdict(),
            **dict(zip(("median_error", "p90_error", "max_error"), errors, strict=True)),
        }
        yield row, group["row"].to_numpy(), predicted


def _typical(values: Floats) -> float:
    return float(np.exp(np.log(values).mean()))


def _constant(bound: Floats, cap: Floats, measured: Floats) -> _Fit:
    return _Fit(_typical(measured), 0)


def _bottleneck(bound: Floats, cap: Floats, measured: Floats) -> _Fit:
    return _Fit(_typical(measured / bound), 1)


def _power(bound: Floats, cap: Floats, measured: Floats) -> _Fit:
    centred = np.log(bound / _typical(bound))
    # A faster relay does not slow a path, nor speed it up by more than itself.
    exponent = float(np.clip(centred @ np.log(measured) / (centred @ centred), 0, 1))
    return _Fit(_typical(measured / bound**exponent), exponent)


def _window(bound: Floats, cap: Floats, measured: Floats) -> _Fit:
    def with_knee(knee: float) -> _Fit:
        factor = _typical(measured / np.minimum(bound, knee * cap))
        return _Fit(factor, 1, factor * knee)

    fits = map(with_knee, np.quantile(bound / cap, _KNEES))
    return min(fits, key=lambda fit: float(np.log(fit.predict(bound, cap) / measured).var()))


_MODELS: dict[str, Callable[[Floats, Floats, Floats], _Fit]] = {
    "constant": _constant,
    "bottleneck": _bottleneck,
    "power": _power,
    "window": _window,
}
