import shutil
import sqlite3
import tracemalloc
from contextlib import closing

import pytest

from deedlog.bundles import verify_bundle
from deedlog.errors import Unavailable, VerificationFailed
from deedlog.format import acts
from deedlog.log import LEDGER_EPISODE
from deedlog.proofs import Checkpoint
from deedlog.verify.audit import Expectations, audit
from deedlog_ledger.folder import Folder
from deedlog_ledger.sqlite.audit import audit_folder
from tests.support.forgery import Forgery, forgeries
from tests.support.scenario import Ledger, begun, step

# Refused events were never recorded, so nothing signs the list of them.
NOT_EVIDENCE = {"rejections", "rejection_codes"}


def altered(value):
    match value:
        case bytes():
            return value[:-1] + bytes([value[-1] ^ 1]) if value else b"{}"
        case str():
            return value[:-9] + "AB"[value[-9:-8] == "A"] + value[-8:]
        case int():
            return value + 1000
    return b"{}"


def changes(db):
    """For every table: each cell changed, each row deleted, and a row added."""
    for (table,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
        if table in NOT_EVIDENCE:
            continue
        columns = [row[1] for row in db.execute(f"PRAGMA table_info({table})")]
        rows = db.execute(f"SELECT * FROM {table}").fetchall()
        where = " AND ".join(f"{column} IS ?" for column in columns)
        for row in rows:
            yield table, f"DELETE FROM {table} WHERE {where}", row
            for column, value in zip(columns, row, strict=True):
                yield (
                    table,
                    f"UPDATE {table} SET {column} = ? WHERE {where}",
                    (altered(value), *row),
                )
        added = [*map(altered, rows[-1])] if rows else [1] * len(columns)
        yield table, f"INSERT INTO {table} VALUES ({', '.join('?' * len(columns))})", added


def run(path, sql, values=None):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.executescript("PRAGMA synchronous = OFF; PRAGMA ignore_check_constraints = ON;")
        db.executescript(sql) if values is None else db.execute(sql, values)


@pytest.fixture
def stopped(ledger, tmp_path):
    """Makes a folder with nothing but a new copy of the database."""

    def copy():
        for old in tmp_path.glob("ledger.db*"):
            old.unlink()
        with closing(sqlite3.connect(tmp_path / "ledger.db")) as db, closing(ledger.log.db) as own:
            db.execute("PRAGMA synchronous = OFF")
            own.backup(db)
        return Folder(tmp_path)

    return copy


def test_a_sound_ledger_passes(ledger, stopped):
    steps = []
    report = audit_folder(stopped(), ledger.key, progress=lambda *step: steps.append(step))
    assert (report.size, report.episodes, report.erased) == (15, 3, 1)
    assert report.signed == {"ledger": 1, "unsigned": 7, "service": 5, "agent": 1, "relayed": 1}
    assert steps[-1] == (15, 15)


def test_every_change_to_every_table_is_caught(ledger, stopped):
    key, tables, missed = ledger.key, set(), []
    for table, sql, values in changes(ledger.log.db):
        folder = stopped()
        run(folder.database, sql, values)
        tables.add(table)
        try:
            audit_folder(folder, key)
            missed.append((sql, values))
        except VerificationFailed:
            pass
    assert missed == []
    assert tables >= {"leaves", "contents", "tree", "checkpoint", "episodes", "tags", "erased"}


@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        ("UPDATE contents SET content = CAST('{}' AS BLOB) WHERE idx = 3", "content of record 3"),
        ("UPDATE leaves SET leaf = CAST(leaf AS TEXT) WHERE idx = 3", "record 3"),
        ("UPDATE leaves SET leaf = 7 WHERE idx = 3", "record 3"),
        ("UPDATE checkpoint SET note = CAST(x'ff' AS TEXT)", "UTF-8"),
        ("DELETE FROM leaves WHERE idx = 14", "record 14 is missing"),
        (
            "UPDATE contents SET salt = NULL, content = NULL WHERE idx = 3;"
            "INSERT INTO erased SELECT idx, episode FROM leaves WHERE idx = 3",
            "record 3 is missing, and no erasure",
        ),
        ("DROP TABLE tags", "'tags'"),
        ("PRAGMA user_version = 0", "version"),
        ("CREATE TRIGGER t AFTER INSERT ON tags BEGIN DELETE FROM tags; END", "trigger"),
        (
            "DROP VIEW records; CREATE VIEW records AS SELECT * FROM leaves NATURAL JOIN contents",
            "view 'records'",
        ),
        (
            "DROP INDEX leaves_by_episode;"
            "CREATE INDEX leaves_by_episode ON leaves (episode) WHERE idx != 3;"
            "PRAGMA writable_schema = ON;"
            "UPDATE sqlite_master SET sql = replace(sql, ' WHERE idx != 3', '')",
            "leaves_by_episode",
        ),
    ],
)
def test_a_change_is_named(ledger, stopped, sql, reason):
    folder = stopped()
    run(folder.database, sql)
    with pytest.raises(VerificationFailed, match=reason):
        audit_folder(folder, ledger.key)


@pytest.mark.parametrize("keep", [50, 9000])
def test_a_file_that_is_cut_off_fails(ledger, stopped, keep):
    folder = stopped()
    folder.database.write_bytes(folder.database.read_bytes()[:keep])
    with pytest.raises(VerificationFailed, match="damaged"):
        audit_folder(folder, ledger.key)


def test_a_folder_with_no_ledger_is_left_alone(ledger, tmp_path):
    with pytest.raises(Unavailable, match="no ledger"):
        audit_folder(Folder(tmp_path), ledger.key)
    assert list(tmp_path.iterdir()) == []


def test_the_operators_forgeries_fail_for_their_own_reasons(ledger):
    assert audit(Forgery(ledger).add(step("new")), ledger.key).size == 16
    repeated = ("an id used twice", Forgery(ledger).add(step("plan")), "repeats the id")
    for name, forgery, reason in (*forgeries(ledger), repeated):
        with pytest.raises(VerificationFailed) as refusal:
            audit(forgery, ledger.key)
        assert reason in str(refusal.value), name


def test_a_remembered_checkpoint_catches_rollbacks_and_forks(ledger, copied, tmp_path):
    before = Expectations(Checkpoint.unverified(ledger.log.checkpoint()))
    now = Expectations(audit_folder(copied.write(step("a")).folder, ledger.key, before).checkpoint)
    fork = Ledger(shutil.copytree(ledger.path, tmp_path / "fork"))
    with pytest.raises(VerificationFailed, match="rolled back"):
        audit_folder(fork.folder, ledger.key, now)
    for id in "bc":  # at the same size, and then past it
        with pytest.raises(VerificationFailed, match="forked"):
            audit_folder(fork.write(step(id)).folder, ledger.key, now)


def test_the_policys_witnesses_must_have_seen_this_history(ledger, copied, tmp_path):
    assert audit_folder(ledger.folder, ledger.policy).witnessed.quorum_size == 14
    fork = Ledger(shutil.copytree(ledger.path, tmp_path / "fork"))
    copied.write(step("a")).witness(1_800_009_999)
    shutil.copy(copied.path / "cosignatures.db", fork.path)
    with pytest.raises(VerificationFailed, match="rolled back"):
        audit_folder(fork.folder, ledger.policy)
    with pytest.raises(VerificationFailed, match="forked"):
        audit_folder(fork.write(step("b")).folder, ledger.policy)
    (fork.path / "cosignatures.db").unlink()
    with pytest.raises(VerificationFailed, match="quorum"):
        audit_folder(fork.folder, ledger.policy)


def test_an_audit_proves_the_ledgers_word_false(ledger):
    def check(bundle):
        heads = [verify_bundle(bundle, ledger.key).head]
        return audit_folder(ledger.folder, ledger.key, Expectations(heads=heads))

    check(ledger.bundle())
    with pytest.raises(VerificationFailed, match="another last record"):
        check(Forgery(ledger).bundle(omit=[ledger.index("end")]))
    acts_by_type = {each.event.type: each.index for each in ledger.log.episode(LEDGER_EPISODE)}
    with pytest.raises(VerificationFailed, match="leaves out the key record"):
        check(Forgery(ledger).bundle(omit=[acts_by_type[acts.Revocation.type]]))


def test_an_erasure_during_the_audit_is_no_fault(copied):
    subject = Forgery(copied)
    notes = [subject.checkpoint()]
    subject.records = Forgery(copied.erase("plan")).records
    subject.checkpoint = lambda: notes.pop() if notes else Forgery.checkpoint(subject)
    assert audit(subject, copied.key).erased == 2


def test_memory_does_not_grow_with_the_log(tmp_path):
    def peak(ledger):
        tracemalloc.start()
        try:
            audit_folder(ledger.folder, ledger.key)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    def episodes(numbers):
        return (step("a", episode=f"{number:0200}") for number in numbers)

    ledger = begun(tmp_path).write(*episodes(range(2000)))
    small = peak(ledger)
    assert peak(ledger.write(*episodes(range(2000, 6000)))) < small * 1.05
