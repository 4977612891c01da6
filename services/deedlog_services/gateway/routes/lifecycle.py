"""The end of content's life, and of the ledger's: retention, legal holds and retirement."""

import asyncio
from typing import Any, Literal, cast

from fastapi import Request
from pydantic import Field

from deedlog.answers.administration import LegalHold, LegalHolds, Released, RetentionPeriod, Retired
from deedlog.errors import InvalidInput, NotFound, Refused
from deedlog.events import Name, Value
from deedlog.format import acts
from deedlog.format.charter import Charter
from deedlog.format.records import Record
from deedlog.format.subjects import normalise_subject, subjects_of
from deedlog.log import LEDGER_EPISODE, Log, Selection, Tag
from deedlog_ledger.erasure.planning import Words, plan_everything
from deedlog_models.questions import EmptyQuestion
from deedlog_services.gateway.access.rights import Caller, Right, needs
from deedlog_services.gateway.administration import erasing
from deedlog_services.gateway.administration.enacting import asked, enact, followers_behind, takes
from deedlog_services.gateway.administration.retention import ago
from deedlog_services.gateway.context import Context, Gateway
from deedlog_services.gateway.episode_names import as_recorded
from deedlog_services.gateway.wire import PathName, api
from deedlog_services.runtime import queries

router = api("end of life")
_ADMIN = needs(Right.ADMIN, recorded=True)
_SETTLE_SECONDS = 60


class RetentionRequest(Value):
    """A new retention period. With `dry_run`, nothing is changed."""

    seconds: acts.Seconds | None = Field(description="Null keeps content for ever.")
    reason: Words | None = None
    dry_run: bool = False


class HoldRequest(Value):
    """A legal hold to place on exactly one of an episode, a subject and a period."""

    episode: Name | None = None
    subject: Words | None = None
    since: acts.Stamp | None = None
    until: acts.Stamp | None = None
    reason: Words


class ReleaseRequest(Value):
    """The reason for ending a legal hold."""

    reason: Words | None = None


class RetirementRequest(Value):
    """Why the ledger is to be closed, what succeeds it, and whether its content is erased."""

    reason: Words
    successor: Name | None = None
    data: Literal["keep", "erase"] = "keep"


@router.get("/v1/retention", dependencies=needs(Right.READ))
def retention(gateway: Gateway) -> RetentionPeriod:
    """For how many seconds content is kept; null means for ever."""
    return {"seconds": Charter.read(gateway.log).retention}


@router.post("/v1/retention", dependencies=_ADMIN, openapi_extra=takes(RetentionRequest))
async def set_retention(request: Request, gateway: Gateway, caller: Caller) -> RetentionPeriod:
    """Set the period. `expired` counts the records that are older than it already."""
    wanted = await asked(request, RetentionRequest)
    log, seconds = gateway.log, wanted.seconds
    expired = await asyncio.to_thread(log.index_at, ago(seconds)) if seconds else 0
    period = RetentionPeriod(seconds=seconds, expired=expired)
    if wanted.dry_run:
        return period
    act = acts.Retention(seconds=seconds)
    [enacted] = await enact(gateway, caller.source, [act], {"reason": wanted.reason})
    return {**period, **enacted}


@router.get("/v1/holds", dependencies=needs(Right.READ))
def holds(gateway: Gateway, released: bool = False) -> LegalHolds:
    """The legal holds in force, and with `released` also those that have ended."""
    released_at = {
        acts.facts_of(record.event, acts.Release).hold: record.index
        for record in gateway.log.scan(Selection(tag=Tag.type(acts.Release.type)))
    }
    placed = gateway.log.scan(Selection(tag=Tag.type(acts.Hold.type)))
    rows = (
        _act_as_json(record) | {"released": released_at.get(record.event.id)} for record in placed
    )
    return {"holds": [row for row in rows if released or row["released"] is None]}


@router.post("/v1/holds", dependencies=_ADMIN, openapi_extra=takes(HoldRequest))
async def add_hold(request: Request, gateway: Gateway, caller: Caller) -> LegalHold:
    """Stop any erasure of an episode, of a subject's content, or of what a period recorded."""
    wanted = await asked(request, HoldRequest)
    if wanted.episode:
        recorded_name = await asyncio.to_thread(as_recorded, gateway, wanted.episode)
        wanted = wanted.model_copy(update={"episode": recorded_name})
    since, until, subject = wanted.since, wanted.until, normalise_subject(wanted.subject or "")
    if [bool(wanted.episode), bool(subject), bool(since or until)].count(True) != 1:
        raise InvalidInput("a hold is on exactly one of an episode, a subject and a period")
    if since and until and since >= until:
        raise InvalidInput("a period must begin before it ends")
    kind: Any = "episode" if wanted.episode else "subject" if subject else "period"
    act = acts.Hold(kind=kind, episode=wanted.episode, since=since, until=until)
    subjects = await asyncio.to_thread(_held_names, gateway, subject) if subject else None
    data = {"reason": wanted.reason, "subjects": subjects}
    [enacted] = await enact(gateway, caller.source, [act], data)
    held = Selection(episode=wanted.episode, content=False)
    known = await asyncio.to_thread(gateway.log.first, held)
    hold: LegalHold = _act_as_json(await asyncio.to_thread(gateway.log.record, enacted["index"]))
    return hold | {"known": bool(known) if wanted.episode else None}


def _held_names(gateway: Context, subject: str) -> list[str]:
    """The names under which to hold a subject's content.

    The first is the redacted name. The original is added only if a record from before redaction was
    turned on has it.
    """
    redacted = gateway.redaction.value(subject)
    older = () if redacted == subject else gateway.log.scan(Selection())
    return [redacted] + [subject] * any(subject in subjects_of(record) for record in older)


@router.post("/v1/holds/{hold}/release", dependencies=_ADMIN, openapi_extra=takes(ReleaseRequest))
async def release_hold(
    hold: PathName, request: Request, gateway: Gateway, caller: Caller
) -> Released:
    """End a hold. What only it kept from an erasure already made is erased with that."""
    data = {"reason": (await asked(request, ReleaseRequest)).reason}
    if hold not in (await gateway.rules()).holds:
        raise NotFound(f"no hold {hold!r} is in force; `deedlog hold list` shows those that are")
    [enacted] = await enact(gateway, caller.source, [acts.Release(hold=hold)], data)
    return {**enacted, "hold": hold}


@router.get("/v1/retirement", dependencies=needs(Right.READ))
def retirement(gateway: Gateway) -> Retired:
    """Why and when the ledger was retired. The status is 404 while it is in service."""
    return _retirement(gateway.log)


@router.post("/v1/retirement", dependencies=_ADMIN, openapi_extra=takes(RetirementRequest))
async def retire(request: Request, gateway: Gateway, caller: Caller) -> Retired:
    """Close the ledger for good. Asking again finishes a retirement that was cut short."""
    wanted, by, log = await asked(request, RetirementRequest), caller.source, gateway.log
    if not (act := (await gateway.rules()).retired):
        # Twice, since the followers' last conclusions are records for each other to read.
        for _ in range(2):
            await followers_behind(gateway, await gateway.size(), _SETTLE_SECONDS)
        totals = await gateway.bus.ask(queries.TOTALS, EmptyQuestion())
        act = acts.Retirement(data=wanted.data, successor=wanted.successor, totals=totals)
        await enact(gateway, by, [act], {"reason": wanted.reason})
    elif act.data != wanted.data:
        raise Refused(
            f"the ledger is already retired, and recorded that it will {act.data} its data"
        )
    outcome: dict[str, Any] = {"erased": 0, "held": 0, "pending": []}
    if act.data == "erase":
        plan = await asyncio.to_thread(plan_everything, log)
        await erasing.carry_out(gateway, plan, by, "retirement")
        outcome = {"erased": len(plan.extent.going), "held": len(plan.extent.held)}
        outcome["pending"] = await erasing.leftovers(gateway, _SETTLE_SECONDS)
    return cast(Retired, {**await asyncio.to_thread(_retirement, log), **outcome})


def _act_as_json(record: Record) -> Any:
    """An act's record as one JSON object: its content, facts, id, index and time."""
    place = {"id": record.event.id, "index": record.index, "at": record.header.recorded_at}
    return record.data | (record.event.facts or {}) | place


def _retirement(log: Log) -> Retired:
    record = log.first(Selection(tag=Tag.type(acts.Retirement.type), episode=LEDGER_EPISODE))
    if record is None:
        raise NotFound("the ledger is not retired")
    return cast(Retired, _act_as_json(record))
