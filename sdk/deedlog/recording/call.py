"""A step that takes time: it is in the outbox from its start, so a crash cannot hide it."""

import time
from typing import TYPE_CHECKING, Any, Self, Unpack

from deedlog.events import STOPPED
from deedlog.recording import baggage, scope
from deedlog.recording.channel import generation
from deedlog.recording.fields import Fields, Step, as_name, split
from deedlog.recording.flow import Flow
from deedlog.recording.values import plain, text_of

if TYPE_CHECKING:
    from deedlog.recording.agent import Agent

UNSET: Any = type("Unset", (), {"__repr__": lambda _: "UNSET"})()
_STOPS = ("CancelledError", "Cancelled", "KeyboardInterrupt")  # the second is Trio's
_INTERRUPTED = {"status": "error", "error_type": "interrupted"}


class Block:
    """A context manager that also serves `async with`. Neither form waits for anything."""

    __slots__ = ()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, _: object) -> None:
        scope.leave(self)

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, kind: object, error: BaseException | None, _: object) -> None:
        self.__exit__(kind, error, None)


def is_failure(error: BaseException | None) -> bool:
    """Whether a block that ended with `error` failed. A closed generator or `exit(0)` did not."""
    is_clean_exit = isinstance(error, SystemExit) and not error.code
    return not (error is None or is_clean_exit or isinstance(error, GeneratorExit))


def error_type_of(error: BaseException) -> str:
    """An exception's class, or STOPPED for a cancelled task or a person's Ctrl-C."""
    is_stop = not isinstance(error, Exception) and type(error).__name__ in _STOPS
    return STOPPED if is_stop else as_name(type(error).__name__)


class Call(Step, Block):
    """A step that takes time. It runs from its creation until its block ends or `end` is called."""

    __slots__ = ("_agent", "_event", "_flow", "_number", "_outer", "_process", "is_open", "output")

    def __init__(self, agent: "Agent", type: str, fields: dict[str, Any]) -> None:
        episode = agent.episode
        self.output = fields.pop("output", UNSET)
        self._outer, self._event = episode._draft(type, agent._party, fields)
        super().__init__(episode.name, self._event["id"])
        self._flow = Flow([self.id])
        self.is_open = True
        self._agent = agent
        self._process = generation()
        self._number = 0
        if self.output is not UNSET or "status" in self._event or "error_type" in self._event:
            self.end()
        else:
            self._event.setdefault("started", time.time_ns())
            self._number = episode._begin(self._event | _INTERRUPTED)

    def __enter__(self) -> Self:
        scope.enter(self, self._agent.episode, self._agent, self)
        return self

    def __exit__(self, kind: object, error: BaseException | None, _: object) -> None:
        scope.leave(self)
        if error is not None and is_failure(error):
            self.fail(error)
        else:
            self.end()

    @property
    def failed(self) -> bool:
        return bool(self._event.get("status") == "error")

    def set(self, **fields: Unpack[Fields]) -> None:
        """Add what was learnt during the call, such as `usage` or `generated`."""
        if "id" in fields:
            raise TypeError("a call's id is fixed when it begins")
        envelope, data = split(fields, self.episode)
        if "parents" in envelope:
            self._event.pop("inferred", None)
        self._event |= envelope
        if data:
            self._event["data"] = self._event.get("data", {}) | data

    def end(self, output: object = UNSET, **fields: Unpack[Fields]) -> None:
        """Record the call. Only the first `end` or `fail` counts."""
        # After a fork both processes leave the block, but the call is the parent's to record.
        if not self.is_open or self._process != generation():
            return
        if fields:
            self.set(**fields)
        self.is_open = False
        event = self._event
        if output is not UNSET:
            self.output = output
        if self.output is not UNSET:
            event["data"] = event.get("data", {}) | {"output": plain(self.output)}
        event.setdefault("status", "error" if "error_type" in event else "ok")
        self._agent.episode._add(event, self._number)
        self._outer.finish(self.id, event.get("parents", ()), list(self._flow.tips))

    def fail(self, error: object, error_type: str | None = None) -> None:
        """Record the call as failed. `error` is an exception, or a message."""
        if self.is_open:
            if error_type is None and isinstance(error, BaseException):
                error_type = self._event.get("error_type") or error_type_of(error)
            message = text_of(error) if isinstance(error, BaseException) else error
            self.end(status="error", error_type=error_type, data={"error": message})

    def baggage(self) -> str:
        """A W3C `baggage` header with which another process goes on from this call."""
        return baggage.write(self.episode, self.id)
