"""Serves an ASGI app, and ends a read whose caller has left."""

import asyncio
import contextlib
import socket
from collections.abc import Iterator
from typing import Any

import uvicorn
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from deedlog_services.runtime.jobs import CallersWork

_WORK = "deedlog.work"


def end_with_caller(scope: Scope) -> None:
    """Have this request cancelled if its caller disconnects. Use it for reads only, since a write
    must go on.
    """
    scope[_WORK].end_with_caller()


class WatchForDisconnect:
    """Middleware that notices when a request's caller has left. See `end_with_caller`."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        received = asyncio.Queue[Message](1)
        is_answered = False

        async def watch() -> None:
            while (message := await receive())["type"] != "http.disconnect":
                await received.put(message)
            if not is_answered:
                work.caller_has_left()
            while True:
                await received.put(message)

        async def send_and_note(message: Message) -> None:
            nonlocal is_answered
            is_answered = message["type"] == "http.response.body" and not message.get("more_body")
            await send(message)

        async with CallersWork() as work:
            scope[_WORK] = work
            watching = asyncio.create_task(watch())
            try:
                await self._app(scope, received.get, send_and_note)
            finally:
                watching.cancel()


class _Server(uvicorn.Server):
    """A uvicorn server that installs no signal handlers."""

    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # the process's own handlers cancel the service


async def serve_http(app: ASGIApp, listener: socket.socket, **options: Any) -> None:
    """Serve the app until cancelled, and then let the requests under way finish."""
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        lifespan="off",
        server_header=False,
        timeout_graceful_shutdown=5,
        **options,
    )
    server = _Server(config)
    serving = asyncio.create_task(server.serve([listener]))
    try:
        await asyncio.shield(serving)
    finally:
        server.should_exit = True
        await serving
