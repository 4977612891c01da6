"""Carries out a planned erasure, and finds out whether the content has left every file."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from deedlog.errors import Misconfigured
from deedlog_ledger.custody.left_behind import remove_copies
from deedlog_ledger.erasure.planning import ErasurePlan
from deedlog_ledger.folder import Folder
from deedlog_ledger.opening import storage_of
from deedlog_services.gateway.administration.enacting import enact, followers_behind
from deedlog_services.gateway.context import Context
from deedlog_services.runtime.settings import FOLLOWERS

_BLOCK_HEAD = 32  # bytes: they hold the sequence number and time of a block's first message


async def carry_out(
    gateway: Context, plan: ErasurePlan, by: str, cause: str, data: dict[str, Any] | None = None
) -> list[int]:
    """Returns the indexes of the erasure's records."""
    indexes = []
    for batch in await asyncio.to_thread(list, plan.batches(cause)):
        indexes += [each["index"] for each in await enact(gateway, by, batch, data)]
    return indexes


async def leftovers(gateway: Context, timeout: float) -> list[str]:
    """Wait for what was erased to leave the data folder. Returns the places where it may remain."""
    folder, size = gateway.settings.folder, await gateway.size()
    deadline = time.monotonic() + timeout
    behind = await followers_behind(gateway, size, timeout)
    behind += [
        name
        for name in FOLLOWERS
        if name not in gateway.settings.expected_followers and 0 < _position(folder, name) < size
    ]
    places = [
        f"the {name} is stopped or behind, and removes it from its files as it catches up"
        for name in behind
    ]
    # After the followers, since what they concluded meanwhile has passed through the stream.
    blocks = _blocks(folder, gateway.bus.subjects.stream)
    storage = storage_of(folder)
    if not await _soon(storage.is_scrubbed, deadline):
        places.append(storage.unscrubbed)
    places += await asyncio.to_thread(_copies_of_moves, folder)
    if not await _soon(lambda: all(_head(path) != was for path, was in blocks.items()), deadline):
        places.append("the stream keeps it until the block that it came in has drained")
    return places


def _copies_of_moves(folder: Folder) -> list[str]:
    try:
        lock = folder.lock("move")
    except Misconfigured:
        return []  # a move under way copies the erasure too, and then deletes the old store
    with lock:
        return remove_copies(folder)


async def _soon(probe: Callable[[], bool], deadline: float) -> bool:
    deadline = max(deadline, time.monotonic() + 2)
    while not (done := await asyncio.to_thread(probe)) and time.monotonic() < deadline:
        await asyncio.sleep(0.02)
    return done


def _position(folder: Folder, follower: str) -> int:
    with suppress(OSError, ValueError):
        mark = (folder.root / "projections" / follower / "position").read_bytes()
        return int(mark.partition(b" ")[0])
    return 0


def _blocks(folder: Folder, stream: str) -> dict[Path, bytes]:
    """The private NATS server's files of messages. It empties one when all in it are acked."""
    paths = folder.root.glob(f"nats/jetstream/*/streams/{stream}/msgs/*.blk")
    return {path: head for path in paths if (head := _head(path))}


def _head(path: Path) -> bytes:
    with suppress(FileNotFoundError), path.open("rb") as file:
        return file.read(_BLOCK_HEAD)
    return b""
