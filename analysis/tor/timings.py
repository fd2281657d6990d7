"""Reads the results of Torperf (.tpf) and OnionPerf (analysis JSON) as timed downloads."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from flowfit.analysis.tor.documents import Document, DocumentError
from flowfit.base import text

#: Half of a smaller download arrives in one burst, too fast for Torperf's clock.
STEADY_BYTES = 200_000
#: Tor Metrics times the second half MiB, which is these tenths of a download of each size.
_METRICS_TENTHS = {1 << 20: (5, 10), 5 << 20: (1, 2)}
#: A stream of tor's is the measurement's if it has its port, and ends this close to it.
_SAME_STREAM_S = 150
#: What a value of the wrong type or size raises, where a time or a count should be.
_UNSOUND = (AttributeError, KeyError, IndexError, TypeError, ValueError, OverflowError, OSError)


@dataclass(frozen=True)
class _Timing:
    """Times are in seconds since the epoch, and None if they never came."""

    client: str | None
    server: str
    size_bytes: int
    path: list[str] | None
    error: str | None
    start: float
    request: float | None
    response: float | None
    #: When each tenth of the data had come, from 1 to 10.
    tenths: Sequence[float | None]

    def row(self) -> dict[str, Any]:
        # A time that is cut short is decades off.
        if not 0 <= self.size_bytes < 2**63 or abs((self.request or self.start) - self.start) > 1e6:
            raise ValueError
        times = [self.request, *self.tenths]

        def rate_bps(first: int, last: int) -> float | None:
            took_s = None if self.error else _between(times[first], times[last])
            return 0.8 * (last - first) * self.size_bytes / took_s if took_s else None

        metrics = _METRICS_TENTHS.get(self.size_bytes)
        return {
            "client": self.client,
            "started_at": datetime.fromtimestamp(self.start, UTC),
            "server": "onion" if ".onion" in self.server else "public",
            "size_bytes": self.size_bytes,
            "path": self.path,
            "error": self.error,
            "rtt_s": _between(self.request, self.response),
            "duration_s": None if self.error else _between(self.start, times[10]),
            "goodput_bps": rate_bps(0, 10),
            "steady_bps": rate_bps(5, 10) if self.size_bytes >= STEADY_BYTES else None,
            "tor_metrics_bps": rate_bps(*metrics) if metrics else None,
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
        timing = _Timing(
            fields.get("SOURCE"),
            fields.get("ENDPOINTREMOTE", ""),
            size_bytes,
            _fingerprints(fields.get("PATH", "")),
            error,
            float(fields["START"]),
            moment("DATAREQUEST"),
            moment("DATARESPONSE"),
            [*(moment(f"DATAPERC{tenth}0") for tenth in range(1, 10)), moment("DATACOMPLETE")],
        )
        return timing.row() | {"selection": fields.get("SELECTION"), "origin": document.origin}
    except KeyError as missing:
        raise document.error(f"the result is cut off, or has no {missing.args[0]}", 0) from None
    except _UNSOUND:
        raise document.error("the result has a time or size that cannot be right", 0) from None


def onionperf(content: bytes) -> Iterator[dict[str, Any] | DocumentError]:
    """A damaged result spoils only itself. Raises DocumentError if the file has none."""
    try:
        clients = json.loads(text.decode(content))["data"].items()
        measured = [
            (client, streams, name, result)
            for client, data in clients
            for streams in [_streams_by_port(data.get("tor") or {})]
            for name, result in (data["tgen"].get("streams") or data["tgen"]["transfers"]).items()
        ]
    except json.JSONDecodeError as error:
        raise DocumentError(f"line {error.lineno}: the JSON is cut off or damaged") from None
    except (*_UNSOUND, RecursionError):
        raise DocumentError("the JSON holds no results of OnionPerf") from None
    for client, streams, name, result in measured:
        try:
            yield _tgen_timing(client, result, streams).row()
        except _UNSOUND:
            yield DocumentError(f"the result `{name:.60}` lacks a time or a size")


def _tgen_timing(client: str, result: Any, streams: Mapping[str, list[Any]]) -> _Timing:
    elapsed = result.get("elapsed_seconds", {})
    if "stream_info" in result:
        info, ends = result["stream_info"], result["transport_info"]
        size, error, local, remote = info["recvsize"], info["error"], ends["local"], ends["remote"]
        micros = (int(result["time_info"][f"usecs-to-{name}"]) for name in ("command", "response"))
        request, response = (value / 1e6 if value >= 0 else None for value in micros)
        progress = elapsed.get("payload_progress_recv", {})
    else:
        size, error = result["filesize_bytes"], result["error_code"]
        local, remote = result["endpoint_local"], result["endpoint_remote"]
        request, response = elapsed.get("command"), elapsed.get("response")
        progress = elapsed.get("payload_progress", {})
    start, end = float(result["unix_ts_start"]), float(result["unix_ts_end"])
    gaps = [(abs(ended - end), path) for ended, path in streams.get(_port(local), [])]
    gap_s, path = min(gaps, key=lambda pair: pair[0], default=(math.inf, None))
    offsets = (request, response, *(progress.get(str(tenth / 10)) for tenth in range(1, 11)))
    request, response, *tenths = (None if at is None else start + float(at) for at in offsets)
    return _Timing(
        client,
        str(remote),
        int(size),
        path if gap_s <= _SAME_STREAM_S else None,
        None if result["is_success"] else str(error),
        start,
        request,
        response,
        tenths,
    )


def _streams_by_port(tor: Any) -> dict[str, list[Any]]:
    """When each of tor's streams ended, and its circuit's path."""
    streams = defaultdict(list)
    for stream in tor.get("streams", {}).values():
        if stream.get("source") and stream.get("unix_ts_end"):
            hops = tor.get("circuits", {}).get(str(stream.get("circuit_id")), {}).get("path", [])
            path = _fingerprints(" ".join(hop[0] for hop in hops))
            streams[_port(stream["source"])].append((float(stream["unix_ts_end"]), path))
    return streams


def _port(endpoint: str) -> str:
    return endpoint.rpartition(":")[2]


def _fingerprints(hops: str) -> list[str] | None:
    return [hop.upper() for hop in re.findall(r"\b[0-9A-Fa-f]{40}\b", hops)] or None


def _between(earlier: float | None, later: float | None) -> float | None:
    if earlier is None or later is None or not 0 < later - earlier < math.inf:
        return None
    # A double holds a time since the epoch to a quarter of a microsecond.
    return round(later - earlier, 6) or None
