"""Breaks a download's time into phases, from the few moments that Torperf and OnionPerf note."""

from collections.abc import Mapping, Sequence
from itertools import pairwise, takewhile
from statistics import median
from typing import Any, NamedTuple

from flowfit.analysis.tor.timings import STEADY_BYTES

Row = Mapping[str, Any]

#: tor gives up on a stream that is unanswered for 10 s twice, and then for 15 s each time
#: (compute_retry_timeout in connection_edge.c). It looks once a second, by whole seconds.
EARLY_TIMEOUT_S, EARLY_TIMEOUTS, LATER_TIMEOUT_S, TIMEOUT_ERROR_S = 10, 2, 15, 1
#: A tenth has stalled if it takes this many times the median tenth, and longer than that by more
#: than TCP's first timeout (RFC 6298) and than a slow start could.
_STALL_FACTOR, _STALL_S, _STALL_RTTS = 4, 1, 6
#: The first tenths are a ramp while each takes this many times the median. It costs at most so
#: many round trips, in which a window doubles a thousandfold.
_RAMP_FACTOR, _RAMP_RTTS = 1.25, 10
#: From a first window of 10 segments, TCP sends 200 kB in so many more round trips (RFC 6928).
_SMALL_RAMP_RTTS = 3
#: Nine in ten of Torperf's streams that are not retried connect within so many round trips.
_CONNECT_RTTS = 3
#: A proxy that says "connected" sooner has not waited for the exit.
_LEAST_CONNECT_S = 0.01


class Phases(NamedTuple):
    """The columns of download_diagnoses."""

    circuit_s: float | None
    retry_s: float | None
    retries: int | None
    connect_s: float
    answer_s: float
    ramp_s: float | None
    stall_s: float | None
    steady_s: float


def of(download: Row) -> Phases:
    """Of one that finished, and has the times of its request and its first byte."""
    circuit_s, retry_s, retries = _before_connecting(download)
    connect_s = max(0, download["connected_s"] - (circuit_s or 0) - (retry_s or 0))
    transfer_s = max(0, download["duration_s"] - download["connected_s"] - download["rtt_s"])
    ramp_s, stall_s = _lost(download, path_rtt_s(download, connect_s), transfer_s)
    steady_s = max(0, transfer_s - (ramp_s or 0) - (stall_s or 0))
    answer_s = download["rtt_s"]
    return Phases(circuit_s, retry_s, retries, connect_s, answer_s, ramp_s, stall_s, steady_s)


def path_rtt_s(download: Row, connect_s: float) -> float:
    """To the server and back. Connecting through an exit takes that too, and so does the answer."""
    is_round_trip = download["server"] == "public" and connect_s >= _LEAST_CONNECT_S
    return float(min(download["rtt_s"], connect_s) if is_round_trip else download["rtt_s"])


def _before_connecting(download: Row) -> tuple[float | None, float | None, int | None]:
    """The wait for a circuit, and the time and number of the tries that were given up."""
    waited_s = download["connected_s"]
    if download["abandoned"] is not None:
        retry_s = min(waited_s, download["abandoned_s"])
        # An onion service's stream has no circuit until the rendezvous is over.
        is_public = download["server"] == "public"
        circuit_s = min(waited_s - retry_s, download["unattached_s"]) if is_public else None
        return circuit_s, retry_s, download["abandoned"]
    if download["server"] == "onion":
        return None, None, None
    launched_s, built_s = download["launched_s"], download["built_s"]
    # A slow answer must not hide a timeout.
    rtt_s = min(download["rtt_s"], TIMEOUT_ERROR_S / 2)
    # Only the circuit that carried it is on record. If that came just in time, it was waited for.
    if built_s is not None and 0 <= waited_s - built_s <= max(_CONNECT_RTTS * rtt_s, 1):
        retries, retry_s = _timeouts(launched_s)
        return max(0, built_s - retry_s), retry_s, retries
    retries, retry_s = _timeouts(waited_s - rtt_s)
    circuit_s = None if built_s is None else max(0, min(built_s, waited_s) - retry_s)
    return circuit_s, retry_s, retries


def _timeouts(within_s: float) -> tuple[int, float]:
    """How many of tor's timeouts a wait of this length has in it, and their time."""
    early_s = EARLY_TIMEOUTS * EARLY_TIMEOUT_S
    reached_s = max(0, within_s + TIMEOUT_ERROR_S)
    early = int(min(reached_s, early_s) // EARLY_TIMEOUT_S)
    later = int(max(0, reached_s - early_s) // LATER_TIMEOUT_S)
    due_s = early * EARLY_TIMEOUT_S + later * LATER_TIMEOUT_S
    return early + later, min(within_s, due_s + TIMEOUT_ERROR_S) if early else 0


def _lost(download: Row, rtt_s: float, transfer_s: float) -> tuple[float | None, float | None]:
    """By the ramp and by stalls."""
    is_small = download["size_bytes"] < STEADY_BYTES
    ramp_s, stall_s = None, None
    tenths_s = [end_s - start_s for start_s, end_s in pairwise([0, *download["tenths_s"]])]
    if len(tenths_s) == 10 and min(tenths_s) >= 0:
        ramp_s, stall_s = _excess(tenths_s, rtt_s)
    if is_small:
        ramp_s = max(0, min(transfer_s - (stall_s or 0), _SMALL_RAMP_RTTS * rtt_s))
    return ramp_s, stall_s


def _excess(tenths_s: Sequence[float], rtt_s: float) -> tuple[float, float]:
    usual_s = median(tenths_s)

    def has_stalled(place: int) -> bool:
        rtts = _STALL_RTTS if place else _RAMP_RTTS
        return tenths_s[place] > max(_STALL_FACTOR * usual_s, usual_s + max(_STALL_S, rtts * rtt_s))

    places = range(len(tenths_s))
    slow = takewhile(lambda place: tenths_s[place] > _RAMP_FACTOR * usual_s, places)
    ramp_s = sum(tenths_s[place] - usual_s for place in slow if not has_stalled(place))
    stall_s = sum(tenths_s[place] - usual_s for place in places if has_stalled(place))
    return min(ramp_s, _RAMP_RTTS * rtt_s), stall_s
