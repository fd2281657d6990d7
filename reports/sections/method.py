"""How the numbers were made: the methods, and the papers that the report cites."""

from collections.abc import Iterator, Sequence

from flowfit.reports.content import Block, Equation, Heading, Paragraph, References
from flowfit.reports.phrases import listed
from flowfit.reports.references import PAPERS, Citations
from flowfit.reports.sections import provenance
from flowfit.reports.source import Source

#: The models whose formulas are too long to give: what each is for, and its paper.
_OTHER_MODELS = {
    "cardwell": ("Cardwell's gives a transfer's time, including its slow start", "Cardwell"),
    "transfer_time": ("Mitzenmacher's follows a transfer round trip by round trip", "Mitzenmacher"),
    "shaping": ("Wei's describes a gateway that shapes the rate", "Wei"),
    "mix": ("Fu's describes a mix, which is a relay that reorders packets on purpose", "Fu et al."),
}


def blocks(source: Source, earlier: Sequence[Block]) -> Iterator[Block]:
    """The references also have each paper that the `earlier` blocks name."""
    cite = Citations()
    methods = [*_measuring(source), *_models(source, cite), *_tor(source, cite)]
    if studies := source.rows("select distinct paper from claims order by paper"):
        cited = listed([cite(study["paper"]) for study in studies])
        methods.append(Paragraph(f"The studies repeat the evaluations of {cited}."))
    if others := [f"{name} {cite(PAPERS[name])}" for name in cite.missing_from(earlier)]:
        methods.append(Paragraph(f"The text also refers to {listed(others)}."))
    if methods:
        yield from (Heading("Method"), *methods)
    yield from provenance.blocks(source, cite)
    if cite.papers:
        yield Heading("References")
        yield References([f"{paper}." for paper in cite.papers.values()])


def _measuring(source: Source) -> Iterator[Block]:
    if source.count(source.ranked):
        yield Paragraph(
            "Packets do not carry the congestion window (cwnd). It is estimated for each round "
            "trip from the data in flight, by replaying the ACKs in the order in which they "
            "reached "
            "the sender. Where the sender did not fill its window, the estimate is a lower bound. "
            "RTTs are those of the whole path. Reordering shows only if it happened before the "
            "capture point. Loss is counted in full-sized segments, so it can differ from the "
            "number of packets retransmitted."
        )
        yield Paragraph(
            "Each gap between a connection's data packets is attributed to the event that ended "
            "it: data from the peer, an ACK, a window that opened, a timer, or a write by the "
            "program. Delays, losses and the spacing of packets then show why the sender had to "
            "wait. The root cause is the one whose removal would save the most time. A remedy's "
            "speedup comes from the waiting that it removes, or from sending the same data at the "
            "next limit that the capture shows."
        )


def _models(source: Source, cite: Citations) -> Iterator[Block]:
    used = {row["model"] for row in source.rows("select distinct model from model_errors")}
    if "mathis" in used:
        yield Paragraph(
            "With segments of M bits, a round trip of R seconds and p loss episodes per segment, "
            f"Mathis et al. {cite(PAPERS['Mathis'])} give the goodput of a Reno sender as"
        )
        yield Equation("B = M / R sqrt(3 / (2 p))", "B is M over R times the root of 3 over 2 p")
        yield Paragraph(
            f"Padhye et al.'s model, PFTK {cite(PAPERS['PFTK'])}, adds a timeout of T seconds and "
            "a "
            "largest window W:"
        )
        yield Equation(
            "B = M min(W / R, 1 / (R sqrt(2 p slash 3) + T min(1, 3 sqrt(3 p slash 8)) p "
            "(1 + 32 p^2)))",
            "B is M times the smaller of W over R, and the inverse of the time that a segment "
            "costs in congestion avoidance and in timeouts",
        )
    if "cubic" in used:
        yield Paragraph(f"CUBIC {cite(PAPERS['RFC 9438'])} gets the larger of Reno's goodput and")
        yield Equation(
            "B = 1.054 M / R (R / p)^(3 slash 4)",
            "B is 1.054 M over R times R over p to the power of three quarters",
        )
    others = [f"{use} {cite(PAPERS[by])}" for m, (use, by) in _OTHER_MODELS.items() if m in used]
    if others:
        yield Paragraph(
            f"Of the {'other ' * bool({'mathis', 'cubic'} & used)}models, {listed(others)}."
        )


def _tor(source: Source, cite: Citations) -> Iterator[Block]:
    if source.count("path_bounds"):
        yield Paragraph(
            "For m relays picked uniformly from n, where the kth fastest has the bandwidth B(k), "
            f"Pries et al. {cite(PAPERS['Pries'])} give the mean bandwidth of the slowest as"
        )
        yield Equation(
            "E = binom(n, m)^(-1) sum_(k = m)^n binom(k - 1, m - 1) B(k)",
            "E is the sum over k of k minus 1 choose m minus 1 times B of k, over n choose m",
        )
