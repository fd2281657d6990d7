"""Chooses connections by their hosts, ports and time.

They are chosen after the diagnosis, which so stays the same whatever is chosen: a connection that
is left out may be what filled the link.
"""

import ipaddress
import math
import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from flowfit.base.errors import UsageError
from flowfit.base.sections import ONE_OR_MORE, Section, Shareable

if TYPE_CHECKING:
    import polars as pl

MOST_ITEMS = 10_000
_MOST_NAMED = 5
_ENDS = ("src", "dst")
#: No capture lasts so many seconds, which are 31 years, so a number from here on is Unix time.
_UNIX_FROM_S = 1e9
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
#: Nanoseconds fit into 63 bits until the year 2262.
_LAST_NS = 2**63 - 1


def _network(text: str) -> ipaddress.IPv4Network | ipaddress.IPv6Network:
    try:
        return ipaddress.ip_network(text.replace("[", "").replace("]", ""), strict=False)
    except ValueError:
        raise ValueError(
            "it should be an address or a subnet, such as 192.0.2.7, 10.0.0.0/8 or 2001:db8::/32"
        ) from None


def _port_range(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"([0-9]{1,5})(?: *[-\N{EN DASH}] *([0-9]{1,5}))?", text)
    if not (found and int(found[1]) <= int(found[2] or found[1]) < 2**16):
        raise ValueError("it should be a port up to 65535, or a range such as 8000-8100")
    return int(found[1]), int(found[2] or found[1])


def _moment(text: str) -> tuple[int, bool]:
    """Nanoseconds, and whether they count from the capture's first packet."""
    try:
        if re.fullmatch(r"[0-9]+(\.[0-9]*)?", text) and math.isfinite(seconds := float(text)):
            return min(round(seconds * 1e9), _LAST_NS), seconds < _UNIX_FROM_S
        moment = datetime.fromisoformat(text.removesuffix("UTC").strip())
    except ValueError:
        raise ValueError(
            "it should be seconds from the start of the capture, or a date and time such as"
            " 2026-03-01T14:30:00, which is in UTC unless it ends in an offset such as +01:00"
        ) from None
    since_epoch = moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH
    return min(max(1000 * (since_epoch // timedelta(microseconds=1)), 0), _LAST_NS), False


def _checked(parse: Callable[[str], object]) -> AfterValidator:
    """The text stays as it was written, for the report to repeat."""

    def check(text: str) -> str:
        parse(text.strip())
        return text.strip()

    return AfterValidator(check)


def _split(values: object) -> object:
    """An item may be several, with commas between them."""
    if not isinstance(values, list | tuple):
        return values
    return [part for value in values for part in str(value).strip(", ").split(",")]


_SPLIT = BeforeValidator(_split)
Moment = Annotated[str, BeforeValidator(str), _checked(_moment)]


class Traffic(Section):
    """A connection is chosen if it meets each key that is given."""

    hosts: Annotated[list[Annotated[str, _checked(_network)]], _SPLIT, ONE_OR_MORE] = Field(
        default=[], max_length=MOST_ITEMS
    )
    ports: Annotated[
        list[Annotated[str, _checked(_port_range)]], _SPLIT, ONE_OR_MORE, Shareable
    ] = Field(default=[], max_length=MOST_ITEMS)
    since: Annotated[Moment | None, Shareable] = None
    until: Annotated[Moment | None, Shareable] = None

    @model_validator(mode="after")
    def _starts_before_it_ends(self) -> Self:
        if self.since and self.until:
            (start, start_is_relative), (end, end_is_relative) = map(
                _moment, (self.since, self.until)
            )
            if start_is_relative == end_is_relative and end <= start:
                raise ValueError("`until` should be later than `since`")
        return self

    @property
    def is_all(self) -> bool:
        return not (self.hosts or self.ports or self.since or self.until)

    def connection_ids(self, flows: "pl.LazyFrame", captures: "pl.LazyFrame") -> "pl.Series":
        """A transfer keeps all of its views if one is chosen, since a NAT changes its addresses.

        Raises UsageError if there are connections and none is chosen.
        """
        import polars as pl

        from flowfit.analysis.measured import CONNECTION, connection_of

        connections = (
            flows.group_by(CONNECTION)
            .agg(
                pl.col("capture", "src_ip", "dst_ip", "src_port", "dst_port").first(),
                pl.col("first_time_ns").min(),
                pl.col("last_time_ns").max(),
                transfer=connection_of("transfer_id").min(),
            )
            .join(captures.select("capture", zero_ns="first_time_ns"), on="capture")
            .collect()
        )
        chosen = connections
        for key, condition in self._conditions(connections).items():
            before, chosen = chosen, chosen.filter(condition)
            if len(before) and chosen.is_empty():
                raise UsageError(_none_chosen(key, before, len(before) < len(connections)))
        return connections.join(chosen, on="transfer", how="semi")[CONNECTION].sort()

    def _conditions(self, connections: "pl.DataFrame") -> "dict[str, pl.Expr]":
        import polars as pl

        def at_ns(text: str) -> pl.Expr:
            time_ns, is_relative = _moment(text)
            return pl.col("zero_ns") + time_ns if is_relative else pl.lit(time_ns, pl.Int64)

        found = {}
        if self.hosts:
            seen = pl.concat([connections["src_ip"], connections["dst_ip"]]).unique()
            inside = _within(seen.to_list(), self.hosts)
            found["hosts"] = pl.any_horizontal(pl.col("src_ip", "dst_ip").is_in(inside))
        if self.ports:
            ranges = set(map(_port_range, self.ports))
            ports = list({port for low, high in ranges for port in range(low, high + 1)})
            found["ports"] = pl.any_horizontal(pl.col("src_port", "dst_port").is_in(ports))
        after = [pl.col("last_time_ns") >= at_ns(self.since)] if self.since else []
        before = [pl.col("first_time_ns") < at_ns(self.until)] if self.until else []
        return found | ({"time": pl.all_horizontal(*after, *before)} if after or before else {})


def _within(addresses: list[str], subnets: list[str]) -> list[str]:
    """One lookup for each length of prefix, however many subnets there are."""
    networks = list(map(_network, subnets))
    masks = {(each.version, int(each.netmask)) for each in networks}
    wanted = {(each.version, int(each.netmask), int(each.network_address)) for each in networks}
    return [
        text
        for text, address in zip(addresses, map(ipaddress.ip_address, addresses), strict=True)
        if any(
            (version, mask, int(address) & mask) in wanted
            for version, mask in masks
            if version == address.version
        )
    ]


def _none_chosen(key: str, connections: "pl.DataFrame", are_some: bool) -> str:
    """Says what the connections do have."""
    import polars as pl

    start = f"no TCP connection{' that meets the other conditions' * are_some}"
    if key == "time":
        first, last = (
            f"{_EPOCH + timedelta(microseconds=time_ns // 1000):%Y-%m-%dT%H:%M:%S}"
            for time_ns in connections.select(
                pl.col("first_time_ns").min(), pl.col("last_time_ns").max()
            ).row(0)
        )
        return f"{start} was open in that time; they run from {first} to {last} UTC"
    ends = pl.concat(connections[f"{end}_{'ip' if key == 'hosts' else 'port'}"] for end in _ENDS)
    counts = ends.rename("end").value_counts().sort("count", "end", descending=[True, False])
    common = ", ".join(map(str, counts["end"].head(_MOST_NAMED)))
    return f"{start} has one of those {key}; the commonest are {common}"
