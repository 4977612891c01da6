"""What a viewer's token for named episodes, or for one subject, opens."""

from collections.abc import Iterator

from deedlog.errors import NotFound
from deedlog.format.records import Record
from deedlog.log import Log, Selection, Tag, is_run
from ledger.access.grants import TokenScope, subject_digest
from ledger.erasure.search import subjects_of
from prov_models.episodes.assembly import Episodes
from services.gateway.context import Context
from services.gateway.episode_names import resolved


def opened(gateway: Context, scope: TokenScope | None, token: str, asked: str) -> str:
    """The episode's name. Another's episode gives just what one that does not exist gives."""
    name = resolved(gateway, asked)
    if scope is None:
        return name
    exists = is_run(name) and gateway.log.first(Selection(episode=name, content=False))
    is_named = name in (resolved(gateway, each) for each in scope.episodes)
    if not (exists and (is_named or _is_about(gateway.log, scope, token, name))):
        raise NotFound(f"there is no episode {asked!r}")
    return name


def all_opened(gateway: Context, scope: TokenScope, token: str) -> Iterator[Record]:
    """The first record of each episode: the named ones, and then a subject's, newest first."""
    log = gateway.log
    for name in dict.fromkeys(resolved(gateway, each) for each in scope.episodes):
        if is_run(name) and (first := log.first(Selection(episode=name, content=False))):
            yield first
    seen = set()
    starts = Selection(tag=Tag.type("episode.started"), reverse=True)
    for start in log.scan(starts) if scope.subjects else ():
        name = start.event.episode
        if name not in seen and _names(start, scope, token) and _is_about(log, scope, token, name):
            seen.add(name)
            yield start


def _is_about(log: Log, scope: TokenScope, token: str, name: str) -> bool:
    """Only the start counts: a step may name someone whom another's episode merely mentions."""
    start = Episodes(log, content=False).get(name).start if scope.subjects else None
    return start is not None and _names(log.record(start.index), scope, token)


def _names(start: Record, scope: TokenScope, token: str) -> bool:
    return any(subject_digest(token, each) in scope.subjects for each in subjects_of(start))
