"""What reviews judged, and which of those that failed still stand."""

from collections import defaultdict
from collections.abc import Iterable

from deedlog.format.records import Record
from deedlog_models.episodes.model import (
    EpisodeGraph,
    EventRef,
    Node,
    Recovery,
    ids_in,
    is_override,
    is_request,
    is_verdict,
)

FAULT = "fault"  # the name of a review that says where the fault lies
_RULINGS = ("approval", "confirmation", "override")  # these are one check, so the last holds


def verdicts(episode: EpisodeGraph) -> dict[str, list[Record]]:
    """For each event, the reviews that passed or failed it, from any episode, in log order."""
    judged = [
        (node.record, [link.to.id for link in node.links if link.to.episode == episode.name])
        for node in episode.nodes.values()
        if node.is_verdict
    ]
    for record in episode.mentions:
        if is_verdict(record.event):
            named = map(episode.node, ids_in(episode.name, record.event, record.event.parents))
            judged.append((record, [node.id for node in named if node]))
    found = defaultdict(list)
    for record, ids in sorted(judged, key=lambda review_and_ids: review_and_ids[0].index):
        for id in dict.fromkeys(_judged(episode, ids)):
            found[id].append(record)
    return dict(found)


def _judged(episode: EpisodeGraph, named: list[str]) -> list[str]:
    """The ids that a verdict judges.

    Requests are answered, not judged, so a verdict that names only requests judges the episode's
    end.
    """
    work = [id for id in named if not is_request(episode.nodes[id].event)]
    return [episode.end.id] if named and not work and episode.end else work


def standing(reviews: Iterable[Record]) -> list[Record]:
    """Among the reviews of one event, the failed ones that still stand.

    A later override lifts them all, and a later pass of the same check lifts that check's.
    """
    failed: dict[object, list[Record]] = defaultdict(list)
    for review in reviews:
        name = review.event.name
        check = _RULINGS if name in _RULINGS else name or review.event.agent
        if review.event.status == "error":
            failed[check].append(review)
        elif is_override(review.event):
            failed.clear()
        else:
            failed.pop(check, None)
    return [review for same in failed.values() for review in same]


def lifted_in(episode: EpisodeGraph) -> set[int]:
    """The indexes of the failed reviews of steps that no longer stand."""
    judged = [reviews for id, reviews in verdicts(episode).items() if episode.nodes[id].is_step]
    failed = {
        review.index for reviews in judged for review in reviews if review.event.status == "error"
    }
    return failed - {review.index for reviews in judged for review in standing(reviews)}


def overturns(name: str | None, status: str | None, outcome: str) -> bool:
    """Whether a verdict grants an appeal against this outcome."""
    return name == "override" or (status == "error") != (outcome == "error")


def lifting(review: Record) -> str:
    """The name under which a passed review lifts this failed one, and no other check's."""
    name = review.event.name or review.event.agent or ""
    return "approval" if name in _RULINGS else name


def repair_of(episode: EpisodeGraph, id: str | None, review: Record) -> Recovery | None:
    """What repaired a rejected event: by naming it, or by naming that one review."""
    place = EventRef(review.event.episode, review.event.id)
    own = episode.repairs.get(place.id) if place.episode == episode.name else None
    repairs = filter(None, (episode.repairs.get(id or ""), own, episode.answered.get(place)))
    return min(repairs, key=lambda repair: repair.inferred, default=None)


def unanswered(episode: EpisodeGraph, reviews: Iterable[Record]) -> list[Record]:
    """The failed reviews that still stand, and that no override or recovery has named."""
    left = standing(reviews)
    return [
        review
        for review in left
        if EventRef(review.event.episode, review.event.id) not in episode.answered
    ]


def _only_answers(episode: EpisodeGraph, review: Node) -> bool:
    named = [link.to for link in review.links if link.via == "parent"]
    own = [place.id for place in named if place.episode == episode.name]
    return not review.missing and own == [place.id for place in named] and not _judged(episode, own)


def failed_reviews(episode: EpisodeGraph) -> dict[str | None, Record]:
    """The failed reviews that no record has lifted, by the id of the event that each judges.

    The key None stands for the whole episode.
    """
    end = episode.end.id if episode.end else None
    judged = defaultdict[str | None, list[Record]](list, verdicts(episode).items())
    for node in episode.nodes.values():
        if node.is_verdict:
            absent = [place.id for place in node.missing if place.episode == episode.name]
            is_of_all = not node.event.parents or (not end and _only_answers(episode, node))
            for id in [end] if is_of_all else absent:
                judged[id].append(node.record)
    found: dict[str | None, Record] = {}
    for id, reviews in judged.items():
        for review in standing(sorted(reviews, key=lambda review: review.index)):
            repair = repair_of(episode, id, review)
            if not repair or repair.inferred:
                found.setdefault(None if id == end else id, review)
    return found
