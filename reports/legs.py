"""A transfer's way from one capture point to the next, in words for the terminal and the report."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from flowfit.base import units
from flowfit.reports import words
from flowfit.reports.phrases import listed, sentence
from flowfit.reports.words import Row

#: A loss of more than this share of the ACKs would alarm a reader.
_MANY_ACKS = 0.2
ASSUMPTION = "One-way delays assume that the minimum delay is the same in both directions."
#: Clocks that are closer than this, and drift less than that, are not worth a sentence.
SAME_CLOCK_S, LEAST_DRIFT_PPM = 0.001, 30
_REWRITTEN = {
    "addresses": "addresses",
    "ports": "ports",
    "sequence_numbers": "sequence numbers",
    "mss": "the MSS",
    "window_scale": "the window scale option",
    "sack": "the SACK option",
    "timestamps": "TCP timestamps",
    "windows": "windows",
    "ecn": "ECN bits",
    "ip_ids": "IP ids",
}


class Leg(NamedTuple):
    #: From 1, and the names of its two points.
    number: int
    start: str
    end: str
    #: Its row of `legs` with its `elements`, and that of the opposite direction if there is one.
    out: Row
    back: Row | None


class Route(NamedTuple):
    """One direction of a transfer."""

    legs: list[Leg]
    #: By the `flow_id` of either direction, the name of its point.
    names: Mapping[int, str]
    #: The rows of `flows` at its points, in order.
    views: list[Row]

    @classmethod
    def of(cls, views: Sequence[Row], legs: Sequence[Row], elements: Sequence[Row]) -> "Route":
        """From its rows of `flows`, and at least its rows of `legs` and `leg_elements`."""
        placed = sorted((view for view in views if view["path_position"]), key=_order)
        paths = [view["capture"] for view in placed]
        points = [(view["capture"], view["interface"]) for view in placed]
        short, names = words.short_names(paths), dict[int, str]()
        for view, (path, interface) in zip(placed, points, strict=True):
            name = short[path]
            if paths.count(path) > 1:
                is_told = interface is not None and points.count((path, interface)) == 1
                name += (
                    f" (interface {interface})" if is_told else f" (point {view['path_position']})"
                )
            names |= dict.fromkeys((view["flow_id"], view["flow_id"] ^ 1), name)
        rows = {
            _ends(leg): {**leg, "elements": [e for e in elements if _ends(e) == _ends(leg)]}
            for leg in legs
        }
        ids = [view["flow_id"] for view in placed]
        own = [(up, down) for up in ids for down in ids if (up, down) in rows]
        found = [
            Leg(number, names[up], names[down], rows[up, down], rows.get((down ^ 1, up ^ 1)))
            for number, (up, down) in enumerate(own, 1)
        ]
        return cls(found, names, placed)

    def place(self, spent: Row) -> str:
        """Where a row of `time_spent` lies, as in "between a.pcap and b.pcap", or nothing."""
        start, end = (self.names.get(each) for each in _ends(spent))
        if start and end:
            # A leg of the way back is named in the data's order too.
            if any((leg.end, leg.start) == (start, end) for leg in self.legs):
                start, end = end, start
            return f"between {start} and {end}"
        if name := start or end:
            is_first = name == self.legs[0].start
            return (
                f"between the sender and {name}" if is_first else f"between {name} and the receiver"
            )
        return ""

    def clocks(self) -> Iterator[str]:
        for _, start, end, out, _ in self.legs:
            offset_s, drift = out["clock_offset_s"], out["clock_drift_ppm"] or 0
            if offset_s is None:
                yield (
                    f"A clock was set during the transfer, so only the minimum delay from {start}"
                    f" to {end} is known."
                    if out["delay_min_s"] is not None
                    else (
                        f"Measuring the delay from {start} to {end} needs both directions in both"
                        " captures, so that their clocks can be compared."
                    )
                )
            elif abs(offset_s) >= SAME_CLOCK_S or abs(drift) >= LEAST_DRIFT_PPM:
                way = "ahead of" if offset_s > 0 else "behind"
                said = (
                    f"The clock of {end} seems {units.duration(abs(offset_s))} {way} that of"
                    f" {start}"
                )
                pace = f", and {'gains' if drift > 0 else 'loses'} {abs(drift):.0f} ppm"
                yield f"{said}{pace * (abs(drift) >= LEAST_DRIFT_PPM)}."
        if any(leg.out["delay_min_s"] is not None for leg in self.legs):
            yield ASSUMPTION


def _order(view: Row) -> tuple[int, int]:
    return view["path_position"], view["first_time_ns"]


def _ends(row: Row) -> tuple[int, int]:
    return row["upstream_flow_id"], row["downstream_flow_id"]


def loss(leg: Row) -> str:
    """As in "12 of 1,000 segments lost (1.20%)". A direction with no data counts its ACKs."""
    sent, lost, noun = leg["sent_segments"], leg["lost_segments"], "segment"
    if sent < leg["sent_acks"] and not lost:
        sent, lost, noun = leg["sent_acks"], leg["lost_acks"], "ACK"
    if lost is None:
        return "loss not measured"
    return (
        f"{lost:,} of {units.count(sent, noun)} lost ({units.percent(lost / sent)})"
        if lost
        else "no loss"
    )


def delay(leg: Row) -> str:
    """As in "10.0 ms at least, 12.5 ms at the median"."""
    # Most captures have microseconds.
    least, usual = (
        units.duration(round(leg[f"delay_{name}_s"] or 0, 6)) for name in ("min", "median")
    )
    if leg["delay_min_s"] is None:
        return "delay not measured"
    if leg["delay_median_s"] is None:
        return f"minimum delay {least}"
    return f"delay {least}" if least == usual else f"median delay {usual}, minimum {least}"


def faults(leg: Row) -> Iterator[str]:
    """All but the loss."""
    names = {"reordered": "reordered", "duplicated": "duplicated", "ecn_marked": "marked by ECN"}
    yield from (
        f"{leg[f'{key}_segments']:,} {said}"
        for key, said in names.items()
        if leg[f"{key}_segments"]
    )
    if leg["lost_syns"]:
        yield f"{units.count(leg['lost_syns'], 'SYN')} lost"


def summary(leg: Row) -> str:
    return f"{', '.join([loss(leg), *faults(leg)])}; {delay(leg)}"


def findings(leg: Leg) -> Iterator[str]:
    """Sentences on what lies between its points, and on what their captures missed."""
    yield from (f"{sentence(element(each))}." for each in leg.out["elements"])
    back = leg.back or {"elements": [], "rewritten": None, "upstream_mss": None}
    yield from (f"On the way back, {element(each)}." for each in back["elements"])
    changed = {name for way in (leg.out, back) for name in (way["rewritten"] or "").split(",")}
    fields = dict(_REWRITTEN)
    for way in (back, leg.out):
        if "mss" in (way["rewritten"] or "") and way["upstream_mss"] and way["downstream_mss"]:
            fields["mss"] = f"the MSS (from {way['upstream_mss']} to {way['downstream_mss']})"
    if said := [text for name, text in fields.items() if name in changed]:
        yield f"A device rewrites {listed(said)}."
    if leg.back and (leg.back["lost_acks"] or 0) > _MANY_ACKS * leg.back["sent_acks"]:
        yield (
            "Each ACK also covers the data before it, so losing some need not slow the flow. Wi-Fi"
            " and cable equipment often drops them on purpose."
        )
    for name, end in ((leg.start, "upstream"), (leg.end, "downstream")):
        if missed := leg.out[f"{end}_missed_segments"]:
            yield (
                f"The capture {name} missed {units.count(missed, 'segment')} that the path did not"
                " lose."
            )
    if leg.out["downstream_missed_segments"] and leg.out["lost_segments"]:
        yield (
            "Some of the segments counted as lost here may also have only been missed by"
            f" {leg.end}."
        )


def element(row: Row) -> str:
    """As in "a link of 9.65 Mbit/s", for a row of `leg_elements`."""

    def estimate(name: str, unit: str, form: Callable[[float], str]) -> str:
        if row[f"{name}_{unit}"] is not None:
            return form(row[f"{name}_{unit}"])
        low, high = (row[f"{name}_{end}_{unit}"] for end in ("low", "high"))
        return "" if low is None else f"between {form(low)} and {form(high)}"

    rate, time = estimate("rate", "bps", units.rate), estimate("delay", "s", units.duration)
    burst = units.size(round(row["burst_bytes"] or 0))
    said = {
        "link": f"a link of {rate}",
        "shaper": f"a shaper of {rate} with a burst of {burst}",
        "queue": f"a queue that overflows at a queueing delay of {time}",
        "policer": f"a policer of {rate} with a burst of {burst}",
        "ack_pacing": f"ACKs are held and spaced out, which limits the data to {rate}",
        "batching": f"packets are sent in batches, at an interval of {time}",
        "timed": "packets are held and released in shuffled batches (a timed mix), at"
        f" an interval of {time}",
        "stop_and_go": f"each packet is delayed at random (a stop-and-go mix), by {time} on"
        " average",
        "reordering": f"packets that are overtaken arrive {time} late on average",
    }[row["kind"]]
    if row["buffer_segments"] is not None:
        word = "and" if row["kind"] == "shaper" else "with"
        said += f" {word} a buffer of {row['buffer_segments']:,.0f} segments"
    if share := row["loss_share"]:
        part = "all" if share == 1 else f"{min(share, 0.99):.0%}"
        said += f", which explains {part} of the loss between these points"
    return said
