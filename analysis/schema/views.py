"""The views and macros that every database has. DuckDB 1.0 runs them, with no extension."""

from collections.abc import Iterator
from typing import NamedTuple

from flowfit.analysis.schema import populations
from flowfit.analysis.schema.columns import HAS_RATE, ORIGIN, View


class Macro(NamedTuple):
    #: With its parameters.
    call: str
    comment: str
    sql: str
    gives_table: bool = False

    @property
    def name(self) -> str:
        return self.call.partition("(")[0]


def _dotted_bits(text: str) -> str:
    octets = (f"try_cast(split_part({text}, '.', {n}) as int)" for n in range(1, 5))
    return " || ".join(f"lpad(bin({octet}), 8, '0')" for octet in octets)


def _grouped_bits(text: str) -> str:
    """Up to eight hexadecimal groups, of which the last two may be written as an IPv4 address."""
    groups = (f"try_cast('0x' || split_part({text}, ':', {n}) as int)" for n in range(1, 9))
    parts = [f"lpad(bin({group}), 16, '0')" for group in groups]
    dotted = _dotted_bits(f"regexp_extract({text}, '[^:]*$')")
    return f"concat({', '.join(parts)}, {dotted})"


#: The bits before an IPv6 address's `::` and after it.
_HEAD, _TAIL = (_grouped_bits(f"split_part(ip, '::', {n})") for n in (1, 2))


def _ipv6_forms() -> Iterator[str]:
    """RFC 4291 section 2.2: eight groups, or at most seven and one `::`. An IPv4 address may stand
    for the last two."""
    group = "[0-9a-fA-F]{1,4}"
    yield f"({group}:){{6}}({group}:{group}|{_IPV4})"
    for before in range(8):
        head, left = ":".join([group] * before), 7 - before
        tails = [f"({group}:){{0,{left - 1}}}{group}"] * (left >= 1)
        tails += [f"({group}:){{0,{left - 2}}}{_IPV4}"] * (left >= 2)
        yield f"{head}::({'|'.join(tails)})?"


_OCTET = "(25[0-5]|2[0-4][0-9]|[01]?[0-9]?[0-9])"
_IPV4 = f"({_OCTET}[.]){{3}}{_OCTET}"
_SUBNET = (
    f"{_IPV4}(/(3[0-2]|[0-2]?[0-9]))?"
    f"|({'|'.join(_ipv6_forms())})(/(12[0-8]|1[01][0-9]|0?[0-9]?[0-9]))?"
)

SCALARS = [
    Macro(
        "has_rate(unique_bytes, mss)",
        "Whether a flow has over ten full segments. A smaller flow is sent in one burst, so its"
        " goodput is not a meaningful rate.",
        HAS_RATE,
    ),
    Macro("mbps(bps)", "Bits a second as Mbit/s, to three decimals.", "round(bps / 1e6, 3)"),
    Macro(
        "utc(time_ns)",
        "Nanoseconds since the Unix epoch as a timestamp in UTC.",
        "make_timestamp(time_ns::bigint // 1000)",
    ),
    Macro(
        "endpoint(ip, port)",
        "An address and a port as text, such as `[2001:db8::7]:443`.",
        "case when contains(ip, ':') then '[' || ip || ']' else ip end || ':' || port",
    ),
    Macro(
        "address_bits(ip)",
        "An IPv4 or IPv6 address as text of 32 or 128 binary digits, which sorts as addresses do.",
        f"""case when contains(ip, ':')
            then rpad({_HEAD}, (128 - length({_TAIL}))::int, '0') || {_TAIL}
            else {_dotted_bits("ip")} end""",
    ),
    Macro(
        "in_subnet(ip, subnet)",
        "Whether an address lies in a subnet such as `10.0.0.0/8` or `2001:db8::/32`. A mistyped"
        " subnet is an error.",
        f"""case when not regexp_full_match(subnet, '{_SUBNET}')
            then error('"' || subnet || '" is no address or subnet, such as 10.0.0.0/8')
            else contains(ip, ':') = contains(subnet, ':') and starts_with(address_bits(ip),
                left(address_bits(split_part(subnet, '/', 1)),
                     coalesce(try_cast(split_part(subnet, '/', 2) as int), 128))) end""",
    ),
    Macro(
        "subnet_of(ip)",
        "The /24 of an IPv4 address or the /48 of an IPv6 one, such as `192.0.2.0/24`.",
        """case when contains(ip, ':')
            then regexp_replace(regexp_extract(split_part(ip, '::', 1), '^[^:]*(:[^:]*){0,2}'),
                '(^|:)0(:0)*$', '') || '::/48'
            else regexp_replace(ip, '[0-9]+$', '0/24') end""",
    ),
]

_SENDER = ("sender", "endpoint(src_ip, src_port)", "The source address and port.")
_RECEIVER = ("receiver", "endpoint(dst_ip, dst_port)", "The destination address and port.")
_WITH_INPUTS = "flows join inputs on inputs.path = flows.capture"

VIEWS = [
    View(
        "diagnoses",
        "One row for each flow that carried data: how it did, what limits it, and the best remedy.",
        f"""{_WITH_INPUTS} left join remedies
            on remedies.flow_id = flows.flow_id and remedies.rank = 1 where unique_bytes > 0""",
        [
            *("flows.flow_id", _SENDER, _RECEIVER, "flows.unique_bytes", "flows.goodput_bps"),
            *("flows.rtt_min_s", "flows.loss_rate", "flows.limited_by"),
            *("remedies.remedy", "remedies.change", "remedies.predicted_bps"),
            *("remedies.bound", "flows.congestion_control", "flows.limit_evidence"),
            ("first_time_utc", "utc(first_time_ns)", "When its first packet passed, in UTC."),
            *(ORIGIN, "flows.capture", "flows.root_cause", "remedies.speedup", "flows.is_primary"),
        ],
    ),
    View(
        "limit_totals",
        "How much of the traffic each limit holds back, for each origin of data.",
        f"{_WITH_INPUTS} where unique_bytes > 0 and is_primary group by inputs.origin, limited_by",
        [
            *(ORIGIN, "flows.limited_by"),
            ("flows", "count(*)", "The flows with that limit."),
            ("unique_bytes", "sum(unique_bytes)::bigint", "The sum of their `unique_bytes`."),
            (
                "share",
                "sum(unique_bytes) / sum(sum(unique_bytes)) over (partition by inputs.origin)",
                "That sum as a share of the bytes of all flows of the same origin.",
            ),
            ("median_goodput_bps", "median(goodput_bps)", "The median of their goodputs."),
        ],
    ),
    View(
        "host_pairs",
        "One row for each sending and receiving address between which data went.",
        f"{_WITH_INPUTS} where unique_bytes > 0 and is_primary group by inputs.origin, src_ip,"
        " dst_ip",
        [
            *("flows.src_ip", "flows.dst_ip"),
            ("flows", "count(*)", "The flows from the one to the other."),
            ("unique_bytes", "sum(unique_bytes)::bigint", "The sum of their `unique_bytes`."),
            ("best_goodput_bps", "max(goodput_bps)", "The goodput of the fastest."),
            ("rtt_min_s", "min(rtt_min_s)", "The smallest RTT of any."),
            (
                "loss_rate",
                "sum(lost_segments) / nullif(sum(sent_segments), 0)",
                "Their lost segments over their sent ones.",
            ),
            ("limited_by", "arg_max(limited_by, unique_bytes)", "The limit of the largest."),
            ORIGIN,
        ],
    ),
    View(
        "capture_faults",
        "One row for each capture with a problem of its own, such as missed packets, which weakens"
        " the findings.",
        """captures join inputs on inputs.path = captures.capture
        where status = 'partial' or skipped_packets + duplicate_packets + missed_segments
            + coalesce(reported_drops, 0) + time_disorder_packets + options_cut_packets
            + one_direction_connections + acks_before_data + incomplete_datagrams
            + untimed_packets > 0""",
        [
            *("captures.capture", "captures.frames", "captures.skipped_packets"),
            *("captures.duplicate_packets", "captures.missed_segments", "captures.reported_drops"),
            *("captures.time_disorder_packets", "captures.options_cut_packets"),
            *("captures.one_direction_connections", "captures.acks_before_data"),
            *("captures.incomplete_datagrams", "inputs.message"),
            *("captures.untimed_packets", "captures.copied_connections"),
        ],
    ),
    *populations.VIEWS,
]

_SINCE_FIRST = "({} - first_time_ns) / 1e9 as time_s"

#: These come after the views, which they use.
ON_TABLES = [
    Macro(
        "flows_of(subnet)",
        "The rows of `diagnoses` with either end at an address or in a subnet.",
        """from diagnoses where flow_id in (
            select flow_id from flows where in_subnet(src_ip, subnet) or in_subnet(dst_ip, subnet)
        ) order by unique_bytes desc""",
        gives_table=True,
    ),
    Macro(
        "rounds_of(id)",
        "A flow's `rounds` in order, with `time_s` since its first packet.",
        f"""select {_SINCE_FIRST.format("start_time_ns")}, rounds.* exclude (flow_id)
        from rounds join flows using (flow_id) where flow_id = id order by start_time_ns""",
        gives_table=True,
    ),
    Macro(
        "events_of(id)",
        "A flow's `events` in order, with `time_s` since its first packet.",
        f"""select {_SINCE_FIRST.format("time_ns")}, events.* exclude (flow_id)
        from events join flows using (flow_id) where flow_id = id order by frame, kind""",
        gives_table=True,
    ),
    Macro(
        "goodput_of(id, step_s)",
        "A flow's `goodput_bps` in each step of `time_s` since its first packet. A round's bytes "
        "are spread over its length.",
        """with spans as (
            select greatest(start_time_ns - first_time_ns, 0) / 1e9 / step_s as opens,
                greatest((end_time_ns - first_time_ns) / 1e9 / step_s, opens + 1e-6) as closes,
                delivered_bytes
            from rounds join flows using (flow_id) where flow_id = id
        ), parts as (
            select unnest(range(floor(opens)::bigint, ceil(closes)::bigint)) as step, * from spans
        ), steps as (select unnest(range(ceil(max(closes))::bigint)) as step from spans)
        select (step * step_s)::double as time_s, coalesce(sum(8 * delivered_bytes / step_s
            * (least(closes, step + 1) - greatest(opens, step)) / (closes - opens)), 0)
            as goodput_bps
        from steps left join parts using (step) group by step order by step""",
        gives_table=True,
    ),
    Macro(
        "largest_flow()",
        "The `flow_id` of the flow that carried most.",
        "(select flow_id from flows order by is_primary desc, unique_bytes desc, flow_id limit 1)",
    ),
    Macro(
        "wireshark_filter(ip, port, other_ip, other_port)",
        "A display filter for the connection between two ends.",
        """format('{0}.addr == {1} && tcp.port == {2} && {0}.addr == {3} && tcp.port == {4}',
            case when contains(ip, ':') then 'ipv6' else 'ip' end,
            ip, port, other_ip, other_port)""",
    ),
]
MACROS = [*SCALARS, *ON_TABLES]
