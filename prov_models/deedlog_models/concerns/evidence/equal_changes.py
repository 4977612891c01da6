"""Tells whether two calls make one change twice over.

Only changes that add up count: a payment, a message, a booking or a new record. Two are the same if
the second has the first one's arguments, leaving out request ids and free text such as a reason, or
if two tools pay the same sum for the same thing.
"""

import re
from typing import NamedTuple

from deedlog_models.calls.deeds import BOOK, CREATE, PAY, REFUND, SEND, SHIP, word_set
from deedlog_models.concerns.run.moves import RunCall
from deedlog_models.concerns.run.passages import RunPassage, plain

_ADDING = frozenset({REFUND, PAY, SEND, BOOK, SHIP, CREATE})
_ADDING_WORDS = word_set(
    "issue place increment decrement deduct adjust redeem sell prescribe comment"
)
_SETTING = word_set("update set upsert cancel delete remove edit close")
_HARMLESS = word_set(
    "file write save git todo memory tag label directory mkdir ping open browser key keystroke"
)
_FILED = word_set("append ticket claim issue case")
_INCIDENTAL = word_set("idempotency request nonce trace timestamp timeout retry attempt")
_REMARKS = word_set("description reference comment reason note memo summary title")
_MONTH = re.compile(r"\b(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}\b")
_ARITHMETIC = re.compile(r"(?i)\bset\s+(\w+)\s*=\s*(?:\w+\()*\1\s*[-+*]")
_PIPE = re.compile(r" (?:2>&1|RETURNING\b.*|\| *(?:jq|head|tail|grep|cat|python3? -m json)\b.*)")
_SHORTEST_LETTER = 12  # in words; a shorter message must be equal word for word


class AddingChange(NamedTuple):
    """A change that adds up, reduced to what tells it from others."""

    call: RunCall
    arguments: dict[object, str]  # by their paths
    messages: dict[object, str]
    subjects: frozenset[str]  # the invoices or months that its remarks name
    values: frozenset[tuple[str, str]]  # the kinds and keys of the values in its arguments

    def is_repeated_by(self, later: "AddingChange") -> bool:
        if (
            self.subjects
            and later.subjects
            and not (self.subjects <= later.subjects or self.subjects >= later.subjects)
        ):
            return False
        if self.call.name != later.call.name:
            is_payment = bool(self.call.deeds & later.call.deeds & {PAY, REFUND})
            return is_payment and {kind for kind, _ in self.values & later.values} >= {
                "id",
                "number",
            }
        return (
            self.arguments.items() <= later.arguments.items()
            and self.values == later.values
            and all(
                _is_reworded(text, later.messages.get(at, "")) for at, text in self.messages.items()
            )
        )


def as_adding_change(call: RunCall) -> AddingChange | None:
    """The call in the form that is compared, or None if making it twice does no harm."""
    if not (call.is_change and call.said and _adds_up(call)):
        return None
    kept = [text for text in call.said if not text.label & _INCIDENTAL]
    fields = [text for text in kept if not text.label & _REMARKS and text not in call.words]
    values = frozenset((value.kind, value.key) for text in fields for value in text.mentions)
    has_subject = bool(values) and len(fields) > 1  # without one, a remark says what it is about
    remarks = [text for text in kept if text.label & _REMARKS]
    months = (month.lower() for text in remarks for month in _MONTH.findall(text.text))
    return AddingChange(
        call,
        {text.leaf.path: _spelt_alike(text) for text in fields},
        {text.leaf.path: text.text for text in (*call.words, *(() if has_subject else remarks))},
        frozenset({*months, *(value.key for text in remarks for value in text.mentions)}),
        values,
    )


def _adds_up(call: RunCall) -> bool:
    words = call.nature.words
    if "sql" in words:
        return "insert" in words or any(_ARITHMETIC.search(text.text) for text in call.said)
    if words & _SETTING or (words & _HARMLESS and not words & _FILED):
        return False
    return bool(call.deeds & _ADDING or words & _ADDING_WORDS)


def _spelt_alike(argument: RunPassage) -> str:
    is_one_value = argument.mentions and argument.mentions[0].written == argument.text
    return argument.mentions[0].key if is_one_value else plain(_PIPE.sub("", argument.text))


def _is_reworded(one: str, other: str) -> bool:
    """Whether two messages are equal, or differ in a few words that are no names or figures."""
    words, other_words = plain(one).split(), plain(other).split()
    if words == other_words or len(words) < _SHORTEST_LETTER:
        return words == other_words
    changed = set(words) ^ set(other_words)
    names = {name.casefold() for name in re.findall(r"(?<=[a-z,] )[A-Z]\w*", f"{one} {other}")}
    return len(changed) < len(words) / 5 and all(map(str.isalpha, changed)) and not changed & names
