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
    """Mark the projection that owns this file as damaged, so that it is rebuilt.

    Returns the error that the caller should raise.
    """
    with suppress(OSError):
        (part.parent / _DAMAGED).touch()
    return Unavailable(f"{part} is damaged, and is being rebuilt from the log; try again")


class Bookmark:
    """A follower's saved position in the log, and the folder that holds its projection.

    The folder is emptied if it was made by another `version` or from another history of the log, or
    if one of its `parts` is missing or damaged. No copy is kept: erasure would miss it.
    """

    def __init__(
        self, settings: Settings, service: str, log: Log, version: str, parts: Parts | None = None
    ) -> None:
        self._lock = settings.folder.lock(service.replace("/", "-"))
        self._log = log
        # The projection may have read past its position, in records that a restore has since
        # replaced, so the latest restore is part of its version.
        restored = log.first(Selection(tag=_RESTORES, reverse=True, content=False))
        self._version = f"{version} {restored.hash.hex()}" if restored else version
        self._stalled_after = settings.stalled_after
        self._last_progress = time.monotonic()
        self.folder: Path = settings.folder.projection(service)
        self._file = self.folder / "position"
        self.position = self._read()
        self._parts = parts or {}
        if not self.position and log.size() > 1:
            logger.warning("%s holds nothing of this release and log, so it is built", self.folder)
        elif self.position and (fault := self._fault() or self._first_damaged_part()):
            logger.warning("%s, so its projection is being rebuilt from the log", fault)
            self.position = 0
        if not self.position:
            self._file.unlink(missing_ok=True)  # first, in case the rest is cut short
            shutil.rmtree(self.folder)
            settings.folder.projection(service)
        self._passed_over_file = self.folder / "passed-over"
        saved_indexes = (
            self._passed_over_file.read_bytes().split() if self._passed_over_file.exists() else []
        )
        self._failures = deque(
            (int(index) for index in saved_indexes if index.isdigit()), maxlen=100
        )

    def save(self, position: int) -> None:
        """Save the position. Call this once the projection's files hold everything before it."""
        write_atomically(self._file, self._position_line(position))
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

    def _first_damaged_part(self) -> str | None:
        for name, is_sound in self._parts.items():
            if not is_sound(path := self.folder / name):
                return f"{path} is damaged"
        return None

    def note_progress(self) -> None:
        """Note that the follower is not stalled: it has done some work, or none is waiting."""
        self._last_progress = time.monotonic()

    def status(self) -> dict[str, Any]:
        idle_seconds = time.monotonic() - self._last_progress
        stalled = {"stalled": round(idle_seconds)} if idle_seconds > self._stalled_after else {}
        return {"position": self.position, "failures": self.failures, **stalled}

    @property
    def failures(self) -> list[int]:
        """The latest records that were passed over. The projection lacks them until a rebuild."""
        return list(self._failures)

    def pass_over(self, index: int) -> None:
        """Remember that the record at `index` could not be applied and was skipped."""
        if index not in self._failures:
            self._failures.append(index)
            write_atomically(self._passed_over_file, " ".join(map(str, self._failures)).encode())

    def _position_line(self, position: int) -> bytes:
        last = position and self._log.first(Selection(position - 1, position, content=False))
        return f"{position} {last.hash.hex() if last else None} {self._version}\n".encode()

    def _read(self) -> int:
        try:
            mark = self._file.read_bytes()
            position = int(mark.partition(b" ")[0])
        except (FileNotFoundError, ValueError):
            return 0
        return position if 0 < position < 2**62 and mark == self._position_line(position) else 0
