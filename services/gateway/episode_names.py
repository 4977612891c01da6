"""An episode in a route's path: by its own id, or by that of any trace in its run."""

import re
from typing import Annotated

from fastapi import Depends

from deedlog.log import TRACE_PREFIX, Selection
from ledger.erasure.citations import Citations
from services.gateway.context import Context, Gateway
from services.gateway.wire import PathName

_TRACE = re.compile(r"(?:trace-)?([0-9a-fA-F]{32})")


def as_recorded(gateway: Context, episode: str) -> str:
    """A name that held a value of a redacted kind has a stand-in for it, unless it is older."""
    redacted = gateway.redaction.value(episode)
    is_older = redacted != episode and gateway.log.first(Selection(episode=episode, content=False))
    return episode if is_older else redacted


def resolved(gateway: Gateway, episode: PathName) -> str:
    if not (found := _TRACE.fullmatch(episode)):
        return as_recorded(gateway, episode)
    if gateway.log.first(Selection(episode=episode, content=False)):
        return episode
    runs = Citations(gateway.log).runs_in(TRACE_PREFIX + found[1].lower())
    return min((name for name in runs if name.startswith("trace-")), default=episode)


EpisodeName = Annotated[str, Depends(resolved)]
