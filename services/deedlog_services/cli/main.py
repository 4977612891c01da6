"""The entry point. Exit status: 0 fine; 1 a check failed or input was rejected; 2 wrong usage,
or nothing to talk to."""

import io
import pkgutil
import sys
from importlib import import_module
from typing import Annotated

import typer

from deedlog import __version__
from deedlog.errors import DeedlogError, Misconfigured, Unavailable
from deedlog_services.cli import commands
from deedlog_services.cli.options import PANELS, Config, use_config
from deedlog_services.runtime.output import warn


def _print_version(asked: bool) -> None:
    if asked:
        print(f"deedlog {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
    config: Config = None,
) -> None:
    """A provenance ledger for teams of AI agents: who did what, on whose behalf, with proof."""
    use_config(config)


def create_app(only: str | None = None) -> typer.Typer:
    """Build the Typer app from every module of commands, or from `only` that module."""
    app = typer.Typer(
        callback=_root, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
    )
    names = [only] if only else [module.name for module in pkgutil.iter_modules(commands.__path__)]
    for name in names:
        part = import_module(f"{commands.__name__}.{name}").app
        app.registered_commands += part.registered_commands
        app.registered_groups += part.registered_groups
    # Help shows its panels in the order that it first meets them.
    app.registered_commands.sort(key=lambda command: PANELS.index(command.rich_help_panel))
    return app


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        # A service starts sooner without the other commands.
        only = "run" if sys.argv[1:2] in (["up"], ["serve"], ["probe"]) else None
        create_app(only)(prog_name="deedlog")
    except DeedlogError as error:
        warn(f"deedlog: {error}")
        sys.exit(2 if isinstance(error, Unavailable | Misconfigured) else 1)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        warn(f"deedlog: {place}{error.strerror or error}")
        sys.exit(2)
