"""`python -m flowfit.run.launcher ARGUMENT...` is Snakemake, which ends with its caller."""

import sys
import threading

from flowfit.base import startup
from flowfit.run import parent_process

if __name__ == "__main__":
    startup.shorten()
    parent_process.follow()
    from snakemake import cli

    try:
        cli.main(sys.argv[1:])
    finally:
        # Its scheduler leaves a timer of a second behind, which Python would wait for.
        for thread in threading.enumerate():
            if isinstance(thread, threading.Timer):
                thread.cancel()
