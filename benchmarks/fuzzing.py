"""Looks for an event, a span or a file that costs far more than sound ones of its size.

Each case is a sound document in which one place is blown up to the full size, or a spoilt one that
is repeated to it. The baseline is as many bytes of short, sound ones. The process's memory is
capped, and so is each case's time.
"""

import base64
import json
import random
import resource
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from google.protobuf.json_format import ParseDict, ParseError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from benchmarks import rig, workload
from benchmarks.measuring import Row, Sizes
from deedlog.errors import InvalidInput
from deedlog.format import strictjson
from deedlog.format.statements import sign_event
from deedlog.keys import SigningKey
from deedlog.redaction.redactor import Redactor
from deedlog_ledger.folder import Folder
from deedlog_ledger.writing.writer import Writer
from deedlog_services.formats.files.reading import read
from deedlog_services.formats.spans import otlp, protobuf
from deedlog_services.formats.spans.cutting import fitted
from deedlog_services.gateway.redacting import Redaction
from deedlog_services.gateway.routes.events import messages_of
from deedlog_services.gateway.routes.otlp import MAX_SPANS
from deedlog_services.importer.memory import ScratchLedger
from deedlog_services.importer.tally import ImportTally
from deedlog_services.runtime.process import collect_seldom

_SIZE = 256 << 10
_MEMORY, _SECONDS = 1 << 30, 30
_UNITS = [
    "",
    "a",
    "1",
    " ",
    "\n",
    "\\",
    '"',
    "{",
    "[",
    "<",
    "1 ",
    "a@",
    "a.",
    "+1 ",
    "-",
    "é",
    "DE12",
]
_UNITS += [
    "```",
    "a,b\n",
    "{'a':",
    "<a>",
    "://",
    "password=",
    "4111 ",
    "4 1 ",
    "\ud800",
    "Action: ",
    "(",
]
_SCRAPS = ["", 0, None, [], {}, "a", 1.5, [[]], {"id": ""}, {"key": "a"}, {"role": "user"}]
_ids = count(1)


def _places(value: Any) -> Iterator[tuple[Any, Any]]:
    members = value.items() if isinstance(value, dict) else enumerate(value)
    for key, each in members:
        yield value, key
        yield from _places(each) if isinstance(each, dict | list) else ()


def _filled(make: Callable[[int], Any]) -> list[Any]:
    return [make(n) for n in range(max(1, _SIZE // (len(_dumps(make(1000))) + 1)))]


def _dumps(value: Any) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def _case(sound: Any, dice: random.Random) -> tuple[str, bytes]:
    """A description, and the document."""
    document = json.loads(json.dumps(sound))
    holder, key = dice.choice(list(_places(document)))
    old, scrap = holder[key], dice.choice(_SCRAPS)
    unit = "".join(dice.choices(_UNITS, k=dice.randint(1, 2))) or "9"
    nested = json.loads("[" * 100 + "]" * 100)
    shapes: dict[str, Callable[[], Any]] = {
        f"a list of {scrap!r}": lambda: _filled(lambda _: scrap),
        f"many keys of {scrap!r}": lambda: dict(_filled(lambda n: (f"k{n}", scrap))),
        f"a text of {unit!a}": lambda: unit * (_SIZE // (len(_dumps(unit)) - 2)),
        f"JSON text of {scrap!r}": lambda: _dumps(_filled(lambda _: scrap)).decode(),
        "its own members repeated": lambda: _filled(
            lambda _: old[0] if type(old) is list and old else old
        ),
        "deep lists": lambda: _filled(lambda _: nested),
        f"{scrap!r}, and the whole repeated": lambda: scrap,
    }
    name = dice.choice(list(shapes))
    holder[key] = shapes[name]()
    body = _dumps(document)
    if dice.random() < 0.15:
        name, body = f"{name}, cut off", body[: dice.randrange(1, len(body))]
    return f"{str(key)[:30]!r} as {name}", b"\n".join([body] * max(1, _SIZE // len(body)))


def _span(number: int, trace: int) -> dict[str, Any]:
    said = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "t"}
    named = {"traceId": f"{trace:032x}", "spanId": f"{number + 1:016x}", "name": "t"}
    return named | {
        "attributes": [{"key": k, "value": {"stringValue": v}} for k, v in said.items()]
    }


def _request(spans: list[Any]) -> dict[str, Any]:
    return {"resourceSpans": [{"resource": {"attributes": []}, "scopeSpans": [{"spans": spans}]}]}


def _as_protobuf(body: bytes) -> bytes:
    """Ids are hex in OTLP's JSON, and base64 in protobuf's."""
    whole = b""
    with suppress(ValueError, ParseError, TypeError, AttributeError, SystemError):
        request = json.loads(body.partition(b"\n")[0])
        for holder, key in _places(request):
            if key in ("traceId", "spanId", "parentSpanId"):
                holder[key] = base64.b64encode(bytes.fromhex(holder[key])).decode()
        whole = ParseDict(request, ExportTraceServiceRequest()).SerializeToString()
    return whole and whole * max(1, _SIZE // len(whole))


def _overran(case: str, *_: object) -> None:
    raise KeyboardInterrupt(f"{case} took over {_SECONDS} s")  # nothing on the way catches that


def _cost(door: Callable[[bytes], object], body: bytes) -> float:
    """CPU microseconds for a kilobyte."""
    signal.setitimer(signal.ITIMER_PROF, _SECONDS)
    began = time.process_time()
    with suppress(InvalidInput):
        door(body)
    signal.setitimer(signal.ITIMER_PROF, 0)
    return (time.process_time() - began) * 1e9 / max(len(body), _SIZE)


def rows(sizes: Sizes, scratch: Path) -> Iterator[Row]:
    collect_seldom()
    resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY, _MEMORY))
    key, folder = SigningKey(), Folder(scratch / "data")
    redactor = Redactor("email,card,iban,phone,secret", {}, "0123456789abcdef")
    writer = Writer(folder, "main")

    def events(body: bytes) -> None:
        writer.append([(f"source-{next(_ids)}", body)])

    def redacted(body: bytes) -> None:
        source = f"source-{next(_ids)}"
        writer.append((source, it) for it in messages_of(body, 8 << 20, Redaction(redactor)))

    def spans(request: Any) -> None:
        for entry in otlp.split(request, MAX_SPANS):
            with suppress(InvalidInput):
                event = fitted(otlp.span_event(entry), lambda it: len(strictjson.dumps(it)) < 4e6)
                strictjson.dumps(sign_event(event, key, "origin"))

    def file(body: bytes) -> None:
        (path := scratch / "case.json").write_bytes(body)
        ScratchLedger().load(read([path], {}), ImportTally(lambda _: None))

    def short_events() -> bytes:
        step = {"episode": f"e{next(_ids)}", "type": "tool", "agent": "a"}
        return b"\n".join(map(_dumps, _filled(lambda n: step | {"id": n})))

    def short_spans() -> bytes:
        return _dumps(_request(_filled(lambda n: _span(n, 1))))

    fixtures = sorted((rig.ROOT / "tests/fixtures").rglob("*.json"))
    saved = [json.loads(it.read_bytes()) for it in fixtures if it.stat().st_size < _SIZE // 4]
    chat = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hello"}]
    an_event = [workload.event(n) for n in (0, 1, 3, 18)]
    a_span = [_request([_span(0, 1)]), *(it for it in saved if "resourceSpans" in it)]
    doors: dict[str, tuple[Callable[[bytes], object], Callable[[], bytes], list[Any], Any]] = {
        "event": (events, short_events, an_event, bytes),
        "event, with `redact`": (redacted, short_events, an_event, bytes),
        "span in JSON": (lambda it: spans(otlp.from_json(it)), short_spans, a_span, bytes),
        "span in protobuf": (
            lambda it: spans(protobuf.decode(it, most=MAX_SPANS)),
            short_spans,
            a_span,
            _as_protobuf,
        ),
        "file": (file, short_spans, [chat, *an_event, *saved], bytes),
    }
    with writer:
        for what, (door, sound, seeds, encoded) in doors.items():
            baseline = min(_cost(door, encoded(sound())) for _ in range(3))
            dice, worst, name = random.Random(sizes.seed), 0.0, ""
            for _ in range(sizes.cases):
                told, body = _case(dice.choice(seeds), dice)
                signal.signal(signal.SIGPROF, partial(_overran, f"the {what} with {told}"))
                if (cost := _cost(door, body := encoded(body))) > worst:
                    worst, name = max((worst, name), (min(cost, _cost(door, body)), told))
            yield Row(
                f"The costliest {what}: {name}", worst, "µs/kB", ("sound", baseline), ("≤", 5)
            )
