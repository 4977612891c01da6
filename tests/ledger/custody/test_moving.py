"""A ledger goes to PostgreSQL and back, and is backed up and restored there."""

import json
import shutil
from contextlib import closing

import pytest

from deedlog.bundles import verify_bundle
from deedlog.errors import DeedlogError, Misconfigured, Refused, Unavailable, VerificationFailed
from deedlog.format import acts
from deedlog.log import Selection
from deedlog.policy import Policy
from deedlog.verify.audit import Expectations
from deedlog_ledger.access.grants import Grants
from deedlog_ledger.custody.backup import copy_ledger, restore
from deedlog_ledger.custody.bundling import make_bundle
from deedlog_ledger.custody.copying import Copier
from deedlog_ledger.custody.left_behind import remove_copies
from deedlog_ledger.custody.moving import move
from deedlog_ledger.folder import Folder, Server
from deedlog_ledger.opening import storage_of
from deedlog_ledger.postgres.storage import PostgresStorage
from deedlog_ledger.sqlite.storage import SqliteStorage
from tests.support.harness import deedlog
from tests.support.operator import Operator, files_with, start, step
from tests.support.tokens import revoke, token_for
from tests.system.test_fixtures import HOME, SERVED, verified


def everything(folder):
    storage = storage_of(folder)
    with closing(storage.reader()) as log:
        kept = list(log.scan(Selection())), log.checkpoint(), log.rejections(0, 99), log.spared()
    return kept, sorted(storage.cosigned()), Grants(folder).refresh().all


@pytest.fixture
def ledger(tmp_path):
    """Running, with some of each thing that a ledger keeps."""
    with closing(Operator(tmp_path / "data")) as operator:
        operator.put(start("a"), step(1, "a", "long " * 9000), step(1, "b", "private"))
        operator.erase(episode="b")
        operator.hold = operator.enact(acts.Hold(kind="episode", episode="b"))
        operator.put(step(2, "b", "held"))
        operator.refusal({"episode": "a"})
        token_for(operator.folder.root, "admin")
        yield operator


def test_release_1s_ledger_moves_there_and_back_and_its_evidence_holds(database, tmp_path):
    folder = Folder(shutil.copytree(HOME / "ledger", tmp_path / "ledger"))
    policy, before = Policy.load(HOME / "policy"), everything(folder)
    audit = ["audit", "--dir", folder.root, "--policy", HOME / "policy", "--json"]
    audit += ["--state", tmp_path / "state", "--bundle", HOME / "bundle.json"]
    first = json.loads(deedlog(*audit).stdout)
    for to in (database.url, "sqlite"):
        said = deedlog("move", to, "--dir", folder.root).stdout
        assert (f"15 records of {first['origin']}" in said, "hunter2" in said) == (True, False)
        assert (bool(folder.server), everything(folder)) == (to != "sqlite", before)
        assert json.loads(deedlog(*audit).stdout) == first | {"extends": 15}
        episode = verified().head.contents.heads[0].episode
        bundle = make_bundle(folder, storage_of(folder).reader(), [episode])
        verify_bundle(json.dumps(bundle), policy)


def test_release_1s_conclusions_move_too(database, tmp_path):
    folder = Folder(shutil.copytree(SERVED / "ledger", tmp_path / "ledger"))
    before, key = everything(folder), (SERVED / "key").read_text().strip()
    head = verify_bundle((SERVED / "packet.json").read_bytes(), key).head
    for to in (database.url, None):
        move(folder, to)
        assert everything(folder) == before
        assert storage_of(folder).audit(key, Expectations(heads=[head])).size == len(before[0][0])


def test_a_running_ledger_moves_with_what_it_did_meanwhile(ledger, database, monkeypatch):
    catch_up = Copier.catch_up
    for to in (database.url, None, database.url):
        old, late = storage_of(ledger.folder), f"late-{ledger.writer.size}"
        ledger.put(step(1, late, "to be erased"))

        def meanwhile(copier, old=old, late=late):
            catch_up(copier)
            if not old.seal():
                ledger.erase(episode=late)
                ledger.put(step(late, "a"))
                ledger.refusal({"episode": late})
                ledger.before = everything(ledger.folder)

        monkeypatch.setattr(Copier, "catch_up", meanwhile)
        move(ledger.folder, to)
        assert everything(ledger.folder) == ledger.before
        assert to or files_with(ledger.folder.root, "to be erased") == []
        with pytest.raises(DeedlogError, match=r"has been moved|there is no ledger"):
            ledger.put(step("too late", "a"))
        with pytest.raises(Misconfigured, match="has been moved to"):
            old.prepare()
        assert not old.exists() and ledger.audit()
        ledger.reopen()
    ledger.enact(acts.Release(hold=ledger.hold))
    assert ledger.texts() == {"long " * 9000}


def test_a_copy_that_fails_its_audit_changes_nothing(ledger, database):
    ledger.writer._store.db.execute("UPDATE contents SET content = x'7b7d' WHERE idx = 2")
    with pytest.raises(VerificationFailed, match="record 2"):
        move(ledger.folder, database.url)
    ledger.put(step(2, "a"))
    assert ledger.folder.server is None
    assert database.sql("SELECT FROM pg_namespace WHERE nspname LIKE 'deedlog%'") == []


@pytest.mark.parametrize(("owner", "stage"), [(PostgresStorage, "install"), (Folder, "remember")])
def test_a_move_that_is_cut_short_can_only_be_finished(ledger, database, monkeypatch, owner, stage):
    before = everything(ledger.folder)
    ledger.close()
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(owner, stage, lambda *_: 1 / 0)
        move(ledger.folder, database.url)
    for attempt in (ledger.open, lambda: move(ledger.folder, f"{database.url}-other")):
        with pytest.raises(Misconfigured, match="run it again"):
            attempt()
    move(ledger.folder, database.url)
    assert everything(ledger.folder) == before and not SqliteStorage(ledger.folder).exists()


def test_no_other_ledger_is_overwritten(ledger, database, tmp_path):
    Operator(tmp_path / "other", url=database.url).close()
    with pytest.raises(Refused, match="already holds a ledger"):
        move(ledger.folder, database.url)
    with pytest.raises(Refused, match="already"):
        move(ledger.folder, None)
    ledger.put(step(2, "a"))


def test_a_ledger_locked_since_its_backup_stays_locked_when_the_server_is_lost(database, tmp_path):
    with closing(Operator(tmp_path / "data", url=database.url)) as ledger:
        copy_ledger(ledger.folder, tmp_path / "backup", secrets=True)
        token = token_for(ledger.folder.root, "admin")
    database.sql("DROP SCHEMA deedlog_main CASCADE")
    restore(Folder(tmp_path / "backup"), Folder(ledger.folder.root))
    assert Grants(Folder(tmp_path / "elsewhere", ledger.folder.given)).refresh().of_token(token)


def test_a_backup_from_postgres_is_restored_to_either(ledger, database, tmp_path):
    ledger.close()
    move(ledger.folder, database.url)
    ledger.open()
    token_for(ledger.folder.root, "auditor")
    before, backup = everything(ledger.folder), Folder(tmp_path / "backup")
    copy_ledger(ledger.folder, backup.root, secrets=True)
    assert files_with(backup.root, "hunter2") == []
    restore(backup, own := Folder(tmp_path / "own"))
    assert (everything(own), own.server) == (before, None)

    there = Folder(tmp_path / "there", Server(database.url, "main"))
    with pytest.raises(Refused, match="already holds a ledger"):
        restore(backup, there)
    with pytest.raises(Misconfigured, match="another process is writing"):
        restore(backup, there, replace=True)
    ledger.erase(episode="a")
    token_for(ledger.folder.root, "viewer")
    ledger.close()
    with pytest.raises(Refused, match="two histories"):
        restore(backup, there, replace=True)
    assert restore(backup, there, replace=True, new_origin=True).erased_again == 2
    with closing(Operator(there.root)) as restored:
        assert (restored.texts(), len(Grants(there).refresh().all)) == ({"held"}, 3)
        restored.put(step(1, "c"))


def test_a_move_leaves_no_copy_of_the_content(ledger, database):
    ledger.put(step(1, "c", "4111-private"))
    ledger.close()
    move(ledger.folder, database.url)
    assert files_with(ledger.folder.root, "4111-private") == []
    move(ledger.folder, None)
    tables = "SELECT tablename FROM pg_tables WHERE schemaname ~ 'deedlog'"
    assert database.sql(tables) == [("head",)]
    with pytest.raises(Unavailable, match="has been moved"):  # so its gateway is not unlocked
        Grants(Folder(ledger.folder.root / "other", Server(database.url, "main"))).refresh()
    assert not ledger.folder.moving_file.exists()


def test_a_copy_that_could_not_be_removed_is_named_and_removed_later(ledger, database, monkeypatch):
    def refuse(*_):
        raise Unavailable("no answer")

    ledger.close()
    move(ledger.folder, database.url)
    with monkeypatch.context() as patched:
        patched.setattr(PostgresStorage, "drop_content", refuse)
        assert "no answer" in move(ledger.folder, None).left[0]
    assert database.sql("SELECT FROM contents LIMIT 1")
    assert remove_copies(ledger.folder) == []
    assert not database.sql("SELECT FROM pg_tables WHERE tablename = 'contents'")


def test_a_revocation_that_the_database_lost_goes_with_a_backup_and_a_move(ledger, database):
    ledger.close()
    move(ledger.folder, database.url)
    token = token_for(ledger.folder.root, "auditor", "gone")
    before = storage_of(ledger.folder).read_grants()
    revoke(ledger.folder.root, "gone")
    storage_of(ledger.folder).write_grants(before)
    copy_ledger(ledger.folder, backup := ledger.folder.root.with_name("backup"), secrets=True)
    move(ledger.folder, None)
    for folder in (Folder(backup), ledger.folder):
        assert Grants(folder).refresh().of_token(token).state == "revoked"
