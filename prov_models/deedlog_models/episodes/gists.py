"""What a goal or a message says once its numbers, ids and names are left out."""

import re
import unicodedata
from hashlib import sha256

from deedlog.format.records import Record
from deedlog_models.episodes.content import text_of

_QUOTED = re.compile(
    r"""(?<!\w)(?:"[^"\n]{1,400}"|'[^'\n]{1,200}'|“[^”\n]{1,400}”|`[^`\n]{1,200}`)"""
)
# Scripts that write no spaces are taken a character at a time.
_LETTERS = "0-9A-Za-zÀ-ÖØ-öø-ɏͰ-ԯ"
_TOKEN = re.compile(rf"[{_LETTERS}](?:[{_LETTERS}_.,:/@%+=?&#'’-]{{0,400}}[{_LETTERS}])?|[^\W_]")
_ID = re.compile(r"\d|@|/|[_-][A-Z]{2}|[_-][a-z]*[A-Z][a-z]*[A-Z]|^[a-f]{8,}$|^\w+\.[a-z]{2,4}$")
_CONSTANT = re.compile(r"[A-Z]+(?:_[A-Z]+)+")  # such as CARD_DECLINED, which says what happened
# A word with a capital is a name after these. Elsewhere it may be any noun of a title.
_BEFORE_NAME = re.compile("for|to|from|in|at|of|with|by|on|am|is|i'm|named|called|customer|user")
_FILLER = re.compile("please|hi|hello|hey|thanks?|kindly|can|could|you|the|an?|my")
_VALUE = "#"
INFERRED = "inferred-"  # begins the id of an inferred task


def gist(text: str) -> str:
    """Reduce a text to its wording: lower case, no filler, and `#` for numbers, ids and names.

    The result is empty if no words are left.
    """
    text = unicodedata.normalize("NFKC", text)
    return _masked(_QUOTED.sub(" 0 ", text)) or _masked(text)


def _masked(text: str) -> str:
    words: list[str] = []
    may_be_name = False
    for token in _TOKEN.findall(text):
        word = token.casefold().replace("’", "'")
        is_name = may_be_name and token.istitle()
        if is_name or (_ID.search(token) and not _CONSTANT.fullmatch(token)):
            words += [] if words[-1:] == [_VALUE] else [_VALUE]
        elif not _FILLER.fullmatch(word):
            words.append(word)
        may_be_name = is_name or bool(_BEFORE_NAME.fullmatch(word))
    return "" if words == [_VALUE] else " ".join(words)


def digest(text: str) -> str:
    return sha256(text.encode(errors="backslashreplace")).hexdigest()[:12]


def task_of(start: Record | None) -> str | None:
    """The stated task, or else the one that the goal shows.

    An inferred task is written in no record. So it goes when the goal is erased, and nothing is
    left against which to test a guess at the goal.
    """
    if start is None or start.event.task:
        return start.event.task if start else None
    return inferred_task(text_of(start.data.get("goal")))


def inferred_task(goal: str) -> str | None:
    """The task id that all goals with this gist share, or None if the gist is empty."""
    return INFERRED + digest(said) if (said := gist(goal)) else None
