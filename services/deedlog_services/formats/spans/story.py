"""Turns the spans of one run into an episode's events. The same spans always give the same events.

The rules:

1. Each source's steps are found from its own spans alone, and only then connected. So a source adds
   steps but changes no other source's, just as if it had sent events.
2. A span for a model call, tool call, retrieval, guardrail or handoff becomes a step, as does one
   for a message, plan or memory operation. Several spans that report one call become one step
   (`steps.py`). Agent and workflow spans only group steps and name their agent (`tree.py`), unless
   nothing else shows the work or the tokens of an agent's turn.
3. Work that shows only in another span's content also becomes a step (`unspanned.py`).
4. A step's parents come from call ids and handoffs where the spans give them, and otherwise from
   order. Where the work moves to another agent, a delegation is added (`flow.py`).
5. A failure counts once, at the lowest span that reports it (`failures.py`).
6. Only the sources that head the run speak for all of it. The start's goal is their `deedlog.goal`
   hint, or else the first question in their spans.
7. The end's status is the `deedlog.outcome` hint of the last turn. Without one it is `error` if the
   run ended in an error. Failing that, scores and outcome rules decide (`outcomes.py`), or it stays
   unset: a run is not `ok` merely because nothing raised.
8. An event names its spans' records in `quotes` or `evidence`, and its guessed fields in
   `inferred`. The end lists the spans that looked like work but were not understood.
9. With no step there is no episode.

Example: the span `invoke_agent biller` holds three spans in turn. A `chat` is asked "Refund order
17" and requests the call `c1`; `execute_tool refund` has the call id `c1` and fails; a second
`chat` reads that result and answers "I could not refund it." This gives five events: a start with
the goal "Refund order 17"; a `model` step; a `tool` step with the status `error`, whose parent is
that model step; a second `model` step, whose parent is the tool step; and an end with the answer as
its output. All three steps are by `biller`. The end has no status, since the agent handled the
error and nothing states an outcome.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Any

from deedlog.format import strictjson, times
from deedlog.format.erasures import Ranges
from deedlog_models.episodes.cuts import cut_to_fit
from deedlog_models.packets.customer import FOR_CUSTOMER, GOAL_IS_STATED
from deedlog_services.formats import outcomes
from deedlog_services.formats.names import as_name
from deedlog_services.formats.roster import Roster, RosterEntry
from deedlog_services.formats.rule_files import carried
from deedlog_services.formats.spans import chat, failures, hints, scores, strays, unspanned, waits
from deedlog_services.formats.spans.flow import connect
from deedlog_services.formats.spans.history import Histories
from deedlog_services.formats.spans.logs import with_logs
from deedlog_services.formats.spans.mapping import SpanRule
from deedlog_services.formats.spans.people import is_own_turn, people_named
from deedlog_services.formats.spans.reading import FRAME_KINDS, STEP_KINDS, Kind
from deedlog_services.formats.spans.relaying import Naming
from deedlog_services.formats.spans.span import Span
from deedlog_services.formats.spans.steps import SpanStep, across_sources, find_steps
from deedlog_services.formats.spans.surroundings import explained
from deedlog_services.formats.spans.tree import SpanNode, arrange, grow, read_nodes
from deedlog_services.formats.tokens import CACHED, billed, count
from deedlog_services.formats.unread import listed

Fields = dict[str, Any]
START, END = "start", "end"
_MAX_LISTED = 50  # artifacts in one list, or spans quoted by one event; an envelope has a limit
_ARTIFACT_FIELDS = ("used", "generated", "cites")


@dataclass(frozen=True)
class Story:
    """The events that a run's spans give, from the start to the end."""

    trace: str  # the trace in which the work began
    events: list[Fields]  # without `episode`; parents come first, and `id` is a key


def tell(
    spans: Iterable[Span],
    heads: Callable[[str], Sequence[str]],
    roster: Roster,
    has_team: Callable[[str], bool],
    naming: Naming,
    rules: Sequence[SpanRule] = (),
    outcome_rules: Sequence[outcomes.OutcomeRule] = (),
) -> Story | None:
    """Build the events of a run from its spans; None if no agent did any work.

    `heads` takes the trace in which the work began, and returns the sources that head the run.
    `has_team` says whether an agent has declared its team. `naming` gives the name under which an
    agent is recorded. `rules` and `outcome_rules` come after any that the spans carry.
    """
    by_source: dict[str, list[Span]] = defaultdict(list)
    for span in spans:
        by_source[span.source].append(span)
    forest, steps = [], []
    sent = (scores.without_scores(by_source[source]) for source in sorted(by_source))
    nodes_by_source = [
        explained(read_nodes(with_logs(source_spans), rules)) for source_spans in sent
    ]
    nodes_by_source = list(map(grow, nodes_by_source))
    for nodes in nodes_by_source:
        waits.mark_unanswered(nodes)
    reported = unspanned.reported_by([node for nodes in nodes_by_source for node in nodes])
    for nodes in nodes_by_source:
        held = waits.RunWaits(nodes)
        calls = unspanned.tool_calls(nodes, reported, held.was_declined)
        if implied := [*calls, *unspanned.answers(nodes), *held.pauses()]:
            nodes = grow([*nodes, *implied])
        own = find_steps(nodes)
        failures.mark_failures(nodes, own)
        forest += nodes
        steps += own
    if len(by_source) > 1:
        steps = across_sources(forest := arrange(forest), steps)
    failures.mark_broken_off(forest, steps)
    if not (steps := connect(forest, steps)):
        return None
    trace = steps[0].node.span.trace
    leaders = heads(trace)
    builder = _EventBuilder(forest, steps, leaders, roster, has_team, naming)
    events = list(map(_finished, (builder.start(), *map(builder.step, steps), builder.end())))
    head_spans = [span for source in leaders for span in by_source[source]]
    carried_rules = carried(head_spans, outcomes.ATTRIBUTE, outcomes.OutcomeRules)
    run_scores = scores.scores_in(head_spans, _step_level_spans(steps))
    events[-1] = outcomes.judged(
        events, run_scores, [*(carried_rules.outcome if carried_rules else ()), *outcome_rules]
    )
    return Story(trace, events)


def _step_level_spans(steps: list[SpanStep]) -> set[tuple[str, str | None]]:
    """The spans whose scores judge only one step, and not the run.

    These are the spans of every step except the last one and the one that gave the answer.
    """
    answering = [step for step in steps if step.type in ("model", "message")][-1:]
    parts = (step for step in steps[:-1] if step not in answering)
    nodes = (node for step in parts for node in step.nodes if node.kind in STEP_KINDS)
    return {(node.span.trace, node.span.id) for node in nodes}


class _EventBuilder:
    """Builds the start, step and end events of one run. Steps must be given in order."""

    def __init__(
        self,
        forest: list[SpanNode],
        steps: list[SpanStep],
        heads: Sequence[str],
        roster: Roster,
        has_team: Callable[[str], bool],
        naming: Naming,
    ) -> None:
        self._forest = forest
        self._steps = steps
        self._heads = heads
        self._has_team = has_team
        self._naming = naming
        self._head_nodes = [node for node in forest if node.source in heads]
        self._rosters: dict[str, dict[str, RosterEntry]] = defaultdict(lambda: dict(roster))
        for node in forest:
            self._rosters[node.source] |= hints.roster_in(node.span.attributes, node.span.resource)
        self._agents = {(node.source, node.agent) for node in forest}
        self._speakers = {(step.source, step.agent) for step in steps}
        # each agent's last role and team
        self._posts: dict[tuple[str, str], Fields] = defaultdict(dict)
        self._histories = Histories()
        self._entered: set[tuple[str, str]] = set()
        self._artifacts: dict[SpanStep, Fields] = defaultdict(dict)
        for source in {step.source for step in steps if not step.giver}:
            own = [step for step in steps if step.source == source and not step.giver]
            self._artifacts.update(
                _artifacts([node for node in forest if node.source == source], own)
            )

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
            "time": _time(min(began, default=0)),
            "task": as_name(self._hint("task")[0]),
            "optimal_steps": count(self._hint("optimal_steps")[0]),
            "parent_episode": hints.other_episode(self._hint("episode")[0]),
            "data": {
                "goal": goal,
                GOAL_IS_STATED: (is_stated and is_own_turn(source, self._head_nodes)) or None,
                **people,
            },
            "quotes": _ranges(quoted),
            "evidence": [] if quoted else _ranges([self._steps[0].node]),
        }

    def step(self, step: SpanStep) -> Fields:
        """Build the event of one step."""
        said, is_own = step.said, not step.is_implied and not step.key.startswith("reply-")
        nodes = [*step.nodes, *filter(None, [step.failure])]
        index, sender = max(node.span.index for node in nodes), step.node.source
        event: Fields = {"id": step.key, "type": step.type, "facts": {"source": step.source}}
        event["agent"] = self._naming(step.agent or "", step.source, index)
        event["to"] = [
            self._naming(agent, sender, index) if (sender, agent) in self._speakers else agent
            for agent in step.to[:_MAX_LISTED]
        ]
        event |= {"started": _time(step.start), "time": _time(step.end), "name": said.name}
        event |= {"usage": billed(said.usage), **self._artifacts[step]}
        event["parents"] = [*(parent.key for parent in step.parents), *self._external_parents(step)]
        event["inferred"] = set(step.inferred)
        self._add_role_and_team(event, step)
        if step.type == "message":
            event |= {"name": None, "data": {"text": said.of_output(chat.answer)}}
        else:
            # A delegate's answer is its own message, which comes after its steps.
            is_answer = step.type == "delegation" and said.name == "delegate"
            event["data"] = {"input": said.input, "output": None if is_answer else said.output}
        if step.type == "model":
            speaker = step.source, step.agent
            event["data"] |= self._histories.told(speaker, step.key, said.input, bool(step.failure))
            event["data"] |= {"instructions": said.instructions, CACHED: said.usage.get(CACHED)}
            event["data"]["reasoning"] = said.of_output(chat.reasoning)
            event["facts"] |= {"local": True} if said.is_local else {}
        if step.failure:
            event |= {"status": "error", "error_type": failures.error_type(step.failure)}
            event["inferred"].update(["status"] if step.failure.said.is_failure_guessed else [])
            key = "reason" if step.type == "policy" else "error"
            event["data"][key] = failures.message(step.failure) or None
            event["facts"] |= {"broken_off": True} if step.is_broken_off else {}
        event["dropped"] = sum(node.span.dropped for node in step.nodes) if is_own else 0
        return event | {"evidence" if step.is_implied else "quotes": _ranges(nodes)}

    def end(self) -> Fields:
        """Build the `episode.ended` event, with the run's status, answer and unread spans."""
        tops = _outermost_work(self._forest, self._steps)
        last = max(tops, key=lambda node: (node.source in self._heads, node.span.end))
        is_led = last.source in self._heads  # false only if the heads' spans are erased
        closing = [step for step in self._steps if step.node.source in self._heads][-1:]
        given, outcome_node = self._hint("outcome", latest=True)
        # What an earlier turn said of its outcome does not hold for a later one.
        stated = (
            hints.outcome(given)
            if outcome_node and outcome_node.span.end >= last.span.start
            else None
        )
        is_outermost = last.kind in FRAME_KINDS or not last.span.parent
        raised = is_led and is_outermost and last.said.failed and not last.said.halt
        speakers = [step.node for step in closing if step.type in ("model", "message")]
        answers = ((node.said.of_output(chat.answer), node) for node in (last, *speakers))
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
            "time": _time(max(node.span.end for node in self._forest)),
            "status": status,
            "error_type": failures.error_type(last) if raised and status == "error" else None,
            "inferred": [field for field, is_guess in guessed.items() if is_guess],
            "dropped": len(lost) + len(unread) + dropped,
            "data": {
                "output": answer,
                FOR_CUSTOMER: notice,
                "unread": listed([entry for _, entry in unread]) or None,
            },
            "quotes": _ranges([*filter(None, [source, writer]), *(node for node, _ in unread)]),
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

    def _add_role_and_team(self, event: Fields, step: SpanStep) -> None:
        """Set the role, team and `on_behalf_of`, from hints, earlier steps or the roster."""
        agent, source = step.agent or "", step.source
        places = (step.inside,) if step.is_implied else (step.node, step.inside)
        fitting = (
            place
            for place in places
            if place and place.source == source and place.agent in (None, agent)
        )
        node = next(fitting, step.giver or step.node)
        own = node.hints if node.agent in (None, agent) else {}
        listed = dict(self._rosters[source].get(agent, ()))
        resource = hints.hints_in(node.span.resource)
        for field in ("role", "team", "on_behalf_of"):
            sources = (own, self._posts[source, agent], listed, resource)
            event[field] = next(
                filter(None, (as_name(origin.get(field)) for origin in sources)), None
            )
        self._posts[source, agent] = {"role": event["role"], "team": event["team"]}
        named = (
            workflow
            for workflow in node.workflows
            if workflow != agent and (source, workflow) not in self._agents
        )
        namespace = as_name(node.span.resource.get("service.namespace"))
        team = node.team or namespace or next(named, None)
        if team and not event["team"] and not self._has_team(agent):
            event["team"] = team
            event["inferred"].add("team")

    def _external_parents(self, step: SpanStep) -> list[Fields]:
        """The event in another episode that caused this work, for the first steps after it."""
        given = hints.hints_in(step.node.span.resource) | step.node.hints
        episode, id = hints.other_episode(given.get("episode")), as_name(given.get("parent"))
        if not (episode and id) or (step.parents and (episode, id) in self._entered):
            return []
        self._entered.add((episode, id))
        return [{"episode": episode, "id": id}]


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


def _artifacts(forest: list[SpanNode], steps: list[SpanStep]) -> dict[SpanStep, Fields]:
    """Give each artifact hint to its span's step, or else to a step inside or around the span."""
    own = {node: step for step in steps if not step.is_implied for node in step.nodes}
    place = {step: number for number, step in enumerate(steps)}
    inside: dict[SpanNode | None, list[SpanStep]] = defaultdict(list)
    for node in reversed(forest):
        inner = [own[node]] if node in own else inside[node]
        both = sorted([*inside[node.parent], *inner], key=place.__getitem__)
        inside[node.parent] = both[:1] + both[-1:]
    found: dict[SpanStep, Fields] = defaultdict(dict)

    def add(given: hints.Hints, ends: Sequence[SpanStep]) -> None:
        for field in _ARTIFACT_FIELDS:
            for artifact in hints.artifacts(given.get(field)):
                listed = found[ends[0 if field == "used" else -1]].setdefault(field, [])
                listed += [] if artifact in listed else [artifact]

    for node in forest:
        if not node.hints.keys().isdisjoint(_ARTIFACT_FIELDS):
            around = (own[ancestor] for ancestor in node.ancestors() if ancestor in own)
            nearest = [own[node]] if node in own else inside[node] or [*islice(around, 1)]
            begun = (step for step in reversed(steps) if step.start <= node.span.end)
            add(node.hints, nearest or [next(begun, steps[0])])
    add(hints.hints_in(steps[0].node.span.resource), steps)
    return found


def _ranges(nodes: Iterable[SpanNode]) -> list[list[int]]:
    indexes = (index for node in nodes for index in (node.span.index, *node.span.logs))
    return [list(index_range) for index_range in Ranges.of(indexes)][:_MAX_LISTED]


@lru_cache(4096)
def _time(nanoseconds: int) -> str | None:
    seconds, fraction = divmod(nanoseconds, 10**9)
    return times.normalise(f"{seconds:09}.{fraction:09}") if nanoseconds else None


def _finished(event: Fields) -> Fields:
    """Drop an event's empty fields and cut its oversized values. The spans keep what is cut."""
    data = {key: value for key, value in event["data"].items() if value is not None}
    dropped = event.get("dropped", 0)
    for key, value in data.items():
        data[key] = cut_to_fit(value)
        dropped += data[key] is not value
    for field in _ARTIFACT_FIELDS:
        while event.get(field) and len(strictjson.dumps(event[field])) > 5000:
            event[field] = event[field][: min(len(event[field]) - 1, 10 * _MAX_LISTED)]
            dropped += 1
    event |= {"data": data, "dropped": min(dropped, 2**62) or None}
    event["inferred"] = sorted(event.get("inferred", ()))
    empty: tuple[Any, ...] = (None, [], {})
    return {key: value for key, value in event.items() if value not in empty or key == "parents"}
