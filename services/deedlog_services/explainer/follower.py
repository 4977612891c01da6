"""Follows the log for the explanations and packets that the explainer records unasked."""

import asyncio
from typing import Any

from deedlog.format.records import Record
from deedlog.log import Log
from deedlog_services.explainer.alerts import TriggerExplainer
from deedlog_services.explainer.linker import Linker
from deedlog_services.explainer.packets import PacketRecorder
from deedlog_services.runtime.following.bookmark import Bookmark
from deedlog_services.runtime.following.feed import Why, changes_in
from deedlog_services.runtime.following.follower import Follower

VERSION = "1"


class Explainer(Follower):
    """The follower that records explanations for triggers, and packets for evaluations.

    It keeps only its position: the log says what has been concluded already.
    """

    name = "explainer"
    reads_content = False

    def __init__(
        self,
        log: Log,
        bookmark: Bookmark,
        linker: Linker,
        alerts: TriggerExplainer,
        packets: PacketRecorder,
    ) -> None:
        super().__init__(log, bookmark)
        self._linker = linker
        self._alerts = alerts
        self._packets = packets

    def status(self) -> dict[str, Any]:
        """The service has come as far as the slower of this follower and the linker."""
        own, links = super().status(), self._linker.status()
        position = min(own["position"], links["position"])
        return links | own | {"position": position, "failures": own["failures"] + links["failures"]}

    async def apply(self, records: list[Record]) -> None:
        await self._linker.catch_up(records[-1].index + 1)  # a packet's fault follows the links
        await self._alerts.apply(records)
        evaluated = await asyncio.to_thread(changes_in, self.log, records, Why.EVALUATION)
        for name in await self._packets.record_unless_heavy(evaluated):
            self.heavy_episodes.add(name, evaluated[name].first_index)
