"""What routes work with: the log on this host, and the bus to the other services."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated

from fastapi import Depends, Request

from deedlog.format.charter import Charter
from ledger.sqlite.reader import Reader
from services.gateway.access.authentication import Authenticator
from services.gateway.administration.witnessing import Witnesses
from services.gateway.settings import GatewaySettings
from services.runtime.bus import Bus
from services.runtime.signer import Signer


@dataclass
class Context:
    settings: GatewaySettings
    log: Reader
    bus: Bus
    created: Charter  # read at the start, so good only for the name and the origin; keys rotate
    witnesses: Witnesses
    positions: dict[str, int] = field(default_factory=dict)  # where followers were last seen

    @cached_property
    def authenticator(self) -> Authenticator:
        return Authenticator(self.settings)

    def signer(self, key: str = "gateway") -> Signer:
        """Signs as the gateway, or as the "operator" for an administrator's act."""
        return Signer(self.bus.publisher(key), self.settings.folder.key(key), self.created.origin)


async def _context(request: Request) -> Context:
    context: Context = request.app.state.context
    return context


Gateway = Annotated[Context, Depends(_context)]
