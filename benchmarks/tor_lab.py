"""Sets the what-ifs and the diagnosis of downloads against real tor processes.

Usage: tor_lab.py [FOLDER]. With a folder, the private networks are recorded there first, which
takes an hour. Without one, the recordings in benchmarks/recordings are used.
"""

import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import tor_scenarios
from tor_scenarios import ADDED_BPS, BUSY_CIRCUITS, RATES_BPS

from flowfit.analysis.studies.framework import estimates
from flowfit.analysis.studies.tor.measured import PASSED_SHARE
from flowfit.analysis.tor import tables
from flowfit.analysis.tor.settings import Paths
from flowfit.base import paths
from flowfit.models import tor_window

RECORDINGS = [
    Path(__file__).parent / "recordings/tor-networks.tar.xz",
    paths.RECORDINGS / "tor-competing.tar.xz",
]
#: Each of `tor_scenarios.CHANGED` as a what-if.
CHANGES = {
    "drop-slowest": {"drop": "slowest:30%"},
    "drop-fastest": {"drop": "fastest:2"},
    "add": {"add": [{"count": 3, "rate_bps": ADDED_BPS}]},
    "reweight": {"reweight": {"fastest:2": 0.2}},
    "five-hops": {"path_length": 5},
    "uniform": {"selection": "uniform"},
}
MOST_ERROR = 0.15
#: How far what a relay passes must be from the rate through idle relays, for one of the two to be
#: the true limit.
_APART = 0.85
_IDLE_BPS = 100e6


def recorded(folder: Path, with_descriptors: bool = True) -> pl.DataFrame:
    """Its downloads, with their diagnoses."""
    wanted = ["*consensus", "*.tpf", *["*descriptors"] * with_descriptors]
    found = tables.of_files((path for pattern in wanted for path in folder.glob(pattern)), Paths())
    return found["downloads"].join(found["download_diagnoses"], on="download_id")


def what_ifs(folder: Path) -> pl.DataFrame:
    """The mean rate after each change over that before it."""

    def means_bps(name: str) -> np.ndarray:
        rates_bps = recorded(folder / name).sort("started_at")["steady_bps"].fill_null(0)
        return np.asarray(rates_bps.to_numpy().reshape(-1, BUSY_CIRCUITS).mean(axis=1))

    with tempfile.TemporaryDirectory() as scratch:
        listed = Path(scratch, "relays.csv")
        listed.write_text("\n".join(["bandwidth (bps)", *map(str, RATES_BPS)]))
        asked = Paths.model_validate(
            {"busy_circuits": BUSY_CIRCUITS, "what_if": [*CHANGES.values()]}
        )
        modelled = tables.of_files([listed], asked)["what_ifs"].filter(quantity="mean_bps")["ratio"]
    before = means_bps("unchanged")
    measured = [estimates.ratio(means_bps(name), before)._asdict() for name in CHANGES]
    rows = pl.DataFrame({"change": list(CHANGES), "modelled": modelled}).hstack(
        pl.DataFrame(measured)
    )
    return rows.rename({"value": "measured"}).with_columns(
        error=pl.col("modelled") / pl.col("measured") - 1
    )


def singles(folder: Path) -> pl.DataFrame:
    """Each download with its true limit, and its root cause with and without the relays' limits."""

    def of(name: str) -> pl.DataFrame:
        limit_bps, steady_bps = pl.col("min_rate_limit_bps"), pl.col("steady_bps")
        passed_bps, idle_bps = PASSED_SHARE * limit_bps, steady_bps.filter(limit_bps == _IDLE_BPS)
        is_relay = pl.when(passed_bps < _APART * idle_bps.min()).then(pl.lit("relay"))
        truth = is_relay.when(_APART * passed_bps > idle_bps.max()).then(pl.lit("window"))
        return recorded(folder / name).with_columns(
            flow_control=pl.lit(name.partition("-")[0]),
            truth=truth.otherwise(pl.lit("either")),
            blind=recorded(folder / name, with_descriptors=False)["root_cause"],
        )

    return pl.concat(map(of, tor_scenarios.WINDOWS | tor_scenarios.GROWING))


def times_over_modelled(downloads: pl.DataFrame) -> pl.DataFrame:
    """Of the downloads that only their window held back, from the request on."""
    idle = downloads.filter(truth="window")
    modelled_s = [
        tor_window.download_time_s(
            size, rate_bps=PASSED_SHARE * rate, rtt_s=rtt_s, congestion_control=kind == "growing"
        )
        for size, rate, rtt_s, kind in idle[
            "size_bytes", "min_rate_limit_bps", "rtt_s", "flow_control"
        ].rows()
    ]
    ratio = 8 * pl.col("size_bytes") / pl.col("goodput_bps") / pl.col("modelled_s")
    by_kind = idle.with_columns(modelled_s=pl.Series(modelled_s)).group_by(
        "flow_control", maintain_order=True
    )
    return by_kind.agg(least=ratio.min(), median=ratio.median(), most=ratio.max())


def unpacked(folder: Path) -> Path:
    for archive in RECORDINGS:
        with tarfile.open(archive) as packed:
            packed.extractall(folder, filter="data")
    return folder


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch_folder, pl.Config(float_precision=3, tbl_rows=40):
        if sys.argv[1:]:
            tor_scenarios.record(results := Path(sys.argv[1]).absolute())
        else:
            results = unpacked(Path(scratch_folder))
        timed = singles(results)
        for said in ("root_cause", "blind"):
            print(timed.group_by(key := ["flow_control", "truth", said]).len().sort(key))
        print(times_over_modelled(timed), what_ifs(results), sep="\n")
