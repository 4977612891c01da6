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
    """Erase expired content until cancelled.

    A sweep runs at once when the ledger's rules change. After that, one runs every tenth of the
    retention period, and at least once an hour.
    """
    newest_rule = Selection(tag=Tag.RULES, reverse=True, content=False)
    seen_rule, retention, next_sweep, expiry = None, None, 0.0, Expiry(context.log)
    while True:
        if seen_rule != (seen_rule := await asyncio.to_thread(context.log.first, newest_rule)):
            retention, next_sweep, expiry = (
                (await context.rules()).retention,
                0.0,
                Expiry(context.log),
            )
        if retention and time.monotonic() >= next_sweep:
            plan = await asyncio.to_thread(expiry.next, ago(retention))
            if await erasing.carry_out(context, plan, "retention", "retention"):
                logger.info("retention erased the content of %d records", len(plan.extent.going))
            if expiry.has_more:
                continue
            next_sweep = time.monotonic() + min(retention / 10, _LONGEST_SWEEP_PAUSE)
        await asyncio.sleep(0.5)


def ago(seconds: int) -> str:
    """The timestamp of the moment that many seconds before now."""
    return times.stamp(datetime.now(UTC) - timedelta(seconds=seconds))
