"""A connection on which no call waits for ever.

The kernel of a server that hangs still answers, so no TCP time-out fires. Only a deadline on this
side ends the wait. The connection is then closed, since nobody knows what the server has done.
"""

import time
from collections.abc import Generator
from typing import Any, TypeVar

import psycopg

_T = TypeVar("_T")
# For how many seconds the server may say nothing during one call.
READ_SECONDS = 5.0
WRITE_SECONDS = 60.0  # a commit may wait for a standby; the lease finds a hung server sooner
MAINTENANCE_SECONDS = 3600.0  # for what goes through a whole table


class NoAnswer(psycopg.OperationalError):
    """The server said nothing for as long as the call could wait."""


class Connection(psycopg.Connection[Any]):
    """A connection that closes itself when the server is silent for `patience` seconds."""

    patience = READ_SECONDS  # another thread may lower it, to end the call under way

    def wait(self, gen: Generator[Any, Any, _T], *args: Any, **options: Any) -> _T:
        """Apply the deadline. psycopg runs every exchange with the server through this method."""
        return super().wait(self._with_deadline(gen), *args, **options)

    def _with_deadline(self, exchange: Generator[Any, Any, _T]) -> Generator[Any, Any, _T]:
        """psycopg resumes an exchange when its socket is ready, or else ten times a second."""
        heard = time.monotonic()
        try:
            awaited = next(exchange)
            while True:
                if ready := (yield awaited):
                    heard = time.monotonic()
                elif (silence := time.monotonic() - heard) > self.patience:
                    self.pgconn.finish()
                    raise NoAnswer(f"the server has not answered for {silence:.0f} s")
                awaited = exchange.send(ready)
        except StopIteration as end:
            result: _T = end.value
            return result
