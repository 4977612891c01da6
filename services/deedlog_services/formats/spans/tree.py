"""Arranges a run's spans as a forest, and works out the agent that each span belongs to.

The result depends only on which spans there are, never on the order in which they came. Nothing
recurses, so a trace may be of any depth.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from deedlog_services.formats.messages.message import member
from deedlog_services.formats.names import Spellings
from deedlog_services.formats.spans import dialects, mapping
from deedlog_services.formats.spans.hints import Hints, hints_in
from deedlog_services.formats.spans.reading import STEP_KINDS, Kind, Reading
from deedlog_services.formats.spans.span import Span
from deedlog_services.formats.tools import plain

_INHERITED_BY_ALL = ("team", "episode", "parent")
_INHERITED_BY_SAME_AGENT = ("role", "on_behalf_of")


@dataclass(eq=False)
class SpanNode:
    """A span in the forest, with its reading (`said`) and what it inherits from its ancestors."""

    span: Span
    said: Reading
    hints: Hints  # its own, and those inherited from the spans above
    parent: "SpanNode | None" = None
    agent: str | None = None
    is_guess: bool = False  # no span states the agent
    team: str | None = None  # the team that its framework states
    workflows: tuple[str, ...] = ()  # the innermost first

    @property
    def kind(self) -> Kind | None:
        return self.said.kind

    @property
    def source(self) -> str:
        return self.span.source

    @property
    def is_orphan(self) -> bool:
        """Whether its parent should be among the spans, and is not."""
        return bool(self.span.parent and not self.parent and not self.span.has_remote_parent)

    def ancestors(self) -> Iterator["SpanNode"]:
        """Yield the span's parent, then that span's parent, and so on up to the root."""
        node = self.parent
        while node:
            yield node
            node = node.parent


def read_nodes(spans: Sequence[Span], rules: Sequence[mapping.SpanRule]) -> list[SpanNode]:
    """Make an unlinked node of each of one source's spans, with its reading and its hints."""
    rules = [*mapping.carried_by(spans), *rules]
    return [SpanNode(span, dialects.read(span, rules), hints_in(span.attributes)) for span in spans]


def grow(nodes: Iterable[SpanNode]) -> list[SpanNode]:
    """Arrange one source's nodes as a forest, parents first, and give each node its agent."""
    forest = arrange(nodes)
    if _adopt(forest):
        forest = arrange(forest)
    _unify_spellings(forest)
    _reclassify_workflows(forest)
    _name_agents(forest)
    return forest


def arrange(given: Iterable[SpanNode]) -> list[SpanNode]:
    """Link the nodes, and put each after its parent, and siblings in the order that they began."""
    ordered = sorted(
        given, key=lambda node: (node.span.start, -node.span.end, node.span.trace, node.span.id)
    )
    nodes = {(node.span.trace, node.span.id): node for node in ordered}
    below: dict[SpanNode | None, list[SpanNode]] = defaultdict(list)
    for node in nodes.values():
        node.parent = None
        below[nodes.get((node.span.trace, node.span.parent or ""))].append(node)
    placed: dict[SpanNode, None] = {}
    # What is left once the true roots are done has parents that form a cycle.
    for root in (*below[None], *nodes.values()):
        waiting = [] if root in placed else [root]
        while waiting:
            placed[node := waiting.pop()] = None
            children = [child for child in below[node] if child not in placed]
            for child in children:
                child.parent = node
            waiting += reversed(children)
    return list(placed)


def _adopt(forest: list[SpanNode]) -> bool:
    """Move an agent's span under the sibling call that delegated to it.

    Return whether any moved.
    """
    calls: dict[SpanNode | None, list[SpanNode]] = defaultdict(list)
    has_moved = False
    for node in forest:
        waiting = calls[node.parent]
        if node.said.adopts:
            waiting.append(node)
        elif node.kind is Kind.MODEL:
            waiting.clear()
        elif node.kind is Kind.AGENT and waiting:
            asked = (
                candidate
                for candidate in waiting[:64]
                if member(candidate.said.input).get("member_id") == node.said.alias
            )
            call = next(asked, waiting[-1])
            call.span = replace(call.span, end=max(call.span.end, node.span.end))
            node.span, has_moved = replace(node.span, parent=call.span.id), True
    return has_moved


def _unify_spellings(forest: list[SpanNode]) -> None:
    """Give an agent one name, whatever its case or Unicode form in each span."""
    spellings = Spellings()
    for field in ("agent", "likely_agent", "comes_from", "goes_to"):
        for said in (node.said for node in forest):
            if name := getattr(said, field):
                setattr(said, field, spellings.of(name))


def _reclassify_workflows(forest: list[SpanNode]) -> None:
    """Treat an outermost agent span that only holds other agents as a workflow.

    A span that is explicitly named as an agent stays one, unless its framework calls groups agents.
    """
    holds_agents: set[SpanNode | None] = set()
    works: set[SpanNode | None] = set()
    for node in reversed(forest):
        if node.kind is Kind.AGENT or (node.kind is Kind.NODE and node.said.agent):
            holds_agents.add(node.parent)
        elif node.kind in STEP_KINDS:
            works.add(node.parent)
        else:
            holds_agents.add(node.parent if node in holds_agents else None)
            works.add(node.parent if node in works else None)
    inside: set[SpanNode | None] = set()
    working = _agents_named_below(forest)
    for node in forest:
        if node.parent in inside or node.kind is not Kind.AGENT:
            inside.update([node] if node.parent in inside else [])
            continue
        name = node.said.agent or node.said.likely_agent
        is_lead = node.said.agent and not node.said.may_be_workflow
        if node in holds_agents and not (is_lead or node in works or name in working):
            node.said.kind, node.said.workflow = Kind.WORKFLOW, name
            node.said.agent = node.said.likely_agent = None
        else:
            inside.add(node)


def _agents_named_below(forest: list[SpanNode]) -> set[str | None]:
    """The agents with a second span inside their first, as two instrumentations produce."""
    above: dict[SpanNode | None, str | None] = {None: None}
    doubled: set[str | None] = set()
    for node in forest:
        name = node.said.agent
        if name and name == above[node.parent] and node.kind is not Kind.PLUMBING:
            doubled.add(name)
        above[node] = name or above[node.parent]
    return doubled


def _name_agents(forest: list[SpanNode]) -> None:
    """Set each node's agent, team, workflows and hints, inheriting from its parent as needed."""
    members = {plain(name): name for node in forest for name in node.said.members}
    lasting: dict[SpanNode | None, str] = {}
    for node in forest:
        said, parent = node.said, node.parent
        if parent:
            node.agent, node.is_guess = parent.agent, parent.is_guess
            node.workflows, node.team = parent.workflows, parent.team
            if stated := lasting.get(parent) or parent.said.agent_below:
                node.agent, node.is_guess = stated, False
        node.team = said.team or node.team
        if said.agent_below:  # a model wrote this name, so match it to a member's spelling
            said.agent_below = members.get(plain(said.agent_below), said.agent_below)
        if said.agent and said.agent_lasts:
            lasting[parent] = said.agent
        if said.agent:
            node.agent, node.is_guess = said.agent, False
        elif said.likely_agent and (node.agent is None or node.is_guess):
            node.agent, node.is_guess = said.likely_agent, True
        if parent:
            is_same_agent = parent.agent in (None, node.agent)
            handed_down = (*_INHERITED_BY_ALL, *(_INHERITED_BY_SAME_AGENT if is_same_agent else ()))
            node.hints = {
                key: parent.hints[key] for key in handed_down if key in parent.hints
            } | node.hints
        if said.workflow and said.workflow not in node.workflows:
            node.workflows = (said.workflow, *node.workflows[:7])
