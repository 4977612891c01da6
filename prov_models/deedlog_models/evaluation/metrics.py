"""PEI, FRR and TI (Adam, 2026), for an episode and for each agent, role and team in it."""

from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from deedlog.answers.evaluation import PartyMetrics
from deedlog.events import Event
from deedlog_models.episodes.model import EpisodeGraph, Node
from deedlog_models.episodes.progress import PlanProgress

LEVELS = ("agent", "role", "team")
_CALLS = ("tool", "model", "retrieval")


def pei(optimal: int | None, executed: int) -> float | None:
    """Planning efficiency: optimal actions over executed ones, at most 1. None with no optimum."""
    if optimal is None:
        return None
    return min(optimal, executed) / executed if executed else 1.0


def frr(recovered: int, failures: int) -> float | None:
    """Failure resilience: the share of failures that were recovered, or None if there were none."""
    return recovered / failures if failures else None


class Transparency(NamedTuple):
    """Three shares, kept exact so that a TI on the threshold is not lost to rounding."""

    sequence: Fraction
    steps: Fraction
    facts: Fraction

    @property
    def ti(self) -> float:
        return float(1 + Fraction(4, 3) * sum(self))


def transparency(episode: EpisodeGraph, nodes: Sequence[Node], has_optimum: bool) -> Transparency:
    """How well `nodes`, which are all or some of an episode's, were recorded."""
    sequence = (
        episode.start is not None,
        episode.end is not None,
        not any(node.missing for node in nodes),
        not any(node.event.dropped for node in nodes),
    )
    steps = [node for node in nodes if node.is_step]
    # Only a call has an input and an output. Talk must not make up for calls that show neither.
    calls = [has_input_and_output(step) for step in steps if step.event.type in _CALLS]
    facts = (
        episode.outcome != "unknown",
        has_optimum,
        all(step.event.name for step in steps if step.event.type == "tool"),
    )
    shown = calls or [_says_something(step) for step in steps]
    return Transparency(_share(sequence), _share(shown), _share(facts))


def by_party(episode: EpisodeGraph, has_optimum: bool) -> dict[str, list[PartyMetrics]]:
    """The figures of each agent, role and team, over its own steps.

    An optimum belongs to the whole episode, so a party's PEI is the share of its actions that
    advanced the plan, and is None where no plan names its steps.
    """
    progress = PlanProgress()
    advanced = set()
    if episode.start:
        progress.plan(episode.start.event)
    for step in episode.steps:
        if step.event.type == "plan":
            progress.plan(step.event)
        elif step.event.type == "tool" and progress.act(step.event).advanced:
            advanced.add(step.id)

    def row(name: str | None, steps: list[Node]) -> PartyMetrics:
        actions = sum(step.event.type == "tool" and not step.is_halted for step in steps)
        failures = sum(step.is_failure for step in steps)
        useful = sum(step.id in advanced for step in steps) if progress.has_steps else None
        recovered = sum(step.is_failure and step.id in episode.recoveries for step in steps)
        erased = any(step.record.content is None for step in steps)
        return {
            "name": name,
            "steps": len(steps),
            "actions": actions,
            "failures": failures,
            "pei": pei(useful, actions),
            # A retry is told by its input, so an erasure can hide a recovery.
            "frr": None if erased and recovered < failures else frr(recovered, failures),
            "ti": None if erased else transparency(episode, steps, has_optimum).ti,
        }

    rows = {}
    for level in LEVELS:
        groups: dict[str | None, list[Node]] = defaultdict(list)
        for step in episode.steps:
            groups[getattr(step.party, level)].append(step)
        rows[level] = [row(name, steps) for name, steps in groups.items()]
    return rows


def is_passed_early(episode: EpisodeGraph) -> bool:
    """Whether the outcome is `ok` only by a review that cannot have seen the end in error."""
    end, verdict = episode.end, episode.verdict
    if not (end and end.failed and verdict and episode.outcome == "ok"):
        return False
    return verdict.index < end.index and all(link.to != end.place for link in verdict.links)


def tool_sequence(episode: EpisodeGraph) -> tuple[str, ...]:
    return tuple(action.event.name or "" for action in episode.actions)


def failure_type(event: Event) -> str:
    """What makes two failures alike: their `error_type`, or else what it was that failed."""
    return event.error_type or f"{(event.name or event.type)[:249]} failed"


def _share(checks: Sequence[bool]) -> Fraction:
    return Fraction(sum(checks), len(checks)) if checks else Fraction(1)


def has_input_and_output(call: Node) -> bool:
    event, data = call.event, call.data
    has_output = "output" in data or "error" in data or event.generated or event.error_type
    return bool(("input" in data or event.used) and has_output)


def _says_something(step: Node) -> bool:
    event = step.event
    return bool(step.data or event.used or event.generated or event.steps)
