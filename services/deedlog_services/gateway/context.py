"""What routes work with: the log on this host, and the bus to the other services."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Concatenate

from fastapi import Depends, Request

from deedlog.errors import Unavailable
from deedlog.format.charter import Charter
from deedlog.format.charters import Charters
from deedlog_ledger.store import SignedLog
from deedlog_models.attribution.weight import is_large
from deedlog_models.evaluation import evaluations
from deedlog_models.questions import AboutEpisode
from deedlog_services.gateway import lagging
from deedlog_services.gateway.access.authentication import Authenticator
from deedlog_services.gateway.administration.witnessing import Witnesses
from deedlog_services.gateway.readiness import StreamProbe
from deedlog_services.gateway.redacting import Redaction
from deedlog_services.gateway.settings import GatewaySettings
from deedlog_services.runtime import queries
from deedlog_services.runtime.bus import Bus
from deedlog_services.runtime.instances import InstanceRegistry
from deedlog_services.runtime.queries import Answered, Asked, BusQuery
from deedlog_services.runtime.signer import Signer
from deedlog_services.runtime.workers import Arguments, Result, Workers


@dataclass
class Context:
    """The state that all of one gateway's routes and background jobs share."""

    settings: GatewaySettings
    log: SignedLog
    bus: Bus
    created: Charter  # read at the start, so good only for the name and the origin; keys rotate
    witnesses: Witnesses
    redaction: Redaction
    roll: InstanceRegistry
    positions: dict[str, int] = field(default_factory=dict)  # where followers were last seen
    _charters: Charters = field(default_factory=Charters)

    @cached_property
    def authenticator(self) -> Authenticator:
        return Authenticator(self.settings)

    @cached_property
    def probe(self) -> StreamProbe:
        return StreamProbe(self.bus)

    @cached_property
    def workers(self) -> Workers:
        return Workers(self.settings.model_copy(update={"follow": None}), self.log)

    async def read_episode(
        self,
        episode: str,
        read: Callable[Concatenate[SignedLog, Arguments], Result],
        *arguments: Arguments.args,
        **keywords: Arguments.kwargs,
    ) -> Result:
        """Run `read(log, ...)` on a thread, or in a worker process if the episode is large."""
        if await asyncio.to_thread(is_large, self.log, episode):
            return await self.workers.run(episode, read, *arguments, **keywords)
        return await asyncio.to_thread(read, self.log, *arguments, **keywords)

    async def size(self) -> int:
        return await asyncio.to_thread(self.log.size)

    async def ask(self, query: BusQuery[Asked, Answered], asked: Asked) -> Answered:
        """Put a query to a follower, which first catches up with all that is recorded by now."""
        return await self.bus.ask(query, asked.model_copy(update={"size": await self.size()}))

    async def followers_with_work(self) -> tuple[str, ...]:
        """The names of the followers whose backlog could change an answer across episodes."""
        last_seen = {name: self.positions.get(name, 0) for name in self.settings.expected_followers}
        return await lagging.followers_with_work(self.bus, self.log, last_seen)

    async def evaluated(self, episode: str) -> None:
        """Wait for the episode's evaluation, if one is due."""
        if await asyncio.to_thread(evaluations.awaited, self.log, episode):
            await self.ask(queries.EVALUATION, AboutEpisode(episode=episode))

    async def rules(self) -> Charter:
        """The ledger's charter as it now stands: its keys and rules."""
        return await asyncio.to_thread(self._charters.read, self.log)

    async def check_key(self) -> None:
        """Raise `Unavailable` if the ledger no longer accepts this gateway's key.

        Callers can then try another gateway.
        """
        charter = await self.rules()
        if self.settings.folder.key("gateway").public not in charter.services:
            raise Unavailable(
                "this gateway's key is no longer the ledger's; "
                "if it was rotated on another host, copy `keys` from there"
            )

    def signer(self, key: str = "gateway", source: str | None = None) -> Signer:
        """A signer with the gateway's key, or the "operator" key for an administrator's act."""
        publisher = self.bus.publisher(source or key)
        return Signer(publisher, self.settings.folder.key(key), self.created.origin)


async def _context(request: Request) -> Context:
    context: Context = request.app.state.context
    return context


Gateway = Annotated[Context, Depends(_context)]
