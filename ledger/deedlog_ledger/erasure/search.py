"""Finds text and data subjects by reading the log through, which leaves no index to erase."""

import json
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace

from deedlog.answers.episodes import Match
from deedlog.errors import InvalidInput
from deedlog.format.records import Record
from deedlog.format.subjects import subjects_of
from deedlog.log import Log, Selection, about, is_run
from deedlog_ledger.erasure.citations import Citations

_ESCAPES = re.compile(r'(?:\\(?:u[0-9a-fA-F]{4}|["\\/bfnrt]))+')
_NEEDS_ESCAPE = re.compile(r'["\\/\x00-\x1f]')
_LAYERS = 3  # a tool's arguments are often JSON inside a string, and in a span once more
_LISTED = 20


class SearchText:
    """Matches any of the given texts, whatever their case, Unicode form or JSON escapes."""

    def __init__(self, *texts: str) -> None:
        if not all(text.strip() for text in texts):
            raise InvalidInput("the text to look for is empty")
        self._given = "|".join(map(re.escape, texts))
        self._texts = list(map(_fold, texts))
        self._is_plain = not any(map(_NEEDS_ESCAPE.search, texts))

    def _is_in(self, text: str) -> bool:
        return any(map(_fold(text).__contains__, self._texts))

    def in_content(self, record: Record) -> bool:
        return bool(record.content and self._in_json(record.content))

    def in_envelope(self, record: Record) -> bool:
        return self._in_json(record.statement_bytes) and any(
            map(self._is_in, _strings(record.event.fields()))
        )

    def removed_from(self, words: str) -> str:
        """Replace each match in `words` with an ellipsis, or all of `words` if a match remains."""
        words = re.sub(self._given, "…", words, flags=re.IGNORECASE)
        return "…" if self._in_json(json.dumps(words).encode()) else words

    def _in_json(self, document: bytes) -> bool:
        text = document.decode(errors="replace")
        if self._is_plain and "\\u" not in text and not self._is_in(text):
            return False
        for _ in range(_LAYERS):
            text = _ESCAPES.sub(lambda escapes: json.loads(f'"{escapes[0]}"'), text)
            if self._is_in(text):
                return True
            if "\\" not in text:
                break
        return False


def is_start_with_subjects(record: Record) -> bool:
    return record.event.type == "episode.started" and bool(subjects_of(record))


def find(log: Log, text: SearchText, period: Selection, after: int = -1) -> Iterator[Match]:
    """The episodes that hold the text within a period, each once, by their first match.

    A record that belongs to no run, such as a span that has made no episode, is listed under its
    own reserved name. So an empty answer means that no record holds the text.
    """
    citations = Citations(log)

    def holders(record: Record) -> frozenset[str]:
        if not (text.in_content(record) or text.in_envelope(record)):
            return frozenset()
        episode = record.event.episode
        citing = record.event.type == "span" and citations.runs_citing({record.index: episode})
        return citing or citations.runs_of(record) or frozenset([episode])

    def matches(name: str) -> Iterator[Record]:
        places = {name}
        if is_run(name):
            places.add(about(name))
            for record in log.scan(Selection(episode=name, content=False)):
                if b'"evidence"' in record.leaf or b'"quotes"' in record.leaf:
                    cited = citations.spans((*record.event.evidence, *record.event.quotes))
                    places |= {span.event.episode for span in cited}
        for episode in places:
            for record in log.scan(replace(period, episode=episode)):
                if name in holders(record):
                    yield Record(record.index, record.leaf)

    seen: set[str] = set()
    for record in log.scan(replace(period, start=max(period.start, after + 1))):
        for name in sorted(holders(record) - seen):
            seen.add(name)
            found = sorted(matches(name), key=lambda match: match.index)
            if found and found[0].index > after:
                yield {
                    "episode": name,
                    "matches": len(found),
                    "first": found[0].index,
                    "recorded_at": found[0].header.recorded_at,
                    "records": [match.index for match in found[:_LISTED]],
                    "events": [match.event.id for match in found[:_LISTED]],
                }


def _fold(text: str) -> str:
    return text.lower() if text.isascii() else unicodedata.normalize("NFC", text.casefold())


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _strings(member)
