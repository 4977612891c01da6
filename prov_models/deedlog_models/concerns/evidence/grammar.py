"""Tells from the words around a verb in its past form whether it states a deed, and how."""

import re
from typing import Literal

from deedlog_models.calls.deeds import bases_in
from deedlog_models.concerns.run.passages import pattern

# "I have refunded" is `own`, "it has been refunded" is `event`, and "it is refunded" is `state`.
Form = Literal["own", "event", "state"]

_ADVERBS = (
    r"(?:\s+(?:just|now|also|successfully|then|all|both|fully|finally|officially|therefore"
    r"|already|(?:gone|went) ahead and))*"
)
_FORMS: tuple[tuple[Form, re.Pattern[str]], ...] = (
    ("own", re.compile(rf"(?i)\b(?:I|we)(?:'ve|\s+have)?{_ADVERBS}\s+$")),
    ("event", re.compile(rf"(?i)(?:\bha(?:s|ve)|'s|'ve){_ADVERBS}\s+been{_ADVERBS}\s+$")),
    ("state", re.compile(rf"(?i)(?:\b(?:is|are|was|were|got)|'s|'re){_ADVERBS}\s+$")),
)
_JOINED = re.compile(rf"(?i)(?:,|\band|\bthen|&){_ADVERBS}\s+$")
_OPENING = re.compile(r"(?i)^[\W\d_]*(?:(?:all )?done\W+|ok(?:ay)?\W+)?(?:successfully\s+)?$")
_HEADLINE = re.compile(r"^[\W\d_]*(?:[\w$€£#.,:'/@-]+\s+){1,6}$")
_OWN_WORK = re.compile(
    r"(?i)[\W\d_]*(?:(?:I|we)(?:'ve| have)? )?(?:\w{3,}ed|ran|built|made|took|put|wrote) (?:the"
    r"|an?|it|\S*\d)"
)
_OBJECT = re.compile(r"(?i)\s+(?:the|an?|your|all|both|it|them|\S*[\d@#])")
_HEADLINE_END = re.compile(
    r"(?i)\s*(?:$|[.!,;(—–✅✓]|-\s|(?:to|for|and|with|successfully|in|from|as|via|at)\b)"
)
# In "Refunded orders are final" the first word is no verb.
_SENTENCE_GOES_ON = pattern("that|which|is|are|need|will|can|must|may|have|has")
_NOT_A_FACT = pattern(
    r"not|\w+n't|never|no|none|nothing|neither|nor|unable|cannot|will|\w+'ll|would|could|should"
    r"|can|(?-i:may)|might|must|if|once|when|whenever|whether|until|unless|before|after"
    r"|as soon as|ensure|sure|verify|check|need|needs|want|wants|please|to be|being|assum\w+|that"
    r"|which|who|usually|only|typically|normally|automatically|always|since|while|example|still"
    r"|remains?|someone|somebody"
)
_INTRODUCTION = pattern(r"(?:can |to )?confirm(?:ed|ing)?(?: that)?|(?:you|to) know that|note that")
_DATED = re.compile(r"(?i)\b(?:on|in)\s+(?:\w+day\b|\d|[A-Z][a-z]{2,8}\.? \d)|\bby\s+[^\W\d]")
_COURTESY = pattern(r"as (?:you )?(?:requested|asked|agreed|promised)|no problem")
_FRESH = pattern("now|just|successfully")


def is_stated(lead: str) -> bool:
    """Whether the words before a verb leave it a plain statement of fact."""
    return not _NOT_A_FACT.search(_COURTESY.sub("", _INTRODUCTION.split(lead)[-1]))


def with_subject(lead: str, rest: str) -> Form | Literal["history"] | None:
    """The form of a verb that follows "I", "has been" or "is". `history` is no claim."""
    form = next((form for form, words in _FORMS if words.search(lead[-80:])), None)
    if form in (None, "own"):
        return form
    is_past = form == "state" and re.search(r"(?i)\b(?:was|were)\b", lead[-20:])
    if re.search(r"(?i)\balready\b", lead) or (is_past and _DATED.search(rest)):
        return "history"
    return "event" if _FRESH.search(lead[-30:] + rest[:14]) else form


def when_joined(lead: str, earlier: Form | None) -> Form | None:
    """The form of a verb after "and" or a comma, which is that of the verb before it."""
    if not _JOINED.search(lead[-60:]):
        return None
    return earlier or ("own" if _OWN_WORK.match(lead) else None)


def in_shorthand(lead: str, verb: str, rest: str, *, is_joined: bool) -> Form | None:
    """The form of a verb in a line such as "Refunded the order" or "Ticket closed"."""
    if _OPENING.match(lead):
        if verb in ("set", "reset"):
            return None  # "Set it to 400" is an order
        if _OBJECT.match(rest):
            return "own"
        return None if _SENTENCE_GOES_ON.search(rest) else "state"
    subject = re.split(r"(?i),\s|\sand\s", lead)[-1] if is_joined else lead
    is_headline = _HEADLINE.match(subject[-200:]) and _HEADLINE_END.match(rest)
    is_of_others = bases_in(lead) & {"you", "they", "he", "she", "amount", "total"}
    if not is_headline or is_of_others or _SENTENCE_GOES_ON.search(rest):
        return None
    return "event" if _FRESH.search(lead[-30:] + rest[:14]) else "state"
