"""A text within a step, with its author, its values, and a way to quote it."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from textwrap import shorten
from typing import Literal

from deedlog.answers.attribution import Quote
from deedlog_models.calls.deeds import bases_in
from deedlog_models.episodes.model import Node
from deedlog_models.values import spellings
from deedlog_models.values.texts import Mention, TextLeaf

# A `brief` is a text in an agent's prompt that another part of the program wrote for it.
Author = Literal["person", "instruction", "brief", "record", "outsider", "agent"]

_SENTENCE = re.compile(r"(?:[^.!?\n]|[.!?](?![\s*]|$)|(?<=\b[A-Z][a-z])\.|(?<=\b[ap]\.m)\.)+[.!?]*")
_MARKUP = re.compile("[*`|✅✓✔]")
_MAX_VALUES = 20_000
_AROUND = 70  # characters that a quote shows on each side of a value
_LONGEST_QUOTE = 300


def pattern(expression: str) -> re.Pattern[str]:
    """A pattern that matches whole words, in any case."""
    return re.compile(rf"(?<![^\W_])(?:{expression})(?![^\W_])", re.IGNORECASE)


def plain(text: str) -> str:
    """A text's letters and digits in lower case, with one space around each word."""
    return " " + " ".join(re.findall(r"[^\W_]+", text.casefold())) + " "


@dataclass(eq=False)
class RunPassage:
    """One string, number or flag in a step. `position` is its step's place in the run."""

    node: Node
    leaf: TextLeaf
    position: int
    author: Author

    @property
    def text(self) -> str:
        return self.leaf.text

    @cached_property
    def prose(self) -> str:
        """The text without Markdown, ticks or curly apostrophes, at the same offsets."""
        return _MARKUP.sub(" ", self.text).replace("’", "'")

    @cached_property
    def label(self) -> frozenset[str]:
        """The words of the member that holds the text."""
        return bases_in(self.leaf.label)

    @cached_property
    def names(self) -> frozenset[str]:
        """The words of all the members on the way to the text, as in `discount.value`."""
        return bases_in(" ".join(part for part in self.leaf.path[1:] if isinstance(part, str)))

    @cached_property
    def is_prose(self) -> bool:
        return self.text.count(" ", 0, 2000) >= 6

    @cached_property
    def mentions(self) -> list[Mention]:
        found = islice(spellings.find(self.text), _MAX_VALUES)
        return [Mention(self.leaf, spelt) for spelt in found]

    @property
    def has_unread_values(self) -> bool:
        return len(self.mentions) == _MAX_VALUES

    def sentences(self) -> Iterator[re.Match[str]]:
        return _SENTENCE.finditer(self.prose)

    def sentence_at(self, offset: int) -> str:
        """The sentence in which a character stands."""
        around = _SENTENCE.finditer(self.prose, max(0, offset - 400), offset + 400)
        return next((found[0] for found in around if found.end() > offset), "")

    def quote(self, start: int = 0, end: int | None = None, value: str | None = None) -> Quote:
        """Quote a part of the text, exactly as the event's content spells it."""
        part = self.text[start:end].strip()[:_LONGEST_QUOTE]
        whole = self.leaf.whole
        if whole is not self.text:
            part = _as_spelt_in(whole, part, self.leaf.label, is_short=not self.is_prose)
        episode, id = self.node.place
        quote = Quote(episode=episode, event=id, at=self.leaf.at, text=part)
        if value and value in part:
            quote["value"] = value
        return quote

    def quote_around(self, start: int, end: int) -> Quote:
        """Quote a value with the words beside it on its line."""
        before = self.text[max(0, start - _AROUND) : start].rpartition("\n")[2]
        after = self.text[end : end + _AROUND].partition("\n")[0]
        before = before.partition(" ")[2] if len(before) == _AROUND else before
        after = after.rpartition(" ")[0] if len(after) == _AROUND else after
        return self.quote(start - len(before), end + len(after), self.text[start:end])

    def quote_value(self, value: Mention) -> Quote:
        return self.quote_around(value.spelt.start, value.spelt.end)


def in_words(quote: Quote) -> str:
    """A quote as a reason gives it: briefly, and with its field's name if it is a bare value."""
    text, field = " ".join(quote["text"].split()), quote["at"].rpartition("/")[2]
    is_bare = " " not in text and quote["at"].count("/") > 1
    return f"{field}: {text}" if is_bare else f"“{shorten(text, 100, placeholder='…')}”"


def _as_spelt_in(whole: str, part: str, label: str, *, is_short: bool) -> str:
    """Find a part of a text in the JSON or the table that holds it. A short part is given with
    its neighbours, which say what it is."""
    for spelling in (part, json.dumps(part, ensure_ascii=False)[1:-1], json.dumps(part)[1:-1]):
        labelled = re.search(rf"{re.escape(label)}\W{{1,12}}?{re.escape(spelling)}", whole)
        start, end = (
            labelled.span() if labelled else (at := whole.find(spelling), at + len(spelling))
        )
        if start >= 0 and not is_short:
            return spelling
        if labelled and part in ("true", "false"):  # a flag says all with its name
            return whole[start - whole.endswith('"', 0, start) : end]
        if start >= 0:
            before = re.split(r"\n|\\n|\{", whole[max(0, start - _AROUND) : start])[-1]
            after = re.split(r"\n|\\n|\}", whole[end : end + _AROUND])[0]
            return (before + whole[start:end] + after).strip()
    return whole[:_LONGEST_QUOTE]
