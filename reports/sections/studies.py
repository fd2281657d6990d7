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

_JUDGED = {"measured": "", "model": "model: "}
_VERDICTS = {
    "holds": ("holds", "hold"),
    "fails": ("fails", "fail"),
    "depends": ("depends on settings or chance", "depend on settings or chance"),
    "untested": ("is untested", "are untested"),
}


def findings(source: Source) -> Iterator[str]:
    """A study that tries other papers' findings in a new setting is counted apart from them."""
    claims = source.rows(
        """select claims.*, if(claims.paper = studies.paper, null, title) as retried_in
        from claims join studies using (study) order by retried_in nulls first"""
    )
    for title, group in groupby(claims, key=lambda claim: claim["retried_in"]):
        some = list(group)
        count = units.count(len(some), "claim")
        if title:
            yield f"“{title}” tries the findings anew, in {count}."
        else:
            papers = units.count(len({claim["paper"] for claim in some}), "paper")
            yield f"The studies list {count} from {papers}."
        yield _tallies(some)


def blocks(source: Source) -> Iterator[Block]:
    if not (studies := source.rows("from studies order by study")):
        return
    yield Heading("The papers' claims")
    sizes = "the papers' own" if studies[0]["scale"] == "paper" else "cut down for a quick run"
    yield Paragraph(
        "Each study repeats one paper's evaluation. A claim holds if our value and its 95% "
        "interval are within the tolerance under every setting tried, and fails if they are "
        "outside it under every setting. Otherwise it depends on the settings or on chance. It is "
        "untested if the data at hand cannot test it. The experiment's value is judged, unless the "
        "claim is about the paper's own model. Arithmetic and theorems are counted apart, since no "
        "experiment could make them fail."
    )
    yield Paragraph(
        "One rule sets every tolerance. A number that the paper calculates must be right to its "
        "last digit. One that it measures must be met within 10%, and a share or correlation also "
        "within 0.05. “The same” means within 10%, “more” means any increase, and “much more” "
        "means twice as much. A verdict near such a limit says little, so read the values too. In "
        "the figures, models are dashed, the papers' values are hollow or dotted, and bars and "
        f"bands are 95% intervals. Sample sizes are {sizes}."
    )
    for study in studies:
        yield Heading(study["title"], level=2)
        yield from map(Paragraph, study["introduction"].split("\n\n"))
        figures = list(_figures(source, study["study"]))
        yield from _claims(source, study, {figure.name for figure in figures})
        yield from figures


def _tallies(claims: list[Row]) -> str:
    sentences = []
    for is_mathematical, kind in ((False, "empirical claim"), (True, "mathematical claim")):
        counts = Counter(c["verdict"] for c in claims if c["is_mathematical"] == is_mathematical)
        tally = [
            f"{counts[verdict]} {forms[counts[verdict] != 1]}"
            for verdict, forms in _VERDICTS.items()
            if counts[verdict]
        ]
        if tally:
            sentences.append(f"Of {units.count(counts.total(), kind)}, {listed(tally)}.")
    return " ".join(sentences)


def _claims(source: Source, study: Row, drawn: set[str]) -> Iterator[Block]:
    if not (claims := source.rows("from claims where study = ? order by position", study["study"])):
        return
    origins = Counter(claim["origin"] for claim in claims if claim["origin"])
    usual = max(origins, key=origins.__getitem__, default="measured")
    figures = [f"{claim['study']}-{claim['figure_name']}" for claim in claims]
    yield Table(
        f"The claims of {study['paper']}. {_tallies(claims)} Each links to its figure.",
        [Column("Claim"), *numbers("Paper", "Model", usual.capitalize(), "Verdict")],
        [_cells(claim, usual) for claim in claims],
        Browsing(
            "claims",
            len(claims),
            len(claims),
            keys=[],
            anchors=[f"figure-{name}" * (name in drawn) for name in figures],
            verdicts=[claim["verdict"] for claim in claims],
        ),
    )


def _cells(claim: Row, usual_origin: str) -> list[str]:
    notes = [f"{claim['quantity']}."]
    if claim["other_settings"]:
        notes.append(f"With {claim['other_settings']}.")
    if claim["is_mathematical"]:
        notes.append("This claim is mathematical.")
    if claim["missing_data"]:
        notes.append(f"A test needs {claim['missing_data']}.")
    origin = None if claim["origin"] == usual_origin else claim["origin"]
    return [
        f"{claim['claim']} ({claim['location']})\n{' '.join(notes)}",
        "" if claim["paper_value"] is None else f"{claim['paper_value']:,.6g}",
        _value(claim["model_value"], claim["model_ci_low"], claim["model_ci_high"]),
        _value(claim["measured_value"], claim["ci_low"], claim["ci_high"], origin),
        f"{claim['verdict']}\n{_JUDGED[claim['judged']]}{claim['tolerance']}",
    ]


def _value(
    value: float | None, low: float | None, high: float | None, note: str | None = None
) -> str:
    if value is None:
        return ""
    ends = units.rounded(low), units.rounded(high)
    aside = ", ".join(filter(None, [" to ".join(ends) if ends[0] != ends[1] else None, note]))
    return "\n".join(filter(None, [units.rounded(value), aside]))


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
