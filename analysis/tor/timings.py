"""A timed download, whichever program timed it, and the reader of Torperf's results (.tpf)."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple

import polars as pl

from flowfit.analysis.tor.documents import Document

#: Half of a smaller download arrives in one burst, too fast for Torperf's clock.
STEADY_BYTES = 200_000
#: What a value of the wrong type or size raises, where a time or a count should be.
UNSOUND = (AttributeError, KeyError, IndexError, TypeError, ValueError, OverflowError, OSError)
#: The columns that a row has for the diagnosis, besides those of `downloads`.
EVIDENCE = pl.Schema(
    {
        # These three are since its start.
        "connected_s": pl.Float64(),
        "launched_s": pl.Float64(),
        "built_s": pl.Float64(),
        # The last step of building the circuit, which is a round trip to its last relay.
        "last_hop_s": pl.Float64(),
        # As in `Tries`.
        "unattached_s": pl.Float64(),
        "abandoned_s": pl.Float64(),
        "abandoned": pl.Int64(),
        # From the first byte to the end of each tenth, as far as it came.
        "tenths_s": pl.List(pl.Float64()),
    }
)
#: Tor Metrics timed the second half MiB, which is these tenths of a download of each size.
_METRICS_TENTHS = {1 << 20: (5, 10), 5 << 20: (1, 2)}
_LAST_MIB_TENTHS = {5 << 20: (8, 10)}
#: No step takes so long, but a time that is cut short is decades off.
_MOST_S = 1e6


class Circuit(NamedTuple):
    path: list[str] | None = None
    launch: float | None = None
    #: From the launch until each hop was reached.
    hops_s: Sequence[float] = ()
    is_filtered_out: bool = False


class Tries(NamedTuple):
    """What tor's own events say of a stream before it connected."""

    #: The time for which it had no circuit.
    unattached_s: float | None = None
    #: The time and number of the tries that were given up.
    abandoned_s: float | None = None
    abandoned: int | None = None


@dataclass(frozen=True)
class Timing:
    """Times are in seconds since the epoch, and None if they never came."""

    client: str | None
    server: str
    size_bytes: int
    circuit: Circuit
    error: str | None
    start: float
    request: float | None
    response: float | None
    #: When each tenth of the data had come, from 1 to 10.
    tenths: Sequence[float | None]
    tries: Tries

    def row(self) -> dict[str, Any]:
        """Raises one of UNSOUND."""
        connected_s = None if self.request is None else self.request - self.start
        if not (0 <= self.size_bytes < 2**63 and abs(connected_s or 0) < _MOST_S):
            raise ValueError
        # A tenth that was not timed is 0, or after a conversion some other time in 1970.
        times = [self.request, *(at if at and at >= self.start else None for at in self.tenths)]

        def rate_bps(tenths: tuple[int, int] | None) -> float | None:
            if self.error or not tenths or not (took_s := _between(*(times[n] for n in tenths))):
                return None
            return 0.8 * (tenths[1] - tenths[0]) * self.size_bytes / took_s

        row = {
            "client": self.client,
            "started_at": datetime.fromtimestamp(self.start, UTC),
            "server": "onion" if ".onion" in self.server else "public",
            "size_bytes": self.size_bytes,
            "path": self.circuit.path,
            "is_filtered_out": self.circuit.is_filtered_out,
            "error": self.error,
            "rtt_s": _between(self.request, self.response),
            "duration_s": None if self.error else _between(self.start, times[10]),
            "goodput_bps": rate_bps((0, 10)),
            "steady_bps": rate_bps((5, 10)) if self.size_bytes >= STEADY_BYTES else None,
            "tor_metrics_bps": rate_bps(_METRICS_TENTHS.get(self.size_bytes)),
            "last_mib_bps": rate_bps(_LAST_MIB_TENTHS.get(self.size_bytes)),
            "connected_s": connected_s,
            "tenths_s": [at - self.response for at in times[1:] if at] if self.response else [],
        }
        return row | self.tries._asdict() | self._building()

    def _building(self) -> dict[str, float | None]:
        _, launch, hops_s, _ = self.circuit
        if not launch or len(hops_s) < 2 or not abs(launch + hops_s[-1] - self.start) < _MOST_S:
            return {}
        return {
            "launched_s": launch - self.start,
            "built_s": launch + hops_s[-1] - self.start,
            "last_hop_s": _between(*hops_s[-2:]),
        }


def torperf(document: Document) -> dict[str, Any]:
    """Raises DocumentError."""
    line = document.content.decode(errors="replace").partition("\n")[0]
    fields = {key: value for key, _, value in (word.partition("=") for word in line.split())}

    def moment(key: str) -> float | None:
        return float(fields.get(key, 0)) or None

    try:
        size_bytes = int(fields["FILESIZE"])
        error = None
        if int(fields["DIDTIMEOUT"]) or int(fields["READBYTES"]) < size_bytes:
            error = fields.get("ERRORCODE", "TIMEOUT" if int(fields["DIDTIMEOUT"]) else "SHORT")
        hops_s = [float(hop) for hop in fields.get("BUILDTIMES", "").split(",") if hop]
        timing = Timing(
            fields.get("SOURCE"),
            fields.get("ENDPOINTREMOTE", ""),
            size_bytes,
            Circuit(fingerprints(fields.get("PATH", "")), moment("LAUNCH"), hops_s),
            error,
            float(fields["START"]),
            moment("DATAREQUEST"),
            moment("DATARESPONSE"),
            [*(moment(f"DATAPERC{tenth}0") for tenth in range(1, 10)), moment("DATACOMPLETE")],
            Tries(),
        )
        return timing.row() | {"selection": fields.get("SELECTION"), "origin": document.origin}
    except KeyError as missing:
        raise document.error(f"the result is cut off, or has no {missing.args[0]}", 0) from None
    except UNSOUND:
        raise document.error("the result has a time or size that cannot be right", 0) from None


def fingerprints(hops: str) -> list[str] | None:
    return [hop.upper() for hop in re.findall(r"\b[0-9A-Fa-f]{40}\b", hops)] or None


def _between(earlier: float | None, later: float | None) -> float | None:
    if earlier is None or later is None or not 0 < later - earlier < math.inf:
        return None
    # A double holds a time since the epoch to a quarter of a microsecond.
    return round(later - earlier, 6) or None
