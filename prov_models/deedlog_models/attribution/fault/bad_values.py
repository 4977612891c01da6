"""Follows a wrong value back from where it did harm to the step that altered or invented it."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from deedlog_models.attribution.cone import Cone
from deedlog_models.attribution.fault.causes import found_nothing, timed_out
from deedlog_models.attribution.fault.harms import Harm
from deedlog_models.attribution.fault.readings import work_before
from deedlog_models.attribution.fault.suspects import Suspect, hint, phrase, shorten
from deedlog_models.episodes.content import CALLS, complaint
from deedlog_models.episodes.model import Node
from deedlog_models.values import spellings
from deedlog_models.values.flow import ValueFlow
from deedlog_models.values.holdings import Holding, opening
from deedlog_models.values.texts import words_of

MAX_VALUES = 40  # the most values of one step that are followed back
_MAX_HOLDERS = 200  # the most holdings that are visited on the way back from one value
_RANDOM = re.compile("(?=.*[a-f])[0-9a-f]{12,}")
_STEPS_CHECKED = 2  # a check is taken to have looked at this many steps before it
_SHOWN_CHARACTERS = 80


def behind(flow: ValueFlow, holding: Holding) -> Iterator[Holding]:
    """Yield the holdings at which a value, or one that it was computed from, was altered or first
    appeared with no source."""
    waiting, seen = [holding.origin], set[Holding]()
    while waiting and len(seen) < _MAX_HOLDERS:
        if (current := waiting.pop()) not in seen and current.how == "unsourced":
            seen.add(current)
            derivation = flow.explain(current)
            if derivation.how == "computed":
                waiting += [source.origin for source in derivation.sources]
            elif current.node.is_step and (
                derivation.how == "altered" or flow.may_be_invented(current)
            ):
                yield current


def of_harm(cone: Cone, harm: Harm) -> Iterator[Suspect]:
    """Yield the steps that altered or invented a value which a call failed on, or which a check or
    a review objected to."""
    if timed_out(harm.step):
        return
    flow, step, witness = cone.flow, harm.step, harm.review or harm.step
    held = [*flow.said(step), *(flow.said(harm.review) if harm.review else ())]
    if harm.is_finding:  # it may name what it looked at only in its result, or not at all
        held += [
            holding for holding in flow.held[step.place] if not holding.is_said and holding.source
        ]
        held += [
            holding
            for work in islice(work_before(cone, step), _STEPS_CHECKED)
            for holding in flow.said(work)
        ]
    words = complaint(witness)
    keys = {key for spelt in spellings.find(words) for key in spelt.keys}
    labels = f" {' '.join(words_of(words))} "
    named = {holding for holding in held if holding.value.key in keys or _is_named(holding, labels)}
    for used in sorted(held, key=lambda holding: holding not in named)[:MAX_VALUES]:
        # Following a value back means searching for calculations, so it must be able to matter.
        if not (flow.near_misses or (harm.cause != "tool" and _could_do_harm(harm, used))):
            continue
        for origin in behind(flow, used):
            # A check's own limits and counts have no source, and are not what it found wrong.
            if origin.node is witness and (harm.is_finding or harm.review):
                continue
            is_altered = flow.explain(origin).how == "altered"
            # A tool that seems to have broken may still have choked on a value that it names.
            if harm.cause == "tool" and not (is_altered and used.value.key in keys):
                continue
            if is_altered or _is_invented(harm, origin, used, used in named):
                suspect = value_hint(
                    flow, origin, "bad argument" if is_altered else "invented argument"
                )
                if not (is_altered or used in named or harm.cause or _shows_all(origin.node)):
                    suspect = replace(suspect, features=("invented argument, minor",))
                is_relayed = origin.node.event.agent != step.event.agent
                marks = {"named in the error": used in named, "relayed": is_relayed}
                yield replace(
                    suspect,
                    reason=suspect.reason + _consequence(harm, origin, used, used in named),
                    evidence=(*suspect.evidence, witness.index),
                    quotes=(*suspect.quotes, used.quote),
                    features=suspect.features + tuple(name for name in marks if marks[name]),
                    seen=step.place,
                )


def of_relayed_input(cone: Cone, harm: Harm) -> Iterator[Suspect]:
    """The step of another agent that gave a refused call an argument with no source. Even a small
    figure may be why it was refused, so the call is not surely the fault."""
    call, flow = harm.step, cone.flow
    if harm.kind != "error" or harm.cause == "tool" or call.event.type != "tool":
        return
    for used in flow.said(call)[:MAX_VALUES]:
        origin = used.origin
        is_said = origin.node.is_step and origin.node.event.type not in CALLS
        is_relayed = is_said and origin.node.event.agent != call.event.agent
        is_new = is_relayed and used.value.stands_alone and flow.may_be_invented(origin)
        if is_new and used.value.kind != "phrase" and flow.explain(origin).how == "unsourced":
            suspect = value_hint(flow, origin, "input")
            reason = suspect.reason + _consequence(harm, origin, used, is_named=False)
            yield replace(
                suspect, reason=reason, quotes=(origin.quote, used.quote), seen=call.place
            )
            return


def as_given(cone: Cone, harm: Harm) -> Suspect | None:
    """A place to read, if a call found nothing under ids that are all just as the run was given
    them. A customer's mistyped order number is then as likely as any agent's mistake."""
    call = harm.step
    if harm.kind != "error" or call.event.type not in CALLS or not found_nothing(call):
        return None
    arguments = cone.flow.said(call)[:MAX_VALUES]
    keys = [used for used in arguments if used.value.stands_alone and needs_source(used)]
    words = complaint(call)
    keys = [used for used in keys if used.value.written in words] or keys
    if not keys or not all(used.origin.how == "given" and used.origin.is_data for used in keys):
        return None
    reason = f"{phrase(call)} found nothing for {short(keys[0])}, which is as the run was given it."
    suspect = hint(call, "not found", reason, keys[0].origin.node.index)
    return replace(suspect, quotes=(keys[0].origin.quote, *opening(call)), seen=call.place)


def _could_do_harm(harm: Harm, used: Holding) -> bool:
    """Whether a value could have caused the harm. One within code or prose seldom counts, since
    such figures are many and an error repeats them by chance."""
    is_call = harm.step.event.type in CALLS
    return used.value.stands_alone or ((harm.is_finding or not is_call) and needs_source(used))


def _is_invented(harm: Harm, origin: Holding, used: Holding, is_named: bool) -> bool:
    """Whether a value with no source is likely to be what did the harm."""
    step, first = harm.step, origin.node
    is_call = step.event.type in CALLS
    if not _could_do_harm(harm, used) or origin.value.is_in_code or origin.value.is_proposed:
        return False
    if first.event.type in CALLS:  # the program supplied it, or an earlier call accepted it
        return first is step and is_named
    return is_named or ((is_call or harm.is_finding) and needs_source(origin))


def _shows_all(step: Node) -> bool:
    """Whether the record shows all that a step had. Only a prompt or a transcript does; other steps
    may have had values from their program."""
    return "role" in step.data or (step.event.type == "model" and "input" in step.data)


def _is_named(holding: Holding, words: str) -> bool:
    """Whether an error's `words` include a value's argument name, or else the two words that stand
    before the value."""
    value = holding.value
    label = words_of(value.text.label) if value.stands_alone and len(value.text.path) > 1 else []
    before = words_of(value.text.text[: value.spelt.start][-40:])
    label = label or [word for word in before if word not in ("is", "of")][-2:]
    return bool(label) and f" {' '.join(label)} " in words


def needs_source(holding: Holding) -> bool:
    """Whether a value ought to have a source. Ids and sums of money ought to, while settings,
    counts, free text and random keys are an agent's to choose."""
    value = holding.value
    if value.kind == "number":
        return "$" in value.context or (value.digits > 2 and not value.is_year)
    return value.kind not in ("time", "phrase") and not _RANDOM.fullmatch(value.key)


def _consequence(harm: Harm, origin: Holding, used: Holding, is_named: bool) -> str:
    """The sentences of a reason that say how a bad value led to the harm."""
    if origin.node is harm.step and not harm.review:
        return ""
    derived = "" if used.origin is origin else f" That went into {short(used)}."
    verb = "objected" if harm.review or harm.is_finding else "failed"
    what = f"{verb}, and named it" if is_named else f"was given it, and {verb}"
    return f"{derived} {phrase(harm.review or harm.step, origin.node)} {what}."


def short(holding: Holding) -> str:
    return shorten(holding.value.written, _SHOWN_CHARACTERS)


def value_hint(flow: ValueFlow, origin: Holding, signal: str) -> Suspect:
    """A hint for the step at which a value was altered, or first appeared with no source."""
    step, derivation = origin.node, flow.explain(origin)
    if derivation.how != "altered":
        reason = (
            f"{phrase(step)} passed on {short(origin)}, for which nothing before it is a source."
        )
        return replace(hint(step, signal, reason), quotes=(origin.quote,), detail=short(origin))
    [right] = derivation.sources
    slip = f"read {short(right)}, passed on {short(origin)}"
    suspect = hint(step, signal, f"{phrase(step)} {slip} ({derivation.note}).", right.node.index)
    return replace(suspect, quotes=(right.quote, origin.quote), detail=slip)
