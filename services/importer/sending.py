"""Publishes what was read, in order, in batches of bounded size."""

from collections.abc import Callable, Iterable

from deedlog.client import Client
from deedlog.errors import Unavailable
from deedlog.events import MAX_EVENT_BYTES
from deedlog.format import strictjson
from deedlog.format.statements import too_large
from deedlog.receipts import Receipt
from services.formats.files.reading import Found, SpanEntry, Unreadable
from services.importer.tally import ImportTally

BATCH_BYTES = 900_000  # one message on a bus with the default max_payload
BATCH_EVENTS = 2000
_TRACES_AT_ONCE = 200


def send(
    found: Iterable[Found], client: Client, tally: ImportTally, progress: Callable[[], None]
) -> None:
    batch: list[tuple[str, bytes]] = []
    size, are_spans = 0, False

    def flush() -> None:
        nonlocal size
        if not batch:
            return
        lines = [line for _, line in batch]
        receipts = (
            _spans(client, lines) if are_spans else client.publish(b"\n".join(lines)).receipts
        )
        if len(receipts) != len(batch):
            raise Unavailable(f"{len(batch):,} events got {len(receipts):,} receipts")
        for (where, _), receipt in zip(batch, receipts, strict=True):
            tally.count(where, receipt)
        batch.clear()
        size = 0
        progress()

    for each in found:
        if isinstance(each, Unreadable):
            tally.refuse(each)
            continue
        is_span = isinstance(each, SpanEntry)
        line = strictjson.dumps(each.span if isinstance(each, SpanEntry) else each.event)
        # Nearer to the limit the ledger decides, and keeps the rejection.
        if len(line) > 4 * MAX_EVENT_BYTES:
            tally.refuse(Unreadable(each.where, str(too_large(len(line)))))
            continue
        if size + len(line) > BATCH_BYTES or len(batch) == BATCH_EVENTS or is_span != are_spans:
            flush()
        batch.append((each.where, line))
        size, are_spans = size + len(line) + 1, is_span
    flush()


def _spans(client: Client, lines: list[bytes]) -> list[Receipt]:
    body = b'{"resourceSpans":[' + b",".join(lines) + b"]}"
    headers = {"Content-Type": "application/json"}
    response = client.request("POST", "/v1/spans", content=body, headers=headers)
    return [Receipt.from_json(each) for each in client.json(response)["receipts"]]


def episodes_of(client: Client, traces: list[str]) -> dict[str, str | None]:
    """Have the bridge publish these traces' runs now, and return each one's episode."""
    episodes: dict[str, str | None] = {}
    for at in range(0, len(traces), _TRACES_AT_ONCE):
        asked = {"traces": traces[at : at + _TRACES_AT_ONCE]}
        episodes |= client.post("/v1/traces/episodes", asked)["episodes"]
    return episodes
