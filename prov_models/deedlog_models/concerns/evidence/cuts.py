"""Finds the place where a result says that it is cut, or that it has more pages."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from deedlog.answers.attribution import Quote
from deedlog_models.calls.deeds import words_in
from deedlog_models.concerns.run.passages import RunPassage, pattern

_MORE_FLAG = re.compile(
    r"(?:has |is )?(?:more(?: \w+)?|next(?: page)?|(?:\w+ )?truncated|partial|incomplete(?: \w+)?)"
)
_NEXT_PAGE = re.compile(
    r"(?:odata )?next(?: page)?(?: (?:cursor|token|link|url|offset|marker|records url|uri))?"
    r"|cursor|continuation token|last evaluated key"
)
_TOTAL = re.compile(r"count|total(?: (?:count|results|items|rows|records|size|hits|matches))?")
_PAGE_COUNTS = ("total pages", "pages", "page count", "last page", "num pages")
_PAGING = ("page", "offset", "start at", "limit", "max results")
_CUT_TEXT = pattern(
    r"(?:output|results?|response|content|file|list|text|logs?|rows|lines|characters|chars"
    r"|bytes) (?:\w+ ){0,2}(?:truncated|omitted|cut off|clipped)|truncated (?:at|to|after)"
    r"|(?:(?<=[\[(<.…] )|(?<=[\[(<.…]))truncated|(?<=\.\.\. )(?:and )?\d+ more"
    r"|\d[\d,]* more (?:\w+ )?(?:rows?|results?|lines?|items?|records?|entries|files|matches"
    r"|pages?|not shown)|more (?:results|rows|pages|items|records) (?:are )?(?:available|exist"
    r"|remain)|(?:showing|displaying|returned|first|top|(?P<page>page)s?|lines|rows"
    r"|results) (?:\w+ ){0,2}?(?:\d+ ?(?:-|–|to) ?)?(?P<shown>\d[\d,]{0,15})(?: \w+)? (?:of"
    r"|out of|/) (?:about )?(?P<total>\d[\d,]{0,15})|rel=\"?next"
    r"|(?:row )?limit (?:of \d+ (?:\w+ )?)?reached|next[_ ]?(?:page[_ ]?token"
    r"|cursor)[:=] ?(?!n)\w+"
)
# Most texts have none of these, and need not be searched for the pattern above.
_CUT_HINTS = (
    "runcated",
    "TRUNC",
    "omitted",
    "cut off",
    "clipped",
    "ore ",
    " of ",
    "next",
    "reached",
)


class CutNotice(NamedTuple):
    """A result's own word that it is not the whole, with the counts of items that it gives."""

    quote: Quote
    total: str | None
    shown: int | None
    is_count_only: bool = False  # only its total shows it, as the last page's would too


def sign_of_cut(result: Sequence[RunPassage]) -> CutNotice | None:
    """The passage by which a result says that it is cut, or that it has more pages."""
    list_name, shown = _main_list(result)
    fields = {
        " ".join(words_in(passage.leaf.label)): passage
        for passage in result
        if len(passage.text) < 2000 and not any(isinstance(at, int) for at in passage.leaf.path[3:])
        if not isinstance(passage.leaf.path[-2 if len(passage.leaf.path) > 1 else 0], int)
    }
    counts = {name: int(field.text) for name, field in fields.items() if _is_count(field.text)}
    totals = [name for name in counts if _TOTAL.fullmatch(name) or name == f"total {list_name}"]
    total_name = max(totals, key=counts.__getitem__, default=None)
    total = fields[total_name] if total_name and counts[total_name] > (shown or 0) else None
    for name, field in fields.items():
        is_flag = field.text == "true" and _MORE_FLAG.fullmatch(name)
        is_next = field.text not in ("false", "0", "null", "None") and _NEXT_PAGE.fullmatch(name)
        if (
            is_flag
            or is_next
            or (name in _PAGE_COUNTS and counts.get("page", 1e99) < counts.get(name, 0))
        ):
            return CutNotice(field.quote(), total.text if total else None, shown)
    last_read = (
        re.fullmatch(r"\d+-(\d{1,9})", fields["pages returned"].text)
        if "pages returned" in fields
        else None
    )
    if last_read and int(last_read[1]) < max(counts.get(name, 0) for name in _PAGE_COUNTS):
        return CutNotice(fields["pages returned"].quote(), None, None)
    if notice := next(filter(None, map(_notice_in_text, result)), None):
        return notice._replace(shown=notice.shown or shown)
    is_paged = total_name not in ("total", "count") or not counts.keys().isdisjoint(_PAGING)
    if total and shown and is_paged and counts.keys().isdisjoint(_PAGE_COUNTS):
        return CutNotice(total.quote(), total.text, shown, is_count_only=True)
    return None


def _is_count(text: str) -> bool:
    return text.isdecimal() and len(text) < 16


def _main_list(result: Sequence[RunPassage]) -> tuple[str, int | None]:
    """The name and the length of the outermost list in a result, if it has one."""
    items = {
        passage.leaf.path[: at + 1]
        for passage in result
        for at, part in enumerate(passage.leaf.path[:6])
        if isinstance(part, int) and passage.leaf.path[at + 1 : at + 2] != ("text",)
    }
    lengths = Counter(item[:-1] for item in items)
    path = min(lengths, key=lambda path: (len(path), -lengths[path], str(path)), default=None)
    return (" ".join(words_in(str(path[-1]))), lengths[path]) if path else ("", None)


def _notice_in_text(passage: RunPassage) -> CutNotice | None:
    """A notice such as "showing 20 of 57". It stands at the start or the end of a long text."""
    text = passage.text
    if not any(hint in text for hint in _CUT_HINTS):
        return None
    middle = (found.start() - 40 for found in re.finditer("runcated|omitted", text[1000:-1000]))
    for start in (0, max(1000, len(text) - 1000), *(1000 + at for at in list(middle)[:5])):
        for found in _CUT_TEXT.finditer(text, start, start + 1100):
            shown, total = (
                int((found[name] or "0").replace(",", "")) for name in ("shown", "total")
            )
            if not total or shown < total:
                quote = passage.quote_around(*found.span())
                is_of_items = total and not found["page"]
                return CutNotice(quote, *((str(total), shown) if is_of_items else (None, None)))
    return None
