"""The witness's one route."""

import asyncio

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from deedlog.tlog.witnessing import MAX_MESSAGE_BYTES
from services.witness.cosigner import Cosigner


def create_app(cosigner: Cosigner) -> Starlette:
    async def add_checkpoint(request: Request) -> Response:
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_MESSAGE_BYTES:
                return Response("the body is past the limit of 64 KiB\n", 413)
        reply = await asyncio.to_thread(cosigner.add_checkpoint, bytes(body))
        # Starlette would add a charset, and clients compare the type of a size exactly.
        charset = "; charset=utf-8" if reply.media_type == "text/plain" else ""
        return Response(reply.text, reply.status, {"Content-Type": reply.media_type + charset})

    return Starlette(routes=[Route("/add-checkpoint", add_checkpoint, methods=["POST"])])
