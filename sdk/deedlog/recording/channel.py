"""An outbox with its sender, as one process sees them, through forks and to its exit."""

import atexit
import logging
import os
import sys
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

from deedlog.errors import DeedlogError
from deedlog.receipts import Receipt
from deedlog.recording.outbox import Outbox
from deedlog.recording.sender import Route, Sender
from deedlog.recording.tally import Tally

_EXIT_SECONDS = 5.0
_T = TypeVar("_T")
logger = logging.getLogger("deedlog")


class Channel:
    """One process's outbox, with the thread that sends it and the tally of its receipts.

    Its thread runs from the first need until `stop`, and starts again at the next need.
    """

    def __init__(self, route: Route) -> None:
        self.route = route
        self.tally = Tally()
        self.outbox = Outbox(route.folder, route.limit, route.trust.signers, self.wake)
        self._sender: Sender | None = None
        self._stopping = threading.Lock()
        self._is_stopping = False

    def wake(self) -> None:
        with self.outbox.lock:
            try:
                if not self._is_stopping:
                    self._running().wake()
            except RuntimeError as error:  # no new thread, as at the interpreter's exit
                logger.warning("events wait in %s: %s", self.route.folder, error)

    def submit(self, work: Callable[[Sender], Coroutine[Any, Any, _T]]) -> Future[_T]:
        with self._stopping, self.outbox.lock:
            sender = self._running()
            return sender.submit(work(sender))

    @property
    def has_losses(self) -> bool:
        return bool(self.outbox.dropped or self.tally.rejections)

    def receipts(self) -> list[Receipt]:
        return self.tally.take(*self.outbox.take_dropped())

    def stop(self) -> None:
        with self._stopping:
            with self.outbox.lock:
                sender, self._sender, self._is_stopping = self._sender, None, True
            if sender:
                sender.stop()
            with self.outbox.lock:
                self._is_stopping = False
                if self.outbox.release():
                    _open.discard(self)
                else:
                    self.wake()  # a call is still under way, and its end must be sent

    def _running(self) -> Sender:
        if self._sender is None:
            _open.add(self)
            self._sender = Sender(self.route, self.outbox, self.tally)
            # A child of `multiprocessing` runs these instead of `atexit`.
            if (util := sys.modules.get("multiprocessing.util")) and _forks not in _finalised:
                _finalised.add(_forks)
                util.Finalize(None, _at_exit, exitpriority=-100)
        return self._sender


_forks = 0
_open: set[Channel] = set()
_finalised: set[int] = set()
_forking = threading.local()
# Collecting a parent's event loop in its child would unregister sockets that they share.
_inherited: list[Channel] = []


def generation() -> int:
    """A number that tells this process from those it was forked from, as a pid might not."""
    return _forks


def _at_exit() -> None:
    for channel in list(_open):
        channel.outbox.interrupt_calls()
        try:
            channel.submit(lambda sender: sender.drain(_EXIT_SECONDS)).result()
        except (DeedlogError, RuntimeError) as error:
            logger.warning("%s", error)
        channel.stop()


def _before_fork() -> None:
    _forking.channels = sorted(_open, key=id)
    for channel in _forking.channels:
        channel.outbox.lock.acquire()


def _after_fork_in_parent() -> None:
    for channel in _forking.channels:
        channel.outbox.lock.release()


def _after_fork_in_child() -> None:
    global _forks
    _forks += 1
    for channel in _open:
        channel.outbox.disown()
    _inherited.extend(_open)
    _open.clear()


atexit.register(_at_exit)
if hasattr(os, "register_at_fork"):  # on Windows, the import must get as far as the refusal
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=_after_fork_in_parent,
        after_in_child=_after_fork_in_child,
    )
