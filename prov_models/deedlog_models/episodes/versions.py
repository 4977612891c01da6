"""Which event produced the version of an artifact that a step cited, or used from elsewhere."""

from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import replace
from itertools import islice

from deedlog.events import Artifact
from deedlog.format.records import Record
from deedlog.log import Log, Selection, Tag
from deedlog_models.episodes.draft import EpisodeDraft
from deedlog_models.episodes.model import EventRef, Link, Use
from deedlog_models.episodes.ordering import components

_CANDIDATES = 4  # versions tried for one use, should the nearest be the step's descendants
_EPISODES_SEARCHED = 32  # for such descendants


class ArtifactVersions:
    """Finds the producers, in other episodes, of artifacts that the episode `home` uses."""

    def __init__(
        self,
        log: Log,
        home: EpisodeDraft,
        draft_of: Callable[[str], EpisodeDraft],
        replaced_in: Callable[[str], Container[str]],
    ) -> None:
        self._log = log
        self._home = home
        self._draft_of = draft_of
        self._replaced_in = replaced_in
        self._searched = {home.name: home}
        self._candidates: dict[tuple[int, Artifact], list[Record]] = {}
        self._components: dict[bool, dict[EventRef, int]] = {}
        self._first = min(record.index for record in home.live.values())

    def producer(self, user: Record, artifact: Artifact, is_named: bool) -> Link | None:
        """The link to the event in another episode that produced the version which `user` used.

        `is_named` says whether any other episode names an event of this one.
        """
        found = [
            candidate
            for candidate in self._find(user, artifact)
            if not ((is_named or candidate.index > self._first) and self._descends(candidate, user))
        ]
        return Link(_place(found[0]), "artifact", inferred=len(found) > 1) if found else None

    def _find(self, user: Record, artifact: Artifact) -> list[Record]:
        if (user.index, artifact) not in self._candidates:
            tag = Tag.generated(artifact.id, artifact.sha256)
            found = self._standing(user, tag, stop=user.index)
            if not found and artifact.sha256:
                found = self._standing(user, tag, start=user.index)
            self._candidates[user.index, artifact] = found
        return self._candidates[user.index, artifact]

    def _standing(
        self, user: Record, tag: str, start: int = 0, stop: int | None = None
    ) -> list[Record]:
        """The nearest productions outside the user's episode that nothing has superseded."""
        nearest = Selection(
            start, stop, tag=tag, reverse=stop is not None, content=False, limit=2 * _CANDIDATES
        )
        standing = (
            record
            for record in self._log.scan(nearest)
            if record.event.episode != user.event.episode
            and record.event.id not in self._replaced_in(record.event.episode)
        )
        return list(islice(standing, _CANDIDATES))

    def _descends(self, candidate: Record, user: Record) -> bool:
        # Where two uses would form a cycle, the one that looks forward in the log gives way.
        forward = candidate.index > user.index
        if forward not in self._components:
            places = [EventRef(self._home.name, id) for id in self._home.order]
            self._components[forward] = components(
                places, lambda place: self._causes(place, forward)
            )
        component = self._components[forward]
        return component.get(_place(candidate)) == component[_place(user)]

    def _causes(self, place: EventRef, forward: bool) -> Iterator[EventRef]:
        if place.episode not in self._searched and len(self._searched) < _EPISODES_SEARCHED:
            self._searched[place.episode] = self._draft_of(place.episode)
        draft = self._searched.get(place.episode)
        if draft is not None and place.id in draft.replaced:
            yield EventRef(place.episode, draft.replaced[place.id])
        if draft is None or (record := draft.live.get(place.id)) is None:
            return
        yield from (link.to for link in draft.links[place.id].values())
        yield from draft.elsewhere.get(place.id, ())
        for artifact in record.event.used:
            if (place.id, artifact) not in draft.producers:
                found = self._find(record, artifact)
                yield from (
                    _place(producer)
                    for producer in found
                    if forward or producer.index < record.index
                )


class MetVersions:
    """Tracks the version of each artifact that an episode last read or made.

    A citation refers to that version. If there is none, the citation is resolved in the same way as
    a use.
    """

    def __init__(self) -> None:
        self._last: dict[tuple[str, str | None], Link | None] = {}

    def follow(
        self, record: Record, uses: Sequence[Use], versions: ArtifactVersions, is_named: bool
    ) -> tuple[Use, ...]:
        """Take in the episode's next event, and return its citations with their producers."""
        for use in uses:
            self._meet(use.artifact, use.producer)
        cited = tuple(
            Use(
                artifact,
                self._last[key]
                if key in self._last
                else versions.producer(record, artifact, is_named),
            )
            for artifact in dict.fromkeys(record.event.cites)
            for key in [(artifact.id, artifact.sha256)]
        )
        for artifact in record.event.generated:
            self._meet(artifact, Link(_place(record), "artifact", False))
        return cited

    def _meet(self, artifact: Artifact, link: Link | None) -> None:
        for key in {(artifact.id, artifact.sha256), (artifact.id, None)}:
            before = self._last.get(key, link)
            is_sure = link and before and before.to == link.to and not before.inferred
            self._last[key] = link if is_sure or not link else replace(link, inferred=True)


def _place(record: Record) -> EventRef:
    return EventRef(record.event.episode, record.event.id)
