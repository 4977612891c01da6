"""Long content is kept in pieces that records share."""

import json
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deedlog.errors import VerificationFailed
from deedlog.format.charter import Charter
from deedlog.log import Selection
from deedlog_ledger.folder import Folder
from deedlog_ledger.sqlite.audit import audit_folder
from deedlog_ledger.sqlite.pieces import cut
from deedlog_ledger.sqlite.store import SqliteStore
from tests.support.logs import write_log


def chat(turns, name="chat"):
    said = [
        {"role": "user", "content": f"{name}-said-{n} é😀 " + f"{n:04}" * 200} for n in range(turns)
    ]
    call = {"episode": name, "type": "model", "agent": "a"}
    return [
        call | {"id": f"t{n}", "data": {"at": "x" * n, "input": said[: n + 1]}}
        for n in range(turns)
    ]


def wipe(folder, first, last):
    with closing(SqliteStore(folder)) as store, store.lock:
        store.begin()
        store.wipe([(first, last)])
        store.commit({}, None)
        store.scrub()


@given(st.lists(st.sampled_from([b"},{", b'","', b"\\n", b"x" * 700, "é".encode()]), max_size=60))
def test_the_pieces_are_the_whole(parts):
    assert b"".join(cut(content := b"".join(parts))) == content


def test_a_repeated_history_is_stored_once_and_served_as_it_was_hashed(tmp_path):
    log, folder = write_log(tmp_path, events := chat(150)), Folder(tmp_path)
    records = list(log.scan(Selection(episode="chat")))
    assert [each.data for each in records] == [each["data"] for each in events]
    assert audit_folder(folder, Charter.read(log).log_key).size == log.size()
    log.close()
    assert folder.database.stat().st_size < len(json.dumps(events)) / 8


def test_a_piece_goes_with_the_last_record_that_holds_it(tmp_path):
    log, folder = write_log(tmp_path, chat(40)), Folder(tmp_path)

    def on_disk(turn):
        files = tmp_path.glob("ledger.db*")
        return any(f"chat-said-{turn} ".encode() in each.read_bytes() for each in files)

    wipe(folder, 31, 40)
    assert [on_disk(turn) for turn in (0, 29, 30, 39)] == [True, True, False, False]
    wipe(folder, 1, 29)
    log.record(30).verify_content()
    assert len(log.record(30).data["input"]) == 30
    wipe(folder, 30, 30)
    assert not any(map(on_disk, range(40)))


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ("UPDATE pieces SET bytes = upper(bytes) WHERE id = 2", "is not what was recorded"),
        ("DELETE FROM pieced WHERE place = 1", "is not what was recorded"),
        ("INSERT INTO pieces VALUES (NULL, 'kept back')", "no record's content"),
    ],
)
def test_an_audit_finds_a_piece_that_is_changed_lost_or_left(tmp_path, change, fault):
    log, folder = write_log(tmp_path, chat(20)), Folder(tmp_path)
    with closing(sqlite3.connect(folder.database)) as db, db:
        db.execute(change)
    with pytest.raises(VerificationFailed, match=fault):
        audit_folder(folder, Charter.read(log).log_key)
