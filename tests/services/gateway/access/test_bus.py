import asyncio
import json

import nats.errors
import pytest

from deedlog.bus.publisher import Publisher
from deedlog.bus.subjects import Subjects
from deedlog.connection import NatsAccess
from deedlog.errors import Misconfigured, Unavailable
from deedlog.recording.recorder import Recorder
from tests.support.harness import deedlog, eventually
from tests.support.tokens import enter, event, revoke, seed_for, services_seed

MAIN = Subjects()
OTHERS = [
    MAIN.events("victim"),
    MAIN.events("gateway"),
    MAIN.receipts("victim"),
    MAIN.receipts("mallory"),
    MAIN.checkpoints,
    MAIN.explanations,
    MAIN.query("attribution"),
    MAIN.query("explain"),
    MAIN.query("precedents"),
    MAIN.consult("victim", "gate"),
    MAIN.status("ledger"),
    Subjects("other").events("mallory"),
    "$JS.API.STREAM.PURGE.DEEDLOG_main",
    "$JS.API.STREAM.DELETE.DEEDLOG_main",
    "$JS.API.STREAM.INFO.DEEDLOG_main",
    "$SYS.REQ.SERVER.PING",
]


@pytest.fixture(scope="module")
def seeds(locked, tmp_path_factory):
    file = tmp_path_factory.mktemp("seeds") / "mallory.nk"
    deedlog("credentials", "create", "mallory", "-o", file, "--dir", locked.dir)
    return {"mallory": file.read_text().strip(), "victim": seed_for(locked.dir, "victim")}


@pytest.fixture
async def mallory(locked, seeds):
    errors = []
    connection = await enter(locked.nats, seeds["mallory"], errors)
    connection.errors = errors
    yield connection
    await connection.close()


@pytest.fixture
async def inside(locked):
    """A connection in the services' account."""
    connection = await enter(locked.nats, services_seed(locked.dir))
    yield connection
    await connection.close()


async def send(connection, source, event, timeout=60):
    answer = await Publisher(connection, MAIN, source).send(json.dumps(event).encode(), timeout)
    return answer.receipts[0]


async def listen(connection, subjects):
    heard = []

    async def keep(message):
        heard.append(message.subject)

    for subject in subjects:
        await connection.subscribe(subject, cb=keep)
    await connection.flush()
    return heard


async def test_a_publisher_writes_as_itself_and_learns_the_key(locked, mallory):
    receipt = await send(mallory, "mallory", event("bus-own", "1"))
    assert locked.client.record(receipt.index).header.source == "mallory"
    reply = await mallory.request(MAIN.query("key"), b"", timeout=30)
    assert json.loads(reply.data)["key"] == locked.client.key()
    assert mallory.errors == []


def test_a_recorder_needs_nothing_more(locked, seeds, tmp_path):
    (file := tmp_path / "seed").write_text(seeds["victim"])
    access = NatsAccess(locked.nats, nats_nkey=file)
    with Recorder("victim", nats=access, outbox=tmp_path / "outbox") as recorder:
        with recorder.episode("bus-recorded", goal="Get in"):
            pass
        recorder.flush()
    assert [each.header.source for each in locked.client.log.episode("bus-recorded")] == [
        "victim"
    ] * 2


def test_a_recorder_under_another_name_is_told_so(locked, seeds, tmp_path, caplog):
    (file := tmp_path / "seed").write_text(seeds["victim"])
    access = NatsAccess(locked.nats, nats_nkey=file)
    recorder = Recorder("stranger", nats=access, outbox=tmp_path / "outbox")
    recorder.episode("bus-misnamed").end("ok")
    eventually(lambda: "not for the source 'stranger'" in caplog.text)
    recorder.close(timeout=0)


async def test_it_cannot_publish_anywhere_else(mallory, inside):
    heard = await listen(inside, OTHERS[:-1])
    for subject in OTHERS:
        await mallory.publish(subject, b"{}")
    await send(mallory, "mallory", "a last message, which is refused and answered")
    await inside.flush()
    refused = [each for each in mallory.errors if "permissions violation for publish" in each]
    assert len(refused) == len(OTHERS)
    assert set(heard) - {MAIN.checkpoints} <= {MAIN.receipts("mallory")}


async def test_the_sdk_says_why_another_source_is_refused(mallory):
    with pytest.raises(Unavailable, match=r"may not publish on deedlog\.main\.events\.victim"):
        await send(mallory, "victim", event("bus-forged", "1"), timeout=1)


async def test_it_hears_nothing_of_others(locked, seeds, mallory):
    forbidden = [">", "deedlog.>", MAIN.events("*"), MAIN.receipts("*"), *OTHERS[:3], *OTHERS[4:]]
    heard = await listen(mallory, [*forbidden, "_INBOX.>"])
    async with await enter(locked.nats, seeds["victim"]) as victim:
        await send(victim, "victim", event("bus-private", "1"))
        await victim.request(MAIN.query("key"), b"", timeout=30)
    await mallory.flush()
    await mallory.flush()
    assert heard == []
    assert sum("violation for subscription" in each for each in mallory.errors) == len(forbidden)


async def test_a_reply_subject_leads_nowhere(locked, mallory, inside):
    js = inside.jetstream()
    created = (await js.stream_info(MAIN.stream)).created
    watched = [each for each in OTHERS[:-1] if each not in (OTHERS[1], *OTHERS[3:5])]
    heard = await listen(inside, watched)
    for number, reply in enumerate(OTHERS):
        body = json.dumps(event("bus-reply", number)).encode()
        for subject in (MAIN.events("mallory"), MAIN.query("key"), MAIN.query("gate")):
            await mallory.publish(subject, body, reply=reply)
    await mallory.request(MAIN.query("gate"), b"{}", timeout=30)
    await mallory.request(MAIN.query("key"), b"{}", timeout=30)
    await send(mallory, "mallory", event("bus-reply", "last"))
    await inside.flush()
    assert heard == []
    assert {each["source"] for each in locked.client.rejections()}.isdisjoint({"victim", "gateway"})
    assert {each.header.source for each in locked.client.log.episode("bus-reply")} == {"mallory"}
    assert (await js.stream_info(MAIN.stream)).created == created


@pytest.mark.parametrize("name", ["advice", "gate"])
async def test_it_consults_only_on_its_own_episodes(locked, mallory, inside, name):
    async def echo(message):
        await message.respond(message.data)

    await inside.subscribe(MAIN.query(name), cb=echo)
    await inside.flush()
    locked.publish([event("bus-theirs", "s", "episode.started")])
    await send(mallory, "mallory", event("bus-theirs", "joined"))
    await send(mallory, "mallory", event("bus-mine", "s", "episode.started"))

    async def ask(body):
        return json.loads((await mallory.request(MAIN.query(name), body, timeout=30)).data)

    assert await ask(b'{"episode": "bus-mine"}') == {"episode": "bus-mine"}
    for body in (
        b'{"episode": "bus-theirs"}',
        b'{"episode": "bus-mine", "episode": "bus-theirs"}',
        b'{"episode": ["bus-mine"]}',
        b'{"episode": "\\ud800"}',
        b'{"context": "anything"}',
        b"[]",
        b"",
    ):
        assert (await ask(body))["status"] in (400, 403), body


async def test_revoked_credentials_are_shut_out_at_once(locked, mallory):
    seed = await asyncio.to_thread(seed_for, locked.dir, "leaver")
    leaver = await enter(locked.nats, seed)
    assert (await send(leaver, "leaver", event("bus-leaver", "1"))).status == "recorded"
    await asyncio.to_thread(revoke, locked.dir, "leaver")
    with pytest.raises(nats.errors.Error):
        await leaver.request(MAIN.query("key"), b"", timeout=5)
    with pytest.raises(nats.errors.Error, match="Authorization Violation"):
        await enter(locked.nats, seed)
    assert (await send(mallory, "mallory", event("bus-leaver", "2"))).status == "recorded"


def test_a_service_without_credentials_says_so(locked, tmp_path):
    done = deedlog(
        "serve", "ledger", "--dir", tmp_path, "--nats", locked.nats, status=2, timeout=90
    )
    assert "refuses the ledger" in done.stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_seed_is_read_however_it_was_saved(tmp_path, seeds, encoding):
    (file := tmp_path / "seed").write_text(f"{seeds['victim']}\r\n", encoding=encoding)
    assert NatsAccess(nats_nkey=file).options("s")["nkeys_seed_str"] == seeds["victim"]
    file.write_text("hunter2")
    with pytest.raises(Misconfigured, match="holds no NATS user's seed"):
        NatsAccess(nats_nkey=file).options("s")
