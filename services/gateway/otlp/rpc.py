"""OTLP over gRPC. Each call goes to the HTTP route in this process, so the same rules hold."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import httpx
from starlette.types import ASGIApp

from services.gateway.otlp.replies import PROTOBUF, status_in
from services.gateway.settings import GatewaySettings
from services.gateway.wire import MAX_BODY_BYTES

_SERVICES = {
    "trace.v1.TraceService": "traces",
    "logs.v1.LogsService": "logs",
    "metrics.v1.MetricsService": "metrics",
}
logger = logging.getLogger(__name__)


@asynccontextmanager
async def receiving(app: ASGIApp, settings: GatewaySettings) -> AsyncIterator[None]:
    if not (address := settings.free_grpc(logger.warning)):
        yield
        return
    import grpc  # slow to load, and starts threads

    transport = httpx.ASGITransport(app, raise_app_exceptions=False)
    http = httpx.AsyncClient(transport=transport, base_url="http://localhost", timeout=None)

    def handler(signal: str) -> Any:
        async def export(body: bytes, context: Any) -> bytes:
            headers = {k: v for k, v in context.invocation_metadata() if k == "authorization"}
            headers["content-type"] = PROTOBUF
            response = await http.post(f"/v1/{signal}", content=body, headers=headers)
            if response.is_error:
                code, message = status_in(response.content)
                await context.abort(
                    next(it for it in grpc.StatusCode if it.value[0] == code), message
                )
            return response.content

        return grpc.unary_unary_rpc_method_handler(export)

    options = [("grpc.so_reuseport", 0), ("grpc.max_receive_message_length", MAX_BODY_BYTES)]
    server = grpc.aio.server(options=options, maximum_concurrent_rpcs=64)
    server.add_generic_rpc_handlers(
        [
            grpc.method_handlers_generic_handler(
                f"opentelemetry.proto.collector.{name}", {"Export": handler(signal)}
            )
            for name, signal in _SERVICES.items()
        ]
    )
    if settings.tls_cert:
        pair = (settings.tls_key or settings.tls_cert).read_bytes(), settings.tls_cert.read_bytes()
        server.add_secure_port(address, grpc.ssl_server_credentials([pair]))
    else:
        server.add_insecure_port(address)
    await server.start()
    logger.info("OTLP over gRPC at %s", address)
    try:
        yield
    finally:
        await server.stop(5)
        await http.aclose()
