"""Which columns of the sample sheet are compared, and how."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Annotated, Self

from pydantic import Field, model_validator

from flowfit.base.sections import ONE_OR_MORE, Section, Shareable

#: A column with more is a note or a name, and makes no groups.
MAX_VALUES = 50


class Comparison(Section):
    #: By default all that have up to `MAX_VALUES` values.
    columns: Annotated[list[str], ONE_OR_MORE, Shareable] = Field(default=[], max_length=8)
    #: Each column is also compared within each combination of the others' values.
    crossed: bool = False
    #: Captures with the same value in this column are a pair, such as one client before and after.
    paired_by: Annotated[str | None, Shareable] = None

    @model_validator(mode="after")
    def _names_each_column_once(self) -> Self:
        names = [name.casefold() for name in filter(None, [*self.columns, self.paired_by])]
        if len(set(names)) < len(names):
            raise ValueError("a column is named twice; one that pairs captures is not compared")
        if self.crossed and len(self.columns) < 2:
            raise ValueError("crossing takes two or more columns to compare")
        return self

    def of_sheet(self, samples: Sequence[Mapping[str, str]]) -> Self:
        """With the columns filled in and spelled as in the sheet, or a ValueError if they do not
        fit it. `samples` has that table's rows."""
        values: dict[str, dict[str, str]] = defaultdict(dict)
        for row in samples:
            values[row["label"]][row["capture"]] = row["value"]

        def title(name: str) -> str:
            found = (label for label in values if label.casefold() == name.strip().casefold())
            if not (label := name if name in values else next(found, "")):
                raise ValueError(f"it has no column `{name}`, only {', '.join(values)}")
            return label

        paired_by = self.paired_by and title(self.paired_by)
        few = [label for label, cells in values.items() if len({*cells.values()}) <= MAX_VALUES]
        columns = list(map(title, self.columns)) or [name for name in few if name != paired_by]
        if many := [name for name in columns if name not in few]:
            raise ValueError(f"its column `{many[0]}` has over {MAX_VALUES} values to compare")
        if paired_by and not any(_has_pair(values[name], values[paired_by]) for name in columns):
            raise ValueError(f"no value of `{paired_by}` is in two groups, so there are no pairs")
        return self.model_copy(update={"columns": columns, "paired_by": paired_by})


def _has_pair(groups: Mapping[str, str], pairs: Mapping[str, str]) -> bool:
    """Each has a column's value by capture."""
    met = {(pairs[capture], value) for capture, value in groups.items() if capture in pairs}
    return len({pair for pair, _ in met}) < len(met)
