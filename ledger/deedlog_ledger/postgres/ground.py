"""Detects a database that has lost records which this process has already seen.

A database can fall back, as in a failover, only between connections, so each new connection is
checked.
"""

import threading
from typing import Any

import psycopg

from deedlog.errors import Unavailable
from deedlog.proofs import Checkpoint


class CheckpointFloor:
    """The largest checkpoint seen for each origin, below which the database must not fall."""

    def __init__(self) -> None:
        self.furthest: str | None = None
        self._sizes: dict[str, int] = {}  # by origin
        self._is_held = False
        self._lock = threading.Lock()

    def note(self, note: str) -> None:
        """Remember a checkpoint that was read from the database."""
        if note != self.furthest:
            with self._lock:
                if self._advance_to(Checkpoint.unverified(note)):
                    self.furthest = note

    def hold(self, published: Checkpoint | None) -> None:
        """Start enforcing the floor, and raise it to the published checkpoint if there is one."""
        with self._lock:
            self._is_held = True
            if published:
                self._advance_to(published)

    def check(self, db: psycopg.Connection[Any], name: str, *, has_tables: bool) -> None:
        """Raise `Unavailable` if a new connection's database is below an enforced floor."""
        if not (self._is_held and (sizes := dict(self._sizes))):
            return
        [[note]] = db.execute("SELECT checkpoint FROM head") if has_tables else [[None]]
        now = Checkpoint.unverified(note.decode(errors="replace")) if note else None
        if not now or now.size < sizes.get(now.origin, 0):
            raise Unavailable(f"{name} has lost records that were published, so it is not read")

    def _advance_to(self, checkpoint: Checkpoint) -> bool:
        if is_further := checkpoint.size >= self._sizes.get(checkpoint.origin, 0):
            self._sizes[checkpoint.origin] = checkpoint.size
        return is_further
