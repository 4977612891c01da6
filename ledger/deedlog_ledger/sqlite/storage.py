"""A ledger in the files of its data folder."""

from __future__ import annotations

import fcntl
import shutil
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Self

from deedlog.errors import Misconfigured, Unavailable
from deedlog.io.files import sync_folder, write_atomically
from deedlog_ledger.folder import Folder
from deedlog_ledger.sqlite import cosignatures, schema
from deedlog_ledger.sqlite.copying import make_single
from deedlog_ledger.sqlite.reader import Reader
from deedlog_ledger.sqlite.store import SqliteStore
from deedlog_ledger.storage import CosignedRow, Seal, Storage

if TYPE_CHECKING:
    from deedlog.policy import Policy
    from deedlog.tlog.notes import VerifierKey
    from deedlog.verify.audit import AuditReport, Expectations, Progress

GRANTS = "grants.json"
_STAGE = ".staging"


class SqliteStorage(Storage):
    """The `Storage` of a ledger in SQLite files and a grants file in its data folder."""

    unscrubbed = "a reader, such as a backup, keeps it in the database's WAL until it ends"

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.name = str(folder.database.absolute())
        self._grants = folder.root / "access" / GRANTS
        self.grants_name = str(self._grants)

    def exists(self) -> bool:
        return self.folder.database.exists()

    def prepare(self) -> None:
        if not self.exists() and self.folder.server_file.exists():
            raise Misconfigured(
                f"the ledger in {self.name} has been moved to the server that "
                f"{self.folder.server_file} names; go on there"
            )
        super().prepare()

    def reader(self) -> Reader:
        return Reader(self.folder.database)

    def store(self) -> SqliteStore:
        return SqliteStore(self.folder)

    def audit(
        self,
        trusted: Policy | VerifierKey | str,
        expectations: Expectations | None = None,
        progress: Progress | None = None,
    ) -> AuditReport:
        from deedlog_ledger.sqlite.audit import audit_folder  # every service loads this module

        return audit_folder(self.folder, trusted, expectations, progress)

    def is_scrubbed(self) -> bool:
        return not self.folder.unscrubbed.exists()

    def cosigned(self) -> Iterator[CosignedRow]:
        return cosignatures.every(self.folder)

    def add_cosigned(self, rows: Iterable[CosignedRow]) -> None:
        cosignatures.add(self.folder, rows)

    def find_cosigned(self, origin: str, sizes: range, *, last: bool) -> dict[str, str]:
        return cosignatures.find(self.folder, origin, sizes, last=last)

    def grants_version(self) -> object:
        try:
            stat = self._grants.stat()
        except (FileNotFoundError, NotADirectoryError):
            return None
        return stat.st_ino, stat.st_mtime_ns, stat.st_size

    def read_grants(self) -> bytes:
        return self._grants.read_bytes()

    def write_grants(self, document: bytes) -> None:
        self.folder.part("access")
        write_atomically(self._grants, document)

    @contextmanager
    def changing_grants(self) -> Iterator[None]:
        with (self.folder.part("locks") / "grants").open("ab") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def seal(self) -> Seal | None:
        try:
            with closing(schema.open_for_reading(self.folder.database)) as db:
                destination, is_done = db.execute("SELECT * FROM seal").fetchone()
        except sqlite3.Error:  # no such table; other faults are for whoever reads the log
            return None
        return Seal(destination, bool(is_done))

    def set_seal(self, seal: Seal | None) -> None:
        try:
            db = sqlite3.connect(self.folder.database, isolation_level=None, timeout=60)
            with closing(db), db:
                db.execute("PRAGMA synchronous = FULL")
                db.execute("BEGIN IMMEDIATE")
                db.execute("DROP TRIGGER IF EXISTS moved")
                db.execute("DROP TABLE IF EXISTS seal")
                if seal:
                    db.execute(schema.SEAL)
                    db.execute("CREATE TABLE seal (destination TEXT, is_done INTEGER)")
                    db.execute("INSERT INTO seal VALUES (?, ?)", seal)
        except sqlite3.Error as error:
            raise Unavailable(f"cannot write to {self.name}: {error}") from None

    @contextmanager
    def staging(self) -> Iterator[Self]:
        shutil.rmtree(self.folder.part(_STAGE))
        try:
            yield type(self)(Folder(self.folder.part(_STAGE)))
        finally:
            self.drop_stage()

    def drop_stage(self) -> None:
        shutil.rmtree(self.folder.root / _STAGE, ignore_errors=True)

    def drop_content(self, seal: Seal) -> None:
        self._delete(cosignatures.database(self.folder))
        self._delete(self.folder.database)
        self.folder.unscrubbed.unlink(missing_ok=True)
        sync_folder(self.folder.root)

    def _delete(self, database: Path) -> None:
        for suffix in ("", "-wal", "-shm"):
            Path(f"{database}{suffix}").unlink(missing_ok=True)

    def install(self, stage: Self) -> None:
        """Move the staged files into place, the database last, so that a retry is safe."""
        folder, staged = self.folder, stage.folder
        self._delete(folder.database)
        if stage.grants_version():
            self.write_grants(stage.read_grants())
        if cosignatures.database(staged).exists():
            cosignatures.database(staged).replace(cosignatures.database(folder))
        make_single(staged.database)
        staged.database.replace(folder.database)
        sync_folder(folder.root)
