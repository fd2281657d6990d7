"""The first findings: what the data is, what limits it, what would help, and what to doubt."""

from collections.abc import Iterator

from flowfit.base import units
from flowfit.reports import words
from flowfit.reports.caveats import DOUBTS
from flowfit.reports.content import Finding, listed, sentence
from flowfit.reports.sections import inputs, other_traffic
from flowfit.reports.source import Row, Source
from flowfit.reports.words import ORIGINS

#: A limit that holds back less of the data than this is left to the section on flows.
LEAST_SHARE = 0.05
#: A smaller gain is a bound that says nothing.
LEAST_SPEEDUP = 1.02
#: A saving that is only an upper bound is divided by this, in choosing the best.
HOPE = 2
#: The remedies whose words have a connection's own figures or roles, for several connections.
_REMEDIES = {
    "raise_dupthresh": "raise the duplicate-ACK threshold",
    "enlarge_window": "enlarge the receive window",
    "enlarge_send_buffer": "enlarge the send buffer",
    "enlarge_application_window": "enlarge the application's window",
    "enlarge_queue": "enlarge the link's queue",
    "shorten_mix": "shorten the mix's delay",
    "halve_rtt": "halve the RTT",
    "double_link": "double the link's rate",
    "write_faster": "have the application send faster",
    "read_faster": "have the application read faster",
    "disable_nagle": "turn off Nagle's algorithm",
}
_FAILURES = {"unanswered": "did not complete the handshake", "refused": "refused", "hung": "hung"}


def findings(source: Source) -> Iterator[Finding]:
    present = {row["origin"] for row in source.rows(f"select distinct origin from {source.ranked}")}
    origins = [origin for origin in ORIGINS if origin in present]
    parts = [
        ("Data", "inputs", [*_traffic(source), *_failures(source), *inputs.origins(source)]),
        ("Not analysed", "inputs", list(other_traffic.findings(source))),
        ("Limits", "flows", [_limits(source, origin) for origin in origins]),
        ("Remedy", "flows", list(_remedy(source, origins))),
        ("Caveats", "inputs", [*inputs.faults(source), *_doubts(source)]),
    ]
    for topic, anchor, sentences in parts:
        if sentences:
            yield Finding(topic, " ".join(sentences), anchor)


def _traffic(source: Source) -> Iterator[str]:
    if not (captures := source.count("captures")):
        return
    totals = source.row(
        """select count(distinct connection_id) as n, sum(unique_bytes) as bytes from flows
        where is_primary"""
    )
    holds = f"{units.count(captures, 'capture')} {'holds' if captures == 1 else 'hold'}"
    if totals["n"]:
        carried = f"{units.size(totals['bytes'])} of data" if totals["bytes"] else "no data"
        carried += " in the captured direction" * bool(
            source.count("captures where unseen_bytes > 0")
        )
        yield f"{holds} {units.count(totals['n'], 'TCP connection')}, which carried {carried}."
    else:
        yield f"{holds} no TCP."
    if source.count("flows where not is_primary"):
        yield "A transfer that was captured at several places is counted once."


def _failures(source: Source) -> Iterator[str]:
    counts = source.row("""select count(*) filter (outcome = 'unanswered') as unanswered,
            count(*) filter (outcome = 'refused') as refused,
            count(*) filter (stalled_s > 0) as hung
        from connections
        where connection_id not in (select connection_id from flows where not is_primary)""")
    were = {"refused": "was " if counts["refused"] == 1 else "were "}
    if parts := [
        f"{count:,} {were.get(key, '')}{_FAILURES[key]}" for key, count in counts.items() if count
    ]:
        yield f"Of the connections, {listed(parts)}."


def _place(origin: str) -> str:
    return f"the {words.of_origin(origin, 'capture')}s"


def _limits(source: Source, origin: str) -> str:
    totals = source.rows(
        "from limit_totals where origin = ? order by unique_bytes desc, limited_by",
        origin,
    )
    place = _place(origin)
    known = [r for r in totals if r["limited_by"] != "unknown" and r["share"] >= LEAST_SHARE]
    if not known:
        return f"{sentence(place)} do not show what limits most of their TCP data."
    shares = [
        f"{row['share']:.0%} {'' if number else 'of the TCP data is limited '}by "
        f"{words.LIMITS[row['limited_by']]} ({units.count(row['flows'], 'flow')})"
        for number, row in enumerate(known)
    ]
    unknown = sum(row["share"] for row in totals if row["limited_by"] == "unknown")
    rest = f" For {unknown:.0%} the limit is unknown." if unknown >= LEAST_SHARE else ""
    return f"In {place}, {listed(shares)}.{rest}"


def _remedy(source: Source, origins: list[str]) -> Iterator[str]:
    """The change that saves most time, in the most real data that has any. An idle client is not
    known to be a fault."""
    for origin in origins:
        gains = f"""(
            select remedies.*, ranked.rank as flow, duration_s,
                duration_s * (1 - 1 / speedup) as saved_s
            from remedies join {source.ranked} using (flow_id)
                join connections using (connection_id)
            where origin = $1 and is_primary
                and remedy != 'ask_sooner' and speedup >= {LEAST_SPEEDUP}
            qualify row_number() over (partition by connection_id, remedy order by flow) = 1
        )"""
        # A gain that is only an upper bound counts for less than one that is predicted.
        totals = source.rows(
            f"""select remedy, bound is not distinct from 'at_most' as is_hope, count(*) as flows,
                sum(saved_s) as saved_s, sum(duration_s) as time_s,
                count(*) filter (bound = 'at_least') = count(*) as is_least
            from {gains} group by remedy, is_hope
            order by sum(saved_s) / if(is_hope, {HOPE}, 1) desc, remedy limit 1""",
            origin,
        )
        if totals:
            best = source.row(
                f"""from {gains} where remedy = $2 and (bound is not distinct from 'at_most') = $3
                order by saved_s desc, flow limit 1""",
                *(origin, totals[0]["remedy"], totals[0]["is_hope"]),
            )
            yield from _worth(totals[0], best, f" in {_place(origin)}" * (len(origins) > 1))
            return


def _worth(total: Row, best: Row, where: str) -> Iterator[str]:
    change = (
        best["change"] if total["flows"] == 1 else _REMEDIES.get(best["remedy"], best["change"])
    )
    takers = f"flow {best['flow']}" if total["flows"] == 1 else f"{total['flows']:,} flows"
    about = "up to" if total["is_hope"] else "at least" if total["is_least"] else "about"
    yield (
        f"The change worth most{where} is to {change}. It would save "
        f"{about} {units.duration(total['saved_s'])} of the "
        f"{units.duration(total['time_s'])} that {takers} took."
    )
    subject = "That flow" if total["flows"] == 1 else f"Flow {best['flow']} gains most: it"
    yield f"{subject} would be {words.gain(best)}."


def _doubts(source: Source) -> Iterator[str]:
    """How much of the data each doubt is about."""
    for doubt in DOUBTS:
        row = source.row(f"""select count(*) filter ({doubt.sql}) as flows,
                sum(unique_bytes) filter ({doubt.sql}) / sum(unique_bytes) as share
            from {source.ranked} where is_primary""")
        if (row["share"] or 0) >= 0.01:
            flows = units.count(row["flows"], "flow")
            yield f"For {row['share']:.0%} of the data ({flows}), {doubt.words}."
