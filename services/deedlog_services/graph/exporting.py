"""Streams a PROV export, which is written from the log and not from the graph's store.

A long export would keep Python's lock from the gate, whose service may share this process. So a
worker process writes it, into a pipe that holds the worker back when the reader is slow.
"""

import asyncio
import os
import secrets
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

from deedlog.log import PAGE_RECORDS, Log, Selection
from deedlog_models.rdf.exports import ExportScope, export
from deedlog_services.runtime.settings import Settings
from deedlog_services.runtime.workers import Workers

_CHUNK_BYTES = 1 << 16
_EXPORTS_AT_ONCE = 4
_POLL_SECONDS = 0.005


class Exporter:
    """Exports have workers of their own, so that a slow download holds up no analysis."""

    def __init__(self, settings: Settings, log: Log, scratch: Path) -> None:
        self._log = log
        self._scratch = scratch.resolve()
        self._workers = Workers(settings, log, processes=_EXPORTS_AT_ONCE)

    async def chunks(
        self, checkpoint: str, scope: ExportScope, format: str
    ) -> AsyncIterator[bytes]:
        """The export's bytes. An unknown episode is refused before the first of them."""
        if await asyncio.to_thread(self._is_short, scope):
            yield await asyncio.to_thread(b"".join, _written(self._log, checkpoint, scope, format))
            return
        os.mkfifo(path := self._scratch / f"export-{secrets.token_hex(8)}", 0o600)
        # It is opened for writing too, so that it never reads as ended.
        pipe = os.open(path, os.O_RDWR | os.O_NONBLOCK)
        job = self._workers.run(None, _write_to, path, checkpoint, scope, format)
        writing = asyncio.create_task(job)
        try:
            while True:
                has_ended = writing.done()
                try:
                    chunk = os.read(pipe, _CHUNK_BYTES)
                except BlockingIOError:
                    if has_ended:
                        writing.result()
                        return
                    await asyncio.wait([writing], timeout=_POLL_SECONDS)
                else:
                    yield chunk
        finally:
            writing.cancel()
            path.unlink(missing_ok=True)
            os.close(pipe)

    def _is_short(self, scope: ExportScope) -> bool:
        if scope.episode is None:
            return self._log.size() < PAGE_RECORDS
        return len(self._log.select(Selection(episode=scope.episode, content=False))) < PAGE_RECORDS


def _written(log: Log, checkpoint: str, scope: ExportScope, format: str) -> Iterator[bytes]:
    for piece in export(log, checkpoint, scope, format):
        yield piece.encode()


def _write_to(log: Log, path: Path, checkpoint: str, scope: ExportScope, format: str) -> None:
    with path.open("wb", _CHUNK_BYTES) as pipe:
        pipe.writelines(_written(log, checkpoint, scope, format))
