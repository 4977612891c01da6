"""Reads OTLP trace requests, and makes each span a `span` event that loses nothing.

Protobuf and JSON give the same event. Attributes become plain JSON; the few values that JSON cannot
tell apart (bytes, NaN, a map with a repeated key) keep their OTLP tag.
"""

import base64
import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

from deedlog.errors import InvalidInput, TooLarge
from deedlog.format import strictjson
from deedlog.format.subjects import attributes_of
from deedlog.io.text import decode_text
from deedlog.log import TRACE_PREFIX
from deedlog_services.formats.spans import hints

Fields = dict[str, Any]

_MAX_VALUE_DEPTH = 36  # a tagged map takes three of the 128 levels that an event may have
_MAX_REPEATED, _USUAL_RESOURCE = 64 << 20, 8 << 10
_TAGS = ("bytesValue", "doubleValue", "kvlistValue")
_KINDS = ("UNSPECIFIED", "INTERNAL", "SERVER", "CLIENT", "PRODUCER", "CONSUMER")
_CODES = ("UNSET", "OK", "ERROR")
_INTEGER = re.compile(r"-?[0-9]{1,20}")
_HEX = re.compile("[0-9a-fA-F]*")


def from_json(body: bytes) -> Any:
    """Parse the JSON body of a request, after checking that it has not too many parts."""
    strictjson.check_parts(text := decode_text(body, strict=True))
    return strictjson.loads(text)


def split(request: object, most: int | None = None) -> Iterator[Fields]:
    """Each span of a request, as an entry of `resourceSpans` that holds no other."""
    if not isinstance(request, dict):
        raise InvalidInput("an OTLP request is a JSON object with 'resourceSpans'")
    if "resource_spans" in request:
        raise InvalidInput("OTLP's JSON spells keys in camel case, such as 'resourceSpans'")
    for resource, scope, spans in scopes(request, ("resourceSpans", "scopeSpans", "spans"), most):
        for span in spans:
            yield resource | {"scopeSpans": [scope | {"spans": [span]}]}


def scopes(
    request: Fields, keys: tuple[str, str, str], most: int | None
) -> list[tuple[Fields, Fields, list[Any]]]:
    """List each resource and scope with its spans or log records.

    `keys` names the request's three nested lists. Raises `TooLarge` if there are more than `most`
    items, or if recording each with its resource and scope would repeat too many bytes.
    """
    found, count, repeated = [], 0, 0
    for resource in objects(request, keys[0]):
        shared = {key: value for key, value in resource.items() if key != keys[1]}
        size = _size(shared)
        for scope in objects(resource, keys[1]):
            items = _typed(scope, keys[2], list, "a list")
            library = {key: value for key, value in scope.items() if key != keys[2]}
            found.append((shared, library, items))
            count += len(items)
            repeated += len(items) * (size + _size(library))
    if most is not None and count > most:
        raise too_many_spans(most)
    if repeated > _MAX_REPEATED + count * _USUAL_RESOURCE:
        raise TooLarge(
            f"each span is recorded with its resource and scope, which here makes {repeated:,} "
            "bytes, past the limit of 64 MiB and 8 KiB a span; put large values on one span"
        )
    return found


def _size(fields: Fields) -> int:
    try:
        return len(strictjson.dumps(fields))
    except RecursionError:
        raise too_deep() from None


def too_many_spans(most: int) -> TooLarge:
    """The error for a request with more than `most` spans."""
    return TooLarge(f"the request is past the limit of {most:,} spans")


def too_deep() -> InvalidInput:
    """The error for an attribute that is nested too deeply."""
    return InvalidInput(f"an attribute nests deeper than the limit of {_MAX_VALUE_DEPTH}")


def span_event(entry: Fields) -> Fields:
    """The event for one entry that `split` gave. An error never repeats the span's content."""
    [scope] = entry["scopeSpans"]
    [span] = scope["spans"]
    if not isinstance(span, dict):
        raise InvalidInput("a span must be an object")
    trace, id = id_in(span, "traceId", 16), id_in(span, "spanId", 8)
    if not (trace and id):
        raise InvalidInput("a span needs a 'traceId' and a 'spanId' that are not all zeros")
    status, library = _object(span, "status"), _object(scope, "scope")
    data: Fields = {
        "name": _text(span, "name"),
        "parent": id_in(span, "parentSpanId", 8),
        "kind": _enum(span, "kind", "SPAN_KIND_", _KINDS),
        "start": _integer(span, "startTimeUnixNano"),
        "end": _integer(span, "endTimeUnixNano"),
        "status": _enum(status, "code", "STATUS_CODE_", _CODES),
        "status_message": _text(status, "message"),
        **_attributes(span),
        "events": [
            _present(
                name=_text(item, "name"),
                time=_integer(item, "timeUnixNano"),
                **_attributes(item),
            )
            for item in objects(span, "events")
        ],
        "dropped_events": _integer(span, "droppedEventsCount"),
        "links": [
            _present(
                trace=id_in(link, "traceId", 16),
                span=id_in(link, "spanId", 8),
                **_context(link),
                **_attributes(link),
            )
            for link in objects(span, "links")
        ],
        "dropped_links": _integer(span, "droppedLinksCount"),
        **_context(span),
        "resource": _present(
            **_attributes(_object(entry, "resource")), schema_url=_text(entry, "schemaUrl")
        ),
        "scope": _present(
            name=_text(library, "name"),
            version=_text(library, "version"),
            **_attributes(library),
            schema_url=_text(scope, "schemaUrl"),
        ),
    }
    data = _present(**data)
    # The subjects and the parent episode let an erasure find spans that no event cites, such as
    # those of a trace with no agent's work.
    own, shared = attributes_of(data), attributes_of(data.get("resource", {}))
    named = (hints.hints_in(shared) | hints.hints_in(own)).get("episode")
    data |= _present(subjects=hints.subjects(own, shared))
    event = {"episode": TRACE_PREFIX + trace, "id": id, "type": "span", "data": data}
    return event | _present(parent_episode=hints.other_episode(named))


def attributes_in(fields: Fields) -> Mapping[str, Any]:
    """The attributes of a span or log record in OTLP's JSON, as a plain mapping."""
    return attributes_of(_attributes(fields))


def value_of(value: Fields) -> Any:
    """Convert one of OTLP's tagged values, such as `{"intValue": "3"}`, to plain JSON."""
    return _value(value, 1)


def _present(**fields: Any) -> Fields:
    """Leave out empty fields, since protobuf cannot tell a default value from an absent one."""
    return {name: value for name, value in fields.items() if value}


def _context(fields: Fields) -> Fields:
    return {"trace_state": _text(fields, "traceState"), "flags": _integer(fields, "flags")}


def _attributes(fields: Fields) -> Fields:
    return {
        "attributes": _map(objects(fields, "attributes"), 0),
        "dropped_attributes": _integer(fields, "droppedAttributesCount"),
    }


def _map(entries: list[Fields], depth: int) -> Fields:
    pairs = [[_text(entry, "key"), _value(_object(entry, "value"), depth + 1)] for entry in entries]
    plain = dict(pairs)
    if len(plain) < len(pairs) or (len(pairs) == 1 and pairs[0][0] in _TAGS):
        return {"kvlistValue": pairs}
    return plain


def _value(value: Fields, depth: int) -> Any:
    if depth > _MAX_VALUE_DEPTH:
        raise too_deep()
    match next((tag for tag in value if tag.endswith("Value") and value[tag] is not None), None):
        case "stringValue":
            return _text(value, "stringValue")
        case "boolValue":
            return _typed(value, "boolValue", bool, "true or false")
        case "intValue":
            return _integer(value, "intValue", lowest=-(2**63))
        case "doubleValue":
            return _double(value["doubleValue"])
        case "bytesValue":
            return {"bytesValue": base64.b64encode(_bytes(value, "bytesValue")).decode()}
        case "arrayValue":
            members = objects(_object(value, "arrayValue"), "values")
            return [_value(member, depth + 1) for member in members]
        case "kvlistValue":
            return _map(objects(_object(value, "kvlistValue"), "values"), depth)
    return None


def _double(given: object) -> Any:
    try:
        number = float(str(given))
    except ValueError:
        raise InvalidInput("'doubleValue' must be a number") from None
    if math.isfinite(number):
        return number
    return {"doubleValue": "NaN" if math.isnan(number) else f"{'-' * (number < 0)}Infinity"}


def id_in(fields: Fields, key: str, size: int) -> str | None:
    """Read an id of `size` bytes as lower-case hex; None if it is missing or all zeros.

    OTLP's JSON spells ids in hex and protobuf's own JSON in base64. The length tells which.
    """
    text = _text(fields, key)
    if text and not (len(text) == 2 * size and _HEX.fullmatch(text)):
        if len(text) != 4 * math.ceil(size / 3) or len(raw := _bytes(fields, key)) != size:
            raise InvalidInput(
                f"{key!r} must be {size} bytes, which in JSON is {2 * size} hex digits"
            )
        text = raw.hex()
    return text.lower() if text.strip("0") else None


def _bytes(fields: Fields, key: str) -> bytes:
    text = _text(fields, key).rstrip("=")
    try:
        return base64.b64decode(text + "=" * (-len(text) % 4), b"-_", validate=True)
    except ValueError:
        raise InvalidInput(f"{key!r} is not base64") from None


def _integer(fields: Fields, key: str, lowest: int = 0) -> int:
    value = fields.get(key) or 0
    if isinstance(value, str) and _INTEGER.fullmatch(value):
        value = int(value)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if type(value) is not int or not lowest <= value < 2**64:
        raise InvalidInput(f"{key!r} must be an integer of 64 bits")
    return value


def _enum(fields: Fields, key: str, prefix: str, names: tuple[str, ...]) -> str | int:
    given = fields.get(key)
    name = given.removeprefix(prefix) if isinstance(given, str) else None
    number = names.index(name) if name in names else _integer(fields, key, lowest=-(2**31))
    return names[number].lower() if 0 < number < len(names) else number


def _typed(fields: Fields, key: str, kind: type, described: str) -> Any:
    value = fields.get(key)
    if value is not None and not isinstance(value, kind):
        raise InvalidInput(f"{key!r} must be {described}")
    return kind() if value is None else value


def _text(fields: Fields, key: str) -> str:
    return str(_typed(fields, key, str, "text"))


def _object(fields: Fields, key: str) -> Fields:
    return dict(_typed(fields, key, dict, "an object"))


def objects(fields: Fields, key: str) -> list[Fields]:
    """The list of objects under `key`, empty if it is absent. Anything else is an error."""
    members: list[Any] = _typed(fields, key, list, "a list")
    if not all(isinstance(member, dict) for member in members):
        raise InvalidInput(f"{key!r} must be a list of objects")
    return members
