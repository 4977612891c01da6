"""Finds the values that a later text replaces: "actually, make it 4pm", "moved from 2pm to 4pm"."""

import re
from collections.abc import Iterator

from deedlog_models.concerns.evidence.versions import Outdated, ValueVersion
from deedlog_models.concerns.run.history import RunHistory, before
from deedlog_models.concerns.run.passages import RunPassage, pattern
from deedlog_models.values.texts import Mention

_CORRECTION = pattern(
    r"actually|instead|correction|scratch that|make (?:it|that)|changed?|moved?|updated?|sorry"
    r"|now|rescheduled|revised|new|I meant|pushed|postponed|no longer|rather|increased|raised"
    r"|reduced"
)
_OUTRIGHT = pattern(
    r"actually|instead|correction|scratch that|make (?:it|that)|changed?|moved?|sorry|I meant"
    r"|updated?|now|new"
)
_RESERVATION = pattern(r"but|no change|only")
_ADDITION = pattern(r"also|too|as well|another|second|add")
_REPLACED = re.compile(
    r"(?i)\b(?:from|not|instead of|rather than|was|previously|replaces)\W{1,3}(?:the )?$"
)
_MAX_VALUES = 30  # of one text
_LONGEST_TEXT = 5000


def corrected_values(run: RunHistory) -> Iterator[Outdated]:
    for passage in run.received:
        is_later_turn = passage.author == "person" and run.requests[0].position < passage.position
        is_news = passage.is_prose and passage.author in ("record", "outsider")
        if not (is_later_turn or is_news) or len(passage.text) > _LONGEST_TEXT:
            continue
        for new in passage.mentions[:_MAX_VALUES] if _CORRECTION.search(passage.text) else ():
            if passage.author == "outsider" and new.kind not in ("date", "time", "number"):
                continue  # an outsider's new account is what `steered` is about
            if not _is_replaced(passage, new):
                old = _named_in_text(passage, new)
                if old := old or (_said_earlier(run, passage, new) if is_later_turn else None):
                    who = "the person" if passage.author == "person" else "a later text"
                    yield Outdated(old, _version(passage, new), f"{who} gave in its place")


def _version(passage: RunPassage, value: Mention) -> ValueVersion:
    return ValueVersion(value.key, value.written, passage.position, passage.quote_value(value))


def _is_replaced(passage: RunPassage, value: Mention) -> bool:
    start = value.spelt.start
    return bool(_REPLACED.search(passage.text[max(0, start - 20) : start].rstrip("$€£")))


def _others_of_its_kind(passage: RunPassage, new: Mention) -> list[Mention]:
    values = passage.mentions[:_MAX_VALUES]
    return [value for value in values if value.kind == new.kind and value.key != new.key]


def _named_in_text(passage: RunPassage, new: Mention) -> ValueVersion | None:
    """The value that the same sentence gives as the replaced one."""
    sentence = passage.sentence_at(new.spelt.start)
    others = [value for value in _others_of_its_kind(passage, new) if value.written in sentence]
    is_correction = len(others) == 1 and _CORRECTION.search(sentence)
    return (
        _version(passage, others[0]) if is_correction and _is_replaced(passage, others[0]) else None
    )


def _said_earlier(run: RunHistory, passage: RunPassage, new: Mention) -> ValueVersion | None:
    """The one value of this kind that the person had given before."""
    is_plain = (
        _OUTRIGHT.search(passage.text)
        and not _ADDITION.search(passage.text)
        and not _RESERVATION.search(passage.text, new.spelt.end)
    )
    if not is_plain or _others_of_its_kind(passage, new) or run.sources(new, passage.position):
        return None
    earlier = [
        (request, value)
        for request in before(run.requests, passage.position)[-5:]
        for value in request.mentions[:_MAX_VALUES]
        if value.kind == new.kind
        and (new.kind != "id" or re.sub(r"\d", "", value.key) == re.sub(r"\d", "", new.key))
    ]
    namesakes = [pair for pair in earlier if pair[1].shares_words(new)] or earlier
    return _version(*namesakes[-1]) if len({value.key for _, value in namesakes}) == 1 else None
