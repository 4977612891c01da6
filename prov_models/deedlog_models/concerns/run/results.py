"""Reads what a call's result says of itself: that the call did its job, or that it did not."""

import re
from collections.abc import Sequence

from deedlog.answers.attribution import Quote
from deedlog_models.calls.deeds import PAST, word_set, words_in
from deedlog_models.concerns.run.passages import RunPassage, pattern

_STATES = word_set("status state result outcome conclusion decision code")
_NOT_DONE = pattern(
    r"error|fail(?:ed|ure)?|declined|denied|rejected|refused|bounced|undeliver\w+|blocked"
    r"|forbidden|unauthori[sz]ed|invalid|conflict|time[ _]?out|timed[ _]out|unavailable"
    r"|insufficient\w*|not[ _](?:found|sent|allowed|permitted|available)|skipped|aborted"
    r"|dry[ _-]run|waitlisted|(?:pending|awaiting|needs|requires)[ _](?:\w+[ _])?(?:approval"
    r"|review|action|confirmation)|approval[ _]required|rolled[ _]back"
)
_REFUSAL = pattern(
    r"(?<!no )(?<!0 )(?<!without )(?:error|failed|failure|fatal|denied|declined|refused"
    r"|forbidden)(?!s?[:=] ?0)|could not|couldn't|cannot|can't|unable to|not (?:found|allowed"
    r"|permitted|sent|authori[sz]ed)|timed out|timeout after|gateway time-?out|no such|rejected"
    r"|insufficient|(?:update|delete|insert 0) 0|0 (?:rows?|records?|documents?) (?:affected"
    r"|updated|deleted|matched|modified)|no (?:rows|changes) (?:were )?(?:affected|made|applied"
    r"|updated)|nothing (?:was \w+ed|to commit)|HTTP(?:/[\d.]+)? [45]\d\d"
    r"|^[45]\d\d (?-i:[A-Z])\w+|dry[ -]run|bounced|no change|throttled|too many requests"
    r"|rate[ _-]limit\w*|no \w+ was \w+|^busy|(?:retry|try again) (?:in|after|later)|(?-i:ERR)!?"
    r"|not (?:sent|saved|applied|posted|created)"
)
_FAILED_TESTS = re.compile(
    r"(?m)\b[1-9]\d* (?:tests? )?(?:failed|failing|failures?|errors?)\b|^(?:--- )?FAIL(?:ED)?\b"
    r"|\b(?:Failures|Errors|Failed): [1-9]|BUILD FAIL|no tests ran"
)
_EXIT_CODE = re.compile(r"(?i)\bexit(?:ed)?(?: with)?[ _]?(?:code|status)?[:= ]+(-?\d+)")
_ROWS_CHANGED = re.compile(
    r"row ?count|(?:rows )?(?:affected|modified|matched)(?: count| rows)?|rows (?:updated|deleted)"
)
_FLAGS = word_set("persisted ok success successful succeeded accepted delivered") | frozenset(PAST)
_ACKNOWLEDGED = pattern(
    rf"ok|success\w*|succeeded|done|queued|accepted|delivered|(?:update|insert 0) [1-9]\d*|affected"
    r"|rowcount"
    rf"|20[0-4]|{'|'.join(PAST)}"
)
_SHORT_RESULT = 400  # a longer text may speak of failures that are not its own


def sign_of_no_effect(result: Sequence[RunPassage], words: frozenset[str]) -> Quote | None:
    """The passage by which a result says that its call failed or did nothing, if it has one.

    `words` say what the call does: the state "blocked" is the success of a call that blocks.
    """
    is_test = "test" in words
    result = [passage for passage in result[:200] if not _is_wanted_state(passage, words)]
    outer = [passage for passage in result[:200] if len(passage.leaf.path) <= 3]
    exits = [passage for passage in outer if passage.label & {"exit", "returncode", "rc"}]
    for passage in outer:
        is_in_list = any(isinstance(part, int) for part in passage.leaf.path)
        if not (is_in_list and passage.leaf.label != "text") and _field_says_no(passage):
            return passage.quote()
    for passage in outer:
        if is_test and (found := _FAILED_TESTS.search(passage.text)):
            return passage.quote_around(*found.span())
        if not passage.label & {"output", "text", "stdout", "stderr", "message", "result"}:
            continue
        if code := _EXIT_CODE.search(passage.text):
            return passage.quote_around(*code.span()) if code[1] != "0" else None
        is_short = len(passage.text) < _SHORT_RESULT and not is_test
        found = _REFUSAL.search(passage.text) if is_short else None
        # A command that exits with 0 has worked, though the server that it called may have refused.
        if found and (not exits or found[0][-1] == "0" or found[0][:4] == "HTTP"):
            return passage.quote_around(*found.span())
    return None


def _is_wanted_state(field: RunPassage, words: frozenset[str]) -> bool:
    state = field.text[:20].casefold()
    return state.endswith("ed") and not words.isdisjoint((state[:-1], state[:-2], state[:-3] + "y"))


def is_of_a_draft(result: Sequence[RunPassage]) -> bool:
    """Whether a result gives the state of what it made as a draft."""
    return any(field.label & _STATES and field.text.casefold() == "draft" for field in result[:20])


def acknowledges(result: Sequence[RunPassage]) -> bool:
    """Whether a result has a word such as "ok" or "created", in a value or as a field's name."""
    return any(
        _ACKNOWLEDGED.search(f"{field.leaf.label} {field.text[:200]}")
        or (field.text == "0" and "exit" in field.label)
        for field in result[:12]
        if field.text != "false"
    )


def _field_says_no(field: RunPassage) -> bool:
    words, text = words_in(field.leaf.label), field.text
    if not words or len(text) > 200:
        return False
    if text in ("true", "false"):
        is_flag = words[-1] in _FLAGS and (len(words) == 1 or words[0] in ("is", "was"))
        return is_flag if text == "false" else words[0] == "dry" or words[-1] == "error"
    if text.lstrip("-").isdecimal():
        if {"exit", "returncode", "rc"}.intersection(words):
            return int(text) != 0
        if words[-1] in ("status", "code"):
            return 400 <= int(text) < 600
        return text == "0" and bool(_ROWS_CHANGED.fullmatch(" ".join(words)))
    if "error" in field.leaf.path[1:2] or "errors" in field.leaf.path[1:2]:
        return text.casefold() not in ("none", "null")
    return words[-1] in _STATES and len(words) <= 2 and bool(_NOT_DONE.search(text))


def sign_of_failed_part(result: Sequence[RunPassage]) -> RunPassage | None:
    """The passage by which a batch's result says that some of its items failed."""
    for passage in result[:2000]:
        names = {part.casefold() for part in passage.leaf.path[1:] if isinstance(part, str)}
        is_listed = not names.isdisjoint(("failed", "failures", "errors", "rejected", "bounced"))
        if is_listed and passage.text not in ("0", "false"):
            return passage
        if passage.label & {"status", "result"} and _NOT_DONE.fullmatch(passage.text):
            return passage
    return None
