"""Keeps child processes running, and leaves none behind."""

import ctypes
import signal
import subprocess
import sys
import time
from dataclasses import dataclass

from deedlog_services.runtime.output import warn

_PR_SET_PDEATHSIG = 1
_GRACE_SECONDS = 12
_STEADY_SECONDS = 10
_prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None


def end_with_parent() -> None:
    """On Linux, have this process sent SIGTERM when its parent dies."""
    if _prctl:
        _prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)


@dataclass
class Child:
    """A supervised child process, which `tend` restarts if it dies."""

    name: str
    command: list[str]
    env: dict[str, str] | None = None
    process: subprocess.Popen[bytes] | None = None
    _started: float = 0
    _pause: float = 0
    _due: float | None = None

    @property
    def exit_status(self) -> int | None:
        return self.process.poll() if self.process else None

    @property
    def pid(self) -> int:
        return self.process.pid if self.process else 0

    def send(self, number: int) -> None:
        if self.process:
            self.process.send_signal(number)

    def start(self) -> None:
        # Its own session, so that Ctrl-C reaches only the supervisor, which stops them in order.
        self.process = subprocess.Popen(
            self.command,
            env=self.env,
            stdin=subprocess.DEVNULL,
            start_new_session=True,
            preexec_fn=end_with_parent,
        )
        self._started, self._due = time.monotonic(), None

    def tend(self) -> None:
        """Restart the process if it has died. The pause grows while it keeps dying soon after
        starting.
        """
        if (status := self.exit_status) is None:
            return
        now = time.monotonic()
        if self._due is None:
            steady = now - self._started > _STEADY_SECONDS
            self._pause = 0 if steady else min(self._pause * 1.5 + 0.1, 5)
            self._due = now + self._pause
            warn(f"deedlog: {self.name} ended with status {status}; starting it again")
        if now >= self._due:
            self.start()


def stop(children: list[Child]) -> None:
    """Terminate the children, and kill any that is still running after the grace period."""
    running = [child.process for child in children if child.process]
    for process in running:
        process.terminate()
    deadline = time.monotonic() + _GRACE_SECONDS
    for process in running:
        try:
            process.wait(max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
