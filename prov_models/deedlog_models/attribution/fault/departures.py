"""Finds where a run first departed from its plan, or from the successful runs of its task.

An extra look-up seldom spoils a run, and reference plans often leave look-ups out, so it usually
counts as a minor departure.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from deedlog.format import strictjson
from deedlog.io.text import counted
from deedlog.log import Log, Selection, Tag
from deedlog_models.attribution.cone import Cone
from deedlog_models.attribution.fault.suspects import Suspect, hint, phrase
from deedlog_models.calls.effects import only_looks
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.episodes.model import EpisodeGraph, Node

_RUNS_EXAMINED = 20
_RUNS_COMPARED = 5


def from_plan(cone: Cone, last: Node | None) -> Iterator[Suspect]:
    """The first call that the plan in force has no place for, or else a step that it left out.

    `last` is the step that closed the run, if the target is the run's outcome.
    """
    home = cone.home
    plans = [plan for plan in home.of_type("plan") if plan.event.steps is not None]
    if home.start and home.start.event.steps is not None:
        yield from _compare_with_plan(
            cone, home.start, home.of_type("tool"), last, "the reference plan"
        )
    if len({plan.event.agent for plan in plans}) > 1:
        yield from _compare_with_all_plans(cone, plans)
        return
    for plan, actions in _periods(home):
        closing = last if plan is plans[-1] else None
        departures = list(_compare_with_plan(cone, plan, actions, closing, f"plan {plan.id}"))
        yield from departures
        if any(suspect.features == suspect.signals for suspect in departures):
            return


def _periods(episode: EpisodeGraph) -> list[tuple[Node, list[Node]]]:
    """Each plan, with the calls made before the next one replaced it."""
    periods: list[tuple[Node, list[Node]]] = []
    for step in episode.steps:
        if step.event.type == "plan" and step.event.steps is not None:
            periods.append((step, []))
        elif step.event.type == "tool" and periods:
            periods[-1][1].append(step)
    return periods


def _compare_with_all_plans(cone: Cone, plans: Sequence[Node]) -> Iterator[Suspect]:
    """Where several agents plan, no one order holds, but every call should be in some plan."""
    planned = {name for plan in plans for name in plan.event.steps or ()}
    strays = [
        action
        for action in cone.home.actions
        if action.event.name not in planned and not action.failed
    ]
    strays = [action for action in strays if action.place in cone.nodes]
    for stray in sorted(strays, key=lambda action: only_looks(action.event.name))[:1]:
        cited, is_minor = (plan.index for plan in plans), only_looks(stray.event.name)
        reason = f"{phrase(stray)} is in nobody's plan."
        yield hint(stray, "left plan", reason, *cited, is_minor=is_minor)


def _compare_with_plan(
    cone: Cone, plan: Node, actions: Sequence[Node], last: Node | None, called: str
) -> Iterator[Suspect]:
    """Compare calls with one plan, and yield hints for an extra call, a planned call that was left
    out, or calls out of order. `called` is how the reasons name the plan."""
    planned = plan.event.steps or ()
    remaining = Counter(planned)
    done = []
    strays = []
    for action in actions:
        name = action.event.name or ""
        if remaining[name] <= 0:
            strays.append(action)
        elif not action.failed:
            remaining[name] -= 1
            done.append(action)
    strays = [action for action in strays if action.place in cone.nodes and not action.failed]
    omitted = sorted((name for name in remaining if remaining[name] > 0), key=only_looks)
    changes = [action for action in strays if not only_looks(action.event.name)]
    for stray in (changes or strays)[:1]:
        place = "one more than" if stray.event.name in planned else "not in"
        reason, is_minor = f"{phrase(stray)} is {place} {called}.", not (changes or plan.is_step)
        yield hint(stray, "left plan", reason, plan.index, is_minor=is_minor)
    if omitted and last:
        reason = f"{phrase(last)} closed the run with {omitted[0]} still to do in {called}."
        is_minor = bool(changes) or (only_looks(omitted[0]) and not plan.is_step)
        yield hint(last, "left plan", reason, plan.index, is_minor=is_minor)
    if plan.is_step and not omitted:
        for action, due in zip(done, planned, strict=True):
            if action.event.name != due and action.place in cone.nodes:
                reason = f"{phrase(action)} came where {called} has {due}."
                yield hint(action, "left plan", reason, plan.index)
                return


def from_successes(episodes: Episodes, cone: Cone, last: Node | None) -> Iterator[Suspect]:
    """Compare a run with successful runs of its task. Yield hints for a call that none of them
    made, and for leaving out a call that all of them made."""
    runs = list(islice(_successes(episodes, cone.home), _RUNS_COMPARED))
    if not runs:
        return
    cited = [run.records[0].index for run in runs]
    compared = f"{counted(len(runs), 'successful run')} of this task"
    made = [[action for action in run.actions if not action.failed] for run in runs]
    names = {action.event.name for run in made for action in run}
    inputs = Counter(call for run in made for call in set(map(_call_key, run)))
    erased = any(action.record.content is None for run in made for action in run)

    # If every successful run gave a tool different input, a new input is no departure.
    steady = {
        name for (name, _), count in inputs.items() if count >= min(2, len(runs)) and not erased
    }

    novel = []
    for action in cone.home.actions:
        if action.place not in cone.nodes or action.failed:
            continue
        if action.event.name not in names:
            novel.append((action, f"uses a tool that was not used in {compared}"))
        elif action.data and action.event.name in steady and _call_key(action) not in inputs:
            novel.append((action, f"has other input than in {compared}"))
    changes = [pair for pair in novel if not only_looks(pair[0].event.name)]
    for action, how in (changes or novel)[:1]:
        reason = f"{phrase(action)} {how}."
        yield hint(action, "left successes", reason, *cited, is_minor=not changes)

    called = {action.event.name for action in cone.home.actions if not action.failed}
    always = names.intersection(*({action.event.name for action in run} for run in made))
    omitted = sorted(name for name in always - called if name and not only_looks(name))
    if omitted and last:
        reason = f"{phrase(last)} closed the run without {omitted[0]}, unlike {compared}."
        # The closing step is only where the lack shows. Any turn may have decided against the call.
        yield hint(last, "left successes", reason, *cited, is_minor=True)


def _call_key(action: Node) -> tuple[str | None, bytes]:
    return action.event.name, strictjson.fingerprint(action.data.get("input"))


def _successes(episodes: Episodes, home: EpisodeGraph) -> Iterator[EpisodeGraph]:
    """Yield the successful runs of the same task that began shortly before or after `home`."""
    if not home.task:
        return
    tag = Tag.task(home.task)
    # Use the runs around this one. With the task's latest, an old run's fault would keep changing.
    first, seen, limit = home.records[0].index, {home.name}, _RUNS_EXAMINED // 2
    earlier = episodes.log.select(
        Selection(0, first, tag=tag, reverse=True, content=False, limit=limit)
    )
    later = Selection(first, tag=tag, content=False, limit=limit)
    for starts in (earlier, episodes.log.select(later) if len(earlier) < limit else ()):
        for name in (start.event.episode for start in starts if start.event.episode not in seen):
            seen.add(name)
            if _may_be_ok(episodes.log, name) and (run := episodes.get(name)).outcome == "ok":
                yield run


def _may_be_ok(log: Log, name: str) -> bool:
    """A quick test of whether an episode may have succeeded. Only an end or a review gives an
    outcome, so the other records need not even be parsed."""
    signs = (b"episode.ended", b"review", b"\\u")
    records = log.episode(name, content=False)
    judging = (record.event for record in records if any(sign in record.leaf for sign in signs))
    return any(
        event.status == "ok" and event.type in ("episode.ended", "review") for event in judging
    )
