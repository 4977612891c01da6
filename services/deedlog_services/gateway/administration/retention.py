"""Erases content that has outlived the retention period."""

import asyncio
import logging
import time
from datetime import UTC, datetime, timedelta

from deedlog.format import times
from deedlog.log import Selection, Tag
from deedlog_ledger.erasure.planning import Expiry
from deedlog_services.gateway.administration import erasing
from deedlog_services.gateway.context import Context

_LONGEST_SWEEP_PAUSE = 3600
logger = logging.getLogger(__name__)


async def sweep(context: Context) -> None:
    """Erase what has outlived the retention period: at once on a change of rules, then by turns."""
    newest_rule = Selection(tag=Tag.RULES, reverse=True, content=False)
    seen, seconds, due, expiry = None, None, 0.0, Expiry(context.log)
    while True:
        if seen != (seen := await asyncio.to_thread(context.log.first, newest_rule)):
            seconds, due, expiry = (await context.rules()).retention, 0.0, Expiry(context.log)
        if seconds and time.monotonic() >= due:
            plan = await asyncio.to_thread(expiry.next, ago(seconds))
            if await erasing.carry_out(context, plan, "retention", "retention"):
                logger.info("retention erased the content of %d records", len(plan.extent.going))
            if expiry.has_more:
                continue
            due = time.monotonic() + min(seconds / 10, _LONGEST_SWEEP_PAUSE)
        await asyncio.sleep(0.5)


def ago(seconds: int) -> str:
    return times.stamp(datetime.now(UTC) - timedelta(seconds=seconds))
