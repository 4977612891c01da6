"""The right to write one ledger: an advisory lock of the very session that writes.

So the server fences: once that session has ended, its process can commit nothing.
A second session beats, by changing its `application_name`, which takes no write and no table. A
rival that sees no beat for `SILENCE` seconds, by its own clock, ends the holder's session.
"""

import itertools
import threading
import time
from contextlib import closing
from hashlib import sha256

from deedlog.errors import DeedlogError, Misconfigured, Unavailable
from deedlog_ledger.postgres.connections import Connections
from deedlog_ledger.postgres.deadlines import READ_SECONDS, WRITE_SECONDS, Connection

SILENCE = 5.0
_BEAT = 0.5
_HOLDER = """
    FROM pg_locks WHERE locktype = 'advisory' AND granted AND objsubid = 1
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
    AND (classid::bigint << 32 | objid::bigint) = %(key)s
"""
_LAST_BEAT = f"""
    SELECT pid, (
        SELECT max(application_name) FROM pg_stat_activity
        WHERE starts_with(application_name, 'deedlog beat ' || pg_locks.pid || ' ')
    ) {_HOLDER}
"""


class Lease:
    """The held right to write: the session `db` that has the lock, and a heartbeat thread."""

    def __init__(self, connections: Connections, db: Connection, key: int, pid: int) -> None:
        self.db = db
        self._connections = connections
        self._holder = {"key": key, "pid": pid}
        db.patience = WRITE_SECONDS
        self._beaten = time.monotonic()
        self._lost: str | None = None
        self._ended = threading.Event()
        threading.Thread(target=self._beat, name="lease", daemon=True).start()

    def check(self) -> None:
        """Raise `Unavailable` if the lease is lost, or its last heartbeat is too old to rely on."""
        if self._lost:
            raise Unavailable(self._lost)
        if (silent := time.monotonic() - self._beaten) > SILENCE - _BEAT:
            raise Unavailable(f"this process was silent for {silent:.0f} s, and has lost its turn")

    def close(self) -> None:
        self._lost = self._lost or "this process has given up its turn"
        self._ended.set()
        self.db.close()

    def _beat(self) -> None:
        sql = f"SELECT set_config('application_name', %(name)s, false) {_HOLDER} AND pid = %(pid)s"
        try:
            with closing(self._connections.open()) as db, self._connections.told():
                for count in itertools.count():
                    name, began = f"deedlog beat {self._holder['pid']} {count}", time.monotonic()
                    if not db.execute(sql, self._holder | {"name": name}).rowcount:
                        raise Unavailable("its session has ended, and with it its turn")
                    self._beaten = began
                    if self._ended.wait(_BEAT):
                        return
        except DeedlogError as error:
            self._lost = str(error)
            self.db.patience = 0  # a commit that hangs must not keep this process from standing by


class LeaseContender:
    """Tries to take a ledger's lease, and ends the session of a holder that stops beating."""

    def __init__(self, connections: Connections) -> None:
        self._connections = connections
        self._key = int.from_bytes(sha256(connections.schema.encode()).digest()[:7])
        self._db: Connection | None = None
        self._seen: object = None
        self._since = 0.0

    def attempt(self) -> Lease | None:
        """Take the lease if it is free. End a silent holder's session, for the next attempt."""
        db, self._db = self._db or self._connections.open(WRITE_SECONDS), None
        db.patience = READ_SECONDS
        try:
            with self._connections.told():
                # A pooler gives its clients a made-up process id, so the server is asked.
                taking = "SELECT pg_try_advisory_lock(%s::bigint), pg_backend_pid()"
                [[is_ours, pid]] = db.execute(taking, [self._key])
                if is_ours:
                    self._seen = None
                    return Lease(self._connections, db, self._key, pid)
                self._watch(db)
        except BaseException:
            self._seen = None
            db.close()
            raise
        self._db = db
        return None

    def insist(self) -> Lease:
        """Take the lease or raise `Misconfigured`.

        It waits about a second, which gives a session that has just been closed time to end.
        """
        for _ in range(20):
            if lease := self.attempt():
                return lease
            time.sleep(0.05)
        self.close()
        raise Misconfigured(f"another process is writing {self._connections.name}; stop it first")

    def close(self) -> None:
        if self._db:
            self._db.close()
        self._db = self._seen = None

    def _watch(self, db: Connection) -> None:
        asked = time.monotonic()
        seen = db.execute(_LAST_BEAT, {"key": self._key}).fetchone()
        if seen != self._seen:
            self._seen, self._since = seen, time.monotonic()
        elif seen and asked - self._since > SILENCE:
            end = f"SELECT pg_terminate_backend(pid) {_HOLDER} AND pid = %(pid)s"
            db.execute(end, {"key": self._key, "pid": seen[0]})
