"""Reads the lists of times that tornettools makes, of the real network and of a simulation."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from flowfit.analysis.tor.documents import DocumentError, from_json
from flowfit.analysis.tor.parsed import SAMPLES, Rows
from flowfit.analysis.tor.timings import UNSOUND
from flowfit.collectors.tor import kinds

#: Each list's measure, and the factor to seconds or bit/s. A simulation's Mbit has 2^20 bits.
_MEASURES = {
    "circuit_build_times": ("circuit_build", 1),
    "circuit_rtt": ("rtt", 1),
    "throughput": ("throughput", 1),
    "client_goodput": ("throughput", 1),
    "client_goodput_5MiB": ("last_mib", 1),
    "perfclient_circuit_build_time": ("circuit_build", 1),
    "round_trip_time": ("rtt", 1),
    "perfclient_goodput": ("throughput", 2**20),
    "perfclient_goodput_5MiB": ("last_mib", 2**20),
}
_BY_SIZE = ("download_times", "time_to_last_byte_recv")
#: The later versions put this before the name of a list that is about onion services.
_ONION = "onionservice_"


def parse(content: bytes, name: str) -> Rows:
    """Raises DocumentError."""
    try:
        lists = from_json(content)
        if simulated := kinds.SIMULATED_NAME.search(name):
            is_onion = simulated["server"] == "onionservice"
            lists = {_ONION * is_onion + simulated["measure"]: lists}
        parts = [part for key, values in lists.items() for part in _samples(key, values)]
    except (*UNSOUND, RecursionError, pl.exceptions.PolarsError):
        raise DocumentError("the JSON does not hold tornettools' lists of numbers") from None
    samples = pl.concat([pl.DataFrame(schema=SAMPLES), *parts], how="diagonal")
    samples = samples.filter(pl.col("value") > 0, pl.col("value").is_finite())
    if samples.is_empty():
        raise DocumentError("tornettools' lists of times are empty")
    origin = "simulated" if simulated else None
    return Rows("samples", samples.with_columns(origin=pl.lit(origin, pl.String)), origin)


def _samples(key: str, values: Any) -> Iterator[pl.DataFrame]:
    def frame(numbers: list[float], measure: str, factor: int, size: int | None) -> pl.DataFrame:
        return pl.DataFrame({"value": [factor * float(each) for each in numbers]}).select(
            pl.col("value").cast(pl.Float64),
            server=pl.lit("onion" if key.startswith(_ONION) else "public"),
            measure=pl.lit(measure),
            size_bytes=pl.lit(size, pl.Int64),
        )

    if (name := key.removeprefix(_ONION)) in _MEASURES:
        yield frame(values, *_MEASURES[name], None)
    elif name in _BY_SIZE:
        # The versions that also list all sizes together time from the request, not the start.
        measure = "response" if "ALL" in values else "last_byte"
        yield from (frame(values[size], measure, 1, int(size)) for size in values if size != "ALL")
