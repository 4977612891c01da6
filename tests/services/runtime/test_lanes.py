"""Reads take no capacity from ingest or the gate, and end when their caller leaves."""

import asyncio
import sys
import threading
from contextlib import asynccontextmanager, suppress

import httpx
import pytest
from starlette.responses import Response

from deedlog.errors import Unavailable
from deedlog.io.pacing import pace
from deedlog_models.questions import AgreementQuestion, GateQuestion
from deedlog_services.runtime import lanes, queries
from deedlog_services.runtime.bus import connect
from deedlog_services.runtime.settings import Settings
from deedlog_services.runtime.sockets import listen
from deedlog_services.runtime.web import InLanes, serve_http


class Endless:
    """Reads that compute until they are stopped."""

    def __init__(self):
        self.begun, self.ended, self.is_over = [], [], threading.Event()

    async def __call__(self, *_):
        await asyncio.to_thread(self._compute)

    def _compute(self):
        self.begun.append(1)
        with suppress(Unavailable):
            while not self.is_over.wait(0.001):
                pace()
        self.ended.append(1)


@pytest.fixture
async def endless():
    interval = sys.getswitchinterval()
    lanes.install()
    yield (reads := Endless())
    reads.is_over.set()
    sys.setswitchinterval(interval)


async def until(probe):
    async with asyncio.timeout(60):
        while not probe():
            await asyncio.sleep(0.01)


@asynccontextmanager
async def abandoned(reads, ask):
    asking = [asyncio.create_task(ask()) for _ in range(20)]
    await until(lambda: len(reads.begun) == 4)
    yield
    assert not reads.ended
    for each in asking:
        each.cancel()
    await until(
        lambda: len(reads.ended) == len(reads.begun) and not lanes._traffic.under_way["costly"]
    )


async def test_the_gate_answers_beside_endless_reads_on_the_bus_which_end_with_their_askers(
    core, tmp_path, endless
):
    async def gate(asked):
        return await asyncio.to_thread(dict, episode=asked.episode)

    async with connect(Settings(dir=tmp_path, nats=core.nats, ledger="lanes"), "lanes") as bus:
        await bus.answer(queries.AGREEMENT, endless)
        await bus.answer(queries.GATE, gate)
        async with abandoned(endless, lambda: bus.ask(queries.AGREEMENT, AgreementQuestion())):
            assert await bus.ask(queries.GATE, GateQuestion(episode="e")) == {"episode": "e"}


async def test_a_post_is_served_beside_endless_reads_which_end_with_their_connections(endless):
    async def app(scope, receive, send):
        lanes.enter("costly" if scope["method"] == "GET" else "urgent")
        await (endless() if scope["method"] == "GET" else asyncio.to_thread(int))
        await Response("done")(scope, receive, send)

    with listen("127.0.0.1", 0, flag="") as socket:
        url = f"http://127.0.0.1:{socket.getsockname()[1]}"
        serving = asyncio.create_task(serve_http(InLanes(app), socket))
        async with (
            httpx.AsyncClient(trust_env=False, timeout=60) as http,
            abandoned(endless, lambda: http.get(url)),
        ):
            assert (await http.post(url)).text == "done"
        serving.cancel()
        await asyncio.wait([serving])


async def test_past_the_limit_a_costly_read_is_refused_at_once(monkeypatch):
    monkeypatch.setattr(lanes, "MAX_COSTLY", 1)
    async with lanes.working("costly"), lanes.working("quick"):
        with pytest.raises(Unavailable, match="1 costly reads at once"):
            async with lanes.working("costly"):
                pass
    async with lanes.working("costly") as work:
        assert work.lane == "costly"


async def test_what_records_goes_on_when_its_caller_leaves():
    done = []
    for lane in ("urgent", "plain", "quick", "costly"):
        async with lanes.working(lane) as work:
            work.abandon()
            await asyncio.sleep(0.01)
            done.append(lane)
    assert done == ["urgent", "plain"]
