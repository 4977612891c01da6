"""Where events wait for their receipts: a bounded folder, shared by the processes of one source.

Adding an event is one `write` to a file, so it is safe from the death of the process as soon as
`add` returns. It is not fsynced.
"""

import logging
import os
import threading
from collections.abc import Callable, Collection, Generator
from contextlib import suppress
from pathlib import Path

from deedlog.errors import Misconfigured
from deedlog.recording.journal import BEGUN, ENDED, Journal, Segment, read, retire

_SEGMENT_BYTES = 256 << 10
logger = logging.getLogger("deedlog")


class Outbox:
    """Keeps one process's events on disk until they are sent, and adopts those of dead
    processes.
    """

    def __init__(
        self, folder: Path, limit: int, signers: Collection[str], wake: Callable[[], None]
    ) -> None:
        """`signers` are the agents whose events this process signs. `wake` must not block."""
        self.folder = folder
        # Re-entrant, since a signal handler or a finaliser may record in the middle of `add`.
        self.lock = threading.RLock()
        self._limit = limit
        self._signers = set(signers)
        self._wake = wake
        self._own: Journal | None = None
        self._adopted: Journal | None = None
        self._waiting: dict[Path, int] = {}  # this process's segments, with their sizes
        self._file: int | None = None
        self._last = folder  # the segment that `_file` writes
        self._own_bytes = self._others_bytes = 0
        self._numbers = 0
        self._open_calls: dict[int, bytes] = {}
        self.dropped = 0
        self._why = ""
        self._passed_over: set[Path] = set()

    def prepare(self) -> None:
        try:
            self._own = Journal.create(self.folder, self._signers)
        except OSError as error:
            raise Misconfigured(
                f"cannot keep an outbox in {self.folder}: {error.strerror}; "
                "name a folder that can be written, with outbox= or DEEDLOG_OUTBOX"
            ) from None
        self.measure()

    def begin(self, if_interrupted: bytes) -> int:
        """Note a call that is under way. Returns its number for `add`, or 0 if there is no room."""
        with self.lock:
            call = self._numbers = self._numbers + 1
            if self._write(b"%b%d %b\n" % (BEGUN, call, if_interrupted), bounded=True):
                return 0
            self._open_calls[call] = if_interrupted
            return call

    def add(self, event: bytes, call: int = 0) -> bool:
        """Keep an event for sending, and say whether it was kept."""
        with self.lock:
            if call:
                if self._open_calls.pop(call, None) is None:
                    return True  # already ended, by `interrupt_calls`
                # Refusing the end of a call would leave the false word that it was interrupted.
                trouble = self._write(b"%b%d %b\n" % (ENDED, call, event), bounded=False)
            else:
                trouble = self._write(b"%b %b\n" % (ENDED, event), bounded=True)
        if trouble:
            self.drop(1, trouble)
        return not trouble

    def drop(self, count: int, why: str) -> None:
        with self.lock:
            is_news = why != self._why
            self.dropped, self._why = self.dropped + count, why
        if is_news:
            logger.error("events are being dropped: %s", why)

    def take_dropped(self) -> tuple[int, str]:
        """How many events were dropped since this was last asked, and why the last one was."""
        with self.lock:
            found, self.dropped, self._why = (self.dropped, self._why), 0, ""
        return found

    def waiting(self) -> Generator[Segment, None, None]:
        """This process's segments so far. Each is deleted when the next is asked for."""
        with self.lock:
            paths = list(self._waiting)
        for path in paths:
            with self.lock:
                if path == self._last:
                    self._seal()
            try:
                segment = read(path, check=False)
            except FileNotFoundError:
                self.drop(1, f"{path} was deleted, with at least one event in it")
                freed = self._waiting[path]
            else:
                yield segment
                freed = retire(segment)
            with self.lock:
                del self._waiting[path]
                self._own_bytes -= freed

    def abandoned(self) -> Generator[Segment, None, None]:
        """The segments that dead processes left, each deleted when the next is asked for.

        Their open calls come last.
        """
        for path in self._others():
            with self.lock:
                try:
                    journal = self._adopted = Journal(path)
                except OSError:
                    continue
            try:
                if self._can_sign_for(journal):
                    for files in (journal.segments, journal.calls):
                        for file in files():
                            segment = read(file, check=True)
                            yield segment
                            retire(segment)
                            if segment.damaged:
                                self.drop(segment.damaged, f"{file} was damaged")
            finally:
                with self.lock:
                    self._adopted = None
                    journal.release()
        self.measure()

    def measure(self) -> None:
        """Count what other processes hold, since the bound is on the whole folder."""
        total = 0
        for path in self._others():
            with suppress(FileNotFoundError, NotADirectoryError):
                total += sum(file.stat().st_size for file in path.iterdir())
        self._others_bytes = total

    def interrupt_calls(self) -> None:
        """End every open call as interrupted, since the process is about to end."""
        with self.lock:
            for call, event in list(self._open_calls.items()):
                self.add(event, call)

    def release(self) -> bool:
        """Leave what still waits to the next recorder, unless a call is open. Says if it did."""
        with self.lock:
            if self._own and not self._open_calls:
                self._seal()
                self._own.release()
                self._own, self._own_bytes = None, 0
                self._waiting.clear()
            return self._own is None

    def disown(self) -> None:
        """In the child of a fork: let go of the parent's files without touching them."""
        self._seal()
        for journal in (self._own, self._adopted):
            if journal:
                journal.disown()
        self._own = self._adopted = None

    def _others(self) -> list[Path]:
        own = self._own and self._own.path
        return sorted(path for path in self.folder.glob("[0-9]*") if path != own)

    def _can_sign_for(self, journal: Journal) -> bool:
        missing = journal.signers() - self._signers
        if missing and journal.segments() and journal.path not in self._passed_over:
            self._passed_over.add(journal.path)
            logger.warning("%s waits for a recorder that has its signing keys", journal.path)
        return not missing

    def _write(self, line: bytes, *, bounded: bool) -> str | None:
        """Append a line to the current segment. Returns why it was not written, if it was not."""
        if bounded and self._own_bytes + self._others_bytes + len(line) > self._limit:
            return f"the outbox {self.folder} is full, at its limit of {self._limit:,} bytes"
        try:
            file = self._open() if self._file is None else self._file
            rest = line
            while rest:
                written = os.write(file, rest)
                self._own_bytes += written
                self._waiting[self._last] += written
                rest = rest[written:]
        except OSError as error:
            self._seal()  # so that half a line is its segment's last
            return f"the outbox {self.folder} cannot be written: {error.strerror}"
        if self._waiting[self._last] >= _SEGMENT_BYTES:
            self._seal()
        return None

    def _open(self) -> int:
        if self._own and not self._own.path.exists():  # swept away, as temporary folders are
            self._own.disown()
            self._own = None
        self._own = self._own or Journal.create(self.folder, self._signers)
        self._numbers += 1
        self._last, self._file = self._own.open_segment(self._numbers)
        self._waiting[self._last] = 0
        self._wake()
        return self._file

    def _seal(self) -> None:
        file, self._file = self._file, None
        if file is not None:
            os.close(file)
