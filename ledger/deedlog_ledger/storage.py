"""One ledger's place in a database: its log, and what its processes share beside the log.

Private keys and `published/` are never here. They stay in the data folder.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, NamedTuple, Self

from deedlog.errors import Misconfigured
from deedlog_ledger.folder import Server
from deedlog_ledger.store import SignedLog, Store

if TYPE_CHECKING:
    from deedlog.policy import Policy
    from deedlog.tlog.notes import VerifierKey
    from deedlog.verify.audit import AuditReport, Expectations, Progress

ANY_SIZE = 2**62


class CosignedRow(NamedTuple):
    """A checkpoint that one witness has cosigned, as it is stored."""

    origin: str
    key: str  # the witness's
    size: int
    note: str


class Seal(NamedTuple):
    """The mark of a ledger that takes no more writes here."""

    destination: str  # the `name` of its new storage
    is_done: bool


class Storage(ABC):
    """The database that holds one ledger: its log, cosignatures, grants and seal."""

    name: str  # for messages, so it holds no secret
    server: Server | None = None  # None for SQLite; on a server, writers take turns
    unscrubbed: str  # where erased content is while `is_scrubbed` is false
    grants_name: str

    @abstractmethod
    def exists(self) -> bool:
        """Whether it holds a ledger."""

    def prepare(self) -> None:
        """Make the storage ready for writes, or raise `Misconfigured` if it is unfit for them."""
        self.check_unsealed()

    def check_unsealed(self) -> None:
        """Raise `Misconfigured` if the ledger has been moved away, or is being moved."""
        if seal := self.seal():
            how = "has been" if seal.is_done else "is being"
            cure = "go on there" if seal.is_done else "if that was cut short, run it again"
            raise Misconfigured(
                f"the ledger in {self.name} {how} moved to {seal.destination} by `deedlog move`, "
                f"and takes no writes here; {cure}"
            )

    @abstractmethod
    def reader(self) -> SignedLog: ...

    @abstractmethod
    def store(self) -> Store:
        """Open the store for writing. A server refuses this while another process is the writer."""

    def contend(self) -> Store | None:
        """Open the store for writing, or return None while another process is the writer.

        A standby calls this repeatedly, and succeeds once that writer is gone or has fallen silent.
        """
        return self.store()

    @abstractmethod
    def audit(
        self,
        trusted: Policy | VerifierKey | str,
        expectations: Expectations | None = None,
        progress: Progress | None = None,
    ) -> AuditReport:
        """Check the log and every table that decides what a reader is shown. Nothing is changed."""

    @abstractmethod
    def is_scrubbed(self) -> bool:
        """Whether all erased content is gone from the database's files."""

    @abstractmethod
    def cosigned(self) -> Iterator[CosignedRow]: ...

    @abstractmethod
    def add_cosigned(self, rows: Iterable[CosignedRow]) -> None:
        """Store cosigned checkpoints. For each witness and size, the first one stored is kept."""

    @abstractmethod
    def find_cosigned(self, origin: str, sizes: range, *, last: bool) -> dict[str, str]:
        """By witness key, in order, the first or last checkpoint with one of these sizes."""

    @abstractmethod
    def grants_version(self) -> object:
        """A cheap value that changes whenever the grants do, or None if there never were any."""

    @abstractmethod
    def read_grants(self) -> bytes: ...

    @abstractmethod
    def write_grants(self, document: bytes) -> None: ...

    @abstractmethod
    def changing_grants(self) -> AbstractContextManager[object]:
        """Lock the grants, so that only one process at a time is within the block."""

    @abstractmethod
    def seal(self) -> Seal | None:
        """The seal that a move has put on this storage, or None."""

    @abstractmethod
    def set_seal(self, seal: Seal | None) -> None:
        """Set the seal, or remove it with None. Once it is set, no writer can add a record."""

    @abstractmethod
    def staging(self) -> AbstractContextManager[Self]:
        """An empty storage of this kind, which is deleted at the end of the block."""

    @abstractmethod
    def drop_stage(self) -> None:
        """Delete what a process that was killed within `staging` has left."""

    @abstractmethod
    def drop_content(self, seal: Seal) -> None:
        """Delete the log of a ledger that has moved as the seal says."""

    @abstractmethod
    def install(self, stage: Self) -> None:
        """Within `staging`: delete what is here, and put the stage in its place."""
