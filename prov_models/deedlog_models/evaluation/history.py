"""What earlier runs of a task say about the fewest actions that it needs."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from threading import Lock

from deedlog.events import Head
from deedlog.log import Log, Selection, Tag
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.episodes.gists import task_of
from deedlog_models.episodes.model import EpisodeGraph
from deedlog_models.episodes.starts import start_of
from deedlog_models.evaluation.metrics import is_passed_early

MIN_SUCCESSES = 3
WINDOW = 100  # so that a task's millionth run costs no more to evaluate than its hundredth
_REMEMBERED = 20_000


@dataclass(frozen=True, slots=True)
class Success:
    """A successful run: its head, its task, the index of its end and its number of actions."""

    at: Head
    task: str | None
    ended: int
    actions: int


# A leaf's hash stands for its whole episode up to there, so an entry is good in any log.
_by_head: dict[bytes, Success | None] = {}
_lock = Lock()


def shortest_success(
    log: Log, episode: EpisodeGraph, is_doubted: Callable[[str], bool]
) -> Success | None:
    """The success with the fewest actions among the task's latest runs that ended earlier.

    It is None if fewer than `MIN_SUCCESSES` of those runs succeeded. A run that `is_doubted` is
    passed over: one that only claims to have done the work takes the fewest actions of all.
    """
    if (task := episode.task) is None:
        return None
    _remember(episode.records[-1].hash, success_of(episode))  # for the task's next runs
    before = episode.end.index if episode.end else episode.head
    latest = Selection(stop=before, tag=Tag.task(task), reverse=True, content=False, limit=WINDOW)
    names = dict.fromkeys(record.event.episode for record in log.select(latest))
    runs = (_success(log, name) for name in names if name != episode.name)
    found = [run for run in runs if run and run.task == task and run.ended < before]
    found.sort(key=lambda run: run.actions)
    with_enough_left = found[: max(0, len(found) - MIN_SUCCESSES + 1)]
    return next((run for run in with_enough_left if not is_doubted(run.at.episode)), None)


def lacks_an_optimum(episode: EpisodeGraph) -> bool:
    """Whether the episode has a start, but states no task, optimum or planned steps.

    Only runs with a similar goal can then give it an optimum.
    """
    start = episode.start.event if episode.start else None
    if start is None or start.task or (start.optimal_steps, start.steps) != (None, None):
        return False
    return all(plan.event.steps is None for plan in episode.of_type("plan"))


def like_successes(log: Log, episode: EpisodeGraph, proposed: Iterable[str]) -> list[Success]:
    """The shortest successes of the episode's inferred task, if there are enough of them.

    The episode itself may be one.

    The log has no index of inferred tasks, so the others are proposed, and here confirmed. They may
    have come later: people pass runs in any order.
    """
    if not lacks_an_optimum(episode):
        return []
    own = start_of(log, episode.name)

    def is_like(name: str) -> bool:
        other = start_of(log, name)
        is_erased = any(start and start.content is None for start in (own, other))
        return is_erased or task_of(other) == task_of(own)

    runs = (_success(log, name) for name in {episode.name, *proposed} if is_like(name))
    found = sorted(filter(None, runs), key=lambda run: (run.actions, run.at.head))
    return found[:MIN_SUCCESSES] if len(found) >= MIN_SUCCESSES else []


def success_of(run: EpisodeGraph) -> Success | None:
    if run.outcome != "ok" or not (run.start and run.end and run.has_ended) or is_passed_early(run):
        return None
    return Success(Head(episode=run.name, head=run.head), run.task, run.end.index, len(run.actions))


def _success(log: Log, name: str) -> Success | None:
    [head] = log.select(Selection(episode=name, reverse=True, content=False, limit=1))
    with _lock:
        if head.hash in _by_head:
            return _by_head[head.hash]
    found = success_of(Episodes(log, content=False).get(name))
    _remember(head.hash, found)
    return found


def _remember(head: bytes, success: Success | None) -> None:
    with _lock:
        _by_head[head] = success
        if len(_by_head) > _REMEMBERED:
            del _by_head[next(iter(_by_head))]
