"""Whether the ledger is locked, whose a token is, and how much costly work its holder has left."""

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
    def __init__(self, settings: GatewaySettings) -> None:
        self.grants = Grants(settings.folder)
        self._folder = settings.folder
        self._exposed = settings.exposed
        self._per_minute = settings.costly_per_minute
        self._allowance: dict[str, tuple[float, float]] = {}  # what is left, and as of when

    @property
    def locked(self) -> bool:
        return self.grants.locked or self._exposed

    async def refresh(self) -> Grants:
        """Each request begins with it, so that a new token or a revocation holds at once."""
        try:
            if self._folder.server:
                return await asyncio.to_thread(self.grants.refresh)
            return self.grants.refresh()  # one look at a file, which a thread would only slow
        except Unavailable:  # its words name hosts and roles, and the caller may be a stranger
            raise Unavailable("the ledger's database does not answer; try again") from None

    def holder(self, token: str | None) -> Grant:
        """The live grant of a token, or 401."""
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
        """Count one costly request, or 429. A minute's allowance may be spent at once."""
        now, rate = time.monotonic(), self._per_minute / 60
        left, then = self._allowance.get(holder, (self._per_minute, now))
        left = min(self._per_minute, left + (now - then) * rate)
        if left < 1:
            raise HTTPException(
                429,
                f"past the limit of {self._per_minute} costly requests a minute",
                {"Retry-After": str(math.ceil((1 - left) / rate))},
            )
        self._allowance[holder] = (left - 1, now)


def bearer(request: Request) -> str | None:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


def check_host(request: Request) -> None:
    """A web page can point its own name at loopback, and then only `Host` gives it away."""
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
    """Refuse what a browser sends on behalf of another site. Other clients send neither header."""
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    if site is not None:
        foreign = site not in ("same-origin", "none")
    else:
        host = request.headers.get("host", "").lower()
        foreign = origin is not None and origin.lower().partition("://")[2] != host
    if foreign:
        raise HTTPException(403, FOREIGN)
