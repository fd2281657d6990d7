"""What `flowfit explain` prints: the capture as a whole, and then single connections."""

import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from flowfit.base import units
from flowfit.reports import caveats, legs, words
from flowfit.reports.phrases import listed, sentence
from flowfit.reports.words import ALGORITHMS, CAUSES, MODELS, Row

WIDTH = 100
BAR_WIDTH = 20
#: A cause with less of the time is left out of a breakdown.
LEAST_SHARE = 0.01
#: Another cause with this much of the time gets its sentence too.
NOTABLE_SHARE = 0.2
#: A rate means nothing for so many segments or fewer, which leave at once.
ONE_FLIGHT = 10
MOST_FAILURES, MOST_REMEDIES, MOST_CONVERSATIONS = 3, 3, 3
_OUTCOMES = {
    "closed": "closed",
    "open": "still open",
    "reset": "reset",
    "stalled": "stalled",
    "refused": "refused",
    "unanswered": "never answered",
}
#: What each capture is called, by its path. One that is the only one has no name.
Labels = Mapping[str, str]


class Overview(NamedTuple):
    #: The number of connections with each outcome.
    outcomes: Mapping[str, int]
    unique_bytes: int
    #: The seconds of those that carried data, by cause.
    times_s: Mapping[str, float]
    #: Rows of `connections`: for each server and way of failing, the first, with their `count`.
    failures: Sequence[Row]
    #: Data that only its ACKs show.
    unseen_bytes: int
    #: The connections that were captured at several points.
    joined: int
    #: If the times are estimates: from how many connections, and the margin of their shares.
    sample: tuple[int, float] | None = None


def of_capture(overview: Overview, labels: Labels) -> str:
    return _wrapped(_capture(overview, labels))


def of_gaps(
    capture: Row, wire_bytes: Mapping[str, int], conversations: Sequence[Row], labels: Labels
) -> str:
    """What was not analysed and what is wrong with the capture, or else nothing."""
    name = labels[capture["capture"]]
    largest = caveats.notable(conversations, sum(wire_bytes.values()))[:MOST_CONVERSATIONS]
    lines = [
        *caveats.not_analysed(wire_bytes),
        *(f"  {caveats.conversation(row)}" for row in largest),
        *caveats.faults(capture),
    ]
    return _wrapped([f"In {name}:", *(f"  {line}" for line in lines)] if name and lines else lines)


def doubts(flow: Row, applies: Sequence[bool]) -> list[str]:
    """The sentences of those of `caveats.DOUBTS` that apply to a flow and matter for it."""
    is_small = flow["sent_segments"] <= ONE_FLIGHT
    return [
        f"{sentence(doubt.words)}."
        for doubt, holds in zip(caveats.DOUBTS, applies, strict=True)
        if holds and (doubt.is_of_any_size or not is_small)
    ]


def of_connection(connection: Row, route: legs.Route, labels: Labels, with_fits: bool) -> str:
    """For a row of `connections` with its `time_spent`, `tor_relay` and `flows`, the main one
    first. Each flow has its rows of the other tables under their names, and its `caveats`."""
    return _wrapped(_connection(connection, route, labels[connection["capture"]], with_fits))


def _wrapped(lines: Iterable[str]) -> str:
    def fill(line: str) -> str:
        # A wrapped line goes on under the text that follows its label.
        hang = " " * (line.rfind("  ") + 2 if "  " in line else 0)
        return textwrap.fill(line, WIDTH, subsequent_indent=hang, break_on_hyphens=False)

    return "\n".join(map(fill, lines)).replace("\N{NO-BREAK SPACE}", " ")


def _capture(overview: Overview, labels: Labels) -> Iterator[str]:
    total = sum(overview.outcomes.values())
    carried = units.size(overview.unique_bytes) if overview.unique_bytes else "no data"
    carried += " in the captured direction" * bool(overview.unseen_bytes)
    said = f"{units.count(total, 'TCP connection')} carried {carried}"
    counts = [
        f"{overview.outcomes[key]:,} {said}"
        for key, said in _OUTCOMES.items()
        if key in overview.outcomes
    ]
    yield f"{said}: {listed(counts)}." if total > 1 else f"{said}."
    if overview.joined:
        some = "Each" if overview.joined == total else f"{overview.joined:,} of them"
        was, count = ("were", "count") if 1 < overview.joined < total else ("was", "counts")
        yield f"{some if total > 1 else 'It'} {was} captured at several points, and {count} once."
    yield from (
        f"  {failure(row, labels[row['capture']])}" for row in overview.failures[:MOST_FAILURES]
    )
    if more := sum(row["count"] for row in overview.failures[MOST_FAILURES:]):
        yield f"  {more:,} more failed; `flowfit analyze` lists them in its table `connections`."
    if total > 1 and (whole_s := sum(overview.times_s.values())):
        yield from ("", f"Where their time went ({units.duration(whole_s)} in all)")
        yield from _breakdown(overview.times_s)
        if overview.sample:
            drawn, points = overview.sample[0], max(1, round(100 * overview.sample[1]))
            yield (
                f"  These are estimates from {drawn} of the connections, and each share may be off "
                f"by {units.count(points, 'percentage point')}. `flowfit analyze` diagnoses them "
                "all."
            )


def failure(row: Row, name: str) -> str:
    """A sentence on one of `Overview.failures`, whose capture is called `name`."""
    server, count = words.endpoint(row["server_ip"], row["server_port"]), row["count"]
    some, frame = (
        units.count(count, "connection"),
        f"{'from ' * (count > 1)}frame {row['first_frame']}" + f" in {name}" * bool(name),
    )
    if row["outcome"] == "refused":
        return (
            f"{server} refused {some} ({frame}): nothing listens there, or a firewall rejects the"
            " SYN."
        )
    if row["outcome"] == "unanswered":
        waited = f" within {units.duration(row['duration_s'])}" if row["duration_s"] else ""
        return f"{some} to {server} did not complete the handshake{waited} ({frame})."
    ending = "before a reset" if row["outcome"] == "reset" else "and did not recover"
    time = "up to " * (count > 1) + units.duration(row["stalled_s"])
    return f"{some} to {server} hung for {time} {ending} ({frame})."


def _breakdown(times_s: Mapping[str, float]) -> Iterator[str]:
    whole_s, width = sum(times_s.values()), max(map(len, CAUSES.values()))
    for cause, time_s in sorted(times_s.items(), key=lambda item: -item[1]):
        if (share := time_s / whole_s) >= LEAST_SHARE:
            bar = "█" * round(BAR_WIDTH * share)
            name, time = sentence(CAUSES[cause]), units.duration(time_s)
            yield f"  {name:<{width}}  {time:>8}  {share:>4.0%} {bar}"


def _connection(connection: Row, route: legs.Route, name: str, with_fits: bool) -> Iterator[str]:
    main, spent = (
        connection["flows"][0],
        sorted(connection["time_spent"], key=lambda r: -r["share"]),
    )
    client, server = words.ends(connection)
    yield f"Client {client}, server {server}" + f", in {name}" * bool(name and not route.legs)
    yield f"  {_summary(connection)}"
    yield from (*(f"  {words.relay(row)}" for row in connection["tor_relay"]), "")
    if spent:
        yield from _breakdown({row["cause"]: row["duration_s"] for row in spent})
    else:
        yield "  The capture shows too little of this connection to say where its time went."
    for row in sorted(spent, key=lambda row: not row["is_root_cause"]):
        if row["is_root_cause"]:
            yield from (
                "",
                f"  {words.root_cause(row, route.place(row))}",
                f"    {words.evidence(row, name)}",
            )
        elif row["share"] >= NOTABLE_SHARE and row["evidence"] and row["cause"] != "handshake":
            yield f"  Also {', '.join(filter(None, [CAUSES[row['cause']], route.place(row)]))}:"
            yield f"    {words.evidence(row, name)}"
    yield from _route(route)
    remedies: list[Row] = next(filter(None, (flow["remedies"] for flow in connection["flows"])), [])
    if remedies:
        yield from ("", "  What would help")
    for remedy in remedies[:MOST_REMEDIES]:
        yield f"  {remedy['rank']}.  {sentence(remedy['change'])}: {words.gain(remedy)}."
        if remedy["rank"] == 1 or remedy["speedup"] >= 1 / (1 - NOTABLE_SHARE):
            yield f"      {remedy['how']}"
    if main["caveats"]:
        yield from ("", "  Caveats", *(f"    {each}" for each in main["caveats"]))
    if with_fits:
        yield from _fits(main)


def _route(route: legs.Route) -> Iterator[str]:
    for leg in route.legs:
        yield from ("", f"  From {leg.start} to {leg.end}")
        yield f"    Data  {sentence(legs.summary(leg.out))}."
        if frames := leg.out["first_lost_frames"]:
            which = "losses are frames" if len(frames) > 1 else "loss is frame"
            yield f"          The first {which} {listed(map(str, frames))} in {leg.start}."
        if leg.back:
            yield f"    Back  {sentence(legs.summary(leg.back))}."
        yield from (f"    {said}" for said in legs.findings(leg))
    if said := " ".join(route.clocks()):
        yield from ("", f"  {said}")


def _summary(connection: Row) -> str:
    (main, *others), time_s = connection["flows"], connection["duration_s"]
    roles = {connection[f"{role}_flow_id"]: role for role in ("client", "server")}
    sizes = [
        f"{units.size(flow['unique_bytes'])} from the {roles[flow['flow_id']]}"
        for flow in connection["flows"]
    ]
    said = listed(sizes)
    if time_s and main["obstacle"] in (None, "too_large"):
        said += f" in {units.duration(time_s)}"
        if main["sent_segments"] > ONE_FLIGHT:
            said += f", which is {units.rate(8 * main['unique_bytes'] / time_s)}"
            # The rate is of the main direction alone.
            if any(f["unique_bytes"] >= LEAST_SHARE * main["unique_bytes"] for f in others):
                said += f" from the {roles[main['flow_id']]}"
    facts = [units.count(connection["exchanges"], "exchange")] * (connection["exchanges"] > 1)
    facts += [f"a minimum RTT of {units.duration(main['rtt_min_s'])}"] * bool(main["rtt_min_s"])
    if sender := ALGORITHMS.get(main["congestion_control"]):
        facts.append(f"a {sender} sender")
    said += f", with {listed(facts)}." if facts else "."
    if not main["rtt_min_s"]:
        said += " The capture does not show its RTT."
    if connection["handshake_retries"] is None:
        said += " The capture starts after its handshake."
    return f"{said} {words.ending(connection)}".strip()


def _fits(flow: Row) -> Iterator[str]:
    if fitted := words.fitted(flow["fits"]):
        yield from ("", "  Fitted parameters, with 95% intervals")
    yield from (f"    {title:<13}  {text}" for title, text in fitted.items())
    if ranked := sorted((r for r in flow["predictions"] if r["rank"]), key=lambda r: r["rank"]):
        yield from (
            "",
            "  Goodput by each model, and its error in predicting one half of the flow from the"
            " other",
        )
    width = max((len(MODELS[row["model"]]) for row in ranked), default=0)
    for row in ranked:
        rate, error = units.rate(row["predicted_bps"]), units.percent(row["held_out_error"])
        yield f"    {MODELS[row['model']]:<{width}}  {rate}, error {error}"
