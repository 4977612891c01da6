import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deedlog.errors import InvalidInput
from deedlog.events import parse_event
from deedlog.format import framing, strictjson, times

STEP = {"episode": "e", "id": "1", "type": "tool", "agent": "a"}


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"agnet": "a"}, "unknown field 'agnet' .the nearest known is 'agent'"),
        ({"type": "tools"}, "unknown type 'tools' .the nearest known is 'tool'"),
        ({"type": "x."}, "unknown type"),
        ({"agent": None}, "'agent' is required"),
        ({"id": ".."}, "'id' cannot be"),
        ({"id": True}, "'id' must be text or an integer"),
        ({"episode": "x" * 257}, "1 to 256 characters"),
        ({"agent": "a\nb"}, "U.000A"),
        ({"parents": "e1"}, "'parents' must be a list"),
        ({"status": "failed"}, "'ok' or 'error'"),
        ({"time": "yesterday"}, "'time' is not a time"),
        ({"usage": {"input_tokens": -1}}, "usage.input_tokens"),
        ({"used": [{"id": "a", "sha256": "abc"}]}, "sha256"),
        ({"data": [1]}, "'data' must be a JSON object"),
        ({"supersedes": "1"}, "cannot supersede itself"),
    ],
)
def test_a_bad_event_is_refused_by_name(change, reason):
    with pytest.raises(InvalidInput, match=reason):
        parse_event(STEP | change)


def test_spellings_that_mean_the_same_are_stored_the_same():
    short = STEP | {"id": 1, "parents": [2], "used": ["doc"], "role": None}
    short |= {"recovers": [], "to": None, "usage": None}
    long = STEP | {"parents": [{"episode": "e", "id": "2"}], "used": [{"id": "doc", "uri": None}]}
    assert parse_event(short)[0].fields() == parse_event(long)[0].fields()


def test_no_parents_and_an_empty_list_stay_apart():
    assert "parents" not in parse_event(STEP)[0].fields()
    assert parse_event(STEP | {"parents": []})[0].fields()["parents"] == []


@pytest.mark.parametrize(
    "spelling",
    [
        "2026-01-02T03:04:05.5Z",
        "2026-01-02 03:04:05.500",
        "2026-01-02t05:04:05.5+02:00",
        1767323045.5,
        1767323045500,
        1767323045500000,
        1767323045500000000,
    ],
)
def test_times(spelling):
    assert times.normalise(spelling) == "2026-01-02T03:04:05.5Z"


def test_awkward_values_survive_as_strict_json():
    huge = "9" * 5000
    text = f'{{"a":{huge},"b":"\\u0000\\ud800","c":NaN,"d":-Infinity,"e":1e999}}'
    expected = f'{{"a":{huge},"b":"\\u0000\\ud800","c":"NaN","d":"-Infinity","e":1e999}}'
    assert strictjson.dumps(strictjson.loads(text)).decode() == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32"])
@pytest.mark.parametrize("layout", ["lines", "crlf", "array", "indented"])
def test_every_framing_gives_the_same_events(encoding, layout):
    events = [STEP | {"id": str(n), "data": {"text": "é\u2028]"}} for n in range(3)]
    lines = [json.dumps(each, ensure_ascii=False) for each in events]
    text = {
        "lines": "\n".join(lines),
        "crlf": "\r\n\r\n".join(lines) + "\r\n",
        "array": f"[{','.join(lines)}]",
        "indented": json.dumps(events, indent=2),
    }[layout]
    assert [item.value for item in framing.split(text.encode(encoding))] == events


def test_a_bad_line_does_not_hide_its_neighbours():
    items = list(framing.split(b'{"a":1}\n{"b":\n{"c":"\xff"}\n{"d":4}'))
    assert [(each.line, each.error is None) for each in items] == [
        (1, True),
        (2, False),
        (3, False),
        (4, True),
    ]


@given(st.text('{}[],:"\\ \n1aé'))
def test_splitting_always_ends_and_each_item_is_a_value_or_an_error(text):
    for item in framing.split(text):
        assert item.error or strictjson.loads(item.text) == item.value
