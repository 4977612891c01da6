"""What earlier runs of a task say about the fewest actions that it needs."""

from dataclasses import dataclass
from threading import Lock

from deedlog.events import Head
from deedlog.log import Log, Selection, Tag
from prov_models.episodes.assembly import Episodes
from prov_models.episodes.model import EpisodeGraph
from prov_models.evaluation.metrics import is_passed_early

MIN_SUCCESSES = 3
WINDOW = 100  # so that a task's millionth run costs no more to evaluate than its hundredth
_REMEMBERED = 20_000


@dataclass(frozen=True, slots=True)
class Success:
    at: Head
    task: str | None
    ended: int
    actions: int


# A leaf's hash stands for its whole episode up to there, so an entry is good in any log.
_by_head: dict[bytes, Success | None] = {}
_lock = Lock()


def shortest_success(log: Log, episode: EpisodeGraph) -> Success | None:
    """Among the task's latest runs that ended before this one, if enough of them succeeded."""
    if (task := episode.task) is None:
        return None
    before = episode.end.index if episode.end else episode.head
    latest = Selection(stop=before, tag=Tag.task(task), reverse=True, content=False, limit=WINDOW)
    names = dict.fromkeys(record.event.episode for record in log.select(latest))
    runs = (_success(log, name) for name in names if name != episode.name)
    found = [run for run in runs if run and run.task == task and run.ended < before]
    return min(found, key=lambda run: run.actions) if len(found) >= MIN_SUCCESSES else None


def _success(log: Log, name: str) -> Success | None:
    [head] = log.select(Selection(episode=name, reverse=True, content=False, limit=1))
    with _lock:
        if head.hash in _by_head:
            return _by_head[head.hash]
    run = Episodes(log, content=False).get(name)
    found = None
    if run.outcome == "ok" and run.start and run.end and not is_passed_early(run):
        at = Head(episode=name, head=run.head)
        found = Success(at, run.task, run.end.index, len(run.actions))
    with _lock:
        _by_head[head.hash] = found
        if len(_by_head) > _REMEMBERED:
            del _by_head[next(iter(_by_head))]
    return found
