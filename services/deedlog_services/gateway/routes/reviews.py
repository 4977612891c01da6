"""Records a person's or a checker's verdict on an episode, or on some of its events."""

import asyncio
from typing import Annotated, Literal, cast
from uuid import uuid4

from fastapi import HTTPException
from pydantic import Field

from deedlog.answers.episodes import Reviewed
from deedlog.errors import InvalidInput, NotFound, Refused
from deedlog.events import REQUESTS, Name
from deedlog.format import strictjson
from deedlog.format.concern_reviews import ConcernDecision, Decision
from deedlog.log import Log, Selection, is_run
from deedlog_models.concerns.standing import standing_concerns
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.questions import Size, StrictModel
from deedlog_services.gateway.access.rights import Caller, Identity, Right, needs
from deedlog_services.gateway.context import Context, Gateway
from deedlog_services.gateway.episode_names import EpisodeName
from deedlog_services.gateway.routes.events import send
from deedlog_services.gateway.wire import api

router = api("episodes")


class ReviewSender(StrictModel):
    """The fields of any review that say who gives it."""

    agent: Name | None = Field(None, description="Who reviews. A token's name always stands.")
    kind: Literal["software", "person"] | None = Field(None, description="What the reviewer is.")
    id: Name | None = Field(None, description="Give one to make a repeated request harmless.")


class ConcernReview(ReviewSender):
    """A reviewer's decision on one concern."""

    decision: Decision
    reason: str | None = None


class Review(ReviewSender):
    """A verdict on an episode or on some of its events, or a request such as an appeal."""

    status: Literal["ok", "error"] | None = None
    name: Name | None = Field(None, description="Such as approval, override, fault or appeal.")
    parents: Annotated[list[Name], Field(max_length=100)] = Field(
        default_factory=list, description="The events judged; without any, the whole episode."
    )
    reason: str | None = Field(
        None, description="If `parents` names an appeal, the customer reads it as it is."
    )
    seen: Size = Field(
        None, description="The episode's `head` as you read it. A review since then gives 409."
    )


@router.post("/v1/episodes/{episode}/reviews", dependencies=needs(Right.REVIEW))
async def review(gateway: Gateway, caller: Caller, episode: EpisodeName, given: Review) -> Reviewed:
    """Record a review, and answer with its receipt. A `status` on the episode is its outcome."""
    if given.status is None and given.name is None:
        raise InvalidInput("a review needs a 'status' (ok or error), or a 'name' such as appeal")
    return await _record(gateway, caller, episode, given)


@router.post("/v1/episodes/{episode}/concerns/{concern}/reviews", dependencies=needs(Right.REVIEW))
async def review_concern(
    gateway: Gateway, caller: Caller, episode: EpisodeName, concern: str, given: ConcernReview
) -> Reviewed:
    """Confirm or dismiss one concern, named by its id, or by its kind if it is the only such."""
    kind, seen_at = await gateway.read_episode(episode, _find_concern, episode, concern)
    name = ConcernDecision(given.decision, kind).review_name
    fields = given.model_dump(exclude={"decision"}) | {"name": name, "parents": [seen_at]}
    return await _record(gateway, caller, episode, Review(**fields))


def _find_concern(log: Log, episode: str, asked: str) -> tuple[str, str]:
    """The kind of the concern with this id or kind, and the event at which it was seen."""
    concerns = [standing.outline() for standing in standing_concerns(Episodes(log), episode)]
    named = [concern for concern in concerns if asked in (concern["id"], concern["kind"])]
    ids = ", ".join(concern["id"] for concern in (named or concerns)[:20]) or "none"
    if not named:
        raise NotFound(f"the episode {episode!r} has no concern {asked!r}; it has {ids}")
    if len(named) > 1:
        raise InvalidInput(f"the episode has several concerns of that kind; name one of {ids}")
    return named[0]["kind"], named[0]["seen"]["event"]


async def _record(gateway: Context, caller: Identity, episode: str, given: Review) -> Reviewed:
    if caller.name and given.agent not in (None, caller.name):
        raise Refused(f"a review is recorded under its token's name, {caller.name!r}")
    await asyncio.to_thread(_check_exists, gateway.log, episode, given.parents)
    await asyncio.to_thread(_check_no_newer_review, gateway.log, episode, given)
    event = given.model_dump(exclude={"reason", "seen"}) | {
        "episode": episode,
        "id": given.id or f"review-{uuid4()}",
        "type": "review",
        "agent": caller.name or given.agent or "reviewer",
        "data": {"reason": given.reason} if given.reason else None,
    }
    answer = await send(gateway, caller.source, strictjson.dumps(event))
    [receipt] = answer.receipts
    if receipt.status == "rejected":
        raise InvalidInput(receipt.reason)
    reviewed = cast(Reviewed, receipt.to_json() | {"checkpoint": answer.checkpoint})
    is_answer = await asyncio.to_thread(_answers_an_appeal, gateway.log, episode, given)
    if is_answer and given.reason:
        reviewed["for_customer"] = gateway.redaction.value(given.reason).strip()
    return reviewed


def _answers_an_appeal(log: Log, episode: str, given: Review) -> bool:
    parents = (record.event for id in given.parents if (record := log.find(episode, id)))
    is_appeal = any((event.type, event.name) == ("review", "appeal") for event in parents)
    return is_appeal and given.name not in REQUESTS


def _check_exists(log: Log, episode: str, ids: list[str]) -> None:
    """Raise `NotFound` unless the episode and the events exist.

    A mistyped name must not begin a new episode, which could never be removed.
    """
    if not (is_run(episode) and log.first(Selection(episode=episode, content=False))):
        raise NotFound(f"there is no episode {episode!r}")
    for id in ids:
        if not log.first(Selection(episode=episode, id=id, content=False)):
            raise NotFound(f"the episode {episode!r} has no event {id!r}")


def _check_no_newer_review(log: Log, episode: str, given: Review) -> None:
    """Raise 409 if the episode has been reviewed since the caller read it.

    A repeat of a review that is already recorded is let through, so that it gets its receipt.
    """
    if given.seen is None or (given.id and log.find(episode, given.id)):
        return
    later = log.scan(Selection(given.seen + 1, episode=episode, reverse=True, content=False))
    if last := next((record for record in later if record.event.type == "review"), None):
        event = last.event
        what = ": ".join(filter(None, (event.name or "review", event.status)))
        raise HTTPException(
            409, f"since you read the episode, {event.agent} has reviewed it ({what})"
        )
