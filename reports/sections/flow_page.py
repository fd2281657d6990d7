"""The page of one flow: its diagnosis, its course over time, its fits and its events."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from flowfit.base import units
from flowfit.reports import charts, flow_charts, thinning, words
from flowfit.reports.caveats import DOUBTS
from flowfit.reports.content import (
    Block,
    Browsing,
    Column,
    Facts,
    Heading,
    Listing,
    Moment,
    Paragraph,
    Table,
    numbers,
)
from flowfit.reports.flow_charts import EVENT_NAMES, History
from flowfit.reports.phrases import listed, sentence
from flowfit.reports.sections import route, time_spent
from flowfit.reports.source import Row, Source

MOST_EVENTS, PRINTED_EVENTS = thinning.FIRST_EVENTS, 12


_VANTAGES = {
    "sender": "at the sender",
    "receiver": "at the receiver",
    "middle": "between the two ends",
}
_HIDDEN_BY = {
    "receiver_window": "the receiver's window was full",
    "application": "the application had no more data",
    "held_back": "pacing or the application held the sender back",
    "unobserved": "the capture does not show enough",
}


def blocks(source: Source, flow: Row) -> Iterator[Block]:
    history, name = History.read(source, flow), f"flow-{flow['rank']}"
    subject, way = f"flow {flow['rank']}", route.of(source, flow)
    chart = flow_charts.whole(history)
    title = f"Flow {flow['rank']}: {words.endpoints(flow)}"
    yield Heading(title, level=2, anchor=name, starts_page=history.has_rounds)
    yield _facts(source, flow)
    for row in source.rows("from tor_connections where connection_id = ?", flow["connection_id"]):
        yield Paragraph(words.relay(row))
    yield from time_spent.breakdown(source, history, way, subject, name if chart else "")
    if said := " ".join(_diagnosis(source, flow)):
        yield Paragraph(said)
    yield from _remedies(source, flow, subject)
    yield from route.blocks(source, flow, way, name, subject)
    yield from time_spent.waterfall(source, flow, name, subject)
    if chart:
        yield charts.figure(name, chart, _caption(source, history, chart))
    yield Paragraph(" ".join(_story(source, flow)))
    yield Listing(f"Wireshark filter: {flow['filter']}")
    if close_up := flow_charts.close_up(history):
        length = units.duration(close_up.span_s[1] - close_up.span_s[0])
        caption = f"Every packet of {subject} for {length}."
        yield charts.figure(f"{name}-close-up", close_up, caption)
    yield from _fits(source, flow, subject)
    yield from _predictions(source, flow, subject)
    yield from _short_transfer(source, flow, subject)
    yield from _events(history, subject, name if chart else "")


def _facts(source: Source, flow: Row) -> Facts:
    """Those that were measured."""
    has_hung = source.rows(
        "from connections where connection_id = ? and stalled_s > 0", flow["connection_id"]
    )
    facts = {
        "Limit": flow["limited_by"] in words.LIMITS and words.LIMIT_NAMES[flow["limited_by"]],
        "Goodput": flow["rate_bps"] and units.rate(flow["rate_bps"]),
        "Data": units.size(flow["unique_bytes"]),
        "Time": flow["transfer_time_s"]
        and units.duration(flow["transfer_time_s"]) + ", then hung" * bool(has_hung),
        "Minimum RTT": flow["rtt_min_s"] and units.duration(flow["rtt_min_s"]),
        "Loss": flow["loss_rate"] is not None and units.percent(flow["loss_rate"]),
        "Sender": words.ALGORITHMS.get(flow["congestion_control"]),
        "Origin": flow["origin"],
    }
    return Facts([(name, value) for name, value in facts.items() if value])


def _diagnosis(source: Source, flow: Row) -> Iterator[str]:
    """What is the flow's own, where that is not its connection's root cause."""
    shown = source.rows(
        "from time_spent where connection_id = ? and is_root_cause and evidence = ?",
        *(flow["connection_id"], flow["limit_evidence"]),
    )
    if not shown:
        limit = flow["limited_by"]
        yield (
            "The capture does not show what limits this flow."
            if limit == "unknown"
            else f"This flow is limited by {words.LIMITS[limit]}."
        )
        # An obstacle is among the doubts.
        yield "" if flow["obstacle"] else flow["limit_evidence"] or ""
    for doubt, applies in zip(DOUBTS, flow["doubts"], strict=True):
        if applies:
            yield f"{sentence(doubt.words)}."


def _remedies(source: Source, flow: Row, subject: str) -> Iterator[Block]:
    if remedies := source.remedies([flow["flow_id"]]).get(flow["flow_id"]):
        yield Table(
            f"What would make {subject}'s connection faster. The root cause's cure comes first.",
            [Column("Change, and how to make it", share=3), Column("What it would bring", share=2)],
            [(f"{sentence(row['change'])}\n{row['how']}", _brings(row)) for row in remedies],
        )


def _brings(remedy: Row) -> str:
    is_faster = (remedy["predicted_bps"] or 0) >= 1.02 * (remedy["measured_bps"] or math.inf)
    return sentence(words.gain(remedy)) + (
        f"\nA goodput of {words.goodput(remedy)}" if is_faster else ""
    )


def _caption(source: Source, history: History, chart: charts.Chart) -> str:
    flow, labels = history.flow, [panel.label for panel in chart.panels]
    said = [
        f"Flow {flow['rank']} over time, captured {_VANTAGES.get(flow['vantage'], '')}".strip()
        + f" in {source.name_of(flow['capture'])}."
    ]
    if "Goodput" not in labels:
        said.append("The capture shows too few round trips for cwnd, RTT and goodput.")
    elif flow["goodput_bps"]:
        said.append("The dashed line is its mean goodput.")
    if "Stream offset" not in labels:
        said.append("The packets are not drawn, since the capture could not be read again.")
    elif history.drawn_packets < 0.98 * flow["data_packets"]:
        events = (
            "events that would overlap are drawn as one"
            if history.are_events_thinned
            else "so is every event"
        )
        said.append(
            f"{history.drawn_packets:,} of its {flow['data_packets']:,} data packets are drawn, "
            f"and {events}."
        )
    return " ".join(said)


def _story(source: Source, flow: Row) -> Iterator[str]:
    episodes = (
        ("fast recovery", "fast recoveries", "fast_retransmit_episodes"),
        ("timeout", "", "timeout_episodes"),
    )
    recoveries = [
        units.count(flow[column], one, many) for one, many, column in episodes if flow[column]
    ]
    sent = units.count(flow["sent_segments"], "segment")
    count = flow["lost_segments"]
    lost = "" if count is None else f" and lost {count:,}" if count else " and lost none"
    yield (
        f"Flow {flow['rank']} sent {sent}{lost}"
        + (f", and went through {listed(recoveries)}." if recoveries else ".")
    )
    if repairs := list(_repairs(flow)):
        yield f"{listed(repairs)}."
        if flow["mss"] and flow["payload_bytes"] > flow["mss"] * flow["data_packets"]:
            yield "Because of offload, one captured packet can hold several segments."
    if threshold := flow["dupthresh_needed"]:
        yield (
            f"A duplicate-ACK threshold of {threshold} would have avoided the spurious fast"
            " retransmits."
        )
    if flow["zero_window_s"]:
        yield f"The receiver's window was closed for {units.duration(flow['zero_window_s'])}."
    hidden = source.rows(
        """select lower_bound_reason as reason,
            sum(end_time_ns - start_time_ns) as time, time / sum(time) over () as share
        from rounds where flow_id = ? group by 1
        qualify reason is not null and time > 0 and share >= 0.1 order by share desc""",
        flow["flow_id"],
    )
    if causes := [f"{_HIDDEN_BY[row['reason']]} ({row['share']:.0%})" for row in hidden]:
        yield (
            "The estimate of cwnd is only a lower bound for the share of the sending time in which"
            f" {listed(causes)}."
        )
    yield f"Its flow_id is {flow['flow_id']}."


def _repairs(flow: Row) -> Iterator[str]:
    def were(number: int) -> str:
        return f"{units.count(number, 'packet')} {'was' if number == 1 else 'were'}"

    if resent := flow["retransmitted_segments"]:
        spurious = flow["spurious_retransmissions"]
        yield f"{were(resent)} retransmitted" + (f" ({spurious:,} spuriously)" if spurious else "")
    if flow["reordered_segments"]:
        yield f"{were(flow['reordered_segments'])} reordered"


def _fits(source: Source, flow: Row, subject: str) -> Iterator[Block]:
    fits = source.rows("from fits where flow_id = ?", flow["flow_id"])
    if fitted := words.fitted(fits):
        yield Table(
            f"The parameters fitted to {subject}, with 95% intervals.",
            [Column("Model", share=0), Column("Parameters")],
            [*fitted.items()],
        )


def _predictions(source: Source, flow: Row, subject: str) -> Iterator[Block]:
    rows = source.rows(
        """from predictions where flow_id = ? and reason is null and transfer_segments is null
        order by rank, model""",
        flow["flow_id"],
    )
    if rows:
        reached = f", which reached {units.rate(flow['goodput_bps'])}" * bool(flow["goodput_bps"])
        yield Table(
            f"The models that apply to {subject}{reached}. The error is that of predicting each"
            " half of the flow from the other half's loss and RTT.",
            [Column("Model"), *numbers("Predicted, with its 95% interval", "Error")],
            [
                (
                    words.model(row["model"]),
                    words.predicted_rate(row),
                    words.cell(row["held_out_error"], units.percent),
                )
                for row in rows
            ],
        )


def _short_transfer(source: Source, flow: Row, subject: str) -> Iterator[Block]:
    if rows := source.rows(
        """from predictions where flow_id = ? and transfer_segments > first_flight_segments
        order by model""",
        flow["flow_id"],
    ):
        times = (
            f"{words.model(r['model'])}'s gives {units.duration(r['predicted_s'])}" for r in rows
        )
        yield Paragraph(
            f"The most that {subject} sent without a pause was"
            f" {units.count(rows[0]['transfer_segments'], 'segment')}, which took"
            f" {units.duration(rows[0]['measured_s'])}. Among the models of short transfers,"
            f" {listed(times)}."
        )


def _event_name(event: Mapping[Any, Any]) -> str:
    return EVENT_NAMES.get(event["kind"], str(event["kind"]))


def _events(history: History, subject: str, chart: str) -> Iterator[Block]:
    if not len(events := history.events.sort_values(["frame", "kind"])):
        return
    # The first of each kind, then the second of each, so that no rare kind is crowded out.
    turn = events.groupby("kind").cumcount()
    order = turn.sort_values(kind="stable").index
    chosen = events[events.index.isin(order[:MOST_EVENTS])]
    printed = [at for at, index in enumerate(chosen.index) if index in order[:PRINTED_EVENTS]]
    rows = chosen.astype(object).where(chosen.notna(), None).to_dict("records")
    counts = history.event_counts
    tally = ", ".join(f"{EVENT_NAMES.get(kind, kind)} {n:,}" for kind, n in counts.items())
    yield Table(
        f"The first events of each kind in {subject}, by Wireshark's frame number. "
        f"In all: {tally}.",
        [*numbers("Frame", "Time (s)"), Column("Event", share=0), Column("Evidence")],
        [
            (
                str(row["frame"]),
                f"{row['time_s']:.4f}",
                _event_name(row),
                row["evidence"] or "",
            )
            for row in rows
        ],
        Browsing(
            "events",
            sum(counts.values()),
            printed,
            keys=[(row["frame"], row["time_s"], None, None) for row in rows],
            chart=chart,
            moments=[
                Moment(row["frame"], row["time_s"], history.reach_s, _event_name(row))
                for row in rows
            ],
        ),
    )
