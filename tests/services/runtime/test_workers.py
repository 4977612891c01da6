"""Long reads run in worker processes, and end when whoever asked for them has left."""

import asyncio
import os
import signal
import time
from contextlib import asynccontextmanager
from pathlib import Path

import httpx
import pytest

from deedlog.errors import NotFound, Unavailable
from deedlog_models.questions import AgreementQuestion
from deedlog_services.runtime import queries, workers
from deedlog_services.runtime.bus import connect
from deedlog_services.runtime.jobs import CallersWork
from deedlog_services.runtime.settings import Settings
from deedlog_services.runtime.sockets import free_port, listen
from deedlog_services.runtime.web import WatchForDisconnect, end_with_caller, serve_http
from tests.support.harness import eventually
from tests.support.logs import write_log
from tests.support.operator import step


def text_and_niceness(log, index):
    return log.record(index).data["text"], os.nice(0)


def endless(log, pid_file):
    pid_file.write_text(str(os.getpid()))
    time.sleep(300)


@pytest.fixture
def pool(tmp_path):
    return workers.Workers(Settings(dir=tmp_path), write_log(tmp_path, [step(1, "a", "read")]))


@asynccontextmanager
async def under_way(ask, pid_file):
    """Gives the task that asks, and the worker's process id, once the work has begun."""
    pid_file.write_text("")
    asking = asyncio.ensure_future(ask())
    pid = int(await asyncio.to_thread(eventually, pid_file.read_text))
    try:
        yield asking, pid
    finally:
        asking.cancel()
        await asyncio.gather(asking, return_exceptions=True)
    await asyncio.to_thread(eventually, lambda: not Path(f"/proc/{pid}").exists())


async def test_a_worker_reads_the_log_at_low_priority_and_passes_errors_on(pool):
    assert await pool.run("a", text_and_niceness, 1) == ("read", os.nice(0) + 10)
    with pytest.raises(NotFound, match="no record 7"):
        await pool.run("a", text_and_niceness, 7)


async def test_a_worker_that_dies_is_replaced_and_too_many_reads_are_refused(
    pool, tmp_path, monkeypatch
):
    file = tmp_path / "pid"
    monkeypatch.setattr(workers, "MAX_WAITING", 1)
    async with under_way(lambda: pool.run(None, endless, file), file) as (asking, pid):
        with pytest.raises(Unavailable, match="past the limit of 1"):
            await pool.run(None, text_and_niceness, 1)
        os.kill(pid, signal.SIGKILL)
        with pytest.raises(Unavailable, match="ended before its answer"):
            await asking
    assert (await pool.run(None, text_and_niceness, 1))[0] == "read"


async def test_a_query_on_the_bus_ends_when_its_asker_leaves(core, pool, tmp_path):
    file = tmp_path / "pid"
    async with connect(Settings(dir=tmp_path, nats=core.nats, ledger="leaving"), "test") as bus:
        await bus.answer(queries.AGREEMENT, lambda _: pool.run(None, endless, file))
        async with under_way(lambda: bus.ask(queries.AGREEMENT, AgreementQuestion()), file):
            pass


async def test_a_read_over_http_ends_when_its_caller_disconnects(pool, tmp_path):
    async def app(scope, receive, send):
        end_with_caller(scope)
        await pool.run(None, endless, tmp_path / "pid")

    with listen("127.0.0.1", port := free_port(), flag="") as socket:
        serving = asyncio.create_task(serve_http(WatchForDisconnect(app), socket))
        async with (
            httpx.AsyncClient(timeout=None) as http,
            under_way(lambda: http.get(f"http://127.0.0.1:{port}"), tmp_path / "pid"),
        ):
            pass
        serving.cancel()
        await asyncio.wait([serving])


@pytest.mark.parametrize("is_read", [True, False])
async def test_only_a_read_ends_with_its_caller(is_read):
    finished = False
    async with CallersWork() as work:
        work.caller_has_left()
        if is_read:
            work.end_with_caller()
        await asyncio.sleep(0.01)
        finished = True
    assert finished != is_read
