"""The ledger service and its stream. Most of these run the service in this process."""

import asyncio
import contextlib
import json
import shutil
import signal
from uuid import uuid4

import nats
import pytest

from deedlog.bus.publisher import Publisher
from deedlog.errors import Misconfigured, Unavailable
from deedlog_ledger.sqlite.reader import Reader
from deedlog_services.launcher.private_nats import find_server
from deedlog_services.ledger.service import Settings, serve
from deedlog_services.runtime.sockets import free_port
from tests.support.harness import ROOT, Running, deedlog, eventually
from tests.support.servers import Process, install
from tests.support.tokens import enter, event, seed_for, services_seed


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("bus"), free_port()
    command = [find_server(), "-js", "-sd", folder, "-a", "127.0.0.1", "-p", port]
    with Process(command, folder / "log") as server:
        server.wait_for_port(port)
        yield f"nats://127.0.0.1:{port}"


@pytest.fixture
def settings(url, tmp_path):
    return Settings(dir=tmp_path / "a", nats=url, ledger=uuid4().hex, stream_bytes=16 << 10)


@pytest.fixture
async def bus(url):
    async with await nats.connect(url) as connection:
        yield connection


@contextlib.asynccontextmanager
async def serving(settings):
    task = asyncio.create_task(serve(settings))
    try:
        yield
    finally:
        task.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await task


async def send(bus, settings, event, timeout=60):
    publisher = Publisher(bus, settings.subjects, "app")
    return (await publisher.send(json.dumps(event).encode(), timeout)).receipts[0]


def ids(settings):
    return [each.event.id for each in Reader(settings.folder.database).episode("e")]


async def test_a_second_ledger_process_refuses_to_write(settings, bus, tmp_path):
    async with serving(settings):
        await send(bus, settings, event("e", "1"))
        shutil.copytree(settings.dir, tmp_path / "copy")
        flags = ("serve", "ledger", "--nats", settings.nats, "--ledger", settings.ledger, "--dir")
        for folder, why in (("new", "belongs to another ledger"), ("copy", "another process")):
            done = await asyncio.to_thread(deedlog, *flags, tmp_path / folder, status=2, timeout=90)
            assert why in done.stderr
        forceful = settings.model_copy(update={"dir": tmp_path / "new", "take_over": True})
        with pytest.raises(Misconfigured, match="another process"):
            await asyncio.wait_for(serve(forceful), 60)
        await send(bus, settings, event("e", "2"))
    assert (ids(settings), ids(forceful)) == (["1", "2"], [])
    with pytest.raises(Misconfigured, match="belongs to another ledger"):
        await asyncio.wait_for(serve(forceful.model_copy(update={"take_over": False})), 60)
    async with serving(forceful):
        assert (await send(bus, settings, event("e", "3"))).index == 1


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"retention": "limits"}, "retention"),
        ({"retention": "interest"}, "retention"),
        ({"discard": "old"}, "discards old"),
        ({"max_age": 3600}, "max_age"),
        ({"storage": "memory"}, "in memory"),
        ({"max_msgs_per_subject": 10}, "per subject"),
        ({"allow_rollup_hdrs": True}, "roll up"),
        ({"no_ack": True}, "no acks"),
        ({"subjects": ["elsewhere"]}, "its subjects"),
        ({"name": "ANOTHER"}, "overlap"),
    ],
)
async def test_a_stream_that_could_drop_events_is_refused_and_left_alone(
    settings, bus, change, fault
):
    sound = {"retention": "workqueue", "discard": "new", "name": settings.subjects.stream}
    made = await bus.jetstream().add_stream(
        **sound | {"subjects": [settings.subjects.events("*")]} | change
    )
    with pytest.raises(Misconfigured, match=fault):
        await asyncio.wait_for(serve(settings), 60)
    assert (await bus.jetstream().stream_info(made.config.name)).config == made.config


async def test_a_sound_stream_is_adopted_with_what_it_holds(settings, bus):
    js, subjects = bus.jetstream(), settings.subjects
    await js.add_stream(
        name=subjects.stream, subjects=[subjects.events("*")], retention="workqueue", discard="new"
    )
    for number in range(30):  # more than stream_bytes
        body = event("e", number, data={"text": "x" * 1000})
        await js.publish(subjects.events("app"), json.dumps(body).encode())
    async with serving(settings):
        await send(bus, settings, event("e", 30))
    assert ids(settings) == [str(number) for number in range(31)]


async def test_a_full_stream_pushes_back_and_drops_nothing(settings, bus):
    def large(number):
        return event("e", number, data={"text": "x" * 3000})

    async with serving(settings):
        await send(bus, settings, event("other", "1"))
    taken = 0
    with pytest.raises(nats.js.errors.APIError, match="maximum bytes"):
        while taken < 100:
            body = json.dumps(large(taken)).encode()
            await bus.jetstream().publish(settings.subjects.events("app"), body)
            taken += 1
    with pytest.raises(Unavailable, match="maximum bytes"):
        await send(bus, settings, large("late"), timeout=1)
    waiting = asyncio.create_task(send(bus, settings, large("late")))
    async with serving(settings):
        assert (await waiting).status in ("recorded", "duplicate")
    assert taken >= 4
    assert ids(settings) == [*map(str, range(taken)), "late"]


async def test_readiness_follows_the_ledger_which_recovers_by_itself(tmp_path):
    with Running(tmp_path / "data") as ledger:

        def ready():
            return ledger.client.request("GET", "/readyz", accepted=(503,)).status_code == 200

        async with await nats.connect(ledger.nats) as bus:
            js = bus.jetstream()
            [consumer] = await js.consumers_info("DEEDLOG_main")
            await js.delete_consumer("DEEDLOG_main", consumer.name)
            ledger.publish([event("e", "1")])
            await js.delete_stream("DEEDLOG_main")
            ledger.publish([event("e", "2")])
            assert ready()
            # A stream that it must refuse keeps it from consuming, until that is put right.
            await js.update_stream((await js.stream_info("DEEDLOG_main")).config, discard="old")
            await js.delete_consumer("DEEDLOG_main", consumer.name)
            eventually(lambda: not ready())
            await js.delete_stream("DEEDLOG_main")
            eventually(ready)
        assert [each.index for each in ledger.publish([event("e", "2"), event("e", "3")])] == [2, 3]


async def test_sigterm_leaves_no_record_without_its_receipt(settings, bus, tmp_path):
    settings = settings.model_copy(update={"stream_bytes": 1 << 24})
    receipted = []

    async def keep(message):
        receipted.extend(each["id"] for each in json.loads(message.data)["receipts"])

    flags = ["--dir", settings.dir, "--nats", settings.nats, "--ledger", settings.ledger]
    with Process(["deedlog", "serve", "ledger", *flags], tmp_path / "log") as ledger:
        await send(bus, settings, event("other", "1"))
        await bus.subscribe(settings.subjects.receipts("load"), cb=keep)
        for first in range(0, 4000, 200):
            body = json.dumps([event("e", first + each) for each in range(200)])
            await bus.jetstream().publish(settings.subjects.events("load"), body.encode())
        ledger.process.send_signal(signal.SIGTERM)
        assert await asyncio.to_thread(ledger.stop) == 0
    recorded = ids(settings)
    await asyncio.to_thread(eventually, lambda: receipted == recorded)
    held = (await bus.jetstream().stream_info(settings.subjects.stream)).state.messages
    assert recorded
    assert len(recorded) + 200 * held >= 4000


async def test_ledgers_share_a_bus_without_seeing_each_other(tmp_path):
    port = free_port()
    conf = install(ROOT / "deploy/nats/single.conf", tmp_path / "nats.conf")
    both = "include a/bus/accounts.conf\ninclude b/bus/accounts.conf"
    conf.write_text(conf.read_text().replace("include bus/accounts.conf", both))
    a, b = (Settings(dir=tmp_path / n, ledger=n, nats=f"nats://127.0.0.1:{port}") for n in "ab")
    seeds = [seed_for(each.dir, "app", each.ledger) for each in (a, b)]
    env = {
        "NATS_LISTEN": f'"127.0.0.1:{port}"',
        "NATS_MONITOR": f'"127.0.0.1:{free_port()}"',
        "NATS_STORE": f'"{tmp_path}/store"',
    }
    with Process([find_server(), "-c", conf], tmp_path / "log", env) as server:
        server.wait_for_port(port)
        async with (
            serving(a),
            serving(b),
            await enter(a.nats, seeds[0]) as of_a,
            await enter(b.nats, seeds[1]) as of_b,
            await enter(a.nats, services_seed(a.dir)) as inside_a,
        ):
            overheard = await inside_a.subscribe("deedlog.b.>")
            await inside_a.flush()
            await send(of_a, a, event("e", "for-a"))
            await send(of_b, b, event("e", "for-b"))
            with pytest.raises(Unavailable, match="may not publish"):
                await send(of_a, b, event("e", "stray"), timeout=1)
            streams = await inside_a.jetstream().streams_info()
            assert [each.config.name for each in streams] == ["DEEDLOG_a"]
            assert overheard.pending_msgs == 0
    assert (ids(a), ids(b)) == (["for-a"], ["for-b"])


async def test_a_stream_that_does_not_fit_names_the_need_and_the_setting(url, tmp_path):
    settings = Settings(dir=tmp_path, nats=url, ledger="huge", stream_bytes=10**18)
    with pytest.raises(Misconfigured, match=r"room for 1,000,000,.* stream_bytes"):
        await asyncio.wait_for(serve(settings), 60)
