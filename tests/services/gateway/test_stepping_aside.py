"""A gateway that cannot record a span says "try again", so that another may."""

import asyncio
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import httpx
import nats

from deedlog_ledger.folder import Folder
from tests.support.harness import Running, eventually
from tests.support.traces import refund, request


def test_with_a_stale_key_and_as_it_stops(tmp_path):
    with Running(tmp_path / "data") as running, ThreadPoolExecutor() as threads:

        def export():
            return httpx.post(f"{running.url}/v1/traces", json=request(refund().spans), timeout=60)

        file = Folder(running.dir).key_file("gateway")
        old = file.read_bytes()
        running.client.rotate_key("gateway")
        new = file.read_bytes()
        file.write_bytes(old)
        for answer in (export(), httpx.get(f"{running.url}/readyz")):
            assert (answer.status_code, "copy `keys`" in answer.text) == (503, True)
        file.write_bytes(new)
        assert export().status_code == 200

        children = running.children()
        eventually(lambda: not asyncio.run(backlog(running.nats)))
        os.kill(children["ledger"], signal.SIGSTOP)
        try:
            waiting = threads.submit(export)
            eventually(lambda: waiting.done() or asyncio.run(backlog(running.nats)))
            os.kill(children["gateway"], signal.SIGTERM)
            assert waiting.result().status_code == 503
        finally:
            os.kill(children["ledger"], signal.SIGCONT)


async def backlog(url):
    async with await nats.connect(url) as bus:
        return (await bus.jetstream().stream_info("DEEDLOG_main")).state.messages
