"""How values cross HTTP: strict JSON, problem documents, ids in paths, and bounded bodies."""

import asyncio
import zlib
from collections.abc import Callable
from functools import wraps
from inspect import iscoroutinefunction
from typing import Annotated, Any
from urllib.parse import unquote

from fastapi import APIRouter, HTTPException, Path, Query, Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse
from fastapi.routing import APIRoute
from pydantic import BeforeValidator

from deedlog.answers.log import BEHIND_HEADER
from deedlog.errors import InvalidInput
from deedlog.events import check_name
from deedlog.format import strictjson
from deedlog.log import PAGE_RECORDS
from deedlog_services.gateway.lagging import BEHIND
from deedlog_services.runtime.bus import problem

MAX_BODY_BYTES = 64 << 20
_PIECE = 50


class StrictJson(JSONResponse):
    """Large integers and lone surrogates stay exact."""

    def render(self, content: Any) -> bytes:
        return _in_pieces(content)


def _in_pieces(value: Any, depth: int = 2) -> bytes:
    """As `strictjson.dumps`, which would hold up every other thread for all of a large answer."""
    if not _has_long_list(value, depth):
        return strictjson.dumps(value)
    if isinstance(value, list):
        starts = range(0, len(value), _PIECE)
        return b"[%b]" % b",".join(strictjson.dumps(value[at : at + _PIECE])[1:-1] for at in starts)
    members = (strictjson.dumps({k: 0})[1:-2] + _in_pieces(v, depth - 1) for k, v in value.items())
    return b"{%b}" % b",".join(members)


def _has_long_list(value: Any, depth: int) -> bool:
    if isinstance(value, dict) and depth and len(value) < _PIECE:
        return any(_has_long_list(each, depth - 1) for each in value.values())
    return isinstance(value, list) and len(value) > _PIECE


class _TypedRoute(APIRoute):
    """Its return type goes into OpenAPI. The value is sent as it is: pydantic would alter text."""

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        def sent(answer: object) -> Response:
            kind = PlainTextResponse if isinstance(answer, str) else StrictJson
            if (behind := BEHIND.get()) and isinstance(answer, dict):
                answer = answer | {"behind": list(behind)}
            response = answer if isinstance(answer, Response) else kind(answer)
            if behind:
                response.headers[BEHIND_HEADER] = ", ".join(behind)
            return response

        async def awaited(**given: Any) -> Response:
            if iscoroutinefunction(endpoint):
                return sent(await endpoint(**given))
            # The answer is encoded on the same thread, and not on the event loop.
            return await asyncio.to_thread(lambda: sent(endpoint(**given)))

        super().__init__(path, wraps(endpoint)(awaited), **options)


def api(tag: str) -> APIRouter:
    """A router whose routes answer with typed JSON, or else with a problem."""
    schema = {"$ref": "#/components/schemas/Problem"}
    content = {"application/problem+json": {"schema": schema}}
    error = {"description": "A problem", "content": content}
    errors: dict[int | str, dict[str, Any]] = dict.fromkeys((400, "4XX", "5XX"), error)
    return APIRouter(tags=[tag], route_class=_TypedRoute, responses=errors)


def problem_response(status: int, detail: str, headers: dict[str, str] | None = None) -> Response:
    retry = {"Retry-After": "1"} if status == 503 else {}
    headers = retry | (headers or {})
    return StrictJson(problem(status, detail), status, headers, "application/problem+json")


def _unquoted(segment: str) -> str:
    try:
        return check_name(unquote(segment, errors="strict"))
    except UnicodeDecodeError:
        raise InvalidInput("is not percent-encoded UTF-8") from None


# The app routes on the raw path, so a name in it is still percent-encoded.
PathName = Annotated[str, Path(), BeforeValidator(_unquoted)]
Index = Annotated[int, Path(ge=0, lt=2**62)]
Position = Annotated[int | None, Query(ge=0, lt=2**62)]
Limit = Annotated[int, Query(ge=1, le=PAGE_RECORDS)]


def body_too_large(limit: int) -> HTTPException:
    return HTTPException(413, f"the body is past the limit of {limit / (1 << 20):g} MiB")


async def read_body(request: Request, limit: int = MAX_BODY_BYTES) -> bytes:
    """The request's body, decompressed, and refused as soon as it is past the limit."""
    encoding = request.headers.get("content-encoding", "identity").lower()
    if encoding not in ("identity", "gzip", "deflate"):
        raise HTTPException(415, f"the Content-Encoding {encoding!r} is not gzip or deflate")
    if int(request.headers.get("content-length", 0)) > limit:
        raise body_too_large(limit)
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise body_too_large(limit)
    if encoding != "identity" and len(body := _inflate(memoryview(body), limit)) > limit:
        raise body_too_large(limit)
    return bytes(body)


def _inflate(packed: memoryview, limit: int) -> bytearray:
    """Decompress every member, stopping just past the limit."""
    body = bytearray()
    inflater = None
    at = 0
    try:
        while at < len(packed) and len(body) <= limit:
            if inflater is None or inflater.eof:
                inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)
            chunk = packed[at : at + 4096]
            body += inflater.decompress(chunk, limit + 1 - len(body))
            at += len(chunk) - len(inflater.unused_data)
    except zlib.error as error:
        raise InvalidInput(f"the body cannot be decompressed: {error}") from None
    if inflater and not inflater.eof and len(body) <= limit:
        raise InvalidInput("the compressed body is cut off")
    return body
