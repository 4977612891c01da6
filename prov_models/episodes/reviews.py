"""What reviews judged, and which of those that failed still stand."""

from collections import defaultdict
from collections.abc import Iterable

from deedlog.format.records import Record
from prov_models.episodes.model import (
    EpisodeGraph,
    Place,
    Recovery,
    ids_in,
    is_override,
    is_verdict,
)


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
    for record, ids in sorted(judged, key=lambda each: each[0].index):
        for id in dict.fromkeys(ids):
            found[id].append(record)
    return dict(found)


def standing(reviews: Iterable[Record]) -> list[Record]:
    """Of one thing's reviews, the failed ones that no override or repeat of that check lifted."""
    failed: dict[object, list[Record]] = defaultdict(list)
    for review in reviews:
        check = review.event.name or review.event.agent
        if review.event.status == "error":
            failed[check].append(review)
        elif is_override(review.event):
            failed.clear()
        else:
            failed.pop(check, None)
    return [review for same in failed.values() for review in same]


def repair_of(episode: EpisodeGraph, id: str | None, review: Record) -> Recovery | None:
    """What repaired a rejected event: by naming it, or by naming that one review."""
    place = Place(review.event.episode, review.event.id)
    own = episode.repairs.get(place.id) if place.episode == episode.name else None
    repairs = filter(None, (episode.repairs.get(id or ""), own, episode.answered.get(place)))
    return min(repairs, key=lambda each: each.inferred, default=None)


def unanswered(episode: EpisodeGraph, reviews: Iterable[Record]) -> list[Record]:
    """Those of `standing` that nothing has named in an override."""
    left = standing(reviews)
    return [it for it in left if Place(it.event.episode, it.event.id) not in episode.answered]


def failed_reviews(episode: EpisodeGraph) -> dict[str | None, Record]:
    """The failed reviews that nothing recorded has lifted, by what they judge. None is all."""
    end = episode.end.id if episode.end else None
    judged = defaultdict[str | None, list[Record]](list, verdicts(episode).items())
    for node in episode.nodes.values():
        if node.is_verdict:
            absent = [at.id for at in node.missing if at.episode == episode.name]
            for id in absent if node.event.parents else [end]:
                judged[id].append(node.record)
    found: dict[str | None, Record] = {}
    for id, reviews in judged.items():
        for review in standing(sorted(reviews, key=lambda each: each.index)):
            repair = repair_of(episode, id, review)
            if not repair or repair.inferred:
                found.setdefault(None if id == end else id, review)
    return found
