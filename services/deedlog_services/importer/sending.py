"""Publishes what was read, in order, in batches of bounded size."""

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
    lines: list[bytes] = []
    places: list[str] = []  # of each receipt that is due
    size = 0
    route: _Route = _events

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

    for each in found:
        tally.notice(each)
        for way, line, count, limit in _pieces(each):
            # Nearer to the limit the ledger decides, and keeps the rejection.
            if len(line) > limit:
                tally.refuse(Unreadable(each.where, str(too_large(len(line)))))
                continue
            if size + len(line) > BATCH_BYTES or len(places) >= BATCH_EVENTS or way is not route:
                flush()
            lines.append(line)
            places += [each.where] * count
            size, route = size + len(line) + 1, way
    flush()


def _pieces(found: Found) -> Iterator[tuple[_Route, bytes, int, int]]:
    """What to send and how, with the number of its receipts and the most bytes that it may have."""
    events = [found.event] if isinstance(found, EventEntry) else []
    if isinstance(found, SpanEntry):
        yield _spans, strictjson.dumps(found.span), 1, _MAX_REQUEST_BYTES
    elif isinstance(found, TranscriptEntry):
        if len(whole := strictjson.dumps(found.events)) <= _MAX_REQUEST_BYTES:
            yield _transcripts, whole, len(found.events), _MAX_REQUEST_BYTES
        else:
            events = found.events
    yield from ((_events, strictjson.dumps(each), 1, 4 * MAX_EVENT_BYTES) for each in events)


def _events(client: Client, lines: list[bytes]) -> list[Receipt]:
    return client.publish(b"\n".join(lines)).receipts


def _transcripts(client: Client, lines: list[bytes]) -> list[Receipt]:
    return _post(client, "/v1/transcripts", b"[" + b",".join(lines) + b"]")


def _spans(client: Client, lines: list[bytes]) -> list[Receipt]:
    return _post(client, "/v1/spans", b'{"resourceSpans":[' + b",".join(lines) + b"]}")


def _post(client: Client, path: str, body: bytes) -> list[Receipt]:
    response = client.request(
        "POST", path, content=body, headers={"Content-Type": "application/json"}
    )
    return [Receipt.from_json(each) for each in client.json(response)["receipts"]]


def episodes_of(client: Client, traces: list[str]) -> Placed:
    """Have the bridge publish these traces' runs now, and return each one's episode."""
    placed = Placed(episodes={}, unread={})
    for at in range(0, len(traces), _TRACES_AT_ONCE):
        page = client.post("/v1/traces/episodes", {"traces": traces[at : at + _TRACES_AT_ONCE]})
        placed["episodes"] |= page["episodes"]
        placed["unread"] |= page["unread"]
    return placed
