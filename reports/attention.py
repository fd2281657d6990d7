"""Which causes and flows deserve the reader's attention, as queries of the view `time_lost`.

The job that reads the flows' packets again runs these before the report does.
"""

from flowfit.reports.words import ORIGINS

MOST_CAUSES = 4
#: A root cause with less of its origin's lost time is left to the tables.
LEAST_SHARE = 0.03

#: Of flows that are alike, the one whose packets were read stands for the others.
ORDER = "unique_bytes desc, flow_id in (select flow_id from segments) desc, flow_id"

#: The root causes that cost most time, in the most real data first, each with its worst flow. An
#: idle client is not known to be a fault.
CAUSES = f"""
    select origin, root_cause, connections, time_s, time_s / all_s as share, flow_id, root_cause_s
    from (
        select *, count(*) over cause as connections, sum(root_cause_s) over cause as time_s,
            sum(lost_s) over (partition by origin) as all_s,
            row_number() over (cause order by root_cause_s desc, {ORDER}) as place
        from time_lost window cause as (partition by origin, root_cause)
    )
    where place = 1 and root_cause not in ('client_time', 'unknown')
        and time_s > 0 and share >= {LEAST_SHARE}
    order by list_position({list(ORIGINS)}, origin), time_s desc, root_cause limit {MOST_CAUSES}"""

#: Their flows, and as many of those that lost most time as its parameter says.
FLOW_IDS = f"""select flow_id from ({CAUSES})
    union (select flow_id from time_lost order by lost_s desc, {ORDER} limit ?)"""
