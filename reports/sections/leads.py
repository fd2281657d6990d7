"""The first screen: the root causes that cost most time, whom they hit, and what to do."""

from collections.abc import Iterator

from flowfit.base import units
from flowfit.reports import words
from flowfit.reports.content import Lead
from flowfit.reports.phrases import sentence
from flowfit.reports.sections import flows, route
from flowfit.reports.source import Row, Source

#: The end that has most of a cause's connections.
_COMMONEST = """select role, place, count(*) as connections from (
        select unnest(['server', 'client']) as role,
            unnest([endpoint(server_ip, server_port), client_ip]) as place
        from time_lost join connections using (connection_id) where origin = ? and root_cause = ?
    ) group by all order by connections desc, role desc, place limit 1"""

#: The share of a cause's time for which the diagnosis is not certain.
_DOUBT = """select sum(duration_s) filter (confidence = 'uncertain') / sum(duration_s) as share
    from time_lost join time_spent using (connection_id)
    where origin = ? and root_cause = ? and cause = root_cause"""


def of(source: Source) -> Iterator[Lead]:
    ids = [cause["flow_id"] for cause in source.causes]
    worst = {flow["flow_id"]: flow for flow in flows.described(source, ids)}
    remedies = source.remedies(ids)
    for cause in source.causes:
        flow, is_alone = worst[cause["flow_id"]], cause["connections"] == 1
        data = f" in {words.captures_of(cause['origin'])}"
        doubt = source.row(_DOUBT, cause["origin"], cause["root_cause"])["share"] or 0
        title = (
            f"{sentence(words.CAUSES[cause['root_cause']])}"
            f" {'may have taken' if doubt > 0.5 else 'took'} {units.duration(cause['time_s'])},"
            f" {min(1, cause['share']):.0%} of the time" + data * (source.origins != ["field"])
        )
        advice = "".join(
            sentence(
                f"{'For that connection, ' * (not is_alone)}{remedy['change']}:"
                f" {words.gain(remedy)}."
            )
            for remedy in remedies.get(flow["flow_id"], [])[:1]
        )
        text = " ".join(filter(None, _whom(source, cause, flow)))
        yield Lead(title, text, advice, f"Evidence: flow {flow['rank']}", f"flow-{flow['rank']}")


def _whom(source: Source, cause: Row, flow: Row) -> Iterator[str]:
    spent = source.row(
        """from time_spent join connections using (connection_id)
        where connection_id = ? and cause = ?""",
        *(flow["connection_id"], cause["root_cause"]),
    )
    client, server = words.ends(spent)
    # With no handshake, which is which is a guess.
    has_roles = spent["handshake_retries"] is not None
    which = f"between {'the client ' * has_roles}{client} and {'the server ' * has_roles}{server}"
    which += f" in {source.name_of(flow['capture'])}" * (source.count("captures") > 1)
    if (count := cause["connections"]) == 1:
        yield f"It is the root cause of the connection {which}."
    else:
        end = source.row(_COMMONEST, cause["origin"], cause["root_cause"])
        some = "all" if end["connections"] == count else f"{end['connections']:,} of them"
        shared = f", {some} with {end['place']}" * (end["connections"] > max(1, count // 5))
        yield f"It is the root cause of {count:,} connections{shared}."
        yield f"The worst, with {units.duration(cause['root_cause_s'])}, is {which}."
    if place := route.of(source, flow).place(spent):
        yield f"The cause lies {place}."
    yield words.confidence(spent) * (spent["confidence"] == "uncertain")
