"""The `flowfit` command. Each subcommand imports what it needs when it runs, to start fast."""

import errno
from importlib import import_module
from typing import Any

import click

from flowfit.base import startup
from flowfit.base.errors import FAILED, FlowfitError, describe, is_out_of_memory, out_of_memory

#: Each command, and the module of this package that has it under the same name.
_MODULES = {
    "analyze": "workflow",
    "capture": "capture",
    "explain": "explain",
    "export": "export",
    "extract": "extract",
    "lab": "lab",
    "model": "model",
    "query": "query",
    "run": "workflow",
    "schema": "schema",
    "simulate": "simulate",
    "tor": "tor",
}


class _Commands(click.Group):
    """Loads a command when it is called, and turns its errors into a message and an exit status."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        # For a name that is unknown all are loaded, so that click can suggest one.
        for name in [cmd_name] if cmd_name in _MODULES else _MODULES:
            self.add_command(getattr(import_module(f"{__name__}.{_MODULES[name]}"), name))
        return super().get_command(ctx, cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except FlowfitError as error:
            message, status = str(error), error.status
        except click.ClickException:
            raise
        # A panic in polars is no Exception.
        except BaseException as error:
            if is_out_of_memory(error):
                message = str(out_of_memory(f"`{ctx.invoked_subcommand}`"))
            elif isinstance(error, OSError) and error.errno != errno.EPIPE:
                message = describe(error)
            else:
                raise
            status = FAILED
        click.echo(f"flowfit: {message}", err=True)
        raise click.exceptions.Exit(status)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="flowfit")
def main() -> None:
    """Why is this TCP flow or Tor path slow, and what would make it faster?

    Exit status: 0 done; 3 done, but some inputs were rejected; 2 a usage error or no usable
    input; 1 anything else.
    """
    startup.shorten()
