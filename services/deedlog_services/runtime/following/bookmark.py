"""A projection's folder: how far its files have come, and whether they can be trusted."""

import logging
import shutil
import time
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from deedlog.errors import Misconfigured, Unavailable
from deedlog.format.acts import Continuation
from deedlog.io.files import write_atomically
from deedlog.log import Log, Selection, Tag
from deedlog_services.runtime.settings import Settings

Parts = Mapping[str, Callable[[Path], bool]]  # each file of a projection, and whether it is sound
# Every store and side table turns its database's errors into `Unavailable`, which is tried again.
NOT_A_RECORDS_FAULT = (Unavailable, Misconfigured, OSError, MemoryError)
_DAMAGED = "damaged"
_RESTORES = Tag.type(Continuation.type)
logger = logging.getLogger(__name__)


def condemn(part: Path) -> Unavailable:
    """Have the projection with this part rebuilt. Returns the error for whoever found it out."""
    with suppress(OSError):
        (part.parent / _DAMAGED).touch()
    return Unavailable(f"{part} is damaged, and is being rebuilt from the log; try again")


class Bookmark:
    """The folder is emptied if it was made by another `version` or from another history of the
    log, or if one of its `parts` is missing or damaged. No copy is kept: erasure would miss it."""

    def __init__(
        self, settings: Settings, service: str, log: Log, version: str, parts: Parts | None = None
    ) -> None:
        self._lock = settings.folder.lock(service.replace("/", "-"))
        self._log = log
        # It may have read past its position, in records that a restore has since replaced.
        restored = log.first(Selection(tag=_RESTORES, reverse=True, content=False))
        self._version = f"{version} {restored.hash.hex()}" if restored else version
        self._stalled_after = settings.stalled_after
        self._progressed = time.monotonic()
        self.folder: Path = settings.folder.projection(service)
        self._file = self.folder / "position"
        self.position = self._read()
        self._parts = parts or {}
        if not self.position and log.size() > 1:
            logger.warning("%s holds nothing of this release and log, so it is built", self.folder)
        elif self.position and (fault := self._fault() or self._unsound()):
            logger.warning("%s, so its projection is being rebuilt from the log", fault)
            self.position = 0
        if not self.position:
            self._file.unlink(missing_ok=True)  # first, in case the rest is cut short
            shutil.rmtree(self.folder)
            settings.folder.projection(service)
        self._failed = self.folder / "passed-over"
        kept = self._failed.read_bytes().split() if self._failed.exists() else []
        self._failures = deque((int(each) for each in kept if each.isdigit()), maxlen=100)

    def save(self, position: int) -> None:
        """Call it once the projection's own files hold everything before `position`."""
        write_atomically(self._file, self._mark(position))
        self.position = position
        self.note_progress()

    def check(self) -> None:
        """End this process if its files were deleted, or found damaged, while it had them open."""
        if fault := self._fault():
            raise Misconfigured(f"{fault}; it is rebuilt from the log when this starts again")

    def _fault(self) -> str | None:
        if (self.folder / _DAMAGED).exists():
            return f"{self.folder} is damaged"
        paths = (self.folder / name for name in self._parts)
        return next((f"{path} is missing" for path in paths if not path.exists()), None)

    def _unsound(self) -> str | None:
        for name, is_sound in self._parts.items():
            if not is_sound(path := self.folder / name):
                return f"{path} is damaged"
        return None

    def note_progress(self) -> None:
        """Some work is done, or none is waiting."""
        self._progressed = time.monotonic()

    def status(self) -> dict[str, Any]:
        still = time.monotonic() - self._progressed
        stalled = {"stalled": round(still)} if still > self._stalled_after else {}
        return {"position": self.position, "failures": self.failures, **stalled}

    @property
    def failures(self) -> list[int]:
        """The latest records that were passed over. The projection lacks them until a rebuild."""
        return list(self._failures)

    def pass_over(self, index: int) -> None:
        if index not in self._failures:
            self._failures.append(index)
            write_atomically(self._failed, " ".join(map(str, self._failures)).encode())

    def _mark(self, position: int) -> bytes:
        last = position and self._log.first(Selection(position - 1, position, content=False))
        return f"{position} {last.hash.hex() if last else None} {self._version}\n".encode()

    def _read(self) -> int:
        try:
            mark = self._file.read_bytes()
            position = int(mark.partition(b" ")[0])
        except (FileNotFoundError, ValueError):
            return 0
        return position if 0 < position < 2**62 and mark == self._mark(position) else 0
