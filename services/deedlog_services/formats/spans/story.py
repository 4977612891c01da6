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
   order, once the clocks of different processes agree (`clocks.py`). Where the work moves to
   another agent, a delegation is added (`flow.py`).
5. A failure counts once, at the lowest span that reports it (`failures.py`). A wait, a refusal or
   a stop is no failure (`statuses.py`, `waits.py`).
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

from deedlog_services.formats import outcomes
from deedlog_services.formats.roster import Roster
from deedlog_services.formats.rule_files import carried
from deedlog_services.formats.spans import (
    clocks,
    failures,
    scores,
    unspanned,
    waits,
)
from deedlog_services.formats.spans.fields import (
    Fields,
    finished,
)
from deedlog_services.formats.spans.flow import connect
from deedlog_services.formats.spans.logs import with_logs
from deedlog_services.formats.spans.mapping import SpanRule
from deedlog_services.formats.spans.reading import STEP_KINDS
from deedlog_services.formats.spans.relaying import Naming
from deedlog_services.formats.spans.run_events import RunEventBuilder
from deedlog_services.formats.spans.span import Span
from deedlog_services.formats.spans.step_events import StepEventBuilder
from deedlog_services.formats.spans.steps import SpanStep, across_sources, find_steps
from deedlog_services.formats.spans.surroundings import explained
from deedlog_services.formats.spans.tree import arrange, grow, read_nodes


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
    nodes_by_source = [read_nodes(with_logs(source_spans), rules) for source_spans in sent]
    clocks.align([node for nodes in nodes_by_source for node in nodes])
    nodes_by_source = [grow(explained(nodes)) for nodes in nodes_by_source]
    for nodes in nodes_by_source:
        waits.mark_unanswered(nodes)
        waits.spread_stops(nodes)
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
    run = RunEventBuilder(forest, steps, leaders)
    builder = StepEventBuilder(forest, steps, roster, has_team, naming)
    events = list(map(finished, (run.start(), *map(builder.step, steps), run.end())))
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
