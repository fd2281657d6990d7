"""`python -m flowfit.run.launcher WORD ARGUMENT...` is Snakemake, with a shorter start.

If WORD is `local`, it does not see the plugins for clusters and stores. It would import all that
are installed, and pandas and boto3 with them.
"""

import pkgutil
import sys

from flowfit.base import startup

_REMOTE = ("snakemake_executor_plugin_", "snakemake_storage_plugin_")


def main(where: str, *arguments: str) -> None:
    startup.shorten()
    if where == "local":
        modules = [each for each in pkgutil.iter_modules() if not each.name.startswith(_REMOTE)]
        search = pkgutil.iter_modules
        pkgutil.iter_modules = lambda *a, **k: search(*a, **k) if a or k else iter(modules)
    from snakemake import cli

    cli.main(list(arguments))


if __name__ == "__main__":
    main(*sys.argv[1:])
