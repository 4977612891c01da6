"""Checks whether the artifacts that an episode cites were retrieved by one of its steps."""

from collections import defaultdict
from collections.abc import Iterable

from deedlog.events import Artifact
from deedlog_models.episodes.model import EpisodeGraph, Node

# The types of step that fetch, each with the fields that name what it got.
FETCHES = {"retrieval": ("used", "generated"), "tool": ("used", "generated"), "memory": ("used",)}


class RetrievedSources:
    """What some episodes' successful steps fetched. Digests must be equal where both have one."""

    def __init__(self, episodes: Iterable[EpisodeGraph]) -> None:
        self._digests: dict[str, set[str | None]] = defaultdict(set)
        for step in (step for episode in episodes for step in episode.steps if not step.failed):
            for field in FETCHES.get(step.event.type, ()):
                for artifact in getattr(step.event, field):
                    self._digests[artifact.id].add(artifact.sha256)

    def lacking(self, cited: Iterable[Artifact]) -> list[str]:
        """The ids of the cited artifacts that no step fetched."""
        return [artifact.id for artifact in cited if not self._has(artifact)]

    def _has(self, cited: Artifact) -> bool:
        known = self._digests.get(cited.id, set())
        return bool(known) and (cited.sha256 is None or not known.isdisjoint({None, cited.sha256}))


def cited_by(node: Node) -> tuple[Artifact, ...]:
    """The artifacts that an event cites for the result. A review's citations do not count."""
    return () if node.event.type == "review" else node.event.cites
