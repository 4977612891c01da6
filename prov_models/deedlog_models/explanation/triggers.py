"""Watches a running episode, one record at a time, for the moments that call for an explanation.

It reads only envelopes, in log order, so the same records raise the same triggers however they
were batched. A record costs the same in a long episode as in a short.
"""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from deedlog.errors import NotFound
from deedlog.events import Event, is_step
from deedlog.format.acts import Thresholds
from deedlog.format.records import Record
from deedlog.log import Log, Selection, is_run
from deedlog_models.episodes.draft import corrections
from deedlog_models.episodes.model import ids_in, is_halted, is_verdict
from deedlog_models.episodes.progress import PlanProgress
from deedlog_models.episodes.recovery import caller, named_by
from deedlog_models.episodes.reviews import standing
from deedlog_models.evaluation.metrics import failure_type
from deedlog_models.evaluation.thresholds import ThresholdHistory

Kind = Literal["drift", "tactical", "recovery", "surprise", "policy", "confidence", "asked"]
# For a run's start: the tools that its task's certified runs called, by their evaluation's index.
Courses = Callable[[Record], Mapping[int, Sequence[str]]]
_WATCHED = 4096
_FREE_REPLAY, _REPLAY_EARNED = 20_000, 4  # records read again: at the outset, and for each new one


def _no_courses(_: Record) -> dict[int, Sequence[str]]:
    return {}


@dataclass(frozen=True, slots=True)
class Trigger:
    """A reason to explain a run at this moment, such as drift or a violated policy."""

    kind: Kind
    event: Event | None = None  # the event that raised it; None when a person asks
    failure: Event | None = None  # the failure being recovered from, or still standing
    drift: tuple[float, float] | None = None  # running PEI: its peak, and now
    probability: float | None = None  # of a surprise that was unlikely; None if outside the plan
    against: tuple[int, ...] = ()  # the evaluations of the runs that stood in for a plan


class _ReplayBudget:
    """Limits replays: a correction causes one, but a flood of them only now and then."""

    def __init__(self) -> None:
        self._left, self._count, self._is_owed = _FREE_REPLAY, 0, False

    def replays_at(self, event: Event) -> bool:
        self._is_owed |= _rewrites(event, is_first=not self._count)
        self._count += 1
        self._left += _REPLAY_EARNED
        if not self._is_owed or self._left < self._count:
            return False
        self._left, self._is_owed = self._left - self._count, False
        return True


def _rewrites(event: Event, is_first: bool) -> bool:
    return bool(event.supersedes) or (event.type == "episode.started" and not is_first)


class EpisodeWatch:
    """The running state of one episode (plan progress, failures), from which triggers arise."""

    def __init__(self, courses: Courses = _no_courses) -> None:
        self._courses = courses
        self.against: tuple[int, ...] = ()
        self.ration = _ReplayBudget()
        self.head = -1
        self.started = False
        self.ended = False
        self.tools: list[str] = []
        self.progress = PlanProgress()
        self.open_failures: dict[str, Event] = {}  # by id, oldest first
        self.drift: tuple[float, float] | None = None  # while running PEI is that far down
        self.raised: dict[str, list[Trigger]] = {}  # by the id of the event that raised them
        self._recovered: set[str] = set()  # ids named in `recovers`, perhaps before they arrive
        self._reviews: dict[str | None, list[Record]] = {}  # by what they judge
        self._peak = 0.0
        self._tactical = False
        self._surprises: set[str | None] = set()
        self._failed: dict[Hashable, list[Event]] = {}  # by caller, since its last success
        self._announced: dict[str | None, set[str]] = {}  # the failure types among those
        self._unanswered: dict[str | None, Event] = {}  # each agent's failure that nothing follows
        self._undone: dict[tuple[str, str | None], Event] = {}  # calls whose last try failed

    @classmethod
    def replay(
        cls, records: Sequence[Record], thresholds: ThresholdHistory, courses: Courses = _no_courses
    ) -> "EpisodeWatch":
        """Build a watch from an episode's records.

        The start counts first, and a correction counts in the place of the event that it corrects.
        """
        watch = cls(courses)
        replaced = corrections(records)
        live = {record.event.id: record for record in records}
        ids = dict.fromkeys(replaced.get(record.event.id, record.event.id) for record in records)
        current = (live[id] for id in ids)
        for record in sorted(current, key=lambda record: record.event.type != "episode.started"):
            watch.see(record, thresholds.at(record.index))
        watch.head = records[-1].index if records else -1
        return watch

    def go_on(self, record: Record, thresholds: ThresholdHistory) -> list[Trigger]:
        """As `see`, but a correction is left for the next replay."""
        self.head = record.index
        return [] if record.event.supersedes else self.see(record, thresholds.at(record.index))

    def see(self, record: Record, thresholds: Thresholds) -> list[Trigger]:
        """Take in the episode's next record, and return the triggers that it raises."""
        self.head, event = record.index, record.event
        raised = []
        if event.type == "episode.started" and not self.started:
            self.started = True
            self.progress.plan(event)
            if (event.steps, event.optimal_steps) == (None, None) and (
                courses := self._courses(record)
            ):
                self.progress.follow(courses.values())
                self.against = tuple(courses)
        elif event.type == "episode.ended":
            self.ended = True
        elif event.type == "review":
            self._close(failure.id for failure in self._named(event) if failure.type == "policy")
            judged = ids_in(event.episode, event, event.parents) if event.parents else [None]
            for id in judged if is_verdict(event) else ():
                self._reviews.setdefault(id, []).append(record)
        elif is_step(event.type):
            found = [*self._on_failures(event), *self._on_step(event, thresholds)]
            raised = [self._with_trouble(trigger) for trigger in found]
        if raised and not self.ended:
            self.raised[event.id] = raised
        return self.raised.get(event.id, [])

    @property
    def rejected(self) -> bool:
        """Whether a failed review of the episode's own stands."""
        left = (
            (id, review) for id, reviews in self._reviews.items() for review in standing(reviews)
        )
        return any(self._recovered.isdisjoint((id, review.event.id)) for id, review in left)

    @property
    def pei(self) -> float | None:
        """The running PEI for advice. It is None while earlier runs stand in for a plan."""
        return None if self.against else self.progress.pei

    def mode(self, thresholds: Thresholds) -> Literal["strategic", "tactical"]:
        behind = _is_below(self.pei, thresholds.tactical)
        return "tactical" if behind or self.open_failures else "strategic"

    def _with_trouble(self, trigger: Trigger) -> Trigger:
        """Add the run's open failure or drift to a trigger that names neither."""
        if trigger.failure or trigger.drift:
            return trigger
        while self._undone and next(reversed(self._undone.values())).id in self._recovered:
            self._undone.popitem()
        failure = next(reversed((self.open_failures or self._undone).values()), None)
        return replace(trigger, failure=failure, drift=None if failure else self.drift)

    def _on_failures(self, event: Event) -> Iterator[Trigger]:
        """Recovery begins with a tactical plan, a step that says so, or the agent's next try."""
        named = self._named(event)
        own = self._unanswered.get(event.agent)
        if event.type == "plan" and event.mode == "tactical":
            answered = [*self._unanswered.values(), *named]
        elif own and event.type in ("plan", "tool", own.type) and event.type != "policy":
            answered = [*named, own]
        else:
            answered = named
        fresh = [failure for failure in answered if self._announce(failure)]
        if event.type == "plan" and event.mode == "tactical" and not self._tactical:
            yield Trigger("tactical", event, answered[-1] if answered else None)
        elif fresh:
            yield Trigger("recovery", event, fresh[-1])

        if is_halted(event):
            return
        self._undone.pop((event.type, event.name), None)
        if event.status == "error":
            if event.id not in self._recovered:
                self.open_failures[event.id] = self._unanswered[event.agent] = event
                self._failed.setdefault(caller(event), []).append(event)
            if event.type == "policy":
                self._announce(event)  # the violation itself is the trigger
                yield Trigger("policy", event, event)
            else:
                self._undone[event.type, event.name] = event
            return
        self._recovered.update(named_by(event, event.episode))
        self._close(failure.id for failure in named)
        if tried_again := self._failed.pop(caller(event), None):
            self._close(failure.id for failure in tried_again if failure.type != "policy")
            self._announced.pop(event.agent, None)

    def _on_step(self, event: Event, thresholds: Thresholds) -> Iterator[Trigger]:
        if event.type == "plan":
            self.progress.plan(event)
            self.against = self.against if event.steps is None else ()
            self._tactical = event.mode == "tactical" if event.mode else self._tactical
            self._surprises.clear()
        elif event.type == "tool":
            yield from self._on_action(event, thresholds)
        elif event.type == "decision" and _is_below(event.confidence, thresholds.confidence):
            yield Trigger("confidence", event)

    def _on_action(self, event: Event, thresholds: Thresholds) -> Iterator[Trigger]:
        self.tools.append(event.name or "")
        move = self.progress.act(event)
        unlikely = _is_below(move.probability, thresholds.unlikely)
        if (move.outside or unlikely) and event.name not in self._surprises:
            self._surprises.add(event.name)
            chance = None if move.outside else move.probability
            yield Trigger("surprise", event, probability=chance, against=self.against)
        if (pei := self.progress.pei) is not None:
            self._peak = max(self._peak, pei)
            was, fall = self.drift, round(self._peak - pei, 9)  # 0.8 - 0.6 is not more than 0.2
            self.drift = (self._peak, pei) if fall > thresholds.drift else None
            if self.drift and not was:
                yield Trigger("drift", event, drift=self.drift, against=self.against)

    def _announce(self, failure: Event) -> bool:
        """Note a failure as answered, and return whether its type is new for its agent.

        A run of similar failures by one agent counts as one recovery.
        """
        if self._unanswered.get(failure.agent) is failure:
            del self._unanswered[failure.agent]
        announced = self._announced.setdefault(failure.agent, set())
        is_news = failure_type(failure) not in announced
        announced.add(failure_type(failure))
        return is_news

    def _named(self, event: Event) -> list[Event]:
        return list(filter(None, map(self.open_failures.get, named_by(event, event.episode))))

    def _close(self, ids: Iterable[str]) -> None:
        for id in list(ids):
            if failure := self.open_failures.pop(id, None):
                self._announced.get(failure.agent, set()).discard(failure_type(failure))
                if self._unanswered.get(failure.agent) is failure:
                    del self._unanswered[failure.agent]


class EpisodeWatches:
    """A cache of the watches of recent episodes, for one thread at a time.

    An episode that is not cached is replayed from the log.
    """

    def __init__(self, log: Log, courses: Courses = _no_courses) -> None:
        self._log = log
        self._courses = courses
        self._watches: OrderedDict[str, EpisodeWatch] = OrderedDict()

    def follow(
        self, record: Record, thresholds: ThresholdHistory
    ) -> tuple[EpisodeWatch, list[Trigger]]:
        """Take in an episode's next record, or one that was given before."""
        event = record.event
        watch = self._watches.pop(event.episode, None)
        if watch is None or watch.head >= record.index:
            earlier = self._records(event.episode, 0, record.index) if record.header.seq else []
            watch = self._resume(earlier, thresholds)
        if (ration := watch.ration).replays_at(event):
            known = {trigger.kind for trigger in watch.raised.get(event.supersedes or "", ())}
            so_far = self._records(event.episode, 0, record.index + 1)
            watch = EpisodeWatch.replay(so_far, thresholds, self._courses)
            watch.ration = ration
            news = [
                trigger for trigger in watch.raised.get(event.id, ()) if trigger.kind not in known
            ]
            raised = [] if watch.ended else news
        else:
            raised = watch.go_on(record, thresholds)
        self._keep(event.episode, watch)
        return watch, raised

    def latest(self, name: str, thresholds: ThresholdHistory) -> EpisodeWatch:
        """The watch of an episode, brought up to date with the log."""
        watch = self._watches.pop(name, None) or EpisodeWatch(self._courses)
        for record in self._records(name, watch.head + 1) if is_run(name) else ():
            if _rewrites(record.event, is_first=watch.head < 0):
                watch = EpisodeWatch.replay(self._records(name, 0), thresholds, self._courses)
                break
            watch.see(record, thresholds.at(record.index))
        if watch.head < 0:
            raise NotFound(f"there is no episode {name!r}")
        self._keep(name, watch)
        return watch

    def _resume(self, records: list[Record], thresholds: ThresholdHistory) -> EpisodeWatch:
        """The watch as following these records would have left it."""
        ration = _ReplayBudget()
        replays = [
            count for count, record in enumerate(records, 1) if ration.replays_at(record.event)
        ]
        watch = EpisodeWatch.replay(
            records[: (last := max(replays, default=0))], thresholds, self._courses
        )
        watch.ration = ration
        for record in records[last:]:
            watch.go_on(record, thresholds)
        return watch

    def _keep(self, name: str, watch: EpisodeWatch) -> None:
        self._watches[name] = watch
        if len(self._watches) > _WATCHED:
            self._watches.popitem(last=False)

    def _records(self, name: str, start: int, stop: int | None = None) -> list[Record]:
        return list(self._log.scan(Selection(start, stop, episode=name, content=False)))


def _is_below(figure: float | None, threshold: float) -> bool:
    return figure is not None and figure < threshold
