"""How long ingest and the gate take beside twenty readers that each ask for seconds of work."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from itertools import count, cycle, islice
from pathlib import Path
from statistics import quantiles

import httpx

from benchmarks import attribution_scale, rig, workload
from benchmarks.measuring import Row, Sizes
from deedlog import Client
from deedlog_ledger.folder import Folder
from deedlog_services.runtime.settings import SERVICES

_READERS = 20
_READS = [
    "/v1/episodes/long/attribution",
    "/v1/find?text=nowhere",
    "/v1/episodes/long/lineage?value=17",
    "/v1/episodes/long/packet?view=regulator",
    "/v1/episodes/long/bundle",
    "/v1/prov",
    "/teams",
    "/v1/episodes?team=nobody",
    "/v1/report",
    "/sparql?query=SELECT (COUNT(*) AS ?n) { ?a ?b ?c . ?d ?e ?f }",
]
_numbers = count(1)


def _asks(http: httpx.AsyncClient) -> dict[str, Callable[[], Awaitable[httpx.Response]]]:
    def span() -> dict[str, object]:
        spans = [{"traceId": f"{next(_numbers):032x}", "spanId": "1" * 16, "name": "GET /"}]
        return {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}

    def event() -> dict[str, object]:
        return {"episode": f"live-{next(_numbers)}", "id": 1, "type": "tool", "agent": "a"}

    return {
        "An event's receipt": lambda: http.post("/v1/events", json=event()),
        "A span's receipt": lambda: http.post("/v1/traces", json=span()),
        "The gate's verdict": lambda: http.post(f"/v1/episodes/{workload.episode_name(1)}/gate"),
    }


async def _latencies(http: httpx.AsyncClient, times: int) -> dict[str, list[float]]:
    """Each one's twentieths, in milliseconds. The pauses let the readers get going."""
    taken: dict[str, list[float]] = {}
    for _ in range(times):
        for what, ask in _asks(http).items():
            await asyncio.sleep(0.05)
            began = time.perf_counter()
            (await ask()).raise_for_status()
            taken.setdefault(what, []).append(1000 * (time.perf_counter() - began))
    return {what: quantiles(each, n=20) for what, each in taken.items()}


async def _read(url: str, path: str) -> None:
    """Ask again and again, and give up after 10 s. The answer is thrown away unread."""
    while True:
        reader, writer = await asyncio.open_connection(*url.removeprefix("http://").split(":"))
        target = httpx.URL(path).raw_path
        writer.write(b"GET %b HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n" % target)
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(10):
                    if (status := (await reader.readline()).split()[1]) not in (b"200", b"503"):
                        raise RuntimeError(f"{path} gave {status!r}")
                    while await reader.read(1 << 20):
                        pass
        finally:
            writer.close()


async def _measure(url: str, times: int) -> list[dict[str, list[float]]]:
    async with httpx.AsyncClient(base_url=url, trust_env=False, timeout=rig.PATIENCE) as http:
        await _latencies(http, 5)
        alone = await _latencies(http, times)
        async with asyncio.TaskGroup() as group:
            readers = [group.create_task(_read(url, it)) for it in islice(cycle(_READS), _READERS)]
            await asyncio.sleep(1)
            beside = await _latencies(http, times)
            for each in readers:
                each.cancel()
        return [alone, beside]


def rows(sizes: Sizes, scratch: Path) -> Iterator[Row]:
    folder = Folder(scratch / "data")
    rig.write(folder, workload.events(0, sizes.backlog))
    rig.write(folder, attribution_scale.events(lambda *_: {}, sizes.steps))
    with rig.running(folder, *SERVICES) as deployment, Client(deployment.url) as client:
        client.settle(timeout=600)
        alone, beside = asyncio.run(_measure(deployment.url, sizes.lone // 5))
    for what in alone:
        yield Row(f"{what}, median", beside[what][9], "ms", ("alone", alone[what][9]), ("≤", 3))
        yield Row(f"{what}, 95th percentile", beside[what][-1], "ms", ("alone", alone[what][-1]))
