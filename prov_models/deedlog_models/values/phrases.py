"""Finds values made of words: quoted passages, names, street addresses and codes of letters.

No pattern can tell where such a value ends in a source. So phrases are first collected from what
agents wrote, and then looked for everywhere.
"""

import re
from collections import defaultdict
from collections.abc import Iterator

from deedlog_models.values.spellings import SpeltValue

_NAME = r"[A-Z][a-z]{1,30}"
_STREET_WORDS = "St|Street|Ave|Avenue|Rd|Road|Lane|Drive|Blvd"
_PHRASE = re.compile(
    r"(?<![\w=:(\[{,])[\"“„«](?P<quoted>\w[^\"“”«»\n]{10,400})[\"”“»](?![:\w])"
    rf"|\b(?P<street>\d{{1,5}}(?: {_NAME}){{1,3}} (?:{_STREET_WORDS}))\b"
    rf"|(?<![.!?] )(?<!^)(?<![*#] )(?<!\*)\b(?P<name>{_NAME}(?: {_NAME}){{1,4}})\b(?![*:])",
    re.MULTILINE,
)
_CODE = re.compile(r"[A-Z]{3,12}")
_WORD = re.compile(r"[^\W_]+")
_MAX_LENGTHS = 8  # once phrases with one first word have this many lengths, no more are added


class Phrases:
    """A set of phrases to look for, whatever their case and punctuation."""

    def __init__(self) -> None:
        self._known: set[str] = set()
        self._lengths: dict[str, set[int]] = defaultdict(set)

    def collect(self, text: str) -> None:
        """Add the quoted passages, names and addresses in a text, or the text if it is a code."""
        if _CODE.fullmatch(text):
            self.add(text)
        for match in _PHRASE.finditer(text):
            if not match["quoted"] or match["quoted"].count(" ") > 1:
                self.add(match[match.lastgroup or 0])

    def add(self, phrase: str) -> None:
        words = _WORD.findall(phrase.casefold())
        if words and len(self._lengths[words[0]]) < _MAX_LENGTHS:
            self._lengths[words[0]].add(len(words))
            self._known.add(_key(words))

    def find(self, text: str) -> Iterator[SpeltValue]:
        """Yield each occurrence of a known phrase in a text."""
        if self._lengths.keys().isdisjoint(_WORD.findall(text.casefold())):
            return
        matches = list(_WORD.finditer(text))
        words = [match[0].casefold() for match in matches]
        for at, word in enumerate(words):
            for length in sorted(self._lengths.get(word, ())):
                if (
                    at + length <= len(words)
                    and (key := _key(words[at : at + length])) in self._known
                ):
                    yield SpeltValue(
                        "phrase", matches[at].start(), matches[at + length - 1].end(), (key,)
                    )


def spaced(text: str) -> str:
    """The words of a text in lower case, each between spaces, for matching whole words."""
    return " ".join(["", *_WORD.findall(text.casefold()), ""])


def key_of(phrase: str) -> str:
    """The key under which a phrase is followed as a value."""
    return _key(_WORD.findall(phrase.casefold()))


def _key(words: list[str]) -> str:
    return f'"{" ".join(words)}'
