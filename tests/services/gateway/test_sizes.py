"""What is past a limit is refused before the work that it would take."""

import json

import httpx
import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

from deedlog import events
from deedlog.errors import InvalidInput, TooLarge
from deedlog.format import strictjson
from deedlog.format.statements import parse_submission
from deedlog_ledger.writing import admission
from deedlog_ledger.writing.repeats import RepeatChecker
from deedlog_services.formats.spans import logs, otlp, protobuf
from deedlog_services.gateway.wire import StrictJson
from deedlog_services.importer.memory import ScratchLedger
from tests.support.tokens import event
from tests.support.traces import Trace, attributes, request


def field(number, body):
    size, prefix = len(body), bytearray([number << 3 | 2])
    while size > 127:
        prefix.append(size & 127 | 128)
        size >>= 7
    return bytes([*prefix, size]) + body


def of_spans(spans):
    return field(1, field(2, spans))


@pytest.mark.parametrize(
    "crowded",
    [
        {"parents": [""] * 40_000},
        {"used": [{"id": "a"} | {f"k{n}": 0 for n in range(40_000)}]},
        {"expected": {f"k{n}": 2 for n in range(40_000)}},
        {f"k{n}": 0 for n in range(40_000)},
    ],
)
def test_a_crowded_envelope_is_not_validated(monkeypatch, crowded):
    monkeypatch.delattr(events, "read_event")
    with pytest.raises(TooLarge, match="32 KiB"):
        events.parse_event(event("e", 1) | crowded)


@pytest.mark.parametrize("name", ["parents", "used", "steps", "evidence"])
def test_a_list_is_left_at_its_first_bad_member(name):
    with pytest.raises(InvalidInput, match=name) as raised:
        events.parse_event(event("e", 1) | {name: [""] * 5000})
    assert "more" not in str(raised.value)


def test_scraps_shorter_than_any_event_are_not_refused_one_by_one():
    *_, last = found = list(admission.read_message(b'{"a":1}\n' * 5000))
    assert len(found) == 1001 and "so the rest is not read" in last.reason


def test_a_huge_bad_event_leaves_one_rejection_however_often_it_is_sent(core):
    bad = json.dumps(event("crowded", 1, parents=[""] * 900_000)).encode()
    for _ in range(3):
        [receipt] = core.client.publish(bad).receipts
        assert receipt.status == "rejected" and "32 KiB" in receipt.reason
    assert [it["id"] for it in core.client.rejections() if it["episode"] == "crowded"] == ["1"]


def test_spans_and_log_records_are_counted_before_any_is_converted(monkeypatch):
    monkeypatch.delattr(protobuf, "MessageToDict")
    many = of_spans(field(2, b"") * 3) * 2
    for kind in (protobuf.ExportTraceServiceRequest, ExportLogsServiceRequest):
        with pytest.raises(TooLarge, match="5 spans"):
            protobuf.decode(many, kind, 5)
    with pytest.raises(TooLarge, match="5 spans"):
        next(otlp.split({"resourceSpans": [{"scopeSpans": [{"spans": [{}] * 3}] * 2}]}, 5))
    with pytest.raises(TooLarge, match="5 spans"):
        next(logs.split({"resourceLogs": [{"scopeLogs": [{"logRecords": [{}] * 6}]}]}, 5))


def test_a_request_at_the_limit_is_read():
    assert len(list(otlp.split(protobuf.decode(of_spans(field(2, b"") * 6), most=6), 6))) == 6


def test_a_request_of_empty_parts_is_not_parsed(monkeypatch):
    monkeypatch.setattr(strictjson, "MAX_PARTS", 100)
    with pytest.raises(TooLarge, match="100 objects"):
        protobuf.decode(of_spans(field(2, field(9, b"") * 200)))
    with pytest.raises(TooLarge, match="100 objects"):
        otlp.from_json(json.dumps([{}] * 200).encode())
    assert otlp.from_json(json.dumps(["{[" * 200]).encode()) == ["{[" * 200]


def test_a_large_resource_is_not_copied_into_thousands_of_spans():
    trace = Trace()
    [scope] = trace.span("s", 0, 1)["scopeSpans"]
    scopes = [scope | {"spans": scope["spans"] * 1000}]
    entry = {"resource": {"attributes": attributes({"a": "x" * 100_000})}, "scopeSpans": scopes}
    with pytest.raises(TooLarge, match="with its resource"):
        next(otlp.split(request([entry])))


def test_deep_protobuf_is_called_deep():
    value = field(1, b"x")
    for _ in range(60):
        value = field(5, field(1, value))
    with pytest.raises(InvalidInput, match="nests deeper"):
        protobuf.decode(of_spans(field(2, field(9, field(1, b"k") + field(2, value)))))


def test_too_many_spans_are_a_413(core):
    headers = {"Content-Type": "application/x-protobuf"}
    body = of_spans(field(2, b"") * 100_001)
    answer = httpx.post(f"{core.url}/v1/traces", content=body, headers=headers, trust_env=False)
    assert answer.status_code == 413 and b"100,000 spans" in answer.content


def test_small_repeats_of_a_large_record_read_it_once():
    large = parse_submission(event("e", 1, data={"text": "x" * 100_000}))
    scratch, reads = ScratchLedger(), []
    scratch.append(large, "test")
    repeats = RepeatChecker(lambda *place: reads.append(place) or scratch.log.find(*place))
    reasons = {
        repeats.receipt(parse_submission(event("e", 1, data={"n": n})), "test", bool).reason
        for n in range(50)
    }
    assert len(reads) == len(reasons) == 1 and "with another data" in reasons.pop()
    assert repeats.receipt(large, "test", bool).status == "duplicate"


def test_an_answer_made_in_pieces_has_the_same_bytes():
    answer = {
        "a": [{"n": 10**30, "s": "\ud800"}] * 170,
        1: {"b": list(range(51)), "c": {}},
        "d": [],
    }
    assert StrictJson(answer).body == strictjson.dumps(answer)
