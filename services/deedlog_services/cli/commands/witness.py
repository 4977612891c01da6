"""Running a witness for someone else's ledger."""

from pathlib import Path
from typing import Annotated

import typer

from deedlog_services.cli.options import PROVE
from deedlog_services.runtime.output import say

app = typer.Typer()
_DIR, _HTTP = Path("deedlog-witness"), "127.0.0.1:4319"


@app.command(rich_help_panel=PROVE)
def witness(
    name: Annotated[str, typer.Option(help="This witness's name, such as audit.example/w1.")],
    log: Annotated[
        list[str],
        typer.Option(
            metavar="VKEY", help="A key of a log to cosign, or its file. Can be repeated."
        ),
    ],
    dir: Annotated[Path, typer.Option("--dir", help="For its key and its memory.")] = _DIR,
    http: Annotated[str, typer.Option(metavar="HOST:PORT", help="Where it listens.")] = _HTTP,
) -> None:
    """Cosign logs for as long as they only grow: a C2SP tlog-witness server."""
    from deedlog.command import key_text
    from deedlog.errors import InvalidInput, Misconfigured
    from deedlog.policy import Policy
    from deedlog.tlog.notes import VerifierKey
    from deedlog_ledger.folder import Folder
    from deedlog_services.runtime import sockets
    from deedlog_services.runtime.process import run
    from deedlog_services.witness.running import serve

    def announce(key: VerifierKey) -> None:
        say("The witness is up. Its line for the operator's and the auditors' policy files:")
        say(f"witness {key.name} {key} http://{http}")

    trusted = Policy()
    try:
        for key in log:
            trusted.add_log(key_text(key))
        address = sockets.address(http, flag="--http")
        run({"witness": lambda: serve(Folder(dir), name, trusted.logs, address, announce)})
    except InvalidInput as error:
        raise Misconfigured(str(error)) from None
