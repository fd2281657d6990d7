"""The private networks that test the what-ifs and the diagnosis, and the recording of them."""

import sys
from pathlib import Path

from flowfit.collectors.tor import lab
from flowfit.collectors.tor.settings import Lab

RATES_BPS = [1_000_000 * rate for rate in (2, 2, 3, 4, 6, 8, 12, 16, 24, 36)]
BUSY_CIRCUITS = 10
ADDED_BPS = 24_000_000
_NO_SINGLES = {"circuits": [], "random_circuits": 0}


def _competing(rates_bps: list[int] = RATES_BPS, **changes: object) -> dict[str, object]:
    competing = {"circuits": BUSY_CIRCUITS, "rounds": 30, "duration_s": 8, **changes}
    return {"rates_bps": rates_bps, "delay_s": 0.01, "competing": competing, **_NO_SINGLES}


#: The network as it is, and with each change.
CHANGED = {
    "unchanged": _competing(),
    "drop-slowest": _competing(RATES_BPS[3:]),
    "drop-fastest": _competing(RATES_BPS[:-2]),
    "add": _competing([*RATES_BPS, *[ADDED_BPS] * 3]),
    "reweight": _competing(weights=[*RATES_BPS[:-2], *(rate / 5 for rate in RATES_BPS[-2:])]),
    "five-hops": _competing(path_length=5),
    "uniform": _competing(weights=[1] * len(RATES_BPS)),
}
#: Single downloads under fixed windows. Each circuit has one of the first six relays.
WINDOWS = {
    f"windows-{delay_ms}-ms": {
        "rates_bps": [1_000_000 * rate for rate in (2, 4, 8, 16, 32, 100, 100, 100)],
        "delay_s": delay_ms / 1000,
        "congestion_control": False,
        "circuits": [path for own in range(1, 7) for path in ([7, own, 8], [7, 8, own])],
        "repeats": 1,
        "random_circuits": 0,
        "size_bytes": 2 << 20,
    }
    for delay_ms in (15, 40, 80)
}
#: The same under congestion control, with a file that leaves its window time to grow.
GROWING = {
    name.replace("windows", "growing"): scenario
    | {"congestion_control": True, "size_bytes": 5 << 20}
    for name, scenario in WINDOWS.items()
}


def record(folder: Path) -> None:
    """Each into a folder of its name, unless that is there. All take about an hour."""
    for seed, (name, scenario) in enumerate((WINDOWS | CHANGED | GROWING).items(), 1):
        if not (folder / name).exists():
            print(f"recording {name}", file=sys.stderr, flush=True)
            lab.run(Lab.model_validate(scenario | {"seed": seed}), folder / name, lambda *_: None)
