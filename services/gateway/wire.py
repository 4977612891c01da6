"""How values cross HTTP: strict JSON, problem documents, ids in paths, and bounded bodies."""

import zlib
from typing import Annotated, Any
from urllib.parse import unquote

from fastapi import HTTPException, Path, Query, Request, Response
from pydantic import BeforeValidator

from deedlog.errors import InvalidInput
from deedlog.events import check_name
from deedlog.format import strictjson
from deedlog.log import PAGE_RECORDS
from services.runtime.bus import problem

MAX_BODY_BYTES = 64 << 20


class Json(Response):
    """Return it from a route, so that large integers and lone surrogates stay exact."""

    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return strictjson.dumps(content)


def problem_response(status: int, detail: str, headers: dict[str, str] | None = None) -> Response:
    retry = {"Retry-After": "1"} if status == 503 else {}
    return Json(
        problem(status, detail), status, retry | (headers or {}), "application/problem+json"
    )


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
    too_large = body_too_large(limit)
    encoding = request.headers.get("content-encoding", "identity").lower()
    if encoding not in ("identity", "gzip", "deflate"):
        raise HTTPException(415, f"the Content-Encoding {encoding!r} is not gzip or deflate")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise too_large
    if encoding != "identity":
        body = _inflate(memoryview(body), limit)
        if len(body) > limit:
            raise too_large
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
