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
_ITEMS_PER_PIECE = 50


class StrictJson(JSONResponse):
    """A JSON response in which large integers and lone surrogates stay exact."""

    def render(self, content: Any) -> bytes:
        return _encode_in_pieces(content)


def _encode_in_pieces(value: Any, depth: int = 2) -> bytes:
    """Encode like `strictjson.dumps`, but a long list a few items at a time.

    A single call would hold up every other thread until all of a large answer was encoded.
    """
    if not _has_long_list(value, depth):
        return strictjson.dumps(value)
    if isinstance(value, list):
        starts = range(0, len(value), _ITEMS_PER_PIECE)
        return b"[%b]" % b",".join(
            strictjson.dumps(value[start : start + _ITEMS_PER_PIECE])[1:-1] for start in starts
        )
    members = (
        strictjson.dumps({key: 0})[1:-2] + _encode_in_pieces(member, depth - 1)
        for key, member in value.items()
    )
    return b"{%b}" % b",".join(members)


def _has_long_list(value: Any, depth: int) -> bool:
    if isinstance(value, dict) and depth and len(value) < _ITEMS_PER_PIECE:
        return any(_has_long_list(member, depth - 1) for member in value.values())
    return isinstance(value, list) and len(value) > _ITEMS_PER_PIECE


class _TypedRoute(APIRoute):
    """A route whose return type is used for OpenAPI only.

    The returned value is sent without passing through pydantic, which would alter text. The
    response also names any followers that are behind.
    """

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        def sent(answer: object) -> Response:
            response_class = PlainTextResponse if isinstance(answer, str) else StrictJson
            if (behind := BEHIND.get()) and isinstance(answer, dict):
                answer = answer | {"behind": list(behind)}
            response = answer if isinstance(answer, Response) else response_class(answer)
            if behind:
                response.headers[BEHIND_HEADER] = ", ".join(behind)
            return response

        async def awaited(**arguments: Any) -> Response:
            if iscoroutinefunction(endpoint):
                return sent(await endpoint(**arguments))
            # The answer is encoded on the same thread, and not on the event loop.
            return await asyncio.to_thread(lambda: sent(endpoint(**arguments)))

        super().__init__(path, wraps(endpoint)(awaited), **options)


def api(tag: str) -> APIRouter:
    """A router whose routes answer with typed JSON, or else with a problem."""
    schema = {"$ref": "#/components/schemas/Problem"}
    content = {"application/problem+json": {"schema": schema}}
    error = {"description": "A problem", "content": content}
    errors: dict[int | str, dict[str, Any]] = dict.fromkeys((400, "4XX", "5XX"), error)
    return APIRouter(tags=[tag], route_class=_TypedRoute, responses=errors)


def problem_response(status: int, detail: str, headers: dict[str, str] | None = None) -> Response:
    """An `application/problem+json` response. A 503 also tells the caller when to retry."""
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
    """Decompress a gzip or zlib body of one or more members, stopping just past the limit."""
    body = bytearray()
    inflater = None
    offset = 0
    try:
        while offset < len(packed) and len(body) <= limit:
            if inflater is None or inflater.eof:
                inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)
            chunk = packed[offset : offset + 4096]
            body += inflater.decompress(chunk, limit + 1 - len(body))
            offset += len(chunk) - len(inflater.unused_data)
    except zlib.error as error:
        raise InvalidInput(f"the body cannot be decompressed: {error}") from None
    if inflater and not inflater.eof and len(body) <= limit:
        raise InvalidInput("the compressed body is cut off")
    return body
