import json
import random
import re

import pytest

from deedlog_models.values import spellings
from deedlog_models.values.texts import Mention, texts


def found(content):
    return [Mention(text, it) for text in texts(content, "x") for it in spellings.find(text.text)]


@pytest.mark.parametrize(
    ("key", "written"),
    [
        (
            "445000",
            ["$445,000", "445000.0", "445k", "4,45,000", "445'000", "445 000 €", "USD445000"],
        ),
        ("445000", ["0.445 million", "4.45e+05", "445.000,00", "445\u202f000", 445000.0]),
        ("1840.5", ["1.840,50", "1,840.50", "1 840,50", "€1840,5", "-1840.50", "1840.5kg"]),
        ("2026-03-04", ["4 March 2026", "Mar. 4th, 2026", "04.03.2026", "2026/03/04", "3/4/2026"]),
        ("2026-03-04", ["2026-03-04T10:00:00Z", "4. März 2026", "04-Mar-2026"]),
        ("14:30", ["14:30", "2:30 PM", "2026-03-04T14:30:00+01:00"]),
        ("ord1187", ["ORD-1187", "ord_1187", "(Ord1187).", "/orders/ORD-1187/items"]),
        ("de89370400440532013000", ["DE89 3704 0044 0532 0130 00", "DE89370400440532013000"]),
        ("ann.lee@example.com", ["<Ann.Lee@example.com>."]),
        (
            "https://a.example/b?c=1",
            ["see https://a.example/b?c=1.", "[x](https://a.example/b?c=1)"],
        ),
        ("data/q.csv", ["./data/q.csv,", "`data/q.csv`"]),
        ("C:/new/table.csv", ["C:\\new\\table.csv", json.dumps({"p": "C:\\new\\table.csv"})]),
        ("1.2.3", ["v1.2.3", "1.2.3."]),
    ],
)
def test_spellings_of_one_value_share_a_key(key, written):
    assert [it for it in written if not any(key in each.spelt.keys for each in found(it))] == []


@pytest.mark.parametrize(
    ("content", "keys"),
    [
        ("[1,200,300]", ["1", "200", "300"]),
        (json.dumps({"a": json.dumps({"b": [10, 50]})}), ["10", "50"]),
        ("qty,price\n2,350.00\r\n10,26", ["2", "350", "10", "26"]),
        ("1. Pay 7-9 people and/or 5 km/h", ["7", "9", "5"]),
        ("You may 20x it by 30 February 2026", ["20", "30february2026"]),
    ],
)
def test_what_stands_between_figures_is_told_from_what_stands_within_one(content, keys):
    assert [each.key for each in found(content)] == keys


def test_a_passage_is_as_written_in_the_string_that_its_pointer_names():
    inner = json.dumps({"note": "due 142.50", "a/b": {"total": "€42.50", "pad": "x" * 200}})
    [_, total] = found({"a/b~": [inner]})
    assert (total.text.at, total.written) == ("/x/a~1b~0/0", "42.50")
    assert "42.50" in total.passage and total.passage in inner


def test_any_text_is_read_without_error():
    chance = random.Random(0)
    pieces = [
        *"0123456789" * 2,
        *".,:-/\\ \n\r\"'[]{}|;%$eT@\0\ud800²٣",
        "May ",
        "e+99",
        "://",
        "pm",
    ]
    for _ in range(3000):
        text = "".join(chance.choices(pieces, k=chance.randrange(1, 30)))
        for each in found(text):
            assert each.written and each.passage in text
            assert each.kind != "number" or float(each.key) >= 0


def test_passing_over_plain_words_loses_no_value():
    whole = re.compile(spellings._VALUE.pattern.replace(f"(?!{spellings._PLAIN_WORD})", ""))
    assert whole.pattern != spellings._VALUE.pattern
    words = "a May sept. Two ten per cent USD of v1 C: https csv DE44 5001 3 12 2026 1,5 pm x@y"
    dice, joints = random.Random(1), [" ", " ", ", ", ". ", ": ", "\n", ".", "-", "/", "://", ""]
    text = "".join(dice.choice(words.split()) + dice.choice(joints) for _ in range(30_000))
    found = [
        [(it.span(), it.lastgroup) for it in each.finditer(text)]
        for each in (whole, spellings._VALUE)
    ]
    assert found[0] == found[1] != []
