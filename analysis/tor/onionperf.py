"""Reads OnionPerf's analysis JSON, and that of tgen in a simulation, as timed downloads."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

from flowfit.analysis.tor.documents import DocumentError, from_json
from flowfit.analysis.tor.timings import UNSOUND, Circuit, Timing, Tries, fingerprints

#: A stream of tor's is the measurement's if it has its port, and ends this close to it.
_SAME_STREAM_S = 150
#: Shadow's clock starts on 2000-01-01, and Tor began in 2002.
_SHADOW_DAYS = (946_684_800, 978_307_200)


class _Stream(NamedTuple):
    end: float
    circuit: Circuit
    tries: Tries


def parse(content: bytes) -> Iterator[dict[str, Any] | DocumentError]:
    """A damaged result spoils only itself. Raises DocumentError if the file has none."""
    try:
        clients = from_json(content)["data"].items()
        measured = [
            (client, streams, name, result)
            for client, data in clients
            for streams in [_streams_by_port(data.get("tor") or {})]
            for name, result in (data["tgen"].get("streams") or data["tgen"]["transfers"]).items()
        ]
    except (*UNSOUND, RecursionError):
        raise DocumentError("the JSON holds no results of OnionPerf") from None
    for client, streams, name, result in measured:
        try:
            timing = _timing(client, result, streams)
            is_simulated = _SHADOW_DAYS[0] <= timing.start < _SHADOW_DAYS[1]
            yield timing.row() | {"origin": "simulated" if is_simulated else None}
        except UNSOUND:
            yield DocumentError(f"the result `{name:.60}` lacks a time or a size")


def _timing(client: str, result: Any, streams: Mapping[str, list[_Stream]]) -> Timing:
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
    near = (each for each in streams.get(_port(local), []) if abs(each.end - end) <= _SAME_STREAM_S)
    unknown = _Stream(math.inf, Circuit(), Tries())
    stream = min(near, key=lambda each: abs(each.end - end), default=unknown)
    offsets = (request, response, *(progress.get(str(tenth / 10)) for tenth in range(1, 11)))
    request, response, *tenths = (None if at is None else start + float(at) for at in offsets)
    return Timing(
        client,
        str(remote),
        int(size),
        stream.circuit,
        None if result["is_success"] else str(error),
        start,
        request,
        response,
        tenths,
        stream.tries,
    )


def _streams_by_port(tor: Any) -> dict[str, list[_Stream]]:
    streams = defaultdict(list)
    for stream in tor.get("streams", {}).values():
        if stream.get("source") and stream.get("unix_ts_end"):
            circuit = _circuit(tor.get("circuits", {}).get(str(stream.get("circuit_id")), {}))
            tries = _tries(stream.get("elapsed_seconds", []))
            end = float(stream["unix_ts_end"])
            streams[_port(stream["source"])].append(_Stream(end, circuit, tries))
    return streams


def _circuit(circuit: Any) -> Circuit:
    hops = circuit.get("path", [])
    return Circuit(
        fingerprints(" ".join(hop[0] for hop in hops)),
        float(circuit.get("unix_ts_start", 0)),
        [float(hop[1]) for hop in hops],
        bool(circuit.get("filtered_out")),
    )


def _tries(events: Any) -> Tries:
    """Each event is its name, such as `USER:SENTCONNECT`, and its time (control-spec, "STREAM")."""
    steps = [(name.rpartition(":")[2], float(at)) for name, at in events]
    steps = [step for step in steps if step[0] in ("NEW", "SENTCONNECT", "DETACHED")]
    waits_s = defaultdict(list)
    for (_, since), (name, at) in pairwise(steps):
        waits_s[name].append(at - since)
    if not waits_s["SENTCONNECT"]:
        return Tries()
    return Tries(sum(waits_s["SENTCONNECT"]), sum(waits_s["DETACHED"]), len(waits_s["DETACHED"]))


def _port(endpoint: str) -> str:
    return endpoint.rpartition(":")[2]
