"""Tells a run's spans as native events. Pure: the same spans always give the same events.

Each source's steps are read from its own spans alone, and only then connected. So spans give a
source what its own events would: it adds steps, but changes no other's, and speaks for the whole
run only if it heads it.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from hashlib import sha256
from itertools import islice
from typing import Any

from deedlog.format import strictjson, times
from deedlog.format.erasures import Ranges
from deedlog.format.subjects import USER_ALIASES, USER_IDS
from deedlog_models.packets.customer import FOR_CUSTOMER, GOAL_IS_STATED
from deedlog_services.formats import outcomes
from deedlog_services.formats.names import as_name
from deedlog_services.formats.roster import Roster, RosterEntry
from deedlog_services.formats.rule_files import carried
from deedlog_services.formats.spans import chat, failures, hints, scores, strays, unspanned
from deedlog_services.formats.spans.flow import connect
from deedlog_services.formats.spans.history import Histories
from deedlog_services.formats.spans.logs import with_logs
from deedlog_services.formats.spans.mapping import SpanRule
from deedlog_services.formats.spans.reading import FRAME_KINDS, STEP_KINDS, Kind
from deedlog_services.formats.spans.relaying import Naming
from deedlog_services.formats.spans.span import Span
from deedlog_services.formats.spans.steps import SpanStep, across_sources, find_steps
from deedlog_services.formats.spans.tree import SpanNode, arrange, grow, read_nodes
from deedlog_services.formats.tokens import CACHED, billed, count
from deedlog_services.formats.unread import listed

Fields = dict[str, Any]
START, END = "start", "end"
# Two values and an error, signed and in base64, fit the bus's default max_payload.
_MAX_VALUE_BYTES = 200_000
_MAX_LISTED = 50  # artifacts in one list, or spans quoted by one event; an envelope has a limit
_ARTIFACT_FIELDS = ("used", "generated", "cites")


@dataclass(frozen=True)
class Story:
    trace: str  # the one in which the work began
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
    """None if no agent did any work.

    `heads` gives the run's heads from the trace in which the work began, and `has_team` says
    whether an agent has declared its team.
    """
    by_source: dict[str, list[Span]] = defaultdict(list)
    for span in spans:
        by_source[span.source].append(span)
    forest, steps = [], []
    sent = (scores.without_scores(by_source[source]) for source in sorted(by_source))
    read = [read_nodes(with_logs(each), rules) for each in sent]
    reported = unspanned.reported_by([node for nodes in read for node in nodes])
    for nodes in map(grow, read):
        if more := [*unspanned.tool_calls(nodes, reported), *unspanned.answers(nodes)]:
            nodes = grow([*nodes, *more])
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
    teller = _Teller(forest, steps, leaders, roster, has_team, naming)
    events = list(map(_finished, (teller.start(), *map(teller.step, steps), teller.end())))
    led = [span for source in leaders for span in by_source[source]]
    given = carried(led, outcomes.ATTRIBUTE, outcomes.OutcomeRules)
    said = scores.scores_in(led, _of_parts(steps))
    events[-1] = outcomes.judged(events, said, [*(given.outcome if given else ()), *outcome_rules])
    return Story(trace, events)


def _of_parts(steps: list[SpanStep]) -> set[tuple[str, str | None]]:
    """The spans of all steps but the last, and but the one that gave the answer."""
    answering = [step for step in steps if step.type in ("model", "message")][-1:]
    parts = (step for step in steps[:-1] if step not in answering)
    nodes = (node for step in parts for node in step.nodes if node.kind in STEP_KINDS)
    return {(node.span.trace, node.span.id) for node in nodes}


class _Teller:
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
        self._leading = [node for node in forest if node.source in heads]
        self._rosters: dict[str, dict[str, RosterEntry]] = defaultdict(lambda: dict(roster))
        for node in forest:
            self._rosters[node.source] |= hints.roster_in(node.span.attributes, node.span.resource)
        self._agents = {(each.source, each.agent) for each in forest}
        self._speakers = {(step.source, step.agent) for step in steps}
        self._posts: dict[tuple[str, str], Fields] = defaultdict(dict)  # what each last stated
        self._histories = Histories()
        self._entered: set[tuple[str, str]] = set()
        self._artifacts: dict[SpanStep, Fields] = defaultdict(dict)
        for source in {step.source for step in steps if not step.giver}:
            own = [step for step in steps if step.source == source and not step.giver]
            self._artifacts.update(_artifacts([n for n in forest if n.source == source], own))

    def start(self) -> Fields:
        goal, source = self._hint("goal")
        is_stated = isinstance(goal, str)
        if not is_stated:
            asking = (
                n for n in self._leading if n.kind in (*FRAME_KINDS, Kind.MODEL) or n.said.goal
            )
            questions = ((n.said.goal or n.said.of_input(chat.question), n) for n in asking)
            goal, source = next((each for each in questions if each[0]), (None, None))
        people, naming = _people(self._leading)
        quoted = [*filter(None, [source]), *naming]
        began = (node.span.start for node in self._leading if node.span.start)
        return {
            "id": START,
            "type": "episode.started",
            "facts": {"source": self._heads[0]}
            | hints.labels({**n.span.resource, **n.span.attributes} for n in self._leading),
            "time": _time(min(began, default=0)),
            "task": as_name(self._hint("task")[0]),
            "optimal_steps": count(self._hint("optimal_steps")[0]),
            "parent_episode": hints.other_episode(self._hint("episode")[0]),
            "data": {"goal": goal, GOAL_IS_STATED: is_stated or None, **people},
            "quotes": _ranges(quoted),
            "evidence": [] if quoted else _ranges([self._steps[0].node]),
        }

    def step(self, step: SpanStep) -> Fields:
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
        event["parents"] = [*(parent.key for parent in step.parents), *self._way_in(step)]
        event["inferred"] = set(step.inferred)
        self._add_post(event, step)
        if step.type == "message":
            event |= {"name": None, "data": {"text": said.of_output(chat.answer)}}
        else:
            # What a delegate gives back is its own word, and comes after its steps.
            is_answer = step.type == "delegation" and said.name == "delegate"
            event["data"] = {"input": said.input, "output": None if is_answer else said.output}
        if step.type == "model":
            speaker = step.source, step.agent
            event["data"] |= self._histories.told(speaker, step.key, said.input, bool(step.failure))
            event["data"] |= {"instructions": said.instructions, CACHED: said.usage.get(CACHED)}
            event["data"]["reasoning"] = said.of_output(chat.reasoning)
        if step.failure:
            event |= {"status": "error", "error_type": failures.error_type(step.failure)}
            event["inferred"].update(["status"] if step.failure.said.is_failure_guessed else [])
            key = "reason" if step.type == "policy" else "error"
            event["data"][key] = failures.message(step.failure) or None
            event["facts"] |= {"broken_off": True} if step.is_broken_off else {}
        event["dropped"] = sum(node.span.dropped for node in step.nodes) if is_own else 0
        return event | {"evidence" if step.is_implied else "quotes": _ranges(nodes)}

    def end(self) -> Fields:
        tops = _tops(self._forest, self._steps)
        last = max(tops, key=lambda node: (node.source in self._heads, node.span.end))
        is_led = last.source in self._heads  # false only where their spans are erased
        closing = [step for step in self._steps if step.node.source in self._heads][-1:]
        given, teller = self._hint("outcome", latest=True)
        # What an earlier turn said of its outcome does not hold for a later one.
        stated = hints.outcome(given) if teller and teller.span.end >= last.span.start else None
        raised = is_led and last.said.failed and (last.kind in FRAME_KINDS or not last.span.parent)
        speakers = [step.node for step in closing if step.type in ("model", "message")]
        answers = ((node.said.of_output(chat.answer), node) for node in (last, *speakers))
        answer, source = next((each for each in answers if each[0]), (None, None))
        in_steps = {node for step in self._steps for node in step.nodes}
        lost = {(node.span.trace, node.span.parent) for node in self._forest if node.is_orphan}
        # Some frameworks leave the workflow's span unmarked when its last agent fails.
        final = closing[0].failure if closing else None
        broke_off = final is not None and any(
            node.said.failed and (node.kind is Kind.AGENT or node.said.tripped)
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
            "facts": {"source": teller.source if teller and stated else self._heads[0]},
            "time": _time(max(node.span.end for node in self._forest)),
            "status": status,
            "error_type": failures.error_type(last) if raised and status == "error" else None,
            "inferred": [field for field, is_guess in guessed.items() if is_guess],
            "dropped": len(lost) + len(unread) + dropped,
            "data": {
                "output": answer,
                FOR_CUSTOMER: notice,
                "unread": listed([each for _, each in unread]) or None,
            },
            "quotes": _ranges([*filter(None, [source, writer]), *(node for node, _ in unread)]),
        }

    def _for_customer(self, last: SpanNode) -> tuple[str | None, SpanNode | None]:
        """What a head wrote for the customer in the last turn, and the span that has it."""
        text, writer = self._hint(FOR_CUSTOMER, latest=True)
        if isinstance(text, str) and writer and writer.span.end >= last.span.start:
            return text, writer
        return None, None

    def _hint(self, name: str, latest: bool = False) -> tuple[Any, SpanNode | None]:
        """A fact about the whole run, from any span of its heads or else from their resources."""
        nodes = sorted(self._leading, key=lambda n: -n.span.end) if latest else self._leading
        for of_resource in (False, True):
            for node in nodes:
                given = hints.hints_in(node.span.resource) if of_resource else node.hints
                if given.get(name) is not None:
                    return given[name], node
        return None, None

    def _add_post(self, event: Fields, step: SpanStep) -> None:
        agent, source = step.agent or "", step.source
        places = (step.inside,) if step.is_implied else (step.node, step.inside)
        fitting = (it for it in places if it and it.source == source and it.agent in (None, agent))
        node = next(fitting, step.giver or step.node)
        own = node.hints if node.agent in (None, agent) else {}
        listed = dict(self._rosters[source].get(agent, ()))
        resource = hints.hints_in(node.span.resource)
        for field in ("role", "team", "on_behalf_of"):
            sources = (own, self._posts[source, agent], listed, resource)
            event[field] = next(filter(None, (as_name(it.get(field)) for it in sources)), None)
        self._posts[source, agent] = {"role": event["role"], "team": event["team"]}
        named = (it for it in node.workflows if it != agent and (source, it) not in self._agents)
        namespace = as_name(node.span.resource.get("service.namespace"))
        team = node.team or namespace or next(named, None)
        if team and not event["team"] and not self._has_team(agent):
            event["team"] = team
            event["inferred"].add("team")

    def _way_in(self, step: SpanStep) -> list[Fields]:
        """The event in another episode that set this work off, for the first steps after it."""
        given = hints.hints_in(step.node.span.resource) | step.node.hints
        episode, id = hints.other_episode(given.get("episode")), as_name(given.get("parent"))
        if not (episode and id) or (step.parents and (episode, id) in self._entered):
            return []
        self._entered.add((episode, id))
        return [{"episode": episode, "id": id}]


def _tops(forest: list[SpanNode], steps: list[SpanStep]) -> list[SpanNode]:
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
    """Artifacts go to the step around their span, or else to the first or last step inside it."""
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
            around = (own[each] for each in node.ancestors() if each in own)
            nearest = [own[node]] if node in own else inside[node] or [*islice(around, 1)]
            begun = (step for step in reversed(steps) if step.start <= node.span.end)
            add(node.hints, nearest or [next(begun, steps[0])])
    add(hints.hints_in(steps[0].node.span.resource), steps)
    return found


def _people(nodes: Sequence[SpanNode]) -> tuple[Fields, list[SpanNode]]:
    """A start's `subjects` and `aliases`, and the first span that gives each of those names."""
    ids: dict[str, SpanNode] = {}
    aliases: dict[str, SpanNode] = {}
    for node in reversed(nodes):
        stated = hints.subjects(node.span.attributes, node.span.resource)
        ids |= dict.fromkeys([*stated, *_users(node.span, USER_IDS)], node)
        aliases |= dict.fromkeys(_users(node.span, USER_ALIASES), node)
    if not ids:  # then the address stands for the person
        ids = {name: aliases.pop(name) for name in list(aliases) if "@" in name}
    if not ids:
        ids, aliases = aliases, {}
    people = {"subjects": sorted(ids) or None, "aliases": sorted(aliases.keys() - ids) or None}
    return people, list(dict.fromkeys([*ids.values(), *aliases.values()]))


def _users(span: Span, keys: Iterable[str]) -> list[str]:
    given = (place.get(key) for key in keys for place in (span.attributes, span.resource))
    return [text for name in given if type(name) in (str, int) and (text := str(name).strip())]


def _ranges(nodes: Iterable[SpanNode]) -> list[list[int]]:
    indexes = (index for node in nodes for index in (node.span.index, *node.span.logs))
    return [list(each) for each in Ranges.of(indexes)][:_MAX_LISTED]


@lru_cache(4096)
def _time(nanoseconds: int) -> str | None:
    seconds, fraction = divmod(nanoseconds, 10**9)
    return times.normalise(f"{seconds:09}.{fraction:09}") if nanoseconds else None


def _finished(event: Fields) -> Fields:
    """Without what is unknown, and cut to size. The spans keep what is cut."""
    data = {key: value for key, value in event["data"].items() if value is not None}
    dropped = event.get("dropped", 0)
    for key, value in data.items():
        if len(spelt := strictjson.dumps(value)) > _MAX_VALUE_BYTES:
            text = value if isinstance(value, str) else spelt.decode()
            digest = sha256(spelt).hexdigest()
            data[key] = f"{text[:16_000]}… [cut: {len(spelt):,} bytes, SHA-256 {digest}]"
            dropped += 1
    for field in _ARTIFACT_FIELDS:
        while event.get(field) and len(strictjson.dumps(event[field])) > 5000:
            event[field] = event[field][: min(len(event[field]) - 1, 10 * _MAX_LISTED)]
            dropped += 1
    event |= {"data": data, "dropped": min(dropped, 2**62) or None}
    event["inferred"] = sorted(event.get("inferred", ()))
    empty: tuple[Any, ...] = (None, [], {})
    return {key: value for key, value in event.items() if value not in empty or key == "parents"}
