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
    origin: str
    key: str  # the witness's
    size: int
    note: str


class Seal(NamedTuple):
    """The mark of a ledger that takes no more writes here."""

    destination: str  # the `name` of its new storage
    is_done: bool


class Storage(ABC):
    name: str  # for messages, so it holds no secret
    server: Server | None = None  # on one, several ledger processes take turns
    unscrubbed: str  # where erased content is while `is_scrubbed` is false
    grants_name: str

    @abstractmethod
    def exists(self) -> bool:
        """Whether it holds a ledger."""

    def prepare(self) -> None:
        """Make it ready for writes, or refuse it as unfit."""
        self.check_unsealed()

    def check_unsealed(self) -> None:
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
        """The writer's side. On a server it is refused while another process has it."""

    def contend(self) -> Store | None:
        """The writer's side, if its holder is gone or has fallen silent. Call it repeatedly."""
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
        """Whether the database has let go of all that was erased."""

    @abstractmethod
    def cosigned(self) -> Iterator[CosignedRow]: ...

    @abstractmethod
    def add_cosigned(self, rows: Iterable[CosignedRow]) -> None:
        """The first for a witness and a size stays."""

    @abstractmethod
    def find_cosigned(self, origin: str, sizes: range, *, last: bool) -> dict[str, str]:
        """By each witness's key, in order, its first or last note with one of these sizes."""

    @abstractmethod
    def grants_version(self) -> object:
        """What changes with the grants, and is cheap to ask. None if there have never been any."""

    @abstractmethod
    def read_grants(self) -> bytes: ...

    @abstractmethod
    def write_grants(self, document: bytes) -> None: ...

    @abstractmethod
    def changing_grants(self) -> AbstractContextManager[object]:
        """One process at a time is within the block."""

    @abstractmethod
    def seal(self) -> Seal | None: ...

    @abstractmethod
    def set_seal(self, seal: Seal | None) -> None:
        """Once this returns, not even a writer that is running can add a record."""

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
