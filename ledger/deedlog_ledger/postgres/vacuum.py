"""Has the server remove erased rows, which it keeps as dead tuples until a vacuum.

A vacuum spares what any older transaction could still see, and does not say so. But one that
freezes moves `relfrozenxid` past an erasure only if it has left none of that erasure's rows.
"""

import logging
import threading
from typing import cast

from deedlog.errors import DeedlogError
from deedlog_ledger.postgres.connections import Connections
from deedlog_ledger.postgres.deadlines import MAINTENANCE_SECONDS, Connection

WAITING = "SELECT FROM unscrubbed LIMIT 1"
_CLEARED = """
    DELETE FROM unscrubbed WHERE age(erasure::xid) > (
        SELECT max(age(relfrozenxid)) FROM pg_class WHERE oid IN (
            SELECT unnest(ARRAY[oid, reltoastrelid]) FROM pg_class
            WHERE oid IN ('contents'::regclass, 'pieces'::regclass)))
"""
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 5.0
logger = logging.getLogger(__name__)


class Vacuum:
    """Vacuums erased rows on its own thread and connection, so that no append waits for it."""

    def __init__(self, connections: Connections) -> None:
        self._connections = connections
        self._asked = threading.Event()
        self._stopped = threading.Event()
        self._thread: threading.Thread | None = None

    def ask(self) -> None:
        """Start vacuuming in the background, and retry until no erased row is left."""
        self._asked.set()
        if not self._thread:
            self._thread = threading.Thread(target=self._work, name="vacuum", daemon=True)
            self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        self._asked.set()

    def _work(self) -> None:
        trouble = ""
        while self._asked.wait() and not self._stopped.is_set():
            self._asked.clear()
            pause = _FIRST_PAUSE
            while True:
                try:
                    if self._clear():
                        break
                except DeedlogError as error:
                    if trouble != (trouble := str(error)) and not self._stopped.is_set():
                        logger.warning("erased rows are not vacuumed yet: %s", trouble)
                if self._stopped.wait(pause := min(2 * pause, _LONGEST_PAUSE)):
                    return

    def _clear(self) -> bool:
        with self._connections.borrowed(WAITING) as cursor:
            if cursor.rowcount:
                cast(Connection, cursor.connection).patience = MAINTENANCE_SECONDS
                # Truncating would take a lock that appends wait for.
                cursor.execute("VACUUM (FREEZE, TRUNCATE false) contents, pieces")
                cursor.execute(_CLEARED)
            return not cursor.execute(WAITING).rowcount
