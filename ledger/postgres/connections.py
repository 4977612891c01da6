"""Connections to the primary server, each with one ledger's schema as its search path."""

import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from hashlib import sha256
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from deedlog.errors import Misconfigured, Unavailable
from ledger.postgres import schema
from ledger.postgres.ground import Ground

Connection = psycopg.Connection[Any]
Values = Sequence[object] | Mapping[str, object] | None
_OLDEST_SERVER = 14
_KEPT_IDLE = 4
# A URL may change these. With them, a server that has vanished is given up in about five seconds.
_OPTIONS = {
    "connect_timeout": 3,
    "keepalives_idle": 2,
    "keepalives_interval": 1,
    "keepalives_count": 3,
    "tcp_user_timeout": 5000,
    "fallback_application_name": "deedlog",
}
_SESSION = {
    "default_transaction_isolation": "read committed",
    "idle_session_timeout": "0",
    "tcp_keepalives_idle": "10",  # so that a reader that has vanished holds up no vacuum
    "tcp_keepalives_interval": "5",
    # Each query is written for one index. A plan made while a table was small must stay good.
    "plan_cache_mode": "force_generic_plan",
    **{f"enable_{it}": "off" for it in ("seqscan", "bitmapscan", "sort", "hashjoin", "mergejoin")},
    "jit": "off",
}


class NoTables(Unavailable):
    """No ledger has been made there."""


def schema_of(ledger: str) -> str:
    """A server cuts a name at 63 bytes."""
    digest = sha256(ledger.encode()).hexdigest()[:16]
    return f"deedlog_{ledger}" if len(ledger) <= 48 else f"deedlog_{ledger[:31]}~{digest}"


class Connections:
    """Any thread may ask. Unlike a pool's, a failure to connect is told at once, with its cause."""

    def __init__(self, url: str, name: str) -> None:
        try:
            given = conninfo_to_dict(url)
        except (psycopg.Error, UnicodeError) as error:  # its words may quote the password
            if (
                str(error).startswith("invalid URI query parameter")
                and "@" not in url.partition("?")[2]
            ):
                raise Misconfigured(f"the store's URL has an {str(error).strip()}") from None
            given = {}
        hosts, ports = (str(given.get(it, "")).split(",") for it in ("host", "port"))
        if not re.match("postgres(ql)?://.", url) or not given or _holds_a_password(given):
            raise Misconfigured(
                "the store must be a URL such as postgresql://user:password@host:5432/database, "
                "with any of `@ / : ? & %` in the password percent-encoded"
            )
        self.schema = name
        self.ground = Ground()
        places = zip(hosts, ports * len(hosts), strict=False)
        where = ",".join(f"{host}:{port}" if port else host for host, port in places)
        self.name = f"postgresql://{where}/{given.get('dbname', '')} (schema {name})"
        self._options: Any = _OPTIONS | given | {"target_session_attrs": "primary"}
        self._idle: list[Connection] = []
        self._lock = threading.Lock()

    def open(self) -> Connection:
        """One of the caller's own, which commits each statement."""
        with self.told():
            db = psycopg.connect(autocommit=True, client_encoding="utf8", **self._options)
            try:
                if db.info.server_version < _OLDEST_SERVER * 10_000:
                    raise Misconfigured(f"{self.name} must be PostgreSQL {_OLDEST_SERVER} or later")
                settings = _SESSION | {"search_path": f'"{self.schema}"'}
                db.execute(
                    "SELECT set_config(name, value, false)"
                    " FROM unnest(%s::text[], %s::text[]) AS given (name, value)",
                    [list(settings), list(settings.values())],
                )
                self.ground.check(db, self.name, has_tables=bool(schema.version(db, self.name)))
            except BaseException:
                db.close()
                raise
        return db

    @contextmanager
    def borrowed(self, first: str = "", values: Values = None) -> Iterator[psycopg.Cursor[Any]]:
        """A cursor that has run `first`. That must be safe to run again, since it is what finds
        out that an idle connection has died."""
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
                    if has_run or not (idle and db.broken):
                        raise
                    self.close()  # the others are of the same server
                finally:
                    self._take_back(db)

    def rows(self, sql: str, values: Values = None) -> list[Any]:
        with self.borrowed(sql, values) as cursor:
            return cursor.fetchall()

    def close(self) -> None:
        """Of those that are idle."""
        with self._lock:
            idle, self._idle = self._idle, []
        for db in idle:
            db.close()

    @contextmanager
    def told(self) -> Iterator[None]:
        """Give the server's errors as Deedlog's, without their details, which may be content."""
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
            causes = [it.rpartition("failed: ")[2] for it in lines if it.startswith("- host")]
            cause = error.diag.message_primary or "; ".join(dict.fromkeys(causes or lines[:1]))
            raise Unavailable(f"{self.name}: {cause}") from None

    def _take_back(self, db: Connection) -> None:
        with self._lock:
            is_clean = db.info.transaction_status == psycopg.pq.TransactionStatus.IDLE
            if is_clean and len(self._idle) < _KEPT_IDLE:
                return self._idle.append(db)
        return db.close()


def _holds_a_password(given: Mapping[str, object]) -> bool:
    """One with a bare `@` or `/` in it ends up in the parts that messages show."""
    return any("@" in str(given.get(part, "")) for part in ("host", "port", "dbname"))


connections_to = cache(Connections)
