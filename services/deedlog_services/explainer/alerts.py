"""Gives each trigger in a page of records its one explanation."""

import asyncio
import time
from dataclasses import replace

from deedlog.errors import Unavailable
from deedlog.format.records import Record
from deedlog.log import about, is_run
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.evaluation.thresholds import ThresholdHistory
from deedlog_models.explanation.cases import Case, Situation
from deedlog_models.explanation.triggers import Courses, EpisodeWatches
from deedlog_services.explainer.explaining import (
    ExplanationWriter,
    WordedExplanation,
    explanation_id,
)
from deedlog_services.explainer.situations import raised

_RESTART_SECONDS = 15  # how long a missing evaluator is waited for
_LINGER_SECONDS = 1  # how long a finished explanation waits for others to be recorded with


class TriggerExplainer:
    """Finds the triggers in each page of records, and records an explanation for each."""

    def __init__(self, explaining: ExplanationWriter, courses: Courses, has_backlog: bool) -> None:
        self._writer = explaining
        self._watches = EpisodeWatches(explaining.log, courses)
        # Services start together, so with a backlog the evaluator may just be slower to start.
        self._expected_until = time.monotonic() + _RESTART_SECONDS * has_backlog
        self._evaluator_was_up = False

    async def apply(self, records: list[Record]) -> None:
        writer, size = self._writer, records[-1].index + 1
        due = await asyncio.to_thread(self._due, records)
        # A slow model may delay a page by a few of its timeouts; the rest keep the template.
        rewording_left = 2 * writer.chat.timeout if writer.chat else 0
        cases: dict[tuple[str, bool, str | None], Case] = {}
        made: list[tuple[str, WordedExplanation]] = []
        recorded = time.monotonic()
        for id, episode, situation in due:
            key = (episode, situation.has_goal, situation.failure_type)
            if key not in cases:
                cases[key] = await self._case(situation, size)
            began = time.monotonic()
            case = replace(cases[key], situation=situation)
            made.append((id, await writer.explain(case, reword=rewording_left > 0)))
            rewording_left -= time.monotonic() - began
            if time.monotonic() - recorded > _LINGER_SECONDS:
                await writer.record(made)
                made, recorded = [], time.monotonic()
        await writer.record(made)

    def _due(self, records: list[Record]) -> list[tuple[str, str, Situation]]:
        thresholds = ThresholdHistory(self._writer.log)
        episodes, due = Episodes(self._writer.log), []
        for record in records:
            name = record.event.episode
            if not is_run(name):
                continue
            watch, triggers = self._watches.follow(record, thresholds)
            for trigger in triggers:
                id = explanation_id(record.index, trigger.kind)
                if not self._writer.conclusions.holds(about(name), id):
                    due.append((id, name, raised(episodes, name, watch, trigger)))
        return due

    async def _case(self, situation: Situation, size: int) -> Case:
        """Find the situation's precedents. A recorded explanation is permanent, so this waits for
        an evaluator that is behind or restarting.
        """
        bus = self._writer.bus
        while True:
            try:
                case = await self._writer.case(situation, size)
            except Unavailable:
                if not bus.connection.is_connected or await bus.status("evaluator"):
                    raise
            else:
                self._evaluator_was_up |= situation.has_goal
                return case
            if self._evaluator_was_up:
                self._evaluator_was_up = False
                self._expected_until = time.monotonic() + _RESTART_SECONDS
            if time.monotonic() > self._expected_until:
                return Case(situation, "unavailable")
            await asyncio.sleep(0.25)
