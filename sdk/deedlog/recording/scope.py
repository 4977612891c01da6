"""What the running thread or task is in the middle of: an episode, an agent and a call."""

from contextvars import ContextVar
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from deedlog.recording.agent import Agent
    from deedlog.recording.call import Call
    from deedlog.recording.episode import Episode


class Scope(NamedTuple):
    """The episode, agent and call of one `with` block, and the scope around it."""

    owner: object  # whose `with` block this is
    episode: "Episode"
    agent: "Agent | None"
    call: "Call | None"
    outer: "Scope | None"


_current: ContextVar[Scope | None] = ContextVar("deedlog scope", default=None)
current = _current.get


def enter(owner: object, episode: "Episode", agent: "Agent | None", call: "Call | None") -> None:
    _current.set(Scope(owner, episode, agent, call, current()))


def leave(owner: object) -> None:
    # A generator's block may end out of turn, or in another context, where a token would raise.
    scope = current()
    while scope and scope.owner is not owner:
        scope = scope.outer
    if scope:
        _current.set(scope.outer)


def enclosing(episode: "Episode") -> "Call | None":
    """The open call of this episode whose block is running, if there is one."""
    scope = current()
    call = scope.call if scope and scope.episode is episode else None
    return call if call and call.is_open else None
