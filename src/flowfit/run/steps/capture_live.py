"""Records one of the config's live captures."""

import json
from collections import defaultdict
from dataclasses import asdict

from flowfit.base import files
from flowfit.base.errors import FlowfitError
from flowfit.collectors.live import recording
from flowfit.collectors.live.request import Request
from flowfit.run import bundles, layout
from flowfit.run.steps import saved_config

#: It is written when a capture has reached its bound.
SUMMARY = "summary.json"


def main(name: str, version: str) -> None:
    """Record once. The files of a capture that was cut short are kept, and analysed too."""
    config = saved_config()
    request, folder = Request(**config["capture"][name]), layout.LIVE_CAPTURES / f"{name}-{version}"
    if not (folder / SUMMARY).exists():
        made = recording.record(request, folder)
        if made.end == "interrupt":
            raise FlowfitError(f"the capture `{name}` was interrupted; {folder} has its packets")
        summary = {"request": request.model_dump(), **asdict(made)}
        files.write_text(folder / SUMMARY, json.dumps(summary, default=str, indent=2) + "\n")
    # A file's name ends in its number, after what all the files of one capture share.
    paths = sorted(folder.glob("*.pcapng"), key=lambda path: (len(path.name), path.name))
    series = defaultdict(list)
    for path in paths:
        series[path.name.rpartition("-")[0]].append(path)
    bundles.save(bundles.of_collected(series.values()), layout.manifest(f"live.{name}"))
