"""Works out how an episode was recorded, when it ran, and what gave it its outcome."""

from typing import cast

from deedlog.answers.episodes import Decided, OutcomeBasis
from deedlog.format import times
from deedlog.log import Log
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.episodes.model import EpisodeGraph


def is_traced(episode: EpisodeGraph) -> bool:
    """Whether the episode was built from spans. Only a service's key can sign `facts`."""
    return bool(episode.start and "source" in (episode.start.event.facts or {}))


def is_told(episode: EpisodeGraph) -> bool:
    """Whether the episode was read from a trace or a transcript, and not sent as events."""
    numbered = (step.id[:1] == "m" and step.id[1:2].isdecimal() for step in episode.steps)
    is_transcript = episode.start and episode.start.id.partition("~")[0] == "start"
    talks = any(step.event.type == "message" for step in episode.steps)
    return is_traced(episode) or bool(is_transcript and talks and all(numbered))


def decided(episode: EpisodeGraph) -> Decided:
    """What gave the episode its outcome (a review, score or rule, for example), and who."""
    if episode.verdict is None:
        return {"outcome_basis": None, "outcome_by": None}
    event = episode.verdict.event
    kind, _, by = (event.name or "").partition(":")
    if event.type == "review":
        kind, by = "review", event.agent or ""
    elif kind not in ("score", "rule"):
        raised = is_traced(episode) and (event.error_type or "status" in event.inferred)
        kind, by = "raised" if raised else "declared" if event.score is None else "score", ""
    return {"outcome_basis": cast(OutcomeBasis, kind), "outcome_by": by or None}


def timing(episode: EpisodeGraph) -> tuple[str, float | None]:
    """When the episode began and how many seconds it took, by its senders' clocks.

    Reviews do not count.

    Where they gave no time, it began when it was first recorded.
    """
    events = [node.event for node in (episode.start, *episode.steps, episode.end) if node]
    if is_traced(episode) and episode.end and events[0].time and events[-1].time:
        # These two are on one clock, and enclose the steps, whose own clocks may be skewed.
        events = [events[0], events[-1]]
    moments = [
        times.parse(time) for event in events for time in (event.started, event.time) if time
    ]
    if not moments:
        return episode.records[0].header.recorded_at, None
    is_timed = episode.has_ended and len(moments) > 1
    first, last = min(moments), max(moments)
    return times.stamp(first), (last - first).total_seconds() if is_timed else None


def ran_in(log: Log, name: str, since: str | None, until: str | None) -> bool:
    """Whether an episode began in a period, by its senders' clocks."""
    began = timing(Episodes(log, content=False).get(name))[0]
    return (since or "") <= began and (until is None or began < until)
