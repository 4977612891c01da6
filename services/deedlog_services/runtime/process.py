"""Runs one service as this process, until SIGINT or SIGTERM."""

import asyncio
import contextlib
import gc
import logging
import signal
from collections.abc import Coroutine
from typing import Any

from deedlog.errors import DeedlogError
from deedlog.format.records import remember_envelopes
from deedlog_services.runtime import lanes, logs, whereabouts
from deedlog_services.runtime.jobs import until_one_ends
from deedlog_services.runtime.settings import FOLLOWERS, SERVICES, Settings

_OBJECTS_BETWEEN_COLLECTIONS = 20_000
logger = logging.getLogger(__name__)


def collect_seldom() -> None:
    """A batch of records is thousands of objects that die together. By default Python would search
    them for cycles many times over, and now and then all that has been imported too."""
    gc.freeze()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)


def run(name: str, service: Coroutine[Any, Any, None], settings: Settings | None = None) -> None:
    """A signal cancels the service, whose `finally` blocks then finish what is under way."""
    settings = settings or Settings.load()
    logs.configure(name, settings.log_level, settings.log_format)
    collect_seldom()
    remember_envelopes()
    urgency = (settings.folder.part("locks") / "urgent").open("ab") if name in SERVICES else None

    async def until_signalled() -> None:
        lanes.install(urgency)
        is_remote = name in FOLLOWERS and bool(settings.follow)
        watched = [whereabouts.watch(settings, is_remote=is_remote)] if name in SERVICES else []
        task = asyncio.create_task(until_one_ends(service, *watched))
        stopping = False

        def stop() -> None:
            nonlocal stopping
            if not stopping:  # a second signal must not cut the draining short
                stopping = task.cancel()

        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop)
        with contextlib.suppress(asyncio.CancelledError):
            await task

    try:
        asyncio.run(until_signalled())
    except (DeedlogError, OSError):
        raise
    except Exception:
        logger.exception("the %s failed", name)  # Python's own report could quote content
        raise SystemExit(1) from None
