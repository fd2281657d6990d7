"""A flow's diagnosis, fits and remedies as text for the terminal."""

import textwrap
from collections.abc import Iterator

from flowfit.base import units
from flowfit.reports import words
from flowfit.reports.content import listed, sentence
from flowfit.reports.words import ALGORITHMS, LIMITS, MODELS, Row

WIDTH = 100


def of(flow: Row) -> str:
    """For a row of `flows` that has its rows of the other tables under their names."""
    lines = [
        textwrap.fill(line, WIDTH, subsequent_indent=" " * _hang(line)) for line in _lines(flow)
    ]
    return "\n".join(lines).replace("\N{NO-BREAK SPACE}", " ")


def _hang(line: str) -> int:
    """A wrapped line goes on under the text that follows its label."""
    return line.rfind("  ") + 2 if "  " in line else 0


def _speed(flow: Row) -> str:
    said, traits, unknown = units.size(flow["unique_bytes"]), [], []
    if flow["goodput_bps"] is None:
        unknown.append("goodput")
    else:
        said += f" in {units.duration(flow['transfer_time_s'])}: {units.rate(flow['goodput_bps'])}"
    if flow["rtt_min_s"] is None:
        unknown.append("RTT")
    else:
        traits.append(f"an RTT of {units.duration(flow['rtt_min_s'])}")
    if sender := ALGORITHMS.get(flow["congestion_control"]):
        traits.append(f"a {sender} sender")
    said += f", with {listed(traits)}." if traits else "."
    return f"{said} The capture does not show its {' or '.join(unknown)}." if unknown else said


def _lines(flow: Row) -> Iterator[str]:
    yield from (words.endpoints(flow), _speed(flow), "")
    limits = sorted(flow["limits"], key=lambda row: -row["share"])
    shares = [f"{LIMITS[r['limited_by']]} {r['share']:.0%}" for r in limits if r["share"] >= 0.01]
    known = flow["limited_by"] != "unknown"
    yield f"Limited by {LIMITS[flow['limited_by']]}." if known else "The limit is unknown."
    yield f"  {flow['limit_evidence']}"
    if len(shares) > 1:
        yield f"  Time under each limit: {', '.join(shares)}."
    if flow["remedies"]:
        yield from ("", "What would help")
    for remedy in flow["remedies"]:
        yield f"  {remedy['rank']}.  {sentence(remedy['change'])}: {words.outcome(remedy)}."
    if fitted := words.fitted(flow["fits"]):
        yield from ("", "Fitted, with 95% intervals")
    yield from (f"  {title:<13}  {text}" for title, text in fitted.items())
    if ranked := sorted((r for r in flow["predictions"] if r["rank"]), key=lambda r: r["rank"]):
        yield from ("", "Models, by their error on the half of the flow that they had not seen")
    for row in ranked:
        rate, error = units.rate(row["predicted_bps"]), units.percent(row["held_out_error"])
        yield f"  {MODELS[row['model']]:<19}  {rate}, error {error}"
