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
    """Record a planned erasure, batch by batch. Returns the indexes of the erasure records."""
    indexes = []
    for batch in await asyncio.to_thread(list, plan.batches(cause)):
        indexes += [enacted["index"] for enacted in await enact(gateway, by, batch, data)]
    return indexes


async def leftovers(gateway: Context, timeout: float) -> list[str]:
    """Wait for erased content to leave the data folder.

    Returns a sentence for each place where the content may still remain.
    """
    folder, size = gateway.settings.folder, await gateway.size()
    deadline = time.monotonic() + timeout
    behind = await followers_behind(gateway, size, timeout)
    behind += [
        name
        for name in FOLLOWERS
        if name not in gateway.settings.expected_followers
        and 0 < _saved_position(folder, name) < size
    ]
    places = [
        f"the {name} is stopped or behind, and removes it from its files as it catches up"
        for name in behind
    ]
    # List the stream's blocks only after waiting for the followers, since the conclusions that
    # they drew meanwhile have passed through the stream too.
    blocks = _block_heads(folder, gateway.bus.subjects.stream)
    storage = storage_of(folder)
    if not await _wait_until(storage.is_scrubbed, deadline):
        places.append(storage.unscrubbed)
    places += await asyncio.to_thread(_remove_copies_of_moves, folder)
    if not await _wait_until(
        lambda: all(_read_block_head(path) != old_head for path, old_head in blocks.items()),
        deadline,
    ):
        places.append("the stream keeps it until the block that it came in has drained")
    return places


def _remove_copies_of_moves(folder: Folder) -> list[str]:
    """Delete the copies that a move of the store left behind, unless a move is under way.

    Returns a sentence for each copy that is still there.
    """
    try:
        lock = folder.lock("move")
    except Misconfigured:
        return []  # a move under way copies the erasure too, and then deletes the old store
    with lock:
        return remove_copies(folder)


async def _wait_until(probe: Callable[[], bool], deadline: float) -> bool:
    """Poll until `probe` is true or the deadline passes, allowing at least two seconds."""
    deadline = max(deadline, time.monotonic() + 2)
    while not (done := await asyncio.to_thread(probe)) and time.monotonic() < deadline:
        await asyncio.sleep(0.02)
    return done


def _saved_position(folder: Folder, follower: str) -> int:
    """The log position that a follower has saved in the data folder, or 0 if there is none."""
    with suppress(OSError, ValueError):
        mark = (folder.root / "projections" / follower / "position").read_bytes()
        return int(mark.partition(b" ")[0])
    return 0


def _block_heads(folder: Folder, stream: str) -> dict[Path, bytes]:
    """The first bytes of each message file of the private NATS server.

    The server empties a file once all its messages are acknowledged, which changes those bytes.
    """
    paths = folder.root.glob(f"nats/jetstream/*/streams/{stream}/msgs/*.blk")
    return {path: head for path in paths if (head := _read_block_head(path))}


def _read_block_head(path: Path) -> bytes:
    with suppress(FileNotFoundError), path.open("rb") as file:
        return file.read(_BLOCK_HEAD)
    return b""
