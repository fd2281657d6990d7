"""How the numbers were made: the methods, and the papers that the report cites."""

from collections.abc import Iterator

from flowfit.reports.content import Block, Equation, Heading, Paragraph, References
from flowfit.reports.phrases import listed
from flowfit.reports.sections import provenance
from flowfit.reports.source import Source

_MATHIS = (
    "Mathis, Semke, Mahdavi and Ott, “The Macroscopic Behavior of the TCP Congestion Avoidance "
    "Algorithm”"
)
_PFTK = (
    "Padhye, Firoiu, Towsley and Kurose, “Modeling TCP Throughput: A Simple Model and its "
    "Empirical Validation”"
)
_CUBIC = "RFC 9438, “CUBIC for Fast and Long-Distance Networks”"
_FU = "Fu et al., “TCP Performance in Flow-Based Mix Networks: Modeling and Analysis”"
_PRIES = "Pries, Yu, Graham and Fu, “On Performance Bottleneck of Anonymous Communication Networks”"
#: The models whose formulas are too long to give: what each is for, and its paper.
_OTHER_MODELS = {
    "cardwell": (
        "Cardwell's gives a transfer's time with its slow start",
        "Cardwell, Savage and Anderson, “Modeling TCP Latency”",
    ),
    "transfer_time": (
        "Mitzenmacher's follows a transfer round by round",
        "Mitzenmacher and Rajaraman, “Towards More Complete Models of TCP Latency and Throughput”",
    ),
    "shaping": (
        "Wei's is of a gateway that shapes the rate",
        "Wei, Tsao and Lin, “Assessing and Improving TCP Rate Shaping over Edge Gateways”",
    ),
    "mix": ("Fu's is of a mix that shuffles each window", _FU),
}


class _Citations:
    """Numbers the papers in the order in which they are cited."""

    def __init__(self) -> None:
        self.papers: dict[str, str] = {}

    def __call__(self, paper: str) -> str:
        title = paper.partition("“")[2].lower() or paper
        self.papers.setdefault(title, paper)
        return f"[{list(self.papers).index(title) + 1}]"


def blocks(source: Source) -> Iterator[Block]:
    cite = _Citations()
    if methods := [*_measuring(source), *_models(source, cite), *_tor(source, cite)]:
        yield from (Heading("Method"), *methods)
    if studies := source.rows("select distinct paper from claims order by paper"):
        cited = listed(sorted(cite(study["paper"]) for study in studies))
        yield from [] if methods else [Heading("Method")]
        yield Paragraph(f"The studies repeat the evaluations of {cited}.")
    yield from provenance.blocks(source, cite)
    if cite.papers:
        yield Heading("References")
        yield References([f"{paper}." for paper in cite.papers.values()])


def _measuring(source: Source) -> Iterator[Block]:
    if source.count(source.ranked):
        yield Paragraph(
            "The congestion window is not on the wire. It is estimated for each round trip from "
            "the data in flight, with the ACKs replayed as the sender met them, and is a lower "
            "bound where the sender did not fill it. RTTs are of the whole path. A packet counts "
            "as late only if it was overtaken before the capture point. Loss is counted in "
            "full-sized segments, so it can differ from the number of packets retransmitted."
        )
        yield Paragraph(
            "Each gap between a connection's data packets is put down to what ended it: the peer's "
            "data, an ACK, a window that opened, a timer or the program. Delays, losses and the "
            "spacing of packets then say which cause made the sender wait. The root cause is the "
            "one whose cure saves the most time. A remedy's gain is the time that goes away, or "
            "that of the same data at the next limit which the capture shows."
        )


def _models(source: Source, cite: _Citations) -> Iterator[Block]:
    used = {row["model"] for row in source.rows("select distinct model from model_errors")}
    if "mathis" in used:
        yield Paragraph(
            "With segments of M bits, a round trip of R seconds and p loss episodes a segment, "
            f"Mathis et al. {cite(_MATHIS)} give the goodput of a Reno sender as"
        )
        yield Equation("B = M / R sqrt(3 / (2 p))", "B is M over R times the root of 3 over 2 p")
        yield Paragraph(f"PFTK {cite(_PFTK)} adds a timeout of T seconds and a largest window W:")
        yield Equation(
            "B = M min(W / R, 1 / (R sqrt(2 p slash 3) + T min(1, 3 sqrt(3 p slash 8)) p "
            "(1 + 32 p^2)))",
            "B is M times the smaller of W over R, and the inverse of the time that a segment "
            "costs in congestion avoidance and in timeouts",
        )
    if "cubic" in used:
        yield Paragraph(f"CUBIC {cite(_CUBIC)} gets the larger of Reno's goodput and")
        yield Equation(
            "B = 1.054 M / R (R / p)^(3 slash 4)",
            "B is 1.054 M over R times R over p to the power of three quarters",
        )
    if others := [f"{use} {cite(paper)}" for m, (use, paper) in _OTHER_MODELS.items() if m in used]:
        yield Paragraph(
            f"Of the {'other ' * bool({'mathis', 'cubic'} & used)}models, {listed(others)}."
        )


def _tor(source: Source, cite: _Citations) -> Iterator[Block]:
    if source.count("path_bounds"):
        yield Paragraph(
            "For m relays picked uniformly from n, where the kth fastest has the bandwidth B(k), "
            f"Pries et al. {cite(_PRIES)} give the mean bandwidth of the slowest as"
        )
        yield Equation(
            "E = binom(n, m)^(-1) sum_(k = m)^n binom(k - 1, m - 1) B(k)",
            "E is the sum over k of k minus 1 choose m minus 1 times B of k, over n choose m",
        )
