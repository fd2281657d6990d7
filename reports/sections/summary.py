"""The findings under the leads: what failed, the data, its limits, and what to doubt."""

from collections.abc import Iterator

from flowfit.base import units
from flowfit.reports import words
from flowfit.reports.caveats import DOUBTS
from flowfit.reports.content import Finding
from flowfit.reports.phrases import listed, sentence
from flowfit.reports.sections import failures, inputs, other_traffic
from flowfit.reports.source import Row, Source
from flowfit.reports.words import ORIGINS

#: A limit that holds back less of the data than this is left to the figure of the limits.
LEAST_SHARE = 0.05
#: The sentence on the traffic that was chosen names so many hosts or ports.
MOST_NAMED = 5


def findings(source: Source) -> Iterator[Finding]:
    parts = [
        ("Failures", "flows", list(failures.findings(source))),
        ("Time", "flows", list(_time(source))),
        ("Data", "inputs", [*_traffic(source), *inputs.origins(source)]),
        ("Not analysed", "inputs", list(other_traffic.findings(source))),
        (
            "Limits",
            "population",
            [said for each in source.origins for said in _limits(source, each)],
        ),
        ("Caveats", "inputs", [*inputs.faults(source), *_doubts(source)]),
    ]
    for topic, anchor, sentences in parts:
        if sentences:
            yield Finding(topic, " ".join(sentences), anchor)


def _time(source: Source) -> Iterator[str]:
    """What the leads' shares are of, and what the leads leave out."""
    times = source.rows(
        """select origin, sum(duration_s) filter (cause != 'client_time') as lost_s,
            sum(duration_s) filter (cause = 'client_time') as idle_s,
            sum(duration_s) filter (cause = 'unknown') / lost_s as unexplained
        from (select connection_id, origin from time_lost) join time_spent using (connection_id)
        group by origin having lost_s > 0 order by list_position(?, origin)""",
        list(ORIGINS),
    )
    for row in times:
        where = f" in {words.captures_of(row['origin'])}" * (len(source.origins) > 1)
        is_idle = (row["idle_s"] or 0) >= LEAST_SHARE * row["lost_s"]
        idle = f", not counting {units.duration(row['idle_s'])} in which the client was idle"
        yield f"The connections{where} took {units.duration(row['lost_s'])} in all{idle * is_idle}."
        if (row["unexplained"] or 0) >= LEAST_SHARE:
            yield f"The packets do not show the cause of {row['unexplained']:.0%} of that time."


def _chosen(traffic: Row, is_anonymous: bool) -> str:
    """As in "with port 443, begun before second 10", or nothing."""

    def some(items: list[str]) -> str:
        more = [f"{len(items) - MOST_NAMED:,} more"] * (len(items) > MOST_NAMED)
        return listed([*items[:MOST_NAMED], *more], "or")

    def moment(text: str) -> str:
        return f"second {text}" if text.replace(".", "").isdigit() else text

    parts = {
        "with an end in": traffic["hosts"]
        and ("the chosen subnets" if is_anonymous else some(traffic["hosts"])),
        "with port": traffic["ports"] and some(traffic["ports"]),
        "open at or after": traffic["since"] and moment(traffic["since"]),
        "begun before": traffic["until"] and moment(traffic["until"]),
    }
    return ", ".join(f"{said} {value}" for said, value in parts.items() if value)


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
        chosen = _chosen(source.config["traffic"], source.config["anonymize"])
        some = f"{units.count(totals['n'], 'TCP connection')} {chosen}".strip()
        yield f"{holds} {some}, which carried {carried}."
        if chosen:
            yield (
                "Other connections are left out, but capture problems are counted over the whole"
                " capture."
            )
    else:
        yield f"{holds} no TCP."
    if source.count("flows where not is_primary"):
        yield "A transfer that was captured at several places is counted once."


def _limits(source: Source, origin: str) -> Iterator[str]:
    totals = source.rows(
        """from limit_totals where origin = ? and limited_by != 'unknown' and share >= ?
        order by unique_bytes desc, limited_by""",
        *(origin, LEAST_SHARE),
    )
    shares = [
        f"{row['share']:.0%} {'' if number else 'of the TCP data is limited '}by "
        f"{words.LIMITS[row['limited_by']]} ({units.count(row['flows'], 'flow')})"
        for number, row in enumerate(totals)
    ]
    if shares:
        yield f"In {words.captures_of(origin)}, {listed(shares)}."
    else:
        captures = sentence(words.captures_of(origin))
        yield f"{captures} do not show what limits most of their TCP data."


def _doubts(source: Source) -> Iterator[str]:
    """How much of the data each doubt is about."""
    for doubt in DOUBTS:
        row = source.row(f"""select count(*) filter ({doubt.sql}) as flows,
                sum(unique_bytes) filter ({doubt.sql}) / sum(unique_bytes) as share
            from {source.ranked} where is_primary""")
        if (row["share"] or 0) >= 0.01:
            flows = units.count(row["flows"], "flow")
            yield f"For {row['share']:.0%} of the data ({flows}), {doubt.words}."
