"""What a viewer's token for named episodes, or for one subject, opens."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress

from deedlog.errors import NotFound
from deedlog.format.records import Record
from deedlog.format.subjects import normalise_subject, subjects_of
from deedlog.log import Log, Selection, Tag, is_run
from deedlog_ledger.access.grants import TokenScope
from deedlog_ledger.erasure.citations import Citations
from deedlog_models.episodes.starts import start_of
from deedlog_services.gateway.context import Context
from deedlog_services.gateway.episode_names import current_name, resolved


async def opened(gateway: Context, scope: TokenScope | None, token: str, asked: str) -> str:
    """The episode's name. Another's episode gives just what one that does not exist gives."""
    if scope is None:
        return await current_name(gateway, asked)
    with suppress(NotFound):  # its words would tell that the trace exists
        name = await current_name(gateway, asked)
        if await asyncio.to_thread(_is_open_to, gateway, scope, token, name):
            return name
    raise NotFound(f"there is no episode {asked!r}")


def _is_open_to(gateway: Context, scope: TokenScope, token: str, name: str) -> bool:
    names = _names_in(gateway, scope, token)
    exists = is_run(name) and gateway.log.first(Selection(episode=name, content=False))
    is_named = scope.kind == "episodes"
    return bool(exists) and (name in names if is_named else _is_about(gateway.log, name, names))


def all_opened(gateway: Context, scope: TokenScope, token: str) -> Iterator[Record]:
    """An early record of each episode. A subject's come newest first."""
    log, names = gateway.log, _names_in(gateway, scope, token)
    if scope.kind == "episodes":
        firsts = (
            log.first(Selection(episode=name, content=False)) for name in filter(is_run, names)
        )
        yield from filter(None, firsts)
        return
    seen = set()
    for start in log.scan(Selection(tag=Tag.type("episode.started"), reverse=True)):
        name = start.event.episode
        if (
            name not in seen
            and _subjects_named(log, start).intersection(names)
            and _is_about(log, name, names)
        ):
            seen.add(name)
            yield start


def _names_in(gateway: Context, scope: TokenScope, token: str) -> list[str]:
    if scope.kind == "episodes":
        return list(dict.fromkeys(resolved(gateway, name) for name in scope.names(token)))
    return reader_of(gateway, scope, token)


def reader_of(gateway: Context, scope: TokenScope | None, token: str) -> list[str]:
    """The names of the subject whose token this is, as the log may hold them."""
    names = scope.names(token) if scope and scope.kind == "subject" else []
    forms = (form for name in names for form in (name, gateway.redaction.value(name)))
    return list(map(normalise_subject, forms))


def _is_about(log: Log, name: str, subjects: list[str]) -> bool:
    """Only the start counts: a step may name someone whom another's episode merely mentions."""
    start = start_of(log, name)
    return bool(start and _subjects_named(log, start).intersection(subjects))


def _subjects_named(log: Log, start: Record) -> set[str]:
    """The subjects of a start. If it joined several people's traces and one of them has been
    erased, its content is gone, but the spans that it quotes still name the others."""
    if start.content is not None:
        return subjects_of(start)
    return set().union(*map(subjects_of, Citations(log).spans(start.event.quotes)))
