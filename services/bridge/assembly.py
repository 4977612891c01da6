"""Reads a run's spans and its episode from the log, and says what is to be published."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from itertools import chain, count
from typing import Any

from deedlog.log import Log, Selection, Tag
from deedlog.records import Record
from ledger.citations import TRACE_PREFIX
from services.bridge import dialects
from services.bridge.relaying import without_borrowed_names
from services.bridge.revision import revise
from services.bridge.runs import Leg, Run, Runs
from services.bridge.span import Span
from services.bridge.story import tell
from services.runtime.hints import hints_in
from services.runtime.roster import Roster


def events_for(run: Run, runs: Runs, log: Log, roster: Roster) -> list[dict[str, Any]]:
    """The events that the run's episode lacks, from the spans that `runs` has taken in."""
    if not runs.has_work(run):
        return []

    @cache
    def has_team(agent: str) -> bool:
        latest = log.first(Selection(tag=Tag.declared(agent), reverse=True, content=False))
        return bool(latest and latest.event.team)

    creations = set(filter(runs.is_creation, run.legs))
    records = _records(run.legs - creations, runs, log)
    spans = [Span.of(record) for record in records if record.content is not None]
    story = tell(_with_callers(spans, runs), roster, has_team)
    episode = run.episode or (story and _free_name(story.trace, run.source, log))
    if not episode:
        return []
    told = without_borrowed_names(story.events, run.source, log) if story else []
    first = runs.first_index(episode) if run.episode else log.size()
    older = [each for each in run.neighbours if runs.first_index(each) < first]
    if told and older and "parent_episode" not in told[0]:
        told[0] |= {"parent_episode": older[-1], "inferred": ["parent_episode"]}
    # These make no step. They are cited so that an agent's instructions are erased with its run.
    created = _records(creations | _creations(spans, runs), runs, log)
    indexes = [record.index for record in (*records, *created)]
    only_add = len(spans) < len(records)
    return revise(episode, told, log.episode(episode), indexes, run.source, only_add=only_add)


def with_neighbours(run: Run, runs: Runs) -> list[Run]:
    """After a run is published: the episodes that may have turned out to be part of it."""
    episode = runs.episode_of(min(run.legs))
    first = runs.first_index(episode) if episode else None
    younger = [it for it in run.neighbours if first is not None and runs.first_index(it) > first]
    return [runs.run_of(min(runs.legs_of(it))) for it in (*younger, *runs.sharing_a_trace(run))]


def _records(legs: Iterable[Leg], runs: Runs, log: Log) -> list[Record]:
    return [
        record
        for leg in legs
        for record in log.scan(
            Selection(stop=runs.last_index(leg) + 1, episode=TRACE_PREFIX + leg.trace)
        )
        if record.header.source == leg.source
    ]


def _with_callers(spans: list[Span], runs: Runs) -> Iterable[Span]:
    """A span under another source's is read as if baggage had named that episode and step."""
    own = {(span.trace, span.id) for span in spans}
    for span in spans:
        caller = span.parent and (span.trace, span.parent) not in own and runs.caller_of(span)
        if caller and "episode" not in hints_in(span.resource) | hints_in(span.attributes):
            named = {"deedlog.episode": caller.episode, "deedlog.parent": caller.step}
            span = replace(span, attributes={**span.attributes, **named}, has_remote_parent=True)
        yield span


def _creations(spans: list[Span], runs: Runs) -> set[Leg]:
    """A guess: no id ties the trace that created an agent to the run that it was created for."""
    firsts: dict[str, Span] = {}
    for span in sorted(spans, key=lambda span: span.start):
        if agent := dialects.read(span).agent:
            firsts.setdefault(agent, span)
    return {leg for agent, span in firsts.items() if (leg := runs.creation_before(span, agent))}


def _free_name(trace: str, source: str, log: Log) -> str:
    """A name under which nobody has started an episode, since only its starter may end one."""
    plain, own = f"trace-{trace}", f"trace-{trace}-{source[:200]}"
    names = chain((plain, own), (f"{own}~{number}" for number in count(2)))
    return next(
        name
        for name in names
        if all(it.event.type != "episode.started" for it in log.episode(name, content=False))
    )
