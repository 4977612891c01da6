"""Answers liveness probes while the gateway waits for its database or its bus."""

import asyncio
from contextlib import suppress

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from deedlog_services.gateway.wire import problem_response

_PATIENCE_SECONDS = 20


class UntilReady:
    """Stands in front of the gateway's app. Until that is there, `/healthz` says that the process
    is alive, and any other request waits a while for it."""

    def __init__(self) -> None:
        self._app: ASGIApp | None = None
        self._is_open = asyncio.Event()

    def open(self, app: ASGIApp) -> None:
        self._app = app
        self._is_open.set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self._app or await self._stand_in(scope["path"]))(scope, receive, send)

    async def _stand_in(self, path: str) -> ASGIApp:
        if path == "/healthz":
            return JSONResponse({"status": "ok"})
        with suppress(TimeoutError):
            await asyncio.wait_for(self._is_open.wait(), _PATIENCE_SECONDS)
        return self._app or problem_response(503, "the gateway is waiting for its database or bus")
