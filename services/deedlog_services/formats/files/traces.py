"""Reads OTLP from files: a request's body, or what the collector's file exporter writes."""

import io
from collections.abc import Iterator
from typing import Any

from deedlog.errors import InvalidInput
from deedlog.format import strictjson
from deedlog_services.formats import exports
from deedlog_services.formats.exports import javascript
from deedlog_services.formats.exports.entries import ExportPart
from deedlog_services.formats.files import documents
from deedlog_services.formats.messages.message import member
from deedlog_services.formats.names import name_key
from deedlog_services.formats.roster import Roster
from deedlog_services.formats.spans import logs, otlp, protobuf

# Protobuf's tags for a request's first field and for an attribute's value or a list of spans.
# JSON may begin with the first, a line feed, but never holds the second.
_FIRST_FIELD, _SECOND_FIELD = b"\x0a", b"\x12"


def spans_in(value: Any) -> Iterator[ExportPart | None] | None:
    """The spans of an OTLP request or a tool's export; None if `value` is neither.

    A None among the spans stands for a log record that is not kept, as in `logs.split`.
    """
    if not isinstance(value, dict) or "episode" in value:
        return None
    if "resourceSpans" in value or "resource_spans" in value:
        return otlp.split(value)
    if "resourceLogs" in value:
        return logs.split(value)
    return javascript.read(value) or exports.spans_in(value)


def is_protobuf(head: bytes) -> bool:
    """Whether a file's first bytes look like OTLP protobuf, with or without a length prefix."""
    return _starts_request(head) or (head[:1] < b"\x09" and _starts_request(head[4:]))


def _starts_request(head: bytes) -> bool:
    return head.startswith(_FIRST_FIELD) and head[1:2] != b"\0" and _SECOND_FIELD in head


def protobuf_requests(stream: io.BufferedReader) -> Iterator[dict[str, Any]]:
    """Decode a single request, or several that each follow a four-byte length."""
    if stream.peek(1).startswith(_FIRST_FIELD):
        body = stream.read(documents.MAX_DOCUMENT + 1)
        if len(body) > documents.MAX_DOCUMENT:
            raise documents.too_long()
        yield protobuf.decode(body)
    while prefix := stream.read(4):
        size = int.from_bytes(prefix)
        is_sound = len(prefix) == 4 and size <= documents.MAX_DOCUMENT
        if not is_sound or len(body := stream.read(size)) < size:
            raise InvalidInput("the last OTLP request is cut off")
        yield protobuf.decode(body)


def add_roster(entry: dict[str, Any], roster: Roster) -> None:
    """Add to a span's resource the roles and teams of the agents that it mentions.

    The bridge reads them from the attribute `deedlog.roster`.
    """
    text = name_key(strictjson.dumps(entry).decode())
    posts = {
        name: post.model_dump(exclude_none=True)
        for name, post in roster.items()
        if name_key(name) in text
    }
    resource = entry.get("resource") or {}
    attributes = resource.get("attributes") or [] if isinstance(resource, dict) else None
    if posts and isinstance(attributes, list):
        value = {"stringValue": strictjson.dumps(posts).decode()}
        attributes = [*attributes, {"key": "deedlog.roster", "value": value}]
        entry["resource"] = resource | {"attributes": attributes}


def trace_of(entry: dict[str, Any]) -> str | None:
    """The trace id of a one-span entry, or None if the id is missing or malformed."""
    try:
        return otlp.id_in(member(entry["scopeSpans"][0]["spans"][0]), "traceId", 16)
    except InvalidInput:
        return None
