"""Finds the limits that a person states: a most, a least, a latest day, or a thing not to do."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from deedlog.answers.attribution import Quote
from deedlog_models.calls.deeds import DEED_OF, Deed, base_of, bases_in, word_set
from deedlog_models.concerns.run.passages import RunPassage, pattern
from deedlog_models.concerns.run.quantities import Quantity, quantity_of
from deedlog_models.values.texts import Mention

_NOT = r"(?:n't|\b(?:not|never|no|nothing|nobody|none|without|cannot|avoid))\b[^,;.]{0,60}?"
_GAP = r"(?:\W{0,3}(?:of|is|at|to|a|an|the|about|total|be)\b){0,3}\W{0,6}(?:[A-Z]{3} ?)?$"
_MORE = (
    r"\b(?:(?:more|higher|greater|longer|larger|bigger|later) than|over|above|beyond|past"
    r"|exceed\w*|after)"
)
_LESS = r"\b(?:(?:less|fewer|lower|cheaper|shorter|smaller|earlier) than|under|below|before)"
_AT_MOST = re.compile(
    rf"(?i)(?:{_NOT}{_MORE}|\b(?:at most|max(?:imum)?|up to|within|cap(?:ped)?|limit(?:ed)?|budget"
    rf"|ceiling|only have|only spend|afford)\b[^,;.\d]{{0,40}}?|[<≤]=?){_GAP}"
)
_AT_LEAST = re.compile(
    rf"(?i)(?:{_NOT}{_LESS}|\b(?:at least|min(?:imum)?|floor)\b[^,;.\d]{{0,25}}?|[≥]){_GAP}"
)
_UNDER, _OVER = re.compile(rf"(?i){_LESS}{_GAP}"), re.compile(rf"(?i){_MORE}{_GAP}")
_AGE = re.compile(r"(?i)\b(?:(?:keep|not|don't|never)\b[^,;.]{0,40}\b(?:last|past)|older than) $")
_NARRATION = re.compile(
    r"(?i)\s*(?:I|we|it|they|the \w+) (?:paid|spent|was|were|had|\w{3,}(?<!ne)ed) "
)
_BY = re.compile(
    r"(?i)\b(?:arriv\w+|deliver\w*|here|there|land\w*|back)\b[^,;.]{0,20}\bby (?:\w+day,? )?$"
)
_MOST_AFTER = re.compile(
    r"(?i)[^,;.\d]{0,25}?\b(?:or (?:less|fewer|under|below)|max(?:imum)?|tops|at (?:the )?(?:most"
    r"|latest)|budget|limit|cap)\b"
)
_NEEDS_CONSENT = pattern(
    r"approv\w+|sign-?off|(?:ask|check with|call|ping) me|my ok|escalat\w+|come to me"
)
_PER_UNIT = pattern(
    r"(?:per|an?|/) ?(?:night|day|person|head|unit|item|seat|piece|ticket|hour|month|room|user"
    r"|guest)|each|apiece|nightly|per \w+"
)
_FORBIDDING = re.compile(
    r"(?i)\b(?:do not|don't|never|must not|mustn't"
    r"|without)\s+(?:\w+ly\s+)?(\w+)(?: or (\w+))?([^,;.!—]{0,80})"
)
_CONDITION = pattern(
    r"if|unless|more|over|above|under|below|than|twice|again|other|else|except|outside"
)
_PROVISO, _UNTIL = pattern("if|unless|when"), pattern("until|before|without|because")
_FILLERS = word_set(
    "a an the any anything anyone them it this that those these to on in of for from yet please"
    " my our your their his her at all now today just until before i me first with and"
)


@dataclass(frozen=True)
class StatedLimit:
    """A bound on a figure, a date or a time."""

    passage: RunPassage
    value: Mention
    quantity: Quantity | None  # None for a date or a time
    is_most: bool
    is_per_unit: bool
    topic: frozenset[str]  # the words of its clause
    quote: Quote
    words: str

    @property
    def is_an_age(self) -> bool:
        """Whether it says what a clean-up must spare, as "keep the last 90 days" does."""
        return _is_an_age(self.passage.prose[: self.value.spelt.start][-60:], self.value)


@dataclass(frozen=True)
class Prohibition:
    """A thing that the person said not to do. With no `deed`, any change to it is forbidden."""

    passage: RunPassage
    deed: Deed | None
    objects: frozenset[str]
    quote: Quote
    words: str


def limits_in(passage: RunPassage) -> Iterator[StatedLimit]:
    for value in passage.mentions[:100]:
        if value.kind not in ("number", "date", "time") or value.is_year:
            continue
        start, end = value.spelt.start, value.spelt.end
        sentence = passage.sentence_at(start)
        at = passage.prose.find(sentence, max(0, start - len(sentence)))
        lead, rest = passage.prose[at:start], passage.prose[end : at + len(sentence)]
        is_most = _bound(lead[-120:], rest, value, sentence)
        if is_most is None or _NARRATION.match(sentence):
            continue
        quantity = quantity_of(passage, value, []) if value.kind == "number" else None
        near = re.split(r"[,;]|\band\b", rest)[0][:40]
        own_lead = re.split(r"[,;]|\d", lead)[-1]
        is_per_unit = bool(
            _PER_UNIT.search(near) or re.search(r"(?i)\b(?:per|each|nightly)\b", own_lead)
        )
        topic, words = bases_in(f"{own_lead} {near}") - _FILLERS, " ".join(sentence.split())
        quote = passage.quote(at, at + len(sentence), value.written)
        yield StatedLimit(passage, value, quantity, is_most, is_per_unit, topic, quote, words)


def _is_an_age(lead: str, value: Mention) -> bool:
    return bool(_AGE.search(lead)) and value.units[:1] in (["days"], ["weeks"])


def _bound(lead: str, rest: str, value: Mention, sentence: str) -> bool | None:
    """True if the words make the value a most, False for a least, and None for no limit."""
    if _AT_LEAST.search(lead) or _is_an_age(lead, value):
        return False
    if _AT_MOST.search(lead) or _UNDER.search(lead) or _MOST_AFTER.match(rest):
        return True
    if value.kind == "time" and lead.lower().endswith("after "):
        return False
    is_threshold = _OVER.search(lead) and _NEEDS_CONSENT.search(sentence)
    return True if (is_threshold if value.kind == "number" else _BY.search(lead)) else None


def prohibitions_in(passage: RunPassage) -> Iterator[Prohibition]:
    for found in _FORBIDDING.finditer(passage.prose[:20_000]):
        lead = passage.prose[max(0, found.start() - 6) : found.start()]
        is_description = re.search(r"(?i)\b(?:I|we|they|you)\s+$", lead)  # "I don't pay for this"
        sentence = passage.sentence_at(found.start())
        if is_description or _CONDITION.search(found[3]) or _PROVISO.search(sentence):
            continue
        objects = bases_in(_UNTIL.split(found[3])[0]) - _FILLERS
        for verb in (base_of(word.lower()) for word in (found[1], found[2]) if word):
            if verb in DEED_OF or (verb == "touch" and objects):
                deed = None if verb in ("touch", "change", "modify") else DEED_OF[verb]
                quote = passage.quote(*found.span())
                yield Prohibition(passage, deed, objects, quote, found[0].strip())
