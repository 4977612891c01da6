"""The witness's routes."""

import asyncio

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from deedlog.tlog.witnessing import MAX_MESSAGE_BYTES
from deedlog_services.witness.cosigner import Cosigner, WitnessReply


def create_app(cosigner: Cosigner) -> Starlette:
    async def add_checkpoint(request: Request) -> Response:
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_MESSAGE_BYTES:
                return Response("the body is past the limit of 64 KiB\n", 413)
        return _to_response(await asyncio.to_thread(cosigner.add_checkpoint, bytes(body)))

    def latest(request: Request) -> Response:
        return _to_response(cosigner.latest(request.path_params["log"]))

    adding = Route("/add-checkpoint", add_checkpoint, methods=["POST"])
    return Starlette(routes=[adding, Route("/{log}/checkpoint", latest)])


def _to_response(reply: WitnessReply) -> Response:
    # Starlette would add a charset, and clients compare the type of a size exactly.
    charset = "; charset=utf-8" if reply.media_type == "text/plain" else ""
    return Response(reply.text, reply.status, {"Content-Type": reply.media_type + charset})
