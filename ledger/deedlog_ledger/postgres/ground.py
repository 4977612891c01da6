"""How far one process has seen a ledger come. A database falls back only between connections."""

import threading
from typing import Any

import psycopg

from deedlog.errors import Unavailable
from deedlog.proofs import Checkpoint


class CheckpointFloor:
    def __init__(self) -> None:
        self.furthest: str | None = None
        self._sizes: dict[str, int] = {}  # by origin
        self._is_held = False
        self._lock = threading.Lock()

    def note(self, note: str) -> None:
        if note != self.furthest:
            with self._lock:
                if self._reach(Checkpoint.unverified(note)):
                    self.furthest = note

    def hold(self, published: Checkpoint | None) -> None:
        with self._lock:
            self._is_held = True
            if published:
                self._reach(published)

    def check(self, db: psycopg.Connection[Any], name: str, *, has_tables: bool) -> None:
        """Of a new connection."""
        if not (self._is_held and (sizes := dict(self._sizes))):
            return
        [[note]] = db.execute("SELECT checkpoint FROM head") if has_tables else [[None]]
        now = Checkpoint.unverified(note.decode(errors="replace")) if note else None
        if not now or now.size < sizes.get(now.origin, 0):
            raise Unavailable(f"{name} has lost records that were published, so it is not read")

    def _reach(self, checkpoint: Checkpoint) -> bool:
        if is_further := checkpoint.size >= self._sizes.get(checkpoint.origin, 0):
            self._sizes[checkpoint.origin] = checkpoint.size
        return is_further
