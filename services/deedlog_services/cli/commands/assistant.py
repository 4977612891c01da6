"""The `mcp` command, which serves the ledger to an assistant."""

import typer

from deedlog.errors import Misconfigured
from deedlog_services.cli.asking import GatewayOptions
from deedlog_services.cli.options import ASK, Token, Url

app = typer.Typer()


@app.command(rich_help_panel=ASK)
def mcp(url: Url = None, token: Token = None) -> None:
    """Serve read-only tools to an assistant, by MCP on standard input and output."""
    try:
        from deedlog_services.assistant.tools import server
    except ModuleNotFoundError:
        raise Misconfigured("this needs the MCP package: pip install 'deedlog[mcp]'") from None
    server(GatewayOptions(url, token).ledger).run()
