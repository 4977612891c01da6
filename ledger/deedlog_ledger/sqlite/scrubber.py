"""Gets erased content out of the database's files, where it stays until the WAL is truncated.

A reader in the middle of a transaction, such as a backup, puts that off. Appends do not wait for
it: the scrubber tries again by itself, and `Folder.unscrubbed` exists until it has succeeded.
"""

import contextlib
import sqlite3
import threading
from collections.abc import Callable

from deedlog_ledger.folder import Folder

_PATIENCE_MS = 150
_RETRY_SECONDS = 0.5


class Scrubber:
    """Truncates the WAL after an erasure, and retries on a timer while a reader prevents that.

    Whoever uses the connection or calls a method here must hold `lock`.
    """

    def __init__(
        self, folder: Folder, db: Callable[[], sqlite3.Connection], lock: threading.RLock
    ) -> None:
        self._marker = folder.unscrubbed
        self._db = db
        self._lock = lock
        self._retry: threading.Timer | None = None

    def expect(self) -> None:
        """Create the `unscrubbed` marker. Call this before the commit that erases."""
        self._marker.touch(mode=0o600)

    def scrub(self) -> None:
        """Truncate the WAL and remove the marker, or schedule a retry if that fails."""
        if self._retry:
            return
        [[usual]] = self._db().execute("PRAGMA busy_timeout")
        self._db().execute(f"PRAGMA busy_timeout = {_PATIENCE_MS}")
        try:
            [[busy, _, _]] = self._db().execute("PRAGMA wal_checkpoint(TRUNCATE)")
        except sqlite3.OperationalError:  # such as a full disk; the commit stands all the same
            busy = True
        self._db().execute(f"PRAGMA busy_timeout = {usual}")
        if busy:
            self._retry = threading.Timer(_RETRY_SECONDS, self._retry_scrub)
            self._retry.daemon = True
            self._retry.start()
        else:
            self._marker.unlink(missing_ok=True)

    def stop(self) -> None:
        if self._retry:
            self._retry.cancel()
            self._retry = None

    def _retry_scrub(self) -> None:
        with self._lock, contextlib.suppress(OSError):
            if self._retry:
                self._retry = None
                self.scrub()
