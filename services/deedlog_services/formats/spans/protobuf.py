"""Decodes OTLP's protobuf into the shape of its JSON, checking a request's size before parsing."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import DecodeError, Message
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from deedlog.errors import InvalidInput
from deedlog.format import strictjson
from deedlog_services.formats.spans import otlp

_ITEMS = ("spans", "log_records")
_ITEM_DEPTH, _ANY_DEPTH = 3, 100
_VARINT, _SIZED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}


def decode(
    body: bytes, kind: type[Message] = ExportTraceServiceRequest, most: int | None = None
) -> dict[str, Any]:
    """Decode a request of type `kind`.

    Refuse it if it has more than `most` spans or log records.
    """
    if most is not None:
        items = (name for name in _message_fields(body, kind, _ITEM_DEPTH) if name in _ITEMS)
        if any(islice(items, most, None)):
            raise otlp.too_many_spans(most)
    if len(body) > 2 * strictjson.MAX_PARTS:
        for _ in _message_fields(body, kind, _ANY_DEPTH):
            pass
    try:
        request = kind.FromString(body)
    except DecodeError as error:
        if "MaxDepth" in str(error):
            raise otlp.too_deep() from None
        signal = kind.__name__.removeprefix("Export").removesuffix("ServiceRequest").lower()
        raise InvalidInput(f"not an OTLP {signal} request in protobuf; it may be cut off") from None
    return MessageToDict(request, use_integers_for_enums=True)


def _message_fields(body: bytes, kind: type[Message], deepest: int) -> Iterator[str]:
    """Yield the field name of each message nested in `body`, without parsing the messages.

    Malformed input is left for the parser to report.
    """
    offset = count = 0
    enclosing: list[tuple[int, Any]] = [(len(body), kind.DESCRIPTOR)]
    while offset < len(body):
        while offset >= enclosing[-1][0]:
            enclosing.pop()
        tag, offset = _varint(body, offset)
        if tag < 8:
            return
        if tag & 7 == _VARINT:
            _, offset = _varint(body, offset)
        elif tag & 7 == _SIZED:
            size, offset = _varint(body, offset)
            field = enclosing[-1][1].fields_by_number.get(min(tag >> 3, 1 << 29))
            if field and field.message_type:
                if (count := count + 1) > strictjson.MAX_PARTS:
                    raise strictjson.too_many_parts()
                yield field.name
                if len(enclosing) < deepest:
                    enclosing.append((offset + size, field.message_type))
                    continue
            offset += size
        else:
            offset += _FIXED_BYTES.get(tag & 7, 0)


def _varint(body: bytes, offset: int) -> tuple[int, int]:
    value = 0
    for place, byte in enumerate(body[offset : offset + 10]):
        value |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return value, offset + place + 1
    return 0, len(body)
