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

_POLL_SECONDS = 2
_BATCH_SIZE = 100
logger = logging.getLogger(__name__)


class ExplanationRetrier:
    """Replaces the explanations that were made without precedent memory, once it is back."""

    def __init__(
        self, writer: ExplanationWriter, situations: SituationReader, tables: ExplainerTables
    ) -> None:
        self._writer = writer
        self._situations = situations
        self._tables = tables

    async def keep_making(self) -> None:
        """Look for such explanations every few seconds and make them again, until cancelled."""
        while True:
            with suppress(Unavailable):
                for index in await asyncio.to_thread(self._tables.blind, _BATCH_SIZE):
                    try:
                        await self._explain_again(
                            await asyncio.to_thread(self._writer.log.record, index)
                        )
                    except NOT_A_RECORDS_FAULT:
                        raise
                    except Exception:
                        logger.exception("the explanation of record %d is not made again", index)
                    await asyncio.to_thread(self._tables.settle, [index])
            await asyncio.sleep(_POLL_SECONDS)

    async def _explain_again(self, old: Record) -> None:
        writer = self._writer
        status = await writer.bus.status("evaluator")
        if not status or status["memory"] != "ready":
            raise Unavailable("memory is not back")
        # An explanation that has been erased is not made again.
        if old.content is None or not (
            situation := await asyncio.to_thread(self._situation_of, old)
        ):
            return
        if (case := await writer.case(situation, None)).memory == "unavailable":
            raise Unavailable("memory is not back")
        made = replace(await writer.explain(case), supersedes=old.event.id)
        await writer.record([(f"{old.event.id}-again", made)])

    def _situation_of(self, old: Record) -> Situation | None:
        explanation, log = explanations.read(old, datetime.now(UTC)), self._writer.log
        name, head = explanation["episode"] or "", explanation["head"] or 0
        if explanation["trigger"] == "asked":
            found = self._situations.asked(
                AboutSituation(episode=name, context=None, failure_type=None)
            )
            is_same = found.failure_type == explanation["failure_type"]
            return (
                found
                if is_same
                else replace(found, wanted_failure=explanation["failure_type"], mended_by=None)
            )
        watches = EpisodeWatches(log, self._tables.courses)
        watch, triggers = watches.follow(log.record(head), ThresholdHistory(log))
        same = (trigger for trigger in triggers if trigger.kind == explanation["trigger"])
        return next((raised(Episodes(log), name, watch, trigger) for trigger in same), None)
