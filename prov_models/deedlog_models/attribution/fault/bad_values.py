"""Follows a wrong value back from where it did harm to the step that altered or invented it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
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

_VALUES = 40  # of one step, that are followed back
_HOLDERS = 200  # that are visited on the way back from one value
_ANSWER = re.compile(r"final answer\W{0,6}\w.*", re.IGNORECASE)
_RANDOM = re.compile("(?=.*[a-f])[0-9a-f]{12,}")
_CHECKED = 2  # steps before a check, whose values it is taken to have looked at
_SHOWN = 80


def behind(flow: ValueFlow, holding: Holding) -> Iterator[Holding]:
    """Where it, or what it was worked out from, was altered or first appeared with no source."""
    waiting, seen = [holding.origin], set[Holding]()
    while waiting and len(seen) < _HOLDERS:
        if (each := waiting.pop()) not in seen and each.how == "unsourced":
            seen.add(each)
            account = flow.explain(each)
            if account.how == "computed":
                waiting += [it.origin for it in account.sources]
            elif flow.is_baseless(each) and each.node.is_step:
                yield each


def of_harm(cone: Cone, harm: Harm) -> Iterator[Suspect]:
    """Whoever spoilt a value that a call failed on, or that a check objected to."""
    if timed_out(harm.step):
        return
    flow, step, witness = cone.flow, harm.step, harm.review or harm.step
    held = [*flow.said(step), *(flow.said(harm.review) if harm.review else ())]
    if harm.is_finding:  # it may name what it looked at only in its result, or not at all
        held += [it for it in flow.held[step.place] if not it.is_said and it.source]
        held += [it for each in islice(work_before(cone, step), _CHECKED) for it in flow.said(each)]
    words = complaint(witness)
    keys = {key for each in spellings.find(words) for key in each.keys}
    labels = f" {' '.join(words_of(words))} "
    named = {it for it in held if it.value.key in keys or _is_named(it, labels)}
    for each in sorted(held, key=lambda it: it not in named)[:_VALUES]:
        # Following a value back means searching for calculations, so it must be able to matter.
        if not (flow.near_misses or (harm.cause != "tool" and _could_do_harm(harm, each))):
            continue
        for origin in behind(flow, each):
            # A check's own limits and counts have no source, and are not what it found wrong.
            if origin.node is witness and (harm.is_finding or harm.review):
                continue
            is_altered = flow.explain(origin).how == "altered"
            # A tool that seems to have broken may still have choked on a value that it names.
            if harm.cause == "tool" and not (is_altered and each.value.key in keys):
                continue
            if is_altered or _is_invented(harm, origin, each, each in named):
                found = _told(flow, origin, "bad argument" if is_altered else "invented argument")
                if not (is_altered or each in named or harm.cause or _shows_all(origin.node)):
                    found = replace(found, features=("invented argument, minor",))
                is_relayed = origin.node.event.agent != step.event.agent
                marks = {"named in the error": each in named, "relayed": is_relayed}
                yield replace(
                    found,
                    reason=found.reason + _consequence(harm, origin, each, each in named),
                    evidence=(*found.evidence, witness.index),
                    quotes=(*found.quotes, each.quote),
                    features=found.features + tuple(name for name in marks if marks[name]),
                    seen=step.place,
                )


def _could_do_harm(harm: Harm, used: Holding) -> bool:
    """The figures in code and in prose are many, and an error repeats them by chance."""
    is_call = harm.step.event.type in CALLS
    return used.value.stands_alone or ((harm.is_finding or not is_call) and _is_telling(used))


def _is_invented(harm: Harm, origin: Holding, used: Holding, is_named: bool) -> bool:
    """Whether a value with no source is likely to be what did the harm."""
    step, first = harm.step, origin.node
    is_call = step.event.type in CALLS
    if not _could_do_harm(harm, used):
        return False
    if first.event.type in CALLS:  # its program gave it that, or else it took it and succeeded
        return first is step and is_named
    return is_named or ((is_call or harm.is_finding) and _is_telling(origin))


def _shows_all(step: Node) -> bool:
    """Only a prompt or a transcript shows all that a step had, and not what its program gave it."""
    return "role" in step.data or (step.event.type == "model" and "input" in step.data)


def not_mended(cone: Cone, harms: Mapping[EventRef, Harm]) -> dict[EventRef, Harm]:
    """Going on to other work does not mend a call that failed on a spoilt value."""
    passed = [it for it in harms.values() if it.recovery and it.recovery.how == "moved on"]
    mended = {(it.event.agent, it.event.name): it.index for it in cone.actions if not it.failed}
    return {
        harm.step.place: replace(harm, recovery=None, went_on=False)
        for harm in passed[-_VALUES:]
        if mended.get((harm.step.event.agent, harm.step.event.name), 0) < harm.step.index
        and any(each.kind == "altered" for each in of_harm(cone, harm))
    }


def _is_named(holding: Holding, words: str) -> bool:
    """Whether an error has the name of its argument, or else the two words that stand before it."""
    value = holding.value
    label = words_of(value.text.label) if value.stands_alone and len(value.text.path) > 1 else []
    before = words_of(value.text.text[: value.spelt.start][-40:])
    label = label or [each for each in before if each not in ("is", "of")][-2:]
    return bool(label) and f" {' '.join(label)} " in words


def _is_telling(holding: Holding) -> bool:
    """Settings, counts, free text and random keys are an agent's to choose.
    Other ids and sums of money are not."""
    value = holding.value
    if value.kind == "number":
        return "$" in value.context or value.digits > 2
    return value.kind not in ("time", "phrase") and not _RANDOM.fullmatch(value.key)


def _consequence(harm: Harm, origin: Holding, used: Holding, is_named: bool) -> str:
    if origin.node is harm.step and not harm.review:
        return ""
    derived = "" if used.origin is origin else f" That went into {_short(used)}."
    verb = "objected" if harm.review or harm.is_finding else "failed"
    what = f"{verb}, and named it" if is_named else f"was given it, and {verb}"
    return f"{derived} {phrase(harm.review or harm.step, origin.node)} {what}."


def _short(holding: Holding) -> str:
    return shorten(holding.value.written, _SHOWN)


def _told(flow: ValueFlow, origin: Holding, signal: str) -> Suspect:
    step, account = origin.node, flow.explain(origin)
    if account.how != "altered":
        reason = (
            f"{phrase(step)} passed on {_short(origin)}, for which nothing before it is a source."
        )
        return replace(hint(step, signal, reason), quotes=(origin.quote,), detail=_short(origin))
    [right] = account.sources
    slip = f"read {_short(right)}, passed on {_short(origin)}"
    found = hint(step, signal, f"{phrase(step)} {slip} ({account.note}).", right.node.index)
    return replace(found, quotes=(right.quote, origin.quote), detail=slip)


def in_result(cone: Cone) -> Iterator[Suspect]:
    """Altered values, and those with no source that the result or a change rests on."""
    flow = cone.flow
    calls = [it for it in cone.actions if not (it.failed or only_looks(it.event.name))]
    arguments = [it for call in calls[-_VALUES:] for it in flow.said(call)[:_VALUES]]
    sent = [each for each in arguments if each.value.stands_alone and _is_telling(each)]
    claimed, acted_on = (_sources(flow, each) for each in (_result(flow, cone), sent))
    for origin in dict.fromkeys(flow.altered) | claimed | acted_on:
        matters = origin in claimed or origin in acted_on
        is_in_scope = origin.node.is_step and (matters or origin.node.place in cone.nodes)
        if is_in_scope and flow.explain(origin).how == "altered":
            found = _told(flow, origin, "altered value")
            yield found if matters else replace(found, features=("altered value, minor",))
    brought: dict[EventRef, list[Holding]] = defaultdict(list)
    for origin in claimed | acted_on:
        if flow.explain(origin).how == "unsourced":
            brought[origin.node.place].append(origin)
    for origins in brought.values():
        step, is_claimed = origins[0].node, any(each in claimed for each in origins)
        reason = (
            f"{phrase(step)} is where {counted(len(origins), 'value')} in"
            f" {'the result' if is_claimed else 'a call'} first appeared, with no recorded source."
        )
        is_minor = not any(map(_is_telling, origins))
        found = hint(step, "unsourced value", reason, is_minor=is_minor)
        quotes = tuple(each.quote for each in origins[:3])
        yield replace(found, quotes=quotes, detail=", ".join(map(_short, origins[:_VALUES])))


def _sources(flow: ValueFlow, holdings: Iterable[Holding]) -> dict[Holding, None]:
    return {origin: None for each in holdings for origin in behind(flow, each)}


def _result(flow: ValueFlow, cone: Cone) -> list[Holding]:
    """The values in the target, or else in the last thing said before it that holds any."""
    target = [cone.nodes[place] for place, inferred in cone.roots.items() if not inferred]
    spoken = (step for step in reversed(cone.steps) if step.event.type not in (*CALLS, "policy"))
    for node in (each for each in (*target, *spoken) if not is_given(each)):
        held = [it for it in flow.said(node) if len(it.value.written) > 1]
        if stated := _ANSWER.findall(held[-1].value.text.text) if held else ():
            return [each for each in held if each.value.written in stated[-1]][:_VALUES]
        if held:
            return held[-_VALUES:]
    return []
