"""Builds the start and the end of a traced run, from the spans of the sources that head it."""

from collections.abc import Sequence
from typing import Any

from deedlog_models.episodes.model import STOPPED
from deedlog_models.packets.customer import FOR_CUSTOMER, GOAL_IS_STATED
from deedlog_services.formats.names import as_name
from deedlog_services.formats.spans import chat, failures, hints, strays
from deedlog_services.formats.spans.fields import Fields, cited_ranges, event_time
from deedlog_services.formats.spans.people import is_own_turn, people_named
from deedlog_services.formats.spans.reading import FRAME_KINDS, Kind
from deedlog_services.formats.spans.steps import SpanStep
from deedlog_services.formats.spans.tree import SpanNode
from deedlog_services.formats.tokens import count
from deedlog_services.formats.unread import listed

START, END = "start", "end"


class RunEventBuilder:
    """Builds the two events that speak for a whole run."""

    def __init__(self, forest: list[SpanNode], steps: list[SpanStep], heads: Sequence[str]) -> None:
        self._forest = forest
        self._steps = steps
        self._heads = heads
        self._head_nodes = [node for node in forest if node.source in heads]

    def start(self) -> Fields:
        """Build the `episode.started` event, with the run's goal, task, labels and subjects."""
        goal, source = self._hint("goal")
        is_stated = isinstance(goal, str)
        if not is_stated:
            asking = (
                node
                for node in self._head_nodes
                if node.kind in (*FRAME_KINDS, Kind.MODEL) or node.said.goal
            )
            questions = (
                (node.said.goal or node.said.of_input(chat.question), node) for node in asking
            )
            goal, source = next(
                (candidate for candidate in questions if candidate[0]), (None, None)
            )
        people, naming = people_named(self._head_nodes)
        quoted = [*filter(None, [source]), *naming]
        began = (node.span.start for node in self._head_nodes if node.span.start)
        return {
            "id": START,
            "type": "episode.started",
            "facts": {"source": self._heads[0]}
            | hints.labels(
                {**node.span.resource, **node.span.attributes} for node in self._head_nodes
            ),
            "time": event_time(min(began, default=0)),
            "task": as_name(self._hint("task")[0]),
            "optimal_steps": count(self._hint("optimal_steps")[0]),
            "parent_episode": hints.other_episode(self._hint("episode")[0]),
            "data": {
                "goal": goal,
                GOAL_IS_STATED: (is_stated and is_own_turn(source, self._head_nodes)) or None,
                **people,
            },
            "quotes": cited_ranges(quoted),
            "evidence": [] if quoted else cited_ranges([self._steps[0].node]),
        }

    def end(self) -> Fields:
        """Build the `episode.ended` event, with the run's status, answer and unread spans."""
        work = [step for step in self._steps if not step.said.is_housekeeping] or self._steps
        tops = _outermost_work(self._forest, work)
        last = max(tops, key=lambda node: (node.source in self._heads, node.span.end))
        is_led = last.source in self._heads  # false only if the heads' spans are erased
        closing = [step for step in work if step.node.source in self._heads][-1:]
        given, outcome_node = self._hint("outcome", latest=True)
        # What an earlier turn said of its outcome does not hold for a later one.
        stated = (
            hints.outcome(given)
            if outcome_node and outcome_node.span.end >= last.span.start
            else None
        )
        is_outermost = last.kind in FRAME_KINDS or not last.span.parent
        if last.said.is_in_session:  # a session goes on after a failed tool call
            is_outermost = last.kind is Kind.MODEL
        raised = is_led and is_outermost and last.said.failed and not last.said.halt
        speakers = [step.node for step in closing if step.type in ("model", "message")]
        answers = (
            (node.said.of_output(chat.answer), node)
            for node in (last, *speakers)
            if _may_answer(node)
        )
        answer, source = next((candidate for candidate in answers if candidate[0]), (None, None))
        in_steps = {node for step in self._steps for node in step.nodes}
        lost = {(node.span.trace, node.span.parent) for node in self._forest if node.is_orphan}
        # Some frameworks leave the workflow's span unmarked when its last agent fails.
        final = closing[0].failure if closing and closing[0].has_failed else None
        broke_off = final is not None and any(
            node.said.failed
            and not node.said.halt
            and (node.kind is Kind.AGENT or node.said.tripped)
            for node in (final, *final.ancestors())
            if node.source in self._heads
        )
        status = stated or ("error" if raised or broke_off else None)
        ends = (last, *(step.failure for step in closing if step.failure))
        is_stopped = not status and any(node.said.halt == STOPPED for node in ends)
        error_type = failures.error_type(last) if raised and status == "error" else None
        # A span that has yet to come, above the one that raised, may have caught the error.
        is_sure = raised and not any(node.is_orphan for node in (last, *last.ancestors()))
        guessed = {"time": lost, "status": status and not stated and not is_sure}
        # The span around the last step comes when that ends, so the run may still be going.
        guessed["type"] = last.is_orphan and last.kind not in FRAME_KINDS and not stated
        unread = strays.unread_spans(self._forest)
        notice, writer = self._for_customer(last)
        dropped = sum(node.span.dropped for node in self._forest if node not in in_steps)
        return {
            "id": END,
            "type": "episode.ended",
            "facts": {"source": outcome_node.source if outcome_node and stated else self._heads[0]},
            "time": event_time(max(node.span.end for node in self._forest)),
            "status": status,
            "error_type": STOPPED if is_stopped else error_type,
            "inferred": [field for field, is_guess in guessed.items() if is_guess],
            "dropped": len(lost) + len(unread) + dropped,
            "data": {
                "output": answer,
                FOR_CUSTOMER: notice,
                "unread": listed([entry for _, entry in unread]) or None,
            },
            "quotes": cited_ranges(
                [*filter(None, [source, writer]), *(node for node, _ in unread)]
            ),
        }

    def _for_customer(self, last: SpanNode) -> tuple[str | None, SpanNode | None]:
        """What a head wrote for the customer in the last turn, and the span that has it."""
        text, writer = self._hint(FOR_CUSTOMER, latest=True)
        is_of_last_turn = writer and writer.span.end >= last.span.start
        if isinstance(text, str) and is_of_last_turn and is_own_turn(writer, self._head_nodes):
            return text, writer
        return None, None

    def _hint(self, name: str, latest: bool = False) -> tuple[Any, SpanNode | None]:
        """A hint about the run, and its span: from the heads' spans, or else their resources."""
        nodes = (
            sorted(self._head_nodes, key=lambda node: -node.span.end)
            if latest
            else self._head_nodes
        )
        for of_resource in (False, True):
            for node in nodes:
                given = hints.hints_in(node.span.resource) if of_resource else node.hints
                if given.get(name) is not None:
                    return given[name], node
        return None, None


def _may_answer(node: SpanNode) -> bool:
    """A session may break off after the person's words or a tool's output, which are no answer."""
    return not (node.said.is_person or (node.said.is_in_session and node.kind is Kind.TOOL))


def _outermost_work(forest: list[SpanNode], steps: list[SpanStep]) -> list[SpanNode]:
    """The outermost spans of agents' work."""
    working = {node for step in steps for node in step.nodes}
    inside: set[SpanNode | None] = set()
    tops = []
    for node in forest:
        is_work = node.kind in FRAME_KINDS or node in working
        tops += [node] if is_work and node.parent not in inside else []
        inside.update([node] if is_work or node.parent in inside else [])
    return tops
