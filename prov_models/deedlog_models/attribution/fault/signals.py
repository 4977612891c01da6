"""Finds general signs of trouble, such as loops, that point to a step even without an error."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import islice

from deedlog.format import strictjson
from deedlog.io.text import counted
from deedlog_models.attribution.cone import Cone
from deedlog_models.attribution.fault import departures
from deedlog_models.attribution.fault.harms import Harm
from deedlog_models.attribution.fault.suspects import Suspect, hint, phrase
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.episodes.content import is_given, said
from deedlog_models.episodes.model import EventRef, Node
from deedlog_models.episodes.sources import RetrievedSources, cited_by

_REPEATS = 3  # this many equal steps, or requests to one agent, make a loop
_PER_SIGNAL = 5


def find(episodes: Episodes, cone: Cone, harms: Mapping[EventRef, Harm]) -> Iterator[Suspect]:
    """Yield a few hints for each sign: a departure from a plan or from successful runs, a citation
    that nothing retrieved, an input from a failed episode, a loop, a repeated request, and an
    ignored error."""
    last = _stopped_at(cone)
    signals = (
        departures.from_plan(cone, last),
        departures.from_successes(episodes, cone, last),
        _citations(cone),
        _failed_sources(cone),
        _loops(cone),
        _asked_again(cone),
        _ignored(harms),
    )
    return (suspect for signal in signals for suspect in islice(signal, _PER_SIGNAL))


def _closing_step(cone: Cone) -> Node | None:
    sound = (step for step in reversed(cone.steps) if not step.failed and not is_given(step))
    return next(sound, None)


def _stopped_at(cone: Cone) -> Node | None:
    """The step that can be blamed for leaving something undone, if there is one.

    There is one only if the cone covers the whole run, and no call was tried after it and failed.
    """
    home, last = cone.home, _closing_step(cone)
    if last is None or (home.end and home.end.place not in cone.roots):
        return None
    return (
        None
        if any(action.failed and action.index > last.index for action in home.actions)
        else last
    )


def _citations(cone: Cone) -> Iterator[Suspect]:
    sources, closing, seen = (
        RetrievedSources(cone.episodes.values()),
        _closing_step(cone),
        set[str](),
    )
    for node in cone.nodes.values():
        absent = [id for id in sources.lacking(cited_by(node)) if id not in seen]
        if absent and (step := node if node.is_step else closing):
            seen.update(absent)  # whoever repeats the citation only passes it on
            cites = phrase(step) if node is step else f"{phrase(step)} led to a result that"
            reason = f"{cites} cites {absent[0]}, which no step retrieved."
            yield hint(step, "citation", reason, node.index)


def _failed_sources(cone: Cone) -> Iterator[Suspect]:
    """Yield the steps that supplied this episode from another whose verdict was an error."""
    own = (at for at in cone.nodes if at.episode == cone.home.name)
    taken = {place for at in own for place in cone.inputs[at] if place.episode != at.episode}
    for step in cone.steps:
        source = cone.episodes[step.event.episode]
        if step.place in taken and source.verdict and source.verdict.failed:
            reason = f"{phrase(step)} supplied an input from {source.name}, which itself failed."
            yield hint(step, "failed source", reason, source.verdict.index)


def _loops(cone: Cone) -> Iterator[Suspect]:
    repeats: dict[object, list[Node]] = defaultdict(list)
    for step in cone.steps:
        event = step.event
        if event.type in ("tool", "retrieval", "delegation") and step.record.content is not None:
            given = step.data.get("input", said(step))
            call = event.agent, event.type, event.name, event.to, event.used
            # A call that gives something new each time is polling or paging, not a loop.
            repeats[call, strictjson.fingerprint([given, step.data.get("output")])].append(step)
    for steps in repeats.values():
        if len(steps) >= _REPEATS and (steps[0].data or steps[0].event.to):
            reason = f"{phrase(steps[1])} repeats {steps[0].id} to no effect: {len(steps)} in all."
            yield hint(steps[1], "loop", reason, *(repeat.index for repeat in steps))


def _asked_again(cone: Cone) -> Iterator[Suspect]:
    """A reply that did not settle the matter, in the longest exchange of requests and replies."""
    waiting: dict[str | None, Node] = {}
    replies: dict[tuple[str | None, str | None], list[Node]] = defaultdict(list)
    for step in cone.steps:
        if step.event.type in ("message", "delegation") and not is_given(step):
            if request := waiting.pop(step.event.agent, None):
                replies[request.event.agent, step.event.agent].append(step)
            else:
                waiting |= dict.fromkeys(step.event.to, step)
    (asker, _), steps = max(
        replies.items(), key=lambda exchange: len(exchange[1]), default=((None, None), [])
    )
    if len(steps) >= _REPEATS:
        step = steps[0]
        reason = (
            f"{phrase(step)} did not settle what {asker} had asked:"
            f" it asked {counted(len(steps) - 1, 'more time')}."
        )
        yield hint(step, "asked again", reason, steps[-1].index)


def _ignored(harms: Mapping[EventRef, Harm]) -> Iterator[Suspect]:
    for harm in harms.values():
        if harm.is_passed_over:
            reason = f"{phrase(harm.step)} failed, and its agent went on without repairing it."
            yield hint(harm.step, "ignored error", reason)
        elif harm.recovery and harm.is_doubtfully_repaired:
            reason = (
                f"{phrase(harm.step)} failed, and its agent made that call again,"
                " but no record shows that the input was the same."
            )
            yield hint(harm.step, "ignored error", reason, harm.recovery.by.index)
