import shutil
import sqlite3
import threading
from contextlib import closing

import pytest

from deedlog.errors import InvalidInput, Misconfigured, Refused, VerificationFailed
from deedlog.format import acts
from deedlog_ledger.access.grants import Grants
from deedlog_ledger.custody.backup import copy_ledger, restore, take_new_origin
from deedlog_ledger.folder import Folder
from deedlog_ledger.sqlite.audit import audit_folder
from deedlog_ledger.writing.writer import Writer
from tests.ledger.custody.test_keys import handover, register, revoke
from tests.support.operator import Operator, files_with, step


@pytest.fixture
def old(tmp_path):
    """A ledger that a test may damage or replace."""
    operator = Operator(tmp_path / "old")
    operator.put(step(1, text="SECRET"), step(1, "other", "kept"))
    yield operator
    operator.writer.close()


def back_up(operator, name="backup"):
    copy_ledger(operator.folder, path := operator.folder.root.with_name(name), secrets=True)
    return Folder(path)


def test_backups_taken_during_appends_and_erasures_pass_their_audit(operator):
    done = threading.Event()

    def work():
        for n in range(2000):
            [index] = operator.put(step(n, text="x" * 3000))
            if n % 5 == 0:
                operator.enact(acts.Erasure(indexes=[(index, index)]))
            if done.is_set():
                return

    (thread := threading.Thread(target=work)).start()
    backups = [back_up(operator, f"backup{n}") for n in range(5)]
    done.set()
    thread.join()
    sizes = [audit_folder(each, operator.pinned).size for each in backups]
    assert sizes == sorted(sizes)


def test_the_newest_backup_goes_on_under_its_origin(old, tmp_path):
    backup = back_up(old)
    old.close()
    restored = restore(backup, Folder(tmp_path / "new"), key=old.pinned)
    assert restored.now == restored.audited
    with closing(Operator(tmp_path / "new")) as new:
        new.put(step(2))
        assert (new.pinned, new.texts(), new.audit().size) == (old.pinned, {"SECRET", "kept"}, 4)


@pytest.mark.parametrize("in_place", [False, True])
def test_an_older_backup_takes_a_new_origin_and_erases_again(old, tmp_path, in_place):
    backup = back_up(old)
    old.put(step(2, "other", "lost"))
    old.erase(episode="e")
    old.erase(matching="lost")
    old.enact(acts.Hold(kind="episode", episode="other"))
    old.enact(handover(old))
    old.close()
    target = old.folder if in_place else Folder(tmp_path / "new")
    for choice in (None, False):
        with pytest.raises(Refused, match="behind its last published checkpoint"):
            restore(backup, target, new_origin=choice, replace=True)
    assert (old.audit().size, files_with(target.root, "SECRET")) == (8, [])
    restored = restore(backup, target, new_origin=True, replace=True)
    assert restored.erased_again == 1
    assert [each.type for each in restored.lost] == ["ledger.hold", "ledger.log_key"]
    with closing(Operator(target.root)) as new:
        new.put(step(3, text="SECRET"), step(2, "other", "sent again"))
        assert new.texts() == {"kept", "sent again"}
        assert new.pinned == restored.now.key
        assert new.audit().checkpoint.origin != old.pinned.name
    assert files_with(target.root, "SECRET") == []
    with pytest.raises(VerificationFailed):
        audit_folder(target, old.pinned)


def test_a_restore_revives_no_revoked_key_and_lets_nothing_held_expire(old):
    key = register(old)
    old.enact(acts.Retention(seconds=1))
    backup = back_up(old)
    old.enact(revoke(key))
    old.enact(acts.Hold(kind="episode", episode="e"))
    old.close()
    restored = restore(backup, old.folder, new_origin=True, replace=True)
    assert (restored.audited.retention, restored.now.retention) == (1, None)
    old.open()
    assert "revoked" in old.refusal(old.signed(step(2), key))
    assert audit_folder(old.folder, restored.now.key).size == restored.now.checkpoint.size


def test_erasures_under_a_later_origin_reach_an_older_backup(old):
    early = back_up(old, "early")
    old.put(step(1, "third", "only in late"))
    late = back_up(old, "late")
    old.close()
    restore(early, old.folder, new_origin=True, replace=True)
    old.open()
    old.enact(acts.Erasure(indexes=[(1, 1), (3, 3)]))  # index 3 is another record in `late`
    old.close()
    restore(late, old.folder, new_origin=True, replace=True)
    old.open()
    assert old.texts() == {"kept", "only in late"}


def test_with_nothing_published_in_sight_the_operator_must_choose(old, tmp_path):
    backup, new = back_up(old), Folder(tmp_path / "new")
    old.put(step(2))
    old.close()
    moved = old.folder.root.rename(tmp_path / "moved")
    with pytest.raises(Refused, match="--same-origin"):
        restore(backup, new)
    with pytest.raises(Refused, match="behind"):
        restore(backup, new, published=moved)
    assert not restore(backup, new, new_origin=False).knew_published


def test_a_database_that_was_put_back_by_hand_is_not_signed(old):
    backup = back_up(old)
    old.erase(episode="e")
    old.close()
    old.folder.database.unlink()
    with pytest.raises(VerificationFailed, match="missing or empty"):
        Writer(old.folder, "main")
    shutil.copy(backup.database, old.folder.database)
    with pytest.raises(VerificationFailed, match=r"behind .* `deedlog restore --new-origin"):
        Writer(old.folder, "main")
    assert take_new_origin(old.folder).erased_again == 1
    old.open()
    assert (old.texts(), files_with(old.folder.root, "SECRET")) == ({"kept"}, [])


def test_another_history_of_the_same_length_is_not_signed(old):
    with closing(Operator(back_up(old).root)) as twin:
        twin.put(step("twin"))
    old.put(step("own"))
    old.close()
    shutil.copy(twin.folder.database, old.folder.database)
    with pytest.raises(VerificationFailed, match="not those of its last published checkpoint"):
        Writer(old.folder, "main")


def test_nothing_is_restored_from_a_bad_backup_or_over_a_ledger(old, tmp_path):
    backup, new = back_up(old), Folder(tmp_path / "new")
    with pytest.raises(Misconfigured, match="another ledger process"):
        restore(backup, old.folder, replace=True)
    old.close()
    with pytest.raises(Refused, match="--replace"):
        restore(backup, old.folder)
    with closing(sqlite3.connect(backup.database)) as db, db:
        db.execute("UPDATE contents SET content = CAST('{}' AS BLOB) WHERE idx = 2")
    with pytest.raises(VerificationFailed, match="record 2"):
        restore(backup, new)
    backup.database.write_bytes(backup.database.read_bytes()[:9000])
    with pytest.raises(InvalidInput, match="malformed"):
        restore(backup, new)
    assert [each.name for each in new.root.iterdir()] == ["locks"]


def test_a_locked_ledger_comes_back_locked(old, tmp_path):
    old.folder.part("access")
    (old.folder.root / "access/grants.json").write_text('{"grants": []}')
    backup = back_up(old)
    ((new := Folder(tmp_path / "new")).part("access") / "services.nk").touch()
    restore(backup, new)
    assert Grants(new).refresh().locked


def test_an_archive_has_no_keys_and_no_copy_lies_in_the_data_folder(old, tmp_path):
    copy_ledger(old.folder, archive := tmp_path / "archive", secrets=False)
    assert files_with(archive, "PRIVATE KEY") == []
    assert audit_folder(Folder(archive), old.pinned).size == 3
    for destination in (archive, old.folder.root / "copy"):
        with pytest.raises(Misconfigured):
            copy_ledger(old.folder, destination, secrets=True)
