"""OTLP over gRPC. Each call goes to the HTTP route in this process, so the same rules hold.

An exporter drops its spans on RESOURCE_EXHAUSTED, which is how gRPC's own limit on calls answers.
So calls past the limit wait here, unread, and are then told UNAVAILABLE, which exporters retry.
"""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, cast

import httpx
from starlette.types import ASGIApp

from deedlog_services.gateway.otlp.replies import PROTOBUF, status_in
from deedlog_services.gateway.settings import GatewaySettings
from deedlog_services.gateway.wire import MAX_BODY_BYTES

_SERVICES = {
    "trace.v1.TraceService": "traces",
    "logs.v1.LogsService": "logs",
    "metrics.v1.MetricsService": "metrics",
}
_CALLS_AT_ONCE = 64
_WAIT_FOR_ROOM_SECONDS = 5
logger = logging.getLogger(__name__)


@asynccontextmanager
async def receiving(app: ASGIApp, settings: GatewaySettings) -> AsyncIterator[None]:
    """Serve OTLP over gRPC for the length of the `async with` block, unless gRPC is off."""
    if not (address := settings.free_grpc(logger.warning)):
        yield
        return
    import grpc  # slow to load, and starts threads

    transport = httpx.ASGITransport(app, raise_app_exceptions=False)
    http = httpx.AsyncClient(transport=transport, base_url="http://localhost", timeout=None)

    call_slots = asyncio.Semaphore(_CALLS_AT_ONCE)

    def handler(signal: str) -> Any:
        async def export(_: object, context: Any) -> bytes:
            try:
                async with asyncio.timeout(_WAIT_FOR_ROOM_SECONDS):
                    await call_slots.acquire()
            except TimeoutError:
                await context.abort(grpc.StatusCode.UNAVAILABLE, "the gateway is busy; try again")
            try:
                return await pass_on(await context.read(), context)
            finally:
                call_slots.release()

        async def pass_on(body: object, context: Any) -> bytes:
            if not isinstance(body, bytes):
                await context.abort(grpc.StatusCode.INVALID_ARGUMENT, "the call has no request")
            headers = {
                key: value for key, value in context.invocation_metadata() if key == "authorization"
            }
            headers["content-type"] = PROTOBUF
            response = await http.post(f"/v1/{signal}", content=cast(bytes, body), headers=headers)
            if response.is_error:
                code, message = status_in(response.content)
                await context.abort(
                    next(status for status in grpc.StatusCode if status.value[0] == code), message
                )
            return response.content

        # A unary call and a stream of one request look the same on the wire. Handling the call as
        # a stream lets its request stay unread until there is a free slot.
        return grpc.stream_unary_rpc_method_handler(export)

    options = [("grpc.so_reuseport", 0), ("grpc.max_receive_message_length", MAX_BODY_BYTES)]
    server = grpc.aio.server(options=options)
    server.add_generic_rpc_handlers(
        [
            grpc.method_handlers_generic_handler(
                f"opentelemetry.proto.collector.{name}", {"Export": handler(signal)}
            )
            for name, signal in _SERVICES.items()
        ]
    )
    if settings.tls_cert:
        key_and_chain = (
            (settings.tls_key or settings.tls_cert).read_bytes(),
            settings.tls_cert.read_bytes(),
        )
        server.add_secure_port(address, grpc.ssl_server_credentials([key_and_chain]))
    else:
        server.add_insecure_port(address)
    await server.start()
    logger.info("OTLP over gRPC at %s", address)
    try:
        yield
    finally:
        await server.stop(5)
        await http.aclose()
