"""An evaluation: how it follows from the records, how it is read back, and how it is checked."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any, Literal, Self

from deedlog.answers.evaluation import Assessment, Evaluation
from deedlog.errors import NotFound
from deedlog.events import Head
from deedlog.format.acts import Thresholds, facts_of
from deedlog.format.records import Record
from deedlog.log import Log, Selection, Tag, about
from deedlog_models.concerns.standing import CONTENT_UNCHECKED, kinds_that_count, last_checked
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.episodes.grounds import decided
from deedlog_models.episodes.model import EpisodeGraph
from deedlog_models.episodes.reviews import failed_reviews
from deedlog_models.evaluation import metrics
from deedlog_models.evaluation.checked import CheckedRun, check_run, has_concern
from deedlog_models.evaluation.history import Success, like_successes, shortest_success
from deedlog_models.evaluation.thresholds import ThresholdHistory

METHOD = 4
_Basis = Literal["declared", "history", "plan"]

# Facts hold no free text, so a record keeps the codes, and these put them into words.
_WORDS = {
    "not_ended": "the episode has not ended",
    "not_recorded": "no evaluation is recorded",
    "outcome_not_ok": "the outcome is {outcome}, not ok",
    "passed_early": "it ended in error after the review that passed it",
    "pei_unknown": "PEI is unknown: there is no declared optimum, history or plan",
    "pei_too_low": "PEI {pei:.4g} is below {thresholds[pei]:g}",
    "ti_too_low": "TI {ti:.4g} is below {thresholds[ti]:g}",
    "failed_review": "a failed review is left standing",
    "concern": "it has a concern that no reviewer has dismissed: {kinds}",
    CONTENT_UNCHECKED: "content was erased before it could be checked for concerns",
    "optimum_contradicted": "history contradicts the declared optimum of {optimal}: "
    "an earlier success took {fewest}",
    "task_inferred": "the optimum is from runs with a like goal, whose task is inferred",
    "content_erased": "some content had been erased, and counts as not recorded",
}


@dataclass(frozen=True)
class RecordedEvaluation:
    """An `evaluation` record from the log, with its parsed facts."""

    record: Record
    facts: Assessment

    @classmethod
    def latest(cls, log: Log, episode: str) -> Self | None:
        """The episode's most recent evaluation, which is the one in force, or None."""
        newest_first = Selection(episode=about(episode), reverse=True, content=False, limit=32)
        for record in log.scan(newest_first):
            if record.event.type == "evaluation":
                return cls(record, facts_of(record.event, Assessment))
        return None


def last_bearing(log: Log, episode: EpisodeGraph) -> int:
    """The index of the last record, in any episode, that can change this one's evaluation."""
    found = [episode.head]
    for record in log.scan(Selection(tag=Tag.names(episode.name), content=False)):
        event = record.event
        if event.type == "review" or event.recovers:
            later = log.scan(Selection(tag=Tag.corrects(event.episode), content=False))
            found += [
                record.index,
                *(
                    correction.index
                    for correction in later
                    if correction.event.supersedes == event.id
                ),
            ]
    links = (link for node in episode.nodes.values() for link in node.links)
    for place in {link.to for link in links if link.via == "parent" and link.to[0] != episode.name}:
        late = Selection(episode.head, episode=place.episode, id=place.id, content=False)
        found += [record.index for record in log.select(late)]
    return max(found)


def is_due(
    log: Log, episode: EpisodeGraph, recorded: RecordedEvaluation | None, alike: Sequence[str] = ()
) -> bool:
    """Whether the log lacks an evaluation that it should have. See `assess` for `alike`."""
    if recorded is None:
        return episode.is_finished
    facts = recorded.facts
    # Earlier methods lifted failed reviews by other rules. What they got wrong is evaluated again.
    was_failed = "failed_review" in facts["reasons"]
    if facts["method"] < 3 and (
        was_failed != bool(failed_reviews(episode)) or facts["outcome"] != episode.outcome
    ):
        return True
    awaits_history = alike and facts["outcome"] == "ok" and facts["optimal"] is None
    if awaits_history and like_successes(log, episode, alike):
        return True
    return facts["as_of"] < last_bearing(log, episode)


def has_other_concerns(recorded: RecordedEvaluation, checked: CheckedRun) -> bool:
    """Whether the checks now say something else than the evaluation does.

    That calls for a new one although the run has no new record: a link has been inferred since, or
    the evaluation's method did not have these checks.
    """
    return recorded.facts.get("concerns", []) != checked.concerns


def assess(
    log: Log,
    episode: EpisodeGraph,
    thresholds: Thresholds | ThresholdHistory,
    alike: Sequence[str] = (),
    checked: CheckedRun | None = None,
    is_doubted: Callable[[str, int], bool] | None = None,
) -> tuple[Assessment, list[Head]]:
    """An episode's evaluation, and what it rests on. Nothing after `as_of` makes a difference.

    `alike` proposes the shortest successes of its inferred task. `checked` is what `check_run`
    gives, if that is known already. `is_doubted` stands in for `has_concern` on earlier runs.
    """
    checked = checked or check_run(log, episode.name, log.size())
    doubts = is_doubted or partial(has_concern, log)
    others = like_successes(log, episode, alike) if alike else []
    as_of = max(last_bearing(log, episode), checked.as_of, *(run.at.head for run in others))
    if isinstance(thresholds, ThresholdHistory):
        thresholds = thresholds.at(as_of)
    shortest = others[0] if others else None
    shortest = shortest or shortest_success(
        log.at(as_of + 1), episode, lambda name: doubts(name, as_of + 1)
    )
    optimal, basis = _optimum(episode, shortest)
    pei = metrics.pei(optimal, len(episode.actions))
    shares = metrics.transparency(episode, list(episode.nodes.values()), optimal is not None)
    reasons = {
        "concern": bool(kinds_that_count(checked.concerns)),
        "not_ended": not episode.has_ended,
        "outcome_not_ok": episode.outcome != "ok",
        "passed_early": metrics.is_passed_early(episode),
        "pei_unknown": pei is None,
        "pei_too_low": pei is not None and pei < thresholds.pei,
        "ti_too_low": shares.ti < thresholds.ti,
        "failed_review": bool(failed_reviews(episode)),
        CONTENT_UNCHECKED: checked.missed_content,
    }
    flags = {
        "optimum_contradicted": shortest and shortest.actions < (optimal or 0),
        "task_inferred": bool(others),
        "content_erased": is_erased(episode),
    }
    recoveries = [
        found for failure in episode.failures if (found := episode.recoveries.get(failure.id))
    ]
    evaluation = Assessment(
        method=METHOD,
        head=episode.head,
        as_of=as_of,
        outcome=episode.outcome,
        pei=pei,
        pei_basis=basis,
        frr=metrics.frr(len(recoveries), len(episode.failures)),
        ti=shares.ti,
        certified=not any(reasons.values()),
        reasons=[code for code, holds in reasons.items() if holds],
        flags=[code for code, holds in flags.items() if holds],
        concerns=checked.concerns,
        actions=len(episode.actions),
        optimal=optimal,
        fewest=shortest.actions if shortest else None,
        failures=len(episode.failures),
        recovered=len(recoveries),
        recovered_by_inference=sum(recovery.inferred for recovery in recoveries),
        transparency={name: float(share) for name, share in shares._asdict().items()},
        thresholds=thresholds.model_dump(),
    )
    own = Head(episode=episode.name, head=episode.head)
    cited = others or filter(None, [shortest])
    return evaluation, list(dict.fromkeys([own, *(success.at for success in cited)]))


def is_erased(episode: EpisodeGraph) -> bool:
    return any(record.content is None for record in episode.records)


def to_json(
    episode: EpisodeGraph, facts: Assessment, index: int | None, now: datetime
) -> Evaluation:
    """Build the evaluation route's answer. Without `index`, no record holds the figures yet."""

    def words(codes: list[str]) -> list[str]:
        given = {**facts, "kinds": ", ".join(kinds_that_count(facts.get("concerns", ())))}
        return [_WORDS[code].format_map(given) if code in _WORDS else code for code in codes]

    parties = metrics.by_party(episode, facts["optimal"] is not None)
    return {
        "episode": episode.name,
        "state": episode.state(now, facts["thresholds"]["stale_after"]),
        "index": index,
        **facts,
        **decided(episode),
        "reasons": words(facts["reasons"]),
        "flags": words(facts["flags"]),
        "agents": parties["agent"],
        "roles": parties["role"],
        "teams": parties["team"],
    }


def awaited(log: Log, name: str) -> bool:
    """Whether the evaluator has yet to record the evaluation that should hold."""
    episodes = Episodes(log, content=False)
    return is_due(episodes.log, episodes.get(name), RecordedEvaluation.latest(episodes.log, name))


def latest(log: Log, name: str, now: datetime) -> Evaluation:
    """The episode's latest recorded evaluation as an answer, even if events have come since.

    If none is recorded, the answer is provisional and is never certified.
    """
    if recorded := RecordedEvaluation.latest(log, name):
        episode = Episodes(log.at(recorded.facts["as_of"] + 1)).get(name)
        return to_json(episode, recorded.facts, recorded.record.index, now)
    episodes = Episodes(log)
    facts = assess(episodes.log, episodes.get(name), ThresholdHistory(episodes.log).latest)[0]
    facts["certified"], facts["reasons"] = False, facts["reasons"] or ["not_recorded"]
    return to_json(episodes.get(name), facts, None, now)


def check(log: Log, name: str) -> dict[str, Any]:
    """Recompute the evaluation that holds, from the records that it was made from."""
    recorded = RecordedEvaluation.latest(log, name)
    if recorded is None:
        raise NotFound(f"no evaluation of {name!r} is recorded; one is made when it ends")
    size, then = recorded.facts["as_of"] + 1, log.at(recorded.record.index)
    checked = check_run(log, name, size, last_checked(then, name))
    ran_checks, whole_log, log = "concerns" in recorded.facts, log, log.at(size)

    def is_doubted(other: str, size: int) -> bool:
        return ran_checks and has_concern(whole_log, other, size)

    episode = Episodes(log).get(name)
    for record in episode.records:
        record.verify_content()
    cited = [
        citation.episode
        for citation in recorded.record.event.evidence
        if isinstance(citation, Head)
    ]
    alike = cited if "task_inferred" in recorded.facts["flags"] else []
    recomputed, stated = (
        dict(assess(log, episode, ThresholdHistory(log), alike, checked, is_doubted)[0]),
        dict(recorded.facts),
    )
    erased = [record.index for record in episode.records if record.content is None]
    differences = {
        field: {"recorded": stated[field], "recomputed": recomputed[field]}
        for field in stated
        if stated[field] != recomputed[field] and not (erased and field in _NEED_CONTENT)
    }
    if differences.keys() == {"method"} and recorded.facts["method"] < METHOD:
        differences = {}
    result = "differs" if differences else "erased" if erased else "matches"
    return {"result": result, "differences": differences, "erased": erased}


_NEED_CONTENT = frozenset(
    {"ti", "transparency", "frr", "recovered", "recovered_by_inference"}
    | {"certified", "reasons", "flags", "concerns"}
)


def _optimum(episode: EpisodeGraph, shortest: Success | None) -> tuple[int | None, _Basis | None]:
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
