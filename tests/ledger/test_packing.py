"""Content is compressed at rest, and what records have in common is kept once, on both stores."""

import json
import random
import sqlite3
from contextlib import closing

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from deedlog.errors import VerificationFailed
from deedlog.format import acts
from deedlog.log import PAGE_BYTES, Selection, page_bytes
from deedlog_ledger.packing import Packer, cut, unpacked_page
from tests.support.operator import Operator, files_with, readings_of, step


def chat(turns):
    dice = random.Random(1)
    said = [
        {"role": "user", "content": f"said-{turn} é😀 {dice.randbytes(400).hex()}"}
        for turn in range(turns)
    ]
    call = {"episode": "chat", "type": "model", "agent": "a"}
    return [
        call | {"id": f"t{turn}", "data": {"at": "x" * turn, "input": said[: turn + 1]}}
        for turn in range(turns)
    ]


class Stored(Operator):
    """A ledger, with a way to its own tables."""

    def __init__(self, root, database):
        super().__init__(root, url=database and database.url)
        self.database = database

    def sql(self, statement):
        if self.database:
            return self.database.sql(statement)
        with closing(sqlite3.connect(self.folder.database)) as db, db:
            return db.execute(statement).fetchall()

    def values(self):
        rows = self.sql("SELECT content FROM contents UNION ALL SELECT bytes FROM pieces")
        return [value for [value] in rows if value]

    def holds(self, text):
        in_rows = any(
            text.encode() in held for value in self.values() for held in readings_of(value)
        )
        return in_rows or bool(files_with(self.folder.root, text))


@pytest.fixture(params=["sqlite", "postgres"])
def ledger(request, tmp_path):
    database = request.getfixturevalue("database") if request.param == "postgres" else None
    with closing(Stored(tmp_path, database)) as stored:
        yield stored


PARTS = [
    b"},{",
    b'","',
    b"\\n",
    b"x" * 700,
    "é".encode(),
    random.Random(2).randbytes(300).hex().encode(),
]


@given(st.lists(st.lists(st.sampled_from(PARTS), max_size=30).map(b"".join), max_size=5))
def test_what_is_packed_comes_back_byte_for_byte(contents):
    packer, rows, pieces, pieced = Packer(lambda: 0), [], {}, []
    for index, content in enumerate(contents):
        assert b"".join(cut(content)) == content
        packed = packer.pack(index, content)
        rows.append((index, b"leaf", b"salt", packed.content))
        pieces.update(packed.pieces)
        pieced += packed.pieced

    def read_pieces(indexes):
        return [(index, id, pieces[id]) for index, _, id in pieced if index in indexes]

    assert [record.content for record in unpacked_page(rows, read_pieces)] == contents


def test_a_repeated_history_is_stored_once_and_served_as_it_was_hashed(ledger):
    ledger.put(*(events := chat(100)))
    ledger.reopen()
    records = list(ledger.log.scan(Selection(episode="chat")))
    assert [record.data for record in records] == [event["data"] for event in events]
    assert ledger.audit().size == ledger.log.size()
    assert sum(map(len, ledger.values())) < 4 * len(json.dumps(events[-1]))


def test_a_page_is_cut_by_the_size_of_its_content_once_unpacked(ledger):
    for number in range(24):
        ledger.put(step(number, "big", "line\n" * 100_000))
    first_page = ledger.log.select(Selection(episode="big"))
    assert page_bytes(first_page[:-1]) < PAGE_BYTES <= page_bytes(first_page)
    assert len(first_page) < len(ledger.log.episode("big")) == 24


def test_a_piece_goes_with_the_last_record_that_holds_it(ledger):
    def wipe(first, last):
        ledger.enact(acts.Erasure(indexes=[(first, last)]))

    ledger.put(*chat(40))
    wipe(31, 40)
    assert [ledger.holds(f"said-{turn} ") for turn in (0, 29, 30, 39)] == [True, True, False, False]
    wipe(1, 29)
    ledger.log.record(30).verify_content()
    assert len(ledger.log.record(30).data["input"]) == 30
    wipe(30, 30)
    assert not any(ledger.holds(f"said-{turn} ") for turn in range(40))
    [index] = ledger.put(chat(40)[-1] | {"episode": "again"})  # it shares nothing that is gone
    ledger.log.record(index).verify_content()
    assert ledger.audit().erased == 40


BOMB = zstandard.compress(bytes(100 << 20)).hex()


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        (
            "UPDATE pieces SET bytes = substr(bytes, 1, 200) WHERE id = 2",
            "is not what was recorded",
        ),
        ("UPDATE pieces SET bytes = {bomb} WHERE id = 2", "is not what was recorded"),
        ("DELETE FROM pieced WHERE place = 1", "is not what was recorded"),
        ("DELETE FROM pieced WHERE idx = 9", "no erasure record lists it|is wrong about record 9"),
        ("INSERT INTO pieces VALUES (9999, 'kept back')", "no record's content"),
        ("INSERT INTO pieced VALUES (1, 0, 1)", "no record's content"),
    ],
)
def test_an_audit_finds_a_piece_that_is_changed_lost_or_left(ledger, change, fault):
    ledger.put(*chat(20))
    ledger.sql(change.format(bomb=f"'\\x{BOMB}'" if ledger.database else f"x'{BOMB}'"))
    with pytest.raises(VerificationFailed, match=fault):
        ledger.audit()
