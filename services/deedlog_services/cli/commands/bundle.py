"""Handing evidence over, and checking it offline."""

from pathlib import Path
from typing import Annotated

import typer

from deedlog.format import strictjson
from deedlog.verify import flags
from deedlog_services.cli.asking import GatewayOptions, asking
from deedlog_services.cli.options import PROVE, AsJson, Episode, Key, Output, PolicyFile
from deedlog_services.runtime.output import print_json, save, say

app = typer.Typer()


@app.command(rich_help_panel=PROVE)
@asking
def bundle(
    cli: GatewayOptions,
    episode: Episode,
    output: Output = None,
    with_causes: Annotated[
        bool, typer.Option("--with-causes", help="Add the episodes that it depends on.")
    ] = False,
    withhold: Annotated[
        list[str] | None,
        typer.Option(metavar="TYPE|ID", help="Leave out these events' content. Can be repeated."),
    ] = None,
) -> None:
    """Write an episode's evidence as one file that anyone can verify offline."""
    raw = cli.ledger.bundle(episode, with_causes=with_causes, withhold=withhold or ())
    made = strictjson.loads(raw)
    if output is None or str(output) == "-":
        return print_json(made)
    save([raw, b"\n"], output)
    count = len(made["records"])
    cli.answer({"episode": episode, "file": str(output), "records": count})
    say(f"Wrote {count:,} records to {output}. `deedlog verify FILE --key VKEY` checks it.")
    say(f"Give the log's key to its reader by another way: {cli.ledger.key()}")


@app.command(rich_help_panel=PROVE)
def verify(
    file: Annotated[Path, typer.Argument(help=flags.EVIDENCE)],
    key: Key = None,
    policy: PolicyFile = None,
    agent_key: Annotated[
        list[str] | None, typer.Option(metavar="NAME=BASE64", help=flags.AGENT_KEY)
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Check a bundle, a packet's auditor view or a report's evidence, offline, with your key."""
    from deedlog import command

    command.run_verify(file, command.trust(key, policy), agent_key or (), as_json)
