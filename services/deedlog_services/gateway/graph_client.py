"""Puts a question to the graph service's private port, and streams its answer on."""

import ssl
from collections.abc import Mapping
from contextlib import AsyncExitStack
from functools import cache
from typing import Annotated, Any

import httpx
from fastapi import HTTPException, Query
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from deedlog.errors import Unavailable
from deedlog.format import strictjson
from deedlog_services.gateway.context import Context

Wait = Annotated[
    bool, Query(description="First let the graph catch up with all that is recorded by now.")
]
Timeout = Annotated[
    float | None, Query(gt=0, le=3600, description="A shorter time limit, in seconds.")
]
# Users' text is in every answer, so no browser may take one for a page.
_HEADERS = {"X-Content-Type-Options": "nosniff", "Content-Security-Policy": "sandbox"}


async def query(
    gateway: Context, kind: str, arguments: dict[str, Any], wait: bool, timeout: float | None
) -> StreamingResponse:
    """Run a `sparql` or `lineage` query, within the graph service's limits."""
    size = await gateway.size() if wait else 0
    asked = {"kind": kind, "arguments": arguments, "size": size, "seconds": timeout}
    return await ask(gateway, "/query", asked, {"Vary": "Accept"})


async def ask(
    gateway: Context, path: str, asked: dict[str, Any], headers: Mapping[str, str]
) -> StreamingResponse:
    """POST a question to the graph service, and stream its answer with `headers` added."""
    endpoint = await gateway.bus.status("graph", timeout=10)
    if not endpoint:
        raise Unavailable("the graph service is not running")
    async with AsyncExitStack() as stack:
        # The service keeps the time limits, and the connection ends if it dies.
        limits = httpx.Timeout(None, connect=10)
        client = httpx.AsyncClient(timeout=limits, trust_env=False, verify=_tls_context())
        await stack.enter_async_context(client)
        bearer = {"Authorization": f"Bearer {endpoint['secret']}"}
        url = endpoint["url"].rstrip("/") + path
        try:
            request = client.stream("POST", url, content=strictjson.dumps(asked), headers=bearer)
            answer = await stack.enter_async_context(request)
            if not answer.is_success:
                raise _refusal(answer.status_code, await answer.aread())
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise Unavailable(f"the graph service does not answer at {url}: {error!r}") from None
        forwarded_names = ("Content-Type", "Deedlog-Position")
        forwarded = {
            name: answer.headers[name] for name in forwarded_names if name in answer.headers
        }
        return _RelayedResponse(answer, stack.pop_all(), _HEADERS | forwarded | dict(headers))


class _RelayedResponse(StreamingResponse):
    """A response that streams the graph service's answer on to the caller.

    An error midway breaks the caller's connection too, so a part is never taken for the whole.
    """

    def __init__(
        self, answer: httpx.Response, stack: AsyncExitStack, headers: Mapping[str, str]
    ) -> None:
        super().__init__(answer.aiter_raw(), headers=headers)
        self._stack = stack

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with self._stack:
            await self.stream_response(send)


def _refusal(status: int, body: bytes) -> Exception:
    if status in (400, 404, 406, 503):
        return HTTPException(status, strictjson.loads(body)["detail"])
    return Unavailable(f"the graph service answered {status}; its log has the cause")


@cache
def _tls_context() -> ssl.SSLContext:
    return ssl.create_default_context()
