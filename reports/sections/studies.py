"""Each paper's study: its claims with their verdicts, and its figures."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import groupby

from flowfit.base import units
from flowfit.reports import colours, study_figures
from flowfit.reports.content import (
    Block,
    Browsing,
    Column,
    Figure,
    Heading,
    Paragraph,
    Plot,
    Table,
    numbers,
)
from flowfit.reports.phrases import listed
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
        figures = list(_figures(source, study["study"]))
        yield from _claims(source, study, {figure.name for figure in figures})
        yield from figures


def _tally(claims: list[Row]) -> str:
    counts = Counter(claim["verdict"] for claim in claims)
    return listed(
        f"{counts[verdict]} {forms[counts[verdict] != 1]}"
        for verdict, forms in _VERDICTS.items()
        if counts[verdict]
    )


def _claims(source: Source, study: Row, drawn: set[str]) -> Iterator[Block]:
    if not (claims := source.rows("from claims where study = ? order by position", study["study"])):
        return
    origins = Counter(claim["origin"] for claim in claims if claim["origin"])
    usual = max(origins, key=origins.__getitem__, default="measured")
    figures = [f"{claim['study']}-{claim['figure_name']}" for claim in claims]
    yield Table(
        f"The claims of {study['paper']}: {_tally(claims)}. Each links to its figure.",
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
        Browsing(
            "claims",
            len(claims),
            len(claims),
            keys=[],
            anchors=[f"figure-{name}" * (name in drawn) for name in figures],
            verdicts=[claim["verdict"] for claim in claims],
        ),
    )


def _value(value: float | None) -> str:
    return "none" if value is None else units.rounded(value)


def _measured(claim: Row, usual_origin: str) -> str:
    low, high = _value(claim["ci_low"]), _value(claim["ci_high"])
    asides = [f"{low} to {high}"] if low != high else []
    if claim["origin"] not in (usual_origin, None):
        asides.append(claim["origin"])
    return "\n".join(filter(None, [_value(claim["measured_value"]), ", ".join(asides)]))


def _figures(source: Source, study: str) -> Iterator[Figure]:
    rows = source.rows("from study_panels where study = ? order by position, panel", study)
    every_point = source.frame(
        """select *, coalesce(series, origin) as label from study_points where study = ?
        order by figure, panel, position""",
        study,
    )
    places = colours.places(labels for _, labels in every_point.groupby("figure")["label"])
    for name, group in groupby(rows, key=lambda panel: panel["figure"]):
        panels, points = list(group), every_point[every_point["figure"] == name]
        if points["y"].notna().any():
            draw = partial(study_figures.draw, panels=panels, points=points, places=places)
            plot = Plot(draw, numbers=points.drop(columns="label"))
            yield Figure(f"{study}-{name}", panels[0]["caption"], plot)
