"""Makes a worker process give way to the services."""

import os
import pickle
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

_NICENESS = 10  # a tenth of a service's share, so that its work still ends on a busy machine


@cache
def lower_priority() -> None:
    """From now on this process gets a small share of a core that a service wants too.

    Linux may share cores equally between sessions, whatever the niceness of the processes in them.
    A worker in its service's session would then use up that service's share. So it takes a session
    of its own, and lowers that session's priority too.
    """
    os.nice(_NICENESS)
    with suppress(OSError):
        os.setsid()
        Path("/proc/self/autogroup").write_text(str(_NICENESS))


def call_at_low_priority(pickled_call: bytes) -> Any:
    """Make a pickled call. Unpickling it imports its modules, which is costly too."""
    lower_priority()
    return pickle.loads(pickled_call)()
