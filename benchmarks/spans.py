"""OTLP spans over HTTP, from the first request until all are in the receiver's SQLite file."""

import json
import sqlite3
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from subprocess import DEVNULL

import httpx
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from benchmarks import rig
from benchmarks.measuring import Row, Sizes
from benchmarks.workload import EPISODE_EVENTS, event
from deedlog_ledger.folder import Folder
from deedlog_ledger.sqlite.reader import Reader
from deedlog_services.launcher.private_nats import accepts
from deedlog_services.runtime.sockets import free_port

BATCH = 512  # as the stock exporter sends
_EXPORTERS = 2
_PHOENIX = {
    "PHOENIX_HOST": "127.0.0.1",
    "PHOENIX_TELEMETRY_ENABLED": "false",
    "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
    "PHOENIX_DISABLE_AGENT_ASSISTANT": "true",
    "PHOENIX_ENABLE_MCP_SERVER": "false",
    "PHOENIX_LOGGING_LEVEL": "error",
    "PYTHONWARNINGS": "ignore",
}


def rows(sizes: Sizes, scratch: Path) -> Iterator[Row]:
    def bodies(count: int) -> list[bytes]:
        stop = EPISODE_EVENTS + count
        return [
            _request(range(at, min(at + BATCH, stop))) for at in range(EPISODE_EVENTS, stop, BATCH)
        ]

    folder, first = Folder(scratch / "ledger"), _request(range(EPISODE_EVENTS))
    with rig.running(folder, "ledger", "gateway") as deployment:
        stored = Reader(folder.database).size
        ours = _rate(deployment.url, first, bodies(sizes.spans), sizes.spans, stored)
    theirs = phoenix_rate(scratch, first, bodies(sizes.spans // 10), sizes.spans // 10)
    yield Row("OTLP spans, stored", ours, "spans/s", ("Arize Phoenix", theirs), ("≥", 20))


def phoenix_rate(scratch: Path, first: bytes, bodies: list[bytes], count: int) -> float:
    port = free_port()
    env = _PHOENIX | {"PHOENIX_PORT": str(port), "PHOENIX_WORKING_DIR": str(scratch)}
    with rig.peer("traces", env=env | {"HOME": str(scratch)}, output=DEVNULL) as process:
        _wait(lambda: process.poll() is not None or accepts(port))
        with closing(sqlite3.connect(scratch / "phoenix.db", timeout=rig.PATIENCE)) as db:

            def stored() -> int:
                return int(db.execute("SELECT count(*) FROM spans").fetchone()[0])

            return _rate(f"http://127.0.0.1:{port}", first, bodies, count, stored)


def _rate(
    url: str, first: bytes, bodies: list[bytes], count: int, stored: Callable[[], int]
) -> float:
    """The `first` request is not timed, since a receiver may load code or make tables for it."""
    headers = {"Content-Type": "application/x-protobuf"}
    [scope] = ExportTraceServiceRequest.FromString(first).resource_spans[0].scope_spans
    untimed = stored() + len(scope.spans)
    with httpx.Client(headers=headers, timeout=rig.PATIENCE, trust_env=False) as client:

        def post(body: bytes) -> None:
            client.post(f"{url}/v1/traces", content=body).raise_for_status()

        post(first)
        _wait(lambda: stored() >= untimed)
        began = time.perf_counter()
        with ThreadPoolExecutor(_EXPORTERS) as pool:
            list(pool.map(post, bodies))
        _wait(lambda: stored() >= untimed + count)
        return count / (time.perf_counter() - began)


def _request(numbers: range) -> bytes:
    request = ExportTraceServiceRequest()
    spans = request.resource_spans.add().scope_spans.add().spans
    for number in numbers:
        fields, at = event(number), number % EPISODE_EVENTS
        start = 1_769_850_000 * 10**9 + number * 10**6
        span = spans.add(
            trace_id=bytes.fromhex(fields["episode"]),
            span_id=(number + 1).to_bytes(8),
            parent_span_id=(number - at + 1).to_bytes(8) if at else b"",
            name=fields.get("name", "run"),
            start_time_unix_nano=start,
            end_time_unix_nano=start + 10**6,
        )
        for key, text in {
            "openinference.span.kind": "TOOL" if at else "AGENT",
            "tool.name": span.name,
            "output.value": json.dumps(fields["data"]),
        }.items():
            span.attributes.add(key=key).value.string_value = text
    return request.SerializeToString()


def _wait(probe: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 3 * rig.PATIENCE
    while not probe():
        if time.monotonic() > deadline:
            raise TimeoutError("the receiver did not start, or did not store every span")
        time.sleep(0.02)
