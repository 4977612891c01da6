"""Lets a page call the HTTP API in process, as its caller: same rights, limits and access log."""

import asyncio
from dataclasses import dataclass
from typing import Annotated, Any

import httpx
from fastapi import Depends, Request
from starlette.types import Message, Receive, Scope, Send

from deedlog.answers.log import BEHIND_HEADER
from deedlog.format import strictjson
from deedlog.format.strictjson import given

_MAX_BYTES = 16 << 20
_CREDENTIALS = ("host", "authorization", "cookie")


@dataclass(frozen=True)
class ApiResult:
    """A route's answer, or why there is none. A page shows the one or the other."""

    value: Any = None
    trouble: str | None = None
    status: int = 200


class Api:
    """A client that calls the gateway's own routes with the credentials of a page's request."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self.patience = 60.0  # in seconds, for each call

    async def get(self, path: str, **params: Any) -> ApiResult:
        """GET a route. Errors are returned in the result, not raised."""
        # Some reads are recorded, and another site must not bring that about through a page.
        return await self._call("GET", path, ("sec-fetch-site", "origin"), params=given(**params))

    async def ask(self, path: str, **body: Any) -> ApiResult:
        """POST a question that changes nothing.

        The request's site is not passed on, so this works for a page that any site linked to.
        """
        return await self._call("POST", path, (), json=body)

    async def _call(
        self, method: str, path: str, extra_headers: tuple[str, ...], **options: Any
    ) -> ApiResult:
        size = 0

        async def bounded(scope: Scope, receive: Receive, send: Send) -> None:
            async def keep(message: Message) -> None:
                nonlocal size
                size += len(message.get("body", b""))
                await send(message if size <= _MAX_BYTES else {**message, "body": b""})

            await self._request.app(scope, receive, keep)

        forwarded = [name.encode() for name in (*_CREDENTIALS, *extra_headers)]
        headers = [(name, value) for name, value in self._request.headers.raw if name in forwarded]
        transport = httpx.ASGITransport(bounded)
        try:
            async with (
                asyncio.timeout(self.patience) as limit,
                httpx.AsyncClient(transport=transport, headers=headers) as client,
            ):
                answer = await client.request(method, f"http://localhost{path}", **options)
            if limit.expired():  # the app takes any cancellation for a shutdown, and answers
                raise TimeoutError
        except TimeoutError:
            return ApiResult(None, f"no answer came in {self.patience:g} seconds", 503)
        except httpx.InvalidURL:
            return ApiResult(None, "the question is too long for a page", 414)
        except httpx.HTTPError:
            return ApiResult(None, "the service broke off its answer", 503)
        if behind := answer.headers.get(BEHIND_HEADER):
            self._request.state.behind = behind.split(", ")
        if size > _MAX_BYTES:
            trouble = f"the answer is past a page's limit of {_MAX_BYTES >> 20} MiB"
            return ApiResult(None, trouble, 413)
        is_json = answer.headers.get("content-type", "").partition(";")[0].endswith("json")
        value: Any = strictjson.loads(answer.content) if is_json else answer.text
        if answer.is_success:
            return ApiResult(value)
        return ApiResult(None, value["detail"], answer.status_code)


Calls = Annotated[Api, Depends(Api)]
