import json

import pytest

from deedlog.errors import InvalidInput
from deedlog.format.records import Record
from deedlog.log import Selection
from deedlog_ledger.erasure.search import SearchText, find
from tests.support.operator import step


@pytest.mark.parametrize("text", ["Müller", 'say "hi"', "a/b", "C:\\new", "two\nlines", "😀 17"])
@pytest.mark.parametrize("ascii", [False, True])
@pytest.mark.parametrize("depth", [1, 2, 3])
def test_text_is_found_however_json_spelt_it(text, ascii, depth):
    document = f"before {text} after"
    for _ in range(depth):
        document = json.dumps({"input": document}, ensure_ascii=ascii).replace("/", "\\/")
    record = Record(1, b"", b"", document.encode())
    assert SearchText(text.upper()).in_content(record)
    assert not SearchText(f"{text}!").in_content(record)


def test_normal_forms_are_alike_and_an_escape_is_not_text():
    record = Record(1, b"", b"", '{"a": "Mu\u0308ller\\nancy", "order": 17}'.encode())
    found = [SearchText(each).in_content(record) for each in ("Müller", "17", "nancy", "M%", "M.")]
    assert found == [True, True, False, False, False]
    with pytest.raises(InvalidInput, match="empty"):
        SearchText(" ")


def test_a_reason_never_repeats_the_matched_text():
    assert SearchText("ann@x.org").removed_from("ANN@x.org asked") == "… asked"
    assert SearchText("Müller").removed_from("Mu\u0308ller asked") == "…"


def test_each_episode_is_listed_once_however_the_search_is_paged(operator):
    [span] = operator.put(operator.span("1", "t", "ORD-17"))
    operator.put(
        step(1, "content", "for ord-17"),
        step(1, "ord-17/refund"),
        step(1, "artifact", used=["order:ORD-17"]),
        step(1, "other", "ORD-18", agent="ORD-17"),
        step(2, "content", "ORD-17 again"),
        operator.bridged(1, "traced", "nothing", span),
    )
    rows = list(find(operator.log, SearchText("ORD-17"), Selection()))
    expected = {"traced": 1, "content": 2, "ord-17/refund": 1, "artifact": 1, "other": 1}
    assert [(row["episode"], row["matches"]) for row in rows] == list(expected.items())
    for number, row in enumerate(rows, 1):
        assert (
            list(find(operator.log, SearchText("ORD-17"), Selection(), row["first"]))
            == rows[number:]
        )
    [late] = find(operator.log, SearchText("ORD-17"), Selection(start=6))
    assert (late["episode"], late["events"]) == ("content", ["2"])
