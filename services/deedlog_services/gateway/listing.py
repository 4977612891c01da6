"""Episodes as JSON: all that a filter chooses, or one in full."""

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
    """There is at least one, though it may be empty."""
    asked = ListQuestion.model_validate(dict(wanted) | {"limit": size})
    while True:
        page = await bus.ask(queries.EPISODES, asked)
        yield page["episodes"]
        if page["next"] is None:
            return
        asked.after = page["next"]


def summary(log: Log, episode: EpisodeGraph) -> Summary:
    stale_after = ThresholdHistory(log).latest.stale_after
    return heading.summary(log, episode, RecordedEvaluation.latest(log, episode.name), stale_after)


def detail(episodes: Episodes, name: str) -> Detail:
    episode, log = episodes.get(name), episodes.log
    steps = [it.event for it in episode.steps]
    named = {each.agent for each in steps if "agent" not in each.inferred}
    concluded = [
        (kind_of(it.event) in (LINK, OPINION), _event(it)) for it in log.episode(about(name))
    ]
    return {
        **summary(log, episode),
        "events": [_event(record) for record in episode.records],
        "conclusions": [each for is_inference, each in concluded if not is_inference],
        "inferences": [each for is_inference, each in concluded if is_inference],
        "findings": [
            {"kind": each.kind, "event": each.event, "other": each.other._asdict()}
            for each in episode.findings
        ],
        "unread": unread_of(episode),
        "inferred_agents": heading.distinct([it.agent for it in steps if it.agent not in named]),
        "labels": heading.labels(episode),
    }


def _event(record: Record) -> dict[str, Any]:
    erased = {"erased": True} if record.content is None else {}
    return record.event_json() | {"index": record.index} | erased
