"""Authenticates tokens, limits costly requests, and refuses what other web sites send."""

import asyncio
import math
import time
from urllib.parse import urlsplit

from fastapi import HTTPException, Request

from deedlog.errors import Unavailable
from deedlog_ledger.access.grants import Grant, Grants
from deedlog_services.gateway.settings import GatewaySettings
from deedlog_services.runtime.sockets import is_loopback

COOKIE = "deedlog_token"
FOREIGN = "this request comes from another site's page"


class Authenticator:
    """Finds the grant that a token belongs to, and keeps each holder's rate limit."""

    def __init__(self, settings: GatewaySettings) -> None:
        self.grants = Grants(settings.folder)
        self._folder = settings.folder
        self._exposed = settings.exposed
        self._per_minute = settings.costly_per_minute
        self._allowance: dict[str, tuple[float, float]] = {}  # holder: (requests left, when)

    @property
    def locked(self) -> bool:
        """Whether callers need a token: the ledger is locked, or other hosts can reach it."""
        return self.grants.locked or self._exposed

    async def refresh(self) -> Grants:
        """Reload the grants. Each request does, so a new token or a revocation holds at once."""
        try:
            if self._folder.server:
                return await asyncio.to_thread(self.grants.refresh)
            return self.grants.refresh()  # one look at a file, which a thread would only slow
        except Unavailable:  # its message names hosts and roles, which a stranger must not see
            raise Unavailable("the ledger's database does not answer; try again") from None

    def holder(self, token: str | None) -> Grant:
        """Return the token's grant, or raise 401 if the token is missing, unknown or not live."""
        grant = self.grants.of_token(token) if token else None
        if grant and grant.state == "live":
            return grant
        if grant:
            fault = f"this token {'has' if grant.state == 'expired' else 'is'} {grant.state}"
        else:
            fault = "this token is unknown" if token else "this ledger is locked, and needs a token"
        raise HTTPException(
            401,
            f"{fault}; `deedlog token create` makes one, to give with --token or DEEDLOG_TOKEN",
            {"WWW-Authenticate": 'Bearer realm="deedlog"'},
        )

    def spend(self, holder: str) -> None:
        """Count one costly request against the holder's allowance, or raise 429.

        The allowance refills steadily, and a whole minute's worth may be spent at once.
        """
        now, rate = time.monotonic(), self._per_minute / 60
        left, counted_at = self._allowance.get(holder, (self._per_minute, now))
        left = min(self._per_minute, left + (now - counted_at) * rate)
        if left < 1:
            raise HTTPException(
                429,
                f"past the limit of {self._per_minute} costly requests a minute",
                {"Retry-After": str(math.ceil((1 - left) / rate))},
            )
        self._allowance[holder] = (left - 1, now)


def bearer(request: Request) -> str | None:
    """The bearer token in the request's `Authorization` header, if there is one."""
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


def check_host(request: Request) -> None:
    """Refuse a request to an open ledger if it names no loopback host or came through a proxy.

    A web page can point its own domain at loopback (DNS rebinding), and then only the `Host` header
    gives it away.
    """
    try:
        host = urlsplit(f"//{request.headers.get('host', 'localhost')}").hostname
    except ValueError:
        host = None
    if not (host and is_loopback(host)):
        raise HTTPException(
            403, "an open ledger answers only to a loopback Host; lock it to use another name"
        )
    if "forwarded" in request.headers or "x-forwarded-for" in request.headers:
        raise HTTPException(
            403, "an open ledger answers no proxy, which would open it to all; lock it"
        )


def check_site(request: Request) -> None:
    """Refuse a request that a browser sends on behalf of another site.

    Other clients send neither `Sec-Fetch-Site` nor `Origin`, and so they pass.
    """
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    if site is not None:
        foreign = site not in ("same-origin", "none")
    else:
        host = request.headers.get("host", "").lower()
        foreign = origin is not None and origin.lower().partition("://")[2] != host
    if foreign:
        raise HTTPException(403, FOREIGN)
