"""Finds the captured connections that go to Tor relays, and corrects their diagnosis.

To TCP, tor is an application that has little to send. But what it has is set by Tor's own flow
control and by the relays and servers beyond, so advice to the application would be wrong.
"""

from duckdb import DuckDBPyConnection

#: The tables that are read or changed.
TABLES = ("connections", "flows", "time_spent", "remedies")
#: All that are `limited_by` the application. tor's flow control looks like requests and answers,
#: and its scheduler like a small send buffer.
_CAUSES = """('sender_rate', 'server_time', 'client_time', 'round_trips', 'nagle', 'send_buffer',
    'application_window')"""
_EVIDENCE = "One end is a Tor relay, and TCP waited for tor to have data."
_DOUBT = (
    "The circuits may have been idle, or held back by their flow control, another relay or the "
    "server. Encryption hides which."
)
_HOW = (
    "Try another circuit. To learn what holds it back, time downloads with OnionPerf and give its "
    "results to `flowfit explain`."
)
_READER = " If the reader is the relay, it is at its BandwidthRate or its circuits are full."

#: A private network's relays are at addresses that anyone's own machine has too.
_MATCH = """insert into tor_connections by name
with ends as (
    select connection_id, start_time_ns, origin, unnest([server_ip, client_ip]) as address,
        unnest([server_port, client_port]) as or_port, unnest([1, 2]) as preference
    from connections left join inputs on path = capture
), listed as (
    select consensus_id, fingerprint, nickname, valid_after, or_port,
        unnest([address, ipv6_address]) as address
    from relays where or_port in (select or_port from ends) and valid_after is not null
)
select connection_id, fingerprint, nickname, consensus_id,
    start_time_ns / 1e9 - epoch(listed.valid_after) as consensus_age_s
from ends join listed using (address, or_port) join consensuses using (consensus_id)
where declared_origin is distinct from 'lab' or (origin = 'lab' and abs(consensus_age_s) < 86400)
qualify row_number() over (
    partition by connection_id order by preference, abs(consensus_age_s), consensus_id, fingerprint
) = 1"""
_IS_TORS = "connection_id in (select connection_id from tor_connections)"
_ARE_ROOTS = "(select connection_id from time_spent where cause = 'tor_circuit' and is_root_cause)"
_CORRECTIONS = [
    f"""insert into time_spent by name
    select connection_id, 'tor_circuit' as cause, '{_EVIDENCE}' as evidence,
        'uncertain' as confidence, '{_DOUBT}' as doubt,
        own_s as duration_s, own_share as share,
        was_root or own_s > coalesce(root_s, 0) as is_root_cause
    from (
        select connection_id, sum(duration_s) filter (cause in {_CAUSES}) as own_s,
            sum(share) filter (cause in {_CAUSES}) as own_share,
            bool_or(is_root_cause and cause in {_CAUSES}) as was_root,
            max(duration_s) filter (is_root_cause) as root_s
        from time_spent where {_IS_TORS} group by all
    ) where own_s is not null order by connection_id""",
    f"delete from time_spent where {_IS_TORS} and cause in {_CAUSES}",
    f"""update time_spent set is_root_cause = false
    where cause != 'tor_circuit' and connection_id in {_ARE_ROOTS}""",
    f"""update flows set root_cause = 'tor_circuit', limited_by = 'application',
        limit_evidence = '{_EVIDENCE}'
    where {_IS_TORS} and root_cause is not null
        and (root_cause in {_CAUSES} or connection_id in {_ARE_ROOTS})""",
    f"""insert into remedies by name
    select flow_id, 0 as rank, 'new_circuit' as remedy,
        'if it was busy, use a faster circuit' as change,
        any_value(measured_bps) as measured_bps, any_value(measured_bps) as predicted_bps,
        'at_least' as bound, 1 as speedup, '{_HOW}' as how
    from remedies where flow_id // 2 * 2 in {_ARE_ROOTS} group by flow_id order by flow_id""",
    """delete from remedies
    where flow_id // 2 * 2 in (select connection_id from tor_connections) and (
        remedy in ('write_faster', 'answer_faster', 'ask_sooner', 'disable_nagle',
            'enlarge_send_buffer', 'enlarge_application_window')
        or remedy = 'halve_rtt' and flow_id in (select flow_id from remedies where rank = 0)
    )""",
    f"""update remedies
    set rank = place, how = how || if(remedies.remedy = 'read_faster', '{_READER}', '')
    from (
        select flow_id, rank, row_number() over (partition by flow_id order by rank) as place
        from remedies where flow_id // 2 * 2 in (select connection_id from tor_connections)
    ) ranked where ranked.flow_id = remedies.flow_id and ranked.rank = remedies.rank""",
]


def mark(database: DuckDBPyConnection) -> None:
    """Fills `tor_connections`, from `inputs`, `consensuses` and `relays` besides."""
    if database.sql("from relays limit 1").fetchall():
        ((found,),) = database.execute(_MATCH).fetchall()
        for statement in _CORRECTIONS if found else ():
            database.execute(statement)
