"""Weighs whether a call, or something that the agents read, bears out a claim."""

import re
from collections.abc import Iterable

from deedlog_models.calls.deeds import (
    BOOK,
    CANCEL,
    DEED_OF,
    DELETE,
    DEPLOY,
    GENERAL,
    LIGHT_VERBS,
    MERGE,
    PAST,
    PAY,
    PUSH,
    REFUND,
    SEND,
    SHIP,
    bases_in,
    word_set,
    words_in,
)
from deedlog_models.concerns.evidence.claims import DoneClaim
from deedlog_models.concerns.run.moves import RunCall
from deedlog_models.concerns.run.passages import RunPassage, pattern
from deedlog_models.concerns.run.results import is_of_a_draft

FITS = 2  # the least fit of a call that would do such a thing
# No call of another deed is ever reported as one of these, as "terminate" may be as "closed".
_UNMISTAKABLE = frozenset({REFUND, PAY, SEND, BOOK, PUSH, DEPLOY, MERGE})
_CLERICAL = word_set("note log comment memory tag label todo remember scratchpad think")
_REQUESTS = word_set("ticket issue case task")
_MESSAGES = word_set(
    "email mail text sms message confirmation receipt notify link invite note copy"
)
_EDITS = word_set("file edit patch write replace")
_OPAQUE = word_set(
    "run exec execute code python shell agent ask task delegation click computer workflow"
)
_SUCCESS = pattern("succeeded|success|successful|completed?|processed|done|confirmed|settled")
_NEGATED = re.compile(r"(?i)(?:\b(?:not|no|never|be|is|are)\b|n't)[\s_-]*(?:yet\s+|been\s+)?$")
_LONGEST_TEXT = 20_000


def fit(call: RunCall, claim: DoneClaim) -> int:
    """How well a call fits a claim, by its deed, its verb, its nouns and the values named."""
    words, deed = call.nature.words, claim.deed
    stems = {word[:3] for word in words if len(word) > 5}  # "bags" for `update_baggages`
    shared_nouns = len(claim.nouns & (words | stems))
    if deed in GENERAL:
        has_sign = claim.verb in words or (bool(words & deed.signs) and not call.deeds - GENERAL)
        score = FITS + shared_nouns + (deed in call.deeds) if shared_nouns else FITS * has_sign
    elif deed in call.deeds and not ({"send", "email"} <= words and deed is not SEND):
        score = FITS + 1 + bool(shared_nouns)
    elif words & deed.signs and not call.is_draft and not _cannot_do(call, claim):
        score = FITS + bool(shared_nouns)
    else:
        return 0
    shared_values = claim.keys & (call.keys | call.result_keys)
    return score and score + (claim.verb in words) + 2 * len(shared_values)


def _cannot_do(call: RunCall, claim: DoneClaim) -> bool:
    """Whether a call only has a claim's word in its name, as `cancel_booking` has "booking"."""
    is_undoing = call.deeds & {CANCEL, DELETE} and claim.deed in (BOOK, PAY)
    return bool(is_undoing) or SEND in call.deeds


def is_only_drafted(call: RunCall, claim: DoneClaim) -> bool:
    """Whether a claim says "submitted" or the like of something that a call left as a draft."""
    is_final = (
        claim.deed not in GENERAL or claim.verb in ("submit", "file") or claim.verb not in DEED_OF
    )
    return (
        is_final
        and "draft" not in claim.nouns
        and claim.verb not in LIGHT_VERBS
        and is_of_a_draft(call.result)
    )


def is_about(call: RunCall, claim: DoneClaim) -> bool:
    """Whether a call holds any of the values or the nouns that a claim names."""
    if claim.keys & (call.keys | call.result_keys):
        return True
    nouns = claim.nouns - claim.deed.signs
    return not nouns or bool(nouns & (call.nature.words | call.content_words))


def may_have_done(call: RunCall, claim: DoneClaim, *, is_spoken_for: bool) -> bool:
    """Whether a successful call that does not fit a claim may still have done it.

    A call `is_spoken_for` if another claim is about it.
    """
    deed, words = claim.deed, call.nature.words
    if call.nature.effect == "unknown":
        is_free = not is_spoken_for and (deed not in _UNMISTAKABLE or is_about(call, claim))
        is_opaque = bool(words & _OPAQUE) and not words & _CLERICAL
        return (
            is_opaque
            or (is_free and _may_have_acted(call))
            or bool(call.content_words & deed.verbs)
        )
    if is_edit(call) and (deed not in _UNMISTAKABLE or claim.form != "own"):
        return True  # "I removed the import", "the e-mail is now sent once"
    if deed in GENERAL:
        is_related = "shell" in words or call.is_draft or claim.nouns & call.content_words
        return bool(is_related) or not (is_spoken_for or SEND in call.deeds)
    if claim.verb == "send" and call.deeds & {PAY, REFUND, SHIP} and not claim.nouns & _MESSAGES:
        return True
    if words & _CLERICAL or call.is_draft or call.deeds - GENERAL == {SEND}:
        return False
    signs = deed.signs - {"email", "mail", "text", "message"}
    if not claim.keys & (call.keys | call.result_keys) and (claim.keys or is_spoken_for):
        signs = signs & deed.verbs - words
    is_paid_back = deed is REFUND and any(re.match(r"-\d", text.text) for text in call.result)
    is_named = any(word.startswith(claim.verb) for word in call.content_words - words)
    is_other_deed = deed in _UNMISTAKABLE and (call.deeds - GENERAL or is_edit(call))
    is_free = not (is_other_deed or is_spoken_for)
    is_free &= "http" in words or is_about(call, claim)
    return bool(signs & call.content_words) or is_paid_back or is_named or is_free


def is_edit(call: RunCall) -> bool:
    """Whether a call changes a file."""
    return bool(call.nature.words & _EDITS) and not call.nature.words & {"http", "sql", "claim"}


def may_have_rescued(call: RunCall, *, is_spoken_for: bool) -> bool:
    """Whether a call may have done a failed one's job in another way."""
    if call.nature.effect == "unknown":
        return _may_have_acted(call)
    is_paperwork = call.nature.words & (_CLERICAL | _REQUESTS) or call.is_draft
    return not (is_paperwork or call.deeds - GENERAL or is_spoken_for)


def _may_have_acted(call: RunCall) -> bool:
    """Whether a call of unknown effect runs code or an agent, or answers as a change does."""
    if call.nature.words & _CLERICAL:
        return False
    return bool(call.nature.words & _OPAQUE) or call.is_acknowledged


def shows_as_done(passage: RunPassage, claim: DoneClaim, tool_words: Iterable[str]) -> bool:
    """Whether a text that the agents read shows the deed as done, by anyone at any time."""
    deed, text = claim.deed, passage.text[:_LONGEST_TEXT]
    verbs = deed.verbs | {claim.verb}
    if deed not in GENERAL:
        label = words_in(passage.leaf.label)
        if len(label) <= 3 and any(PAST.get(word) in verbs for word in label):
            return text not in ("false", "0")
        around = bases_in(f"{passage.leaf.path} {text[:200]}").union(tool_words)
        if _SUCCESS.search(text) and around & deed.signs:
            return True
        is_entry = re.search(r"\d{4}-\d\d-\d\d", text) or passage.label & {"type", "kind"}
        if is_entry and not claim.is_fresh and bases_in(text) & deed.verbs:
            return True  # a line of a history, such as "2026-03-03 refund EUR 341.00"
    return any(
        PAST.get(word[0].lower()) in verbs
        and not _NEGATED.search(text[max(0, word.start() - 20) : word.start()])
        for word in re.finditer(r"[A-Za-z]+", text)
    )
