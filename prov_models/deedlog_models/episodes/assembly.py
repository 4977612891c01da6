"""Builds episodes from a log. The same records always give the same episode.

The rules:

1. An event that a later one `supersedes` is left out, and links to it lead to its successor.
2. A step depends on the parents that it names, on the producers of the artifacts that it used, and
   on any call in another episode that wrote what it read. `draft.py` finds the links within the
   episode, and `versions.py` the producers in other episodes.
3. A parent that the log does not hold is listed as missing. Nothing is put in its place.
4. A step that gives no role or team has the one that its agent last gave in this episode, or else
   the one that the agent was declared with at that point of the log.
5. The outcome comes from the last review that judges the whole episode, or else from its end.
6. Content plays no part, except that equal inputs can show that a call retried a failed one.

Example: `refund-17` holds a start, then `lookup` and `refund` by the agent `biller`, and an end
with status `ok`. `lookup` gives the team `billing`; `refund` gives none, so it has that one too.
`refund` used the artifact `quote:81`, which the step `price` of the episode `sales-3` produced, so
it depends on that step. A reviewer later records a review with the status `error` and no parents.
The outcome is now `error`, and the review is the episode's `verdict`.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

from deedlog.errors import NotFound
from deedlog.format import times
from deedlog.format.records import Record
from deedlog.log import Log, Selection, Tag, is_run
from deedlog_models.analysis.cache import AnalysedLog, AnalysisCache, AnalysisPart, Value
from deedlog_models.analysis.reads import Reads, current_reads, noting
from deedlog_models.episodes.conclusions import LINK, ends_of, kind_of
from deedlog_models.episodes.cuts import whole_data
from deedlog_models.episodes.draft import EpisodeDraft, corrections
from deedlog_models.episodes.model import (
    EpisodeGraph,
    EventRef,
    Finding,
    Link,
    Node,
    Party,
    Use,
    is_request,
)
from deedlog_models.episodes.recovery import find_repairs
from deedlog_models.episodes.starts import standing_start
from deedlog_models.episodes.versions import ArtifactVersions, MetVersions


class Episodes:
    """The episodes of a log as it is now; records appended later are not seen.

    With `content=False` only envelopes are read, as if all content were erased. That changes
    nothing but `Node.data` and the recoveries that are inferred from equal inputs.

    With `size`, the log is taken as it was then, but with the links that have since been inferred
    among those records.

    Results are kept in the cache of an `AnalysedLog`, or for any other log in one of their own.
    """

    def __init__(self, log: Log, *, content: bool = True, size: int | None = None) -> None:
        analysed = log if isinstance(log, AnalysedLog) else AnalysedLog(log, AnalysisCache())
        self.whole_log = analysed.at()
        self.log = self.whole_log.at(size)
        self._has_content = content
        self.log.cache.catch_up()

    def part(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """A part of an analysis, which is computed only if no result that still holds is kept.

        `compute` must read the log through this object alone, and nobody may change its result.
        """
        return self._part((key, self._has_content), lambda _: compute())

    def records(self, name: str) -> tuple[Record, ...]:
        """An episode's records, in log order. Those that were read before are not parsed again."""

        def read(earlier: AnalysisPart[tuple[Record, ...]] | None) -> tuple[Record, ...]:
            known = earlier.value if earlier else ()
            if earlier and (reads := current_reads()):
                reads.include(earlier.reads, self.log.size(), self.whole_log.size())
            start = known[-1].index + 1 if known else 0
            return *known, *self.log.scan(Selection(start, episode=name, content=self._has_content))

        return self._part(("records", name, self._has_content), read)

    def get(self, name: str) -> EpisodeGraph:
        """The episode as a graph of steps. `NotFound` if the log has no such episode."""

        def assemble(_: object) -> tuple[EpisodeGraph, bool]:
            return _Assembler(self).assemble(name), self._has_content

        def with_content_as_asked() -> EpisodeGraph:
            # Those who read content and those who do not share one assembly.
            episode, has_content = self._part(("assembly", name), assemble)
            if has_content != self._has_content:
                episode = _with_records(episode, self.records(name))
            episode = _with_whole_values(episode, self.log)
            return replace(episode, repairs=find_repairs(episode))

        return self.part(("episode", name), with_content_as_asked)

    def node(self, place: EventRef) -> Node | None:
        """The event at the end of a link, in whichever episode."""
        return self.get(place.episode).node(place.id)

    def names(self, start: int = 0, stop: int | None = None) -> Iterator[str]:
        """The episodes that began with `start <= index < stop`, in that order."""
        firsts = self.log.scan(Selection(start, stop, firsts=True, content=False))
        return (record.event.episode for record in firsts)

    def _part(self, key: Hashable, compute: Callable[[AnalysisPart[Value] | None], Value]) -> Value:
        sizes = self.log.size(), self.whole_log.size()

        def compute_and_note(earlier: AnalysisPart[Value] | None) -> AnalysisPart[Value]:
            with noting(Reads.at(*sizes)) as reads:
                return AnalysisPart(compute(earlier), reads)

        part = self.log.cache.get(key, *sizes, compute_and_note)
        if outer_reads := current_reads():
            outer_reads.include(part.reads, *sizes)
        return part.value


class _Assembler:
    """Puts one episode together, all but its repairs."""

    def __init__(self, episodes: Episodes) -> None:
        self._episodes = episodes
        self.log = episodes.log
        self._whole = episodes.whole_log

    def _draft_of(self, name: str) -> EpisodeDraft:
        """The links within another episode."""
        return self._episodes.part(
            ("draft", name), lambda: EpisodeDraft(name, self.log.episode(name, content=False))
        )

    def _replaced(self, name: str) -> Mapping[str, str]:
        """The superseded events of another episode, each with the id that stands for it."""
        return self._episodes.part(("corrections", name), lambda: _superseded(self.log, name))

    def assemble(self, name: str) -> EpisodeGraph:
        records = self._episodes.records(name) if is_run(name) else ()
        if not records:
            raise NotFound(f"there is no episode {name!r}")
        draft = EpisodeDraft(name, records)
        naming = list(self._whole.scan(Selection(tag=Tag.names(name), content=False)))
        mentions = tuple(self._mentions(naming))
        shared = [ends_of(record) for record in naming if kind_of(record.event) == LINK]
        is_named = bool(mentions) or any(writer.episode == name for _, writer in shared)
        nodes = self._nodes(draft, records, is_named, shared)
        end = None if draft.end is None else nodes[draft.end]
        start = standing_start(records, draft.replaced)
        return EpisodeGraph(
            name=name,
            records=records,
            nodes=nodes,
            replaced=draft.replaced,
            mentions=mentions,
            is_named=is_named,
            findings=(*draft.cycles, *_findings(nodes)),
            start=nodes[start.event.id] if start else None,
            end=end,
            verdict=_verdict(nodes, end),
            loose_ends=draft.loose_ends,
            repairs={},
        )

    def _mentions(self, naming: Sequence[Record]) -> Iterator[Record]:
        for record in naming:
            event, is_known = record.event, record.index < self.log.size()
            if is_known and is_run(event.episode) and event.id not in self._replaced(event.episode):
                yield record

    def _nodes(
        self,
        draft: EpisodeDraft,
        records: Sequence[Record],
        is_named: bool,
        shared: Sequence[tuple[EventRef, EventRef]],
    ) -> dict[str, Node]:
        writers = defaultdict(list)
        for reader, writer in (ends for ends in shared if ends[0].episode == draft.name):
            # A corrected call gets a link of its own, if it still bears one out.
            if self._is_recorded(writer) and writer.id not in self._replaced(writer.episode):
                writers[reader.id].append(writer)
        versions = ArtifactVersions(self.log, draft, self._draft_of, self._replaced)
        declarations = cache(lambda agent: self._declarations(agent, records))
        said: dict[str | None, Party] = {}
        nodes = {}
        met = MetVersions() if any(record.event.cites for record in records) else None
        for id in draft.order:
            record = draft.live[id]
            event = record.event
            links = {link.to: link for link in draft.links[id].values()}
            links |= {place: Link(place, "content", True) for place in writers.get(id, ())}
            missing = []
            for place in dict.fromkeys(draft.elsewhere.get(id, ())):
                if self._is_recorded(place):
                    links[place] = Link(place, "parent", "parents" in event.inferred)
                else:
                    missing.append(place)
            uses = []
            for artifact in dict.fromkeys(event.used):
                link = draft.producers.get((id, artifact))
                link = link or versions.producer(record, artifact, is_named)
                uses.append(Use(artifact, link))
                if link and (link.to not in links or links[link.to].inferred > link.inferred):
                    links[link.to] = link
            cited = met.follow(record, uses, versions, is_named) if met else ()

            _, role, team = said.get(event.agent, Party(None, None, None))
            party = Party(event.agent, event.role or role, event.team or team)
            declared = None
            if event.agent:
                said[event.agent] = party
                declared = _in_force(declarations(event.agent), record.index)
            if declared:
                role, team = party.role or declared.event.role, party.team or declared.event.team
                party = Party(event.agent, role, team)
            nodes[id] = Node(
                record, party, tuple(links.values()), tuple(uses), tuple(missing), declared, cited
            )
        return nodes

    def _is_recorded(self, place: EventRef) -> bool:
        wanted = Selection(episode=place.episode, id=place.id, content=False)
        return is_run(place.episode) and self.log.first(wanted) is not None

    def _declarations(self, agent: str, records: Sequence[Record]) -> list[Record]:
        """The `agent.declared` records in force from the first of `records` to the last."""
        stop, tag = records[-1].index + 1, Tag.declared(agent)
        found = []
        for declaration in self.log.scan(
            Selection(0, stop, tag=tag, reverse=True, content=False, limit=4)
        ):
            found.append(declaration)
            if declaration.index <= records[0].index:
                break
        return found[::-1]


def _with_records(episode: EpisodeGraph, records: tuple[Record, ...]) -> EpisodeGraph:
    """The same episode, on copies of its records that have their content, or that lack it."""
    by_index = {record.index: record for record in records}
    nodes = {id: replace(node, record=by_index[node.index]) for id, node in episode.nodes.items()}
    return replace(_with_nodes(episode, nodes), records=records)


def _with_whole_values(episode: EpisodeGraph, log: Log) -> EpisodeGraph:
    """The same episode, with the values that were cut in its events read from their spans."""
    whole = {
        id: replace(node, whole_data=data)
        for id, node in episode.nodes.items()
        if node.event.dropped and (data := whole_data(log, node.record))
    }
    return _with_nodes(episode, {**episode.nodes, **whole}) if whole else episode


def _with_nodes(episode: EpisodeGraph, nodes: Mapping[str, Node]) -> EpisodeGraph:
    start, end, verdict = (
        nodes[node.id] if node else None for node in (episode.start, episode.end, episode.verdict)
    )
    return replace(episode, nodes=nodes, start=start, end=end, verdict=verdict)


def _superseded(log: Log, name: str) -> Mapping[str, str]:
    corrected = log.first(Selection(tag=Tag.corrects(name), content=False))
    return corrections(log.episode(name, content=False)) if corrected else {}


def _in_force(declarations: Sequence[Record], index: int) -> Record | None:
    count = bisect_right(declarations, index, key=lambda record: record.index)
    return declarations[count - 1] if count else None


def _verdict(nodes: Mapping[str, Node], end: Node | None) -> Node | None:
    requests = {node.place for node in nodes.values() if is_request(node.event)}

    def judges_the_episode(review: Node) -> bool:
        named = [link.to for link in review.links if link.via == "parent"]
        if not review.event.parents or (end and end.place in named):
            return True
        # With no end to name, the answer to an appeal or an incident is about the whole.
        is_early = end is None or review.index < end.index
        return is_early and not review.missing and requests.issuperset(named)

    # Of two verdicts the one recorded later holds, however their parents arrived.
    reviews = [node for node in nodes.values() if node.is_verdict and judges_the_episode(node)]
    if reviews:
        return max(reviews, key=lambda review: review.index)
    return end if end and end.event.status else None


def _findings(nodes: Mapping[str, Node]) -> Iterator[Finding]:
    def is_before(time: str | None, other: str | None) -> bool:
        return bool(time and other and times.parse(time) < times.parse(other))

    for id, node in nodes.items():
        yield from (Finding("missing parent", id, place) for place in node.missing)
        if is_before(node.event.time, node.event.started):
            yield Finding("backward clock", id, node.place)
        for link in node.links:
            if link.via == "parent" and link.to.episode == node.event.episode:
                # A parent may enclose its child and end after it, but it cannot begin after it.
                parent = nodes[link.to.id].event
                if is_before(node.event.time, parent.started or parent.time):
                    yield Finding("backward clock", id, link.to)
