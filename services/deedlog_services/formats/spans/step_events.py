"""Builds the event of each step of a traced run, with its party and its artifacts."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import islice

from deedlog_services.formats.names import as_name, name_key
from deedlog_services.formats.roster import Roster, RosterEntry, by_name_key
from deedlog_services.formats.spans import chat, failures, hints
from deedlog_services.formats.spans.fields import (
    ARTIFACT_FIELDS,
    MAX_LISTED,
    Fields,
    cited_ranges,
    event_time,
)
from deedlog_services.formats.spans.history import Histories
from deedlog_services.formats.spans.relaying import Naming
from deedlog_services.formats.spans.steps import SpanStep
from deedlog_services.formats.spans.tree import SpanNode
from deedlog_services.formats.tokens import CACHED, billed


class StepEventBuilder:
    """Builds the events of one run's steps, which must be given in order."""

    def __init__(
        self,
        forest: list[SpanNode],
        steps: list[SpanStep],
        roster: Roster,
        has_team: Callable[[str], bool],
        naming: Naming,
    ) -> None:
        self._has_team = has_team
        self._naming = naming
        self._rosters: dict[str, dict[str, RosterEntry]] = defaultdict(lambda: by_name_key(roster))
        for node in forest:
            self._rosters[node.source] |= by_name_key(
                hints.roster_in(node.span.attributes, node.span.resource)
            )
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

    def step(self, step: SpanStep) -> Fields:
        """Build the event of one step."""
        said, is_own = step.said, not step.is_implied and not step.key.startswith("reply-")
        nodes = [*step.nodes, *filter(None, [step.failure])]
        index, sender = max(node.span.index for node in nodes), step.node.source
        event: Fields = {"id": step.key, "type": step.type, "facts": {"source": step.source}}
        event["agent"] = self._naming(step.agent or "", step.source, index)
        event["to"] = [
            self._naming(agent, sender, index) if (sender, agent) in self._speakers else agent
            for agent in step.to[:MAX_LISTED]
        ]
        event |= _times(step) | {"name": said.name}
        event |= {"usage": billed(said.usage), **self._artifacts[step]}
        event["parents"] = [*(parent.key for parent in step.parents), *self._external_parents(step)]
        event["inferred"] = set(step.inferred)
        self._add_role_and_team(event, step)
        if step.type == "message":
            event |= {"name": None, "data": {"text": said.of_output(chat.answer)}}
            event["kind"] = "person" if said.is_person else None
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
        return event | {"evidence" if step.is_implied else "quotes": cited_ranges(nodes)}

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
        listed = dict(self._rosters[source].get(name_key(agent), ()))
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
        for field in ARTIFACT_FIELDS:
            for artifact in hints.artifacts(given.get(field)):
                listed = found[ends[0 if field == "used" else -1]].setdefault(field, [])
                listed += [] if artifact in listed else [artifact]

    for node in forest:
        if not node.hints.keys().isdisjoint(ARTIFACT_FIELDS):
            around = (own[ancestor] for ancestor in node.ancestors() if ancestor in own)
            nearest = [own[node]] if node in own else inside[node] or [*islice(around, 1)]
            begun = (step for step in reversed(steps) if step.start <= node.span.end)
            add(node.hints, nearest or [next(begun, steps[0])])
    add(hints.hints_in(steps[0].node.span.resource), steps)
    return found


def _times(step: SpanStep) -> Fields:
    """A step's `started` and `time`, by the clock of the process that reported it."""
    timed = (node for node in step.nodes if node.span.end == step.end)
    skew = 0 if step.is_implied else next(timed, step.node).span.skew
    return {"started": event_time(step.start + skew), "time": event_time(step.end + skew)}
