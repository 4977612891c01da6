"""Connections to the primary server, each with one ledger's schema as its search path."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from hashlib import sha256
from typing import Any

import psycopg

from deedlog.errors import Misconfigured, Unavailable
from deedlog_ledger.postgres import schema
from deedlog_ledger.postgres.address import Address
from deedlog_ledger.postgres.deadlines import READ_SECONDS, Connection, NoAnswer
from deedlog_ledger.postgres.ground import CheckpointFloor

Values = Sequence[object] | Mapping[str, object] | None
_OLDEST_SERVER = 14
_KEPT_IDLE = 4
_SESSION = {
    "default_transaction_isolation": "read committed",
    "idle_session_timeout": "0",
    "tcp_keepalives_idle": "10",  # so that a reader that has vanished holds up no vacuum
    "tcp_keepalives_interval": "5",
    # Each query is written for one index. A plan made while a table was small must stay good.
    "plan_cache_mode": "force_generic_plan",
    **{
        f"enable_{plan_type}": "off"
        for plan_type in ("seqscan", "bitmapscan", "sort", "hashjoin", "mergejoin")
    },
    "jit": "off",
}
_ABOUT_TLS = (
    "; a server on another host must prove who it is, so name its authority in the URL with "
    "`sslrootcert=FILE`, or add `sslmode=disable` on a network that you trust"
)


class NoTables(Unavailable):
    """No ledger has been made there."""


def schema_of(ledger: str) -> str:
    """The name of a ledger's schema. A long name is shortened, since the limit is 63 bytes."""
    digest = sha256(ledger.encode()).hexdigest()[:16]
    return f"deedlog_{ledger}" if len(ledger) <= 48 else f"deedlog_{ledger[:31]}~{digest}"


class Connections:
    """Opens and reuses connections to one ledger's schema, for any thread.

    Unlike a connection pool, it reports a failure to connect at once, with its cause.
    """

    def __init__(self, url: str, name: str) -> None:
        self.address = Address(url)
        self.schema = name
        self.ground = CheckpointFloor()
        self.name = f"{self.address.shown} (schema {name})"
        self._idle: list[Connection] = []
        self._lock = threading.Lock()
        self._is_hung = False
        self._probing = threading.Lock()

    def open(self, patience: float = READ_SECONDS) -> Connection:
        """A connection of the caller's own, which commits each statement. Each call on it waits
        `patience` seconds at most for the server to say anything."""
        with self.told():
            db = self._connect()
            try:
                if db.info.server_version < _OLDEST_SERVER * 10_000:
                    raise Misconfigured(f"{self.name} must be PostgreSQL {_OLDEST_SERVER} or later")
                settings = _SESSION | {"search_path": f'"{self.schema}"'}
                # The server gives up first, so that no session is left waiting for a lock.
                settings["lock_timeout"] = f"{patience - 1:.0f}s"
                db.execute(
                    "SELECT set_config(name, value, false)"
                    " FROM unnest(%s::text[], %s::text[]) AS given (name, value)",
                    [list(settings), list(settings.values())],
                )
                self.ground.check(db, self.name, has_tables=bool(schema.version(db, self.name)))
            except BaseException:
                db.close()
                raise
        db.patience = patience
        return db

    def _connect(self) -> Connection:
        """While the server hangs, one thread tries again and the others are refused at once.
        Otherwise they would all queue up behind their deadlines."""
        is_probe = self._is_hung
        if is_probe and not self._probing.acquire(blocking=False):
            raise NoAnswer("the server does not answer")
        try:
            db = Connection.connect(autocommit=True, client_encoding="utf8", **self.address.options)
        except psycopg.OperationalError as error:
            self._is_hung = "timeout expired" in str(error)
            raise
        finally:
            if is_probe:
                self._probing.release()
        self._is_hung = False
        self.address.prefer(db.info.host, db.info.port)
        return db

    @contextmanager
    def borrowed(self, first: str = "", values: Values = None) -> Iterator[psycopg.Cursor[Any]]:
        """Lend a cursor that has already run the statement `first`.

        That statement must be safe to run twice: if an idle connection turns out to have died, it
        is run again on another.
        """
        with self.told():
            while True:
                with self._lock:
                    idle = self._idle.pop() if self._idle else None
                db, has_run = idle or self.open(), False
                try:
                    cursor, has_run = db.execute(first, values, binary=True), True
                    yield cursor
                    return
                except psycopg.OperationalError:
                    if db.broken:
                        self.close()  # the idle ones lead to the same server
                    if has_run or not (idle and db.broken):
                        raise
                finally:
                    self._take_back(db)

    def rows(self, sql: str, values: Values = None) -> list[Any]:
        with self.borrowed(sql, values) as cursor:
            return cursor.fetchall()

    def close(self) -> None:
        """Close the idle connections. Those in use stay open."""
        with self._lock:
            idle, self._idle = self._idle, []
        for db in idle:
            db.close()

    @contextmanager
    def told(self) -> Iterator[None]:
        """Turn psycopg's errors into Deedlog's, leaving out details that may hold content."""
        try:
            yield
        except psycopg.errors.InsufficientPrivilege as error:
            raise Misconfigured(
                f"{self.name}: {error.diag.message_primary}; every process that writes needs one "
                "and the same role, with CREATE on the database"
            ) from None
        except psycopg.errors.UndefinedTable as error:
            raise NoTables(f"{self.name}: {error.diag.message_primary}") from None
        except psycopg.Error as error:
            # A failure to connect has a line for each host, among lines of advice.
            lines = str(error).splitlines() or [""]
            causes = [line.rpartition("failed: ")[2] for line in lines if line.startswith("- host")]
            cause = error.diag.message_primary or "; ".join(dict.fromkeys(causes or lines[:1]))
            if self.address.insists_on_tls and ("SSL" in cause or "certificate" in cause):
                cause += _ABOUT_TLS
            raise Unavailable(f"{self.name}: {cause}") from None

    def _take_back(self, db: Connection) -> None:
        with self._lock:
            db.patience = READ_SECONDS
            is_clean = db.info.transaction_status == psycopg.pq.TransactionStatus.IDLE
            if is_clean and len(self._idle) < _KEPT_IDLE:
                return self._idle.append(db)
        return db.close()


connections_to = cache(Connections)
