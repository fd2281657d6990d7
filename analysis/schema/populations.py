"""The views of the traffic as a whole. Each counts a transfer once, and keeps origins apart."""

from flowfit.analysis.schema.columns import ORIGIN, View

_METRICS = (
    *("rtt_min_s", "rtt_median_s", "goodput_bps", "loss_rate", "reorder_ratio"),
    *("cwnd_segments", "response_time_s"),
)
_DIMENSIONS = ("server", "port", "client_subnet", "server_subnet", "capture", "period")
#: The periods into which time is cut, and their seconds. It takes the first that gives few enough.
_PERIODS = {
    **{f"{n} seconds": n for n in (1, 5, 15, 60, 300, 900, 3600, 3 * 3600, 6 * 3600)},
    **{f"{n} days": n * 86_400 for n in (1, 7)},
    **{f"{n} months": n * 2_630_000 for n in (1, 3, 12)},
}
_MOST_PERIODS = 24

_IF_IT_HAS_A_RATE = "case when has_rate(unique_bytes, mss) then {} end"
_CARRYING = """flows join inputs on inputs.path = flows.capture
    where unique_bytes > 0 and is_primary"""
_IS_LARGER = (
    "row_number() over (partition by connection_id order by unique_bytes desc, flow_id) = 1"
)
_SPAN_S = "(max(start_time_ns) over by_origin - min(start_time_ns) over by_origin) / 1e9"
_PERIOD = "case {} else interval '5 years' end".format(
    " ".join(
        f"when span_s < {_MOST_PERIODS * seconds} then interval '{period}'"
        for period, seconds in _PERIODS.items()
    )
)
_BY_DIMENSION = " union all ".join(
    f"select '{name}' as dimension, {name}::varchar as value, * from population"
    for name in _DIMENSIONS
)
_BY_METRIC = " union all ".join(
    f"select origin, '{name}' as metric, {name} as value, unique_bytes from population"
    for name in _METRICS
)
_ORIGIN = ("origin", "origin", ORIGIN[2])
_DIMENSION = (
    "dimension",
    "dimension",
    f"A column of `population`: {', '.join(f'`{name}`' for name in _DIMENSIONS)}.",
)
_VALUE = ("value", "value", "The flows' value in it, as text.")


def _plain(**comments: str) -> list[tuple[str, str, str]]:
    return [(name, name, comment) for name, comment in comments.items()]


VIEWS = [
    View(
        "time_lost",
        "One row for each connection that carried data, with the time that it spent waiting.",
        f"""(
            select flow_id, connection_id, unique_bytes, root_cause, {ORIGIN[1]} as origin
            from {_CARRYING} qualify {_IS_LARGER}
        ) flows left join time_spent using (connection_id)
        group by connection_id, flow_id, unique_bytes, root_cause, origin""",
        [
            ("connection_id", "connection_id", "The connection."),
            ("flow_id", "flow_id", "Its direction that carried more."),
            *("flows.unique_bytes", "flows.root_cause"),
            (
                "root_cause_s",
                "coalesce(sum(duration_s) filter (cause = root_cause), 0)",
                "The time that the root cause took.",
            ),
            (
                "lost_s",
                "coalesce(sum(duration_s order by cause) filter (cause != 'client_time'), 0)",
                "The time that all causes took, except an idle client, which may be normal.",
            ),
            _ORIGIN,
        ],
    ),
    View(
        "population",
        "One row for each flow that carried data, with the metrics that it is long enough to have.",
        f"""(
            select flows.*, origin, client_ip, server_ip, server_port, server_flow_id,
                start_time_ns, duration_s, {_SPAN_S} as span_s, {_IS_LARGER} as is_larger
            from (select flows.*, {ORIGIN[1]} as origin from {_CARRYING}) flows
                join connections using (connection_id)
            window by_origin as (partition by origin, obstacle is distinct from 'no_timestamps')
        ) flows left join (
            select flow_id, median(cwnd_segments) as cwnd_segments from rounds
            where not cwnd_is_lower_bound and not cwnd_is_interpolated group by flow_id
        ) windows using (flow_id) left join (
            select connection_id, median(server_time_s + network_time_s) as response_time_s
            from exchanges where request_bytes > 0 and response_bytes > 0 group by connection_id
        ) answers using (connection_id)""",
        [
            *("flows.flow_id", "flows.connection_id", _ORIGIN, "flows.capture"),
            (
                "server",
                "server_ip",
                "Its connection's `server_ip`, a guess if it has no handshake.",
            ),
            ("port", "server_port", "The server's port."),
            ("client_subnet", "subnet_of(client_ip)", "The client's /24, or in IPv6 its /48."),
            ("server_subnet", "subnet_of(server_ip)", "The same for the server."),
            (
                "period",
                f"""case when obstacle is distinct from 'no_timestamps'
                    then time_bucket({_PERIOD}, utc(start_time_ns)) end""",
                (
                    "The start, in UTC, of the period in which its connection began. Each origin's"
                    f" time is cut into up to about {_MOST_PERIODS} periods of a round length."
                ),
            ),
            (
                "is_larger",
                "is_larger",
                "Whether this direction of the connection carried more data.",
            ),
            *("flows.root_cause", "flows.unique_bytes", "flows.sent_segments"),
            *("flows.lost_segments", "flows.rtt_min_s", "flows.rtt_median_s"),
            (
                "goodput_bps",
                _IF_IT_HAS_A_RATE.format("goodput_bps"),
                "As in `flows`, but NULL unless `has_rate`.",
            ),
            (
                "loss_rate",
                _IF_IT_HAS_A_RATE.format("loss_rate"),
                "As in `flows`, but NULL unless `has_rate`.",
            ),
            (
                "reorder_ratio",
                _IF_IT_HAS_A_RATE.format("path_reorder_ratio"),
                "`flows.path_reorder_ratio`, but NULL unless `has_rate`.",
            ),
            (
                "cwnd_segments",
                _IF_IT_HAS_A_RATE.format("cwnd_segments"),
                "If it `has_rate`, the median cwnd over its `rounds`, without those where cwnd is a"
                " lower bound or interpolated.",
            ),
            (
                "response_time_s",
                """case when flow_id = server_flow_id and obstacle is null
                    then response_time_s end""",
                (
                    "For a flow from the server, the median over its `exchanges` of the server's"
                    " and the network's time: from a request to the end of its response."
                ),
            ),
        ],
    ),
    View(
        "distributions",
        "The percentiles of each metric of `population`, by flows and by bytes.",
        f"""(
            select *,
                unnest(range(100 * (through - weight) // total + 1, 100 * through // total + 1))
                    as percentile
            from (
                select origin, metric, weighting, value, weight,
                    (sum(weight) over (part order by value))::bigint as through,
                    (sum(weight) over part)::bigint as total,
                    (sum(flows) over part)::bigint as flows
                from (
                    select origin, metric, weighting, value, count(*) as flows,
                        sum(case weighting when 'flows' then 1 else unique_bytes end)::bigint
                            as weight
                    from ({_BY_METRIC}), (values ('flows'), ('bytes')) weightings(weighting)
                    where value is not null group by origin, metric, weighting, value
                ) window part as (partition by origin, metric, weighting)
            )
        )""",
        [
            _ORIGIN,
            *_plain(
                metric=f"One of {', '.join(f'`{name}`' for name in _METRICS)}.",
                weighting="`flows` counts each flow once, and `bytes` by its `unique_bytes`.",
                percentile="From 1 to 100.",
                value="The least value at or below which that share lies.",
                flows="The flows that have the metric.",
            ),
        ],
    ),
    View(
        "breakdowns",
        "The traffic of each server, port, subnet, capture and period.",
        f"({_BY_DIMENSION}) where value is not null group by origin, dimension, value",
        [
            *(_ORIGIN, _DIMENSION, _VALUE),
            ("connections", "count(*) filter (is_larger)", "The connections that carried data."),
            ("unique_bytes", "sum(unique_bytes)::bigint", "Their data, in both directions."),
            ("median_goodput_bps", "median(goodput_bps)", "Over the flows that have a rate."),
            ("median_rtt_min_s", "median(rtt_min_s)", "The median of the flows' minimum RTTs."),
            (
                "loss_rate",
                "sum(lost_segments) / sum(sent_segments) filter (lost_segments is not null)",
                "Their lost segments over their sent ones.",
            ),
            ("median_response_time_s", "median(response_time_s)", "Over the servers' flows."),
        ],
    ),
    View(
        "breakdown_causes",
        "For each row of `breakdowns`, its connections' time by cause.",
        f"""({_BY_DIMENSION}) join time_spent using (connection_id)
        where is_larger and value is not null group by origin, dimension, value, cause""",
        [
            *(_ORIGIN, _DIMENSION, _VALUE, "time_spent.cause"),
            (
                "duration_s",
                "sum(duration_s)",
                "The time that it took, summed over the connections.",
            ),
            (
                "root_cause_of",
                "count(*) filter (cause = root_cause)",
                "The connections whose root cause it is.",
            ),
        ],
    ),
    View(
        "model_errors",
        "Each prediction's error, beside its flow's loss and RTT. A short flow that fitted into its"
        " initial window is left out, since every model says that it takes one round trip.",
        f"""predictions join (select flows.*, {ORIGIN[1]} as origin from {_CARRYING}) flows
            using (flow_id)
        where predicted_bps > 0 and measured_bps > 0
            and coalesce(transfer_segments > first_flight_segments, true)""",
        [
            ("flow_id", "flow_id", "The flow."),
            *(_ORIGIN, "predictions.model"),
            (
                "is_bulk",
                "transfer_segments is null",
                "False for a short flow, where the prediction is for its largest transfer.",
            ),
            (
                "ratio",
                "coalesce(measured_s / predicted_s, predicted_bps / measured_bps)",
                "The predicted rate over the measured one. Above 1, the model predicts too much.",
            ),
            *("predictions.held_out_error", "predictions.rank"),
            *("flows.loss_rate", "flows.rtt_min_s"),
        ],
    ),
]
