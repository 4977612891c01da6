"""An evaluation: how it follows from the records, how it is read back, and how it is checked."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal, Self

from deedlog.errors import NotFound
from deedlog.events import Head, Value
from deedlog.format import times
from deedlog.format.charter import Thresholds, facts_of
from deedlog.format.records import Record
from deedlog.log import Log, Selection, Tag, about
from prov_models.episodes.assembly import Episodes
from prov_models.episodes.model import EpisodeGraph, Outcome
from prov_models.evaluation import metrics
from prov_models.evaluation.history import Success, shortest_success
from prov_models.evaluation.thresholds import ThresholdHistory

METHOD = 1
Basis = Literal["declared", "history", "plan"]

# Facts hold no free text, so a record keeps the codes, and these put them into words.
_WORDS = {
    "not_ended": "the episode has not ended",
    "not_recorded": "no evaluation is recorded",
    "outcome_not_ok": "the outcome is {e.outcome}, not ok",
    "passed_early": "it ended in error after the review that passed it",
    "pei_unknown": "PEI is unknown: there is no declared optimum, history or plan",
    "pei_too_low": "PEI {e.pei:.4g} is below {e.thresholds.pei:g}",
    "ti_too_low": "TI {e.ti:.4g} is below {e.thresholds.ti:g}",
    "failed_review": "a failed review is left standing",
    "optimum_contradicted": "history contradicts the declared optimum of {e.optimal}: "
    "an earlier success took {e.fewest}",
    "content_erased": "some content had been erased, and counts as not recorded",
}


class Evaluation(Value):
    """The facts of an `evaluation` record."""

    method: int
    head: int
    as_of: int  # the last record that bears on it: the head, or a later one of another episode
    outcome: Outcome
    pei: float | None
    pei_basis: Basis | None
    frr: float | None
    ti: float
    certified: bool
    reasons: tuple[str, ...]  # why it is not certified
    flags: tuple[str, ...]
    actions: int
    optimal: int | None
    fewest: int | None  # actions in the task's shortest earlier success
    failures: int
    recovered: int
    recovered_by_inference: int
    transparency: dict[str, float]
    thresholds: Thresholds


@dataclass(frozen=True)
class Recorded:
    record: Record
    facts: Evaluation

    @classmethod
    def latest(cls, log: Log, episode: str) -> Self | None:
        """The evaluation that holds."""
        newest_first = Selection(episode=about(episode), reverse=True, content=False, limit=32)
        for record in log.scan(newest_first):
            if record.event.type == "evaluation":
                return cls(record, facts_of(record.event, Evaluation))
        return None


def last_bearing(log: Log, episode: EpisodeGraph) -> int:
    """The index of the last record, in any episode, that can change this one's evaluation."""
    found = [episode.head]
    for record in log.scan(Selection(tag=Tag.names(episode.name), content=False)):
        event = record.event
        if event.type == "review" or event.recovers:
            later = log.scan(Selection(tag=Tag.corrects(event.episode), content=False))
            found += [record.index, *(r.index for r in later if r.event.supersedes == event.id)]
    links = (link for node in episode.nodes.values() for link in node.links)
    for at in {link.to for link in links if link.via == "parent" and link.to[0] != episode.name}:
        late = Selection(episode.head, episode=at.episode, id=at.id, content=False)
        found += [record.index for record in log.select(late)]
    return max(found)


def is_due(log: Log, episode: EpisodeGraph, recorded: Recorded | None) -> bool:
    """Whether the log lacks an evaluation that it should have."""
    if recorded is None:
        return bool(episode.end or episode.verdict)
    return recorded.facts.as_of < last_bearing(log, episode)


def assess(
    log: Log, episode: EpisodeGraph, thresholds: Thresholds | ThresholdHistory
) -> tuple[Evaluation, list[Head]]:
    """An episode's evaluation, and what it rests on. Nothing after `as_of` makes a difference."""
    as_of = last_bearing(log, episode)
    if isinstance(thresholds, ThresholdHistory):
        thresholds = thresholds.at(as_of)
    shortest = shortest_success(log.at(as_of + 1), episode)
    optimal, basis = _optimum(episode, shortest)
    pei = metrics.pei(optimal, len(episode.actions))
    shares = metrics.transparency(episode, list(episode.nodes.values()), optimal is not None)
    reasons = {
        "not_ended": episode.end is None,
        "outcome_not_ok": episode.outcome != "ok",
        "passed_early": metrics.is_passed_early(episode),
        "pei_unknown": pei is None,
        "pei_too_low": pei is not None and pei < thresholds.pei,
        "ti_too_low": shares.ti < thresholds.ti,
        "failed_review": bool(metrics.failed_reviews(episode)),
    }
    flags = {
        "optimum_contradicted": shortest and shortest.actions < (optimal or 0),
        "content_erased": is_erased(episode),
    }
    recoveries = [found for it in episode.failures if (found := episode.recoveries.get(it.id))]
    evaluation = Evaluation(
        method=METHOD,
        head=episode.head,
        as_of=as_of,
        outcome=episode.outcome,
        pei=pei,
        pei_basis=basis,
        frr=metrics.frr(len(recoveries), len(episode.failures)),
        ti=shares.ti,
        certified=not any(reasons.values()),
        reasons=tuple(code for code, holds in reasons.items() if holds),
        flags=tuple(code for code, holds in flags.items() if holds),
        actions=len(episode.actions),
        optimal=optimal,
        fewest=shortest.actions if shortest else None,
        failures=len(episode.failures),
        recovered=len(recoveries),
        recovered_by_inference=sum(each.inferred for each in recoveries),
        transparency={name: float(share) for name, share in shares._asdict().items()},
        thresholds=thresholds,
    )
    own = Head(episode=episode.name, head=episode.head)
    return evaluation, [own, shortest.at] if shortest else [own]


def is_erased(episode: EpisodeGraph) -> bool:
    return any(record.content is None for record in episode.records)


def to_json(episode: EpisodeGraph, evaluation: Evaluation, index: int | None) -> dict[str, Any]:
    """The route's answer. Without `index` the figures are provisional: no record holds them."""
    silence = datetime.now(UTC) - times.parse(episode.records[-1].header.recorded_at)
    stale = silence.total_seconds() > evaluation.thresholds.stale_after

    def words(codes: tuple[str, ...]) -> list[str]:
        return [_WORDS[code].format(e=evaluation) if code in _WORDS else code for code in codes]

    return {
        "episode": episode.name,
        "state": "ended" if episode.end else "stale" if stale else "open",
        "index": index,
        **evaluation.model_dump(mode="json"),
        "reasons": words(evaluation.reasons),
        "flags": words(evaluation.flags),
        **metrics.by_party(episode, evaluation.optimal is not None),
    }


def current(log: Log, name: str) -> dict[str, Any] | None:
    """The route's answer from the log, or None while the evaluator has yet to record it."""
    episodes = Episodes(log)
    log, episode = episodes.log, episodes.get(name)
    recorded = Recorded.latest(log, name)
    return None if is_due(log, episode, recorded) else _answer(log, episode, recorded)


def latest(log: Log, name: str) -> dict[str, Any]:
    """The route's answer, even if events have come since the evaluation that it gives."""
    recorded = Recorded.latest(log, name)
    episodes = Episodes(log.at(recorded.facts.as_of + 1) if recorded else log)
    return _answer(episodes.log, episodes.get(name), recorded)


def _answer(log: Log, episode: EpisodeGraph, recorded: Recorded | None) -> dict[str, Any]:
    if recorded:
        return to_json(episode, recorded.facts, recorded.record.index)
    provisional = assess(log, episode, ThresholdHistory(log).latest)[0]
    reasons = provisional.reasons or ("not_recorded",)  # only a record certifies
    unrecorded = provisional.model_copy(update={"certified": False, "reasons": reasons})
    return to_json(episode, unrecorded, None)


def check(log: Log, name: str) -> dict[str, Any]:
    """Recompute the evaluation that holds, from the records that it was made from."""
    recorded = Recorded.latest(log, name)
    if recorded is None:
        raise NotFound(f"no evaluation of {name!r} is recorded; one is made when it ends")
    log = log.at(recorded.facts.as_of + 1)
    episode = Episodes(log).get(name)
    for record in episode.records:
        record.verify_content()
    again = assess(log, episode, ThresholdHistory(log))[0].model_dump(mode="json")
    stated = recorded.facts.model_dump(mode="json")
    erased = [record.index for record in episode.records if record.content is None]
    differences = {
        field: {"recorded": stated[field], "recomputed": again[field]}
        for field in stated
        if stated[field] != again[field] and not (erased and field in _NEED_CONTENT)
    }
    result = "differs" if differences else "erased" if erased else "matches"
    return {"result": result, "differences": differences, "erased": erased}


_NEED_CONTENT = frozenset(
    {"ti", "transparency", "frr", "recovered", "recovered_by_inference"}
    | {"certified", "reasons", "flags"}
)


def _optimum(episode: EpisodeGraph, shortest: Success | None) -> tuple[int | None, Basis | None]:
    start = episode.start.event if episode.start else None
    if start and start.optimal_steps is not None:
        return start.optimal_steps, "declared"
    if start and start.steps is not None:
        return len(start.steps), "declared"
    if shortest:
        return shortest.actions, "history"
    for plan in episode.of_type("plan"):
        if plan.event.steps is not None:
            return len(plan.event.steps), "plan"
    return None, None
