"""Reads a run's spans and its episode from the log, and says what is to be published."""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain, count
from typing import Any

from deedlog.answers.episodes import Placed
from deedlog.format.erasures import Ranges
from deedlog.format.records import Record
from deedlog.log import TRACE_PREFIX, Log, Selection, Tag
from deedlog_services.bridge.revision import revise
from deedlog_services.formats.roster import Roster
from deedlog_services.formats.spans import dialects
from deedlog_services.formats.spans.relaying import relayed_names
from deedlog_services.formats.spans.span import Span
from deedlog_services.formats.spans.story import tell
from deedlog_services.formats.unread import unread_in
from deedlog_services.grouping.recent import RecentSpans
from deedlog_services.grouping.runs import RunGrouper, TracedRun


def events_for(run: TracedRun, runs: RunGrouper, log: Log, roster: Roster) -> list[dict[str, Any]]:
    """The events that the run's episode lacks, from the spans that `runs` has taken in."""
    if not runs.has_work(run):
        return []

    @cache
    def has_team(agent: str) -> bool:
        latest = log.first(Selection(tag=Tag.declared(agent), reverse=True, content=False))
        return bool(latest and latest.event.team)

    creations = runs.creations_among(run.traces)
    indexes = runs.indexes_of(run.traces - creations)
    spans = sorted(_unerased(indexes, runs.recent, log), key=lambda span: span.index)
    # The trace that an episode is named after stays its first, whichever others join it.
    named = run.episode and run.episode.split("-")[1]
    naming = relayed_names(log)
    rules = runs.rules, runs.outcome_rules
    story = tell(
        spans,
        lambda first_trace: runs.heads(named or first_trace),
        roster,
        has_team,
        naming,
        *rules,
    )
    if not (trace := named or (story and story.trace)):
        return []
    starter = runs.heads(trace)[0]
    episode = run.episode or _free_name(trace, starter, log)
    told = story.events if story else []
    first = runs.first_index(episode) if run.episode else log.size()
    older = [other for other in run.neighbours if runs.first_index(other) < first]
    if told and older and "parent_episode" not in told[0]:
        told[0] |= {"parent_episode": older[-1], "inferred": ["parent_episode"]}
    # These make no step. They are cited so that an agent's instructions are erased with its run.
    only_add = len(spans) < len(indexes)
    indexes += runs.indexes_of(creations | _creations(spans, runs))
    return revise(episode, told, log.episode(episode), indexes, starter, only_add=only_add)


def with_neighbours(run: TracedRun, runs: RunGrouper) -> list[TracedRun]:
    """After a run is published: the younger episodes that it has turned out to be joined to."""
    episode = runs.episode_of(min(run.traces))
    first = runs.first_index(episode) if episode else None
    younger = [
        other for other in run.neighbours if first is not None and runs.first_index(other) > first
    ]
    return [runs.run_of(min(runs.traces_of(other))) for other in younger]


def spans_of(traces: Iterable[str], runs: RunGrouper, log: Log) -> list[Record]:
    wanted = (
        Selection(stop=runs.last_index(trace) + 1, episode=TRACE_PREFIX + trace) for trace in traces
    )
    return [record for selection in wanted for record in log.scan(selection)]


def _unerased(indexes: list[int], recent: RecentSpans, log: Log) -> Iterator[Span]:
    recent.heed_erasures(log)
    held = {index: span for index in indexes if (span := recent.get(index))}
    yield from held.values()
    for first, last in Ranges.of(index for index in indexes if index not in held):
        records = log.scan(Selection(first, last + 1))
        yield from (recent.add(record) for record in records if record.content is not None)


def _creations(spans: list[Span], runs: RunGrouper) -> set[str]:
    """A guess: no id ties the trace that created an agent to the run that it was created for."""
    firsts: dict[tuple[str, str], Span] = {}
    for span in sorted(spans, key=lambda span: span.start):
        if agent := dialects.read(span).agent:
            firsts.setdefault((span.source, agent), span)
    found = (runs.creation_before(span, agent) for (_, agent), span in firsts.items())
    return set(filter(None, found))


def _free_name(trace: str, source: str, log: Log) -> str:
    """A name under which nobody has started an episode, since only its starter may end one."""
    plain, own = f"trace-{trace}", f"trace-{trace}-{source[:200]}"
    names = chain((plain, own), (f"{own}~{number}" for number in count(2)))
    return next(
        name
        for name in names
        if all(
            record.event.type != "episode.started" for record in log.episode(name, content=False)
        )
    )


def placement(log: Log, episodes: dict[str, str | None]) -> Placed:
    """Each trace's episode, with how much of each episode was not understood."""
    names = dict.fromkeys(filter(None, episodes.values()))
    unread = {name: count for name in names if (count := _count_unread(log, name))}
    return {"episodes": episodes, "unread": unread}


def _count_unread(log: Log, episode: str) -> int:
    end = log.first(Selection(episode=episode, tag=Tag.type("episode.ended"), reverse=True))
    return len(unread_in(end.data)) if end else 0
