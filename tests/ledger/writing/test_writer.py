import base64
import json
import sqlite3
import stat
from hashlib import sha256

import pytest

from deedlog.errors import Misconfigured, VerificationFailed
from deedlog.format import strictjson
from deedlog.format.statements import sign_event
from deedlog.keys import SigningKey
from deedlog.log import MemoryLog, Selection, Tag, about
from deedlog.proofs import verify_checkpoint, verify_proof
from deedlog.tlog import merkle
from deedlog_ledger.folder import Folder
from deedlog_ledger.sqlite.reader import Reader
from deedlog_ledger.writing.writer import Writer


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path / "data")


@pytest.fixture
def writer(folder):
    with Writer(folder, "main") as opened:
        yield opened


def step(id, episode="e", **fields):
    return {"episode": episode, "id": id, "type": "tool", "agent": "a"} | fields


def append(writer, *events, source="test"):
    lines = (each if isinstance(each, bytes) else strictjson.dumps(each) for each in events)
    return writer.append([(source, b"\n".join(lines))])[0]


def test_a_leaf_is_what_the_format_says(writer, folder):
    first, _, second = append(writer, step(1), step(1, "other"), step(2, data={"input": "é"}))
    record = Reader(folder.database).record(second.index)
    header, statement = map(json.loads, record.leaf.split(b"\n"))
    assert header.pop("recorded_at").endswith("Z")
    assert header == {"v": 1, "index": 3, "source": "test", "seq": 1, "prev": first.leaf_hash}
    assert statement == step("2") | {"commitment": sha256(record.salt + record.content).hexdigest()}
    assert json.loads(record.content) == {"input": "é"}
    assert second.leaf_hash == sha256(b"\0" + record.leaf).hexdigest()


def test_a_repeat_is_a_duplicate_and_other_values_a_conflict(writer):
    first, again, other = append(
        writer,
        step(1, data={"a": 1, "b": 2}),
        step("1", data={"b": 2, "a": 1.0}, role=None),
        step(1, data={"a": "secret"}),
    )
    assert (again.status, again.index, again.leaf_hash) == ("duplicate", 1, first.leaf_hash)
    assert other.status == "rejected"
    assert "conflict" in other.reason
    assert writer.size == 2


def test_a_bad_event_is_rejected_alone_and_its_content_is_not_kept(writer, folder):
    receipts = append(writer, step(1), step(2, typo=1, data={"x": "SECRET"}), b"{oops", step(3))
    assert [each.status for each in receipts] == ["recorded", "rejected", "rejected", "recorded"]
    kept = Reader(folder.database).rejections(0, 10)
    assert [(each["source"], each["id"]) for each in kept] == [("test", "2"), ("test", None)]
    assert not any(b"SECRET" in path.read_bytes() for path in folder.root.glob("ledger.db*"))


def test_a_repeated_key_is_named_only_if_it_cannot_be_content(writer):
    inner, outer = append(
        writer,
        b'{"episode":"e","id":1,"data":{"SECRET":1,"SECRET":2}}',
        b'{"episode":"e","id":2,"agent":"a","agent":"b"}',
    )
    assert (inner.episode, inner.id, inner.reason) == ("e", "1", "a key is repeated in one object")
    assert outer.reason == "the key 'agent' is repeated in one object"


@pytest.mark.parametrize(
    ("event", "limit"),
    [
        (step(1, used=[f"{n:0200}" for n in range(200)]), "32 KiB"),
        (step(1, data={"x": "y" * (4 << 20)}), "4 MiB"),
        (b'{"episode":"e","id":1,"data":{"x":' + b"[" * 127 + b"]" * 127 + b"}}", "128"),
        (b'{"episode":"e","id":1,"data":{"x":' + b"[" * 99999 + b"]" * 99999 + b"}}", "128"),
    ],
    ids=["envelope", "event", "nesting", "nesting past the stack"],
)
def test_a_limit_is_named(writer, event, limit):
    [refused, after] = append(writer, event, step(2))
    assert limit in refused.reason
    assert after.status == "recorded"


def test_reserved_types_are_authorised_by_key_never_by_source(writer, folder):
    origin = writer.charter.origin
    event = {"episode": about("e"), "id": "v", "type": "evaluation", "facts": {"pei": 1}}
    refused = append(
        writer,
        event,
        sign_event(event, SigningKey(), origin),
        sign_event(event, folder.key("explainer"), origin),
        sign_event(event, folder.key("evaluator"), "another/ledger"),
        sign_event(event, folder.key("evaluator"), origin)
        | {"signature": base64.b64encode(bytes(64)).decode()},
        step(1, episode=about("e")),
        source="evaluator",
    )
    assert [each.status for each in refused] == ["rejected"] * 6
    signed = sign_event(event, folder.key("evaluator"), origin)
    [receipt] = append(writer, signed)
    stored = Reader(folder.database).record(receipt.index).statement_bytes
    assert stored == base64.b64decode(signed["statement"])


def test_proofs_hold_across_restarts(folder):
    checkpoints = []
    for round in range(5):
        with Writer(folder, "main") as writer:
            append(writer, *(step(f"{round}.{n}") for n in range(round * 3 + 1)))
            key = writer.charter.log_key
            checkpoints.append(verify_checkpoint(writer.checkpoint, key))
    reader, last = Reader(folder.database), checkpoints[-1]
    for index in range(last.size):
        assert (
            verify_proof(str(reader.prove_inclusion(index)), reader.record(index).leaf, key) == last
        )
    for old in checkpoints:
        proof = reader.prove_consistency(old.size, last.size)
        merkle.verify_consistency(old.size, last.size, proof, old.root, last.root)
    assert [each.header.seq for each in reader.episode("e")] == list(range(last.size - 1))


def test_there_is_one_writer(writer, folder):
    with pytest.raises(Misconfigured, match="another ledger process"):
        Writer(folder, "main")


def test_a_tree_that_was_changed_is_not_signed_again(folder):
    with Writer(folder, "main") as writer:
        append(writer, step(1), step(2))
    with sqlite3.connect(folder.database) as db:
        db.execute("UPDATE tree SET hashes = zeroblob(32) WHERE idx = 2")
    with pytest.raises(VerificationFailed):
        Writer(folder, "main")


def test_a_newer_schema_is_left_alone(folder):
    Writer(folder, "main").close()
    with sqlite3.connect(folder.database) as db:
        db.execute("PRAGMA user_version = 999")
    with pytest.raises(Misconfigured, match="upgrade"):
        Writer(folder, "main")


def test_only_the_owner_can_read_keys_and_records(writer, folder):
    private = [*folder.root.glob("keys/*"), *folder.root.glob("ledger.db*")]
    assert {stat.S_IMODE(path.stat().st_mode) for path in private} == {0o600}


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize(
    "wanted",
    [
        {},
        {"episode": "e1"},
        {"episode": "e1", "id": "4"},
        {"tag": Tag.used("d0")},
        {"firsts": True},
    ],
)
def test_the_database_and_memory_select_alike(writer, folder, wanted, reverse):
    append(writer, *(step(n, f"e{n % 3}", used=[f"d{n % 2}"]) for n in range(20)))
    reader = Reader(folder.database)
    memory = MemoryLog(reader.scan(Selection()))
    selection = Selection(2, 18, reverse=reverse, limit=3, **wanted)
    assert list(reader.scan(selection)) == list(memory.scan(selection)) != []
