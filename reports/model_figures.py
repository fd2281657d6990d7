"""The figures of the models' predictions, drawn with seaborn from rows of `model_errors`."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from flowfit.reports import colours, style, words
from flowfit.reports.colours import GREY, ORIGIN_COLOURS

#: With more points, they shrink.
_FEW_POINTS = 60
#: A band of loss or RTT is this wide, as a power of ten, and has a median with so many flows.
_BAND, _FEWEST_IN_BAND = 0.5, 3
_AGAINST = {"loss_percent": "Loss (%)", "rtt_min_ms": "Minimum RTT (ms)"}


def measured_against_predicted(figure: Figure, points: pd.DataFrame) -> None:
    """A panel for each model, of `measured` and `predicted` with its `ci_low` and `ci_high`."""
    import seaborn as sns

    values, models = points[["measured", "predicted"]], words.in_order(points["model"])
    unit = points["unit"].iloc[0]
    low, high = values.min().min(), values.max().max()
    panels = style.panels(
        figure, len(models), 1.6, 1.6 + 0.7 * (len(models) < 3), sharex=True, sharey=True
    )
    for axes, model in zip(panels, models, strict=True):
        own = points[points["model"] == model]
        axes.plot(*[(low / 9, high * 9)] * 2, color=GREY, linestyle="--", linewidth=0.8)
        ends = (own["measured"], own["ci_low"], own["ci_high"])
        axes.vlines(*ends, color=own["origin"].map(ORIGIN_COLOURS), alpha=0.4, linewidth=0.9)
        sns.scatterplot(
            own, x="measured", y="predicted", hue="origin", palette=ORIGIN_COLOURS,
            s=16 if len(own) < _FEW_POINTS else 5, linewidth=0, legend=False, zorder=3, ax=axes,
        )  # fmt: skip
        axes.set(
            xlabel=f"Measured ({unit})",
            ylabel=f"Predicted ({unit})",
            title=style.as_label(words.model(model), 20),
        )
    for axes in panels:
        style.log_axis(axes, "x", low, high)
        style.log_axis(axes, "y", low, high)
    style.label_edges(panels)
    origins = words.origins_among(points["origin"])
    if len(origins) > 1:
        _dots(figure, {f"{origin} data": ORIGIN_COLOURS[origin] for origin in origins})


def errors(figure: Figure, points: pd.DataFrame) -> None:
    """`ratio` against `loss_percent` and `rtt_min_ms`, for bulk flows and then for short ones."""
    import seaborn as sns

    palette = colours.of_models(points["model"])
    cases = [
        (title, column, own)
        for title, is_bulk in (("Bulk flows", True), ("Short transfers", False))
        for column in _AGAINST
        if len(own := points[(points["is_bulk"] == is_bulk) & (points[column] > 0)])
    ]
    panels = style.panels(figure, len(cases), 2.6, 1.9, sharey=True)
    for axes, (title, column, own) in zip(panels, cases, strict=True):
        axes.axhline(1, color=GREY, linestyle="--", linewidth=0.8)
        shared = {"y": "ratio", "hue": "model", "palette": palette, "legend": False, "ax": axes}
        size = 12 if own["flow"].nunique() < _FEW_POINTS else 4
        sns.scatterplot(own, x=column, s=size, alpha=0.55, linewidth=0, **shared)  # type: ignore[arg-type]
        bands = own.groupby(["model", np.floor(np.log10(own[column]) / _BAND)])[column]
        banded = own.assign(band=bands.transform("median"))[
            bands.transform("size") >= _FEWEST_IN_BAND
        ]
        if len(banded):
            sns.lineplot(banded, x="band", estimator="median", errorbar=None, **shared)  # type: ignore[arg-type]
        axes.set(xlabel=_AGAINST[column], ylabel="Predicted rate / measured", title=title)
    for axes, (_, column, own) in zip(panels, cases, strict=True):
        style.log_axis(axes, "x", own[column].min(), own[column].max(), 5)
        style.log_axis(axes, "y", min(1, points["ratio"].min()), max(1, points["ratio"].max()), 6)
    drawn = words.in_order(model for *_, own in cases for model in own["model"])
    _dots(figure, {style.as_label(words.model(model)): palette[model] for model in drawn})


def _dots(figure: Figure, named: Mapping[str, str]) -> None:
    entries: dict[str, Artist] = {
        name: Line2D([], [], color=colour, marker="o", markersize=4, linestyle="")
        for name, colour in named.items()
    }
    style.legend(figure, entries, handlelength=0.8)
