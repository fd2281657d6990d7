"""Parses a bundle of Tor's files."""

import json

from flowfit.analysis.tor import reading
from flowfit.collectors import s3
from flowfit.collectors.tor.coverage import Gap
from flowfit.collectors.tor.settings import Fetch
from flowfit.run import bundles, layout
from flowfit.run.steps import saved_config


def main(key: str) -> None:
    inputs, days, gaps = bundles.load(layout.manifest(key)).files, None, []
    if key == "tor.fetch":
        # CollecTor's archives hold whole months.
        days = Fetch.model_validate(saved_config()["tor"]["fetch"]).days
        gaps = [Gap(*gap) for gap in json.loads(layout.COLLECTOR_GAPS.read_bytes())]
    with s3.fetched(inputs):
        names = {file.path: file.name for file in inputs}
        reading.read(names, layout.TOR_PARSED / key, days, names, gaps)
