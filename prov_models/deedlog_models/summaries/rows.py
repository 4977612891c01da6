"""Builds an episode's summary row, which follows from the log alone and so can be rebuilt."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from deedlog.answers.episodes import Listed
from deedlog.answers.trends import Waiting
from deedlog.log import about
from deedlog_models.attribution.fault.harms import Harm
from deedlog_models.concerns.standing import kinds_that_count, recorded_concerns
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.episodes.model import is_person, total
from deedlog_models.evaluation.evaluations import RecordedEvaluation
from deedlog_models.packets.facts import HeldPacket
from deedlog_models.summaries import evidence, heading, prices
from deedlog_models.summaries.concerns import ConcernGroupMember, concern_groups
from deedlog_models.summaries.conduct import Blame, blame, count_conduct, may_have_failed
from deedlog_models.summaries.counts import Counts
from deedlog_models.summaries.waiting import waiting

LABELS = ("model", "version", "prompt", "environment")


class Columns(NamedTuple):
    """The columns by which episodes are filtered, grouped and summed."""

    first: int
    recorded: str  # when it began, by each clock
    event: str
    records: int
    task: str | None
    outcome: str
    finished: bool
    evaluated: bool
    certified: bool | None
    pei: float | None
    failure: str | None
    fault: str | None  # of a failure: recorded, inferred or unclear
    tokens: float | None
    cost_usd: float | None
    estimated: bool
    unpriced: bool
    seconds: float | None
    model: str | None
    version: str | None
    prompt: str | None
    environment: str | None


class ReviewMade(NamedTuple):
    """A review in an episode: its index and name, if a person made it, and if it is open."""

    record: int
    name: str
    by_person: bool
    is_open: bool


@dataclass(frozen=True)
class EpisodeRow:
    """All that the summaries keep about one episode."""

    listed: Listed  # its `state` is `open` or `ended`, since a row does not age
    columns: Columns
    counts: Counts
    reviews: list[ReviewMade]
    waiting: list[Waiting]
    concerns: list[ConcernGroupMember]


class _Conduct(NamedTuple):
    """What the parties did and spent. No evaluation or packet bears on it."""

    counts: Counts
    costs: Mapping[str, float | None]
    own_harms: list[Harm]


def _conduct_of(episodes: Episodes, name: str) -> _Conduct:
    def count() -> _Conduct:
        episode, counts = episodes.get(name), Counts()
        costs = prices.estimates(episode)
        return _Conduct(counts, costs, count_conduct(counts, episodes, episode, costs))

    return episodes.part(("conduct", name), count)


def needs_blame(episodes: Episodes, name: str) -> bool:
    """Whether this episode's row rests on a search for its fault, which may be slow."""
    return may_have_failed(episodes.get(name), _conduct_of(episodes, name).own_harms)


def blame_of(episodes: Episodes, name: str) -> Blame | None:
    """How the episode failed, or None if it does not count as a failure."""
    if not needs_blame(episodes, name):
        return None
    return blame(episodes, name, _conduct_of(episodes, name).own_harms)


def row_of(episodes: Episodes, name: str, blamed: Blame | None) -> EpisodeRow:
    """The episode's row, given what `blame_of` says of it."""
    log, episode, conduct = episodes.log, episodes.get(name), _conduct_of(episodes, name)
    counts, costs = conduct.counts.copy(), conduct.costs
    group, fault = (blamed.group, blamed.fault) if blamed else (None, None)
    if blamed:
        blamed.add_to(counts)
    concluded = log.episode(about(name), content=False)
    evaluation = RecordedEvaluation.latest(log, name) if concluded else None
    packet = HeldPacket.holding(log, name) if evaluation else None
    packet = packet if packet and packet.facts["head"] == episode.head else None
    summary, labels = heading.summary(log, episode, evaluation, math.inf), heading.labels(episode)

    evidence.count_volume(counts, episode, concluded)
    evidence.count_resources(counts, episode, packet, costs)
    evidence.count_readiness(counts, episodes, episode)
    if packet:
        evidence.count_gate(counts, packet)
    parties = {"agent": summary["agents"], "role": summary["roles"], "team": summary["teams"]}
    for level, names in parties.items():
        for party_name in names:
            counts.add("with", level, party_name, episodes=1)

    usage, guessed = episode.usage, total(costs.values())
    cost = total([usage.get("cost_usd"), guessed])
    columns = Columns(
        first=summary["first"],
        recorded=summary["first_recorded_at"],
        event=summary["began"],
        records=len(episode.records),
        task=summary["task"],
        outcome=episode.outcome,
        finished=episode.is_finished,
        evaluated=evaluation is not None,
        certified=summary["certified"],
        pei=evaluation.facts["pei"] if evaluation else None,
        failure=group,
        fault=fault["basis"] if fault else group,
        tokens=total([usage.get("input_tokens"), usage.get("output_tokens")]),
        cost_usd=cost,
        estimated=guessed is not None,
        unpriced=None in costs.values(),
        seconds=summary["seconds"],
        **{label: heading.one_label(labels.get(label, []), label == "model") for label in LABELS},
    )
    # They are the evaluator's, so a row agrees with the certification and never runs a check.
    recorded = evaluation.facts.get("concerns", ()) if evaluation else ()
    concerns = recorded_concerns(episodes, name, recorded)
    listed: Listed = {
        **summary,
        "concerns": kinds_that_count(concern.facts() for concern in concerns),
        "labels": labels,
        "fault": fault,
        "failure": group,
        "cost_usd": cost,
        "cost_basis": prices.cost_basis(cost, columns.estimated),
    }
    unanswered = {node.id for node in episode.open_requests}
    reviews = [
        ReviewMade(
            review.index, review.event.name or "review", is_person(review), review.id in unanswered
        )
        for review in episode.of_type("review")
    ]
    waits = list(waiting(episode, concluded, bool(summary["certified"]), concerns))
    return EpisodeRow(listed, columns, counts, reviews, waits, concern_groups(concerns))
