"""Makes backups and archives of a ledger, and restores a ledger from a backup.

A backup holds the private keys, so the ledger can continue from it. An archive can only be audited.

Each is a folder laid out like a data folder with SQLite, wherever the ledger lies. So
`deedlog audit --dir` reads it as it is.
"""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from deedlog.errors import InvalidInput, Misconfigured, Refused, Unavailable
from deedlog.format import strictjson, times
from deedlog.format.acts import Erasure
from deedlog.format.charter import Charter
from deedlog.io.files import sync_folder, write_atomically
from deedlog.proofs import Checkpoint
from deedlog.tlog.notes import VerifierKey
from deedlog_ledger.access.grants import Grants
from deedlog_ledger.custody.copying import copy_cosigned, copy_grants, copying
from deedlog_ledger.erasure.extent import records_in
from deedlog_ledger.folder import Folder, Server
from deedlog_ledger.opening import storage_of
from deedlog_ledger.sqlite import cosignatures
from deedlog_ledger.sqlite.copying import copy_database, make_single
from deedlog_ledger.sqlite.storage import GRANTS, SqliteStorage
from deedlog_ledger.storage import Storage
from deedlog_ledger.writing.published import PublishedAct, PublishedFiles
from deedlog_ledger.writing.writer import Writer

MANIFEST = "backup.json"


@dataclass(frozen=True)
class BackupCopy:
    """What a ledger or its copy holds: its log key, checkpoint, retention period and name."""

    key: VerifierKey
    checkpoint: Checkpoint
    retention: int | None
    name: str


@dataclass(frozen=True)
class RestoreResult:
    """The ledger as it was audited and as it is after the restore, and what was lost."""

    audited: BackupCopy
    now: BackupCopy
    erased_again: int
    knew_published: bool  # if False, what happened since the copy is unknown
    lost: list[PublishedAct]  # acts since the copy, other than erasures


def copy_ledger(folder: Folder, destination: Path, *, secrets: bool) -> BackupCopy:
    """Copy one committed state of the ledger, even while its writer runs.

    The destination appears whole or not at all. With `secrets` the copy also holds the keys and
    grants.
    """
    look_at(folder)
    check_destination(folder, destination)
    destination.parent.mkdir(parents=True, exist_ok=True)
    stage = Folder(Path(tempfile.mkdtemp(dir=destination.parent, prefix=f".{destination.name}.")))
    try:
        keys = _files(folder, "keys")
        _copy_log(folder, stage)
        copy = look_at(stage)
        if secrets:
            if keys != _files(folder, "keys"):
                raise Unavailable("a key was rotated during the backup; run it again")
            _write(stage, keys | _files(folder, "access"))
            Grants(folder).copy_to(SqliteStorage(stage))
        manifest = {"v": 1, "at": times.stamp(), "key": str(copy.key), "size": copy.checkpoint.size}
        manifest |= {"published": str(folder.published.resolve())} if secrets else {}
        _write(stage, {Path(MANIFEST): strictjson.dumps(manifest, indent=2) + b"\n"})
        stage.root.replace(destination)
        sync_folder(destination.parent)
    finally:
        shutil.rmtree(stage.root, ignore_errors=True)
    return copy


def _copy_log(folder: Folder, stage: Folder) -> None:
    """Copy the cosignatures and then the log, so the copy covers every cosigned checkpoint."""
    source, target = storage_of(folder), SqliteStorage(stage)
    source.check_unsealed()
    if not source.server:
        copy_database(cosignatures.database(folder), cosignatures.database(stage))
        return copy_database(folder.database, stage.database)
    copy_cosigned(source, target)
    with copying(source, target) as copier:
        copier.catch_up()
    return make_single(stage.database)


def check_destination(folder: Folder, destination: Path) -> None:
    """Refuse a destination that is inside the data folder, or that is not new or empty."""
    if destination.resolve().is_relative_to(folder.root.resolve()):
        raise Misconfigured(
            f"{destination} is inside the data folder, where no copy may outlive an erasure"
        )
    if destination.exists() and (not destination.is_dir() or any(destination.iterdir())):
        raise Misconfigured(f"{destination} is already there; name a new or empty folder")


def restore(
    backup: Folder,
    folder: Folder,
    *,
    key: VerifierKey | None = None,
    published: Path | None = None,
    new_origin: bool | None = None,
    replace: bool = False,
) -> RestoreResult:
    """Audit a backup and make it the ledger in `folder`, which stays as it is if that fails.

    With `new_origin=None` the origin is kept, if what was published shows that to be safe.
    """
    if not backup.database.is_file():
        raise InvalidInput(f"{backup.root} is not a backup: it holds no {backup.database.name}")
    if not backup.key_file("operator").exists():
        raise InvalidInput(f"{backup.root} holds no private keys; an archive can only be audited")
    if backup.root.resolve() == folder.root.resolve():
        raise Misconfigured("the backup is the data folder itself; name another with --dir")
    if server := folder.server:
        folder = Folder(folder.root, Server(server.url, look_at(backup).name))
    storage, own = storage_of(folder), SqliteStorage(folder)
    with _holding_locks(folder), own.staging() as staged:
        stage = staged.folder
        if server and own.exists() and not own.seal():
            raise Refused(f"{folder.root} keeps a ledger in SQLite; name another with --dir")
        if storage.exists() and not replace:
            other = "database with --store" if server else "folder with --dir"
            raise Refused(
                f"{storage.name if server else folder.root} already holds a ledger; restore into "
                f"another {other}, or pass --replace to delete that ledger's database"
            )
        copy_database(backup.database, stage.database)
        copy_database(cosignatures.database(backup), cosignatures.database(stage))
        _write(stage, _files(backup, "keys"))
        known = _find_published(backup, folder, published)
        if known:
            files = {Path("published", path.name): path for path in known.iterdir()}
            _write(
                stage,
                {target: path.read_bytes() for target, path in files.items() if path.is_file()},
            )
        elif new_origin is None:
            raise Refused(
                "nothing here tells whether the ledger went on after this backup, and if it did, "
                "signing would give its origin two histories. Name its `published` folder with "
                "--published, or pass --new-origin; or --same-origin if it surely did not"
            )
        restored = _audit_and_reopen(stage, key, bool(new_origin))
        _install(staged, backup, folder, storage)
    return restored


def take_new_origin(folder: Folder, key: VerifierKey | None = None) -> RestoreResult:
    """Audit a ledger whose database was put back by other means, and give it a new origin."""
    look_at(folder)
    with _holding_locks(folder, but="ledger"):
        restored = _audit_and_reopen(folder, key, True)
        shutil.rmtree(folder.part("projections"))
    return restored


def _audit_and_reopen(folder: Folder, key: VerifierKey | None, new_origin: bool) -> RestoreResult:
    audited = look_at(folder)
    storage = storage_of(folder)
    storage.audit(key or audited.key)
    published, log = PublishedFiles(folder.published), storage.reader()
    with closing(log):
        if not new_origin and (shortfall := published.shortfall(log)):
            raise Refused(
                f"the backup passes its audit, but {shortfall}. Signing it would give its origin "
                "two histories; use a newer backup, or pass --new-origin"
            )
        indexes, _ = published.erased_since(audited.checkpoint)
        erased = sum(record.content is not None for record in records_in(log, indexes))
    knew = published.checkpoint() is not None
    missing = published.missing_from(audited.checkpoint)
    lost = [entry for entry, _ in missing if entry.type != Erasure.type]
    Writer(folder, audited.name, new_origin=new_origin).close()
    Grants(folder).mend()
    return RestoreResult(audited, look_at(folder), erased, knew, lost)


def _install(staged: SqliteStorage, backup: Folder, folder: Folder, storage: Storage) -> None:
    """Put a staged restore in place.

    The database goes last, so a restore that is cut short can simply be run again.
    """
    with ExitStack() as stack:
        ready = stack.enter_context(storage.staging()) if storage.server else staged
        if ready is not staged:
            with copying(staged, ready) as copier:
                copier.catch_up()
            ready.audit(look_at(staged.folder).key)
            copy_cosigned(staged, ready)
        # The ledger's own grants and cosignatures are newer than the backup's.
        own = next(
            (
                candidate
                for candidate in (storage, SqliteStorage(folder))
                if candidate.grants_version()
            ),
            None,
        )
        copy_grants(own or SqliteStorage(backup), ready)
        copy_cosigned(storage, ready)
        shutil.rmtree(folder.part("projections"))
        _write(folder, _files(staged.folder, "keys") | _files(staged.folder, "published"))
        secrets = _files(backup, "access").items()
        kept = _files(folder, "access") if own else {}
        _write(
            folder,
            {
                path: content
                for path, content in secrets
                if path not in kept and path.name != GRANTS
            },
        )
        storage.install(ready)
    folder.remember(storage.server)


def _find_published(backup: Folder, folder: Folder, named: Path | None) -> Path | None:
    """Find the `published` folder to check a restore against.

    It is the one named, or else whichever of the data folder's and the one in the backup's manifest
    has the larger checkpoint.
    """
    if named:
        places = [
            path for path in (named, Folder(named).published) if PublishedFiles(path).checkpoint()
        ]
        if not places:
            raise InvalidInput(f"{named} holds no published checkpoint")
        return places[0]
    places = [folder.published]
    with suppress(OSError, InvalidInput, KeyError, TypeError):
        places.append(Path(strictjson.loads((backup.root / MANIFEST).read_bytes())["published"]))
    known = {path: last for path in places if (last := PublishedFiles(path).checkpoint())}
    if len({last.origin for last in known.values()}) > 1:
        return folder.published
    return max(known, key=lambda path: known[path].size, default=None)


def look_at(folder: Folder) -> BackupCopy:
    """Read the key, checkpoint, retention and name of the ledger in a folder, unverified."""
    log = storage_of(folder).reader()
    try:
        with closing(log), log.snapshot():
            checkpoint = Checkpoint.unverified(log.checkpoint())
            charter = Charter.read(log)
            return BackupCopy(charter.log_key, checkpoint, charter.retention, charter.name)
    except Unavailable as error:
        raise (InvalidInput(error) if error.__cause__ else error) from None  # damaged, or absent


@contextmanager
def _holding_locks(folder: Folder, but: str = "") -> Iterator[None]:
    """Hold every lock that a service has ever taken in the folder."""
    names = {path.name for path in folder.part("locks").iterdir()} | {"ledger"}
    with ExitStack() as locks:
        for name in sorted(names - {but}):
            locks.enter_context(folder.lock(name))
        yield


def _files(folder: Folder, part: str) -> dict[Path, bytes]:
    paths = (path for path in (folder.root / part).rglob("[!.]*") if path.is_file())
    return {path.relative_to(folder.root): path.read_bytes() for path in paths}


def _write(folder: Folder, files: dict[Path, bytes]) -> None:
    for path, content in files.items():
        for parent in reversed(path.parents):
            folder.part(str(parent))
        write_atomically(folder.root / path, content)
