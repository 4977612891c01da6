"""Finds general signs of trouble, such as loops, that point to a step even without an error."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice

from deedlog.format import strictjson
from deedlog_models.attribution.cone import Cone
from deedlog_models.attribution.fault import admissions, departures
from deedlog_models.attribution.fault.harms import Harm
from deedlog_models.attribution.fault.passages import first_words
from deedlog_models.attribution.fault.suspects import Suspect, hint, phrase
from deedlog_models.episodes.assembly import Episodes
from deedlog_models.episodes.content import is_given, said
from deedlog_models.episodes.model import EventRef, Node
from deedlog_models.episodes.sources import RetrievedSources, cited_by
from deedlog_models.values.texts import words_of

_REPEATS = 3  # this many equal steps make a loop
_SAME_REQUEST = 0.5  # two requests are alike if they share more than this part of their words
_REQUEST_CHARACTERS = 2000
_NAME = re.compile(r"(?<=[\w,] )\W?([A-Z\d][\w-]*)")  # a capital within a sentence, or a figure
_PER_SIGNAL = 5


def find(episodes: Episodes, cone: Cone, harms: Mapping[EventRef, Harm]) -> Iterator[Suspect]:
    """Yield a few hints for each sign: a departure from a plan or from successful runs, a citation
    that nothing retrieved, an input from a failed episode, a loop, a repeated request, made-up
    data, and an ignored error."""
    last = _stopped_at(cone)
    signals = (
        departures.from_plan(cone, last),
        departures.from_successes(episodes, cone, last),
        _citations(cone),
        _failed_sources(cone),
        _loops(cone),
        _asked_again(cone),
        admissions.made_up(cone),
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
        # Trying a failed call again only follows from its first failure.
        if len(steps) >= _REPEATS and (steps[0].data or steps[0].event.to) and not steps[0].failed:
            reason = f"{phrase(steps[1])} repeats {steps[0].id} to no effect: {len(steps)} in all."
            yield hint(steps[1], "loop", reason, *(repeat.index for repeat in steps))


def _asked_again(cone: Cone) -> Iterator[Suspect]:
    """The first reply after which its agent was asked for much the same thing again."""
    requests: dict[str | None, Node] = {}
    replies: dict[str | None, Node] = {}
    for step in cone.steps:
        if step.event.type not in ("message", "delegation") or is_given(step):
            continue
        if step.event.agent in requests:
            replies.setdefault(step.event.agent, step)
        for agent in step.event.to:
            request, reply = requests.get(agent), replies.pop(agent, None)
            if request and reply and _asks_the_same(request, step):
                reason = (
                    f"{phrase(reply)} did not settle what {request.event.agent} had asked in"
                    f" {request.id}: it asked for much the same again in {step.id}."
                )
                quotes = first_words(request) + first_words(step)
                suspect = hint(reply, "asked again", reason, request.index, step.index)
                yield replace(suspect, quotes=quotes)
                return
            requests[agent] = step


def _asks_the_same(first: Node, second: Node) -> bool:
    """Whether two requests share most words, and the second puts no other name in place of one."""
    texts = [said(request)[:_REQUEST_CHARACTERS] for request in (first, second)]
    words, later_words = ({word for word in words_of(text) if len(word) > 3} for text in texts)
    names, later_names = (set(_NAME.findall(text)) for text in texts)
    if first.event.agent != second.event.agent or (names - later_names and later_names - names):
        return False
    return len(words & later_words) > _SAME_REQUEST * len(words | later_words)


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
