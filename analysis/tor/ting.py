"""Reads the results of Ting, which are a line of JSON for each pair of relays.

Cangialosi, Levin and Spring, "Ting: Measuring and Exploiting Latencies Between All Tor Nodes".
"""

import json
import math
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from flowfit.analysis import store
from flowfit.analysis.tor.documents import DocumentError
from flowfit.analysis.tor.parsed import Rows
from flowfit.analysis.tor.timings import UNSOUND, fingerprints
from flowfit.base import text


def parse(content: bytes) -> Iterator[Rows | DocumentError]:
    """A damaged line spoils only itself. A pair that Ting could not measure has no row."""
    rows, is_damaged = [], False
    for number, line in enumerate(text.decode(content).splitlines(), 1):
        try:
            rows += _trials(json.loads(line)) if line.strip() else []
        except (*UNSOUND, RecursionError):
            is_damaged = True
            yield DocumentError(f"line {number}: the result of Ting is cut off or damaged")
    if rows:
        yield Rows("relay_rtts", store.frame("relay_rtts", rows))
    elif not is_damaged:
        yield DocumentError("Ting could measure none of its pairs")


def _trials(pair: Any) -> list[dict[str, Any]]:
    one, other = fingerprints(f"{pair['x']['fp']} {pair['y']['fp']}") or []
    return [
        {
            "measured_at": datetime.fromisoformat(trial["start_time"]).replace(tzinfo=UTC),
            "fingerprint": one,
            "other_fingerprint": other,
            "rtt_s": trial["rtt"] / 1000,
        }
        for trial in pair["trials"]
        if math.isfinite(trial.get("rtt", math.nan))
    ]
