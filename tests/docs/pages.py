"""The manual's pages, and the fenced blocks in them."""

import re
from dataclasses import dataclass

import pytest

from tests.support.harness import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), ROOT / "sdk/README.md"])
_BLOCK = re.compile(r"(?:^ *<!-- ([^\n]*) -->\n+)?^( *)```(\w*)\n(.*?)^\2```$", re.M | re.S)


@dataclass(frozen=True)
class Block:
    """`mark` and `detail` are from the comment above it: `<!-- mark: detail -->`."""

    place: str
    language: str
    text: str
    mark: str
    detail: str


def name_of(page):
    return str(page.relative_to(ROOT))


def each_of(pages):
    return pytest.mark.parametrize("page", pages, ids=name_of)


def blocks(page):
    source = page.read_text()
    for found in _BLOCK.finditer(source):
        comment, indent, language, text = found.groups("")
        line = source.count("\n", 0, found.start(3)) + 1
        text = re.sub(f"^{indent}", "", text, flags=re.M)
        yield Block(f"{name_of(page)}:{line}", language, text, *comment.partition(": ")[::2])


def prose(page):
    return _BLOCK.sub("", page.read_text())
