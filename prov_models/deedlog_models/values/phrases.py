"""Values that are made of words: quoted passages, names, street addresses and codes of letters.

No pattern tells where one ends in a source. So they are first collected from what agents wrote, and
then looked for everywhere.
"""

import re
from collections import defaultdict
from collections.abc import Iterator

from deedlog_models.values.spellings import SpeltValue

_NAME = r"[A-Z][a-z]{1,30}"
_WAYS = "St|Street|Ave|Avenue|Rd|Road|Lane|Drive|Blvd"
_PHRASE = re.compile(
    r"(?<![\w=:(\[{,])[\"“„«](?P<quoted>\w[^\"“”«»\n]{10,400})[\"”“»](?![:\w])"
    rf"|\b(?P<street>\d{{1,5}}(?: {_NAME}){{1,3}} (?:{_WAYS}))\b"
    rf"|(?<![.!?] )(?<!^)(?<![*#] )(?<!\*)\b(?P<name>{_NAME}(?: {_NAME}){{1,4}})\b(?![*:])",
    re.MULTILINE,
)
_CODE = re.compile(r"[A-Z]{3,12}")
_WORD = re.compile(r"[^\W_]+")
_LENGTHS = 8  # of the phrases that begin with one word; more are not looked for


class Phrases:
    def __init__(self) -> None:
        self._known: set[str] = set()
        self._lengths: dict[str, set[int]] = defaultdict(set)

    def collect(self, text: str) -> None:
        if _CODE.fullmatch(text):
            self.add(text)
        for match in _PHRASE.finditer(text):
            if not match["quoted"] or match["quoted"].count(" ") > 1:
                self.add(match[match.lastgroup or 0])

    def add(self, phrase: str) -> None:
        words = _WORD.findall(phrase.casefold())
        if words and len(self._lengths[words[0]]) < _LENGTHS:
            self._lengths[words[0]].add(len(words))
            self._known.add(_key(words))

    def find(self, text: str) -> Iterator[SpeltValue]:
        if self._lengths.keys().isdisjoint(_WORD.findall(text.casefold())):
            return
        matches = list(_WORD.finditer(text))
        words = [each[0].casefold() for each in matches]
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
    """Its words in lower case, each between spaces."""
    return " ".join(["", *_WORD.findall(text.casefold()), ""])


def key_of(phrase: str) -> str:
    return _key(_WORD.findall(phrase.casefold()))


def _key(words: list[str]) -> str:
    return f'"{" ".join(words)}'
