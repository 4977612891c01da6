"""Each quick way through the append path gives what the plain way gives."""

import base64
import json
from contextlib import nullcontext
from datetime import datetime

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from deedlog.errors import InvalidInput
from deedlog.events import parse_event
from deedlog.format import b64, framing, strictjson, times
from deedlog.format.statements import sign_event
from deedlog.keys import SigningKey
from deedlog.log import MemoryLog, Selection
from deedlog_ledger.folder import Folder
from deedlog_ledger.sqlite.reader import Reader
from deedlog_ledger.writing import quickjson
from deedlog_ledger.writing.writer import Writer

seeded = settings(max_examples=200, derandomize=True, deadline=None)
AWKWARD = [
    *("NaN", "-Infinity", "1e999", "1e-999", "-0", "-0.0", "1.0", "1E2", "1e16", "1e+16", "1e-7"),
    *(str(n) for n in (2**63, 2**64 - 1, 2**64, -(2**63) - 1, 10**30)),
    *("9" * 5000, "01", "1.", "true", "null", "[" * 300 + "]" * 300),
    *(r'"\ud800"', r'"\ud83d\ude00"', r'"\u0000"', '"\x01"', '"\x7f\u2028\ufeff"', '"\udcff"'),
]
scalars = st.sampled_from(AWKWARD) | st.builds(
    json.dumps, st.integers() | st.floats() | st.text(max_size=4), ensure_ascii=st.booleans()
)


def objects(values):
    pairs = st.lists(st.tuples(st.sampled_from(["a", "b", "é", r"\u0061"]), values), max_size=3)
    return pairs.map(lambda pairs: "{" + ",".join(f'"{k}":{v}' for k, v in pairs) + "}")


documents = st.recursive(
    scalars, lambda inner: objects(inner) | inner.map("[{}]".format), max_leaves=4
)


def outcome(loads, body, strict):
    try:
        return repr(loads(body, strict=strict))
    except InvalidInput as error:
        return str(error)


def assert_same(body):
    for line in body.splitlines():
        for strict in (False, True):
            assert outcome(quickjson.loads, line, strict) == outcome(strictjson.loads, line, strict)
    plain = list(framing.split(body))
    assert repr(list(quickjson.split(body))) == repr(
        plain
    )  # repr tells 1 from 1.0, and 0 from -0.0
    for item in plain:
        assert repr(strictjson.loads(quickjson.dumps(item.value), strict=True)) == repr(item.value)


@pytest.mark.parametrize("value", [*AWKWARD, '1,"a":1'], ids=lambda value: ascii(value[:12]))
def test_an_awkward_value_is_read_and_written_alike(value):
    assert_same(f'{{"a":{value}}}'.encode(errors="surrogateescape"))


@seeded
@given(
    st.lists(objects(documents) | documents, max_size=3), st.sampled_from(["\n", "\r\n", "\n\n"])
)
def test_any_message_is_read_and_written_alike(lines, end):
    assert_same("".join(line + end for line in lines).encode(errors="surrogateescape"))


def test_compact_lines_take_the_quick_way(monkeypatch):
    monkeypatch.delattr(framing, "split")
    assert [item.value for item in quickjson.split(b'{"a":1}\n{"b":0.5}\n')] == [
        {"a": 1},
        {"b": 0.5},
    ]


@seeded
@given(
    st.datetimes().map(datetime.isoformat)
    | st.from_regex(
        r"2024-[01][0-3]-[0-3][019]T2[3-5]:[56]0:[56][01](\.[01]{1,10})?", fullmatch=True
    )
)
@example("2016-12-31T23:59:60")
@example("2026-02-30T00:00:00")
@example("2026-02-03T24:00:00")
@example("0000-01-01T00:00:00.000")
def test_the_usual_spelling_of_a_time_means_what_the_others_do(moment):
    def read(zone):
        try:
            return times.normalise(moment + zone)
        except InvalidInput:
            return None

    assert read("Z") == read("+00:00") == read(" UTC")


@seeded
@given(st.text(max_size=3) | st.text(".a\n\x1f \x7f\x9f\xa0\u2028\ud800\ufffd\uffff", max_size=3))
@example("é" * 256)
@example("é" * 257)
def test_a_name_is_judged_alike_in_every_field(name):
    def is_taken(**fields):
        try:
            return bool(
                parse_event({"episode": "e", "id": 1, "type": "tool", "agent": "a"} | fields)
            )
        except InvalidInput:
            return False

    # An integer id, like a name in a list, is beyond the quick validator.
    assert is_taken(id="1", role=name) == is_taken(role=name) == is_taken(id="1", to=[name])


@seeded
@given(st.text("AB/=", max_size=13) | st.binary(max_size=7).map(b64.encode))
def test_base64_is_read_only_in_its_one_spelling(text):
    try:
        canonical = base64.b64encode(base64.b64decode(text)).decode() == text
    except ValueError:
        canonical = False
    with nullcontext() if canonical else pytest.raises(InvalidInput):
        assert b64.encode(b64.decode(text, "it")) == text


def step(episode, id, **more):
    return {"episode": episode, "id": id, "type": "tool", "agent": "a"} | more


def append(writer, events):
    [receipts] = writer.append([("test", b"\n".join(map(strictjson.dumps, events)))])
    return receipts


def test_repeats_are_found_within_a_commit_and_across_commits(tmp_path):
    with Writer(folder := Folder(tmp_path), "main") as writer:
        append(writer, [step("old", 1)])
        refused = step("new", 0, facts={})
        events = [refused, step("old", 2), step("new", 1), step("old", 1), step("old", 2)]
        receipts = append(writer, [*events, step("new", 1), step("new", 1, name="other")])
        size = writer.size
        assert [each.status for each in append(writer, [step("none", 0, facts={})])] == ["rejected"]
        assert writer.size == size
    assert [(each.status, each.index) for each in receipts] == [
        ("rejected", None),
        *(("recorded", index) for index in (2, 3)),
        *(("duplicate", index) for index in (1, 2, 3)),
        ("rejected", None),
    ]
    log, firsts = Reader(folder.database), Selection(firsts=True)
    assert log.select(firsts) == MemoryLog(log.scan(Selection())).select(firsts)
    assert [record.index for record in log.select(firsts)] == [1, 3]


def test_each_bad_signature_among_many_is_refused_by_itself(tmp_path):
    key, bad = SigningKey(), {0, 1, 2, 3, 130, 255, 256, 299}
    with Writer(Folder(tmp_path), "main") as writer:
        events = [sign_event(step("e", n), key, writer.charter.origin) for n in range(300)]
        for n in bad:
            events[n]["signature"] = events[10]["signature"]
        receipts = append(writer, events)
    assert [each.id for each in receipts] == [str(n) for n in range(300)]
    assert {int(each.id) for each in receipts if "signature" in (each.reason or "")} == bad
    assert sum(each.status == "recorded" for each in receipts) == 300 - len(bad)
