"""Checkpoints are checked, events are signed, and questions wait for receipts."""

import json

import nats
import pytest

from deedlog import SigningKey, Unavailable, VerificationFailed, verify_checkpoint
from deedlog.errors import NotFound
from deedlog.format import b64
from deedlog.format.acts import handover_message
from deedlog.format.statements import is_signed_statement, parse_submission
from deedlog.proofs import Checkpoint
from deedlog.receipts import Answer, Receipt
from deedlog.recording.trust import Trust
from deedlog.recording.values import CUT
from deedlog.tlog.notes import Note, VerifierKey


def test_a_pinned_key_checks_the_checkpoint_and_proves_the_receipt(core, make, name):
    key = core.client.key()
    recorder = make(log_key=key)
    recorder.episode(name)
    [receipt] = recorder.flush()
    assert verify_checkpoint(recorder.checkpoint, key).size > receipt.index
    assert core.client.verified_record(receipt.index, key).hash.hex() == receipt.leaf_hash


def test_with_another_key_pinned_nothing_counts_as_recorded(core, make, name):
    real = VerifierKey.parse(core.client.key())
    other = VerifierKey(real.name, SigningKey().public)
    recorder = make(log_key=other)
    recorder.episode(name)
    with pytest.raises(VerificationFailed, match="log_key"):
        recorder.close()
    assert recorder.checkpoint is None
    assert [each.status for each in make(log_key=[other, real]).flush()] == ["duplicate"]


@pytest.mark.parametrize(
    ("indexes", "complaint"), [([10**9], "holds only"), ([None], "holds only"), ([], "0 receipts")]
)
async def test_receipts_must_be_complete_and_under_their_checkpoint(core, indexes, complaint):
    receipts = [Receipt("e", "i", "recorded", index) for index in indexes]
    with pytest.raises(VerificationFailed, match=complaint):
        await Trust(None, core.client.key()).check(
            Answer(receipts, core.client.checkpoint()), 1, None
        )


def test_each_agent_signs_with_its_own_key(core, make, name, tmp_path):
    key = SigningKey()
    key.save(tmp_path / "a.pem")
    recorder = make(key={"a": tmp_path / "a.pem"})
    episode = recorder.episode(name)
    episode.agent("a").decision("signed")
    episode.agent("b").decision("not signed")
    start, signed, unsigned = (core.client.record(each.index) for each in recorder.flush())
    assert start.header.key is unsigned.header.key is None
    signature = b64.decode(signed.header.signature, "signature")
    assert is_signed_statement(signed.statement_bytes, key.public, signature)


def test_a_recorder_without_the_key_leaves_a_signers_events_alone(core, make, dead_bus, name):
    key = SigningKey()
    first = make(nats=dead_bus, key=key)
    first.episode(name).agent("a").decision("d")
    first.close(0)
    assert make().flush() == []
    keys = {core.client.record(each.index).header.key for each in make(key=key).flush()}
    assert keys == {b64.encode(key.public)}


@pytest.mark.parametrize("key", [None, SigningKey()])
async def test_an_event_is_cut_to_fit_a_small_bus(core, key):
    event = {"episode": "e", "id": "i", "type": "episode.ended", "data": {"output": "x" * 99_999}}
    [line] = await Trust(key, core.client.key()).prepare([json.dumps(event).encode()], 20_000, None)
    content = json.loads(parse_submission(json.loads(line)).content)
    assert len(line) <= 20_000 and content["output"][CUT]["bytes"] == 99_999


async def test_a_question_names_the_size_that_holds_the_last_receipt(core, recorder, name):
    async def answer(message):
        if json.loads(message.data).get("fail"):
            problem = json.dumps({"status": 404, "detail": "no such thing"}).encode()
            await bus.publish(message.reply, problem, headers={"Deedlog-Status": "404"})
        else:
            await message.respond(message.data)

    async with await nats.connect(core.nats) as bus:
        await bus.subscribe("deedlog.main.query.echo", cb=answer)
        await bus.flush()
        episode = recorder.episode(name)
        asked = await episode.ask_async("echo", extra=1)
        [receipt] = await recorder.flush_async()
        assert asked == {"episode": name, "size": receipt.index + 1, "extra": 1}
        with pytest.raises(NotFound, match="no such thing"):
            await episode.ask_async("echo", fail=True)


def test_advice_without_an_explainer_says_so(recorder, name):
    with pytest.raises(Unavailable, match=r"query\.advice"):
        recorder.episode(name).advice()


async def test_a_pinned_key_gives_way_only_to_a_key_that_it_signed_for():
    first, second, stranger = (SigningKey() for _ in range(3))
    pinned, successor = (str(VerifierKey("log", each.public)) for each in (first, second))
    note = str(Note.sign(Checkpoint("log", 1, bytes(32)).text, "log", second))
    answer = Answer([Receipt("e", "i", "recorded", 0)], note)

    async def ask_key(signer):
        signature = b64.encode(signer.sign(handover_message(successor)))
        return {"key": successor, "handovers": [{"log_key": successor, "signature": signature}]}

    with pytest.raises(VerificationFailed):
        await Trust(None, pinned).check(answer, 1, lambda: ask_key(stranger))
    await Trust(None, pinned).check(answer, 1, lambda: ask_key(first))
