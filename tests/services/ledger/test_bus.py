"""The ledger as any NATS client sees it."""

import asyncio
import json
from hashlib import sha256

import nats
import pytest

from deedlog.proofs import verify_checkpoint
from deedlog.receipts import Receipt
from deedlog_services.ledger.inbox import Inbox
from deedlog_services.ledger.replies import replies


@pytest.fixture
async def bus(core):
    connection = await nats.connect(core.nats)
    yield connection
    await connection.close()


def step(episode, id):
    return {"episode": episode, "id": id, "type": "tool", "agent": "a"}


async def test_a_plain_publish_gets_receipts_under_a_signed_checkpoint(core, bus):
    receipts = await bus.subscribe("deedlog.main.receipts.bare")
    announcements = await bus.subscribe("deedlog.main.checkpoints")
    body = json.dumps([step("bare", 1), {"episode": "bare", "id": 2}, step("bare", 1)]).encode()
    await bus.publish("deedlog.main.events.bare", body)
    reply = json.loads((await receipts.next_msg(60)).data)

    assert (reply["message"], reply["offset"]) == (sha256(body).hexdigest(), 0)
    first, refused, again = reply["receipts"]
    assert [each["status"] for each in reply["receipts"]] == ["recorded", "rejected", "duplicate"]
    assert (again["index"], refused["id"]) == (first["index"], "2")
    assert verify_checkpoint(reply["checkpoint"], core.client.key()).size > first["index"]
    assert (await announcements.next_msg(60)).data.decode() == reply["checkpoint"]
    record = core.client.verified_record(first["index"], core.client.key())
    assert (record.hash.hex(), record.header.source) == (first["leaf_hash"], "bare")


@pytest.mark.parametrize("headers", [None, {"Status": "404"}])
async def test_an_empty_message_is_answered_and_blocks_nothing(bus, headers):
    receipts = await bus.subscribe("deedlog.main.receipts.empty")
    await bus.publish("deedlog.main.events.empty", b"", headers=headers)
    [receipt] = json.loads((await receipts.next_msg(60)).data)["receipts"]
    assert receipt["reason"] == "the message holds no event"


def test_receipts_that_would_not_fit_are_split_in_order():
    made = [Receipt("e", str(n), "recorded", n, "0" * 64) for n in range(100)]
    parts = list(replies(b"body", made, "checkpoint", 2000))
    assert len(parts) > 1
    assert max(map(len, parts)) <= 2000
    ids = []
    for part in map(json.loads, parts):
        assert (part["offset"], part["total"]) == (len(ids), 100)
        ids += [each["id"] for each in part["receipts"]]
    assert ids == [each.id for each in made]


async def test_a_pull_that_ends_without_a_word_is_made_again(bus):
    """The test stands in for a consumer that drops the first pull, as NATS 2.9 sometimes does."""
    pulls = await bus.subscribe("$JS.API.CONSUMER.MSG.NEXT.silent.reader")
    async with Inbox(bus, "silent", "reader") as inbox:
        taking = asyncio.create_task(inbox.take())
        first, second = await pulls.next_msg(60), await pulls.next_msg(60)
        assert first.reply != second.reply
        assert not taking.done()
        taking.cancel()
