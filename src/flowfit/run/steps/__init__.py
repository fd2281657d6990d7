"""The workflow's jobs. Each rule has a module of its name here, whose `main` the job calls.

A job runs in the results folder, and joins its files to a library function. It imports only what
it needs: start-up is most of its cost, and an edit to anything that it imports redoes it.
"""

import json
from typing import Any

from flowfit.base import files
from flowfit.run import layout


def saved_config() -> dict[str, Any]:
    """As plain values, which spares a job the import of the whole schema."""
    return dict(json.loads(layout.CONFIG.read_bytes()))


def report_progress(job: str, done_bytes: float, total_bytes: float) -> None:
    """For the command's progress bar."""
    files.write_text(layout.PROGRESS / job, json.dumps([done_bytes, total_bytes]))
