"""The page of one episode: its outcome and fault first, then the steps that they rest on."""

import asyncio
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from fastapi import Query, Request, Response
from pydantic import BaseModel, Field

from deedlog.answers.attribution import NOTHING_SINGLED_OUT
from deedlog.errors import NotFound
from deedlog.events import Name
from deedlog.http.paths import episode_path
from deedlog.log import Selection, about
from deedlog_ledger.store import SignedLog
from deedlog_models.concerns.standing import last_checked, recorded_concerns
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.episodes.conclusions import kind_of
from deedlog_models.episodes.content import final_answer, stopped_midway
from deedlog_models.episodes.losses import erasures_of
from deedlog_models.episodes.model import EpisodeGraph
from deedlog_models.episodes.reviews import overturns
from deedlog_models.evaluation.evaluations import RecordedEvaluation
from deedlog_models.explanation import explanations
from deedlog_models.packets.facts import HeldPacket
from deedlog_models.rdf.formats import FORMATS
from deedlog_models.values import spellings
from deedlog_services.formats.unread import unread_of
from deedlog_services.gateway import listing
from deedlog_services.gateway.console import records
from deedlog_services.gateway.console.api import ApiResult, Calls
from deedlog_services.gateway.console.rendering import page
from deedlog_services.gateway.console.run.picture import BANDS, Found, StepTags, picture
from deedlog_services.gateway.console.run.turns import Part, Spending, Turns
from deedlog_services.gateway.console.wording import url
from deedlog_services.gateway.context import Gateway
from deedlog_services.gateway.episode_names import EpisodeName

_ROWS_PER_PART = 2500  # of a picture or a timeline; a longer episode has several parts
_PATIENCE_SECONDS = 15  # the run needs no follower, and does not wait long for one


class ViewOptions(BaseModel):
    """The parameters of an episode's page: its view, step and part, and what to attribute."""

    view: Literal["conversation", "timeline", "picture"] = "conversation"
    step: Name | None = None
    target: Name | None = None
    assume_bad: bool = False
    part: int | None = Field(None, ge=1)

    @property
    def kept(self) -> dict[str, str | None]:
        """The parameters that links within the page carry over."""
        view = None if self.view == "conversation" else self.view
        return {"view": view, "target": self.target, "assume_bad": "true" * self.assume_bad}


async def episode(
    request: Request,
    gateway: Gateway,
    api: Calls,
    episode: EpisodeName,
    asked: Annotated[ViewOptions, Query()],
) -> Response:
    """The page of one episode, with its attribution, evaluation, packet and steps."""
    path = episode_path(episode)
    api.patience = _PATIENCE_SECONDS
    attribution, evaluation, packet = await asyncio.gather(
        api.get(f"{path}/attribution", target=asked.target, assume_bad=asked.assume_bad),
        api.get(f"{path}/evaluation"),
        api.get(f"{path}/packet", view="user"),  # the fuller views are recorded as exports
    )
    # Read after the answers, so that it holds every step that they name.
    found = await asyncio.to_thread(_episode_values, gateway.log, episode, attribution.value, asked)
    precedents = ApiResult()
    if not (found["fault"] or found["explanation"] or found["counting_concerns"]):
        precedents = await api.ask("/v1/precedents", episode=episode, patience=2)
    found |= {"attribution": attribution, "evaluation": evaluation, "packet": packet}
    found |= {"asked": asked, "precedents": precedents, "formats": FORMATS, "bands": BANDS}
    return await asyncio.to_thread(page, request, "episode.html", overturns=overturns, **found)


async def value(
    request: Request, api: Calls, episode: EpisodeName, value: str, event: str | None = None
) -> Response:
    """The page that shows where one value of an episode came from, and which steps held it."""
    found = await api.get(episode_path(episode, "lineage"), value=value.strip(), event=event)
    key = next((match.keys[0] for match in spellings.find(value)), "")
    return page(request, "value.html", here=episode, value=value, key=key, found=found)


def _episode_values(
    log: SignedLog, name: str, attribution: Found | None, asked: ViewOptions
) -> dict[str, Any]:
    """The template's values that come from the log, given the attribution if there is one."""
    episodes = Episodes(log)
    episode = episodes.get(name)
    suspects = list(map(_with_shown_basis, attribution["suspects"])) if attribution else []
    fault = suspects[0] if suspects else None
    concerns = attribution["concerns"] if attribution else _as_last_evaluated(episodes, name)
    counting = [concern for concern in concerns if concern["state"] != "dismissed"]
    accused = None if fault and fault["weak"] else fault
    path = attribution["fault_path"] if attribution and accused else []
    step_tags = StepTags(episode, accused, path, counting)
    seen = attribution and attribution["seen"]
    quotes = [quote for source in (fault, seen) if source for quote in source["quotes"]]
    quotes = list({tuple(quote.values()): quote for quote in quotes}.values())
    fault_quotes = quotes
    quotes = [*quotes, *(quote for concern in counting for quote in concern["quotes"])]
    conclusions = log.scan(Selection(episode=about(name), reverse=True))
    now = datetime.now(UTC)
    explained: list[Any] = [
        explanations.read(record, now) | {"at": record.header.recorded_at}
        for record in conclusions
        if kind_of(record.event) == "explanation"
    ]
    current = (
        explanation
        for explanation in explained
        if explanation["trigger"] == "asked" and explanation["head"] == episode.head
        if all(_is_certified(log, cited["episode"]) for cited in explanation["precedents"])
    )
    return {
        "episode": episode,
        "summary": listing.summary(log, episode),
        "spending": Spending(episode),
        "is_outcome_guessed": episode.verdict and "status" in episode.verdict.event.inferred,
        "unread": unread_of(episode),
        "erasures": erasures_of(log, episode.records),
        "recorded_packet": HeldPacket.holding(log, name),
        "fault": fault,
        "others": suspects[1:],
        "quotes": quotes,
        "fault_quotes": fault_quotes,
        "concerns": concerns,
        "counting_concerns": counting,
        "final": final_answer(episode),
        "has_answered": episode.is_finished and not stopped_midway(episode),
        "nothing_singled_out": NOTHING_SINGLED_OUT,
        "explanation": next(current, None),
        "explanations": explained,
        "standing": step_tags,
        **_view_values(log, episode, step_tags, quotes, fault, asked),
    }


def _is_certified(log: SignedLog, name: str) -> bool:
    evaluation = RecordedEvaluation.latest(log, name)
    return bool(evaluation and evaluation.facts["certified"])


def _as_last_evaluated(episodes: Episodes, name: str) -> list[Any]:
    """The recorded concerns, so that the page shows them while the explainer is away."""
    recorded = last_checked(episodes.log, name).concerns
    return [concern.to_json() for concern in recorded_concerns(episodes, name, recorded)]


def _view_values(
    log: SignedLog,
    episode: EpisodeGraph,
    standing: StepTags,
    quotes: list[Any],
    fault: Found | None,
    asked: ViewOptions,
) -> dict[str, Any]:
    """The template's values for the chosen view: the part to show, and the selected record."""
    nodes = [node for node in episode.nodes.values() if node.event.type != "agent.declared"]
    wanted = asked.step
    if asked.view == "picture" and fault and fault["episode"] == episode.name:
        wanted = wanted or fault["event"]
    chosen = next((record for record in episode.records if record.event.id == wanted), None)
    if asked.step and not chosen:
        raise NotFound(f"the episode {episode.name!r} has no event {asked.step!r}")
    drawn = {node.index for node in nodes}
    found: dict[str, Any] = {
        "undrawn": [record for record in episode.records if record.index not in drawn]
    }
    if asked.view == "conversation":
        found["turns"] = turns = Turns(nodes, quotes)
        parts = list(turns.parts())
    else:
        parts = [
            nodes[start : start + _ROWS_PER_PART] for start in range(0, len(nodes), _ROWS_PER_PART)
        ]
    found["part"] = part = Part.chosen(parts, asked.part, wanted)
    if asked.view == "picture":
        chosen = chosen or (part.nodes[0].record if part.nodes else episode.records[0])
        found["picture"] = picture(
            standing,
            part.nodes,
            lambda id: url("/episodes/{}", episode.name, step=id, **asked.kept),
        )
    is_beside = chosen and (asked.view != "conversation" or chosen.index not in drawn)
    shown = records.inspect(log, chosen, episode) if chosen and is_beside else None
    return found | {"chosen": chosen.index if chosen else None, "shown": shown}


def _with_shown_basis(suspect: Found) -> Found:
    """Mark a suspect as inferred if its publisher only guessed the step's agent or status."""
    is_guess = not {"agent", "status"}.isdisjoint(suspect["guessed"])
    return suspect | {"basis": "inferred"} if is_guess else suspect
