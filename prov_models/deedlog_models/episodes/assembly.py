"""Builds episodes from a log. The same records always give the same episode."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, lru_cache

from deedlog.errors import NotFound
from deedlog.format import times
from deedlog.format.records import Record
from deedlog.io.pacing import pace
from deedlog.log import Log, Selection, Tag, is_run
from deedlog_models.episodes.conclusions import LINK, ends_of, kind_of
from deedlog_models.episodes.draft import Draft, corrections
from deedlog_models.episodes.model import (
    EpisodeGraph,
    Finding,
    Link,
    Node,
    Party,
    Place,
    Use,
    is_request,
)
from deedlog_models.episodes.recovery import find_repairs
from deedlog_models.episodes.starts import standing_start
from deedlog_models.episodes.versions import MetVersions, Versions

_CACHED_EPISODES = 64


class Episodes:
    """The episodes of a log as it is now; records appended later are not seen.

    With `content=False` only envelopes are read, as if all content were erased. That changes
    nothing but `Node.data` and the recoveries that are inferred from equal inputs.

    With `size`, the log is taken as it was then, but with the links that have since been inferred
    among those records.
    """

    def __init__(self, log: Log, *, content: bool = True, size: int | None = None) -> None:
        whole = log.at()
        self.log = whole if size is None else whole.at(size)
        # A cache around a method of this object would be a cycle, and outlive its request.
        self._cached = lru_cache(_CACHED_EPISODES)(_Assembler(self.log, whole, content).assemble)

    def get(self, name: str) -> EpisodeGraph:
        return self._cached(name)

    def node(self, place: Place) -> Node | None:
        """The event at the end of a link, in whichever episode."""
        return self.get(place.episode).node(place.id)

    def names(self, start: int = 0, stop: int | None = None) -> Iterator[str]:
        """The episodes that began with `start <= index < stop`, in that order."""
        firsts = self.log.scan(Selection(start, stop, firsts=True, content=False))
        return (record.event.episode for record in firsts)


class _Assembler:
    def __init__(self, log: Log, whole: Log, content: bool) -> None:
        self.log = log
        self._whole = whole
        self._content = content
        self._draft_of = lru_cache(_CACHED_EPISODES)(
            lambda name: Draft(name, log.episode(name, content=False))
        )
        self._replaced = lru_cache(_CACHED_EPISODES)(lambda name: _superseded(log, name))

    def assemble(self, name: str) -> EpisodeGraph:
        records = self.log.episode(name, content=self._content) if is_run(name) else []
        if not records:
            raise NotFound(f"there is no episode {name!r}")
        draft = Draft(name, records)
        naming = list(self._whole.scan(Selection(tag=Tag.names(name), content=False)))
        mentions = tuple(self._mentions(naming))
        shared = [ends_of(each) for each in naming if kind_of(each.event) == LINK]
        is_named = bool(mentions) or any(writer.episode == name for _, writer in shared)
        nodes = self._nodes(draft, records, is_named, shared)
        end = None if draft.end is None else nodes[draft.end]
        start = standing_start(records, draft.replaced)
        episode = EpisodeGraph(
            name=name,
            records=tuple(records),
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
        return replace(episode, repairs=find_repairs(episode))

    def _mentions(self, naming: Sequence[Record]) -> Iterator[Record]:
        for record in naming:
            event, is_known = record.event, record.index < self.log.size()
            if is_known and is_run(event.episode) and event.id not in self._replaced(event.episode):
                yield record

    def _nodes(
        self,
        draft: Draft,
        records: Sequence[Record],
        is_named: bool,
        shared: Sequence[tuple[Place, Place]],
    ) -> dict[str, Node]:
        writers = defaultdict(list)
        for reader, writer in (each for each in shared if each[0].episode == draft.name):
            # A corrected call gets a link of its own, if it still bears one out.
            if self._is_recorded(writer) and writer.id not in self._replaced(writer.episode):
                writers[reader.id].append(writer)
        versions = Versions(self.log, draft, self._draft_of, self._replaced)
        declarations = cache(lambda agent: self._declarations(agent, records))
        said: dict[str | None, Party] = {}
        nodes = {}
        met = MetVersions() if any(it.event.cites for it in records) else None
        for id in draft.order:
            pace()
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

    def _is_recorded(self, place: Place) -> bool:
        wanted = Selection(episode=place.episode, id=place.id, content=False)
        return is_run(place.episode) and self.log.first(wanted) is not None

    def _declarations(self, agent: str, records: Sequence[Record]) -> list[Record]:
        """The `agent.declared` records in force from the first of `records` to the last."""
        stop, tag = records[-1].index + 1, Tag.declared(agent)
        found = []
        for it in self.log.scan(Selection(0, stop, tag=tag, reverse=True, content=False, limit=4)):
            found.append(it)
            if it.index <= records[0].index:
                break
        return found[::-1]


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
