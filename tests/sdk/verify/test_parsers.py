"""Whatever bytes a parser is given, it raises only Deedlog's own errors."""

import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deedlog.bundles import verify_bundle
from deedlog.errors import DeedlogError
from deedlog.format import b64, strictjson
from deedlog.format.records import Record
from deedlog.format.statements import Submission, sign_event
from deedlog.log import Selection
from deedlog.policy import Policy
from deedlog.proofs import verify_checkpoint, verify_proof
from deedlog.receipts import Receipt
from deedlog.tlog.notes import Note, VerifierKey
from deedlog.tlog.tiles import Tile
from deedlog.tlog.witnessing import AddCheckpoint
from deedlog.verify.heads import HeadNote
from deedlog.verify.replay import Replay, current_key
from deedlog_ledger.writing.admission import read_message
from tests.support.scenario import BILLER, step

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=4,
)
PIECES = st.binary(max_size=6) | st.sampled_from(
    [b"\n", b"\n\n", b"\r", b"+", b"=", b'"', b"\\ud800", b"[" * 2000, b"9" * 5000, b"1e999", b"-"]
)


@st.composite
def damaged(draw, sound):
    """Arbitrary bytes, or a sound document with some put in, so that its depths are reached."""
    if draw(st.integers(0, 9)) == 0:
        return draw(st.binary())
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(sound)))
        sound = sound[:at] + draw(PIECES) + sound[at + draw(st.integers(0, 8)) :]
    return sound


@st.composite
def reshaped(draw, tree):
    """A JSON document with any value in any one place."""
    if not (isinstance(tree, dict | list) and tree) or draw(st.integers(0, 9)) == 9:
        return draw(VALUES)
    key = draw(st.sampled_from(list(tree) if isinstance(tree, dict) else range(len(tree))))
    changed = tree.copy()
    changed[key] = draw(reshaped(tree[key]))
    return changed


def documents(tree):
    as_bytes = reshaped(tree).map(lambda each: json.dumps(each).encode())
    return damaged(json.dumps(tree).encode()) | as_bytes


EVENT = step("a", time=1.7e9, parents=["b"], used=[{"id": "x"}], usage={"cost_usd": 1})
SIGNED = sign_event(EVENT, BILLER, "log") | {"salt": b64.encode(bytes(16))}


@given(documents(EVENT) | documents([EVENT, EVENT]) | documents(SIGNED))
def test_events(body):
    answers = list(read_message(body))
    assert answers
    assert all(isinstance(each, Submission | Receipt) for each in answers)


@pytest.mark.parametrize(
    "name", ["note", "checkpoint", "proof", "key", "head", "policy", "request"]
)
def test_texts(ledger, name):
    log, key = ledger.log, current_key(ledger.log, ledger.key)
    note, leaf = log.checkpoint(), log.record(3).leaf
    sound, parse = {
        "note": (note, lambda text: Note.parse(text).verify([key])),
        "checkpoint": (note, lambda text: verify_checkpoint(text, key)),
        "proof": (log.prove_inclusion(3), lambda text: verify_proof(text, leaf, key)),
        "key": (key, VerifierKey.parse),
        "head": (ledger.bundle()["head"], HeadNote.unverified),
        "policy": (ledger.policy_text, Policy.parse),
        "request": (AddCheckpoint(3, log.prove_consistency(3, 9), note), AddCheckpoint.parse),
    }[name]
    assert parse(str(sound))

    @given(damaged(str(sound).encode()))
    def check(raw):
        with suppress(DeedlogError):
            parse(raw.decode(errors="surrogateescape"))

    check()


def test_bundles(ledger):
    bundle, policy = ledger.bundle(), ledger.policy
    report = verify_bundle(bundle, policy).to_json()

    @given(documents(bundle))
    def check(raw):
        with suppress(DeedlogError):
            assert verify_bundle(raw, policy).to_json() == report

    check()


def test_leaves_that_an_operator_put_in_the_tree(ledger):
    records, policy = ledger.log.select(Selection()), ledger.policy

    @given(st.data())
    def check(data):
        at = data.draw(st.sampled_from(records))
        lines = at.leaf.split(b"\n")
        line = data.draw(st.integers(0, 1))
        lines[line] = data.draw(documents(strictjson.loads(lines[line])))
        replay = Replay(policy)
        for record in records[: at.index]:
            replay.step(record)
        with suppress(DeedlogError):
            replay.step(Record(at.index, b"\n".join(lines), at.salt, at.content))

    check()


@given(st.none() | st.integers(0, 63), st.integers(0, 2**55), st.integers(1, 256))
def test_a_tile_is_found_at_its_path(level, number, width):
    tile = Tile(level, number, width)
    assert Tile.parse(tile.path) == tile


def test_the_specifications_tile_path():
    assert Tile(2, 1234067, 8).path == "tile/2/x001/x234/067.p/8"
