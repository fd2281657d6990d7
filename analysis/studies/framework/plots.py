"""A study's figure as numbers and labels, which the report draws from the database."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from flowfit.analysis.studies.framework.claims import Origin
from flowfit.analysis.studies.framework.estimates import Estimate


@dataclass(frozen=True)
class Series:
    """Series with one label have one colour throughout a figure."""

    label: str | None
    origin: Origin
    x: Iterable[float | str]
    #: A value that is unknown (None or NaN) is left out.
    y: Iterable[float | Estimate | None]
    #: By default a model is a line, the paper's values are points, and the rest are joined points.
    mark: Literal["line", "points", "joined", "steps", "bars"] | None = None

    def rows(self) -> Iterator[dict[str, Any]]:
        mark = self.mark or {"model": "line", "paper": "points"}.get(self.origin, "joined")
        for x, y in zip(self.x, self.y, strict=True):
            if y is None or math.isnan((estimate := Estimate.of(y)).value):
                continue
            place = {"category": x} if isinstance(x, str) else {"x": float(x)}
            values = dict(zip(("y", "ci_low", "ci_high"), estimate, strict=True))
            yield {"series": self.label, "origin": self.origin, "mark": mark, **place, **values}


@dataclass(frozen=True)
class Panel:
    x_label: str
    y_label: str
    series: Sequence[Series]
    title: str | None = None
    x_is_log: bool = False
    y_is_log: bool = False


@dataclass(frozen=True)
class Plot:
    #: Lower-case words with hyphens, unique in the study.
    name: str
    caption: str
    panels: Sequence[Panel]
