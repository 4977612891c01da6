"""No value makes recording raise, and whatever is cut says so."""

import dataclasses
import enum
import json
import uuid
from datetime import UTC, date, datetime
from decimal import Decimal
from hashlib import sha256

import numpy as np
import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deedlog import pseudonym
from deedlog.errors import Misconfigured
from deedlog.events import check_name
from deedlog.format import strictjson
from deedlog.recording.fields import as_id, as_name
from deedlog.recording.values import CUT, OMITTED, encode, plain


class Colour(enum.Enum):
    RED = "red"


@dataclasses.dataclass
class Login:
    user: str
    password: str = dataclasses.field(repr=False)


class Order(pydantic.BaseModel):
    day: date


class Broken:
    def __repr__(self):
        raise RuntimeError

    __str__ = __repr__


def cycle():
    value = {"shared": (shared := [1]), "again": shared}
    value["self"] = value
    return value


CASES = [
    (uuid.UUID(int=1), "00000000-0000-0000-0000-000000000001"),
    (datetime(2026, 1, 2, tzinfo=UTC), "2026-01-02T00:00:00+00:00"),
    (b"\xff\x00", {"deedlog.base64": "/wA="}),
    ([float("nan"), float("-inf"), np.float32("inf")], ["NaN", "-Infinity", "Infinity"]),
    (np.arange(4).reshape(2, 2), [[0, 1], [2, 3]]),
    ([np.int64(1), np.bool_(True), np.float64(0.5), np.str_("s")], [1, True, 0.5, "s"]),
    (Decimal("0.10"), "0.10"),
    (10**30, 10**30),
    ("nul\x00 and lone \ud800", "nul\x00 and lone \ud800"),
    ({1: "a", "1": "b", (2, 3): "c", None: "d"}, {"1": "a", "1'": "b", "[2,3]": "c", "null": "d"}),
    ({"b", "a"}, ["a", "b"]),
    (Colour.RED, "red"),
    (Login("ada", "secret"), {"user": "ada"}),
    (Order(day=date(2026, 1, 2)), {"day": "2026-01-02"}),
    (ValueError("bad"), "ValueError: bad"),
    (cycle(), {"shared": [1], "again": [1], "self": {OMITTED: "a cycle"}}),
    (Broken(), {OMITTED: "reading a Broken raised RuntimeError"}),
]


def test_odd_values_reach_the_ledger(recorder, name, events):
    agent = recorder.episode(name).agent("a")
    for number, (value, _) in enumerate(CASES):
        agent.tool("t", value, output=value, id=number)
    recorder.flush()
    found = events()
    for number, (_, expected) in enumerate(CASES):
        assert found[str(number)]["data"] == {"input": expected, "output": expected}


def test_extremes_reach_the_ledger(recorder, name, events):
    deep = []
    for _ in range(5000):
        deep = [deep]
    agent = recorder.episode(name).agent(uuid.UUID(int=2))
    agent.tool("line\nbreak", deep, output=10**5000, id="call")
    agent.belief("b", confidence=np.float32("nan"), usage={"cost_usd": np.float32(0.5)}, id="nan")
    with pytest.raises(RuntimeError), agent.tool(Broken(), id="broken"):
        raise RuntimeError(Broken())
    recorder.flush()
    found = events()
    assert found["call"]["name"].startswith("line break~")
    assert str(found["call"]["data"]["output"]) == "1" + "0" * 5000
    assert "nested too deep" in json.dumps(found["call"]["data"]["input"])
    assert "confidence" not in found["nan"] and found["nan"]["usage"] == {"cost_usd": 0.5}
    assert found["broken"]["status"] == "error"


def test_an_oversized_output_is_cut_and_marked_with_its_digest(recorder, name, events):
    output = "é" * 3_000_000
    recorder.episode(name).agent("a").tool("t", {"small": 1}, output=output, id="call")
    recorder.flush()
    call = events()["call"]
    cut = call["data"]["output"]
    assert cut[CUT] == {"bytes": 6_000_000, "sha256": sha256(output.encode()).hexdigest()}
    assert output.startswith(cut["head"]) and len(cut["head"]) > 2_000_000
    assert (call["data"]["input"], call["dropped"]) == ({"small": 1}, 1)


def test_a_second_cut_keeps_the_first_digest():
    once = json.loads(encode({"data": {"output": "x" * 9000}}, 4000))
    twice = json.loads(encode(once, 1024))
    assert twice["data"]["output"][CUT] == once["data"]["output"][CUT]
    assert len(twice["data"]["output"]["head"]) < 1024 and twice["dropped"] == 1


def test_an_iterator_is_not_consumed():
    items = iter([1, 2])
    assert isinstance(plain(items), str) and list(items) == [1, 2]


def test_a_huge_array_is_measured_and_not_listed():
    array = np.zeros(20_000_000, dtype=np.uint8)
    assert plain(array)[CUT] == {"bytes": array.size, "sha256": sha256(array).hexdigest()}


_LEAVES = st.none() | st.floats() | st.integers() | st.text() | st.binary() | st.uuids()
_VALUES = st.recursive(_LEAVES, lambda v: st.lists(v) | st.dictionaries(_LEAVES, v), max_leaves=8)


@given(st.dictionaries(st.text(), _VALUES, max_size=12), st.integers(1, 200))
def test_any_data_becomes_strict_json_within_the_limit(data, repeats):
    line = encode({"id": "e", "data": {k: plain([v] * repeats) for k, v in data.items()}}, 1024)
    assert len(line) <= 1024 and strictjson.loads(line, strict=True)["id"] == "e"


@given(st.text(st.characters(), max_size=300) | st.sampled_from([".", "..", "x" * 257]))
def test_any_text_becomes_a_name_and_a_good_one_is_unchanged(text):
    name = as_name(text)
    assert check_name(name) == name == as_name(name)
    assert as_id(text) != as_id(text + "\n")
    assert as_name(text + "\n") == as_name(text.strip())


def test_a_pseudonym_depends_on_the_secret_and_not_on_how_an_accent_is_spelt():
    secret = "0123456789abcdef"
    assert pseudonym("Zoe\u0308", secret) == pseudonym("Zo\u00eb", secret.encode())
    others = {pseudonym("Zoë", secret), pseudonym("Zoe", secret), pseudonym("Zoë", secret * 2)}
    assert len(others) == 3
    with pytest.raises(Misconfigured, match="16 bytes"):
        pseudonym("Zoë", "short")


def test_pseudonyms_never_change():
    # printf 'deedlog/pseudonym/v1\nada' | openssl dgst -sha256 -hmac 0123456789abcdef
    assert pseudonym("ada", "0123456789abcdef") == "person:15018f3333ea06bfb6fae2101bff762d"
