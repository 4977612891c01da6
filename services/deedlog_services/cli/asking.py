"""What every command that asks a gateway shares: `--url`, `--token` and `--json`."""

import inspect
from collections.abc import Callable
from functools import cached_property, wraps
from typing import TYPE_CHECKING, Any, TypeVar, cast

import typer

from deedlog_services.cli.options import AsJson, Token, Url
from deedlog_services.runtime.output import print_json, warn

if TYPE_CHECKING:
    from deedlog.client import Client

_T = TypeVar("_T")


class GatewayOptions:
    """The values of `--url`, `--token` and `--json`, and the clients that are made from them."""

    def __init__(self, url: Url = None, token: Token = None, as_json: AsJson = False) -> None:
        self.url, self.token, self.as_json = url, token, as_json

    @cached_property
    def ledger(self) -> "Client":
        from deedlog.client import Client

        return Client(self.url, self.token)

    @cached_property
    def patient(self) -> "Client":
        """A client with a long timeout, for a request that may read the whole log."""
        return type(self.ledger)(self.url, self.token, timeout=6 * 3600)

    @property
    def behind(self) -> list[str]:
        """The followers whose work the latest answers may lack."""
        clients = (vars(self).get(name) for name in ("ledger", "patient"))
        return sorted({name for client in clients if client for name in client.behind})

    def answer(self, found: _T) -> _T:
        """With `--json`, print the answer and end the command. Otherwise return it unchanged."""
        if self.as_json:
            is_short = self.behind and isinstance(found, dict)
            print_json({**cast(Any, found), "behind": self.behind} if is_short else found)
            raise typer.Exit
        return found


def asking(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command those flags in place of its first parameter, a `GatewayOptions`."""

    @wraps(command, assigned=("__name__", "__doc__"))
    def run(url: str | None, token: str | None, as_json: bool, **own: Any) -> None:
        cli = GatewayOptions(url, token, as_json)
        try:
            command(cli, **own)
        finally:
            for name in cli.behind:
                warn(f"deedlog: the {name} is behind, so this may lack the latest runs' results")

    _, *own = inspect.signature(command).parameters.values()
    flags = [*own, *inspect.signature(GatewayOptions).parameters.values()]
    run.__dict__["__signature__"] = inspect.Signature(flags)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flags}
    return run
