"""A ledger's tables, the migrations that make them, and the settings that a receipt rests on.

`head.version` counts the migrations applied. A released migration is never edited. What users
name is kept as bytes, so that neither the database's encoding nor a collation bears on it.
"""

from collections.abc import Sequence
from typing import Any

import psycopg
from psycopg import sql

from deedlog.errors import Misconfigured
from deedlog_ledger.postgres.address import VOUCHER

MIGRATIONS: Sequence[str] = (
    """
    CREATE TABLE head (
        single boolean PRIMARY KEY DEFAULT true CHECK (single),
        version integer NOT NULL DEFAULT 0,
        turn bigint NOT NULL DEFAULT 0,  -- grows with each writer; only the last can commit
        checkpoint bytea,
        moved_to text,
        is_moved boolean NOT NULL DEFAULT false
    );
    INSERT INTO head DEFAULT VALUES;
    CREATE TABLE leaves (
        idx bigint PRIMARY KEY,
        episode bytea NOT NULL,
        id bytea NOT NULL,
        leaf bytea NOT NULL,
        hashes bytea NOT NULL,  -- of the subtrees that it completes, from level 0 up
        UNIQUE (episode, id)
    );
    CREATE INDEX leaves_by_episode ON leaves (episode, idx);
    CREATE TABLE contents (idx bigint PRIMARY KEY, salt bytea NOT NULL, content bytea NOT NULL);
    -- ANALYZE would copy samples to pg_statistic, where no erasure looks.
    ALTER TABLE contents ALTER salt SET STATISTICS 0, ALTER content SET STATISTICS 0;
    CREATE TABLE erased (idx bigint PRIMARY KEY, episode bytea NOT NULL);
    CREATE INDEX erased_by_episode ON erased (episode, idx);
    -- The transactions whose erased rows have yet to be vacuumed.
    CREATE TABLE unscrubbed (erasure xid8 PRIMARY KEY);
    CREATE TABLE spared (idx bigint PRIMARY KEY);
    CREATE TABLE episodes (
        first bigint PRIMARY KEY,
        episode bytea NOT NULL UNIQUE,
        length bigint NOT NULL,
        head_hash text NOT NULL
    );
    CREATE TABLE tags (tag bytea, idx bigint, PRIMARY KEY (tag, idx));
    CREATE TABLE rejections (number bigint PRIMARY KEY, rejection bytea NOT NULL);
    CREATE TABLE cosignatures (
        origin bytea, key bytea, size bigint, note bytea NOT NULL, PRIMARY KEY (origin, key, size)
    );
    CREATE TABLE witnesses (key bytea PRIMARY KEY);
    CREATE TABLE grants (
        single boolean PRIMARY KEY DEFAULT true CHECK (single),
        version uuid NOT NULL,
        document bytea NOT NULL
    );
    """,
    """
    -- Long content is made of pieces that records share, as `packing.py` says.
    CREATE TABLE pieces (id bigint PRIMARY KEY, bytes bytea NOT NULL);
    ALTER TABLE pieces ALTER bytes SET STATISTICS 0;
    CREATE TABLE pieced (
        idx bigint, place integer, piece bigint NOT NULL, PRIMARY KEY (idx, place)
    );
    CREATE INDEX pieced_by_piece ON pieced (piece, idx);
    """,
)
PIECE_TABLES = {"pieces", "pieced"}  # a ledger of schema 1 lacks them
TABLES = {
    *("head", "leaves", "contents", "erased", "unscrubbed", "spared", "episodes", "tags"),
    *("rejections", "cosignatures", "witnesses", "grants", *PIECE_TABLES),
}
DURABILITY = ", ".join(
    f"current_setting('{name}')"
    for name in ("fsync", "full_page_writes", "synchronous_commit", "synchronous_standby_names")
)
_UNLOGGED = """
    SELECT relname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
    WHERE nspname = current_schema() AND relkind = 'r' AND relpersistence != 'p'
"""


def version(db: psycopg.Connection[Any], name: str) -> int:
    """The number of migrations applied. Raises `Misconfigured` if the schema is too new."""
    [[has_tables]] = db.execute(
        "SELECT count(*) FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'head'"
    )
    [[found]] = db.execute("SELECT max(version) FROM head") if has_tables else [[0]]
    if (found or 0) > len(MIGRATIONS):
        raise Misconfigured(
            f"{name} has schema version {found}, and this Deedlog knows {len(MIGRATIONS)}; "
            "upgrade Deedlog"
        )
    return int(found or 0)


def prepare(db: psycopg.Connection[Any], schema: str, name: str, is_vouched_for: bool) -> None:
    """Refuse a server that could lose a commit, and create or migrate the tables."""
    [settings] = db.execute(f"SELECT {DURABILITY}")
    check_durability(name, is_vouched_for, *settings)
    if version(db, name) < len(MIGRATIONS):
        # Of the session, so that the transaction begins after any rival's and sees its schema.
        key = [f"migrating {schema}"]
        db.execute("SELECT pg_advisory_lock(hashtextextended(%s, 0))", key)
        try:
            _migrate(db, schema, name)
        finally:
            db.execute("SELECT pg_advisory_unlock(hashtextextended(%s, 0))", key)
    for [table] in db.execute(_UNLOGGED):
        raise Misconfigured(f"the table {table} of {name} is unlogged, so a crash would empty it")


def _migrate(db: psycopg.Connection[Any], schema: str, name: str) -> None:
    with db.transaction():
        if not db.execute("SELECT FROM pg_namespace WHERE nspname = %s", [schema]).rowcount:
            db.execute(sql.SQL("CREATE SCHEMA {}").format(sql.Identifier(schema)))
        for migration in MIGRATIONS[version(db, name) :]:
            db.execute(migration)
        db.execute("UPDATE head SET version = %s", [len(MIGRATIONS)])


def check_durability(
    name: str, is_vouched_for: bool, fsync: str, full_pages: str, commit: str, standbys: str
) -> None:
    """Refuse server settings under which a commit could be lost.

    `is_vouched_for` is the operator's word that the storage never tears a page.
    """
    tears = full_pages != "on" and not is_vouched_for
    faults = {
        "fsync = off": fsync != "on",
        "full_page_writes = off": tears,
        # With a synchronous standby, the weaker levels do not wait for its disk.
        f"synchronous_commit = {commit}": commit == "off"
        or (bool(standbys) and commit in ("local", "remote_write")),
    }
    if found := [fault for fault, is_present in faults.items() if is_present]:
        hosted = f". If your host's storage never tears a page, add `{VOUCHER}` to the URL" * tears
        raise Misconfigured(
            f"{name} has {' and '.join(found)}, so it could lose a record after its receipt; "
            f"set {'them' if found[1:] else 'it'} to on{hosted}"
        )
