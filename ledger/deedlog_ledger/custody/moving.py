"""Moves a ledger, running or stopped, to another storage, under the same origin and key.

At no moment can both be written. The old one is sealed before the last records are copied, and the
copy takes its place only after its audit. A move that is cut short is finished by running it again.
Last, the old one is deleted, since no erasure would reach it.
"""

from contextlib import closing
from dataclasses import dataclass

from deedlog.errors import InvalidInput, Refused
from deedlog.format.charter import Charter
from deedlog.proofs import Checkpoint
from deedlog.tlog.notes import VerifierKey
from deedlog.verify.audit import AuditReport, Expectations
from deedlog_ledger.access.grants import Grants
from deedlog_ledger.custody.copying import copy_cosigned, copying
from deedlog_ledger.custody.left_behind import note_servers, remove_copies
from deedlog_ledger.folder import Folder, Server
from deedlog_ledger.opening import storage_of
from deedlog_ledger.sqlite.storage import SqliteStorage
from deedlog_ledger.storage import Seal, Storage
from deedlog_ledger.writing.published import PublishedFiles


@dataclass(frozen=True)
class MoveResult:
    """The names of a move's two storages, the audit of the copy, and any copies left behind."""

    source: str
    target: str
    audit: AuditReport
    left: list[str]  # the copies that could not be removed


def move(folder: Folder, url: str | None, key: VerifierKey | None = None) -> MoveResult:
    """Move the ledger to the server at `url`, or to SQLite in its folder if `url` is None."""
    source = storage_of(folder)
    if not source.exists():
        raise InvalidInput(f"there is no ledger in {source.name}; name its folder with --dir")
    with folder.lock("move"), closing(source.reader()) as log:
        charter = Charter.read(log)
        folder.log_key(charter.log_key.public)  # fails unless this folder has the log's key
        server = Server(url, charter.name) if url else None
        target = storage_of(Folder(folder.root, server)) if server else SqliteStorage(folder)
        if target.name == source.name:
            raise Refused(f"the ledger is in {target.name} already")
        seal = source.seal()
        if seal and (seal.is_done or seal.destination != target.name):
            source.check_unsealed()
        trusted = key or charter.log_keys[0]
        if seal and target.exists() and not target.seal():  # all but the last steps were done
            note_servers(folder, [source.server])
            report = target.audit(trusted, Expectations(Checkpoint.unverified(log.checkpoint())))
        else:
            if shortfall := PublishedFiles(folder.published).shortfall(log):
                raise Refused(f"the ledger in {source.name} cannot be moved, since {shortfall}")
            _check_free(target, log.record(0).leaf)
            note_servers(folder, [source.server, server])
            report = _copy(folder, source, target, trusted)
        folder.remember(server)
        left = remove_copies(folder)
    return MoveResult(source.name, target.name, report, left)


def _check_free(target: Storage, first: bytes) -> None:
    """Refuse a target that holds a ledger, unless an earlier move of this one left it there."""
    if target.exists():
        with closing(target.reader()) as there:
            if not (target.seal() and there.record(0).leaf == first):
                raise Refused(f"{target.name} already holds a ledger")


def _copy(folder: Folder, source: Storage, target: Storage, key: VerifierKey) -> AuditReport:
    with target.staging() as stage:
        try:
            with copying(source, stage) as copier:
                copier.catch_up()
                with source.changing_grants():
                    source.set_seal(Seal(target.name, False))
                copier.catch_up()
            report = stage.audit(key)
            Grants(folder).copy_to(stage)
            copy_cosigned(source, stage)
        except BaseException:
            source.set_seal(None)
            raise
        target.install(stage)
    return report
