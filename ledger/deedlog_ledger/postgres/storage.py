"""A ledger in a schema of its own on a PostgreSQL server."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import islice
from typing import Any, Self

from psycopg import sql

from deedlog.errors import Unavailable
from deedlog.log import PAGE_RECORDS
from deedlog.policy import Policy
from deedlog.proofs import Checkpoint
from deedlog.tlog.notes import VerifierKey
from deedlog.verify.audit import AuditReport, Expectations, Progress, audit
from deedlog.verify.replay import naming
from deedlog_ledger.folder import Server
from deedlog_ledger.postgres import schema, vacuum
from deedlog_ledger.postgres.audit import AuditedTables
from deedlog_ledger.postgres.connections import NoTables, Values, connections_to, schema_of
from deedlog_ledger.postgres.deadlines import WRITE_SECONDS
from deedlog_ledger.postgres.lease import Lease, LeaseContender
from deedlog_ledger.postgres.reader import PostgresReader, raw
from deedlog_ledger.postgres.store import PostgresStore
from deedlog_ledger.storage import ANY_SIZE, CosignedRow, Seal, Storage

_EACH_WITNESS = """
    SELECT key, note FROM witnesses, LATERAL (
        SELECT note FROM cosignatures
        WHERE origin = %s AND key = witnesses.key AND size >= %s::bigint AND size < %s::bigint
        ORDER BY size {} LIMIT 1) AS found ORDER BY key
"""
_COSIGN = """
    WITH given AS (
        SELECT * FROM unnest(%b::bytea[], %b::bytea[], %b::bigint[], %b::bytea[])
        AS given (origin, key, size, note)),
    known AS (INSERT INTO witnesses SELECT key FROM given ON CONFLICT DO NOTHING)
    INSERT INTO cosignatures SELECT * FROM given ON CONFLICT DO NOTHING
"""
_GRANT = """
    INSERT INTO grants VALUES (true, gen_random_uuid(), %s)
    ON CONFLICT (single) DO UPDATE SET version = excluded.version, document = excluded.document
"""


class PostgresStorage(Storage):
    """The `Storage` of a ledger in one schema of a PostgreSQL database."""

    server: Server
    unscrubbed = (
        "PostgreSQL keeps it in dead tuples until every older transaction, such as a backup's or a "
        "standby's, has ended"
    )

    def __init__(self, server: Server, suffix: str = "") -> None:
        self.server = server
        self._connections = connections_to(server.url, schema_of(server.ledger) + suffix)
        self.name = self._connections.name
        self.grants_name = f"the table 'grants' of {self.name}"
        self._contender = LeaseContender(self._connections)
        self._staging: Lease | None = None

    def exists(self) -> bool:
        return bool(self._rows("SELECT FROM leaves LIMIT 1"))

    def prepare(self) -> None:
        is_vouched_for = self._connections.address.is_storage_vouched_for
        with self._connections.borrowed() as cursor:
            schema.prepare(cursor.connection, self._connections.schema, self.name, is_vouched_for)
        super().prepare()

    def reader(self) -> PostgresReader:
        return PostgresReader(self._connections)

    def store(self) -> PostgresStore:
        return PostgresStore(self._connections, self._contender.insist())

    def contend(self) -> PostgresStore | None:
        lease = self._contender.attempt()
        return PostgresStore(self._connections, lease) if lease else None

    def audit(
        self,
        trusted: Policy | VerifierKey | str,
        expectations: Expectations | None = None,
        progress: Progress | None = None,
    ) -> AuditReport:
        with naming("the checkpoint"):
            origin = Checkpoint.unverified(self.reader().checkpoint()).origin
        # Before the snapshot, so that none of a running ledger is newer.
        cosigned = self.find_cosigned(origin, range(ANY_SIZE), last=True)
        tables = AuditedTables(self._connections, list(cosigned.values()))
        with tables.snapshot():
            tables.check_structure()
            return audit(tables, trusted, expectations, progress)

    def is_scrubbed(self) -> bool:
        return not self._rows(vacuum.WAITING)

    def cosigned(self) -> Iterator[CosignedRow]:
        after: list[Any] = [b"", b"", 0]
        while page := self._rows(
            "SELECT * FROM cosignatures WHERE (origin, key, size) > (%s, %s, %s)"
            f" ORDER BY origin, key, size LIMIT {PAGE_RECORDS}",
            after,
        ):
            for origin, key, size, note in page:
                yield CosignedRow(origin.decode(), key.decode(), size, note.decode())
            after = page[-1][:3]

    def add_cosigned(self, rows: Iterable[CosignedRow]) -> None:
        encoded = ((raw(row.origin), raw(row.key), row.size, raw(row.note)) for row in rows)
        while page := list(islice(encoded, PAGE_RECORDS)):
            self._write(_COSIGN, list(map(list, zip(*page, strict=True))))

    def find_cosigned(self, origin: str, sizes: range, *, last: bool) -> dict[str, str]:
        query = _EACH_WITNESS.format("DESC" if last else "ASC")
        rows = self._rows(query, [raw(origin), sizes.start, sizes.stop])
        return {key.decode(): note.decode() for key, note in rows}

    def grants_version(self) -> object:
        if rows := self._rows("SELECT version FROM grants"):
            return rows[0][0]
        if (seal := self.seal()) and seal.is_done:  # its tables are gone, which unlocks nothing
            raise Unavailable(f"the ledger in {self.name} has been moved to {seal.destination}")
        return None

    def read_grants(self) -> bytes:
        return b"".join(document for [document] in self._rows("SELECT document FROM grants"))

    def write_grants(self, document: bytes) -> None:
        self._write(_GRANT, [document])

    @contextmanager
    def changing_grants(self) -> Iterator[None]:
        with closing(self._connections.open(WRITE_SECONDS)) as db:
            with self._connections.told():
                key = f"granting {self._connections.schema}"
                db.execute("SELECT pg_advisory_lock(hashtextextended(%s, 0))", [key])
            yield

    def seal(self) -> Seal | None:
        rows = self._rows("SELECT moved_to, is_moved FROM head WHERE moved_to NOTNULL")
        return Seal(*rows[0]) if rows else None

    def set_seal(self, seal: Seal | None) -> None:
        self._write("UPDATE head SET moved_to = %s, is_moved = %s", seal or (None, False))

    @contextmanager
    def staging(self) -> Iterator[Self]:
        """Stage in a second schema, holding the lease so that no ledger process can write."""
        stage = self._stage()
        with closing(self._contender.insist()) as self._staging:
            self.drop_stage()
            try:
                stage.prepare()
                yield stage
            finally:
                with suppress(Unavailable):
                    self.drop_stage()

    def install(self, stage: Self) -> None:
        if not self._staging:
            raise ValueError("nothing is staged")
        names = (sql.Identifier(storage._connections.schema) for storage in (stage, self))
        with self._connections.told(), (db := self._staging.db).transaction():
            db.execute(self._dropping())
            db.execute(sql.SQL("ALTER SCHEMA {} RENAME TO {}").format(*names))

    def drop_stage(self) -> None:
        with closing(self._connections.open(WRITE_SECONDS)) as db, self._connections.told():
            db.execute(self._stage()._dropping())

    def drop_content(self, seal: Seal) -> None:
        """Drop every table but `head`, which tells other hosts where the ledger has gone."""
        self.set_seal(seal)
        tables = sql.SQL(", ").join(map(sql.Identifier, sorted(schema.TABLES - {"head"})))
        with closing(self._connections.open(WRITE_SECONDS)) as db, self._connections.told():
            db.execute(sql.SQL("DROP TABLE IF EXISTS {}").format(tables))

    def _stage(self) -> Self:
        return type(self)(self.server, "+new")

    def _dropping(self) -> str:
        name = sql.Identifier(self._connections.schema)
        return sql.SQL("DROP SCHEMA IF EXISTS {} CASCADE").format(name).as_string()

    def _rows(self, query: str, values: Values = None) -> list[Any]:
        try:
            return self._connections.rows(query, values)
        except NoTables:
            return []

    def _write(self, statement: str, values: Values = None) -> None:
        """Run a statement that is safe to run twice, as it may be if a connection has died."""
        with self._connections.borrowed(statement, values):
            pass
