"""Works out what an erasure would take and leave, without changing anything."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from typing import Annotated, Self

from pydantic import Field, model_validator

from deedlog.answers.administration import Erased
from deedlog.errors import InvalidInput
from deedlog.events import Name, Value
from deedlog.format.acts import Erasure, Retirement
from deedlog.format.charter import Charter
from deedlog.format.erasures import Ranges
from deedlog.format.ownership import START, is_heading_start, sender_of
from deedlog.format.records import Record
from deedlog.format.subjects import listed_subjects, normalise_subject, subjects_of
from deedlog.log import LEDGER_EPISODE, Log, Selection, is_run
from deedlog_ledger.erasure.citations import Citations
from deedlog_ledger.erasure.extent import ErasureExtent, as_acts, records_in
from deedlog_ledger.erasure.holds import Holds
from deedlog_ledger.erasure.search import SearchText, is_start_with_subjects

# So many records are erased in one commit, which appends have to wait for.
BATCH = 10_000
Index = Annotated[int, Field(ge=0, lt=2**62)]
Spellings = Callable[[str], list[str]]
# From the sources whose spans name a subject, by trace, to the episodes and traces that they head.
RunsHeaded = Callable[[Log, Mapping[str, set[str]]], Iterable[str]]
Words = Annotated[str, Field(min_length=1, max_length=10_000)]


class ErasureTarget(Value):
    episode: Name | None = None
    record: Index | None = None
    subject: Words | None = None
    matching: Words | None = None
    size: Index | None = Field(None, description="Look only at the records that a preview saw.")

    @model_validator(mode="after")
    def _names_one_thing(self) -> Self:
        if [self.episode, self.record, self.subject, self.matching].count(None) != 3:
            raise InvalidInput("give exactly one of episode, record, subject and matching")
        if self.episode == LEDGER_EPISODE:
            raise InvalidInput("the content of the ledger's own acts is erased record by record")
        return self


@dataclass
class ErasurePlan:
    log: Log
    size: int
    extent: ErasureExtent
    envelopes: list[int] = field(default_factory=list)  # that hold the text, and are permanent

    def __bool__(self) -> bool:
        return bool(self.extent.going or self.extent.closing)

    def batches(self, cause: str) -> Iterator[list[Erasure]]:
        """The erasure's records, commit by commit. An episode is closed with its last content."""
        going, closing = self.extent.going, set(self.extent.closing)
        indexes = sorted(going)
        last = {going[index]: index for index in indexes}
        for start in range(0, len(indexes), BATCH):
            part = indexes[start : start + BATCH]
            ending = {going[index] for index in part if last[going[index]] == index} & closing
            closing -= ending
            yield list(as_acts(part, ending, cause))
        if closing:
            yield list(as_acts((), closing, cause))

    def to_json(self, *, content: bool = False) -> Erased:
        extent = self.extent
        counts = Counter(dict.fromkeys(sorted(extent.closing), 0))
        counts.update(extent.going[index] for index in sorted(extent.going))
        held: dict[str, list[int]] = {}
        for index, hold in extent.held.items():
            held.setdefault(hold, []).append(index)
        found: Erased = {
            "dry_run": True,
            "size": self.size,
            "count": len(extent.going),
            "indexes": list(Ranges.of(extent.going)),
            "episodes": [
                {"episode": name, "count": count, "whole": name in extent.closing}
                for name, count in counts.items()
            ],
            "held": [
                {"hold": hold, "count": len(indexes), "indexes": list(Ranges.of(indexes))}
                for hold, indexes in sorted(held.items())
            ],
            "envelopes": list(Ranges.of(self.envelopes)),
            "shared_traces": sorted(extent.shared_traces),
        }
        if content:
            shown = {*extent.going, *extent.held} - extent.joint_starts
            found["records"] = [
                {"index": record.index, "recorded_at": record.header.recorded_at}
                | record.event_json()
                for record in records_in(self.log, Ranges.of(shown))
            ]
        return found


def plan_erasure(
    log: Log,
    target: ErasureTarget,
    spellings: Spellings = lambda text: [text],
    runs_headed: RunsHeaded = lambda _log, _senders: (),
) -> ErasurePlan:
    """`spellings` gives the forms in which the log may hold a subject or a text."""
    plan = _empty(log)
    plan.size = min(plan.size, plan.size if target.size is None else target.size)
    seen = log.at(plan.size)
    if target.episode is not None:
        if seen.first(Selection(episode=target.episode, content=False)):
            plan.extent.add(episodes=[target.episode])
    elif target.record is not None:
        plan.extent.add([seen.record(target.record)])
    elif target.matching is not None:
        text = SearchText(*spellings(target.matching))
        plan.extent.add(filter(text.in_content, _scan(plan, text)))
    else:
        _add_subject(plan, spellings(target.subject or ""), runs_headed)
    return plan


def _add_subject(plan: ErasurePlan, spellings: list[str], runs_headed: RunsHeaded) -> None:
    """Add all that is about one person.

    A span speaks for its sender's part of its trace, and for a run that its sender heads. If a
    sender has said that this name is another name of some subject, as an e-mail address is of a
    user's id, then that sender's records under the subject's own name go too.
    """
    seen, names = plan.log.at(plan.size), set(map(normalise_subject, spellings))
    senders: dict[str, set[str]] = defaultdict(set)  # of the spans that name the person, by trace
    main_names: dict[str, set[str]] = defaultdict(set)  # by the sender that gave them

    def names_the_person(record: Record) -> bool:
        named = subjects_of(record)
        if not named or named.isdisjoint(names | main_names.get(sender_of(record), set())):
            return False
        if record.event.type == "span":
            senders[record.event.episode].add(record.header.source)
        elif record.event.type == START and len(listed := listed_subjects(record)) == 1:
            main_names[sender_of(record)] |= listed - names
        return True

    plan.extent.add(filter(names_the_person, _scan(plan, SearchText(*spellings))))
    if any(main_names.values()):  # some of those records may have come before that was said
        plan.extent.add(filter(names_the_person, seen.scan(Selection())))
    spans = (span for trace in senders for span in seen.scan(Selection(episode=trace)))
    own_spans = (span for span in spans if span.header.source in senders[span.event.episode])
    plan.extent.add(own_spans, _without_other_people(seen, runs_headed(seen, senders), senders))
    # The extent stops at a held start, yet a preview must show what that covers.
    held = filter(is_start_with_subjects, records_in(plan.log, Ranges.of(plan.extent.held)))
    plan.extent.add(
        episodes=[start.event.episode for start in held if is_heading_start(seen, start)]
    )


def _without_other_people(
    log: Log, runs_and_traces: Iterable[str], senders: Mapping[str, set[str]]
) -> set[str]:
    """Leave out traces that name only other people. A run that holds one is given by its traces.

    A session's traces are joined before their root spans come, which may be the first to say that
    they are different people's.
    """
    sources, citations = set().union(*senders.values()), Citations(log)

    @cache
    def people_in(trace: str) -> set[str]:
        spans = log.scan(Selection(episode=trace))
        return set().union(*(subjects_of(span) for span in spans if span.header.source in sources))

    def is_anothers(trace: str) -> bool:
        return trace not in senders and bool(people_in(trace)) and people_in(trace).isdisjoint(own)

    # An id and an address may stand in different turns, so all names of the person's traces count.
    own = set().union(*map(people_in, senders))
    kept: set[str] = set()
    for name in runs_and_traces:
        events = (record.event for record in log.episode(name, content=False) if is_run(name))
        cited = (citation for event in events for citation in (*event.quotes, *event.evidence))
        traces = {span.event.episode for span in citations.spans(cited)} if is_run(name) else {name}
        others = set(filter(is_anothers, traces))
        kept |= traces - others if others else {name}
    return kept


def _scan(plan: ErasurePlan, text: SearchText) -> Iterator[Record]:
    """Every record that the plan looks at. It notes the envelopes that hold the text."""
    for record in plan.log.at(plan.size).scan(Selection()):
        if text.in_envelope(record):
            plan.envelopes.append(record.index)
        yield record


def plan_everything(log: Log) -> ErasurePlan:
    plan = _empty(log)
    plan.extent.add(filter(_can_expire, log.scan(Selection(stop=plan.size))))
    return plan


class Expiry:
    """Walks the log once, a batch at a time, behind a cut-off that moves with the clock.

    It passes over what is held, so make a new one whenever the holds change.
    """

    def __init__(self, log: Log) -> None:
        self._log = log
        self.has_more = True
        self._position = 0
        self._waiting: list[int] = []  # starts that cover records which are still too young

    def next(self, cutoff: str) -> ErasurePlan:
        """What is to go of the next records from before `cutoff`."""
        log = self._log
        stop = max(self._position, log.index_at(cutoff))
        plan = _empty(log)
        waiting, self._waiting = self._waiting, []
        plan.extent.add(self._ripe(records_in(log, Ranges.of(waiting)), stop))
        records = islice(log.scan(Selection(self._position, stop)), BATCH)
        plan.extent.add(self._ripe(records, stop))
        self._position = min(stop, self._position + BATCH)
        self.has_more = self._position < stop
        return plan

    def _ripe(self, records: Iterable[Record], stop: int) -> Iterator[Record]:
        for record in filter(_can_expire, records):
            younger = Selection(stop, episode=record.event.episode, content=False)
            if is_start_with_subjects(record) and self._log.first(younger):
                self._waiting.append(record.index)
            else:
                yield record


def _can_expire(record: Record) -> bool:
    return bool(record.content) and record.event.type != Retirement.type


def _empty(log: Log) -> ErasurePlan:
    return ErasurePlan(log, log.size(), ErasureExtent(log, Holds(log, Charter.read(log).holds)))
