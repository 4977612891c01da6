"""The OTLP/HTTP receiver. It answers 200 only once every span has its receipt."""

import asyncio
import logging
from itertools import islice
from typing import Annotated, Any

from fastapi import HTTPException, Path, Query, Request, Response
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTracePartialSuccess,
    ExportTraceServiceResponse,
)

from deedlog.answers.episodes import Placed, SpanReceipts, Spans
from deedlog.errors import DeedlogError, InvalidInput, NotFound, Unavailable, status_of
from deedlog.log import PAGE_RECORDS, TRACE_PREFIX, Selection
from deedlog.receipts import Receipt
from ledger.writing import admission
from prov_models.questions import TRACE_ID, AboutTraces
from services.formats.spans import otlp
from services.gateway.access.rights import Caller, Right, needs
from services.gateway.context import Context, Gateway
from services.gateway.wire import Limit, StrictJson, api, read_body
from services.runtime import queries

router = api("traces")
logger = logging.getLogger(__name__)

MAX_SPANS = 100_000
_PROTOBUF, _JSON = "application/x-protobuf", "application/json"
_EXPORTER_PATIENCE = 8.0  # exporters give up after 10 s in all, and retry only on an answer
_SIGNED_AT_ONCE = 256
_RPC_CODES = {413: 8, 503: 14}  # RESOURCE_EXHAUSTED, UNAVAILABLE; else INVALID_ARGUMENT
_OTLP = {"description": "As OTLP has it", "content": {_JSON: {}, _PROTOBUF: {}}}


@router.post(
    "/v1/traces",
    dependencies=needs(Right.PUBLISH),
    response_class=Response,
    responses=dict.fromkeys((200, 400, "4XX", "5XX"), _OTLP),
)
async def export(request: Request, gateway: Gateway, caller: Caller) -> Response:
    """Record spans, by the OTLP/HTTP specification: protobuf or JSON, plain or gzipped."""
    is_protobuf = _media_type(request) == _PROTOBUF
    timeout = min(gateway.settings.receipt_timeout, _EXPORTER_PATIENCE)
    try:
        receipts = await _record(request, gateway, caller.source, timeout)
    except HTTPException as error:
        return _failure(error.status_code, error.detail, is_protobuf)
    except DeedlogError as error:
        return _failure(status_of(error), str(error), is_protobuf)
    reasons = [each.reason or "" for each in receipts if each.status == "rejected"]
    if not reasons:
        return Response(b"", media_type=_PROTOBUF) if is_protobuf else StrictJson({})
    # Some exporters never read the answer, so this may be the only sign.
    logger.warning("%d spans from %s were rejected: %s", len(reasons), caller.source, reasons[0])
    message = "; ".join(islice(dict.fromkeys(reasons), 3))
    if not is_protobuf:
        counted = {"rejectedSpans": str(len(reasons)), "errorMessage": message}
        return StrictJson({"partialSuccess": counted})
    partial = ExportTracePartialSuccess(rejected_spans=len(reasons), error_message=message)
    body = ExportTraceServiceResponse(partial_success=partial).SerializeToString()
    return Response(body, media_type=_PROTOBUF)


@router.post("/v1/spans", dependencies=needs(Right.PUBLISH), response_model=SpanReceipts)
async def publish(request: Request, gateway: Gateway, caller: Caller) -> Response:
    """Record the same body as `/v1/traces` takes, and answer with each span's receipt."""
    receipts = await _record(request, gateway, caller.source, gateway.settings.receipt_timeout)
    return StrictJson({"receipts": [receipt.to_json() for receipt in receipts]})


@router.post("/v1/traces/episodes", dependencies=needs(Right.PUBLISH, also=Right.READ))
async def episodes(gateway: Gateway, asked: AboutTraces) -> Placed:
    """Publish these traces' runs without waiting for quiet, and name each one's episode."""
    return await gateway.ask(queries.TRACES, AboutTraces(traces=[t.lower() for t in asked.traces]))


@router.get("/v1/traces/{trace}", dependencies=needs(Right.READ))
def spans(
    gateway: Gateway,
    trace: Annotated[str, Path(pattern=TRACE_ID)],
    after: Annotated[int, Query(ge=0, lt=2**62)] = 0,
    limit: Limit = PAGE_RECORDS,
) -> Spans:
    """A page of a trace's spans, as they were recorded."""
    episode = TRACE_PREFIX + trace.lower()
    last = gateway.log.first(Selection(episode=episode, reverse=True, content=False))
    if last is None:
        raise NotFound(f"there is no trace {trace}")
    page = gateway.log.select(Selection(after + 1, episode=episode, limit=limit))
    return {
        "spans": [record.event_json() | {"index": record.index} for record in page],
        "next": page[-1].index if page and page[-1].index < last.index else None,
    }


def _media_type(request: Request) -> str:
    given = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    return _PROTOBUF if given == "application/protobuf" else given


async def _record(request: Request, gateway: Context, source: str, timeout: float) -> list[Receipt]:
    if (media_type := _media_type(request)) not in (_PROTOBUF, _JSON):
        raise HTTPException(415, f"the Content-Type must be {_PROTOBUF} or {_JSON}")
    read = await asyncio.to_thread(_read, await read_body(request), media_type)
    events = [each for each in read if isinstance(each, dict)]
    if events and not gateway.bus.connection.is_connected:
        raise Unavailable("NATS is not connected")
    # The gateway's key vouches for the type; the source says who sent the spans.
    signer = gateway.signer("gateway", source)
    receipts: list[Receipt] = []
    for at in range(0, len(events), _SIGNED_AT_ONCE):
        receipts += await signer.record(events[at : at + _SIGNED_AT_ONCE], timeout)
    sent = iter(receipts)
    return [next(sent) if isinstance(each, dict) else each for each in read]


def _read(body: bytes, media_type: str) -> list[dict[str, Any] | Receipt]:
    request = otlp.from_protobuf(body) if media_type == _PROTOBUF else otlp.from_json(body)
    read: list[dict[str, Any] | Receipt] = []
    for entry in otlp.split(request):
        if len(read) == MAX_SPANS:
            raise HTTPException(413, f"the request is past the limit of {MAX_SPANS:,} spans")
        try:
            read.append(otlp.span_event(entry))
        except InvalidInput as error:
            read.append(admission.rejection(None, error))
    return read


def _failure(status: int, detail: str, is_protobuf: bool) -> Response:
    """A `google.rpc.Status`, in the request's own encoding."""
    code = _RPC_CODES.get(status, 3)
    headers = {"Retry-After": "1"} if status == 503 else {}
    if not is_protobuf:
        return StrictJson({"code": code, "message": detail}, status, headers)
    # On the wire this message is a Status: a number in field 1, and a text in field 2.
    body = ExportTracePartialSuccess(rejected_spans=code, error_message=detail).SerializeToString()
    return Response(body, status, headers, _PROTOBUF)
