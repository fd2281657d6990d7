"""`python -m flowfit.run.steps RESULTS LOG STEP ARGUMENT...` runs one job.

The cause of a failure goes to standard error, and to a file for the `flowfit` command to show.
Everything else that the job says goes to its log.
"""

import json
import os
import sys
import traceback
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from flowfit.base import files
from flowfit.base.errors import FAILED, FlowfitError, describe
from flowfit.run import layout
from flowfit.run.steps import begin


def main(results: str, log: str, step: str, *arguments: str) -> int:
    begin()
    terminal, log_file = os.dup(sys.stderr.fileno()), Path(log).absolute()
    os.chdir(results)
    try:
        with log_file.open("wb") as file:
            os.dup2(file.fileno(), sys.stderr.fileno())
        import_module(f"flowfit.run.steps.{step}").main(*arguments)
    except FlowfitError as error:
        message, status = str(error), error.status
    except OSError as error:
        message, status = describe(error), FAILED
    except MemoryError:
        message, status = f"the step {step} ran out of memory", FAILED
    except Exception as error:
        traceback.print_exc()
        cause = f"{type(error).__name__}: {error}".partition("\n")[0]
        message = f"the step {step} failed: {cause}; please report it with {log_file}"
        status = FAILED
    else:
        return 0
    # The disk may be full.
    for stream in (terminal, sys.stderr.fileno()):
        with suppress(OSError):
            os.write(stream, f"{message}\n".encode(errors="backslashreplace"))
    with suppress(OSError):
        files.write_text(layout.FAILURE, json.dumps({"message": message, "status": status}))
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
