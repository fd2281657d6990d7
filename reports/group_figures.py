"""The figures of the sample sheet's groups, drawn with seaborn from their flows."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from flowfit.reports import colours, style
from flowfit.reports.colours import GREY, INK, PALE

#: More flows in a box would hide it.
_MOST_DOTS = 100
#: An axis is logarithmic if its values span more than this factor.
_WIDE = 50
_BOX = {"linewidth": 11, "alpha": 0.35, "solid_capstyle": "butt"}


def boxes(
    figure: Figure,
    flows: pd.DataFrame,
    medians: pd.DataFrame,
    names: Sequence[Sequence[str]],
    labels: Mapping[str, str],
) -> None:
    """A panel for each metric of `labels`, with a box for each of the `names`, which are lines.

    Both frames have a `row`, which is a place in those. `flows` has a `value` and a column for each
    metric, and `medians` has a `metric` with its `ci_low` and `ci_high`.
    """
    import seaborn as sns

    palette = colours.in_turn(flows.sort_values("row")["value"].unique())
    # The names take room from the panels.
    is_tight = style.room_inches(figure) < 5 or max(map(len, chain(*names))) > 12
    least_inches = 2.3 if is_tight else 1.7
    panels = style.panels(figure, len(labels), least_inches, 0.65 + 0.33 * len(names), sharey=True)
    has_dots = flows["row"].value_counts().max() <= _MOST_DOTS
    for axes, (metric, label) in zip(panels, labels.items(), strict=True):
        shared: dict[str, Any] = {"x": metric, "y": "row", "hue": "value", "palette": palette}
        shared |= {
            "orient": "y",
            "order": range(len(names)),
            "dodge": False,
            "legend": False,
            "ax": axes,
        }
        spread = {"estimator": "median", "linestyle": "none", "marker": "none"}
        for share, line in ((80, {"linewidth": 0.8}), (50, _BOX)):
            sns.pointplot(flows, errorbar=("pi", share), err_kws=line, **spread, **shared)  # type: ignore[arg-type]
        middles = flows.groupby("row")[metric].median()
        axes.plot(
            middles, middles.index, "|", color=INK, markersize=11, markeredgewidth=1.4, zorder=4
        )
        if has_dots:
            sns.stripplot(flows, jitter=False, size=3.2, alpha=0.8, **shared)
        own = medians[medians["metric"] == metric]
        axes.hlines(own["row"] + 0.36, own["ci_low"], own["ci_high"], INK, linewidth=1)
        axes.set(xlabel=label, ylabel="")
        _scale(axes, "x", flows[metric], axes.dataLim.xmax)
    longest = min(30, round(6 * style.room_inches(figure)))
    texts = ["\n".join(style.as_label(line, longest) for line in lines) for lines in names]
    panels[0].set_yticks(range(len(names)), texts)
    panels[0].set_ylim(len(names) - 0.45, -0.5)
    entries = {
        "a flow": Line2D([], [], color=GREY, marker="o", markersize=3, linestyle=""),
        "quartiles": Patch(color=PALE),
        "10% to 90%": Line2D([], [], color=GREY, linewidth=0.8),
        "median": Line2D([], [], color=INK, marker="|", markeredgewidth=1.4, linestyle=""),
        "its 95% interval": Line2D([], [], color=INK),
    }
    drawn = [has_dots, True, True, True, medians["ci_low"].notna().any()]
    style.legend(
        figure, {k: v for (k, v), is_in in zip(entries.items(), drawn, strict=True) if is_in}
    )


def pairs(
    figure: Figure, medians: pd.DataFrame, values: Sequence[str], labels: Mapping[str, str]
) -> None:
    """A line for each `pair` through its medians under each `value`."""
    import seaborn as sns

    placed = medians.assign(x=medians["value"].map(values.index))
    panels = style.panels(figure, len(labels), max(1.65, 0.6 * len(values)), 1.9)
    for axes, (metric, label) in zip(panels, labels.items(), strict=True):
        sns.lineplot(
            placed, x="x", y=metric, units="pair", estimator=None, color=GREY, alpha=0.6,
            linewidth=0.7, ax=axes,
        )  # fmt: skip
        sns.scatterplot(
            placed, x="x", y=metric, hue="value", palette=colours.in_turn(values), s=16,
            linewidth=0, zorder=3, legend=False, ax=axes,
        )  # fmt: skip
        axes.set_xticks(range(len(values)), [style.as_label(value, 10) for value in values])
        axes.set(xlabel="", ylabel=label, xlim=(-0.4, len(values) - 0.6))
        axes.grid(visible=False, axis="x")
        _scale(axes, "y", placed[metric], placed[metric].max())


def _scale(axes: Axes, which: str, values: "pd.Series[float]", top: float) -> None:
    if values.min() > 0 and values.max() > _WIDE * values.min():
        style.log_axis(axes, which, values.min(), values.max())
        return
    top = top if top > 0 else 1
    axes.set(**{f"{which}lim": (-0.04 * top, 1.08 * top)})
    axis = axes.xaxis if which == "x" else axes.yaxis
    axis.set_major_locator(MaxNLocator(3 if which == "x" else 5, steps=[1, 2, 5]))
