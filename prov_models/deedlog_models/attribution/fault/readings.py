"""The other readings of a harm. A harm is the recorded fault only if it has none."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from deedlog_models.attribution.cone import Cone
from deedlog_models.attribution.fault.harms import Harm
from deedlog_models.attribution.fault.recorded import shown
from deedlog_models.attribution.fault.suspects import Suspect, hint, phrase
from deedlog_models.episodes.content import CALLS, is_given, only_looks, said
from deedlog_models.episodes.model import Node

_CHECKS = re.compile(r"check|guard|review|verif|valid|audit|critic|complian|\bqa\b", re.IGNORECASE)
_INPUTS = 3
_SEARCHED = 200  # steps before a harm


def checkers(cone: Cone, harms: list[Harm]) -> set[str | None]:
    """The agents that found a problem and did no work themselves."""
    found = {(it.review or it.step).event.agent for it in harms if it.review or it.is_finding}
    for step in cone.steps if found else ():
        event = step.event
        is_named = _CHECKS.search(f"{event.agent} {step.party.role}")
        only_checks = only_looks(event.name) if event.type in CALLS else is_named
        if event.type not in ("policy", "delegation") and not only_checks:
            found.discard(event.agent)
    return found


def of_code(cone: Cone, harm: Harm) -> Iterator[Suspect]:
    """The step just before a failed call that wrote the code which the call ran."""
    run = harm.step
    if harm.kind != "error" or harm.cause == "tool" or run.event.type != "tool":
        return
    given = said(run)
    for step in cone.steps_before(run):
        if step.event.type in ("message", "model") and not is_given(step):
            # A fenced block's first line names its language.
            blocks = (block.partition("\n")[2].strip() for block in said(step).split("```")[1::2])
            if any(code and code in given for code in blocks):
                reason = f"{phrase(step)} holds code that failed when it was run in {run.id}."
                yield _for(harm, hint(step, "failed code", reason))
                return


def of_finding(cone: Cone, harm: Harm, checking: set[str | None]) -> Iterator[Suspect]:
    """The work that a policy or a check looked at: the nearest before it."""
    if harm.is_finding:
        work = (each for each in work_before(cone, harm.step) if each.event.agent not in checking)
        for number, step in enumerate(islice(work, _INPUTS)):
            reason = f"{phrase(step)} is work that was checked. {shown(harm).reason}"
            yield _for(harm, hint(step, "checked", reason, is_minor=number > 0))


def of_unseen_input(cone: Cone, harm: Harm) -> Iterator[Suspect]:
    """Nobody can tell whether a call's arguments were sound, if they were erased or left out of its
    trace, or a step before it is erased."""
    call = harm.step
    if harm.kind != "error" or harm.cause == "tool" or call.event.type != "tool":
        return
    is_hidden = call.record.content is None or call.event.quotes or harm.cause == "caller"
    before = work_before(cone, call)
    if "input" in call.data:
        steps, lost = (it for it in before if it.record.content is None), "step's content"
    elif is_hidden and not call.event.used:
        steps, lost = (it for it in before if it.event.agent != call.event.agent), "call's input"
    else:
        return
    for step in islice(steps, 1):
        reason = (
            f"{phrase(step)} may have given {phrase(call, step)} a bad argument: the {lost} is not"
            " on record."
        )
        yield _for(harm, hint(step, "input", reason))


def of_rejected(cone: Cone, harm: Harm) -> Iterator[Suspect]:
    """A review marks where harm was seen; it may have come in with an input."""
    for step in cone.steps_before(harm.step)[:_INPUTS] if harm.review else ():
        reason = (
            f"{phrase(step)} was an input of {phrase(harm.step, step)}, where the harm was seen,"
            " and may have brought it in."
        )
        yield _for(harm, hint(step, "input", reason))


def work_before(cone: Cone, node: Node) -> Iterator[Node]:
    ancestors = (cone.nodes[at] for at, _ in islice(cone.walk({node.place: False}), 1, _SEARCHED))
    work = (it for it in ancestors if it.is_step and it.event.type not in ("policy", "delegation"))
    return (each for each in work if not is_given(each))


def _for(harm: Harm, found: Suspect) -> Suspect:
    seen = shown(harm)
    evidence = (harm.step.index, *seen.evidence)
    return replace(found, evidence=evidence, detail=seen.detail, quotes=seen.quotes, seen=seen.seen)
