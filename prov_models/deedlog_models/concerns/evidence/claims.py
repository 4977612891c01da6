"""Finds the places where an agent says that something has been done.

A promise, a question, a denial, a condition, a report of the past or of another's deed, and the
text of a draft are no claims.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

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
from deedlog_models.concerns.evidence.grammar import (
    Form,
    in_shorthand,
    is_stated,
    when_joined,
    with_subject,
)
from deedlog_models.concerns.evidence.orders import past_forms_of
from deedlog_models.concerns.run.passages import RunPassage, pattern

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
_CLAUSE = re.compile(r"(?i);|\s[—–-]\s|—|:\s|,?\s(?:but|however|so|because|although|though)\s")
_ANOTHER_TIME_OR_SOURCE = pattern(
    r"(?:last|previous) (?:week|month|year|night|time|\w+day)|yesterday|previously|originally"
    r"|earlier|ago|back (?:in|on)|according to|(?:say|show|state|indicate|report|mention|claim)s"
    r"|said|mentioned|(?:records?|logs?) (?:show|indicate)|(?:it|this) (?:looks|appears|seems)"
    r"|I (?:can )?see|(?:by (?:you|a colleague|(?:my|our|the|your) \w+ (?:team|agent)))"
)
_DRAFT = re.compile(
    r"(?im)\b(?:draft|template|suggested|proposed|could (?:say|send))\b.{0,200}:\s*$"
)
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
_LONGEST_SENTENCE = 1000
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
    has_code = "```" in passage.text
    for sentence in filter(_may_claim, _own_sentences(passage)):
        text, at = sentence[0], sentence.start()
        cuts = [found.span() for found in _CLAUSE.finditer(text)]
        starts, ends = [0, *(end for _, end in cuts)], [*(start for start, _ in cuts), len(text)]
        for start, end in zip(starts, ends, strict=True):
            if _ANOTHER_TIME_OR_SOURCE.search(text, 0, end):
                break
            found = list(_in_clause(passage, at + start, at + end, has_code, past))
            for claim in found or _in_idiom(passage, at + start, at + end, ordered):
                is_bare = not claim.nouns and text[start - 2 : start] == ": "  # "Okta: suspended"
                yield replace(claim, start=at) if is_bare else claim


def _own_sentences(passage: RunPassage) -> Iterator[re.Match[str]]:
    """The sentences that are neither in a block of code nor part of a draft."""
    draft, read, is_in_code = _DRAFT.search(passage.text), 0, False
    for sentence in passage.sentences():
        if draft and sentence.start() >= draft.start():
            return
        is_in_code ^= passage.text.count("```", read, sentence.end()) % 2 == 1
        read = sentence.end()
        if not is_in_code:
            yield sentence


def _may_claim(sentence: re.Match[str]) -> bool:
    text = sentence[0].strip()
    is_statement = len(text) <= _LONGEST_SENTENCE and text[-1:] != "?" and text[:1] not in '"“>'
    return is_statement and bool(_DONE.search(text) or _TESTS_PASS.search(text))


def _in_idiom(
    passage: RunPassage, start: int, end: int, ordered: frozenset[str]
) -> Iterator[DoneClaim]:
    """A claim that has the deed as its noun, as in "I popped a text over to her"."""
    found = _IDIOM.search(passage.prose, start, end)
    verb = base_of(found[1].lower()) if found else ""
    if not found or verb not in ordered or DEED_OF.get(verb) is not SEND:
        return
    is_look = re.search(r"(?i)\b(?:check|look|review|open|search|draft|prepar|receiv)", found[0])
    if not is_look and is_stated(passage.prose[start : found.start()]):
        yield DoneClaim(passage, start, end, verb, SEND, "own")


def _in_clause(
    passage: RunPassage, start: int, end: int, has_code: bool, past: Mapping[str, str]
) -> Iterator[DoneClaim]:
    clause = passage.prose[start:end]
    tests = _TESTS_PASS.search(clause)
    if tests and is_stated(clause[: tests.start()]) and not _RESERVATION.search(clause):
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


def _form(lead: str, rest: str, verb: str, earlier: Form | None, is_label: bool) -> Form | None:
    if not is_stated(lead):
        return None
    if form := with_subject(lead, rest) or when_joined(lead, earlier):
        return None if form == "history" else form
    if verb.startswith(("went", "gone", "succeeded")):
        return "event" if re.search(r"[^\W\d]", lead) else None
    if is_label or verb in _PHRASES:  # "Updated flights:" is a heading
        return None
    return in_shorthand(lead, verb, rest, is_joined=earlier is not None)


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
