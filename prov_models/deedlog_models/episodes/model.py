"""An episode as steps and dependencies: the values that graph, evaluator and explainer share.

`assembly.Episodes` builds them from records. Within one episode the links never form a cycle.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, Literal, NamedTuple

from deedlog.answers.episodes import Acted, Basis, Located, Outcome, State
from deedlog.events import DECLINED as DECLINED
from deedlog.events import REQUESTS, Artifact, Event, Ref, Usage, is_step
from deedlog.events import STOPPED as STOPPED
from deedlog.format import strictjson, times
from deedlog.format.records import Record
from deedlog_models.episodes.cuts import has_cut

# What tracing libraries write in the place of content that they leave out.
HIDDEN = frozenset({"__REDACTED__", "[REDACTED]", "<REDACTED>", "<redacted>", "<not specified>"})
PEOPLE = ("user", "human", "customer")  # what agents call the person whom they serve
HALTS = {DECLINED: "declined", STOPPED: "stopped"}  # each with the word that people are shown


def total(figures: Iterable[float | None]) -> float | None:
    """The sum of the known figures, or None. It is capped, since JSON has no infinity."""
    known = [figure for figure in figures if figure is not None]
    return min(sum(known), 1e308) if known else None


def stale_before(now: datetime, stale_after: float) -> str:
    """An open episode is stale if its last record is older than this stamp."""
    return times.stamp(now - timedelta(seconds=min(stale_after, 1e10)))


def basis(inferred: object) -> Basis:
    return "inferred" if inferred else "recorded"


def acted(record: Record) -> Acted:
    """Where a record is and which agent it names, in the form that answers use."""
    event = record.event
    return Acted(episode=event.episode, event=event.id, index=record.index, agent=event.agent)


class EventRef(NamedTuple):
    """The address of an event: its episode and its id."""

    episode: str
    id: str


class Party(NamedTuple):
    """The agent behind an event, with its role and team."""

    agent: str | None
    role: str | None
    team: str | None


@dataclass(frozen=True, slots=True)
class Link:
    """A dependency on a recorded event. One in another episode may since have been superseded."""

    to: EventRef
    via: Literal["parent", "artifact", "order", "content"]
    inferred: bool


@dataclass(frozen=True, slots=True)
class Use:
    """An artifact that a step used or cited, and the event that produced that version, if any."""

    artifact: Artifact
    producer: Link | None


@dataclass(frozen=True, slots=True)
class Node:
    """An event that has not been superseded, with what it left unsaid filled in."""

    record: Record
    party: Party
    links: tuple[Link, ...]  # one for each event that it depends on
    uses: tuple[Use, ...]
    missing: tuple[EventRef, ...]  # parents that the log does not hold
    declaration: Record | None  # the `agent.declared` in force for its agent
    citations: tuple[Use, ...] = ()
    whole_data: dict[str, Any] | None = None  # with cut values read from the spans, if it has any
    # These follow from the record, and are kept because every walk of the graph reads them.
    event: Event = field(init=False, compare=False)
    place: EventRef = field(init=False, compare=False)

    def __post_init__(self) -> None:
        event = self.record.event
        object.__setattr__(self, "event", event)
        object.__setattr__(self, "place", EventRef(event.episode, event.id))

    @property
    def id(self) -> str:
        return self.event.id

    @property
    def index(self) -> int:
        return self.record.index

    @property
    def data(self) -> dict[str, Any]:
        """The event's content. A value that was cut in the event is whole, if its span has it."""
        return self.whole_data or self.record.data

    @property
    def is_partly_missing(self) -> bool:
        """Whether `data` lacks something that the step had, as it was erased or cut for good."""
        content = strictjson.dumps(self.whole_data) if self.whole_data else self.record.content
        return content is None or has_cut(content)

    @property
    def is_step(self) -> bool:
        return is_step(self.event.type)

    @property
    def failed(self) -> bool:
        return self.event.status == "error"

    @property
    def is_halted(self) -> bool:
        return is_halted(self.event)

    @property
    def halt(self) -> str | None:
        """The word for a step that was declined or stopped, and None for any other."""
        return HALTS[self.event.error_type or ""] if self.is_halted else None

    @property
    def is_failure(self) -> bool:
        """Whether the step counts as a failure.

        One that was declined, stopped or broken off by an inner failure does not.
        """
        is_broken_off = (self.event.facts or {}).get("broken_off")
        return self.failed and not (is_broken_off or self.is_halted)

    @property
    def located(self) -> Located:
        return {"episode": self.event.episode, "event": self.id, "index": self.index}

    @property
    def is_verdict(self) -> bool:
        return is_verdict(self.event)


@dataclass(frozen=True, slots=True)
class Recovery:
    """The record that repaired a failed or rejected step, and how that is known."""

    by: Record
    how: Literal["recovers", "override", "retry", "correction", "fallback"]

    @property
    def inferred(self) -> bool:
        return self.how not in ("recovers", "override")


@dataclass(frozen=True, slots=True)
class Finding:
    """Something odd in how an episode was reported. It breaks nothing."""

    kind: Literal["missing parent", "cycle", "backward clock"]
    event: str
    other: EventRef  # the parent in question; the event itself if it ended before it began


@dataclass(frozen=True)
class EpisodeGraph:
    """One assembled episode: its records, the graph of its events, its outcome and repairs."""

    name: str
    records: tuple[Record, ...]  # in log order, the superseded ones too
    nodes: Mapping[str, Node]  # by id, each after all that it depends on
    replaced: Mapping[str, str]  # a superseded event's id, and the id that stands for it
    mentions: tuple[Record, ...]  # records of other episodes that name an event of this one
    is_named: bool  # whether a mention, or an inferred link, names an event of this episode
    findings: tuple[Finding, ...]
    start: Node | None
    end: Node | None  # the last `episode.ended`
    verdict: Node | None  # the end or the review that gives the outcome
    loose_ends: tuple[str, ...]  # steps that no step depends on; an open episode rests on them
    repairs: Mapping[str, Recovery]  # by the id of a failed or rejected step, or of a review

    @property
    def head(self) -> int:
        return self.records[-1].index

    @property
    def task(self) -> str | None:
        return self.start.event.task if self.start else None

    @property
    def outcome(self) -> Outcome:
        return (self.verdict and self.verdict.event.status) or "unknown"

    @property
    def has_ended(self) -> bool:
        """Whether the episode has an end.

        An inferred end with no status does not count, since it only marks how far a trace came.
        """
        return bool(self.end and (self.end.event.status or "type" not in self.end.event.inferred))

    @property
    def is_finished(self) -> bool:
        return bool(self.has_ended or self.verdict)

    def state(self, now: datetime, stale_after: float) -> State:
        is_stale = self.records[-1].header.recorded_at < stale_before(now, stale_after)
        return "ended" if self.has_ended else "stale" if is_stale else "open"

    def node(self, id: str) -> Node | None:
        """The event with this id, or the one that superseded it."""
        return self.nodes.get(self.replaced.get(id, id))

    def of_type(self, type: str) -> list[Node]:
        return [node for node in self.nodes.values() if node.event.type == type]

    @cached_property
    def steps(self) -> list[Node]:
        return [node for node in self.nodes.values() if node.is_step]

    @cached_property
    def actions(self) -> list[Node]:
        """The tool calls, without those that were declined or stopped."""
        return [call for call in self.of_type("tool") if not call.is_halted]

    @cached_property
    def failures(self) -> list[Node]:
        return [step for step in self.steps if step.is_failure]

    @cached_property
    def recoveries(self) -> dict[str, Recovery]:
        """The repairs of failed steps."""
        failed = (step.id for step in self.steps if step.failed) if self.repairs else ()
        return {id: self.repairs[id] for id in failed if id in self.repairs}

    @cached_property
    def open_requests(self) -> list[Node]:
        """Appeals and incidents that no review has answered yet."""
        requests = (node for node in self.nodes.values() if is_request(node.event))
        return [request for request in requests if request.place not in self.answers]

    @cached_property
    def answers(self) -> dict[EventRef, Node]:
        """For each parent that reviews name, the last of those reviews. Requests do not count."""
        reviews = sorted(self.of_type("review"), key=lambda review: review.index)
        return {
            link.to: review
            for review in reviews
            for link in review.links
            if link.via == "parent" and not is_request(review.event)
        }

    @cached_property
    def usage(self) -> dict[str, float]:
        found = {name: reported(name, self.steps, self.end)[0] for name in Usage.model_fields}
        return {name: figure for name, figure in found.items() if figure is not None}

    @cached_property
    def answered(self) -> dict[EventRef, Recovery]:
        """The events that an override names, or that a step here `recovers` in another episode."""
        found: dict[EventRef, Recovery] = {}
        for record in (*(node.record for node in self.nodes.values()), *self.mentions):
            event = record.event
            repairs = event.recovers if is_step(event.type) and event.status != "error" else ()
            for ref in (event.parents or ()) if is_override(event) else repairs:
                episode = ref.episode or event.episode
                if is_override(event):
                    id = self.replaced.get(ref.id, ref.id) if episode == self.name else ref.id
                    found.setdefault(EventRef(episode, id), Recovery(record, "override"))
                elif episode != self.name:
                    found.setdefault(EventRef(episode, ref.id), Recovery(record, "recovers"))
        return found


def is_halted(event: Event) -> bool:
    """Whether a step was declined or stopped, and so is neither a success nor a failure."""
    return event.error_type in HALTS and event.type != "policy"


def is_override(event: Event) -> bool:
    return event.type == "review" and event.name == "override" and event.status == "ok"


def is_request(event: Event) -> bool:
    return event.type == "review" and event.name in REQUESTS


def is_verdict(event: Event) -> bool:
    return event.type == "review" and event.status is not None and event.name not in REQUESTS


def ids_in(episode: str, event: Event, refs: Iterable[Ref] | None) -> list[str]:
    """Of an event's `parents` or `recovers`, the ids that lie in this episode."""
    return [ref.id for ref in refs or () if (ref.episode or event.episode) == episode]


def reported(name: str, steps: Sequence[Node], end: Node | None) -> tuple[float | None, bool]:
    """Total one usage figure, and say whether a model call is missing from that total.

    If no step reports the figure, the end's own is used.
    """
    figures = [getattr(step.event.usage, name, None) for step in steps]
    if (figure := total(figures)) is None:
        return getattr(end and end.event.usage, name, None), False
    silent = (step for step, step_figure in zip(steps, figures, strict=True) if step_figure is None)
    return figure, any(step.event.type == "model" for step in silent)


def is_person(node: Node) -> bool:
    """Whether the event, or its agent's declaration, says that the agent is a person."""
    return "person" in (node.event.kind, node.declaration and node.declaration.event.kind)
