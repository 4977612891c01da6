"""Episodes as JSON: the pages of those that match a filter, or one episode in detail."""

from collections.abc import AsyncIterator
from typing import Any

from deedlog.answers.episodes import Detail, Listed, Summary
from deedlog.format.records import Record
from deedlog.log import PAGE_RECORDS, Log, about
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.episodes.conclusions import LINK, OPINION, kind_of
from deedlog_models.episodes.model import EpisodeGraph
from deedlog_models.evaluation.evaluations import RecordedEvaluation
from deedlog_models.evaluation.thresholds import ThresholdHistory
from deedlog_models.questions import ListQuestion, Period
from deedlog_models.summaries import heading
from deedlog_services.formats.unread import unread_of
from deedlog_services.runtime import queries
from deedlog_services.runtime.bus import Bus


async def pages(bus: Bus, wanted: Period, size: int = PAGE_RECORDS) -> AsyncIterator[list[Listed]]:
    """Yield the matching episodes page by page. There is always a page, though it may be empty."""
    question = ListQuestion.model_validate(dict(wanted) | {"limit": size})
    while True:
        page = await bus.ask(queries.EPISODES, question)
        yield page["episodes"]
        if page["next"] is None:
            return
        question.after = page["next"]


def summary(log: Log, episode: EpisodeGraph) -> Summary:
    """Summarise one episode from the log, with its latest recorded evaluation."""
    stale_after = ThresholdHistory(log).latest.stale_after
    return heading.summary(log, episode, RecordedEvaluation.latest(log, episode.name), stale_after)


def detail(episodes: Episodes, name: str) -> Detail:
    """One episode's summary, with its events and Deedlog's conclusions and inferences about it."""
    episode, log = episodes.get(name), episodes.log
    steps = [step.event for step in episode.steps]
    recorded_agents = {event.agent for event in steps if "agent" not in event.inferred}
    concluded = [
        (kind_of(record.event) in (LINK, OPINION), _event(record))
        for record in log.episode(about(name))
    ]
    return {
        **summary(log, episode),
        "events": [_event(record) for record in episode.records],
        "conclusions": [event for is_inference, event in concluded if not is_inference],
        "inferences": [event for is_inference, event in concluded if is_inference],
        "findings": [
            {"kind": finding.kind, "event": finding.event, "other": finding.other._asdict()}
            for finding in episode.findings
        ],
        "unread": unread_of(episode),
        "inferred_agents": heading.distinct(
            [event.agent for event in steps if event.agent not in recorded_agents]
        ),
        "labels": heading.labels(episode),
    }


def _event(record: Record) -> dict[str, Any]:
    erased = {"erased": True} if record.content is None else {}
    return record.event_json() | {"index": record.index} | erased
