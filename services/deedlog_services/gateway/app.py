"""Puts the routes together, and turns every error into a problem document or a page."""

import asyncio
import pkgutil
from importlib import import_module
from types import ModuleType
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from deedlog import __version__
from deedlog.errors import DeedlogError, Misconfigured, Unavailable, status_of
from deedlog_services.gateway import routes
from deedlog_services.gateway.access.rights import Right, rule_of
from deedlog_services.gateway.console import rendering
from deedlog_services.gateway.context import Context
from deedlog_services.gateway.otlp import replies
from deedlog_services.gateway.wire import (
    MAX_BODY_BYTES,
    StrictJson,
    body_too_large,
    problem_response,
)
from deedlog_services.runtime.web import WatchForDisconnect

_MAX_STRANGER_BODY_BYTES = 1 << 20
_MAX_QUESTION_BYTES = 16 << 20  # FastAPI parses it on the event loop


def route_modules() -> list[ModuleType]:
    """Import and return every module of the `routes` package."""
    found = pkgutil.iter_modules(routes.__path__)
    return [import_module(f"{routes.__name__}.{module.name}") for module in found]


def create_app(context: Context) -> FastAPI:
    """Build the gateway's FastAPI app. It refuses any route that has no access rule."""
    app = FastAPI(
        title="Deedlog",
        version=__version__,
        default_response_class=StrictJson,
        docs_url=None,  # those pages load scripts from the internet
        redoc_url=None,
        openapi_url=None,  # a route of our own serves it, under a rule
        redirect_slashes=False,
    )
    app.state.context = context
    for module in route_modules():
        router = module.router
        for route in router.routes:
            if not rule_of(route):
                raise Misconfigured(f"the route {route.path} does not say who may call it")
        app.include_router(router)
    app.add_middleware(_RouteOnRawPath)
    app.add_middleware(_GuardBody)
    app.add_middleware(_NoStore)
    app.add_middleware(WatchForDisconnect)
    app.add_middleware(_UnavailableOnShutdown)
    for kind in (DeedlogError, HTTPException, RequestValidationError, ClientDisconnect, Exception):
        app.add_exception_handler(kind, _as_problem)
    return app


class _RouteOnRawPath:
    """Middleware that routes on the undecoded path, so `%2F` in an id is not taken for a slash."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            scope["path"] = scope["raw_path"].decode(errors="replace")
        await self._app(scope, receive, send)


class _NoStore:
    """Middleware that sets `Cache-Control: no-store`, unless the route has set that header.

    No browser or proxy should keep an answer past a logout or an erasure.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def marked(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).setdefault("Cache-Control", "no-store")
            await send(message)

        await self._app(scope, receive, marked)


class _UnavailableOnShutdown:
    """Middleware that answers 503 to a request that shutdown cancels, so that it is sent again.

    uvicorn would answer 500, after which an exporter drops its spans.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        has_begun = False

        async def noting(message: Message) -> None:
            nonlocal has_begun
            has_begun = True
            await send(message)

        try:
            await self._app(scope, receive, noting)
        except asyncio.CancelledError:
            if has_begun:
                raise
            answer = await _as_problem(Request(scope), Unavailable("the gateway is stopping"))
            await answer(scope, receive, send)


class _GuardBody:
    """Middleware that admits the caller before a body is read, and limits the body's size.

    By itself, FastAPI reads the body before it runs the route's access rule.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        limit: int | None = None
        size = 0

        async def guarded() -> Message:
            nonlocal limit, size
            if limit is None:
                rule, request = rule_of(scope.get("route")), Request(scope)
                admitted = hasattr(request.state, "caller")
                try:
                    caller = (
                        request.state.caller if admitted else rule and await rule.admit(request)
                    )
                except DeedlogError as error:  # which FastAPI would take for a bad body
                    raise HTTPException(status_of(error), str(error)) from None
                is_known_caller = caller and Right.ENTER in caller.rights
                is_question = getattr(scope.get("route"), "body_field", None)
                route_limit = _MAX_QUESTION_BYTES if is_question else MAX_BODY_BYTES
                limit = route_limit if is_known_caller else _MAX_STRANGER_BODY_BYTES
            message = await receive()
            if (size := size + len(message.get("body", b""))) > limit:
                raise body_too_large(limit)
            return message

        await self._app(scope, guarded if scope["type"] == "http" else receive, send)


async def _as_problem(request: Request, error: Exception) -> Response:
    """Turn an error into an OTLP failure, a console page or a problem document, as fits."""
    status, detail, headers = 500, "the gateway failed; its log has the cause", {}
    match error:
        case DeedlogError():
            status, detail = status_of(error), str(error)
        case HTTPException():
            status, detail, headers = error.status_code, error.detail, dict(error.headers or {})
        case ClientDisconnect():
            status, detail = 400, "the body is cut off"
        case RequestValidationError():
            status, detail = 400, "; ".join(map(_describe_invalid, error.errors()[:3]))
    if request.scope["path"] in replies.SIGNALS:
        return replies.failure(request, status, detail, headers)
    tags = getattr(request.scope.get("route"), "tags", ())
    if rendering.is_browsing(request) or (request.method == "GET" and "console" in tags):
        return await rendering.refusal(request, status, detail, headers)
    return problem_response(status, detail, headers)


def _describe_invalid(error: Any) -> str:
    """Describe a validation error. The field is named, unless the error concerns several."""
    message: str = error["msg"].removeprefix("Value error, ")
    is_whole = len(error["loc"]) == 1 and error["type"] == "value_error"
    return message if is_whole else f"{str(error['loc'][-1])!r}: {message}"
