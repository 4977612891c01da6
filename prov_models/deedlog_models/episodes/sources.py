"""Whether what was cited had been retrieved."""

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
        for step in (step for each in episodes for step in each.steps if not step.failed):
            for field in FETCHES.get(step.event.type, ()):
                for artifact in getattr(step.event, field):
                    self._digests[artifact.id].add(artifact.sha256)

    def lacking(self, cited: Iterable[Artifact]) -> list[str]:
        return [each.id for each in cited if not self._has(each)]

    def _has(self, cited: Artifact) -> bool:
        known = self._digests.get(cited.id, set())
        return bool(known) and (cited.sha256 is None or not known.isdisjoint({None, cited.sha256}))


def cited_by(node: Node) -> tuple[Artifact, ...]:
    """A review's citations are the reviewer's, and no part of the result."""
    return () if node.event.type == "review" else node.event.cites
