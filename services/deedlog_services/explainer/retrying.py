"""Makes again, once memory is back, each explanation that was made while it was unavailable."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

from deedlog.errors import Unavailable
from deedlog.format.records import Record
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.evaluation.thresholds import ThresholdHistory
from deedlog_models.explanation import explanations
from deedlog_models.explanation.cases import Situation
from deedlog_models.explanation.triggers import EpisodeWatches
from deedlog_models.questions import AboutSituation
from deedlog_services.explainer.explaining import ExplanationWriter
from deedlog_services.explainer.situations import SituationReader, raised
from deedlog_services.explainer.tables import ExplainerTables
from deedlog_services.runtime.following.bookmark import NOT_A_RECORDS_FAULT

_SECONDS = 2
_AT_ONCE = 100
logger = logging.getLogger(__name__)


class ExplanationRetrier:
    def __init__(
        self, explaining: ExplanationWriter, situations: SituationReader, kept: ExplainerTables
    ) -> None:
        self._explaining = explaining
        self._situations = situations
        self._kept = kept

    async def keep_making(self) -> None:
        while True:
            with suppress(Unavailable):
                for index in await asyncio.to_thread(self._kept.blind, _AT_ONCE):
                    try:
                        await self._make(
                            await asyncio.to_thread(self._explaining.log.record, index)
                        )
                    except NOT_A_RECORDS_FAULT:
                        raise
                    except Exception:
                        logger.exception("the explanation of record %d is not made again", index)
                    await asyncio.to_thread(self._kept.settle, [index])
            await asyncio.sleep(_SECONDS)

    async def _make(self, old: Record) -> None:
        explaining = self._explaining
        status = await explaining.bus.status("evaluator")
        if not status or status["memory"] != "ready":
            raise Unavailable("memory is not back")
        # An erased one stays erased.
        if old.content is None or not (situation := await asyncio.to_thread(self._read, old)):
            return
        if (case := await explaining.case(situation, None)).memory == "unavailable":
            raise Unavailable("memory is not back")
        made = replace(await explaining.explain(case), supersedes=old.event.id)
        await explaining.record([(f"{old.event.id}-again", made)])

    def _read(self, old: Record) -> Situation | None:
        said, log = explanations.read(old, datetime.now(UTC)), self._explaining.log
        name, head = said["episode"] or "", said["head"] or 0
        if said["trigger"] == "asked":
            found = self._situations.asked(
                AboutSituation(episode=name, context=None, failure_type=None)
            )
            is_same = found.failure_type == said["failure_type"]
            return (
                found
                if is_same
                else replace(found, wanted_failure=said["failure_type"], mended_by=None)
            )
        watches = EpisodeWatches(log, self._kept.courses)
        watch, triggers = watches.follow(log.record(head), ThresholdHistory(log))
        same = (each for each in triggers if each.kind == said["trigger"])
        return next((raised(Episodes(log), name, watch, each) for each in same), None)
