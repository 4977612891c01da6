"""The summary and the labels of an episode, as shown in lists and at the top of its page."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime

from deedlog.answers.episodes import Summary
from deedlog.events import RESERVED_PREFIX
from deedlog.log import Log
from deedlog_models.concerns.standing import kinds_that_count
from deedlog_models.episodes.gists import task_of
from deedlog_models.episodes.grounds import decided, timing
from deedlog_models.episodes.model import EpisodeGraph, Node, basis
from deedlog_models.evaluation.evaluations import RecordedEvaluation, is_due
from deedlog_models.summaries.prices import model_of

_SNAPSHOT = re.compile(r"[-@](?:\d{4}-\d\d-\d\d|\d{8}|\d{3,4})$")


def summary(
    log: Log, episode: EpisodeGraph, evaluation: RecordedEvaluation | None, stale_after: float
) -> Summary:
    is_certified = bool(evaluation and evaluation.facts["certified"])
    parties = [node.party for node in episode.nodes.values() if not _is_withdrawal(node)]
    task = task_of(episode.start.record if episode.start else None)
    began, seconds = timing(episode)
    return {
        "episode": episode.name,
        "outcome": episode.outcome,
        **decided(episode),
        "state": episode.state(datetime.now(UTC), stale_after),
        "certified": None if is_due(log, episode, evaluation) else is_certified,
        "concerns": kinds_that_count(evaluation.facts.get("concerns", ()) if evaluation else ()),
        "task": task,
        "task_basis": basis(not episode.task) if task else None,
        "agents": distinct(party.agent for party in parties),
        "roles": distinct(party.role for party in parties),
        "teams": distinct(party.team for party in parties),
        "steps": len(episode.steps),
        "failures": len(episode.failures),
        "usage": episode.usage,
        "first": episode.records[0].index,
        "head": episode.head,
        "first_recorded_at": episode.records[0].header.recorded_at,
        "last_recorded_at": episode.records[-1].header.recorded_at,
        "began": began,
        "seconds": seconds,
    }


def labels(episode: EpisodeGraph) -> dict[str, list[str]]:
    """The labels by which runs are compared: models, versions and any that a trace gave."""
    start = episode.start.event if episode.start else None
    declared = (step.declaration.event.version for step in episode.steps if step.declaration)
    versions = distinct([start.version] if start and start.version else declared)
    traced = (start.facts or {}).get("labels", {}) if start else {}
    found = {"model": distinct(map(model_of, episode.steps))}
    found |= {"version": versions} if versions else {}
    return found | {name: [str(value)] for name, value in traced.items()}


def one_label(names: list[str], is_model: bool) -> str | None:
    """One name for all that a run used, so that each run is in one row of a comparison."""
    if is_model:
        names = [name for name in names if "embed" not in name.lower()] or names
        # A call that failed has the name that was asked for, and the others that of a snapshot.
        dated = {_SNAPSHOT.sub("", name) for name in names if _SNAPSHOT.search(name)}
        names = [name for name in names if name not in dated]
    return " + ".join(sorted(names)[:8]) or None


def distinct(names: Iterable[str | None]) -> list[str]:
    return [name for name in dict.fromkeys(names) if name is not None]


def _is_withdrawal(node: Node) -> bool:
    """A reader's note that takes back a step of its earlier reading. It is no agent's."""
    is_note = (node.event.type, node.event.name) == ("review", "withdrawn")
    return is_note and (node.event.agent or "").startswith(RESERVED_PREFIX)
