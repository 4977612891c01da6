"""Publishes the entries read from files to a ledger, in order and in batches of bounded size."""

from collections.abc import Callable, Iterable, Iterator

from deedlog.answers.episodes import Placed
from deedlog.client import Client
from deedlog.errors import Unavailable
from deedlog.events import MAX_EVENT_BYTES
from deedlog.format import strictjson
from deedlog.format.statements import too_large
from deedlog.receipts import Receipt
from deedlog_services.formats.files.found import (
    EventEntry,
    Found,
    SpanEntry,
    TranscriptEntry,
    Unreadable,
)
from deedlog_services.importer.tally import ImportTally

BATCH_BYTES = 900_000  # one message on a bus with the default max_payload
BATCH_EVENTS = 2000
_TRACES_AT_ONCE = 200
_MAX_REQUEST_BYTES = 60 << 20
_Route = Callable[[Client, list[bytes]], list[Receipt]]


def send(
    found: Iterable[Found], client: Client, tally: ImportTally, progress: Callable[[], None]
) -> None:
    """Send each entry to the endpoint for its kind, and count the receipts in `tally`.

    `progress` is called after each batch.
    """
    lines: list[bytes] = []
    places: list[str] = []  # the place in a file of each event that awaits a receipt
    size = 0
    route: _Route = _send_events

    def flush() -> None:
        nonlocal size
        if lines:
            if len(receipts := route(client, lines)) != len(places):
                raise Unavailable(f"{len(places):,} events got {len(receipts):,} receipts")
            for where, receipt in zip(places, receipts, strict=True):
                tally.count(where, receipt)
            lines.clear()
            places.clear()
            size = 0
            progress()

    for piece in found:
        tally.notice(piece)
        for next_route, line, count, limit in _payloads(piece):
            # Nearer to the limit the ledger decides, and keeps the rejection.
            if len(line) > limit:
                tally.refuse(Unreadable(piece.where, str(too_large(len(line)))))
                continue
            if (
                size + len(line) > BATCH_BYTES
                or len(places) >= BATCH_EVENTS
                or next_route is not route
            ):
                flush()
            lines.append(line)
            places += [piece.where] * count
            size, route = size + len(line) + 1, next_route
    flush()


def _payloads(found: Found) -> Iterator[tuple[_Route, bytes, int, int]]:
    """Yield an entry's payloads, each as (route, bytes, receipts expected, size limit)."""
    events = [found.event] if isinstance(found, EventEntry) else []
    if isinstance(found, SpanEntry):
        yield _send_spans, strictjson.dumps(found.span), 1, _MAX_REQUEST_BYTES
    elif isinstance(found, TranscriptEntry):
        start, *rest = found.events
        start = start | {"own_name": found.own_name} if found.own_name else start
        if len(whole := strictjson.dumps([start, *rest])) <= _MAX_REQUEST_BYTES:
            yield _send_transcripts, whole, len(found.events), _MAX_REQUEST_BYTES
        else:
            events = found.events
    yield from ((_send_events, strictjson.dumps(event), 1, 4 * MAX_EVENT_BYTES) for event in events)


def _send_events(client: Client, lines: list[bytes]) -> list[Receipt]:
    return client.publish(b"\n".join(lines)).receipts


def _send_transcripts(client: Client, lines: list[bytes]) -> list[Receipt]:
    return _post(client, "/v1/transcripts", b"[" + b",".join(lines) + b"]")


def _send_spans(client: Client, lines: list[bytes]) -> list[Receipt]:
    return _post(client, "/v1/spans", b'{"resourceSpans":[' + b",".join(lines) + b"]}")


def _post(client: Client, path: str, body: bytes) -> list[Receipt]:
    response = client.request(
        "POST", path, content=body, headers={"Content-Type": "application/json"}
    )
    return [Receipt.from_json(receipt) for receipt in client.json(response)["receipts"]]


def episodes_of(client: Client, traces: list[str]) -> Placed:
    """Have the bridge publish these traces' runs now, and return each one's episode."""
    placed = Placed(episodes={}, requests={}, unread={})
    for offset in range(0, len(traces), _TRACES_AT_ONCE):
        page = client.post(
            "/v1/traces/episodes", {"traces": traces[offset : offset + _TRACES_AT_ONCE]}
        )
        placed["episodes"] |= page["episodes"]
        placed["requests"] |= page["requests"]
        placed["unread"] |= page["unread"]
    return placed
