"""Runs one or more services as this process, until SIGINT or SIGTERM."""

import asyncio
import contextlib
import gc
import logging
import os
import signal
import sys
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor

from deedlog.errors import DeedlogError
from deedlog.format.records import remember_envelopes
from deedlog_services.runtime import logs, whereabouts
from deedlog_services.runtime.jobs import until_one_ends
from deedlog_services.runtime.settings import FOLLOWERS, SERVICES, Settings

_OBJECTS_BETWEEN_COLLECTIONS = 20_000
_SWITCH_SECONDS = 0.0005  # for which a computing thread may keep the event loop waiting
_THREADS = 32  # most of them wait for a database, which may hang
logger = logging.getLogger(__name__)


def collect_seldom() -> None:
    """Make the garbage collector run less often.

    A batch of records is thousands of objects that die together. By default Python would search
    them for cycles many times over, and now and then all that has been imported too.
    """
    gc.freeze()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)


def run(
    services: Mapping[str, Callable[[], Awaitable[None]]], settings: Settings | None = None
) -> None:
    """Run these services, by name, until one of them ends.

    A signal cancels them, and their `finally` blocks then finish what is under way.
    """
    settings, names = settings or Settings.load(), ", ".join(services)
    logs.configure(names, settings.log_level, settings.log_format)
    collect_seldom()
    remember_envelopes()
    sys.setswitchinterval(_SWITCH_SECONDS)
    os.environ["PYTHONSAFEPATH"] = "1"  # no file of the working folder is imported by a worker
    # sqlite-utils would load pandas if it is installed, at 50 MB, and no service uses that.
    sys.modules.setdefault("pandas", None)  # type: ignore[arg-type]

    async def serve(name: str) -> None:
        logs.SERVICE.set(name)
        await services[name]()

    async def until_signalled() -> None:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_THREADS))
        works = [serve(name) for name in services]
        if not services.keys().isdisjoint(SERVICES):
            is_remote = bool(settings.follow) and services.keys() <= set(FOLLOWERS)
            works.append(whereabouts.watch(settings, is_remote=is_remote))
        task = asyncio.create_task(until_one_ends(*works))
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
        logger.exception("the %s failed", names)  # Python's own report could quote content
        raise SystemExit(1) from None
