"""Gives each download the cause that took most of its time, and the remedy for that."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import polars as pl

from flowfit.analysis import store
from flowfit.analysis.tor import phases
from flowfit.analysis.tor.listing import has_congestion_control
from flowfit.analysis.tor.phases import Phases, Row
from flowfit.base import units
from flowfit.models import tor_window

#: In the private network (benchmarks/tor_lab.py), a download that only its window holds back gets
#: a little over half of what that allows at the idle RTT, and a relay passes 75% of its limit.
WINDOW_FULL, WINDOW_SPARE, RELAY_FULL = 0.5, 0.4, 0.7
#: A rate is still rising if tenths 7 to 9 are so many times as fast as tenths 3 to 5.
_RISING = 1.15
#: No download outruns its window, so beyond this share nothing is known of the window's RTT.
_WINDOW_OUTRUN = 1.5
#: No path on Earth has a longer round trip, but for its queues.
_LONGEST_RTT_S = 1.5
#: The window goes from the client to the exit. In Torperf's files that round trip is about this
#: share of the one to the server, and a last hop below the second share was not timed rightly.
_EXIT_SHARE, _LEAST_EXIT_SHARE = 0.65, 0.2
#: Each remedy's name, and how to make it.
_REMEDIES = {
    "race_circuits": "Open a second stream on another circuit if the first has no answer within a "
    "few round trips. tor's own timeout cannot be set below 10 s.",
    "build_ahead": "Keep tor running and in use, so that it has a circuit ready.",
    "reuse_circuit": "Keep the connection or its circuit open for further requests.",
    "change_exit": "Use another exit, and check the server's DNS and its backlog of connections.",
    "answer_faster": "Time the request at the server. If it is quick there, use another circuit.",
    "halve_rtt": "Halve the round trip, with relays and a server that are closer"
    " together. Choosing relays by location weakens anonymity.",
    "congestion_control": "Use tor 0.4.7 or later at both ends: its congestion control replaces"
    " the fixed window.",
    "new_circuit": "Use another circuit, or two at once (conflux, from tor 0.4.8). If"
    " every circuit is this slow, check the guard (the first relay), the"
    " client's link and the server.",
}


class Cause(NamedTuple):
    name: str
    time_s: float
    confidence: str
    evidence: str
    remedy: str | None
    #: The most that the remedy can save.
    saving_s: float = 0


def diagnose(downloads: pl.DataFrame) -> pl.DataFrame:
    """The download_diagnoses table, from downloads with all of their evidence."""
    rows = (
        {"download_id": download["download_id"]} | _diagnosis(download)
        for download in downloads.iter_rows(named=True)
    )
    return store.frame("download_diagnoses", rows)


def _diagnosis(download: Row) -> dict[str, Any]:
    if download["error"]:
        return _failure(download)
    times = [download[name] for name in ("connected_s", "rtt_s", "duration_s")]
    if None in times or not 0 <= times[0] <= times[0] + times[1] <= times[2] + 1e-5:
        evidence = "The download's record lacks a timestamp, or its timestamps are out of order."
        return {"root_cause": "unknown", "evidence": evidence}
    spent = phases.of(download)
    rtt_s = phases.path_rtt_s(download, spent.connect_s)
    use, steady = _steady(download, spent, rtt_s)
    root = max(steady, *_others(download, spent, rtt_s), key=lambda cause: cause.time_s)
    left_s = download["duration_s"] - root.saving_s
    return spent._asdict() | {
        "window_use": use or None,
        "root_cause": root.name,
        "root_cause_s": root.time_s,
        "confidence": root.confidence,
        "evidence": root.evidence,
        "remedy": root.remedy,
        "how": _REMEDIES.get(root.remedy or ""),
        "speedup": download["duration_s"] / left_s if root.remedy and left_s > 0 else None,
    }


def _failure(download: Row) -> dict[str, Any]:
    if download["connected_s"] is None:
        name, evidence = "no_connection", "No stream to the server could be opened."
        if tries := download["abandoned"]:
            evidence += f" tor abandoned {units.count(tries, 'attempt')} before the last one."
    elif download["rtt_s"] is None:
        name, evidence = "no_answer", "The stream was opened, but the request got no answer."
    else:
        name, evidence = "cut_off", "The response began, but did not finish."
    return {"root_cause": name, "confidence": "measured", "evidence": evidence}


def _others(download: Row, spent: Phases, rtt_s: float) -> Iterator[Cause]:
    """The causes of all phases but the steady one."""
    said, rtt = units.duration, units.duration(rtt_s)
    if (time_s := spent.retry_s) and spent.retries:
        tries = units.count(spent.retries, "attempt")
        if download["abandoned"] is not None:
            confidence, words = (
                "measured",
                f"tor abandoned {tries} to connect, which took {said(time_s)}.",
            )
        else:
            confidence = "uncertain" if spent.circuit_s is None else "inferred"
            words = (
                f"Connecting took {said(download['connected_s'])}, though a round trip takes {rtt}."
                f" That fits {tries} that got no answer: tor waits 10 s, and then uses another"
                " circuit. The relays that did not answer were not recorded."
                + " A slow build of the circuit would look the same."
                * (spent.circuit_s is None)
            )
        yield Cause("stream_retry", time_s, confidence, words, "race_circuits", time_s)
    if time_s := spent.circuit_s:
        words = f"It waited {said(time_s)} for a circuit to be built."
        yield Cause("circuit_build", time_s, "measured", words, "build_ahead", time_s)
    time_s, took = max(0, spent.connect_s - rtt_s), said(spent.connect_s)
    if download["server"] == "onion":
        words = (
            f"Reaching the onion service took {took}, though a round trip takes {rtt}. That covers"
            " fetching its descriptor, the introduction and the rendezvous, including any failed"
            " attempts."
        )
        yield Cause("onion_setup", time_s, "measured", words, "reuse_circuit", time_s)
    else:
        words = (
            f"Connecting took {took}, though a round trip takes {rtt}. The exit's DNS lookup, a"
            f" lost SYN{', a circuit being built' * (spent.circuit_s is None)} or a busy relay"
            " could be the reason."
        )
        yield Cause("slow_connect", time_s, "uncertain", words, "change_exit", time_s)
    time_s = spent.answer_s - rtt_s
    words = (
        f"The first byte came after {said(spent.answer_s)}, though connecting took {rtt}. A slow"
        " server or a queue in a relay could be the reason."
    )
    yield Cause("slow_answer", time_s, "uncertain", words, "answer_faster", time_s)
    time_s, ramp_s = min(spent.connect_s, rtt_s) + rtt_s, spent.ramp_s or 0
    saving_s = (time_s + ramp_s) / 2
    words = (
        f"Connecting and sending the request each take a round trip of {rtt} before any data comes."
    )
    words += " A round trip this long is mostly spent in queues." * (rtt_s > _LONGEST_RTT_S)
    yield Cause("round_trips", time_s, "measured", words, "halve_rtt", saving_s)
    words = (
        f"It lost {said(ramp_s)} while its rate ramped up, with a round trip of {rtt}. That fits"
        " slow start on the connections along its path."
    )
    yield Cause("slow_start", ramp_s, "inferred", words, "halve_rtt", saving_s)
    if time_s := spent.stall_s:
        words = (
            f"A part of the file took {said(time_s)} longer than it would have at the rate of the"
            " rest. A TCP timeout between relays, a relay's queue or a pause at the server could be"
            " the reason."
        )
        yield Cause("stall", time_s, "measured", words, "new_circuit", time_s)


def _steady(download: Row, spent: Phases, rtt_s: float) -> tuple[float | None, Cause]:
    """The share of what flow control allows that it used, and what held it to that."""
    size_bytes, time_s = download["size_bytes"], spent.steady_s
    if not (time_s and size_bytes):
        return None, Cause("unknown", 0, "uncertain", "", None)
    is_adaptive = has_congestion_control(download["started_at"], download["cc_alg"])
    window_rtt_s, is_exact = _window_rtt_s(download, rtt_s)
    fixed_s, grown_s = (
        float(tor_window.download_times_s(size_bytes, math.inf, window_rtt_s, each)) - window_rtt_s
        for each in (False, True)
    )
    if is_adaptive:
        # Such a window has the ramp in it.
        slowest_s = tor_window.slowest_growth_rounds(size_bytes) * window_rtt_s
        use, window = slowest_s / (time_s + (spent.ramp_s or 0)), "a slowly growing window"
    else:
        use, window = fixed_s / time_s, "Tor's fixed window"
    ran = f"It ran at {units.rate(8 * size_bytes / time_s)}"
    allowed = f"what {window} allows at a round trip of {units.duration(window_rtt_s)}"
    against = f"{ran}, which is {use:.0%} of {allowed}." if use else f"{ran}."
    least_s = max(
        grown_s if is_adaptive else fixed_s,
        8 * size_bytes / (download["best_limit_bps"] or math.inf),
    )
    # Another circuit would not have this one's stalls either.
    most_s = max(0, time_s - least_s) + (spent.stall_s or 0)
    rate_bps = download["steady_bps"] or 8 * size_bytes / time_s
    if (limit_bps := download["min_rate_limit_bps"]) and rate_bps >= RELAY_FULL * limit_bps:
        limited = f"the relay {download['tightest_relay']} is limited to {units.rate(limit_bps)}"
        return use, Cause(
            "slow_relay", time_s, "inferred", f"{ran}, and {limited}.", "new_circuit", most_s
        )
    if (is_queued := window_rtt_s > _LONGEST_RTT_S) or use <= WINDOW_SPARE:
        if is_queued:
            against = (
                f"{ran}, and a round trip of {units.duration(window_rtt_s)} is mostly queueing"
                " delay."
            )
        words = (
            f"{against} The limit was a relay, the client's link or the server, rather than Tor's"
            " window."
        )
        return use, Cause(
            "slow_path", time_s, "inferred", words + _suspect(download), "new_circuit", most_s
        )
    if is_adaptive:
        return use, _under_growing_window(download, time_s, ran, against)
    margin = 1 if is_exact else 1 / _EXIT_SHARE
    if use < WINDOW_FULL * margin:
        words = (
            f"{against} The limit could be the window or a busy relay. To check, run two downloads"
            " at once on one circuit: if each is as fast as one alone, the limit is the window."
        )
        return use, Cause("window_or_relay", time_s, "uncertain", words, "new_circuit", time_s / 2)
    words = (
        f"{against} In practice, a download that reaches about half of that is limited by the"
        " window."
    )
    if use > 1:
        words = (
            f"{ran}. That fills {window} if the round trip inside Tor is"
            f" {units.duration(window_rtt_s / use)}. The record shows only that it is at most"
            f" {units.duration(window_rtt_s)}."
        )
    if use > _WINDOW_OUTRUN * margin:
        return use, Cause(
            "unknown",
            time_s,
            "uncertain",
            f"{words} The two differ too much to name a cause.",
            None,
        )
    # A small file is over before a growing window has passed the fixed one.
    remedy = "congestion_control" if grown_s < time_s / 2 else "halve_rtt"
    return use, Cause(
        "flow_control", time_s, "inferred", words, remedy, max(time_s - grown_s, time_s / 2)
    )


def _under_growing_window(download: Row, time_s: float, ran: str, against: str) -> Cause:
    """A relay's limit would show as a rate that has stopped rising."""
    ends_s = download["tenths_s"]
    if (
        len(ends_s) == 10
        and 0 < _RISING * (late_s := ends_s[8] - ends_s[5]) < ends_s[4] - ends_s[1]
    ):
        words = (
            f"{ran}, and near its end {(ends_s[4] - ends_s[1]) / late_s:.1f} times as fast as in "
            "its first half. So Tor's congestion window was still growing."
        )
        return Cause("slow_start", time_s, "inferred", words, "halve_rtt", time_s / 2)
    words = (
        f"{against} The limit could be a congestion window that has stopped growing, or a busy"
        " relay."
    )
    return Cause("window_or_relay", time_s, "uncertain", words, "new_circuit", time_s / 2)


def _suspect(download: Row) -> str:
    if download["min_weight"] is None or download["origin"] == "lab":
        return ""
    half = " on the client's side of the rendezvous" * (download["server"] == "onion")
    return (
        f" The relay with the lowest consensus weight{half} is {download['lightest_relay']}"
        f" ({download['min_weight']:,}), but weights are a weak guide."
    )


def _window_rtt_s(download: Row, rtt_s: float) -> tuple[float, bool]:
    """The round trip between the two ends of the window, or else one that is no shorter."""
    if download["server"] == "onion" or download["origin"] == "lab":
        return rtt_s, True
    # A last hop that took longer had to open a connection first.
    if _LEAST_EXIT_SHARE * rtt_s <= (last_hop_s := download["last_hop_s"] or 0) < rtt_s:
        return last_hop_s, True
    return rtt_s, False
