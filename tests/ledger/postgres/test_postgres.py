"""What a ledger on PostgreSQL must do beyond the contract of every store."""

import os
import shutil
from contextlib import closing

import psycopg
import pytest

from deedlog.errors import Misconfigured, Unavailable, VerificationFailed
from deedlog.format import strictjson
from deedlog.log import Selection, Tag
from deedlog_ledger.access.grants import Grants, Role
from deedlog_ledger.custody.backup import take_new_origin
from deedlog_ledger.folder import Folder, Server
from deedlog_ledger.opening import prepared, storage_of
from deedlog_ledger.postgres import reader
from deedlog_ledger.postgres.connections import connections_to
from deedlog_ledger.postgres.store import PostgresStore
from deedlog_ledger.writing.writer import Writer
from tests.support.harness import eventually
from tests.support.operator import Operator, files_with, start, step
from tests.support.tokens import revoke, token_for

WRITER = "SELECT pg_terminate_backend(pid, 5000) FROM pg_locks WHERE locktype = 'advisory'"


@pytest.fixture
def ledger(database, tmp_path):
    with closing(Operator(tmp_path / "a", url=database.url)) as operator:
        operator.put(start("a"), step(1, "a", "kept", used=["f"]), step(1, "b", "4111-private"))
        yield operator


def test_the_folder_remembers_the_server_and_the_server_has_no_key(ledger, database):
    assert storage_of(Folder(ledger.folder.root)).reader().size() == 4
    assert ledger.folder.server_file.stat().st_mode & 0o777 == 0o600
    assert not ledger.folder.database.exists()
    database.sql("CHECKPOINT")
    keys = [each.read_text().split()[-4:] for each in ledger.folder.root.glob("keys/*")]
    secrets = [max(words, key=len) for words in keys]
    assert len(secrets) == 6
    assert files_with(database.server.data / "base", *secrets) == []


def test_several_ledgers_share_a_database(ledger, database, tmp_path):
    for number, name in enumerate(["Main", "x" * 100 + "1", "x" * 100 + "2"]):
        with Writer(Folder(tmp_path / str(number), Server(database.url, name)), name) as other:
            assert (other.size, other.charter.name) == (1, name)
    assert ledger.put(step(2, "a")) == [4]


def test_a_second_writer_is_refused_and_so_is_one_without_the_keys(ledger, database, tmp_path):
    with pytest.raises(Misconfigured, match="another process is writing"):
        Writer(ledger.folder, "main")
    ledger.close()
    with pytest.raises(Misconfigured, match="lacks its keys"):
        Operator(tmp_path / "b", url=database.url)


def test_a_folder_with_a_ledger_of_its_own_must_be_moved(database, tmp_path):
    Operator(tmp_path).close()
    with pytest.raises(Misconfigured, match="deedlog move"):
        Operator(tmp_path, url=database.url)
    assert Folder(tmp_path).server is None


@pytest.mark.parametrize(
    "url",
    [
        "mysql://u:hunter2@127.0.0.1/d",
        "postgresql://u:x@hunter2@127.0.0.1/d",
        "postgresql://u:hunter2%zz@127.0.0.1/d",
        "postgresql://u:hunter2/x@127.0.0.1/d",
        "postgresql://u:x?hunter2=1@127.0.0.1/d?nonsense=1",
    ],
)
def test_a_bad_url_is_refused_without_its_password(url, tmp_path):
    with pytest.raises(Misconfigured, match="must be a URL such as") as refusal:
        prepared(Folder(tmp_path, Server(url, "main")))
    assert "hunter2" not in str(refusal.value)


def test_a_misspelt_parameter_and_the_wrong_database_are_named(ledger, database, postgres):
    for url, words in ((f"{database.url}?sslmod=a", '"sslmod"'), (postgres.url, database.name)):
        with pytest.raises(Misconfigured, match=words):
            prepared(Folder(ledger.folder.root, Server(url, "main")))
    assert postgres.sql("SELECT FROM pg_namespace WHERE nspname = 'deedlog_main'") == []


@pytest.mark.parametrize(
    "loss", ["DELETE FROM grants", "UPDATE grants SET (version, document) = (TABLE public.old)"]
)
def test_a_database_that_falls_back_lets_nobody_back_in(ledger, database, tmp_path, loss):
    token = token_for(ledger.folder.root, "auditor", "gone")
    database.sql("CREATE TABLE public.old AS SELECT version, document FROM grants")
    revoke(ledger.folder.root, "gone")
    ledger.close()
    database.sql(loss)
    assert Grants(ledger.folder).refresh().of_token(token).state == "revoked"
    take_new_origin(ledger.folder)
    elsewhere = Grants(Folder(tmp_path / "b", ledger.folder.given)).refresh()
    assert (elsewhere.locked, elsewhere.of_token(token).state) == (True, "revoked")


def test_a_missing_database_is_named_and_not_remembered(database, tmp_path):
    with pytest.raises(Unavailable, match="does not exist") as refusal:
        prepared(Folder(tmp_path, Server(f"{database.url}x", "main")))
    assert ("hunter2" in str(refusal.value), Folder(tmp_path).server) == (False, None)


@pytest.mark.parametrize("setting", ["fsync", "full_page_writes", "synchronous_commit"])
def test_a_server_that_could_lose_a_commit_gets_none(ledger, postgres, setting):
    postgres.set(setting, "off")
    try:
        with pytest.raises(Misconfigured, match=f"{setting} = off"):
            eventually(lambda: not ledger.put(step(ledger.writer.size, "a")))  # once it is told
        with pytest.raises(Misconfigured, match=f"{setting} = off"):
            ledger.reopen()
    finally:
        postgres.set(setting, "on")


def test_unlogged_tables_and_later_schemas_are_refused(ledger, database):
    ledger.close()
    database.sql("ALTER TABLE contents SET UNLOGGED")
    with pytest.raises(Misconfigured, match=r"contents .* is unlogged"):
        ledger.open()
    database.sql("UPDATE head SET version = 99")
    with pytest.raises(Misconfigured, match="upgrade Deedlog"):
        ledger.open()


@pytest.mark.parametrize("has_committed", [False, True])
def test_a_commit_with_no_answer_ends_in_one_record(ledger, database, monkeypatch, has_committed):
    run = PostgresStore._rows

    def cut_off(store, sql, values=None):
        if sql == "COMMIT":
            if has_committed:
                run(store, sql)
            database.sql(WRITER)
        return run(store, sql, values)

    with monkeypatch.context() as patch, pytest.raises(Unavailable):
        patch.setattr(PostgresStore, "_rows", cut_off)
        ledger.put(step(2, "a"))
    ledger.reopen()
    [receipt] = ledger.send(step(2, "a"))
    assert (receipt.status, receipt.index) == ("duplicate" if has_committed else "recorded", 4)
    assert ledger.audit().size == 5


def test_a_writer_that_was_replaced_commits_nothing(ledger, database, tmp_path):
    database.sql(WRITER)
    with closing(Operator(shutil.copytree(tmp_path / "a", tmp_path / "b"))) as successor:
        assert successor.put(step("new", "a")) == [4]
        with pytest.raises(Unavailable):
            ledger.put(step("old", "a"))
        with pytest.raises(Unavailable):
            ledger.writer.check_turn()
        database.sql("UPDATE head SET turn = turn + 1")  # as if a pooler had mixed up the sessions
        with pytest.raises(Unavailable, match="taken over"):
            successor.put(step("later", "a"))
        assert successor.audit().size == 5


def test_a_checkpoint_that_only_others_have_heard_of_stops_the_signing(ledger, tmp_path):
    ledger.close()
    earlier = ledger.writer.checkpoint
    Writer(ledger.folder, "main", heard=[earlier, "nonsense"]).close()
    later = earlier.replace("\n4\n", "\n5\n")
    for heard in ([later], []):  # and it is not forgotten
        with pytest.raises(VerificationFailed, match="4 records of 5"):
            Writer(ledger.folder, "main", heard=heard)


def test_erased_rows_are_vacuumed_once_no_transaction_can_see_them(ledger, database):
    storage, noise = storage_of(ledger.folder), os.urandom(20_000).hex()
    ledger.put(step(2, "b", noise))  # one piece, long enough for the table's TOAST
    database.sql("CREATE EXTENSION pgstattuple; ANALYZE")
    tables = "SELECT unnest(ARRAY[oid, reltoastrelid]) FROM pg_class WHERE relname = 'pieces'"
    tables += " UNION ALL SELECT 'contents'::regclass::oid"
    dead = f"SELECT dead_tuple_count > 0 FROM ({tables}) AS t (id), pgstattuple(id)"
    with psycopg.connect(database.url) as backup:
        backup.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        assert backup.execute("SELECT count(*) FROM contents").fetchone() == (5,)
        ledger.erase(episode="b")
        assert database.sql("SELECT idx FROM contents WHERE idx < 5") == [(0,), (1,), (2,)]
        vacuums = "SELECT vacuum_count FROM pg_stat_user_tables WHERE relname = 'contents'"
        eventually(lambda: database.sql(vacuums)[0][0] > 1)
        assert (storage.is_scrubbed(), database.sql(dead)) == (False, [(True,)] * 3)
        ledger.reopen()  # the next writer takes the work up
    eventually(storage.is_scrubbed)
    assert database.sql(dead) == [(False,)] * 3
    assert database.sql("SELECT attname FROM pg_stats WHERE tablename = 'contents'") == [("idx",)]

    assert database.sql("SELECT attname FROM pg_stats WHERE tablename = 'pieces'") == [("id",)]

    database.sql("VACUUM FULL contents, pieces")
    database.sql("CHECKPOINT")
    [[oid]] = database.sql("SELECT oid FROM pg_database WHERE datname = current_database()")
    files = database.server.data / "base" / str(oid)
    assert files_with(files, "4111-private", noise[1000:1040]) == []
    assert files_with(files, '"kept"') != []
    assert ledger.audit().erased == 2


@pytest.mark.parametrize(
    ("damage", "finding"),
    [
        ("UPDATE contents SET content = '{}' WHERE idx = 2", "record 2"),
        ("DELETE FROM contents WHERE idx = 2", "no erasure record lists it"),
        ("UPDATE leaves SET episode = 'other' WHERE idx = 2", "'leaves' is wrong about record 2"),
        ("UPDATE leaves SET hashes = leaf WHERE idx = 3", "'leaves' is wrong about record 3"),
        ("DELETE FROM tags WHERE idx = 2", "'tags' is wrong about record 2"),
        ("INSERT INTO tags VALUES ('x', 2)", "'tags' has"),
        ("INSERT INTO contents VALUES (9, '', '')", "'contents' has"),
        ("UPDATE episodes SET length = 1", "'episodes' is wrong about record 1"),
        ("INSERT INTO spared VALUES (1)", "no legal hold"),
        ("CREATE TABLE more () INHERITS (leaves)", "'leaves' is not as Deedlog defines it"),
    ],
)
def test_the_audit_finds_what_was_changed(ledger, database, damage, finding):
    database.sql(damage)
    with pytest.raises(VerificationFailed, match=finding):
        ledger.audit()


def test_every_folder_sees_the_same_grants(ledger, database, tmp_path):
    here, there = Grants(ledger.folder), Grants(Folder(tmp_path / "b", ledger.folder.given))
    assert not there.refresh().locked
    with here.changing():
        here.add(Role.PUBLISHER, "app", "tester", token="secret")
        here.save()
    assert there.refresh().of_token("secret").name == "app"
    end = {"episode": "c", "id": "end", "type": "episode.ended"}
    sent = [("app", start("c")), ("other", end), ("app", end), ("app", end | {"episode": "a"})]
    receipts = ledger.writer.append((source, strictjson.dumps(event)) for source, event in sent)
    assert [each.code for [each] in receipts] == [None, "forbidden", None, "forbidden"]


def test_no_selection_walks_the_log(ledger, database):
    ledger.put(*(step(n, f"long-{n % 3}", used=["f"]) for n in range(3000)))
    database.sql("ANALYZE")
    selections = [
        Selection(episode="b"),
        Selection(episode="b", reverse=True, limit=1),
        Selection(episode="long-1", id="2998"),
        Selection(tag=Tag.RULES, reverse=True),
        Selection(tag=Tag.used("f"), limit=1),
        Selection(firsts=True),
        Selection(reverse=True, limit=1),
    ]
    read = "SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class WHERE oid > 16383"
    with closing(connections_to(database.url, "deedlog_main").open()) as db:
        for selection in selections:
            with db.transaction():
                [[before]] = db.execute(read)
                assert db.execute(*reader._query(selection), prepare=True).rowcount
                [[after]] = db.execute(read)
            assert 0 < after - before < 40, selection
