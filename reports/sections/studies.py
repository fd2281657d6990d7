"""Each paper's study: its claims with their verdicts, and its figures."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from flowfit.base import units
from flowfit.reports import study_figures, style
from flowfit.reports.content import (
    Block,
    Column,
    Figure,
    Heading,
    Paragraph,
    Table,
    listed,
    numbers,
)
from flowfit.reports.source import Row, Source

_JUDGED = {"measured": "", "model": "model "}
_VERDICTS = {
    "holds": ("holds", "hold"),
    "fails": ("fails", "fail"),
    "depends": ("depends on settings or chance", "depend on settings or chance"),
}


def findings(source: Source) -> Iterator[str]:
    if claims := source.rows("from claims"):
        papers = units.count(len({claim["paper"] for claim in claims}), "paper")
        yield f"Of {units.count(len(claims), 'claim')} in {papers}, {_tally(claims)}."


def blocks(source: Source) -> Iterator[Block]:
    if not (studies := source.rows("from studies order by study")):
        return
    yield Heading("The papers' claims")
    sizes = "the papers' own" if studies[0]["scale"] == "paper" else "cut down for a quick run"
    yield Paragraph(
        "Each study repeats one paper's evaluation. A claim holds if the value that is judged, "
        "with its 95% interval, is within the tolerance under every setting tried. It fails if it "
        "is outside under every setting, and otherwise it depends. The experiment's value is "
        "judged, unless the claim is about the paper's own formula. Where a paper claims only a "
        "direction, its value here is that of no effect. In the figures, models are "
        f"dashed, and bars and bands are 95% intervals. Sample sizes are {sizes}."
    )
    for study in studies:
        yield Heading(study["title"], level=2)
        yield from map(Paragraph, study["introduction"].split("\n\n"))
        yield from _claims(source, study)
        yield from _figures(source, study["study"])


def _tally(claims: list[Row]) -> str:
    counts = Counter(claim["verdict"] for claim in claims)
    return listed(
        f"{counts[verdict]} {forms[counts[verdict] != 1]}"
        for verdict, forms in _VERDICTS.items()
        if counts[verdict]
    )


def _claims(source: Source, study: Row) -> Iterator[Block]:
    if not (claims := source.rows("from claims where study = ? order by position", study["study"])):
        return
    origins = Counter(claim["origin"] for claim in claims if claim["origin"])
    usual = max(origins, key=origins.__getitem__, default="measured")
    yield Table(
        f"The claims of {study['paper']}: {_tally(claims)}.",
        [Column("Claim"), *numbers("Paper", "Model", usual.capitalize(), "Verdict")],
        [
            (
                f"{claim['claim']} ({claim['location']})\n{claim['quantity']}."
                + (f" With {claim['other_settings']}." if claim["other_settings"] else ""),
                f"{claim['paper_value']:,.6g}",
                _value(claim["model_value"]),
                _measured(claim, usual),
                f"{claim['verdict']}\n{_JUDGED[claim['judged']]}{claim['tolerance']}",
            )
            for claim in claims
        ],
    )


def _value(value: float | None) -> str:
    return "none" if value is None else units.rounded(value)


def _measured(claim: Row, usual_origin: str) -> str:
    low, high = _value(claim["ci_low"]), _value(claim["ci_high"])
    asides = [f"{low} to {high}"] if low != high else []
    if claim["origin"] not in (usual_origin, None):
        asides.append(claim["origin"])
    return "\n".join(filter(None, [_value(claim["measured_value"]), ", ".join(asides)]))


def _figures(source: Source, study: str) -> Iterator[Block]:
    rows = source.rows("from study_panels where study = ? order by position, panel", study)
    for figure_name, group in groupby(rows, key=lambda panel: panel["figure"]):
        panels, name = list(group), f"{study}-{figure_name}"
        points = source.frame(
            "from study_points where study = ? and figure = ? order by panel, position",
            study,
            figure_name,
        )
        if points["y"].notna().any():
            height = study_figures.height_inches(len(panels))
            with style.drawing(source.figures, name, height, points) as figure:
                study_figures.draw(figure, panels, points)
            yield Figure(name, panels[0]["caption"])
