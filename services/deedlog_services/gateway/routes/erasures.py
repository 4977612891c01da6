"""Finding content, and erasing it."""

import asyncio
import re
import secrets
from collections.abc import Sequence
from functools import partial
from hashlib import sha256
from typing import Annotated

from fastapi import Query, Request
from pydantic import Field

from deedlog.answers.administration import Erased
from deedlog.answers.episodes import Match, Matches
from deedlog.answers.trends import ClockName
from deedlog.errors import InvalidInput, NotFound, Refused
from deedlog.format import times
from deedlog.format.subjects import normalise_subject
from deedlog.log import Log, Selection, is_run
from deedlog_ledger.erasure import search
from deedlog_ledger.erasure.planning import ErasurePlan, ErasureTarget, Words, plan_erasure
from deedlog_models.episodes.grounds import ran_in
from deedlog_services.gateway.access.rights import Caller, Right, needs
from deedlog_services.gateway.administration import erasing
from deedlog_services.gateway.administration.enacting import asked, followers_behind, takes
from deedlog_services.gateway.administration.traced_runs import runs_headed
from deedlog_services.gateway.context import Context, Gateway
from deedlog_services.gateway.episode_names import as_recorded
from deedlog_services.gateway.wire import Limit, Position, api

router = api("erasure")
_RECORDS_SEARCHED_ON_A_THREAD = 2000


class ErasureRequest(ErasureTarget):
    """What to erase, why, and whether only to show what would go."""

    reason: Words | None = Field(None, description="Required, except in a dry run.")
    dry_run: bool = False
    content: bool = Field(False, description="In a dry run, also give the records themselves.")
    skip_held: bool = Field(False, description="Erase what no hold covers, instead of refusing.")
    wait: float = Field(
        60, ge=0, le=3600, description="Seconds to wait for every file to be clean."
    )


@router.get("/v1/find", dependencies=needs(Right.READ, costly=True))
async def find(
    gateway: Gateway,
    text: Annotated[str, Query(max_length=10_000)],
    since: str | None = None,
    until: str | None = None,
    clock: Annotated[ClockName, Query()] = "recorded",
    after: Position = None,
    limit: Limit = 100,
) -> Matches:
    """The episodes whose content or envelopes hold the text, among the records of a period.

    With `clock=event`, among the episodes that began in it.
    """
    bounds = times.bound(since) if since else None, times.bound(until) if until else None
    asked = gateway.redaction.spellings(text), bounds, clock, after, limit
    if await gateway.size() > _RECORDS_SEARCHED_ON_A_THREAD:
        return await gateway.workers.run(None, _matches, *asked)
    return await asyncio.to_thread(_matches, gateway.log, *asked)


def _matches(
    log: Log,
    spellings: Sequence[str],
    bounds: tuple[str | None, str | None],
    clock: ClockName,
    after: int | None,
    limit: int,
) -> Matches:
    log = log.at()
    start, stop = log.period(*bounds) if clock == "recorded" else (0, None)
    page: list[Match] = []
    last = -1 if after is None else after
    for row in search.find(log, search.SearchText(*spellings), Selection(start, stop), last):
        if clock == "event" and is_run(row["episode"]) and not ran_in(log, row["episode"], *bounds):
            continue
        # Episodes that share their first match stay on one page, since that index is the cursor.
        if len(page) >= limit and row["first"] > last:
            return {"episodes": page, "next": last}
        page.append(row)
        last = row["first"]
    return {"episodes": page, "next": None}


@router.post(
    "/v1/erasures",
    dependencies=needs(Right.ADMIN, recorded=True),
    openapi_extra=takes(ErasureRequest),
)
async def erase(request: Request, gateway: Gateway, caller: Caller) -> Erased:
    """Erase content, or with `dry_run` tell what would go. The status is 404 if nothing matches."""
    wanted = await asked(request, ErasureRequest)
    if wanted.episode:
        named = await asyncio.to_thread(as_recorded, gateway, wanted.episode)
        wanted = wanted.model_copy(update={"episode": named})
    if not (wanted.dry_run or (wanted.reason or "").strip()):
        raise InvalidInput("an erasure needs a 'reason'")
    plan = await _plan(gateway, wanted)
    if wanted.record is not None:
        await asyncio.to_thread(_check_has_content, plan, wanted.record)
    holds = ", ".join(sorted(set(plan.extent.held.values())))
    if not (plan or holds):
        stays = len(plan.envelopes)
        note = f"; {stays:,} envelopes hold that text, and envelopes are permanent" if stays else ""
        raise NotFound(f"no content matches, so there is nothing to erase{note}")
    found = await asyncio.to_thread(plan.to_json, content=wanted.dry_run and wanted.content)
    if wanted.dry_run:
        return found
    if holds and not (wanted.skip_held and plan):
        way = ", or erase the rest with --skip-held" if plan else ""
        raise Refused(
            f"nothing was erased: {len(plan.extent.held):,} of the records are under a legal hold "
            f"({holds}). Release it with `deedlog hold release`{way}"
        )
    erasures = await erasing.carry_out(gateway, plan, caller.source, "request", _grounds(wanted))
    pending = await erasing.leftovers(gateway, wanted.wait)
    return found | {"dry_run": False, "erasures": erasures, "pending": pending}


async def _plan(gateway: Context, wanted: ErasureRequest) -> ErasurePlan:
    """It covers every record that had its receipt before the request, or before its preview."""
    size = await gateway.size()
    is_behind = "bridge" not in gateway.settings.expected_followers
    is_behind |= bool(await followers_behind(gateway, size, wanted.wait, only=["bridge"]))
    if wanted.size is None and wanted.subject:  # the bridge may not have read what came since
        wanted = wanted.model_copy(update={"size": size})
    headed = partial(runs_headed, is_bridge_behind=is_behind)
    spellings = gateway.redaction.spellings
    return await asyncio.to_thread(plan_erasure, gateway.log, wanted, spellings, headed)


def _grounds(wanted: ErasureRequest) -> dict[str, str]:
    """The content of the erasure's record, which must not keep what is being erased."""
    reason = wanted.reason or ""
    if wanted.matching:
        return {"reason": search.SearchText(wanted.matching).removed_from(reason)}
    if not wanted.subject:
        return {"reason": reason}
    subject, salt = normalise_subject(wanted.subject), secrets.token_hex(16)
    return {
        "reason": re.sub(rf"(?i)(?<!\w){re.escape(subject)}(?!\w)", "…", reason),
        "subject_salt": salt,
        "subject_sha256": sha256((salt + subject).encode(errors="replace")).hexdigest(),
    }


def _check_has_content(plan: ErasurePlan, index: int) -> None:
    """A record without content is worth erasing only for its spans, or for what quotes it."""
    content, extent = plan.log.record(index).content, plan.extent
    if not (content or extent.closing or {*extent.going, *extent.held} - {index}):
        state = "is erased already" if content is None else "never had any content"
        raise NotFound(f"record {index} {state}, so there is nothing to erase")
