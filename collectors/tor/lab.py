"""Measures circuits in a private Tor network, and keeps what it saw as ordinary input files.

`run` starts this module again inside the namespaces, where it reports in lines of JSON.
"""

import json
import os
import platform
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from flowfit.base import files, signals
from flowfit.base.errors import FlowfitError, describe
from flowfit.base.progress import Show
from flowfit.collectors import namespaces
from flowfit.collectors.tor import control, disturbance, network, wide_area
from flowfit.collectors.tor.loopback_capture import capturing
from flowfit.collectors.tor.settings import Lab
from flowfit.collectors.tor.timing import Timer

DOWNLOADS, CAPTURE, SETTINGS = "downloads.tpf", "loopback.pcapng", "lab.json"
ORIGIN = "@flowfit-origin lab\n"
#: A relay's bucket holds a second's worth, so the burst is over well before half of this.
SECONDS_OF_DATA = 5


def run(scenario: Lab, folder: Path, show: Show) -> None:
    """Write the results to `folder`, which must be empty or missing, all at once."""
    network.require_tor()
    settings = scenario.model_dump_json(include=set(Lab.model_fields))
    folder.parent.mkdir(parents=True, exist_ok=True)
    with (
        signals.exiting_on_signals(),
        tempfile.TemporaryDirectory(dir=folder.parent, prefix=".flowfit-tor-") as scratch,
    ):
        command = [sys.executable, "-P", "-m", __name__, settings]
        cause = "the lab stopped before its end"
        with namespaces.isolated(command, cwd=scratch, stdout=subprocess.PIPE) as process:
            disturbance.favour(process.pid)
            for line in process.stdout or ():
                if isinstance(news := json.loads(line), str):
                    cause = news
                else:
                    show(*news)
            if process.wait():
                raise FlowfitError(cause)
        Path(scratch, "results").rename(folder)


def documents(folder: Path) -> list[Path]:
    """The files of a recording that are in Tor's formats."""
    return sorted(
        path for path in folder.iterdir() if path.is_file() and path.name not in (CAPTURE, SETTINGS)
    )


def disturbed(folder: Path) -> int:
    """How many of a recording's downloads were timed while the machine was too busy."""
    return int(json.loads((folder / SETTINGS).read_text())["disturbed_downloads"])


def circuits_of(scenario: Lab) -> list[tuple[str, list[int]]]:
    """How each circuit was picked, and its relays by their place in `rates_bps`, from 1."""
    relays = range(1, len(scenario.rates_bps) + 1)
    chosen = scenario.circuits
    if chosen is None:
        # As in Fig. 6: a long path of fast relays, and short ones with the slowest in each place.
        slowest, *others = sorted(relays, key=lambda relay: scenario.rates_bps[relay - 1])
        fast = others[-2:]
        chosen = [[*fast[:place], slowest, *fast[place:]] for place in range(len(fast) + 1)]
        chosen += [others[-4:]] if len(others) >= 2 else []
    # One draw gives a circuit of each length, so that chance does not blur their differences.
    rng, longest = random.Random(scenario.seed), max(scenario.path_lengths, default=0)
    draws = (rng.sample(relays, longest) for _ in range(scenario.random_circuits))
    drawn = [("uniform", draw[:length]) for draw in draws for length in scenario.path_lengths]
    return [("chosen", path) for path in chosen] * scenario.repeats + drawn


def rounds_of(scenario: Lab) -> list[list[list[int]]]:
    """The circuits that compete in each round, with relays as in `circuits_of`."""
    competing, rng = scenario.competing, np.random.default_rng(scenario.seed)
    weights = np.array(competing.weights or scenario.rates_bps, dtype=np.float64)

    def circuit() -> list[int]:
        picks = rng.choice(len(weights), competing.path_length, False, weights / weights.sum())
        return [int(relay) + 1 for relay in picks]

    rounds = competing.rounds if competing.circuits else 0
    return [[circuit() for _ in range(competing.circuits)] for _ in range(rounds)]


def _measure(scenario: Lab, results: Path) -> None:
    circuits, rounds = circuits_of(scenario), rounds_of(scenario)
    steps = len(circuits) + len(rounds)
    _tell(("starting the network", 0, steps))
    link = (scenario.delay_s, scenario.loss_rate)
    address = wide_area.start(*link, scenario.seed) if any(link) else network.HOST
    tors = network.Network(scenario.rates_bps, address, scenario.congestion_control)
    with control.connected(str(network.CONTROL_PORT)) as controller:
        fingerprints = tors.await_relays(controller)
        control.save_directory(controller, results, ORIGIN)
        tors.stop_voting()
        timer, downloads = Timer(controller), []
        with capturing(
            results / CAPTURE, (network.CONTROL_PORT, network.DIR_PORT, network.OR_PORT)
        ):
            for done, (selection, relays) in enumerate(circuits):
                _tell((f"circuit {done + 1} of {len(circuits)}", done, steps))
                slowest_bps = min(scenario.rates_bps[relay - 1] for relay in relays)
                size = scenario.size_bytes or SECONDS_OF_DATA * slowest_bps // 8
                download = timer.download([fingerprints[relay - 1] for relay in relays], size)
                downloads.append(download | {"SELECTION": selection, "SOURCE": "lab"})
        for done, paths in enumerate(rounds):
            _tell((f"round {done + 1} of {len(rounds)}", len(circuits) + done, steps))
            named = [[fingerprints[relay - 1] for relay in path] for path in paths]
            for download in timer.compete(named, scenario.competing.duration_s):
                downloads.append(download | {"SELECTION": "competing", "SOURCE": "lab-competing"})
        versions = {"tor": controller.get_info("version"), "kernel": platform.release()}
    if all(download["DIDTIMEOUT"] for download in downloads):
        raise FlowfitError(f"every download failed, the first with {downloads[0]['ERRORCODE']}")
    lines = (" ".join(f"{key}={value}" for key, value in sorted(d.items())) for d in downloads)
    tpf = "".join(f"@type torperf 1.1\n{line}\n" for line in lines)
    files.write_text(results / DOWNLOADS, ORIGIN + tpf)
    about = {"format": 1, "origin": "lab", **versions, "load_average": os.getloadavg()[0]}
    about |= {"repeated_downloads": timer.repeated, "disturbed_downloads": timer.disturbed}
    about |= {"scenario": scenario.model_dump(), "fingerprints": fingerprints}
    files.write_text(results / SETTINGS, json.dumps(about, indent=1) + "\n")


def _tell(news: tuple[str, int, int] | str) -> None:
    print(json.dumps(news), flush=True)


if __name__ == "__main__":
    try:
        _measure(Lab.model_validate_json(sys.argv[1]), Path("results"))
    except (FlowfitError, OSError) as error:
        _tell(describe(error) if isinstance(error, OSError) else str(error))
        sys.exit(1)
