"""How often attribution agrees with the reviewers of a ledger.

Each episode is attributed as the log stood just before its first rejected step was rejected, so
that the review cannot give the answer away.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from statistics import mean

from deedlog.answers.attribution import ConcernReviews, ReviewerAgreement
from deedlog.format.concern_reviews import decision_in
from deedlog.log import Log, Selection, Tag
from deedlog_models.attribution.answer import Inquiry
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.episodes.model import ids_in, is_verdict
from deedlog_models.episodes.reviews import failed_reviews
from deedlog_models.evaluation.intervals import wilson
from deedlog_models.questions import EpisodeOptions

_ASSUME_BAD = EpisodeOptions.model_validate({"assume_bad": True})
_MAX_MISSES_LISTED = 20


def agreement(log: Log, limit: int) -> ReviewerAgreement:
    """Compare attribution with reviewers, over the `limit` episodes with the latest rejections."""
    episodes = Episodes(log, content=False)
    names = list(islice(_reviewed(log), limit + 1))
    rows, confidences, missed = [], [], []
    for name in names[:limit]:
        episode = episodes.get(name) if log.first(Selection(episode=name, content=False)) else None
        if episode is None or episode.end is None:
            continue
        rejected = {id: review for id, review in failed_reviews(episode).items() if id}
        steps = [node for id in rejected if (node := episode.node(id)) and node.is_step]
        # A review within the run is part of what attribution reads, and no second opinion.
        if (
            not steps
            or (first_rejection := min(review.index for review in rejected.values()))
            < episode.end.index
        ):
            continue
        suspects = Inquiry(Episodes(log, size=first_rejection), name, _ASSUME_BAD).suspects
        hits = [suspect.step.place in {node.place for node in steps} for suspect in suspects[:3]]
        agents = {suspect.step.event.agent for suspect in suspects[:1]}
        rows.append((any(hits[:1]), any(hits), any(node.event.agent in agents for node in steps)))
        confidences += [
            1 if suspect.confidence is None else suspect.confidence for suspect in suspects[:1]
        ]
        missed += [name] * (not any(hits))
    step, in_three, agent = (wilson(sum(row[at] for row in rows), len(rows)) for at in range(3))
    concerns, has_all_concerns = _concern_reviews(log, limit)
    return {
        "episodes": len(rows),
        "step": step,
        "step_in_three": in_three,
        "agent": agent,
        "confidence": round(mean(confidences), 3) if confidences else None,
        "missed": missed[:_MAX_MISSES_LISTED],
        "concerns": concerns,
        "complete": len(names) <= limit and has_all_concerns,
    }


def _concern_reviews(log: Log, limit: int) -> tuple[list[ConcernReviews], bool]:
    """By kind, the last decision on each concern of the `limit` episodes with the latest ones, and
    whether those are all the episodes that have any."""
    episodes, names = Episodes(log, content=False), set[str]()
    last: dict[tuple[str, str, str], str] = {}
    is_complete = True
    for record in log.scan(Selection(tag=Tag.type("review"), reverse=True, content=False)):
        name, decided = record.event.episode, decision_in(record.event)
        if decided is None:
            continue
        if name not in names and len(names) == limit:
            is_complete = False
            break
        names.add(name)
        episode = episodes.get(name)
        named = ids_in(name, record.event, record.event.parents)
        for step in filter(None, map(episode.node, named)):
            if record.event.id in episode.nodes:
                last.setdefault((name, step.id, decided.kind), decided.decision)
    counts = Counter((kind, decision) for (*_, kind), decision in last.items())
    rows = []
    for kind in sorted({kind for kind, _ in counts}):
        confirmed, dismissed = counts[kind, "confirmed"], counts[kind, "dismissed"]
        rate = wilson(confirmed, confirmed + dismissed)
        rows.append(
            ConcernReviews(kind=kind, confirmed=confirmed, dismissed=dismissed, confirmed_rate=rate)
        )
    return rows, is_complete


def _reviewed(log: Log) -> Iterator[str]:
    """The episodes of the events that verdicts have rejected, the latest verdict first."""
    seen = set()
    for record in log.scan(Selection(tag=Tag.type("review"), reverse=True, content=False)):
        event = record.event
        for ref in (event.parents or ()) if is_verdict(event) and event.status == "error" else ():
            if (name := ref.episode or event.episode) not in seen:
                seen.add(name)
                yield name
