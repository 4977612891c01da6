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
from deedlog_services.formats.spans.batches import Request, requests_in
from deedlog_services.formats.spans.relaying import relayed_names
from deedlog_services.formats.spans.span import Span
from deedlog_services.formats.spans.story import Story, tell
from deedlog_services.formats.unread import unread_in
from deedlog_services.grouping.published import REQUEST_MARK, cited
from deedlog_services.grouping.recent import RecentSpans
from deedlog_services.grouping.runs import RunGrouper, TracedRun


def events_for(run: TracedRun, runs: RunGrouper, log: Log, roster: Roster) -> list[dict[str, Any]]:
    """The events that the run's episodes lack, from the spans that `runs` has taken in."""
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

    def story_of(request: Request) -> Story | None:
        own = sorted([*request.spans, *request.shared], key=lambda span: span.index)
        return tell(own, lambda trace: runs.heads(named or trace), roster, has_team, naming, *rules)

    apart = {
        name.rpartition(REQUEST_MARK)[2].partition("~")[0]: name
        for name in (runs.later_requests(run.episode) if run.episode else ())
    }
    opening, *later = requests_in(spans, runs.rules, apart)
    story = story_of(opening)
    if later and not (story or named):  # the first request gives the others their names
        story, later = story_of(Request(None, spans)), []
    if not (trace := named or (story and story.trace)):
        return []
    starter = runs.heads(trace)[0]
    episode = run.episode or _free_name(log, f"trace-{trace}", f"trace-{trace}-{starter[:200]}")
    told = story.events if story else []
    first = runs.first_index(episode) if run.episode else log.size()
    older = [other for other in run.neighbours if runs.first_index(other) < first]
    if told and older and "parent_episode" not in told[0]:
        told[0] |= {"parent_episode": older[-1], "inferred": ["parent_episode"]}
    only_add = len(spans) < len(indexes)
    # These make no step. They are cited so that an agent's instructions are erased with its run.
    indexes += runs.indexes_of(creations | _creations(spans, runs))
    others, theirs = [], set[int]()
    for request in later:
        known, own = apart.get(request.first_span or ""), story_of(request)
        name = known or _free_name(log, f"{episode}{REQUEST_MARK}{request.first_span}")
        theirs.update(its_spans := [span.index for span in request.spans])
        if own or known:
            steps = own.events if own else []
            others += revise(name, steps, log.episode(name), its_spans, starter, only_add=only_add)
    for name in (
        apart.values() if only_add else ()
    ):  # erased spans are still those of their own request
        theirs.update(_cited_by(log.episode(name, content=False), indexes))
    ours = [index for index in indexes if index not in theirs] or indexes
    records = log.episode(episode)
    events = revise(episode, told, records, ours, starter, only_add=only_add, through=max(indexes))
    # The first episode's end says that the whole trace is published, so it comes last.
    return [*events[:-1], *others, *events[-1:]]


def _cited_by(records: Iterable[Record], indexes: Iterable[int]) -> Iterator[int]:
    ranges = Ranges(span_range for record in records for span_range in cited(record.event))
    return (index for index in indexes if index in ranges)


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


def _free_name(log: Log, *wanted: str) -> str:
    """A name under which nobody has started an episode, since only its starter may end one."""
    names = chain(wanted, (f"{wanted[-1]}~{number}" for number in count(2)))
    return next(
        name
        for name in names
        if all(
            record.event.type != "episode.started" for record in log.episode(name, content=False)
        )
    )


def placement(log: Log, runs: RunGrouper, traces: Iterable[str]) -> Placed:
    """Each trace's episodes, with how much of each episode was not understood."""
    episodes = {trace: runs.episode_of(trace) for trace in traces}
    requests = {
        trace: later
        for trace, episode in episodes.items()
        if episode and (later := runs.later_requests(episode))
    }
    names = dict.fromkeys(filter(None, chain(episodes.values(), *requests.values())))
    unread = {name: count for name in names if (count := _count_unread(log, name))}
    return {"episodes": episodes, "requests": requests, "unread": unread}


def _count_unread(log: Log, episode: str) -> int:
    end = log.first(Selection(episode=episode, tag=Tag.type("episode.ended"), reverse=True))
    return len(unread_in(end.data)) if end else 0
