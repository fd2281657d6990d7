"""`python -m flowfit.run.steps RESULTS LOG STEP ARGUMENT...` runs one job.

The cause of a failure goes to standard error, and to a file for the `flowfit` command to show.
Everything else that the job says goes to its log.
"""

import json
import os
import sys
import traceback
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from flowfit.base import files
from flowfit.base.errors import FlowfitError, describe, is_out_of_memory, out_of_memory
from flowfit.run import layout, processes


def main(results: str, log: str, step: str, *arguments: str) -> int:
    processes.begin()
    terminal, log_file = os.dup(sys.stderr.fileno()), Path(log).absolute()
    os.chdir(results)
    try:
        with log_file.open("wb") as file:
            os.dup2(file.fileno(), sys.stderr.fileno())
        import_module(f"flowfit.run.steps.{step}").main(*arguments)
    except FlowfitError as error:
        failure = error
    # A panic in polars is no Exception.
    except BaseException as error:
        failure = _explained(error, step, log_file)
    else:
        return 0
    message, status = str(failure), failure.status
    # The disk may be full.
    for stream in (terminal, sys.stderr.fileno()):
        with suppress(OSError):
            os.write(stream, f"{message}\n".encode(errors="backslashreplace"))
    with suppress(OSError):
        files.write_text(layout.FAILURE, json.dumps({"message": message, "status": status}))
    return status


def _explained(error: BaseException, step: str, log_file: Path) -> FlowfitError:
    if isinstance(error, KeyboardInterrupt | SystemExit):
        raise error
    if is_out_of_memory(error):
        return out_of_memory(f"the step {step}")
    if isinstance(error, BrokenExecutor):
        return out_of_memory(f"a process of the step {step} was killed, so it probably")
    if isinstance(error, OSError):
        return FlowfitError(describe(error))
    traceback.print_exception(error)
    cause = f"{type(error).__name__}: {error}".partition("\n")[0]
    return FlowfitError(f"the step {step} failed: {cause}; please report it with {log_file}")


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
