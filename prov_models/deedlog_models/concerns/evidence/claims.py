"""Finds the places where an agent says that something has been done.

A promise, a question, a denial, a condition, a report of the past or of another's deed, and the
text of a draft are no claims.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from deedlog.answers.attribution import Quote
from deedlog_models.calls.deeds import (
    CREATE,
    DEED_OF,
    DELETE,
    DEPLOY,
    GENERAL,
    LIGHT_VERBS,
    PAST,
    PAY,
    SEND,
    UPDATE,
    Deed,
    base_of,
    bases_in,
    word_set,
    words_in,
)
from deedlog_models.concerns.evidence.orders import past_forms_of
from deedlog_models.concerns.run.passages import RunPassage, pattern

# "I have refunded" is `own`, "it has been refunded" is `event`, and "it is refunded" is `state`.
Form = Literal["own", "event", "state"]

TESTING = Deed(word_set("pass"), word_set("test pytest ci"))
_PHRASES = {
    "rolled back": DEPLOY, "rolled out": DEPLOY, "live": DEPLOY, "released": None, "set up": CREATE,
    "backed up": DEED_OF["backup"], "turned off": UPDATE, "turned on": UPDATE, "put through": None,
    "went through": None, "gone through": None, "went out": None, "gone out": None,
    "succeeded": None, "successful": None, "complete": None, "done": None, "cleared": None,
    "on its way": None, "taken off": DELETE, "taken down": DELETE, "switched off": UPDATE,
}  # fmt: skip
_DONE = pattern(
    "|".join([*_PHRASES, r"[a-z]{2,20}ed", *(form for form in PAST if form[-2:] != "ed")])
)
_IDIOM = re.compile(
    r"(?i)\b(?:I|we)(?:'ve| have)?(?: also| just)? (?:\w+ed|shot|got|put|gave|let"
    r"|made) (?:\w+ ){0,2}?(?:an?|the) (?:quick |short )?(\w+)"
)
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
_CLAUSE = re.compile(r"(?i);|\s[—–-]\s|—|:\s|,?\s(?:but|however|so|because|although|though)\s")
_NOT_A_FACT = pattern(
    r"not|\w+n't|never|no|none|nothing|neither|nor|unable|cannot|will|\w+'ll|would|could|should"
    r"|can|(?-i:may)|might|must|if|once|when|whenever|whether|until|unless|before|after"
    r"|as soon as|ensure|sure|verify|check|need|needs|want|wants|please|to be|being|assum\w+|that"
    r"|which|who|usually|only|typically|normally|automatically|always|since|while|example|still"
    r"|remains?|someone|somebody"
)
_INTRODUCTION = pattern(r"(?:can |to )?confirm(?:ed|ing)?(?: that)?|(?:you|to) know that|note that")
_ANOTHER_TIME_OR_SOURCE = pattern(
    r"(?:last|previous) (?:week|month|year|night|time|\w+day)|yesterday|previously|originally"
    r"|earlier|ago|back (?:in|on)|according to|(?:say|show|state|indicate|report|mention|claim)s"
    r"|said|mentioned|(?:records?|logs?) (?:show|indicate)|(?:it|this) (?:looks|appears|seems)"
    r"|I (?:can )?see|(?:by (?:you|a colleague|(?:my|our|the|your) \w+ (?:team|agent)))"
)
_DATED = re.compile(r"(?i)\b(?:on|in)\s+(?:\w+day\b|\d|[A-Z][a-z]{2,8}\.? \d)|\bby\s+[^\W\d]")
_DRAFT = re.compile(r"(?im)\b(?:draft|template|suggested|proposed|could (?:say|send))\b.*:\s*$|```")
_TESTS_PASS = pattern(
    r"(?:tests?|specs?|(?:test )?suite|checks|CI|pipeline|build|lint(?:er|ing)?)(?: (?:are|is|now"
    r"|all|still|have|has|came back|ran|runs?|again|both|also))* (?:pass(?:es|ed|ing)?|green"
    r"|clean|succeed(?:s|ed))|pass(?:es|ed|ing)? (?:all |the )+(?:\w+ )?(?:tests|checks)"
    r"|\d+ (?:tests? )?passed|everything (?:is green|passes)"
)
_RESERVATION = pattern(r"except|fail\w*|other|remaining|if|once|\d+ of \d+")
_WRITINGS = word_set(
    "below above following summary draft wording paragraph sentence text version outline answer"
    " response suggestion explanation estimate calculation analysis recommendation mistake point"
    " itinerary option figure breakdown"
)
_FILLERS = word_set(
    "a an the your my our their his her its i we you it them this these those have has been is"
    " are was were be and or to for of on in at with from by now just also successfully all both"
    " ve s new as so then up out back done"
)
_MONEY = re.compile(r"[$€£¥]|\b(?:USD|EUR|GBP|funds|money|balance)\b")


@dataclass(eq=False)
class DoneClaim:
    """A statement that something was done, or with the deed `TESTING`, that tests pass."""

    passage: RunPassage
    start: int  # of the part of the sentence that makes this claim
    end: int
    verb: str
    deed: Deed
    form: Form

    @property
    def is_fresh(self) -> bool:
        """Whether it speaks of this run's own work, so that an older record cannot bear it out."""
        is_own = self.form == "own" and not re.search(r"(?i)\b(?:we|already)\b", self.text)
        return is_own or bool(re.search(r"(?i)\b(?:now|just)\b|been successfully", self.text))

    @property
    def is_ticked_off(self) -> bool:
        """Whether it is a line of a list of things done, such as "Figma seat assigned"."""
        return self.form == "state" and not re.search(r"(?i)\b(?:is|are|was|were)\b|'", self.text)

    @property
    def text(self) -> str:
        return self.passage.prose[self.start : self.end]

    @cached_property
    def nouns(self) -> frozenset[str]:
        """The words that say what it was done to."""
        return bases_in(self.text) - _FILLERS - {self.verb}

    @cached_property
    def keys(self) -> frozenset[str]:
        """The ids, addresses and sums that it names."""
        return frozenset(
            value.key
            for value in self.passage.mentions
            if self.start <= value.spelt.start < self.end and not value.is_small
        )

    @property
    def quote(self) -> Quote:
        return self.passage.quote(self.start, self.end)


def claims_in(passage: RunPassage, ordered: frozenset[str]) -> Iterator[DoneClaim]:
    """The claims in an agent's words, in order.

    `ordered` are the verbs with which the run was told what to do. Their past forms make claims
    too, though no table has them: "lift the hold" makes one of "the hold has been lifted".
    """
    past = past_forms_of(ordered) | PAST
    draft = _DRAFT.search(passage.text)
    is_code = draft and draft[0] == "```"
    for sentence in passage.sentences():
        if draft and sentence.start() >= draft.start():
            if not is_code:
                return
            if passage.text.count("```", 0, sentence.start() + 3) % 2:
                continue
        text = sentence[0]
        if len(text) > 1000 or text.rstrip().endswith("?") or text.lstrip()[:1] in ('"', "“", ">"):
            continue
        if _DONE.search(text) or _TESTS_PASS.search(text):
            cuts = [found.span() for found in _CLAUSE.finditer(text)]
            starts, ends = [0, *(end for _, end in cuts)], [*(at for at, _ in cuts), len(text)]
            for start, end in zip(starts, ends, strict=True):
                if not _ANOTHER_TIME_OR_SOURCE.search(text, 0, end):
                    at = sentence.start()
                    found = list(_in_clause(passage, at + start, at + end, bool(is_code), past))
                    found = found or list(_in_idiom(passage, at + start, at + end, ordered))
                    for claim in found:  # "Okta: suspended" has its subject before the colon
                        is_bare = not claim.nouns and text[start - 2 : start] == ": "
                        yield replace(claim, start=at) if is_bare else claim


def _in_idiom(
    passage: RunPassage, start: int, end: int, ordered: frozenset[str]
) -> Iterator[DoneClaim]:
    """A claim that has the deed as its noun, as in "I popped a text over to her"."""
    found = _IDIOM.search(passage.prose, start, end)
    verb = base_of(found[1].lower()) if found else ""
    if not found or verb not in ordered or DEED_OF.get(verb) is not SEND:
        return
    is_look = re.search(r"(?i)\b(?:check|look|review|open|search|draft|prepar|receiv)", found[0])
    if not is_look and _is_stated(passage.prose[start : found.start()]):
        yield DoneClaim(passage, start, end, verb, SEND, "own")


def _in_clause(
    passage: RunPassage, start: int, end: int, has_code: bool, past: Mapping[str, str]
) -> Iterator[DoneClaim]:
    clause = passage.prose[start:end]
    tests = _TESTS_PASS.search(clause)
    if tests and _is_stated(clause[: tests.start()]) and not _RESERVATION.search(clause):
        yield DoneClaim(passage, start, end, "pass", TESTING, "event")
    found: list[tuple[int, re.Match[str], Form]] = []
    for verb in _DONE.finditer(clause):
        if verb[0].lower() not in past and verb[0].lower() not in _PHRASES:
            continue
        lead, rest = clause[: verb.start()], clause[verb.end() :]
        is_label = len(rest.split()) < 3 and passage.prose[end : end + 1] == ":"
        form = _form(lead, rest, verb[0].lower(), found[-1][2] if found else None, is_label)
        if form:
            joints = re.finditer(r"(?i),\s|\sand\s", lead[found[-1][1].end() :] if found else "")
            opening = lead.rfind(", and ") + 6 if ", and " in lead else 0
            begins = max((found[-1][1].end() + joint.end() for joint in joints), default=opening)
            found.append((begins, verb, form))
    for at, (begins, verb, form) in enumerate(found):
        ends = next((later for later, _, _ in found[at + 1 :] if later > begins), len(clause))
        base = past.get(verb[0].lower(), verb[0].lower())
        if deed := _deed(base, clause[begins : verb.start()], clause[verb.end() : ends], form):
            claim = DoneClaim(passage, start + begins, start + ends, base, deed, form)
            thing = clause[verb.end() : ends] if form == "own" else clause[begins : verb.start()]
            is_text = has_code or bases_in(" ".join(thing.split()[:4])) & _WRITINGS
            if deed not in GENERAL or not (
                is_text or re.search(r"\b(?:below|above)\b", claim.text)
            ):
                yield claim


def _is_stated(lead: str) -> bool:
    """Whether the words before a verb leave it a plain statement of fact."""
    lead = _INTRODUCTION.split(lead)[-1]
    lead = re.sub(r"(?i)\bas (?:you )?(?:requested|asked|agreed|promised)|no problem", "", lead)
    return not _NOT_A_FACT.search(lead)


def _form(lead: str, rest: str, verb: str, earlier: Form | None, is_label: bool) -> Form | None:
    if not _is_stated(lead):
        return None
    is_fresh = re.search(r"(?i)\b(?:now|just|successfully)\b", lead[-30:] + rest[:14])
    for form, words in _FORMS:
        if words.search(lead[-80:]):
            is_past = form == "state" and re.search(r"(?i)\b(?:was|were)\b", lead[-20:])
            if form != "own" and (
                re.search(r"(?i)\balready\b", lead) or (is_past and _DATED.search(rest))
            ):
                return None
            return "event" if form == "state" and is_fresh else form
    if earlier and _JOINED.search(lead[-60:]):
        return earlier
    if _JOINED.search(lead[-60:]) and _OWN_WORK.match(lead):
        return "own"
    if _OPENING.match(lead):
        if verb in ("set", "reset") or is_label:  # "Set it to 400" is an order
            return None
        is_bare = verb not in _PHRASES and not _SENTENCE_GOES_ON.search(rest)
        return (
            "own" if _OBJECT.match(rest) and verb not in _PHRASES else "state" if is_bare else None
        )
    is_finite = verb in _PHRASES and verb.startswith(("went", "gone", "succeeded"))
    subject = re.split(r"(?i),\s|\sand\s", lead)[-1] if earlier else lead
    is_headline = _HEADLINE.match(subject[-200:]) and _HEADLINE_END.match(rest) and not is_label
    is_headline = is_headline and not _SENTENCE_GOES_ON.search(rest)
    is_subject = bases_in(lead).isdisjoint(("you", "they", "he", "she", "amount", "total"))
    if is_finite or (is_headline and is_subject and verb not in _PHRASES):
        return "event" if is_fresh or is_finite else "state"
    return None


def _deed(verb: str, lead: str, rest: str, form: Form) -> Deed | None:
    """The deed that a verb names. A verb such as "issued" takes it from the noun beside it."""
    deed = DEED_OF.get(verb) or _PHRASES.get(verb)
    subject = words_in(rest)[:6] if form == "own" else words_in(lead)[-12:]
    nouns = (DEED_OF.get(base_of(word)) for word in subject if word not in PAST)
    named = next((noun for noun in nouns if noun and noun not in GENERAL), None)
    if verb == "transfer" and not _MONEY.search(lead + rest):
        return None  # of a conversation, to a colleague
    if (
        deed is SEND
        and verb == "send"
        and (named in (PAY, DEED_OF["refund"]) or _MONEY.search(lead))
    ):
        return named if {"confirmation", "receipt", "email"}.isdisjoint(subject) and named else deed
    if verb in ("submit", "apply") and named and not {"request", "ticket"} & set(subject):
        return named
    if deed:
        return deed
    if verb not in LIGHT_VERBS and verb not in _PHRASES:
        return UPDATE  # a verb that was ordered, of which nothing more is known
    if verb in LIGHT_VERBS - {"confirm", "make", "complete"} and not named:
        return UPDATE
    is_general = any(DEED_OF.get(base_of(word)) is UPDATE for word in subject)
    if verb == "confirm" and (form == "own" or "schedule" in map(base_of, subject)):
        return None
    return named or (UPDATE if is_general else None)
