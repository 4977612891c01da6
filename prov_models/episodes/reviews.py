"""What reviews judged, and which of those that failed still stand."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from deedlog.format.records import Record
from prov_models.episodes.model import EpisodeGraph, Recovery, ids_in, is_verdict


def verdicts(episode: EpisodeGraph) -> dict[str, list[Record]]:
    """For each event, the reviews that passed or failed it, from any episode, in log order.

    An override of a review is also one of what that review judged.
    """
    judged = [
        (node.record, [link.to.id for link in node.links if link.to.episode == episode.name])
        for node in episode.nodes.values()
        if node.is_verdict
    ]
    for record in episode.mentions:
        if is_verdict(record.event):
            named = map(episode.node, ids_in(episode.name, record.event, record.event.parents))
            judged.append((record, [node.id for node in named if node]))
    own = {each.event.id: ids for each, ids in judged if each.event.episode == episode.name}
    found = defaultdict(list)
    for record, ids in sorted(judged, key=lambda each: each[0].index):
        through = [it for id in ids for it in own.get(id, ())] if _overrides(record) else []
        for id in dict.fromkeys((*ids, *through)):
            found[id].append(record)
    return dict(found)


def standing(reviews: Iterable[Record]) -> list[Record]:
    """Of one thing's reviews, the failed ones that no override or repeat of that check lifted."""
    failed: dict[object, Record] = {}
    for review in reviews:
        check = review.event.name or review.event.agent
        if review.event.status == "error":
            failed.setdefault(check, review)
        elif _overrides(review):
            failed.clear()
        else:
            failed.pop(check, None)
    return list(failed.values())


def repair_of(episode: EpisodeGraph, id: str | None, review: Record) -> Recovery | None:
    """What repaired a rejected event: by naming it, or by naming the review."""
    if repair := episode.repairs.get(id or ""):
        return repair
    return episode.repairs.get(review.event.id) if review.event.episode == episode.name else None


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
            if not (repair and repair.how == "recovers") and not _is_overridden(review, judged):
                found.setdefault(None if id == end else id, review)
    return found


def _is_overridden(review: Record, judged: Mapping[str | None, list[Record]]) -> bool:
    return any(map(_overrides, judged.get(review.event.id, ()))) and not review.event.parents


def _overrides(review: Record) -> bool:
    return review.event.name == "override" and review.event.status == "ok"
