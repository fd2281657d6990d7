"""Fits the user's own models to the bulk flows, and tests them as flowfit's are tested.

A model's free parameters are shared by all flows. They are fitted by least squares on the logarithm
of the goodput. For the test they are fitted again on one half of each flow, so that the half which
is predicted has not been seen.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np
import polars as pl
from scipy import optimize, special

from flowfit.analysis import store
from flowfit.analysis.fitting import predictions
from flowfit.analysis.fitting.profile import NotApplicableError, Profile, attempt
from flowfit.analysis.measured import FLOW
from flowfit.analysis.own_model import OwnModel, failure
from flowfit.base.errors import UsageError

Row = dict[str, Any]
#: A flow, and its or one of its halves' `loss_rate`, `rtt_s` and `goodput_bps`.
Observation = tuple[Profile, Mapping[str, float]]

#: The residual of a trial value with which the model fails: a factor of 20,000.
_FAR = 10.0


def tables(
    models: Sequence[OwnModel], flows: pl.DataFrame, halves: pl.DataFrame
) -> dict[str, pl.DataFrame]:
    """Rows of `predictions`, with no ranks, and of `fits`. `flows` has the bulk flows."""
    pairs = (
        halves.sort(FLOW, "half")
        .group_by(FLOW)
        .agg(halves=pl.struct("rtt_s", "goodput_bps", loss_rate="loss_episode_rate"))
    )
    profiles = (
        flows.join(pairs, on=FLOW, how="left")
        .with_columns(rtt_s=pl.coalesce("rtt_median_s", "rtt_min_s"), mss_bytes="mss")
        .sort(FLOW)
        .to_dicts()
    )
    found = [_rows(model, profiles) for model in models]
    return {
        name: store.frame(name, (row for rows in found for row in rows[at]))
        for at, name in enumerate(("predictions", "fits"))
    }


def _rows(model: OwnModel, flows: list[Row]) -> tuple[list[Row], list[Row]]:
    def whole(flow: Profile) -> dict[str, float]:
        rate = (flow["loss_episodes"] or 0) / flow["sent_segments"]
        return {"loss_rate": rate, "rtt_s": flow["rtt_s"], "goodput_bps": flow["goodput_bps"]}

    def applies(flow: Profile, seen: Mapping[str, float]) -> bool:
        trial = attempt(lambda _: _goodput(model, model.parameters, flow, seen), flow)
        return bool(seen["goodput_bps"]) and not isinstance(trial, str)

    used = [flow for flow in flows if applies(flow, whole(flow))]
    values, half_widths = _fit(model, [(flow, whole(flow)) for flow in used])
    halved = [
        flow
        for flow in used
        if len(pair := flow["halves"] or []) == 2 and all(applies(flow, half) for half in pair)
    ]
    by_half = [_fit(model, [(flow, flow["halves"][at]) for flow in halved])[0] for at in (0, 1)]

    def error(flow: Profile) -> float:
        return fmean(
            abs(_goodput(model, fitted, flow, seen) / unseen["goodput_bps"] - 1)
            for fitted, seen, unseen in zip(
                by_half, flow["halves"], flow["halves"][::-1], strict=True
            )
        )

    errors = {flow[FLOW]: e for flow in halved if not isinstance(e := attempt(error, flow), str)}
    candidate = predictions.Candidate(
        lambda _: None,
        lambda flow, loss_rate, rtt_s: _goodput(
            model, values, flow, {"loss_rate": loss_rate, "rtt_s": rtt_s}
        ),
        follows_loss="loss_rate" in model.inputs,
    )
    rows = [
        predictions.row(flow | {"halves": None}, model.name, candidate)
        | {"held_out_error": errors.get(flow[FLOW])}
        for flow in flows
    ]
    return rows, list(_parameter_rows(model, values, half_widths, len(used)))


def _goodput(
    model: OwnModel, parameters: Mapping[str, float], flow: Profile, seen: Mapping[str, float]
) -> float:
    known = {name: seen.get(name, flow[name]) for name in model.inputs}
    if "loss_rate" in known:
        predictions.require_episodes(flow)
        if not known["loss_rate"]:
            raise NotApplicableError("no loss was seen")
    for name, is_needed in model.inputs.items():
        if is_needed and known[name] is None:
            raise NotApplicableError(f"the capture does not show its {name}")
    try:
        given = {name: value for name, value in known.items() if value is not None}
        with np.errstate(all="ignore"):
            result = model.function(**given, **parameters)
    except (ValueError, ArithmeticError):
        raise
    except Exception as error:
        file = getattr(getattr(model.function, "__code__", None), "co_filename", "")
        raise UsageError(
            f"{file}: the model `{model.name}` failed: {failure(error, file)}"
        ) from error
    if result is None:
        raise NotApplicableError("the model gives no value for it")
    value = np.asarray(result)
    if value.ndim or value.dtype.kind not in "iufc":
        raise UsageError(
            f"the model `{model.name}` returned a {type(result).__name__}; it should return a"
            " goodput in bits a second, or None"
        )
    if np.iscomplexobj(value) or not 0 < (goodput_bps := float(value)) < math.inf:
        raise ValueError(f"it gives {result}")
    return goodput_bps


def _fit(
    model: OwnModel, observations: list[Observation]
) -> tuple[dict[str, float], list[float | None]]:
    """The parameters, and the half-widths of their 95% intervals."""
    names, start = list(model.parameters), np.array([*model.parameters.values()])
    if not (names and observations):
        return model.parameters, [None] * len(names)

    def residuals(values: Any) -> list[float]:
        trial = dict(zip(names, values.tolist(), strict=True))
        results = (
            (attempt(lambda flow, seen=seen: _goodput(model, trial, flow, seen), flow), seen)  # type: ignore[misc]
            for flow, seen in observations
        )
        return [
            _FAR if isinstance(rate, str) else math.log(rate / seen["goodput_bps"])
            for rate, seen in results
        ]

    found: Any = optimize.least_squares(residuals, start, x_scale=np.where(start, abs(start), 1))
    values, freedom = (
        dict(zip(names, found.x.tolist(), strict=True)),
        len(observations) - len(names),
    )
    if freedom < 1 or np.linalg.matrix_rank(found.jac, rtol=1e-6) < len(names):
        return values, [None] * len(names)
    variances = np.linalg.inv(found.jac.T @ found.jac).diagonal() * 2 * found.cost / freedom
    return values, (special.stdtrit(freedom, 0.975) * np.sqrt(variances)).tolist()


def _parameter_rows(
    model: OwnModel, values: Mapping[str, float], half_widths: list[float | None], flows: int
) -> Iterator[Row]:
    if not flows:
        yield {"model": model.name, "reason": "it applies to no bulk flow"}
        return
    for (name, value), half in zip(values.items(), half_widths, strict=True):
        ends = {} if half is None else {"ci_low": value - half, "ci_high": value + half}
        yield {"model": model.name, "parameter": name, "estimate": value, "samples": flows} | ends
