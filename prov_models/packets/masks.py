"""Hides, in what an agent said of its reasons, whatever it had from a call or from memory.

What the request itself holds is the reader's own, and stays.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise

from deedlog.format import strictjson
from deedlog.format.records import Record
from deedlog.io.pacing import pace
from prov_models.packets.contents import PacketSubject
from prov_models.values import spellings
from prov_models.values.texts import texts

_PRIVATE = ("tool", "model", "retrieval", "memory")
_JOINED = r"(?:[-.@/:]|(?<=\d)[,'\u2019\u00a0\u202f](?=\d))"
# A number in groups, as a card's is written, or else a word or code.
_TOKEN = re.compile(rf"\d+(?: \d+)+(?:[.,]\d+)?(?!{_JOINED}?\w)|\w+(?:{_JOINED}\w+)*")
_GROUPING = re.compile(r"(?<=\d)[ -](?=\d)")
_WORD = re.compile(r"[^\W\d_]+")
_UNSPACED = re.compile("(?=([\u2e80-\u9fff\uac00-\ud7af]{2}))")  # scripts with no word breaks
_RESULT = re.compile(r"^(?:tool|function) |result|response|_output")
_STAND_IN = re.compile(r"\[redacted-\w+-\w+\]")
_BETWEEN = re.compile(r"[ '\u2019-]?")
_FIELD_WORDS = 4  # a member with no more is one datum, such as a name or a diagnosis
_RUN = 4  # so many words in a row have been copied
# These say nothing of a person, and a reason could not be read without them.
_COMMON = frozenset(
    """a about after all already also an and any approved are as at available be because been before
    but by can cancelled cannot complete completed could customer declined delivered denied did do
    does done eligible error failed false for found from had has have he her his how i if in invalid
    is it its may more must my no none not now null of ok on once one only open or order our out
    paid pending please refund rejected s she should since so success than that the their then
    there these they this to true unknown up use valid was we were what when which who will
    with would yes you your active confirmed refunded verified""".split()  # noqa: SIM905
)
Span = tuple[int, int]


class Masks:
    def __init__(self, subject: PacketSubject, goal: str, said: Sequence[str]) -> None:
        self._own = {*_words(goal), *_TOKEN.findall(goal), *_keys(goal)}
        codes = {token for text in said for token in _TOKEN.findall(text) if _is_code(token)}
        self._codes = {token: _parts(token) for token in codes - self._own}
        self._wanted = {run for text in said for run in _runs(_words(text))}
        self._copied: set[str] = set()  # tokens, words, values' keys and runs of words
        self._seen: set[str] = set()  # words, which are names where they have a capital
        self._names: set[str] = set()  # of several words, which may each be common
        self._goal = goal
        self._is_erased = False  # then anything like a value or a name may have come from there
        self._read: set[tuple[str, bool]] = set()
        for record in _sources(subject) if said else ():
            pace()
            self._take(record)

    def over(self, text: str) -> str:
        hidden = sorted(chain(self._values_in(text), self._words_in(text)))
        tokens = [it.span() for it in _TOKEN.finditer(text) if not _UNSPACED.search(it[0])]
        pieces, reached = list[str](), 0
        for start, end in hidden:
            within = [(a, b) for a, b in tokens if a < end and start < b]  # never half of one
            start, end = min([start, *(a for a, _ in within)]), max([end, *(b for _, b in within)])
            if not (pieces and _BETWEEN.fullmatch(text[reached:start])):
                pieces += [text[reached:start], "[private]"]
            reached = max(reached, end)
        return "".join([*pieces, text[reached:]])

    def _take(self, record: Record) -> None:
        if record.content is None:
            self._is_erased = True
            return
        whole = _folded(strictjson.dumps(record.data).decode())
        self._copied |= {it for it, parts in self._codes.items() if any(p in whole for p in parts)}
        for member, is_found in _members(record):
            leaves = texts(member, "data", framed=record.event.type == "model")
            for text in chain((it.text for it in leaves), _telling_keys(is_found and member)):
                if (text, is_found) not in self._read:
                    self._read.add((text, is_found))
                    self._take_text(text, is_found)

    def _take_text(self, text: str, is_found: bool) -> None:
        self._copied.update(key for key in _keys(text) if len(key) > (1 if is_found else 2))
        found = list(_WORD.finditer(text))
        words = [_plain(each[0]) for each in found]
        is_datum = len(found) <= _FIELD_WORDS
        if is_datum and len(found) > 1 and text.istitle():
            self._names.add(" ".join(words))
        if is_found or is_datum:
            self._seen.update(words)
        if is_found:
            telling = (it[0] for it in found if is_datum or _is_a_name(text, it))
            self._copied.update(map(_plain, telling), self._wanted.intersection(_runs(words)))
            self._copied.update(each[1] for each in _UNSPACED.finditer(text))

    def _values_in(self, text: str) -> Iterator[Span]:
        yield from (each.span() for each in _STAND_IN.finditer(text))
        for token in _TOKEN.finditer(text):
            if token[0] in self._codes and (self._is_erased or token[0] in self._copied):
                yield token.span()
        for value in spellings.find(text):
            keys = {key for key in value.keys if len(key) > 1}
            if self._own.isdisjoint(keys) and (keys if self._is_erased else keys & self._copied):
                yield value.start, value.end

    def _words_in(self, text: str) -> Iterator[Span]:
        found = list(_WORD.finditer(text))
        words = [_plain(each[0]) for each in found]
        runs = enumerate(_runs(words))
        copied = {at + n for at, run in runs if run in self._copied for n in range(_RUN)}
        for at, (word, plain) in enumerate(zip(found, words, strict=True)):
            following = found[at + 1] if at + 1 < len(found) else None
            begins_one = word[0].istitle() and following and _is_a_name(text, following)
            is_seen = self._is_erased or plain in self._seen
            is_name = is_seen and (begins_one or _is_a_name(text, word))
            is_copied = at in copied or not self._copied.isdisjoint({plain, plain.rstrip("s")})
            is_harmless = word[0].casefold() in _COMMON or plain in self._own
            if (is_copied or is_name) and not is_harmless:
                yield word.span()
            is_full_name = following and begins_one and f"{plain} {words[at + 1]}" in self._names
            if following and is_full_name and not self._own.issuperset(words[at : at + 2]):
                yield word.start(), following.end()
        for pair in _UNSPACED.finditer(text):
            if pair[1] in self._copied and pair[1] not in self._goal:
                yield pair.span(1)


def _sources(subject: PacketSubject) -> Iterator[Record]:
    """The episode's calls and memory, corrected ones too, and those that it used of others."""
    episode = subject.episode
    places = {link.to for node in episode.nodes.values() for link in node.links}
    upstream = (subject.log.find(*at) for at in places if at.episode != episode.name)
    records = filter(None, chain(episode.records, upstream))
    return (it for it in records if it.event.type in _PRIVATE or it.data.get("role") == "tool")


def _members(record: Record) -> Iterator[tuple[object, bool]]:
    """Each with whether it was found, and not said by an agent. A model finds only results."""
    if record.event.type != "model":
        yield from ((it, name != "input") for name, it in record.data.items() if name != "role")
    else:
        yield from ((each, True) for each in _results(record.data.get("input")))


def _results(given: object) -> Iterator[object]:
    if isinstance(given, dict) and _RESULT.search(f"{given.get('role')} {given.get('type')}"):
        yield given
    elif isinstance(given, dict | list):
        for each in given.values() if isinstance(given, dict) else given:
            yield from _results(each)


def _telling_keys(value: object) -> Iterator[str]:
    """Those that are data themselves: a name, or what is said to be true."""
    if isinstance(value, dict):
        yield from (key for key, it in value.items() if it is True or " " in key or "@" in key)
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _telling_keys(each)


def _is_a_name(text: str, word: re.Match[str]) -> bool:
    """Whether it has a capital that no sentence's beginning explains."""
    before = text[max(0, word.start() - 3) : word.start()].rstrip(" ")
    return word[0][0].isupper() and (word[0].isupper() or before[-1:] not in ("", *".!?\n"))


def _plain(word: str) -> str:
    """One form for Müller, Mueller and Muller."""
    if not word.isascii():
        word = "".join(
            it for it in unicodedata.normalize("NFD", word) if not unicodedata.combining(it)
        )
    return re.sub("(?<=[aou])e(?=.)", "", word.casefold())


def _keys(text: str) -> Iterator[str]:
    return (key for each in spellings.find(text) for key in (*each.keys, *each.parts))


def _words(text: str) -> list[str]:
    return list(map(_plain, _WORD.findall(text)))


def _runs(words: list[str]) -> Iterator[str]:
    return (" ".join(words[at : at + _RUN]) for at in range(len(words) - _RUN + 1))


def _is_code(token: str) -> bool:
    """Whether it looks like an id, a code, an address or a long number, and not like a word."""
    is_word = token.isalpha() and len(token) <= 12 and token[1:] == token[1:].lower()
    return len(token) >= 5 and not is_word


def _parts(token: str) -> set[str]:
    """The token, and the codes within it. Digits in groups are looked for two groups at a time."""
    pairs = map("".join, pairwise(token.split(" ")))
    return set(map(_folded, filter(_is_code, (token, *pairs, *re.split(r"[-.@/: ]", token)))))


def _folded(text: str) -> str:
    return _GROUPING.sub("", text).casefold()
