"""Follows a wrong value back from where it did harm to the step that altered or invented it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

from deedlog.io.text import counted
from deedlog_models.attribution.cone import Cone
from deedlog_models.attribution.fault.causes import timed_out
from deedlog_models.attribution.fault.harms import Harm
from deedlog_models.attribution.fault.readings import work_before
from deedlog_models.attribution.fault.suspects import Suspect, hint, phrase, shorten
from deedlog_models.episodes.content import CALLS, complaint, is_given, only_looks
from deedlog_models.episodes.model import EventRef, Node
from deedlog_models.values import spellings
from deedlog_models.values.flow import ValueFlow
from deedlog_models.values.holdings import Holding
from deedlog_models.values.texts import words_of

_MAX_VALUES = 40  # the most values of one step that are followed back
_MAX_HOLDERS = 200  # the most holdings that are visited on the way back from one value
_ANSWER = re.compile(r"final answer\W{0,6}\w.*", re.IGNORECASE)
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
            elif flow.is_baseless(current) and current.node.is_step:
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
    for used in sorted(held, key=lambda holding: holding not in named)[:_MAX_VALUES]:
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
                suspect = _value_hint(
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


def _could_do_harm(harm: Harm, used: Holding) -> bool:
    """Whether a value could have caused the harm. One within code or prose seldom counts, since
    such figures are many and an error repeats them by chance."""
    is_call = harm.step.event.type in CALLS
    return used.value.stands_alone or ((harm.is_finding or not is_call) and _needs_source(used))


def _is_invented(harm: Harm, origin: Holding, used: Holding, is_named: bool) -> bool:
    """Whether a value with no source is likely to be what did the harm."""
    step, first = harm.step, origin.node
    is_call = step.event.type in CALLS
    if not _could_do_harm(harm, used):
        return False
    if first.event.type in CALLS:  # the program supplied it, or an earlier call accepted it
        return first is step and is_named
    return is_named or ((is_call or harm.is_finding) and _needs_source(origin))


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


def _needs_source(holding: Holding) -> bool:
    """Whether a value ought to have a source. Ids and sums of money ought to, while settings,
    counts, free text and random keys are an agent's to choose."""
    value = holding.value
    if value.kind == "number":
        return "$" in value.context or value.digits > 2
    return value.kind not in ("time", "phrase") and not _RANDOM.fullmatch(value.key)


def _consequence(harm: Harm, origin: Holding, used: Holding, is_named: bool) -> str:
    """The sentences of a reason that say how a bad value led to the harm."""
    if origin.node is harm.step and not harm.review:
        return ""
    derived = "" if used.origin is origin else f" That went into {_short(used)}."
    verb = "objected" if harm.review or harm.is_finding else "failed"
    what = f"{verb}, and named it" if is_named else f"was given it, and {verb}"
    return f"{derived} {phrase(harm.review or harm.step, origin.node)} {what}."


def _short(holding: Holding) -> str:
    return shorten(holding.value.written, _SHOWN_CHARACTERS)


def _value_hint(flow: ValueFlow, origin: Holding, signal: str) -> Suspect:
    """A hint for the step at which a value was altered, or first appeared with no source."""
    step, derivation = origin.node, flow.explain(origin)
    if derivation.how != "altered":
        reason = (
            f"{phrase(step)} passed on {_short(origin)}, for which nothing before it is a source."
        )
        return replace(hint(step, signal, reason), quotes=(origin.quote,), detail=_short(origin))
    [right] = derivation.sources
    slip = f"read {_short(right)}, passed on {_short(origin)}"
    suspect = hint(step, signal, f"{phrase(step)} {slip} ({derivation.note}).", right.node.index)
    return replace(suspect, quotes=(right.quote, origin.quote), detail=slip)


def in_result(cone: Cone) -> Iterator[Suspect]:
    """Yield hints for the steps that altered a value, and for those that brought in an unsourced
    value on which the result, or a call that changed something, rests."""
    flow = cone.flow
    calls = [
        action for action in cone.actions if not (action.failed or only_looks(action.event.name))
    ]
    arguments = [
        argument for call in calls[-_MAX_VALUES:] for argument in flow.said(call)[:_MAX_VALUES]
    ]
    sent = [
        argument
        for argument in arguments
        if argument.value.stands_alone and _needs_source(argument)
    ]
    claimed, acted_on = (
        _bad_origins(flow, holdings) for holdings in (_result_values(flow, cone), sent)
    )
    for origin in dict.fromkeys(flow.altered) | claimed | acted_on:
        matters = origin in claimed or origin in acted_on
        is_in_scope = origin.node.is_step and (matters or origin.node.place in cone.nodes)
        if is_in_scope and flow.explain(origin).how == "altered":
            suspect = _value_hint(flow, origin, "altered value")
            yield suspect if matters else replace(suspect, features=("altered value, minor",))
    brought: dict[EventRef, list[Holding]] = defaultdict(list)
    for origin in claimed | acted_on:
        if flow.explain(origin).how == "unsourced":
            brought[origin.node.place].append(origin)
    for origins in brought.values():
        step, is_claimed = origins[0].node, any(holding in claimed for holding in origins)
        reason = (
            f"{phrase(step)} is where {counted(len(origins), 'value')} in"
            f" {'the result' if is_claimed else 'a call'} first appeared, with no recorded source."
        )
        is_minor = not any(map(_needs_source, origins))
        suspect = hint(step, "unsourced value", reason, is_minor=is_minor)
        quotes = tuple(holding.quote for holding in origins[:3])
        yield replace(suspect, quotes=quotes, detail=", ".join(map(_short, origins[:_MAX_VALUES])))


def _bad_origins(flow: ValueFlow, holdings: Iterable[Holding]) -> dict[Holding, None]:
    return {origin: None for holding in holdings for origin in behind(flow, holding)}


def _result_values(flow: ValueFlow, cone: Cone) -> list[Holding]:
    """The values in the target, or else in the last thing said before it that holds any."""
    target = [cone.nodes[place] for place, inferred in cone.roots.items() if not inferred]
    spoken = (step for step in reversed(cone.steps) if step.event.type not in (*CALLS, "policy"))
    for node in (candidate for candidate in (*target, *spoken) if not is_given(candidate)):
        held = [holding for holding in flow.said(node) if len(holding.value.written) > 1]
        if stated := _ANSWER.findall(held[-1].value.text.text) if held else ():
            return [holding for holding in held if holding.value.written in stated[-1]][
                :_MAX_VALUES
            ]
        if held:
            return held[-_MAX_VALUES:]
    return []
