"""How often attribution agrees with the reviewers of a ledger.

Each episode is attributed as the log stood just before its first rejected step was rejected, so
that the review cannot give the answer away.
"""

from collections.abc import Iterator
from itertools import islice
from statistics import mean

from deedlog.answers.attribution import ReviewerAgreement
from deedlog.log import Log, Selection, Tag
from deedlog_models.attribution.answer import Inquiry
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.episodes.model import is_verdict
from deedlog_models.episodes.reviews import failed_reviews
from deedlog_models.evaluation.intervals import wilson
from deedlog_models.questions import EpisodeOptions

_BAD = EpisodeOptions.model_validate({"assume_bad": True})
_MISSES = 20


def agreement(log: Log, limit: int) -> ReviewerAgreement:
    """Over the `limit` episodes in which a step was last rejected."""
    episodes = Episodes(log, content=False)
    names = list(islice(_reviewed(log), limit + 1))
    rows, stated, missed = [], [], []
    for name in names[:limit]:
        episode = episodes.get(name) if log.first(Selection(episode=name, content=False)) else None
        if episode is None or episode.end is None:
            continue
        rejected = {id: review for id, review in failed_reviews(episode).items() if id}
        steps = [it for id in rejected if (it := episode.node(id)) and it.is_step]
        # A review within the run is part of what attribution reads, and no second opinion.
        if not steps or (first := min(it.index for it in rejected.values())) < episode.end.index:
            continue
        suspects = Inquiry(Episodes(log, size=first), name, _BAD).suspects
        hits = [each.step.place in {it.place for it in steps} for each in suspects[:3]]
        agents = {each.step.event.agent for each in suspects[:1]}
        rows.append((any(hits[:1]), any(hits), any(it.event.agent in agents for it in steps)))
        stated += [1 if each.confidence is None else each.confidence for each in suspects[:1]]
        missed += [name] * (not any(hits))
    step, in_three, agent = (wilson(sum(row[at] for row in rows), len(rows)) for at in range(3))
    return {
        "episodes": len(rows),
        "step": step,
        "step_in_three": in_three,
        "agent": agent,
        "confidence": round(mean(stated), 3) if stated else None,
        "missed": missed[:_MISSES],
        "complete": len(names) <= limit,
    }


def _reviewed(log: Log) -> Iterator[str]:
    seen = set()
    for record in log.scan(Selection(tag=Tag.type("review"), reverse=True, content=False)):
        event = record.event
        for ref in (event.parents or ()) if is_verdict(event) and event.status == "error" else ():
            if (name := ref.episode or event.episode) not in seen:
                seen.add(name)
                yield name
