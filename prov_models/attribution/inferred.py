"""Inferred fault: ranks steps by general signs of trouble, where no error points the way.

Each signal gives a few steps a weight, and a step's weights add up. No signal knows the name of
any agent or the source of any log.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice

from deedlog.format import strictjson
from deedlog.io.text import counted
from prov_models.attribution import departures
from prov_models.attribution.cone import Cone
from prov_models.attribution.content import is_given, said
from prov_models.attribution.harms import Harm
from prov_models.attribution.suspects import Suspect, hint, phrase
from prov_models.attribution.values import unsourced
from prov_models.episodes.assembly import Episodes
from prov_models.episodes.model import Node, Place, is_person
from prov_models.episodes.sources import Sources, cited_by

_REPEATS = 3  # so many equal steps, or requests to one agent, make a loop
_PER_SIGNAL = 5
_WEAK = 0.75


@dataclass(frozen=True)
class Tuning:
    """All that was fitted to labelled runs. benchmarks/who_and_when.py cross-validates it."""

    asked_again: float = 1.5  # that signal's weight
    reply: int = 1  # which reply, of an agent that was asked again and again, it falls on


FITTED = Tuning()


def rank(
    episodes: Episodes, cone: Cone, harms: Mapping[Place, Harm], tuning: Tuning
) -> list[Suspect]:
    """Every hint, those of the step with the most weight first, and else the earliest."""
    last = _stopped_at(cone)
    signals = (
        departures.from_plan(cone, last),
        departures.from_successes(episodes, cone, last),
        _unsourced(cone),
        _citations(cone),
        _failed_sources(cone),
        _loops(cone),
        _asked_again(cone, tuning),
        _ignored(harms),
        _last_change(cone),
    )
    hints = [
        each
        for signal in signals
        for each in islice(signal, _PER_SIGNAL)
        if each.weight and not is_person(each.step)
    ]
    weights: dict[Place, float] = defaultdict(float)
    for each in hints:
        weights[each.step.place] += each.weight
    return sorted(
        hints, key=lambda it: (-weights[it.step.place], cone.position[it.step.place], -it.weight)
    )


def closing_step(cone: Cone) -> Node | None:
    sound = (step for step in reversed(cone.steps) if not step.failed and not is_given(step))
    return next(sound, None)


def _stopped_at(cone: Cone) -> Node | None:
    """The step of which it can be said that it left something undone.

    That takes the whole run, and no call that was tried after it and failed.
    """
    home, last = cone.home, closing_step(cone)
    if last is None or (home.end and home.end.place not in cone.roots):
        return None
    return None if any(it.failed and it.index > last.index for it in home.actions) else last


def last_resort(cone: Cone) -> Iterator[Suspect]:
    if step := closing_step(cone):
        ending = "before the target" if cone.home.end else "recorded before the run went silent"
        reason = f"Nothing in the record singles out a step. {phrase(step)} is the last {ending}."
        yield hint(step, "last step", 0, reason)


def _unsourced(cone: Cone) -> Iterator[Suspect]:
    closing = closing_step(cone)
    for number, (step, values) in enumerate(unsourced(cone)):
        reason = (
            f"{phrase(step)} is where {counted(len(values), 'value')} in the result first"
            " appeared, with no recorded source."
        )
        # A value that appears only as the run closes may simply have been worked out there.
        weight = 1 if number or step is closing else 2
        yield hint(step, "unsourced value", weight, reason, detail=", ".join(values))


def _citations(cone: Cone) -> Iterator[Suspect]:
    sources, closing, seen = Sources(cone.episodes.values()), closing_step(cone), set[str]()
    for node in cone.nodes.values():
        absent = [id for id in sources.lacking(cited_by(node)) if id not in seen]
        if absent and (step := node if node.is_step else closing):
            seen.update(absent)  # whoever repeats the citation only passes it on
            cites = phrase(step) if node is step else f"{phrase(step)} led to a result that"
            reason = f"{cites} cites {absent[0]}, which no step retrieved."
            yield hint(step, "citation", 4, reason, node.index)


def _failed_sources(cone: Cone) -> Iterator[Suspect]:
    """What this episode took from one whose own outcome was an error."""
    own = (at for at in cone.nodes if at.episode == cone.home.name)
    taken = {place for at in own for place in cone.inputs[at] if place.episode != at.episode}
    for step in cone.steps:
        source = cone.episodes[step.event.episode]
        if step.place in taken and source.verdict and source.verdict.failed:
            reason = f"{phrase(step)} supplied an input from {source.name}, which itself failed."
            yield hint(step, "failed source", 3, reason, source.verdict.index)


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
            yield hint(steps[1], "loop", 2.5, reason, *(each.index for each in steps))


def _asked_again(cone: Cone, tuning: Tuning) -> Iterator[Suspect]:
    """A reply that did not settle the matter, in the longest exchange of requests and replies."""
    waiting: dict[str | None, Node] = {}
    replies: dict[tuple[str | None, str | None], list[Node]] = defaultdict(list)
    for step in cone.steps:
        if step.event.type in ("message", "delegation") and not is_given(step):
            if request := waiting.pop(step.event.agent, None):
                replies[request.event.agent, step.event.agent].append(step)
            else:
                waiting |= dict.fromkeys(step.event.to, step)
    (asker, _), steps = max(replies.items(), key=lambda it: len(it[1]), default=((None, None), []))
    if len(steps) >= _REPEATS:
        step = steps[tuning.reply - 1]
        reason = (
            f"{phrase(step)} did not settle what {asker} had asked:"
            f" it asked {counted(len(steps) - tuning.reply, 'more time')}."
        )
        yield hint(step, "asked again", tuning.asked_again, reason, steps[-1].index)


def _last_change(cone: Cone) -> Iterator[Suspect]:
    """A weak sign: the last call with arguments, not text or code, that did more than look."""
    for step in reversed(cone.steps):
        acts = step.event.type == "tool" and not departures.only_looks(step.event.name)
        if acts and not step.failed and not isinstance(step.data.get("input"), str):
            reason = f"{phrase(step)} is the last call that seems to have changed anything."
            yield hint(step, "last change", _WEAK, reason)
            return


def _ignored(harms: Mapping[Place, Harm]) -> Iterator[Suspect]:
    for harm in harms.values():
        if harm.recovery and harm.is_doubtfully_repaired:
            reason = f"{phrase(harm.step)} failed, and its agent " + (
                "went on without repairing it."
                if harm.recovery.how == "moved on"
                else "made that call again, but no record shows that the input was the same."
            )
            yield hint(harm.step, "ignored error", 3, reason, harm.recovery.by.index)
