"""A page as a list of blocks, written once and rendered as Markdown or as self-contained HTML.

Blocks hold plain text only. Each renderer escapes all of it, so nothing recorded becomes markup.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape
from importlib.resources import files
from typing import Literal

from deedlog.io.terminal import printable

Tone = Literal["good", "bad", "warn", "plain"]
# The page loads nothing and runs nothing, also when it is opened from a file.
CONTENT_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_STYLE = files(__package__).joinpath("pages.css").read_text()
_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|^[#=+-]")
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?= |$)")
_BAR_CHARACTERS = 20


@dataclass(frozen=True)
class Mark:
    """A word with a colour. The word alone says it all, for a printer without colour."""

    text: str
    tone: Tone

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Heading:
    """The heading of a section."""

    text: str


@dataclass(frozen=True)
class Text:
    """A paragraph of text. With a tone, it is set apart in a box."""

    text: str
    tone: Tone | None = None


@dataclass(frozen=True)
class Items:
    """A bulleted list."""

    items: Sequence[str]


@dataclass(frozen=True)
class LinkList:
    """A bulleted list of links."""

    links: Sequence[tuple[str, str]]  # each one's words, and an address that Deedlog made


@dataclass(frozen=True)
class Code:
    """Preformatted text, such as a checkpoint."""

    text: str


@dataclass(frozen=True)
class Table:
    """A table, or a list of labels and values. If it has no rows, `empty` is shown instead."""

    headings: Sequence[str]  # none for rows of a label and its value
    rows: Sequence[Sequence[object]]
    empty: str = "None recorded."


@dataclass(frozen=True)
class Bars:
    """A chart. Each row has a label, and a count for each of the series."""

    series: Sequence[Mark]
    rows: Sequence[tuple[str, Sequence[int]]]


@dataclass(frozen=True)
class Paragraph:
    """An entry with a heading, a note and labelled rows.

    It is for one of a series, such as a step, that has more to say than a table's row could hold.
    """

    head: Sequence[object]
    note: str
    rows: Sequence[tuple[str, str]]


Block = Heading | Text | Items | LinkList | Code | Table | Bars | Paragraph


@dataclass(frozen=True)
class NavigationLinks:
    """The links at the top of a page that is open in a browser: back, and log out."""

    back: tuple[str, str]  # words, and an address that Deedlog made
    log_out: str | None = None  # the address, for one who is logged in


@dataclass(frozen=True)
class Page:
    """A title, a subtitle and blocks, which can be rendered as Markdown or as HTML."""

    title: str
    subtitle: str
    blocks: Sequence[Block]

    def markdown(self) -> str:
        parts = [
            f"# {_markdown_text(self.title)}",
            _markdown_text(self.subtitle),
            *map(_markdown, self.blocks),
        ]
        return "\n\n".join(filter(None, parts)) + "\n"

    def body(self) -> str:
        """The page's content as an HTML fragment, to put inside another page."""
        head = f'<h1>{_html_text(self.title)}</h1><p class="sub">{_html_text(self.subtitle)}</p>'
        return "\n".join([head, *map(_html, self.blocks)])

    def html(self, ways: NavigationLinks | None = None) -> str:
        """The page as a whole HTML document, with its style inline."""
        return (
            '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
            '<meta name="viewport" content="width=device-width, initial-scale=1">'
            f'<meta http-equiv="Content-Security-Policy" content="{CONTENT_POLICY}">'
            f"<title>{_html_text(self.title)}</title><style>{_STYLE}</style></head>\n<body><main>"
            f"{_nav(ways) if ways else ''}{self.body()}\n</main></body></html>\n"
        )


def _nav(ways: NavigationLinks) -> str:
    words, address = ways.back
    log_out_form = (
        ways.log_out
        and f'<form method="post" action="{ways.log_out}"><button>Log out</button></form>'
    )
    return f'<nav><a href="{escape(address)}">← {_html_text(words)}</a>{log_out_form or ""}</nav>'


def shown(value: object) -> str:
    """Format a value as printable text, not yet escaped. An empty value becomes a dash."""
    match value:
        case None | "" | [] | ():
            return "–"
        case bool():
            return "yes" if value else "no"
        case float():
            return f"{value:,.2f}".removesuffix(".00") if 10 <= value < 1e15 else f"{value:.4g}"
        case list() | tuple():
            return ", ".join(map(shown, value))
    return printable(value).encode(errors="backslashreplace").decode()


def _markdown_text(value: object) -> str:
    text = _MARKUP.sub(r"\\\g<0>", " ".join(shown(value).replace("\n", " · ").split()))
    return _LIST_NUMBER.sub(r"\1\\\2", escape(text, quote=False))


def _markdown(block: Block) -> str:
    match block:
        case Heading(text):
            return f"## {_markdown_text(text)}"
        case Text(text, tone):
            return f"> {_markdown_text(text)}" if tone else _markdown_text(text)
        case Items(items):
            return "\n".join(f"- {_markdown_text(item)}" for item in items)
        case LinkList(links):
            return "\n".join(
                f"- [{_markdown_text(words)}](<{address}>)" for words, address in links
            )
        case Code(text):
            return "\n".join(f"    {line}" for line in shown(text).splitlines())
        case Paragraph(head, note, rows):
            lines = [f"**{' · '.join(map(_markdown_text, head))}** ({_markdown_text(note)})", ""]
            return "\n".join(
                [
                    *lines,
                    *(
                        f"- {_markdown_text(label)}: {_markdown_text(value)}"
                        for label, value in rows
                    ),
                ]
            ).strip()
        case Table(rows=[]):
            return _markdown_text(block.empty)
        case Table([], rows):
            return "\n".join(
                f"- **{_markdown_text(label)}:** {_markdown_text(value)}" for label, value in rows
            )
        case Table(headings, rows):
            lines = [f"| {' | '.join(map(_markdown_text, row))} |" for row in (headings, *rows)]
            return "\n".join([lines[0], "|" + "---|" * len(headings), *lines[1:]])
    longest = _longest_bar(block)
    bars = [
        [name, *counts, "█" * round(_BAR_CHARACTERS * sum(counts) / longest)]
        for name, counts in block.rows
    ]
    return _markdown(Table(["Group", *map(str, block.series), "Total"], bars))


def _html_text(value: object) -> str:
    text = escape(shown(value))
    return f'<span class="mark {value.tone}">{text}</span>' if isinstance(value, Mark) else text


def _html(block: Block) -> str:
    match block:
        case Heading(text):
            return f"<h2>{_html_text(text)}</h2>"
        case Text(text, tone):
            return (
                f'<p class="box {tone}">{_html_text(text)}</p>'
                if tone
                else f"<p>{_html_text(text)}</p>"
            )
        case Items(items):
            return f"<ul>{''.join(f'<li>{_html_text(item)}</li>' for item in items)}</ul>"
        case LinkList(links):
            listed = (
                f'<li><a href="{escape(address)}">{_html_text(words)}</a></li>'
                for words, address in links
            )
            return f"<ul>{''.join(listed)}</ul>"
        case Code(text):
            return f"<pre>{_html_text(text)}</pre>"
        case Paragraph(head, note, rows):
            top = (
                f'<h3>{" · ".join(map(_html_text, head))}</h3><p class="sub">{_html_text(note)}</p>'
            )
            return f'<section class="entry">{top}{_html(Table([], rows)) if rows else ""}</section>'
        case Table(rows=[]):
            return f'<p class="sub">{_html_text(block.empty)}</p>'
        case Table([], rows):
            pairs = (
                f"<dt>{_html_text(label)}</dt><dd>{_html_text(value)}</dd>" for label, value in rows
            )
            return f"<dl>{''.join(pairs)}</dl>"
        case Table(headings, rows):
            head = "".join(f'<th scope="col">{_html_text(heading)}</th>' for heading in headings)
            body = "\n".join(f"<tr>{''.join(map(_cell, row))}</tr>" for row in rows)
            return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
    return f'<div class="chart">{"".join(_chart(block))}</div>' if block.rows else ""


def _cell(value: object) -> str:
    text = _html_text(value)
    is_short = isinstance(value, Mark) or len(text) <= 24
    return f'<td class="short">{text}</td>' if is_short else f"<td>{text}</td>"


def _chart(chart: Bars) -> Iterator[str]:
    longest = _longest_bar(chart)
    for name, counts in chart.rows:
        parts = [(mark, count) for mark, count in zip(chart.series, counts, strict=True) if count]
        bars = "".join(
            f'<svg class="{mark.tone}" width="{count / longest:.2%}"></svg>'
            for mark, count in parts
        )
        words = ", ".join(f"{count:,} {mark}" for mark, count in parts)
        yield f'<span>{_html_text(name)}</span><span class="bar">{bars}</span>'
        yield f'<span class="sub">{_html_text(words)}</span>'


def _longest_bar(chart: Bars) -> int:
    return max((sum(counts) for _, counts in chart.rows), default=0) or 1
