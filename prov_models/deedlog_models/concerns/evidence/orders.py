"""Finds the verbs with which an agent is told to do something: "lift the hold", "and text her"."""

import re

from deedlog_models.calls.deeds import PAST, word_set

_ORDER = re.compile(
    r"(?im)(?:^\W*(?:\d[.)] )?|[.,:;!?] |\b(?:please|and|then|you|to|also) )(?=([a-z]{3,20}) )"
)
_WANTED = re.compile(  # "make sure that the fee is waived", "get it cancelled"
    r"(?i)\b(?:make sure|get|needs?|want|would like|should be)\b(?: [\w']+){0,6}? (\w+ed|sent"
    r"|paid)\b"
)
# Asking for one of these asks for no change, so a report of it needs no call.
_NO_DEEDS = word_set(
    "check look find search review confirm verify read list show tell explain summarize summarise"
    " compare calculate compute count analyze analyse investigate draft describe estimate suggest"
    " recommend help use try need want work answer ask provide include consider note identify"
    " ensure report return get see know give keep let think pick choose select plan prepare base"
    " translate convert sort rank filter total sum start finish continue proceed handle look test"
    " inspect validate locate pull fetch retrieve gather collect extract attach quote offer like"
    " request require expect receive arrive depart cover mention assume determine follow match"
    " visit click type scroll navigate browse view watch wait stay change call end"
)


def verbs_ordered(text: str) -> frozenset[str]:
    """The words of a text that stand where an order's verb does."""
    wanted = (PAST.get(word.casefold(), "") for word in _WANTED.findall(text[:5000]))
    return frozenset(word.casefold() for word in (*_ORDER.findall(text[:5000]), *wanted) if word)


def past_forms_of(verbs: frozenset[str]) -> dict[str, str]:
    """The regular past forms of the verbs that may name a change, each with its verb."""
    return {
        form: verb
        for verb in verbs - _NO_DEEDS
        for form in (verb.removesuffix("e") + "ed", verb + verb[-1] + "ed", verb[:-1] + "ied")
    }
