"""Audits a ledger on the server: the log, and every table that decides what a reader is shown."""

from collections.abc import Iterator, Sequence
from itertools import islice

from deedlog.errors import VerificationFailed
from deedlog.format.charter import Charter
from deedlog.format.records import Record
from deedlog.log import PAGE_RECORDS, tags
from deedlog.verify.replay import Chain, naming
from deedlog_ledger.postgres import schema
from deedlog_ledger.postgres.connections import Connections
from deedlog_ledger.postgres.deadlines import MAINTENANCE_SECONDS
from deedlog_ledger.postgres.reader import PostgresReader, raw, tag_key

# Each of these could show the auditor one thing, and another reader another.
_PLAIN_TABLES = """
    SELECT relname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
    WHERE nspname = current_schema() AND relkind = 'r' AND relpersistence = 'p'
    AND NOT (relrowsecurity OR relhasrules OR relhassubclass)
    AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = pg_class.oid)
"""
_STRAY_PIECE = """
    SELECT FROM pieces WHERE NOT EXISTS (SELECT FROM pieced WHERE piece = pieces.id)
    UNION ALL SELECT FROM pieced LEFT JOIN contents USING (idx)
    WHERE content ISNULL OR substr(content, 1, 1) != '\\x01' OR length(content) != 5 LIMIT 1
"""
# The columns of each table that follow from the records. The first is a record's index.
_DERIVED = {
    "leaves": {"idx": "bigint", "episode": "bytea", "id": "bytea", "hashes": "bytea"},
    "tags": {"idx": "bigint", "tag": "bytea"},
    "erased": {"idx": "bigint", "episode": "bytea"},
    "episodes": {"first": "bigint", "episode": "bytea", "length": "bigint", "head_hash": "text"},
}


class AuditedTables(PostgresReader):
    """A reader that checks the derived tables against the records. Use it within a snapshot."""

    def __init__(self, connections: Connections, cosigned: list[str]) -> None:
        super().__init__(connections)
        self._cosigned = cosigned
        self._has_pieces = True
        self._expected_rows: dict[str, list[tuple[object, ...]]] = {table: [] for table in _DERIVED}
        self._counts = dict.fromkeys(_DERIVED, 0)

    def cosigned(self) -> list[str]:
        return self._cosigned

    def check_structure(self) -> None:
        """Fail if a table is missing or unlogged, or has a trigger, rule, child or row policy."""
        self.checkpoint()
        [[version]] = self._rows("SELECT version FROM head")
        self._has_pieces = version > 1 or bool(
            self._rows("SELECT WHERE to_regclass('pieces') NOTNULL")
        )
        expected = schema.TABLES if self._has_pieces else schema.TABLES - schema.PIECE_TABLES
        for table in sorted(expected - {name for [name] in self._rows(_PLAIN_TABLES)}):
            raise VerificationFailed(f"the table {table!r} is not as Deedlog defines it")

    def check_record(self, record: Record, hashes: Sequence[bytes]) -> None:
        """Note the rows that this record should have, and compare them a page at a time."""
        with naming(f"record {record.index}"):
            event = record.event
        index, episode = record.index, raw(event.episode)
        self._expected_rows["leaves"].append((index, episode, raw(event.id), b"".join(hashes)))
        self._expected_rows["tags"] += [(index, tag_key(tag)) for tag in tags(event)]
        if record.content is None:
            self._expected_rows["erased"].append((index, episode))
        if len(self._expected_rows["leaves"]) >= PAGE_RECORDS:
            self._compare()

    def check_rest(self, size: int, chains: Iterator[tuple[str, Chain]]) -> None:
        """Check the episodes' chains, and that no table has rows beyond those expected."""
        self._compare()
        while page := list(islice(chains, PAGE_RECORDS)):
            self._expected_rows["episodes"] = [
                (chain.first, raw(name), *chain[1:]) for name, chain in page
            ]
            self._compare()
        self._local.db.patience = MAINTENANCE_SECONDS
        for table, due in (self._counts | {"contents": size - self._counts["erased"]}).items():
            [[found]] = self._rows(f"SELECT count(*) FROM {table}")
            if found != due:
                raise VerificationFailed(
                    f"the table {table!r} has {found:,} rows, and the signed records give {due:,}"
                )
        if self._has_pieces and self._rows(_STRAY_PIECE):
            raise VerificationFailed("the table 'pieces' or 'pieced' holds no record's content")
        if self.spared() and not Charter.read(self).holds:
            raise VerificationFailed("the table 'spared' has rows, but no legal hold is in force")

    def _compare(self) -> None:
        for table, columns in _DERIVED.items():
            if not (rows := self._expected_rows[table]):
                continue
            arrays = ", ".join(f"%b::{kind}[]" for kind in columns.values())
            same = " AND ".join(f"{name} = due.{name}" for name in columns)
            sql = (
                f"SELECT * FROM unnest({arrays}) AS due ({', '.join(columns)})"
                f" WHERE NOT EXISTS (SELECT FROM {table} WHERE {same} OFFSET 0) LIMIT 1"
            )
            for index, *_ in self._rows(sql, list(map(list, zip(*rows, strict=True)))):
                raise VerificationFailed(f"the table {table!r} is wrong about record {index}")
            self._counts[table] += len(rows)
            rows.clear()
