"""The config's `figures`: how wide they are, their font, and a matplotlib style."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, ValidatorFunctionWrapHandler, WrapValidator

from flowfit.base.errors import UsageError
from flowfit.base.files import within
from flowfit.base.sections import Section, Shareable

#: A column and the whole text of ACM's and IEEE's two-column papers.
WIDTHS_INCHES = {"one_column": 3.33, "two_columns": 7.0}
_MOST_FONTS_NAMED = 30


def _one_message(value: object, validate: ValidatorFunctionWrapHandler) -> object:
    try:
        return validate(value)
    except ValueError:
        raise ValueError("it should be one_column, two_columns, or inches from 2 to 20") from None


def _as_text(value: object) -> object:
    return str(value) if isinstance(value, Path) else value


Width = Literal["one_column", "two_columns"] | Annotated[float, Field(ge=2, le=20)]


class Look(Section):
    width: Annotated[Width, WrapValidator(_one_message), Shareable] = "two_columns"
    font: Annotated[str | None, Shareable] = None
    font_size_pt: float | None = Field(default=None, ge=4, le=16)
    #: The name of one of matplotlib's, or a file that ends in `.mplstyle`.
    style: Annotated[str | None, BeforeValidator(_as_text), Shareable] = None
    #: Where a figure says whether its data is from the field, the lab or a simulation.
    origin: Literal["figure", "caption"] = "figure"

    @property
    def width_inches(self) -> float:
        return WIDTHS_INCHES[self.width] if isinstance(self.width, str) else self.width

    @property
    def files(self) -> list[Path]:
        return [Path(self.style)] if self.style and self.style.endswith(".mplstyle") else []

    def anchored(self, folder: Path) -> Self:
        style = str(within(folder, self.files[0])) if self.files else self.style
        return self.model_copy(update={"style": style})

    def check(self) -> None:
        """Raises UsageError unless this machine has the style and the font."""
        if self.style:
            _check_style(self.style)
        if self.font:
            _check_font(self.font)


def _check_style(style: str) -> None:
    import matplotlib.style

    try:
        with matplotlib.style.context(style):
            return
    except (OSError, ValueError) as error:
        names = ", ".join(name for name in matplotlib.style.available if name[0] != "_")
        raise UsageError(
            f"the style {style} cannot be read; give a .mplstyle file in UTF-8, or one of {names}"
        ) from error


def _check_font(font: str) -> None:
    from matplotlib import font_manager

    try:
        font_manager.findfont(font_manager.FontProperties(family=[font]), fallback_to_default=False)
    except ValueError as error:
        names = sorted(font_manager.get_font_names())[:_MOST_FONTS_NAMED]
        raise UsageError(
            f"the font {font} is not installed; give serif, sans-serif, or one such as"
            f" {', '.join(names)}"
        ) from error
