"""One episode: the answer first, then the picture that it rests on."""

import asyncio
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import pairwise
from typing import Annotated, Any

from fastapi import Query, Request, Response

from deedlog.errors import NotFound
from deedlog.events import Name
from deedlog.http.paths import episode_path
from deedlog.log import Selection, about
from ledger.store import SignedLog
from prov_models.episodes.assembly import Episodes
from prov_models.episodes.conclusions import kind_of
from prov_models.episodes.model import EpisodeGraph, Node
from prov_models.explanation import explanations
from prov_models.packets.facts import HeldPacket
from prov_models.rdf.formats import FORMATS
from services.formats.unread import unread_of
from services.gateway import listing
from services.gateway.console import records
from services.gateway.console.api import ApiResult, Calls
from services.gateway.console.rendering import page
from services.gateway.console.swimlanes import Box, Edge, Lane, draw
from services.gateway.console.wording import gist, url
from services.gateway.context import Gateway
from services.gateway.episode_names import EpisodeName

_ROWS = 2500  # drawn at once; a longer episode has several parts
_PATIENCE_SECONDS = 15  # the picture needs no follower, and does not wait long for one
_BANDS = {"episode.started": "Started", "episode.ended": "Ended"}
_TELLING = ("text", "reason", "rationale", "error", "goal", "output", "value", "input")


async def episode(
    request: Request,
    gateway: Gateway,
    api: Calls,
    episode: EpisodeName,
    step: Name | None = None,
    target: Name | None = None,
    assume_bad: bool = False,
    part: Annotated[int | None, Query(ge=1)] = None,
) -> Response:
    path = episode_path(episode)
    api.patience = _PATIENCE_SECONDS
    attribution, evaluation, packet = await asyncio.gather(
        api.get(f"{path}/attribution", target=target, assume_bad=assume_bad),
        api.get(f"{path}/evaluation"),
        api.get(f"{path}/packet", view="user"),  # the fuller views are recorded as exports
    )
    question = {"target": target, "assume_bad": "true" if assume_bad else None}
    # Read after the answers, so that it holds every step that they name.
    found = await asyncio.to_thread(_read, gateway.log, episode, attribution, question, step, part)
    precedents = ApiResult()
    if not (found["fault"] or found["explanation"]):
        precedents = await api.ask("/v1/precedents", episode=episode, patience=2)
    answers = {"attribution": attribution, "evaluation": evaluation, "packet": packet}
    return await asyncio.to_thread(
        page, request, "episode.html", precedents=precedents, formats=FORMATS, **answers, **found
    )


def _read(
    log: SignedLog,
    name: str,
    attribution: ApiResult,
    question: dict[str, Any],
    step: str | None,
    part: int | None,
) -> dict[str, Any]:
    episode = Episodes(log).get(name)
    suspects = list(map(_as_shown, attribution.value["suspects"])) if attribution.value else []
    fault = suspects[0] if suspects else None
    path = attribution.value["fault_path"] if fault else []
    own_fault = fault if fault and fault["episode"] == name else None
    nodes = [node for node in episode.nodes.values() if node.event.type != "agent.declared"]

    wanted = step or (own_fault and own_fault["event"])
    chosen = next((each for each in episode.records if each.event.id == wanted), None)
    if step and not chosen:
        raise NotFound(f"the episode {name!r} has no event {step!r}")
    parts = max(1, -(-len(nodes) // _ROWS))
    row = next((at for at, node in enumerate(nodes) if node.id == wanted), 0)
    part = min(part or row // _ROWS + 1, parts)
    shown = nodes[(part - 1) * _ROWS : part * _ROWS]
    chosen = chosen or (shown[0].record if shown else episode.records[0])

    on_path = {each["event"] for each in path if each["episode"] == name}
    boxes = [_box(episode, node, own_fault, node.id in on_path, question) for node in shown]
    conclusions = log.scan(Selection(episode=about(name), reverse=True))
    now = datetime.now(UTC)
    explained = [
        explanations.read(r, now) for r in conclusions if kind_of(r.event) == "explanation"
    ]
    current = (e for e in explained if e["trigger"] == "asked" and e["head"] == episode.head)
    drawn = {node.index for node in nodes}
    return {
        "episode": episode,
        "summary": listing.summary(log, episode),
        "is_outcome_guessed": episode.verdict and "status" in episode.verdict.event.inferred,
        "question": question,
        "unread": unread_of(episode),
        "recorded_packet": HeldPacket.holding(log, name),
        "fault": fault,
        "others": suspects[1:],
        "explanation": next(current, None),
        "explanations": explained,
        "picture": draw(boxes, _edges(episode, shown, path)),
        "part": part,
        "parts_count": parts,
        "undrawn": [each for each in episode.records if each.index not in drawn],
        "shown": records.inspect(log, chosen, episode),
    }


def _as_shown(suspect: dict[str, Any]) -> dict[str, Any]:
    """That a step failed, or whose it was, may be on record only as its publisher's guess."""
    is_guess = not {"agent", "status"}.isdisjoint(suspect["guessed"])
    return suspect | {"basis": "inferred"} if is_guess else suspect


def _box(
    episode: EpisodeGraph,
    node: Node,
    fault: dict[str, Any] | None,
    on_path: bool,
    question: dict[str, Any],
) -> Box:
    event, (agent, role, team) = node.event, node.party
    styles, tag = ["path"] * on_path + ["failed"] * node.failed, None
    guessed = "?" * ("status" in event.inferred)
    if node.failed and event.type not in _BANDS:
        tag = f"failed{guessed}"
    if recovery := episode.recoveries.get(node.id):
        styles.append("recovered")
        tag = "recovered?" if recovery.inferred else "recovered"
    if fault and fault["event"] == node.id:
        tag = "fault" if fault["basis"] == "recorded" else "suspect"
        styles.append(tag)
    if event.type in _BANDS:
        lane, title, note = None, _BANDS[event.type], _says(node)
        title += f": {event.status}{guessed}" if event.status else ""
    else:
        lane = Lane(agent or "", team, role)
        title = f"→ {', '.join(event.to)}" if event.to else event.name or event.type
        says = event.error_type or _says(node)
        note = says if title == event.type else " · ".join(filter(None, (event.type, says)))
    href = url("/episodes/{}", episode.name, step=node.id, **question)
    return Box(node.id, lane, title, note, href, tuple(styles), tag, node.index)


def _says(node: Node) -> str:
    if node.record.content is None:
        return "content erased"
    if node.event.steps and node.event.type == "plan":
        return gist(", ".join(node.event.steps), 80)
    told = (node.data.get(key) for key in _TELLING)
    limit = 160 if node.event.type in _BANDS else 80
    return next((gist(each, limit) for each in told if each), "")


def _edges(episode: EpisodeGraph, nodes: list[Node], path: list[dict[str, Any]]) -> Iterator[Edge]:
    hops = {
        (cause["event"], effect["event"])
        for cause, effect in pairwise(path)
        if cause["episode"] == effect["episode"] == episode.name
    }
    for node in nodes:
        for link in node.links:
            if link.to.episode == episode.name:
                yield Edge(link.to.id, node.id, link.inferred, (link.to.id, node.id) in hops)
