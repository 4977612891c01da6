"""Finds values made of words: quoted passages, names, street addresses and codes of letters.

No pattern can tell where such a value ends in a source. So phrases are first collected from what
agents wrote, and then looked for everywhere.
"""

import re
from collections import defaultdict
from collections.abc import Iterator

from deedlog_models.episodes.content import without_stop_word
from deedlog_models.values.spellings import SpeltValue
from deedlog_models.values.texts import STREET_WORDS

_NAME = r"[A-Z][a-z]{1,30}"
_PHRASE = re.compile(
    r"(?<![\w=:(\[{,])[\"“„«](?P<quoted>\w[^\"“”«»\n]{10,400})[\"”“»](?![:\w])"
    rf"|\b(?P<street>\d{{1,5}}(?: {_NAME}){{1,3}} (?:{STREET_WORDS}))\b"
    rf"|(?<![.!?] )(?<!^)(?<![*#] )(?<!\*)\b(?P<name>{_NAME}(?: {_NAME}){{1,4}})\b(?![*:])",
    re.MULTILINE,
)
_ADDRESS_FORMS = re.compile(r"^(?:(?:Dear|Hello|Hi|Thanks|Mrs?|Ms|Miss|Dr|Prof|Herr|Frau) )+")
_CODE = re.compile(r"[A-Z]{3,12}")
_WORD = re.compile(r"[^\W_]+")
_MAX_LENGTHS = 8  # once phrases with one first word have this many lengths, no more are added


class Phrases:
    """A set of phrases to look for, whatever their case and punctuation."""

    def __init__(self, followed: str = "") -> None:
        """`followed` is a phrase that is a value of its own even within a longer one."""
        self._followed = key_of(followed)
        self._known: set[str] = set()
        self._lengths: dict[str, set[int]] = defaultdict(set)
        self.add(followed)

    def collect(self, text: str) -> None:
        """Add the quoted passages, names and addresses in a text, or the text if it is a code."""
        if _CODE.fullmatch(text) and without_stop_word(text):
            self.add(text)
        for match in _PHRASE.finditer(text):
            if match["name"]:
                self.add(_ADDRESS_FORMS.sub("", match["name"]))
            elif not match["quoted"] or match["quoted"].count(" ") > 1:
                self.add(match[match.lastgroup or 0])

    def add(self, phrase: str) -> None:
        words = _WORD.findall(phrase.casefold())
        if words and len(self._lengths[words[0]]) < _MAX_LENGTHS:
            self._lengths[words[0]].add(len(words))
            self._known.add(_key(words))

    def find(self, text: str) -> Iterator[SpeltValue]:
        """Yield each occurrence of a known phrase in a text.

        One name is one value: a phrase within a longer one is only a part of that.
        """
        if self._lengths.keys().isdisjoint(_WORD.findall(text.casefold())):
            return
        matches = list(_WORD.finditer(text))
        words = [match[0].casefold() for match in matches]
        found: list[SpeltValue] = []
        for at, word in enumerate(words):
            for length in sorted(self._lengths.get(word, ()), reverse=True):
                if at + length > len(words):
                    continue
                if (key := _key(words[at : at + length])) not in self._known:
                    continue
                end = matches[at + length - 1].end()
                if found and end <= found[-1].end and key != self._followed:
                    found[-1] = found[-1]._replace(parts=(*found[-1].parts, key))
                else:
                    found.append(SpeltValue("phrase", matches[at].start(), end, (key,)))
        yield from found


def spaced(text: str) -> str:
    """The words of a text in lower case, each between spaces, for matching whole words."""
    return " ".join(["", *_WORD.findall(text.casefold()), ""])


def key_of(phrase: str) -> str:
    """The key under which a phrase is followed as a value."""
    return _key(_WORD.findall(phrase.casefold()))


def _key(words: list[str]) -> str:
    return f'"{" ".join(words)}'
