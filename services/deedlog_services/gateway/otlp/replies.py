"""Builds OTLP's success and failure responses, in protobuf or JSON to match the request."""

from fastapi import Request, Response
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTracePartialSuccess,
    ExportTraceServiceResponse,
)

from deedlog_services.gateway.wire import StrictJson

PROTOBUF, JSON = "application/x-protobuf", "application/json"
# For each OTLP route, the field of a partial success that counts the rejected items.
SIGNALS = {
    "/v1/traces": "rejectedSpans",
    "/v1/logs": "rejectedLogRecords",
    "/v1/metrics": "rejectedDataPoints",
}
# The gRPC code for each HTTP status. Any other status is INVALID_ARGUMENT (3). Exporters retry
# after UNAVAILABLE (14).
_GRPC_CODES = {401: 16, 403: 7, 405: 12, 413: 8, 429: 14, 500: 13, 503: 14}


def media_type(request: Request) -> str:
    """The request's content type without parameters, with one spelling for protobuf."""
    given = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    return PROTOBUF if given == "application/protobuf" else given


def success(request: Request, rejected: int = 0, message: str = "") -> Response:
    """A 200 response. With a `message`, it is a partial success that counts `rejected` items."""
    if media_type(request) != PROTOBUF:
        counted = {SIGNALS[request.scope["path"]]: str(rejected), "errorMessage": message}
        return StrictJson({"partialSuccess": counted} if message else {})
    # On the wire, every signal's response is the same.
    partial = ExportTracePartialSuccess(rejected_spans=rejected, error_message=message)
    response = ExportTraceServiceResponse(partial_success=partial if message else None)
    return Response(response.SerializeToString(), media_type=PROTOBUF)


def failure(request: Request, status: int, detail: str, headers: dict[str, str]) -> Response:
    """An error response whose body is a `google.rpc.Status`."""
    code, headers = (
        _GRPC_CODES.get(status, 3),
        ({"Retry-After": "1"} if status == 503 else {}) | headers,
    )
    if media_type(request) != PROTOBUF:
        return StrictJson({"code": code, "message": detail}, status, headers)
    # On the wire this message is a Status: a number in field 1, and a text in field 2.
    body = ExportTracePartialSuccess(rejected_spans=code, error_message=detail).SerializeToString()
    return Response(body, status, headers, PROTOBUF)


def status_in(body: bytes) -> tuple[int, str]:
    """Read the gRPC code and the message from the protobuf body of a failure."""
    status = ExportTracePartialSuccess.FromString(body)
    return status.rejected_spans, status.error_message
