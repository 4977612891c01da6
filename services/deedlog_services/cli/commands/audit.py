"""Checking a whole log."""

from pathlib import Path
from typing import Annotated

import typer

from deedlog.verify import flags
from deedlog_services.cli.options import PROVE, AsJson, Key, PolicyFile, Token, Url

app = typer.Typer()


@app.command(rich_help_panel=PROVE)
def audit(
    key: Key = None,
    policy: PolicyFile = None,
    dir: Annotated[
        Path | None, typer.Option("--dir", help="Read this data folder, and not a gateway.")
    ] = None,
    state: Annotated[Path | None, typer.Option(metavar="FILE", help=flags.STATE)] = None,
    bundle: Annotated[list[Path] | None, typer.Option(metavar="FILE", help=flags.BUNDLE)] = None,
    url: Url = None,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Check every record of a log, over HTTP or from a data folder's own database."""
    from deedlog import command
    from deedlog_ledger.folder import Folder
    from deedlog_ledger.opening import storage_of

    auditor = storage_of(Folder(dir)).audit if dir else command.over_http(url, token)
    command.run_audit(auditor, command.trust(key, policy), state, bundle or (), as_json)
