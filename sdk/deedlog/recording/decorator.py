"""`@recorded`: every call of a function becomes a step of the episode that is running."""

import functools
import inspect
import logging
from collections.abc import Callable
from contextlib import aclosing, closing, nullcontext
from typing import Any, TypeVar, overload

from deedlog.recording import scope
from deedlog.recording.agent import Agent
from deedlog.recording.call import Call

_F = TypeVar("_F", bound=Callable[..., Any])
logger = logging.getLogger("deedlog")


@overload
def recorded(function: _F, /) -> _F: ...
@overload
def recorded(
    *, agent: Agent | str | None = None, type: str = "tool", name: str | None = None
) -> Callable[[_F], _F]: ...
def recorded(
    function: Any = None,
    /,
    *,
    agent: Agent | str | None = None,
    type: str = "tool",
    name: str | None = None,
) -> Any:
    """Record a function's arguments, result and errors. It may be async, or a generator.

    The step is `agent`'s, by default that of the innermost `with agent:` or call. Outside any
    episode the function just runs, and the log says so once.
    """
    if function is None:
        return functools.partial(recorded, agent=agent, type=type, name=name)
    label = name or getattr(function, "__name__", None) or function.__class__.__name__
    read_input = _input_reader(function)
    warn_once = functools.cache(logger.warning)

    def begin(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call | None:
        actor = _actor(agent)
        if actor is None:
            warn_once("%s is not recorded: it ran outside `with` an episode", label)
            return None
        return actor.call(type, label, read_input(args, kwargs))

    return functools.wraps(function)(_wrap(function, begin))


def _actor(agent: Agent | str | None) -> Agent | None:
    here = scope.current()
    if isinstance(agent, Agent) or here is None:
        return agent if isinstance(agent, Agent) else None
    if agent is None and here.agent:
        return here.agent
    return here.episode.agent(agent or here.episode._recorder.source)


def _input_reader(function: Any) -> Callable[[tuple[Any, ...], dict[str, Any]], dict[str, Any]]:
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        parameters = []
    names = [
        parameter.name
        for parameter in parameters
        if parameter.kind <= parameter.POSITIONAL_OR_KEYWORD
    ]
    rest = next(
        (parameter.name for parameter in parameters if parameter.kind == parameter.VAR_POSITIONAL),
        "args",
    )
    receiver = names[0] if names[:1] in (["self"], ["cls"]) else ""

    def read(args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        given = dict(zip(names, args, strict=False), **kwargs)
        given.pop(receiver, None)
        return given | {rest: args[len(names) :]} if len(args) > len(names) else given

    return read


def _wrap(function: Any, begin: Callable[..., Call | None]) -> Callable[..., Any]:
    def plain(*args: Any, **kwargs: Any) -> Any:
        with begin(args, kwargs) or nullcontext() as call:
            return _keep(call, function(*args, **kwargs))

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        with begin(args, kwargs) or nullcontext() as call:
            return _keep(call, await function(*args, **kwargs))

    def generator(*args: Any, **kwargs: Any) -> Any:
        with _Stream(begin(args, kwargs)) as stream, closing(function(*args, **kwargs)) as items:
            resume, given = items.send, None
            while True:
                try:
                    item = resume(given)
                except StopIteration as stop:
                    return stop.value
                try:
                    resume, given = items.send, (yield stream.keep(item))
                except Exception as error:
                    resume, given = items.throw, error

    async def async_generator(*args: Any, **kwargs: Any) -> Any:
        with _Stream(begin(args, kwargs)) as stream:
            async with aclosing(function(*args, **kwargs)) as items:
                resume, given = items.asend, None
                while True:
                    try:
                        item = await resume(given)
                    except StopAsyncIteration:
                        return
                    try:
                        resume, given = items.asend, (yield stream.keep(item))
                    except Exception as error:
                        resume, given = items.athrow, error

    if inspect.isasyncgenfunction(function):
        return async_generator
    if inspect.isgeneratorfunction(function):
        return generator
    return coroutine if inspect.iscoroutinefunction(function) else plain


def _keep(call: Call | None, result: Any) -> Any:
    if call:
        call.output = result
    return result


class _Stream:
    """A generator's call. It opens no scope, since its caller runs between its yields."""

    def __init__(self, call: Call | None) -> None:
        self._call = call
        _keep(call, [])

    def keep(self, item: Any) -> Any:
        if self._call:
            self._call.output.append(item)
        return item

    def __enter__(self) -> "_Stream":
        return self

    def __exit__(self, *details: Any) -> None:
        if self._call:
            self._call.__exit__(*details)
