"""Who may call a route. Every route states what it needs; the app refuses one that does not."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Annotated, Any
from urllib.parse import unquote

from fastapi import Depends, HTTPException, Request

from deedlog.errors import Refused
from deedlog.events import UNPRINTABLE
from deedlog.format.ownership import head_of
from deedlog_ledger.access.grants import Grant, Role
from deedlog_services.gateway.access import access_log
from deedlog_services.gateway.access.authentication import COOKIE, bearer, check_host, check_site
from deedlog_services.gateway.context import Context
from deedlog_services.gateway.episode_names import current_name
from deedlog_services.gateway.lagging import BEHIND
from deedlog_services.runtime.web import end_with_caller

_READ_METHODS = ("GET", "HEAD")


class Right(Enum):
    """A kind of access that a route can require. `RIGHTS` says which roles have which."""

    NONE = "none"  # nobody is asked who they are, so the route answers while the database hangs
    OPEN = "open"  # anyone, with no token
    ENTER = "enter"  # any token
    PUBLISH = "publish"  # write events as one's own source
    CONSULT = "consult"  # ask for advice or the gate; a publisher only on its own episodes
    VIEW = "view"  # the `user` and `public` views
    READ = "read"  # everything in the log
    REVIEW = "review"  # record reviews
    ADMIN = "admin"


_ANY_TOKEN_RIGHTS = frozenset({Right.OPEN, Right.ENTER})
_ALL_RIGHTS = frozenset(Right) - {Right.NONE}
_READER_RIGHTS = _ANY_TOKEN_RIGHTS | {Right.VIEW, Right.READ}
RIGHTS: Mapping[Role, frozenset[Right]] = {
    Role.PUBLISHER: _ANY_TOKEN_RIGHTS | {Right.PUBLISH, Right.CONSULT},
    Role.VIEWER: _ANY_TOKEN_RIGHTS | {Right.VIEW},
    Role.DEVELOPER: _READER_RIGHTS,
    Role.AUDITOR: _READER_RIGHTS,
    Role.FOLLOWER: _READER_RIGHTS,
    Role.REVIEWER: _READER_RIGHTS | {Right.REVIEW},
    Role.ADMIN: _ALL_RIGHTS,
}


@dataclass(frozen=True)
class Identity:
    """The caller of a request: its name, the source that it writes under, and its rights."""

    name: str | None  # None on an open ledger, where nobody has said who they are
    source: str
    rights: frozenset[Right]
    grant: Grant | None = None
    token: str = field(default="", repr=False)


_OPEN_LEDGER_CALLER = Identity(None, "http", _ALL_RIGHTS)
_STRANGER = Identity(None, "http", frozenset({Right.OPEN}))


@dataclass(frozen=True)
class RouteRule:
    """What a route requires of its caller. FastAPI runs the rule as a dependency of the route.

    It admits the caller and then, if the route asks for that, charges the rate limit, records the
    access, and notes which followers are behind.
    """

    right: Right
    costly: bool  # counts against the caller's rate limit
    recorded: bool  # the ledger records who called
    also: Right | None = None  # another right that opens the route
    across: bool = False  # it answers across episodes, and says which followers are behind

    async def __call__(self, request: Request) -> None:
        gateway: Context = request.app.state.context
        request.state.caller = caller = await self.admit(request)
        if self.right in _READER_RIGHTS:
            end_with_caller(request.scope)
        if self.right is Right.CONSULT and Right.READ not in caller.rights:
            await check_starter(gateway, caller.source, unquote(request.path_params["episode"]))
        if caller.grant and self.costly:
            gateway.authenticator.spend(caller.grant.id)
        if caller.grant and self.recorded:
            await access_log.record_request(gateway, caller.grant, request)
        BEHIND.set(await gateway.followers_with_work() if self.across else ())

    async def admit(self, request: Request) -> Identity:
        """Identify the caller, and raise 401 or 403 if it may not call this route.

        Nothing is charged or recorded here, so it is safe to call twice for one request.
        """
        if self.right is Right.NONE:
            return _STRANGER
        authenticator = request.app.state.context.authenticator
        await authenticator.refresh()
        token, writes = bearer(request), request.method not in _READ_METHODS
        if not authenticator.locked:
            check_host(request)
            if writes:
                check_site(request)
            return _OPEN_LEDGER_CALLER
        # A browser sends its cookie unasked, and a token in a header only when told to.
        if not token and (writes or self.recorded):
            check_site(request)
        try:
            grant = authenticator.holder(token := token or request.cookies.get(COOKIE))
        except HTTPException:
            if self.right is Right.OPEN:
                return _STRANGER
            raise
        rights = RIGHTS[grant.role]
        # Whoever reads everything may read advice too, but not have a gate's verdict recorded.
        reads_advice = self.right is Right.CONSULT and not writes and Right.READ in rights
        if not (self.right in rights or self.also in rights or reads_advice):
            roles = ", ".join(role for role in Role if self.right in RIGHTS[role])
            raise HTTPException(403, f"the role {grant.role} may not do this; these may: {roles}")
        return Identity(grant.name, grant.name, rights, grant, token or "")


def needs(
    right: Right,
    *,
    costly: bool = False,
    recorded: bool = False,
    also: Right | None = None,
    across: bool = False,
) -> list[Any]:
    """Build the `dependencies` of a route that requires `right`. `RouteRule` has the options."""
    return [Depends(RouteRule(right, costly, recorded, also, across))]


def rule_of(route: Any) -> RouteRule | None:
    """The access rule among a route's dependencies, or None if it has none."""
    dependencies = (declared.dependency for declared in getattr(route, "dependencies", ()))
    return next(
        (dependency for dependency in dependencies if isinstance(dependency, RouteRule)), None
    )


async def check_starter(gateway: Context, source: str, episode: object) -> str:
    """Resolve an episode's name, and refuse it unless `source` heads that episode.

    Another source's episode gets the same refusal as one that does not exist, so that a publisher
    learns no names.
    """
    if isinstance(episode, str) and not UNPRINTABLE.search(episode):
        name = await current_name(gateway, episode, only_for=source)
        if await asyncio.to_thread(head_of, gateway.log, name) == source:
            return name
    raise Refused(
        f"a publisher may ask only about its own episodes, and {source!r} has started none of "
        "that name; wait for the receipt of its first event"
    )


async def _caller(request: Request) -> Identity:
    caller: Identity = request.state.caller
    return caller


Caller = Annotated[Identity, Depends(_caller)]
