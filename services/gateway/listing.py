"""Episodes as JSON: a filtered page of summaries, or one in full."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice
from typing import Any, Literal

from pydantic import BaseModel, Field

from deedlog.answers.episodes import Detail, Summaries, Summary
from deedlog.events import RESERVED_PREFIX
from deedlog.format.charter import Charter
from deedlog.format.records import Record
from deedlog.log import PAGE_RECORDS, Log, Selection, about
from prov_models.episodes.assembly import Episodes
from prov_models.episodes.conclusions import LINK, OPINION, kind_of
from prov_models.episodes.model import EpisodeGraph, Node
from prov_models.evaluation.evaluations import Recorded
from prov_models.questions import Bound
from services.formats.messages.message import member
from services.formats.unread import unread_of

# A filter that matches little ends its page early, with `next` set, so no request scans the log.
_MAX_EXAMINED = 2000


class EpisodeFilter(BaseModel):
    limit: int = Field(100, ge=1, le=PAGE_RECORDS)
    after: int | None = Field(None, ge=0, lt=2**62)
    reverse: bool = Field(False, description="Newest first.")
    outcome: Literal["ok", "error", "unknown"] | None = None
    certified: bool | None = None
    agent: str | None = None
    role: str | None = None
    team: str | None = None
    task: str | None = None
    since: Bound | None = Field(None, description="First recorded at or after this time.")
    until: Bound | None = Field(None, description="First recorded before this time.")

    def matches(self, summary: Mapping[str, Any]) -> bool:
        held = {name: [summary[name]] for name in ("outcome", "certified", "task")}
        held |= {name: summary[f"{name}s"] for name in ("agent", "role", "team")}
        return all(getattr(self, name) in (None, *values) for name, values in held.items())


def page(log: Log, wanted: EpisodeFilter, max_records: float = math.inf) -> Summaries:
    """It also ends early once it has read episodes of `max_records` records in all."""
    episodes = Episodes(log, content=False)
    log = episodes.log
    start, stop = log.period(wanted.since, wanted.until)
    if wanted.after is not None and wanted.reverse:
        stop = min(stop, wanted.after)
    elif wanted.after is not None:
        start = max(start, wanted.after + 1)
    each_first = Selection(start, stop, firsts=True, reverse=wanted.reverse, content=False)
    firsts = log.scan(replace(each_first, limit=wanted.limit + 1))
    stale_after = Charter.read(log).thresholds.stale_after
    found = []
    last = None
    for first in islice(firsts, _MAX_EXAMINED):
        last = first.index
        episode = episodes.get(first.event.episode)
        max_records -= len(episode.records)
        if wanted.matches(row := summary(log, episode, stale_after)):
            found.append(row)
        if len(found) == wanted.limit or max_records <= 0:
            break
    return {"episodes": found, "next": last if next(firsts, None) else None}


def among(log: Log, wanted: EpisodeFilter, names: Iterable[str]) -> list[Summary]:
    """The summaries of those of these episodes that match, whatever their period."""
    episodes = Episodes(log, content=False)
    stale_after = Charter.read(log).thresholds.stale_after
    rows = (summary(episodes.log, episodes.get(name), stale_after) for name in names)
    return [row for row in rows if wanted.matches(row)]


def detail(episodes: Episodes, name: str) -> Detail:
    episode, log = episodes.get(name), episodes.log
    steps, facts = [it.event for it in episode.steps], episode.start and episode.start.event.facts
    named = {each.agent for each in steps if "agent" not in each.inferred}
    concluded = [
        (kind_of(it.event) in (LINK, OPINION), _event(it)) for it in log.episode(about(name))
    ]
    return {
        **summary(log, episode, Charter.read(log).thresholds.stale_after),
        "events": [_event(record) for record in episode.records],
        "conclusions": [each for is_inference, each in concluded if not is_inference],
        "inferences": [each for is_inference, each in concluded if is_inference],
        "findings": [
            {"kind": each.kind, "event": each.event, "other": each.other._asdict()}
            for each in episode.findings
        ],
        "unread": unread_of(episode),
        "inferred_agents": _distinct([it.agent for it in steps if it.agent not in named]),
        "labels": {"model": _distinct([it.name for it in steps if it.type == "model"])}
        | {name: [str(value)] for name, value in member(facts, "labels").items()},
    }


def summary(log: Log, episode: EpisodeGraph, stale_after: float) -> Summary:
    parties = [node.party for node in episode.nodes.values() if not _is_withdrawal(node)]
    evaluation = Recorded.latest(log, episode.name)
    return {
        "episode": episode.name,
        "outcome": episode.outcome,
        "state": episode.state(datetime.now(UTC), stale_after),
        "certified": bool(evaluation and evaluation.facts["certified"]),
        "task": episode.start.event.task if episode.start else None,
        "agents": _distinct([party.agent for party in parties]),
        "roles": _distinct([party.role for party in parties]),
        "teams": _distinct([party.team for party in parties]),
        "steps": len(episode.steps),
        "failures": len(episode.failures),
        "usage": episode.usage,
        "first": episode.records[0].index,
        "head": episode.head,
        "first_recorded_at": episode.records[0].header.recorded_at,
        "last_recorded_at": episode.records[-1].header.recorded_at,
    }


def _is_withdrawal(node: Node) -> bool:
    """A reader's note that takes back a step of its earlier reading. It is no agent's."""
    is_note = (node.event.type, node.event.name) == ("review", "withdrawn")
    return is_note and (node.event.agent or "").startswith(RESERVED_PREFIX)


def _distinct(names: list[str | None]) -> list[str]:
    return [name for name in dict.fromkeys(names) if name is not None]


def _event(record: Record) -> dict[str, Any]:
    erased = {"erased": True} if record.content is None else {}
    return record.event_json() | {"index": record.index} | erased
