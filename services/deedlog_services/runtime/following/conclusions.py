"""Records a service's conclusions, each at most once, under the rules as they now stand."""

import asyncio
import logging
from collections.abc import Sequence
from typing import Any

from deedlog.errors import Unavailable
from deedlog.format.charter import Charter
from deedlog.format.charters import Charters
from deedlog.log import Log, Selection
from deedlog.receipts import Receipt
from deedlog_services.runtime.bus import Bus
from deedlog_services.runtime.election import Election
from deedlog_services.runtime.settings import Settings
from deedlog_services.runtime.signer import Signer

logger = logging.getLogger(__name__)


class ConclusionRecorder:
    """Signs a service's conclusions and sends the ledger those that the log does not hold yet.

    With an `election`, a standby waits and leaves the recording to the leader.
    """

    def __init__(
        self, service: str, settings: Settings, bus: Bus, log: Log, election: Election | None = None
    ) -> None:
        self._election = election
        self._service = service
        self._folder = settings.folder
        self._publisher = bus.publisher(service)
        self.log = log
        self._charters = Charters()

    def holds(self, episode: str, id: str) -> bool:
        """Whether the log has this event. It reads the log, so call it off the event loop."""
        return self.log.first(Selection(episode=episode, id=id, content=False)) is not None

    async def record(self, events: Sequence[dict[str, Any]], timeout: float = 30) -> list[Receipt]:
        """Record the events, and return the receipts of those that this call added to the log.

        A retired ledger takes none.

        After `Unavailable`, sending them all again is safe.
        """
        if not events:
            return []
        charter, new = await asyncio.to_thread(self._unrecorded, events)
        if not new:
            return []
        if (election := self._election) and not election.leads:
            if await election.left_to_the_leader(await asyncio.to_thread(self.log.size)):
                return []
            return await self.record(new, timeout)
        key = self._folder.key(self._service)
        if key.public not in charter.services:
            raise Unavailable(f"the ledger does not know {self._folder.key_file(self._service)}")
        receipts = await Signer(self._publisher, key, charter.origin).record(new, timeout)
        if rejected := [
            new[position]
            for position, receipt in enumerate(receipts)
            if receipt.status == "rejected"
        ]:
            # Another process of this service may have been first, or the rules may have changed.
            current_charter, still_missing = await asyncio.to_thread(self._unrecorded, rejected)
            if still_missing and (
                current_charter.origin != charter.origin
                or key.public not in current_charter.services
            ):
                raise Unavailable("the ledger's keys changed while conclusions were under way")
            for event in still_missing:
                reason = receipts[new.index(event)].reason
                logger.error("%s in %s was rejected: %s", event["id"], event["episode"], reason)
        return [receipt for receipt in receipts if receipt.status == "recorded"]

    def _unrecorded(self, events: Sequence[dict[str, Any]]) -> tuple[Charter, list[dict[str, Any]]]:
        charter = self._charters.read(self.log)
        if charter.retired:
            return charter, []
        return charter, [event for event in events if not self.holds(event["episode"], event["id"])]
