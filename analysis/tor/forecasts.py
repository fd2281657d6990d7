"""What a client should expect: models fitted to earlier downloads and scored on later ones."""

from collections.abc import Iterator
from datetime import UTC, datetime, time
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from polars import col

from flowfit.analysis import store
from flowfit.analysis.tor import forecast_models
from flowfit.analysis.tor.downloads import HOPS
from flowfit.analysis.tor.forecast_models import DECILES
from flowfit.analysis.tor.listing import has_congestion_control
from flowfit.analysis.tor.settings import Paths
from flowfit.models.tor_selection import Floats

#: With fewer, the tenth at each end of the distribution is one or two downloads.
LEAST_TRAINED = 20
HELD_OUT_SHARE = 0.3
#: A smaller file says little of a path's rate, so nothing larger is forecast from it.
_RATE_BYTES = 1 << 20
#: The times of one client and server, or of one of tornettools' files.
_SERIES = ["client", "server", "source", "origin", "hops"]
_SHOWN = {"p10_s": 0, "p50_s": 4, "p90_s": 8}


class _Forecast(NamedTuple):
    model: str
    #: The deciles of all earlier downloads, and those for each later one or for all alike.
    overall_s: Floats
    later_s: Floats


def tables(
    downloads: pl.DataFrame, samples: pl.DataFrame, settings: Paths
) -> Iterator[tuple[str, pl.DataFrame]]:
    """download_forecasts and download_predictions."""
    rows, predictions = [], [store.frame("download_predictions", [])]
    timed = pl.concat([_of_downloads(downloads, settings), _of_samples(samples)], how="diagonal")
    for key, series in timed.group_by(_SERIES, maintain_order=True):
        for row, each in _of_series(series, settings):
            rows.append(dict(zip(_SERIES, key, strict=True)) | row)
            predictions += [] if each is None else [each]
    yield "download_forecasts", store.frame("download_forecasts", rows)
    yield "download_predictions", pl.concat(predictions, how="diagonal")


def _is_late() -> pl.Expr:
    each_set = [*_SERIES, "size_bytes", "measure"]
    return (pl.int_range(pl.len()) >= (1 - HELD_OUT_SHARE) * pl.len()).over(each_set)


def _of_downloads(downloads: pl.DataFrame, settings: Paths) -> pl.DataFrame:
    """A row for each time of each download."""
    first_byte_s = col("connected_s") + col("rtt_s")
    finished = downloads.filter(~col("is_filtered_out"), col("duration_s") > 0, col("rtt_s") > 0)
    bounds = ["min_rate_limit_bps", "min_advertised_bps", "min_weight"]
    about = ["download_id", "started_at", "size_bytes", "rtt_s", "connected_s", "cc_alg", *bounds]
    timed = (
        finished.with_columns(
            source=pl.lit(None, pl.String),
            hops=HOPS,
            first_byte=first_byte_s,
            last_byte="duration_s",
            transfer=col("duration_s") - first_byte_s,
        )
        .unpivot(
            ["first_byte", "last_byte", "transfer"],
            index=[*_SERIES, *about],
            variable_name="measure",
        )
        .filter(col("value") > 0)
    )
    start = settings.test_from and datetime.combine(settings.test_from, time(), UTC)
    return timed.with_columns(is_late=col("started_at") >= start if start else _is_late())


def _of_samples(samples: pl.DataFrame) -> pl.DataFrame:
    """They have no dates, so the last in their file are held out."""
    timed = samples.filter(col("measure").is_in(["rtt", "last_byte", "response"]))
    return timed.with_columns(
        client=pl.lit(None, pl.String), hops=pl.lit(None, pl.Int64)
    ).with_columns(is_late=_is_late())


def _of_series(
    series: pl.DataFrame, settings: Paths
) -> Iterator[tuple[dict[str, Any], pl.DataFrame | None]]:
    """Rows of download_forecasts, each with its rows of download_predictions."""
    is_enough = (~col("is_late")).sum().over("size_bytes", "measure") >= LEAST_TRAINED
    usable = series.filter(is_enough, col("measure") != "rtt")
    whole_measure = "response" if (series["measure"] == "response").any() else "last_byte"
    by_circuit = _by_circuit(series, usable.filter(measure=whole_measure), settings)
    for (size, measure), rows in usable.group_by("size_bytes", "measure", maintain_order=True):
        early, late = rows.filter(~col("is_late")), rows.filter("is_late")
        forecasts = list(_forecasts(early, late))
        if measure == whole_measure and (deciles_s := by_circuit.pop(size, None)) is not None:
            forecasts.append(_Forecast("circuit", deciles_s, deciles_s[None]))
        about = {"size_bytes": size, "measure": measure, "trained": len(early), "tested": len(late)}
        for uses_own_rtt in (False, True):
            rivals = [each for each in forecasts if (each.model == "rtt") == uses_own_rtt]
            yield from _scored(rivals, late, about | {"uses_own_rtt": uses_own_rtt})
    for size, deciles_s in by_circuit.items():
        about = {"size_bytes": size, "measure": whole_measure, "trained": 0, "tested": 0}
        unscored = _Forecast("circuit", deciles_s, deciles_s[None])
        yield from _scored([unscored], series.clear(), about | {"uses_own_rtt": False})


def _forecasts(early: pl.DataFrame, late: pl.DataFrame) -> Iterator[_Forecast]:
    times_s = early["value"].to_numpy()
    overall_s = np.quantile(times_s, DECILES)
    yield _Forecast("sample", overall_s, overall_s[None])
    # A young private network has only its limits, and in the real one most relays have none.
    is_lab = early["origin"][0] == "lab"
    bases = ["min_rate_limit_bps"] if is_lab else ["min_advertised_bps", "min_weight"]
    known = (name for name in bases if (early[name] > 0).sum() >= len(early) / 2)
    slowness = [1 / col(name).replace(0, None) for name in known][:1]
    models = {"weights": slowness} if slowness else {}
    models |= {"rtt": [col("rtt_s"), *slowness]} if early["measure"][0] == "transfer" else {}
    for name, terms in models.items():
        before, after = (
            rows.select(each.alias(str(n)) for n, each in enumerate(terms)).to_numpy()
            for rows in (early, late)
        )
        yield _Forecast(name, overall_s, forecast_models.additive(before, times_s)(after))


def _by_circuit(series: pl.DataFrame, whole: pl.DataFrame, settings: Paths) -> dict[int, Floats]:
    """The deciles of the whole time, for each size that was measured or is asked for."""
    early = whole.filter(~col("is_late"))
    if early.is_empty():
        return {}
    if early["download_id"].null_count() == 0:
        rtts_s, connects_s = early.select("rtt_s", "connected_s").to_numpy().T
        kinds = {has_congestion_control(*each) for each in whole["started_at", "cc_alg"].rows()}
    else:
        rtts_s = series.filter(~col("is_late"), measure="rtt")["value"].to_numpy()
        is_from_start = early["measure"][0] == "last_byte"
        # tornettools timed from the start only before there was congestion control.
        connects_s, kinds = rtts_s * is_from_start, {False} if is_from_start else {False, True}
    if not len(rtts_s):
        return {}
    times_s = {
        size: rows["value"].to_numpy()
        for (size,), rows in early.group_by("size_bytes", maintain_order=True)
    }

    def loss(model: forecast_models.BySize) -> float:
        each = (forecast_models.scores(model(n)[None], own) for n, own in times_s.items())
        return sum(scored["quantile_loss"] for scored in each)

    fits = (forecast_models.circuit(rtts_s, connects_s, times_s, each) for each in sorted(kinds))
    model, largest = min(fits, key=loss), max(times_s)
    asked = (size for size in settings.sizes_bytes if size <= largest or largest >= _RATE_BYTES)
    return {size: model(size) for size in sorted({*times_s, *asked})}


def _scored(
    rivals: list[_Forecast], late: pl.DataFrame, about: dict[str, Any]
) -> Iterator[tuple[dict[str, Any], pl.DataFrame | None]]:
    """With nothing held out, the first is the best."""
    measured_s = late["value"].to_numpy()
    scores = [
        forecast_models.scores(each.later_s, measured_s) if len(late) else {} for each in rivals
    ]
    losses = [each.get("quantile_loss", 0) for each in scores]
    for place, (forecast, scored) in enumerate(zip(rivals, scores, strict=True)):
        is_best, predictions = place == np.argmin(losses), None
        if is_best and late["download_id"].count():
            each_s = np.broadcast_to(forecast.later_s, (len(late), len(DECILES)))
            predictions = late.select(
                "download_id",
                "measure",
                model=pl.lit(forecast.model),
                uses_own_rtt=about["uses_own_rtt"],
                measured_s="value",
                **{name: pl.Series(each_s[:, at]) for name, at in _SHOWN.items()},
            )
        quantiles = {name: forecast.overall_s[at] for name, at in _SHOWN.items()}
        verdict = {"model": forecast.model, "is_best": bool(is_best)}
        yield about | quantiles | scored | verdict, predictions
