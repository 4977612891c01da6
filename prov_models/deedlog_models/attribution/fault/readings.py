"""Finds other readings of a harm: earlier steps that may have caused it.

Failed code, checked work or an unseen input keeps a harm from being the recorded fault. The inputs
of a rejected step only become further suspects.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from deedlog_models.attribution.cone import Cone
from deedlog_models.attribution.fault.harms import Harm
from deedlog_models.attribution.fault.recorded import shown
from deedlog_models.attribution.fault.suspects import Suspect, hint, phrase
from deedlog_models.calls.effects import only_looks
from deedlog_models.episodes.content import CALLS, is_given, said
from deedlog_models.episodes.model import Node

_CHECKS = re.compile(r"check|guard|review|verif|valid|audit|critic|complian|\bqa\b", re.IGNORECASE)
_MAX_INPUTS = 3
_MAX_ANCESTORS = 200  # the most ancestors of a harm that are searched


def checkers(cone: Cone, harms: list[Harm]) -> set[str | None]:
    """The agents that found a problem and did no work themselves."""
    agents = {
        (harm.review or harm.step).event.agent for harm in harms if harm.review or harm.is_finding
    }
    for step in cone.steps if agents else ():
        event = step.event
        is_named = _CHECKS.search(f"{event.agent} {step.party.role}")
        only_checks = only_looks(event.name) if event.type in CALLS else is_named
        if event.type not in ("policy", "delegation") and not only_checks:
            agents.discard(event.agent)
    return agents


def author_of_code(cone: Cone, run: Node) -> Node | None:
    """The step just before a call that wrote the code which the call ran, if there is one."""
    given = said(run) if run.event.type == "tool" else ""
    for step in cone.steps_before(run) if given else ():
        if step.event.type in ("message", "model") and not is_given(step):
            # A fenced block's first line names its language.
            blocks = (block.partition("\n")[2].strip() for block in said(step).split("```")[1::2])
            if any(code and code in given for code in blocks):
                return step
    return None


def of_code(cone: Cone, harm: Harm) -> Iterator[Suspect]:
    """The step that wrote the code which a failed call ran."""
    run = harm.step
    if harm.kind == "error" and harm.cause != "tool" and (step := author_of_code(cone, run)):
        reason = f"{phrase(step)} holds code that failed when it was run in {run.id}."
        yield _with_harm_evidence(harm, hint(step, "failed code", reason))


def of_finding(cone: Cone, harm: Harm, checking: set[str | None]) -> Iterator[Suspect]:
    """The work that a policy or a check looked at: the nearest before it."""
    if harm.is_finding:
        work = (
            earlier
            for earlier in work_before(cone, harm.step)
            if earlier.event.agent not in checking
        )
        for number, step in enumerate(islice(work, _MAX_INPUTS)):
            reason = f"{phrase(step)} is work that was checked. {shown(harm).reason}"
            yield _with_harm_evidence(harm, hint(step, "checked", reason, is_minor=number > 0))


def of_unseen_input(cone: Cone, harm: Harm) -> Iterator[Suspect]:
    """Yield a step that may have given a failed call a bad argument, where the record cannot show
    it: the call's input is erased or was not traced, or an earlier step is erased."""
    call = harm.step
    if harm.kind != "error" or harm.cause == "tool" or call.event.type != "tool":
        return
    is_hidden = call.record.content is None or call.event.quotes or harm.cause == "caller"
    before = work_before(cone, call)
    if "input" in call.data:
        steps, lost = (
            (earlier for earlier in before if earlier.record.content is None),
            "step's content",
        )
    elif is_hidden and not call.event.used:
        steps, lost = (
            (earlier for earlier in before if earlier.event.agent != call.event.agent),
            "call's input",
        )
    else:
        return
    for step in islice(steps, 1):
        reason = (
            f"{phrase(step)} may have given {phrase(call, step)} a bad argument: the {lost} is not"
            " on record."
        )
        yield _with_harm_evidence(harm, hint(step, "input", reason))


def of_rejected(cone: Cone, harm: Harm) -> Iterator[Suspect]:
    """Yield the direct inputs of a rejected step. A review marks where harm was seen, and the harm
    may have come in with an input."""
    for step in cone.steps_before(harm.step)[:_MAX_INPUTS] if harm.review else ():
        reason = (
            f"{phrase(step)} was an input of {phrase(harm.step, step)}, where the harm was seen,"
            " and may have brought it in."
        )
        yield _with_harm_evidence(harm, hint(step, "input", reason))


def work_before(cone: Cone, node: Node) -> Iterator[Node]:
    """The steps that an event depends on, nearest first, without policy checks, delegations and
    what the run was given."""
    ancestors = (
        cone.nodes[place] for place, _ in islice(cone.walk({node.place: False}), 1, _MAX_ANCESTORS)
    )
    work = (
        ancestor
        for ancestor in ancestors
        if ancestor.is_step and ancestor.event.type not in ("policy", "delegation")
    )
    return (step for step in work if not is_given(step))


def _with_harm_evidence(harm: Harm, suspect: Suspect) -> Suspect:
    """Give a hint the evidence and quotations of the harm that it would explain."""
    seen = shown(harm)
    evidence = (harm.step.index, *seen.evidence)
    return replace(
        suspect, evidence=evidence, detail=seen.detail, quotes=seen.quotes, seen=seen.seen
    )
