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
from flowfit.analysis.tor import reading, tables
from flowfit.analysis.tor.settings import Paths
from flowfit.base import paths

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
#: What a relay passes of its rate, and a window of its cap, where nothing else limits. Between
#: the two no cause is the true one unless it is this far below the other.
_RELAY_SHARE, _WINDOW_SHARE, _APART = 0.75, 0.57, 0.85


def made(files: list[Path], settings: Paths | None = None) -> dict[str, pl.DataFrame]:
    with tempfile.TemporaryDirectory() as scratch:
        reading.read(files, Path(scratch))
        return dict(tables.tables([Path(scratch)], settings or Paths()))


def recorded(folder: Path) -> pl.DataFrame:
    """Its downloads, with their diagnoses."""
    found = made([path for path in folder.iterdir() if path.suffix not in (".json", ".pcapng")])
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
        modelled = made([listed], asked)["what_ifs"].filter(quantity="mean_bps")["ratio"]
    before = means_bps("unchanged")
    measured = [estimates.ratio(means_bps(name), before)._asdict() for name in CHANGES]
    rows = pl.DataFrame({"change": list(CHANGES), "modelled": modelled}).hstack(
        pl.DataFrame(measured)
    )
    return rows.rename({"value": "measured"}).with_columns(
        error=pl.col("modelled") / pl.col("measured") - 1
    )


def diagnoses(folder: Path) -> pl.DataFrame:
    """The root causes, by what the network's settings made the limit."""
    downloads = pl.concat(recorded(folder / name) for name in tor_scenarios.WINDOWS)
    share = _RELAY_SHARE * pl.col("min_rate_limit_bps") / (_WINDOW_SHARE * pl.col("window_cap_bps"))
    is_relay = pl.when(share < _APART).then(pl.lit("slow_relay"))
    truth = is_relay.when(share > 1 / _APART).then(pl.lit("flow_control")).otherwise(pl.lit("both"))
    use = pl.col("window_use")
    return (
        downloads.group_by(truth.alias("truth"), "root_cause")
        .agg(pl.len(), least_window_use=use.min(), median_window_use=use.median())
        .sort("truth", "root_cause")
    )


def unpacked(folder: Path) -> Path:
    for archive in RECORDINGS:
        with tarfile.open(archive) as packed:
            packed.extractall(folder, filter="data")
    return folder


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch_folder, pl.Config(float_precision=3):
        if sys.argv[1:]:
            tor_scenarios.record(results := Path(sys.argv[1]).absolute())
        else:
            results = unpacked(Path(scratch_folder))
        print(diagnoses(results), what_ifs(results), sep="\n")
