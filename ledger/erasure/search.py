"""Finds text and data subjects by reading the log through, which leaves no index to erase."""

import json
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace

from deedlog.answers.episodes import Match
from deedlog.errors import InvalidInput
from deedlog.format.records import Record
from deedlog.log import Log, Selection, is_run
from ledger.erasure.citations import Citations

_ESCAPES = re.compile(r'(?:\\(?:u[0-9a-fA-F]{4}|["\\/bfnrt]))+')
_NEEDS_ESCAPE = re.compile(r'["\\/\x00-\x1f]')
_LAYERS = 3  # a tool's arguments are often JSON inside a string, and in a span once more
_LISTED = 20


class SearchText:
    """Any of some texts, in any case, any Unicode normal form and any JSON spelling."""

    def __init__(self, *texts: str) -> None:
        if not all(each.strip() for each in texts):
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

    def in_ids(self, record: Record) -> bool:
        if not self._in_json(record.statement_bytes):
            return False
        event = record.event
        artifacts = (*event.used, *event.generated, *event.cites)
        ids = (event.episode, event.id, event.task, *(x for a in artifacts for x in (a.id, a.uri)))
        return any(self._is_in(each) for each in ids if each)

    def removed_from(self, words: str) -> str:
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


def subjects_of(record: Record) -> set[str]:
    """The names in `data.subjects`. A lone name, or an integer, counts as if it were listed."""
    content = record.content or b""
    if b"subjects" not in content and b"\\u00" not in content:
        return set()
    named = record.data.get("subjects")
    names = named if isinstance(named, list) else [named]
    return {spelt(str(name)) for name in names if type(name) in (str, int)}


def covers_episode(record: Record) -> bool:
    return record.event.type == "episode.started" and bool(subjects_of(record))


def spelt(subject: str) -> str:
    """One spelling of a subject's name. Case counts, since it is an identifier."""
    return unicodedata.normalize("NFC", subject.strip())


def find(log: Log, text: SearchText, period: Selection, after: int = -1) -> Iterator[Match]:
    """The episodes that hold the text within a period, each once, by their first match."""
    citations = Citations(log)

    def holders(record: Record) -> frozenset[str]:
        in_content = text.in_content(record)
        if not (in_content or text.in_ids(record)):
            return frozenset()
        if is_run(episode := record.event.episode):
            return frozenset([episode])
        if in_content and record.event.type == "span":
            return citations.runs_citing({record.index: episode}) or citations.runs_in(episode)
        return frozenset()

    def matches(name: str) -> Iterator[Record]:
        traces = set()
        for record in log.scan(Selection(episode=name, content=False)):
            if b'"evidence"' in record.leaf or b'"quotes"' in record.leaf:
                cited = citations.spans((*record.event.evidence, *record.event.quotes))
                traces |= {span.event.episode for span in cited}
        for episode in (name, *traces):
            records = log.scan(replace(period, episode=episode))
            yield from (Record(each.index, each.leaf) for each in records if name in holders(each))

    seen: set[str] = set()
    for record in log.scan(replace(period, start=max(period.start, after + 1))):
        for name in sorted(holders(record) - seen):
            seen.add(name)
            found = sorted(matches(name), key=lambda each: each.index)
            if found and found[0].index > after:
                yield {
                    "episode": name,
                    "matches": len(found),
                    "first": found[0].index,
                    "recorded_at": found[0].header.recorded_at,
                    "records": [each.index for each in found[:_LISTED]],
                    "events": [each.event.id for each in found[:_LISTED]],
                }


def _fold(text: str) -> str:
    return text.lower() if text.isascii() else unicodedata.normalize("NFC", text.casefold())


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _strings(member)
