"""The report as one HTML file that needs nothing beside it."""

import base64
import json
from collections.abc import Callable
from pathlib import Path

import jinja2
import typst
from markupsafe import Markup

from flowfit.base import files

_TEMPLATES = Path(__file__).with_name("templates")
_EQUATION = """#set page(width: auto, height: auto, margin: 3pt, fill: none)
#set text(size: 12pt, fill: rgb("#1f2937"))
#math.equation(block: true, eval(sys.inputs.formula, mode: "math"))"""


def write(content: Path, figures: Path, path: Path) -> None:
    files.write_text(
        path, page(content.read_bytes(), lambda name: (figures / f"{name}.svg").read_bytes())
    )


def page(content: str | bytes, svg_of: Callable[[str], bytes]) -> str:
    """`content` is a `Document` as JSON, and `svg_of` gives a figure by its name."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template("report.html").render(
        json.loads(content),
        picture=lambda name: _embedded(svg_of(name)),
        equation=_equation,
        plotly=_plotly,
    )


def _embedded(svg: bytes) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"


def _equation(formula: str) -> str:
    compiler = typst.Compiler(sys_inputs={"formula": formula}, ignore_system_fonts=True)
    svg = compiler.compile(_EQUATION.encode(), format="svg")
    assert isinstance(svg, bytes), "one page gives one picture"
    return _embedded(svg)


def _plotly() -> Markup:
    """plotly.js, with its licence at its head, which `tools/build_backend.py` put there."""
    return Markup((_TEMPLATES / "plotly/plotly.min.js").read_text(encoding="utf-8"))
