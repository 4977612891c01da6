"""The texts within a step's content, each with its place, and the values that stand in them."""

import csv
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from deedlog_models.values.spellings import SpeltValue

# The members of a model's messages that are framing, such as ids and roles, and are skipped.
# Within a payload, such as a call's arguments, every member counts.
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
_MINOR_UNITS = frozenset({"cent", "minor", "pence", "ct"})
_ROUGHLY = frozenset({"about", "rough", "aroun", "appro", "nearl", "almos", "maybe", "perha"})
_PROPOSAL = re.compile(
    r"\b(?:counter(?:-? ?offer)?|propose|negotiate|bid)\b(?!.*\b(?:was|were)\b)[^\d.]*\Z", re.I
)
_TABLE = re.compile(
    r"^\|?[^\d\n,;|\t]{1,40}(?P<mark>[,;|\t])[^\d\n]{1,1000}"
    r"(?:\n(?=[^\n]{0,200}?(?P=mark))[^\n\r\0]{1,5000}\r?$)+",
    re.MULTILINE,
)
STREET_WORDS = "St|Street|Ave|Avenue|Rd|Road|Lane|Drive|Blvd|Pl|Place|Square"
_STREET = re.compile(rf"(?: [A-Z\d]\w{{0,30}}){{1,3}} (?:{STREET_WORDS})\b")
_STATE = re.compile(r"[a-z], [A-Z]{2} \Z")
_CODE_LABELS = frozenset({"command", "cmd", "code", "script"})
_DATA_BLOCK = re.compile(r"```(?:json|csv|ya?ml|xml|text|markdown)\b")
_CONTEXT_CHARACTERS = 32  # characters on each side of a value in which its words are looked for
_LEAD_CHARACTERS = 200
_PASSAGE_CHARACTERS = 70
_MAX_NESTING = 200


class TextLeaf(NamedTuple):
    """One string or number in a step's content, with the place where it stands."""

    text: str
    at: str  # a JSON pointer into the content, as far as the string that holds this
    whole: str  # that whole string; `text` is only a part of it if it holds JSON or a table
    label: str  # the nearest member's name
    path: tuple[str | int, ...]  # the full path, which goes on into any JSON text or table
    is_fenced: bool = False  # whether `text` begins within a fenced block


def texts(
    content: Any, *path: str | int, framed: bool = False, flags: bool = False
) -> Iterator[TextLeaf]:
    """Yield every string and number in the content, including those within JSON text.

    `path` says where `content` lies in the event's data. With `framed`, the content may be a
    model's messages, whose ids and roles are skipped because they are no part of what was said.
    With `flags`, booleans are yielded too, as "true" and "false".
    """
    stack: list[tuple[Any, tuple[str | int, ...], str, bool, tuple[str, str] | None]]
    stack = [(content, path, str(path[0]), framed and _is_framed(content), None)]
    while stack:
        value, value_path, label, in_frame, outer = stack.pop()
        if isinstance(value, dict):
            stack += [
                (member, (*value_path, key), key, in_frame and key not in _PAYLOADS, outer)
                for key, member in reversed(value.items())
                if not (in_frame and _FRAME.fullmatch(key))
            ]
        elif isinstance(value, list):
            members = reversed(list(enumerate(value)))
            stack += [(member, (*value_path, at), label, in_frame, outer) for at, member in members]
        elif not (value is None or value == "" or (isinstance(value, bool) and not flags)):
            text = value if isinstance(value, str) else str(value).lower()
            outer = outer or (_pointer(value_path), text)
            if len(value_path) < _MAX_NESTING and (inner := _parsed(text)) is not None:
                stack.append(
                    (inner, value_path, label, framed and _is_framed(inner) and in_frame, outer)
                )
            else:
                yield from _cells(TextLeaf(text, *outer, label, value_path))


def _cells(text: TextLeaf) -> Iterator[TextLeaf]:
    """Split any CSV or Markdown table in a text into cells, each labelled with its heading.

    In CSV, this also tells a comma between figures from a comma within a figure.
    """
    rest, is_fenced = 0, False
    for table in _TABLE.finditer(text.text) if "\n" in text.text else ():
        lines = [line.strip().strip("|") for line in table[0].splitlines()]
        headings, *rows = csv.reader(lines, delimiter=table["mark"], skipinitialspace=True)
        # In "Laundry, February" above "Total: $3,864.50" the commas divide no columns.
        is_prose = table["mark"] == "," and ", " in lines[0] and ", " not in lines[1]
        if not is_prose and all(len(row) == len(headings) for row in rows):
            yield text._replace(text=text.text[rest : table.start()], is_fenced=is_fenced)
            is_fenced ^= text.text.count("```", rest, table.start()) % 2 == 1
            inner = text._replace(is_fenced=is_fenced)
            yield inner._replace(text=lines[0])
            for at, row in enumerate(rows):
                for heading, cell in zip(headings, row, strict=True):
                    path = (*text.path, table.start(), at, heading)
                    yield inner._replace(text=cell.strip(), label=heading.strip(), path=path)
            rest = table.end()
    yield text._replace(text=text.text[rest:], is_fenced=is_fenced) if rest else text


def _is_framed(content: Any) -> bool:
    first = content[0] if isinstance(content, list) and content else content
    return isinstance(first, dict) and not {"role", "type", "choices"}.isdisjoint(first)


def _pointer(path: tuple[str | int, ...]) -> str:
    return "".join("/" + str(part).replace("~", "~0").replace("/", "~1") for part in path)


def _parsed(text: str) -> Any:
    if text.lstrip()[:1] not in ("{", "[", '"') or text.rstrip()[-1] not in '}]"':
        return None
    try:
        return json.loads(text, parse_int=str, parse_float=str)
    except (ValueError, RecursionError):
        return None


def words_of(text: str) -> list[str]:
    """The words and the currency and percent signs of a text, in lower case. Names in camelCase or
    snake_case are split."""
    return [word.casefold() for word in _WORD.findall(text)]


@dataclass(eq=False)
class Mention:
    """One occurrence of a value in a text. The words around it show what it stands for."""

    text: TextLeaf
    spelt: SpeltValue

    def __post_init__(self) -> None:
        self.kind, self.key = self.spelt.kind, self.spelt.keys[0]

    @cached_property
    def alphabet(self) -> frozenset[str]:
        """The characters of the value's key, apart from zeros and the point."""
        return frozenset(self.key).difference("0.")

    @property
    def written(self) -> str:
        """The value exactly as the text spells it."""
        return self.text.text[self.spelt.start : self.spelt.end]

    @cached_property
    def digits(self) -> int:
        """The number of significant characters: 3 for both 1,250 and 0.0125."""
        return len(self.key.replace(".", "").strip("0"))

    @cached_property
    def is_small(self) -> bool:
        """Whether the value is a whole number below 100 and not money, as any text may hold."""
        return self.kind == "number" and len(self.key) < 3 and "$" not in self.context

    @property
    def is_year(self) -> bool:
        return len(self.written) == 4 and self.key[:2] in ("19", "20") and "$" not in self.context

    @property
    def is_hedged(self) -> bool:
        """Whether a word such as "about" or "roughly" marks the value as an estimate."""
        return not _ROUGHLY.isdisjoint(self.context)

    @property
    def is_proposed(self) -> bool:
        """Whether a figure is put forward as a counter-offer or a bid, and so is its speaker's to
        choose. "The bid was 900" reports one, and puts nothing forward."""
        return self.kind == "number" and bool(_PROPOSAL.search(self.lead[-60:]))

    @property
    def stands_alone(self) -> bool:
        """Whether the value is all or most of its text, as an argument is, and not in prose."""
        return len(self.text.text) <= len(self.written) + 12 or " " not in self.text.text

    @property
    def is_in_code(self) -> bool:
        """Whether the value stands in a fenced block of code, or in a command or a script."""
        text = self.text.text
        if " " in text and self.text.label in _CODE_LABELS:
            return True
        fences = text.count("```", 0, self.spelt.start)
        is_data = fences and _DATA_BLOCK.match(text, text.rfind("```", 0, self.spelt.start))
        return (fences + self.text.is_fenced) % 2 == 1 and not is_data

    @property
    def is_in_address(self) -> bool:
        """Whether the value is the number of a house, or a postal code after a state."""
        is_house = _STREET.match(self.text.text, self.spelt.end)
        return self.kind in ("number", "id") and bool(is_house or _STATE.search(self.lead))

    @property
    def lead(self) -> str:
        """The text before the value on its line."""
        start = self.spelt.start
        return self.text.text[max(0, start - _LEAD_CHARACTERS) : start].rpartition("\n")[2]

    @property
    def working(self) -> str:
        """The calculation that the text gives for the value, as in "4 x $60 = $240", if any."""
        left, sign, between = self.lead.replace("≈", "=").rpartition("=")
        is_result = sign and len(between) < 6 and not any(map(str.isalnum, between))
        return left if is_result and any(map(str.isdigit, left)) else ""

    @property
    def is_a_claim(self) -> bool:
        """Whether the value states a fact. Code, names, links, the results of shown working,
        counter-offers and counts said in passing do not."""
        is_few = self.kind == "number" and (len(self.key) == 1 or self.written[0].isalpha())
        is_count = is_few and self.lead[-1:] not in _MONEY
        if is_count or self.kind in ("phrase", "url") or "://" in self.lead.rpartition(" ")[2]:
            return False
        return not (self.working or self.is_in_code or self.is_proposed)

    @cached_property
    def units(self) -> list[str]:
        """The words that may name the value's unit: the next word, or else its member's name."""
        if self.written.endswith(("%", "cent")):
            return ["%"]
        end = self.spelt.end
        if after := re.match(r"[ -]?([^\W\d_]+)", self.text.text[end : end + _CONTEXT_CHARACTERS]):
            return [after[1].casefold()]
        return words_of(self.text.label)[::-1] if self.stands_alone else []

    @cached_property
    def context(self) -> frozenset[str]:
        """The stems of the nearby words that say what the value is. Any sign of money adds "$"."""
        text, (_, start, end, *_) = self.text.text, self.spelt
        # A heading may stand on the line above.
        lead = text[max(0, start - _CONTEXT_CHARACTERS) : start].removesuffix("\n")
        before = re.split(r"[\n;]|\d|[.,] ", lead)[-1]
        after = re.split(r"[\n;]|\d|[.,] ", text[end : end + _CONTEXT_CHARACTERS])[0]
        words = [*words_of(before)[-4:], *words_of(after)[:2], *self.units[:1]]
        words += words_of(self.text.label) if self.stands_alone else []
        stems = {word.removesuffix("s")[:5] for word in words if word not in _FILLERS}
        is_money = not stems.isdisjoint(_MONEY | _PRICES) or re.search(r"[.,]\d\d$", self.written)
        return frozenset(stems | {"$"} if is_money else stems)

    @cached_property
    def is_minor(self) -> bool:
        """Whether the value is a sum of money in minor units, such as cents."""
        singular_units = {unit.removesuffix("s") for unit in self.units}
        return not _MINOR_UNITS.isdisjoint(self.context | singular_units)

    def shares_words(self, other: "Mention") -> bool:
        """Whether the two values have a context word in common, other than a word for money."""
        return not _MONEY.issuperset(self.context & other.context)

    @property
    def passage(self) -> str:
        """The value with the text around it, exactly as the string at `text.at` has them."""
        whole, start, end = self.text.whole, self.spelt.start, self.spelt.end
        if whole is not self.text.text:
            start, end = self._within(whole)
        before = whole[max(0, start - _PASSAGE_CHARACTERS) : start].rpartition("\n")[2]
        return (
            before + whole[start:end] + whole[end : end + _PASSAGE_CHARACTERS].partition("\n")[0]
        ).strip()

    def _within(self, whole: str) -> tuple[int, int]:
        """The value's span in the whole string. JSON text may escape the value, or hold it twice;
        the occurrence under its own member's name is preferred."""
        for spelling in (self.written, json.dumps(self.written)[1:-1]):
            alone = rf"(?<![\d.])({re.escape(spelling)})(?!\.?\d)"
            for pattern in (rf"{re.escape(self.text.label)}\W{{1,12}}?{alone}", alone):
                if match := re.search(pattern, whole):
                    return match.span(1)
        return 0, 0
