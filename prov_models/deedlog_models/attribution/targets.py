"""What an attribution is about, and whether there is a fault to look for."""

from dataclasses import dataclass
from datetime import datetime

from deedlog.answers.attribution import Aim, Trouble
from deedlog.errors import InvalidInput, NotFound
from deedlog.format import times
from deedlog.format.acts import Thresholds
from deedlog.log import LEDGER_EPISODE, Log, Selection
from deedlog_models.attribution.cone import Inputs
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.episodes.model import EpisodeGraph, EventRef, Node
from deedlog_models.episodes.reviews import failed_reviews, unanswered, verdicts
from deedlog_models.evaluation.thresholds import ThresholdHistory


@dataclass(frozen=True)
class Target:
    """What an attribution is about: an episode's outcome, one event, or an artifact's producer."""

    episode: EpisodeGraph  # the one that holds `node`
    node: Node | None  # None where the episode has not ended
    artifact: str | None = None
    is_outcome: bool = False

    @property
    def roots(self) -> Inputs:
        """The events from which the cone is gathered: the target, or else the run's loose ends."""
        if self.node:
            return {self.node.place: False}
        return {EventRef(self.episode.name, id): True for id in self.episode.loose_ends}

    @property
    def is_bad(self) -> bool:
        """Whether the record says that the target failed or stands rejected."""
        if self.node is None or self.is_outcome:
            return self.episode.outcome == "error" or None in failed_reviews(self.episode)
        reviews = verdicts(self.episode).get(self.node.id, [])
        has_failed = self.node.failed and not self.node.is_halted
        return has_failed or bool(unanswered(self.episode, reviews))

    def to_json(self) -> Aim:
        return {
            "episode": self.episode.name,
            "event": self.node.id if self.node else None,
            "index": self.node.index if self.node else None,
            "artifact": self.artifact,
        }


def resolve(
    episodes: Episodes, episode: EpisodeGraph, id: str | None, artifact: str | None
) -> Target:
    """Find the target that a question names; by default it is the episode's outcome.

    `id` is tried as an event's id, and then as an artifact's. An artifact stands for the step that
    produced it, which may be in another episode.
    """
    if id is not None and artifact is not None:
        raise InvalidInput("give 'target' or 'artifact', not both")
    node = None if id is None else episode.node(id)
    judges_all = node is not None and node is episode.verdict and not node.links
    if (id is None and artifact is None) or judges_all or (node and node is episode.end):
        return Target(episode, episode.end, is_outcome=True)
    if node:
        return Target(episode, node)
    wanted = artifact or id
    nodes = list(episode.nodes.values())
    for node in reversed(nodes):
        if any(generated.id == wanted for generated in node.event.generated):
            return Target(episode, node, wanted)
    uses = [use for user in nodes for use in user.uses if use.artifact.id == wanted]
    for use in reversed(uses):
        if use.producer and (node := episodes.node(use.producer.to)):
            return Target(episodes.get(node.event.episode), node, wanted)
    if uses:
        raise NotFound(f"{episode.name!r} used {wanted!r}, but no recorded step produced it")
    kinds = "artifact" if artifact else "event or artifact"
    raise NotFound(f"the episode {episode.name!r} has no {kinds} {wanted!r}")


def trouble(
    log: Log,
    episode: EpisodeGraph,
    target: Target,
    assume_bad: bool,
    has_harm: bool,
    now: datetime | None,
) -> Trouble | None:
    """The reason to look for a fault, or None if there is none.

    An episode with no outcome yet has `died` if it has gone stale, and is otherwise `open`.
    """
    if target.is_bad:
        return "outcome" if target.is_outcome and episode.outcome == "error" else "target"
    if assume_bad:
        return "assumed"
    if episode.outcome == "error":
        return "outcome"
    if episode.end or episode.outcome == "ok":
        return "failure" if has_harm and episode.outcome == "unknown" else None
    latest = log.first(Selection(reverse=True, content=False)) or episode.records[-1]
    now = now or times.parse(latest.header.recorded_at)
    has_charter = log.first(Selection(episode=LEDGER_EPISODE, content=False))
    thresholds = ThresholdHistory(log).latest if has_charter else Thresholds()
    return "died" if episode.state(now, thresholds.stale_after) == "stale" else "open"
