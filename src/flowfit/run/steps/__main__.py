"""Runs one job, and leaves the cause of a failure for the command to show."""

import json
import os
import sys
from importlib import import_module

from flowfit.base import files, startup
from flowfit.base.errors import FAILED, FlowfitError, describe
from flowfit.run import layout, parent_process


def main(name: str, *arguments: str) -> int:
    parent_process.follow()
    startup.shorten()
    # The last digits of a sum depend on how it is split among threads.
    os.environ.update(POLARS_MAX_THREADS="1", OPENBLAS_NUM_THREADS="1")
    stage, job = name.split(".")
    try:
        getattr(import_module(f"flowfit.run.steps.{stage}"), job)(*arguments)
    except FlowfitError as error:
        message, status = str(error), error.status
    except OSError as error:
        message, status = describe(error), FAILED
    else:
        return 0
    print(message, file=sys.stderr)
    files.write_text(layout.FAILURE, json.dumps({"message": message, "status": status}))
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
