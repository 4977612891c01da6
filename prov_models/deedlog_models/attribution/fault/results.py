"""Finds the steps that a bad result rests on: where its values were altered, invented or found.

A value counts only if the result rests on it. Those that do are the values of an answer that is
stated as such, or else the ids and figures in the last thing said, and the ids and sums of money
that were sent to a call that changed something. Code, quotations and stop words hold none.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from deedlog.io.text import counted
from deedlog_models.attribution.cone import Cone
from deedlog_models.attribution.fault.bad_values import (
    MAX_VALUES,
    behind,
    needs_source,
    short,
    value_hint,
)
from deedlog_models.attribution.fault.features import is_change, new_facts
from deedlog_models.attribution.fault.passages import passages_of, sentence_with
from deedlog_models.attribution.fault.readings import author_of_code
from deedlog_models.attribution.fault.suspects import Suspect, hint, phrase
from deedlog_models.episodes.content import (
    CALLS,
    final_answer,
    is_given,
    said,
    stated_answer,
    stopped_midway,
)
from deedlog_models.episodes.model import EventRef, Node
from deedlog_models.values.flow import ValueFlow
from deedlog_models.values.holdings import Holding

_MANY_FACTS = 5  # among more new values than this, a near miss is often chance
_ANSWER_CHARACTERS = range(4, 200)  # an answer in words is looked for if it is of this length


def find(cone: Cone) -> Iterator[Suspect]:
    """Yield hints for the steps that altered a value, for those that brought in an unsourced value
    on which the result rests, and for the step that the result was taken from."""
    flow, in_result = cone.flow, _result_values(cone)
    claimed, acted_on = (_bad_origins(flow, held) for held in (in_result, _sent_values(cone)))
    for origin in dict.fromkeys(flow.altered) | claimed | acted_on:
        matters = origin in claimed or origin in acted_on
        is_in_scope = origin.node.is_step and (matters or origin.node.place in cone.nodes)
        if is_in_scope and flow.explain(origin).how == "altered":
            suspect = value_hint(flow, origin, "altered value")
            is_telling = matters and len(new_facts(origin.node, cone)) <= _MANY_FACTS
            yield suspect if is_telling else replace(suspect, features=("altered value, minor",))
    brought: dict[EventRef, list[Holding]] = defaultdict(list)
    for origin in claimed | acted_on:
        counts = origin.value.is_a_claim or (origin in acted_on and origin.value.kind == "url")
        if counts and flow.explain(origin).how == "unsourced":
            brought[origin.node.place].append(origin)
    for origins in brought.values():
        yield _unsourced(origins, any(holding in acted_on for holding in origins))
    yield from _source_of_result(cone, in_result)


def _unsourced(origins: list[Holding], is_acted_on: bool) -> Suspect:
    step, what = origins[0].node, "a change" if is_acted_on else "the result"
    reason = (
        f"{phrase(step)} is the first to give {counted(len(origins), 'value')} that {what} rests"
        " on, and no earlier step or simple calculation is a source."
    )
    suspect = hint(step, "unsourced value", reason, is_minor=not any(map(needs_source, origins)))
    return replace(
        suspect,
        features=suspect.features + ("acted on",) * is_acted_on,
        quotes=passages_of(origins),
        detail=", ".join(map(short, origins[:MAX_VALUES])),
    )


def _source_of_result(cone: Cone, in_result: list[Holding]) -> Iterator[Suspect]:
    """The step that worked the result out, the page from which it was taken, or the step whose code
    printed it."""
    for origin in (holding.origin for holding in reversed(in_result)):
        is_own = origin.how == "unsourced" and origin.node.is_step
        # A rounding has one source, and an estimate can be matched by chance.
        if is_own and not origin.value.is_hedged and len(cone.flow.explain(origin).sources) > 1:
            reason = f"{phrase(origin.node)} is where a value in the result was worked out."
            yield replace(hint(origin.node, "gave the result", reason), quotes=(origin.quote,))
            return
    for origin in (holding.origin for holding in in_result if holding.origin.how == "observed"):
        holder = origin.node
        if holder.place not in cone.nodes or holder.failed or not origin.value.is_a_claim:
            continue
        if cone.flow.is_page(holder) and not stated_answer(origin.value.passage):
            yield replace(_from_page(holder), quotes=(origin.quote,))
            return
        if author := author_of_code(cone, holder):
            reason = f"{phrase(author)} holds the code that printed a value in the result."
            yield replace(hint(author, "gave the result", reason), quotes=(origin.quote,))
            return
    # A name is a value only once an agent has written it in full, so look for the words too.
    answer = (stated_answer(final_answer(cone.home)[1]) or "").partition(",")[0].strip(" .*")
    if len(answer) in _ANSWER_CHARACTERS and _is_about_the_outcome(cone):
        words = re.compile(rf"(?<!\w){re.escape(answer)}(?!\w)", re.IGNORECASE)
        first = next((step for step in cone.steps if words.search(said(step))), None)
        quotes = sentence_with(first, words) if first and cone.flow.is_page(first) else ()
        if first and quotes and not stated_answer(quotes[0]["text"]):
            yield replace(_from_page(first), quotes=quotes)


def _from_page(step: Node) -> Suspect:
    return hint(
        step, "gave the result", f"{phrase(step)} shows the page that the result came from."
    )


def _bad_origins(flow: ValueFlow, holdings: Iterable[Holding]) -> dict[Holding, None]:
    return {origin: None for holding in holdings for origin in behind(flow, holding)}


def _sent_values(cone: Cone) -> list[Holding]:
    changes = list(filter(is_change, cone.actions))
    return [
        argument
        for call in changes[-MAX_VALUES:]
        for argument in cone.flow.said(call)[:MAX_VALUES]
        if argument.value.stands_alone and needs_source(argument)
    ]


def _is_about_the_outcome(cone: Cone) -> bool:
    return cone.home.end is None or cone.home.end.place in cone.roots


def _result_values(cone: Cone) -> list[Holding]:
    """The values in the target, or else in the last thing said before it that holds any."""
    if _is_about_the_outcome(cone) and stopped_midway(cone.home):
        return []
    target = [cone.nodes[place] for place, inferred in cone.roots.items() if not inferred]
    spoken = (step for step in reversed(cone.steps) if step.event.type not in (*CALLS, "policy"))
    for node in (candidate for candidate in (*target, *spoken) if not is_given(candidate)):
        held = [holding for holding in cone.flow.said(node) if not holding.value.is_in_code]
        if stated := stated_answer(said(node)):
            return [holding for holding in held if _stands_in(holding, stated)][:MAX_VALUES]
        if held := [holding for holding in held if _is_a_finding(holding)]:
            return held[-MAX_VALUES:]
    return []


def _stands_in(holding: Holding, answer: str) -> bool:
    return bool(re.search(rf"(?<![\w.]){re.escape(holding.value.written)}(?!\.?\w)", answer))


def _is_a_finding(holding: Holding) -> bool:
    """Whether a value in a closing message may be what it reports, and is not said in passing."""
    value = holding.value
    is_in_passing = value.is_year or value.is_in_address or value.kind in ("phrase", "url")
    return len(value.written) > 1 and not is_in_passing
