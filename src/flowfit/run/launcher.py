"""`python -m flowfit.run.launcher ARGUMENT...` is Snakemake, which ends with its caller."""

import sys

from flowfit.base import startup
from flowfit.run import parent_process

if __name__ == "__main__":
    startup.shorten()
    parent_process.follow()
    from snakemake import cli

    cli.main(sys.argv[1:])
