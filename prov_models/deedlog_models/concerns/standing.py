"""An episode's concerns as they now stand: what the checks find, and what reviewers made of it.

The rules:

1. A concern is named by its kind and the step at which it was seen.
2. The last review that names it decides whether it is confirmed or dismissed. A dismissal lapses if
   that step is corrected to say something else.
3. An evaluation records each concern without its content. One that the checks no longer find still
   stands if a reviewer confirmed it, or if content of the run or of its sources has been erased.
4. An erasure raises no concern in steps that were checked while they were whole.

Example: `refund-17` says "I have refunded you" at `m5` after a failed refund, and its evaluation
records `unbacked` there. The customer's data is then erased. The checks now find nothing, but the
concern stays open, without its passages, until a reviewer dismisses it.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

from deedlog.answers.attribution import ReportedConcern
from deedlog.answers.concerns import ConcernFacts, ConcernKind, ConcernOutline, ConcernState
from deedlog.format.concern_reviews import decision_in
from deedlog.log import Log, Selection, about
from deedlog_models.concerns.checking import concerns_of
from deedlog_models.concerns.concern import MEANINGS, Concern
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.episodes.model import EpisodeGraph, EventRef, Node, acted, ids_in
from deedlog_models.questions import DEFAULT_DEPTH

CONTENT_UNCHECKED = "content_unchecked"  # an evaluation's reason: it came after an erasure
MAX_RECORDED = 200  # so that an envelope has room for them


def meaning_of(kind: str) -> str:
    """What a kind says of a run, to follow the words "The run". A newer log may hold new kinds."""
    return MEANINGS.get(cast(ConcernKind, kind), f"has a concern of the kind {kind}")


@dataclass(frozen=True)
class StandingConcern:
    """A concern, with the review that last decided it."""

    concern: Concern
    review: Node | None

    @property
    def state(self) -> ConcernState:
        decided = decision_in(self.review.event) if self.review else None
        return decided.decision if decided else "open"

    @property
    def counts(self) -> bool:
        """Whether it is held against the run: it is open or confirmed."""
        return self.state != "dismissed"

    def facts(self) -> ConcernFacts:
        began, seen = self.concern.began.index, self.concern.seen.index
        return {"kind": self.concern.kind, "began": began, "seen": seen, "state": self.state}

    def outline(self) -> ConcernOutline:
        kind, began, seen = self.concern.kind, self.concern.began, self.concern.seen
        return {
            "id": f"{kind}-{seen.index}",
            "kind": kind,
            "basis": "inferred",
            **acted(began.record),
            "role": began.party.role,
            "team": began.party.team,
            "tool": began.event.name if began.event.type == "tool" else None,
            "seen": acted(seen.record),
            "state": self.state,
            "review": acted(self.review.record) if self.review else None,
        }

    def to_json(self) -> ReportedConcern:
        return {**self.outline(), "reason": self.concern.reason, "quotes": [*self.concern.quotes]}


class CheckedBefore(NamedTuple):
    """The concerns that an evaluation recorded, and the head up to which it had looked."""

    head: int
    concerns: Sequence[ConcernFacts]


NEVER_CHECKED = CheckedBefore(-1, ())


def last_checked(log: Log, name: str) -> CheckedBefore:
    """What the episode's latest evaluation recorded."""
    for record in log.scan(Selection(episode=about(name), reverse=True, content=False, limit=32)):
        if record.event.type == "evaluation":
            facts = record.event.facts or {}
            if "concerns" in facts:
                has_read_all = CONTENT_UNCHECKED not in facts["reasons"]
                return CheckedBefore(facts["head"] if has_read_all else -1, facts["concerns"])
            break
    return NEVER_CHECKED


def standing_concerns(
    episodes: Episodes, name: str, before: CheckedBefore | None = None
) -> list[StandingConcern]:
    """Run the checks, and give every concern that stands, the dismissed ones last.

    `before` is by default what the latest evaluation recorded.
    """
    episode, before = episodes.get(name), before or last_checked(episodes.whole_log, name)
    recorded = {_key(concern): concern for concern in _restored(episodes, before.concerns)}
    found = {_key(concern): concern for concern in concerns_of(episodes, name)}
    if _has_erased_content(episode):
        found = {
            key: concern
            for key, concern in found.items()
            if key in recorded or concern.seen.index > before.head
        }
    lost = _reviewed(episode, (recorded[key] for key in recorded if key not in found))
    if lost and not _rests_on_erased_content(episodes, name):
        lost = [standing for standing in lost if standing.state == "confirmed"]
    return sorted([*_reviewed(episode, found.values()), *lost], key=_order)


def recorded_concerns(
    episodes: Episodes, name: str, recorded: Iterable[ConcernFacts]
) -> list[StandingConcern]:
    """The concerns that a record lists, with today's reviews. No check is run, so it is quick."""
    return sorted(_reviewed(episodes.get(name), _restored(episodes, recorded)), key=_order)


def facts_to_record(concerns: Sequence[StandingConcern]) -> list[ConcernFacts]:
    return [standing.facts() for standing in concerns[:MAX_RECORDED]]


def kinds_that_count(concerns: Iterable[ConcernFacts | ConcernOutline]) -> list[str]:
    """The kinds of the open and the confirmed concerns, each once."""
    kinds = (concern["kind"] for concern in concerns if concern["state"] != "dismissed")
    return list(dict.fromkeys(kinds))


def _key(concern: Concern) -> tuple[str, str]:
    return concern.kind, concern.seen.id


def _order(standing: StandingConcern) -> tuple[bool, int, str]:
    return not standing.counts, standing.concern.seen.index, standing.concern.kind


def _restored(episodes: Episodes, recorded: Iterable[ConcernFacts]) -> Iterator[Concern]:
    def step_at(index: int) -> Node | None:
        record = episodes.log.first(Selection(index, index + 1, content=False))
        return episodes.node(EventRef(record.event.episode, record.event.id)) if record else None

    for facts in recorded:
        if (seen := step_at(facts["seen"])) and (began := step_at(facts["began"])):
            reason = f"The run {meaning_of(facts['kind'])}."
            yield Concern(cast(ConcernKind, facts["kind"]), began, seen, reason, ())


def _reviewed(episode: EpisodeGraph, concerns: Iterable[Concern]) -> list[StandingConcern]:
    if not (concerns := list(concerns)):
        return []
    records = {record.event.id: record for record in episode.records}
    reviews: dict[tuple[str, str], Node | None] = {}
    for review in sorted(episode.of_type("review"), key=lambda review: review.index):
        if not (decided := decision_in(review.event)):
            continue
        for id in ids_in(episode.name, review.event, review.event.parents):
            if step := episode.node(id):
                named = records.get(id, step.record)
                is_same = named.content is not None and named.data == step.data
                has_changed = step.index > review.index and step.id != id and not is_same
                has_lapsed = decided.decision == "dismissed" and has_changed
                reviews[decided.kind, step.id] = None if has_lapsed else review
    return [StandingConcern(concern, reviews.get(_key(concern))) for concern in concerns]


def _has_erased_content(episode: EpisodeGraph) -> bool:
    return any(
        node.record.content is None
        for node in episode.nodes.values()
        if node.event.type != "review"
    )


def _rests_on_erased_content(episodes: Episodes, name: str) -> bool:
    seen, nearest = {name}, {name}
    for _ in range(DEFAULT_DEPTH + 1):
        graphs = [episodes.get(episode) for episode in nearest]
        if any(map(_has_erased_content, graphs)):
            return True
        nodes = (node for graph in graphs for node in graph.nodes.values())
        nearest = {link.to.episode for node in nodes for link in node.links} - seen
        seen |= nearest
    return False
