"""Resolves the episode in a route's path, given by its own id or that of a trace in its run."""

import asyncio
import re
from typing import Annotated

from fastapi import Depends

from deedlog.errors import NotFound, Unavailable
from deedlog.format.records import Record
from deedlog.log import TRACE_PREFIX, Selection
from deedlog_ledger.erasure.citations import Citations
from deedlog_models.questions import AboutTraces
from deedlog_services.gateway.context import Context, Gateway
from deedlog_services.gateway.wire import PathName
from deedlog_services.grouping.published import is_bridges
from deedlog_services.runtime import queries

_TRACE = re.compile(r"(?:trace-)?([0-9a-fA-F]{32})")


def as_recorded(gateway: Context, episode: str) -> str:
    """The name under which the log holds an episode.

    Redaction replaces sensitive values in a name with stand-ins. An episode that was recorded
    before redaction was turned on keeps its original name.
    """
    redacted = gateway.redaction.value(episode)
    predates_redaction = redacted != episode and gateway.log.first(
        Selection(episode=episode, content=False)
    )
    return episode if predates_redaction else redacted


def resolved(gateway: Context, episode: str) -> str:
    """Turn an episode's name or a trace's id into the episode's name in the log.

    This uses only what the bridge has published so far, and does not wait.
    """
    if not (trace_match := _TRACE.fullmatch(episode)):
        return as_recorded(gateway, episode)
    if gateway.log.first(Selection(episode=episode, content=False)):
        return episode
    runs = Citations(gateway.log).runs_in(TRACE_PREFIX + trace_match[1].lower())
    return min((name for name in runs if name.startswith("trace-")), default=episode)


async def current_name(gateway: Context, episode: str, only_for: str | None = None) -> str:
    """Resolve an episode's name, first waiting for the bridge to read the named trace's spans.

    With `only_for`, it waits only if that source sent the trace's last recorded span.
    """
    name, span = await asyncio.to_thread(_with_unread_span, gateway, episode)
    if span is None or only_for not in (None, span.header.source):
        return name
    trace = span.event.episode.removeprefix(TRACE_PREFIX)
    try:
        if not await gateway.bus.status("bridge"):
            raise Unavailable("it does not answer")
        placed = await gateway.ask(queries.TRACES, AboutTraces(traces=[trace]))
    except Unavailable as error:
        raise Unavailable(
            f"spans of {episode!r} are recorded, but the bridge has not read them yet ({error}); "
            "try again when `deedlog status` shows that it has caught up"
        ) from None
    if not (found := placed["episodes"][trace]):
        raise NotFound(
            f"there is no episode {episode!r}: its spans are recorded, but none that can be read "
            "shows an agent, a model or a tool at work"
        )
    return found


def _with_unread_span(gateway: Context, episode: str) -> tuple[str, Record | None]:
    """The episode's name so far, and its trace's last span if the bridge has yet to read that."""
    log, name = gateway.log, resolved(gateway, episode)
    if not (found := _TRACE.fullmatch(episode)):
        return name, None
    through, is_empty = -1, True
    for record in log.scan(Selection(episode=name, reverse=True, content=False, limit=16)):
        is_empty = False
        if "through" in (facts := record.event.facts or {}):  # the bridge's latest end
            through = facts["through"]
            break
    if through < 0 and not is_empty and not any(map(is_bridges, log.episode(name, content=False))):
        return name, None  # its publisher only named it like a trace
    trace = TRACE_PREFIX + found[1].lower()
    return name, log.first(Selection(through + 1, episode=trace, reverse=True, content=False))


async def _in_path(gateway: Gateway, episode: PathName) -> str:
    return await current_name(gateway, episode)


EpisodeName = Annotated[str, Depends(_in_path)]
