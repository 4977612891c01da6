"""The texts within a step's content, each with its place, and the values that stand in them."""

import csv
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from deedlog_models.values.spellings import SpeltValue

# Where a model's messages hold more than words. Within a call's arguments, every member counts.
_FRAME = re.compile(
    r"id|\w*(?:_id|Id)|type|role|name|toolName|finish_reason|index|model\w*|\w*signature"
    r"|usage\w*|\w*metadata|created\w*|timestamp"
)
_PAYLOADS = frozenset({"arguments", "args", "input", "parameters", "response", "output", "result"})
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\d_]+|[$€£¥₹%]")
_FILLERS = frozenset(
    "a an and are as at be by for from has i in is it of on or so that the this to was we will"  # noqa: SIM905
    " with content text output input value".split()
)
_MONEY = frozenset("$ € £ ¥ ₹ usd eur gbp chf jpy euro dolla".split())  # noqa: SIM905
_PRICES = frozenset({"price", "amoun", "cost", "fee", "fare"})
_MINOR = frozenset({"cent", "minor", "pence", "ct"})
_ROUGHLY = frozenset({"about", "rough", "aroun", "appro", "nearl", "almos", "maybe", "perha"})
_TABLE = re.compile(
    r"^\|?[^\d\n,;|\t]{1,40}(?P<mark>[,;|\t])[^\d\n]{1,1000}"
    r"(?:\n(?=[^\n]{0,200}?(?P=mark))[^\n\r\0]{1,5000}\r?$)+",
    re.MULTILINE,
)
_NEAR = 32  # characters on each side of a value in which its words are looked for
_PASSAGE = 70
_NESTING = 200


class TextLeaf(NamedTuple):
    text: str
    at: str  # a JSON pointer into the content, as far as the string that holds this
    whole: str  # that string; not `text` where it is JSON in turn
    label: str  # the nearest member's name
    path: tuple[str | int, ...]  # in full


def texts(content: Any, *path: str | int, framed: bool = False) -> Iterator[TextLeaf]:
    """Every string and number, also within JSON text. With `framed`, the content may be messages,
    whose ids and roles are no part of what was said."""
    stack: list[tuple[Any, tuple[str | int, ...], str, bool, tuple[str, str] | None]]
    stack = [(content, path, str(path[0]), framed and _is_framed(content), None)]
    while stack:
        value, way, label, in_frame, outer = stack.pop()
        if isinstance(value, dict):
            stack += [
                (each, (*way, key), key, in_frame and key not in _PAYLOADS, outer)
                for key, each in reversed(value.items())
                if not (in_frame and _FRAME.fullmatch(key))
            ]
        elif isinstance(value, list):
            members = reversed(list(enumerate(value)))
            stack += [(each, (*way, at), label, in_frame, outer) for at, each in members]
        elif not (value is None or value == "" or isinstance(value, bool)):
            text = value if isinstance(value, str) else str(value)
            outer = outer or (_pointer(way), text)
            if len(way) < _NESTING and (inner := _parsed(text)) is not None:
                stack.append((inner, way, label, framed and _is_framed(inner) and in_frame, outer))
            else:
                yield from _cells(TextLeaf(text, *outer, label, way))


def _cells(text: TextLeaf) -> Iterator[TextLeaf]:
    """A table under a row of headings, as CSV or Markdown has it, gives each cell its heading. In
    CSV that also tells a comma between figures from one within a figure."""
    rest = 0
    for found in _TABLE.finditer(text.text) if "\n" in text.text else ():
        lines = [each.strip().strip("|") for each in found[0].splitlines()]
        heads, *rows = csv.reader(lines, delimiter=found["mark"], skipinitialspace=True)
        if all(len(row) == len(heads) for row in rows):
            yield text._replace(text=text.text[rest : found.start()])
            yield text._replace(text=lines[0])
            for at, row in enumerate(rows):
                for head, cell in zip(heads, row, strict=True):
                    path = (*text.path, found.start(), at, head)
                    yield text._replace(text=cell.strip(), label=head.strip(), path=path)
            rest = found.end()
    yield text._replace(text=text.text[rest:]) if rest else text


def _is_framed(content: Any) -> bool:
    first = content[0] if isinstance(content, list) and content else content
    return isinstance(first, dict) and not {"role", "type", "choices"}.isdisjoint(first)


def _pointer(path: tuple[str | int, ...]) -> str:
    return "".join("/" + str(each).replace("~", "~0").replace("/", "~1") for each in path)


def _parsed(text: str) -> Any:
    if text.lstrip()[:1] not in ("{", "[", '"') or text.rstrip()[-1] not in '}]"':
        return None
    try:
        return json.loads(text, parse_int=str, parse_float=str)
    except (ValueError, RecursionError):
        return None


def words_of(text: str) -> list[str]:
    return [word.casefold() for word in _WORD.findall(text)]


@dataclass(eq=False)
class Mention:
    """One value at one place."""

    text: TextLeaf
    spelt: SpeltValue

    def __post_init__(self) -> None:
        self.kind, self.key = self.spelt.kind, self.spelt.keys[0]

    @cached_property
    def alphabet(self) -> frozenset[str]:
        return frozenset(self.key).difference("0.")

    @property
    def written(self) -> str:
        return self.text.text[self.spelt.start : self.spelt.end]

    @cached_property
    def digits(self) -> int:
        """How many of its characters tell it from others."""
        return len(self.key.replace(".", "").strip("0"))

    @cached_property
    def is_small(self) -> bool:
        """Whether it is a count such as any text may hold."""
        return self.kind == "number" and len(self.key) < 3 and "$" not in self.context

    @property
    def is_year(self) -> bool:
        return len(self.written) == 4 and self.key[:2] in ("19", "20") and "$" not in self.context

    @property
    def is_hedged(self) -> bool:
        return not _ROUGHLY.isdisjoint(self.context)

    @property
    def stands_alone(self) -> bool:
        """Whether it is all or most of a member, as an argument is, and not a part of prose."""
        return len(self.text.text) <= len(self.written) + 12 or " " not in self.text.text

    @cached_property
    def units(self) -> list[str]:
        """The words in which its unit would stand: the next, and else its member's name."""
        if self.written.endswith(("%", "cent")):
            return ["%"]
        end = self.spelt.end
        if after := re.match(r"[ -]?([^\W\d_]+)", self.text.text[end : end + _NEAR]):
            return [after[1].casefold()]
        return words_of(self.text.label)[::-1] if self.stands_alone else []

    @cached_property
    def context(self) -> frozenset[str]:
        """The stems of the words that say what it is. All that speak of money count as "$"."""
        text, (_, start, end, *_) = self.text.text, self.spelt
        lead = text[max(0, start - _NEAR) : start].removesuffix("\n")  # a heading may stand above
        before = re.split(r"[\n;]|\d|[.,] ", lead)[-1]
        after = re.split(r"[\n;]|\d|[.,] ", text[end : end + _NEAR])[0]
        words = [*words_of(before)[-4:], *words_of(after)[:2], *self.units[:1]]
        words += words_of(self.text.label) if self.stands_alone else []
        stems = {word.removesuffix("s")[:5] for word in words if word not in _FILLERS}
        is_money = not stems.isdisjoint(_MONEY | _PRICES) or re.search(r"[.,]\d\d$", self.written)
        return frozenset(stems | {"$"} if is_money else stems)

    @cached_property
    def is_minor(self) -> bool:
        """Whether it is a sum of money in hundredths."""
        singular_units = {unit.removesuffix("s") for unit in self.units}
        return not _MINOR.isdisjoint(self.context | singular_units)

    def shares_words(self, other: "Mention") -> bool:
        """Whether the two are called the same, by more than being money."""
        return not _MONEY.issuperset(self.context & other.context)

    @property
    def passage(self) -> str:
        """It with what surrounds it, exactly as the string at `text.at` has that."""
        whole, start, end = self.text.whole, self.spelt.start, self.spelt.end
        if whole is not self.text.text:
            start, end = self._within(whole)
        before = whole[max(0, start - _PASSAGE) : start].rpartition("\n")[2]
        return (before + whole[start:end] + whole[end : end + _PASSAGE].partition("\n")[0]).strip()

    def _within(self, whole: str) -> tuple[int, int]:
        """JSON text may escape it, and may hold it twice: the one under its own name is wanted."""
        for spelling in (self.written, json.dumps(self.written)[1:-1]):
            alone = rf"(?<![\d.])({re.escape(spelling)})(?!\.?\d)"
            for pattern in (rf"{re.escape(self.text.label)}\W{{1,12}}?{alone}", alone):
                if found := re.search(pattern, whole):
                    return found.span(1)
        return 0, 0
