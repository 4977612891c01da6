"""The private HTTP port, through which the gateway asks. Every request must bear the secret."""

import hmac
from collections.abc import AsyncIterator, Iterator
from typing import Any, BinaryIO

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from deedlog.errors import DeedlogError, status_of
from deedlog.format import strictjson
from deedlog_models.rdf.exports import ExportScope
from deedlog_models.rdf.formats import FORMATS
from deedlog_services.graph.exporting import Exporter
from deedlog_services.graph.follower import GraphFollower
from deedlog_services.graph.pool import QueryWorkerPool
from deedlog_services.runtime.bus import problem
from deedlog_services.runtime.web import WatchForDisconnect, end_with_caller

_CHUNK_BYTES = 1 << 18


def create_app(
    follower: GraphFollower, exporter: Exporter, pool: QueryWorkerPool, secret: str
) -> Starlette:
    """Build the app with the routes `/query` and `/export`."""

    async def read(request: Request) -> Any:
        given = request.headers.get("authorization", "")
        if not hmac.compare_digest(given.encode(), f"Bearer {secret}".encode()):
            raise HTTPException(401, "this port is the gateway's alone; ask the gateway")
        end_with_caller(request.scope)
        return strictjson.loads(await request.body())

    async def query(request: Request) -> Response:
        asked = await read(request)
        await follower.catch_up(asked["size"])
        position = follower.bookmark.position
        job = asked["kind"], asked["arguments"], asked["seconds"]
        if not (found := await pool.run(follower.projection, *job)):
            found = await pool.run(await follower.named.reaching(max(position, 1)), *job)
        assert found, "the named graphs answer any query"
        file, media_type = found
        headers = {"Deedlog-Position": str(position)}
        return StreamingResponse(_read(file), 200, headers, media_type)

    async def write(request: Request) -> Response:
        asked = await read(request)
        scope, format = ExportScope(**asked["scope"]), asked["format"]
        chunks = exporter.chunks(asked["checkpoint"], scope, format)
        first = await anext(chunks, b"")  # while an error can still be the answer
        media_type = FORMATS[format].media_type
        return StreamingResponse(_beginning_with(first, chunks), media_type=media_type)

    routes = [Route("/query", query, methods=["POST"]), Route("/export", write, methods=["POST"])]
    handlers = dict.fromkeys((DeedlogError, HTTPException), _as_problem)
    return Starlette(
        routes=routes, exception_handlers=handlers, middleware=[Middleware(WatchForDisconnect)]
    )


def _as_problem(_: Request, error: Any) -> Response:
    if isinstance(error, HTTPException):
        return JSONResponse(problem(error.status_code, error.detail), error.status_code)
    return JSONResponse(problem(status_of(error), str(error)), status_of(error))


def _read(file: BinaryIO) -> Iterator[bytes]:
    with file:
        yield from iter(lambda: file.read(_CHUNK_BYTES), b"")


async def _beginning_with(first: bytes, rest: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    yield first
    async for chunk in rest:
        yield chunk
