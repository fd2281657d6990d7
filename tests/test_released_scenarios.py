"""A released scenario gives, for one seed, the captures and the run's id that it always has.

Each line of released_scenarios.txt has a scenario drawn at random, and what the release made of it.
"""

import hashlib
import json
from pathlib import Path

from flowfit.collectors.scenario import Scenario
from flowfit.collectors.simulator import Run, record

LINES = Path(__file__).with_name("released_scenarios.txt").read_text().splitlines()


def test_released_scenarios_keep_their_ids_and_their_captures(tmp_path):
    assert LINES
    for number, released in enumerate(map(json.loads, LINES)):
        scenario = Scenario.of(released["scenario"])
        record(run := Run(scenario, scenario.seed), folder := tmp_path / str(number))
        content = b"".join(path.read_bytes() for path in sorted(folder.glob("*.pcap")))
        digest = hashlib.sha256(content).hexdigest()[:16]
        assert (number, run.id, digest) == (number, released["run_id"], released["captures"])
