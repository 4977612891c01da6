"""The OTLP/HTTP receiver. It answers 200 only once all that it keeps has its receipt."""

import asyncio
import logging
from collections.abc import Callable, Iterable
from functools import cache
from itertools import islice
from typing import Any, TypeVar

from fastapi import HTTPException, Request, Response
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from deedlog.answers.episodes import ReceiptList
from deedlog.errors import InvalidInput, TooLarge, Unavailable
from deedlog.receipts import Receipt
from deedlog_ledger.writing import admission
from deedlog_services.formats.messages.message import member, objects
from deedlog_services.formats.spans import logs, otlp, protobuf
from deedlog_services.formats.spans.cutting import fitted
from deedlog_services.gateway.access.rights import Caller, Right, needs
from deedlog_services.gateway.context import Context, Gateway
from deedlog_services.gateway.otlp.replies import JSON, PROTOBUF, media_type, success
from deedlog_services.gateway.redacting import Redaction
from deedlog_services.gateway.wire import StrictJson, api, read_body

router = api("traces")
logger = logging.getLogger(__name__)

_T = TypeVar("_T")
MAX_SPANS = 100_000
_EXPORTER_PATIENCE = 8.0  # exporters give up after 10 s in all, and retry only on an answer
_SIGNED_AT_ONCE = 256
_NO_METRICS = "Deedlog keeps no metrics; set OTEL_METRICS_EXPORTER=none, or send them elsewhere"
_ANSWER = {"description": "As OTLP has it", "content": {JSON: {}, PROTOBUF: {}}}
_OTLP: dict[str, Any] = {
    "dependencies": needs(Right.PUBLISH),
    "response_class": Response,
    "responses": dict.fromkeys((200, 400, "4XX", "5XX"), _ANSWER),
}


@router.post("/v1/traces", **_OTLP)
async def export(request: Request, gateway: Gateway, caller: Caller) -> Response:
    """Record spans, by the OTLP/HTTP specification: protobuf or JSON, plain or gzipped."""
    entries = otlp.split(await _decoded(request, ExportTraceServiceRequest), MAX_SPANS)
    receipts = await _record(gateway, caller.source, entries, _EXPORTER_PATIENCE)
    return _otlp_response(request, caller.source, receipts)


@router.post("/v1/logs", **_OTLP)
async def export_logs(request: Request, gateway: Gateway, caller: Caller) -> Response:
    """Record the log records that belong to agents' work. The answer counts the others."""
    entries = logs.split(await _decoded(request, ExportLogsServiceRequest), MAX_SPANS)
    receipts = await _record(gateway, caller.source, entries, _EXPORTER_PATIENCE)
    return _otlp_response(request, caller.source, receipts)


@router.post("/v1/metrics", **_OTLP)
async def export_metrics(request: Request) -> Response:
    """Metrics are not kept. The answer says so, as a partial success that rejects them all."""
    found = [await _decoded(request, ExportMetricsServiceRequest)]
    for key in ("resourceMetrics", "scopeMetrics", "metrics"):
        found = [inner for outer in found for inner in objects(member(outer).get(key))]
    points = (member(data).get("dataPoints") for metric in found for data in metric.values())
    _warn_once(_NO_METRICS)
    return success(request, sum(len(objects(data_points)) for data_points in points), _NO_METRICS)


@router.post("/v1/spans", dependencies=needs(Right.PUBLISH), response_model=ReceiptList)
async def publish(request: Request, gateway: Gateway, caller: Caller) -> Response:
    """Record the same body as `/v1/traces` takes, and answer with each span's receipt."""
    entries = otlp.split(await _decoded(request, ExportTraceServiceRequest), MAX_SPANS)
    receipts = await _record(gateway, caller.source, entries, gateway.settings.receipt_timeout)
    return StrictJson({"receipts": [receipt.to_json() for receipt in receipts if receipt]})


async def _in_thread(work: Callable[..., _T], *given: object) -> _T:
    try:
        return await asyncio.to_thread(work, *given)
    except TooLarge as error:
        raise HTTPException(413, str(error)) from None


async def _decoded(request: Request, kind: Any) -> Any:
    if media_type(request) not in (PROTOBUF, JSON):
        raise HTTPException(415, f"the Content-Type must be {PROTOBUF} or {JSON}")
    body = await read_body(request)
    if media_type(request) == JSON:
        return await _in_thread(otlp.from_json, body)
    return await _in_thread(protobuf.decode, body, kind, MAX_SPANS)


async def _record(
    gateway: Context, source: str, entries: Iterable[otlp.Fields | None], patience: float
) -> list[Receipt | None]:
    """Record the entries, and return a receipt for each, or None for a log record not kept."""
    # The gateway's key vouches for the type; the source says who sent the spans.
    signer = gateway.signer("gateway", source)
    parsed = await _in_thread(_to_events, entries, signer.fits, gateway.redaction)
    events = [entry for entry in parsed if isinstance(entry, dict)]
    if events and not gateway.bus.connection.is_connected:
        raise Unavailable("NATS is not connected")
    receipts: list[Receipt] = []
    timeout = min(gateway.settings.receipt_timeout, patience)
    for start in range(0, len(events), _SIGNED_AT_ONCE):
        receipts += await signer.record(events[start : start + _SIGNED_AT_ONCE], timeout)
    if any(receipt.code == "forbidden" for receipt in receipts):
        await gateway.check_key()  # an exporter does not send rejected spans again
    new_receipts = iter(receipts)
    return [next(new_receipts) if isinstance(entry, dict) else entry for entry in parsed]


def _to_events(
    entries: Iterable[otlp.Fields | None], fits: Callable[[otlp.Fields], bool], redaction: Redaction
) -> list[otlp.Fields | Receipt | None]:
    """Turn each entry into a redacted event that is cut to fit, or else into a rejection."""
    events: list[otlp.Fields | Receipt | None] = []
    for entry in entries:
        try:
            events.append(entry and fitted(redaction.event(otlp.span_event(entry)), fits))
        except InvalidInput as error:
            events.append(admission.rejection(None, error))
    return events


def _otlp_response(request: Request, source: str, receipts: list[Receipt | None]) -> Response:
    reasons = [
        receipt.reason or "" for receipt in receipts if receipt and receipt.status == "rejected"
    ]
    # Some exporters never read the answer, so the log may be the only sign.
    if reasons:
        logger.warning("%d spans from %s were rejected: %s", len(reasons), source, reasons[0])
    if not_kept := receipts.count(None):
        _warn_once(logs.NOT_KEPT)
    reasons += [logs.NOT_KEPT] * not_kept
    return success(request, len(reasons), "; ".join(islice(dict.fromkeys(reasons), 3)))


@cache
def _warn_once(warning: str) -> None:
    logger.warning("%s", warning)
