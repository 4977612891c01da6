"""Reports the progress of a long import on standard error."""

import sys
import time

from deedlog_services.runtime.output import warn

_QUIET_SECONDS = 1.0
_LINE_SECONDS = 5.0


class ImportProgress:
    """A progress line, rewritten in place on a terminal and otherwise printed every few seconds."""

    def __init__(self) -> None:
        self._began = time.monotonic()
        self._due = self._began + _QUIET_SECONDS
        self._is_shown = False

    def show(self, events: int) -> None:
        """Report the number of events so far, unless it is too soon to do so."""
        if (now := time.monotonic()) < self._due:
            return
        text = f"{events:,} events so far, {events / (now - self._began):,.0f} a second"
        if sys.stderr.isatty():
            print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)
            self._is_shown = True
        else:
            warn(text)
            self._due = now + _LINE_SECONDS

    def clear(self) -> None:
        """Erase the progress line from the terminal."""
        if self._is_shown:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
            self._is_shown = False

    def warn(self, text: object) -> None:
        """Print a warning in place of the progress line."""
        self.clear()
        warn(text)
