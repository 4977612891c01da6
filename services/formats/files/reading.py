"""Reads files and folders into events, each with the place that it came from."""

import errno
import os
import sys
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO

from deedlog.errors import InvalidInput
from deedlog.format.framing import Item
from deedlog.format.statements import is_signed_form
from services.formats.files import documents, traces
from services.formats.messages.message import is_message
from services.formats.messages.transcripts import messages_in, transcript_events
from services.formats.roster import Roster
from services.formats.spans import otlp

STDIN = Path("-")
_DATA_SUFFIXES = {".json", ".jsonl", ".ndjson", ".pb", ".binpb"}
_UNKNOWN = "not an event, a chat transcript or an OpenTelemetry trace"
# A file in which this many values in a row are unreadable from the start is of another kind.
_PATIENCE = 1000


@dataclass(frozen=True, slots=True)
class EventEntry:
    """An event as the file gives it; the ledger has yet to check it."""

    where: str
    event: dict[str, Any]


@dataclass(frozen=True, slots=True)
class SpanEntry:
    """One span with its resource and scope, as a member of OTLP's `resourceSpans`."""

    where: str
    span: dict[str, Any]


@dataclass(frozen=True, slots=True)
class Unreadable:
    where: str
    reason: str

    def __str__(self) -> str:
        return f"{self.where}: {self.reason}"


Found = EventEntry | SpanEntry | Unreadable


def read(
    paths: Iterable[Path], roster: Roster, note: Callable[[str], None] = lambda _: None
) -> Iterator[Found]:
    """All that is in the files, in order. `note` hears of each file that a folder's walk skips."""
    files = [each for path in paths for each in _files(path)]  # a wrong path stops it at once
    found = chain.from_iterable(_read_file(path, is_named, note) for path, is_named in files)
    return _with_posts(found, roster) if roster else found


def _files(path: Path) -> list[tuple[Path, bool]]:
    """Each file, and whether the user named it."""
    if path != STDIN and not path.exists():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
    if path == STDIN or not path.is_dir():
        return [(path, True)]

    def fail(error: OSError) -> None:
        raise error

    files = []
    for folder, folders, names in os.walk(path, onerror=fail):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        inside = (Path(folder, name) for name in sorted(names) if not name.startswith("."))
        files += [(file, False) for file in inside if file.is_file()]
    if not files:
        raise InvalidInput(f"the folder {path} holds no files")
    return files


def _read_file(path: Path, is_named: bool, note: Callable[[str], None]) -> Iterator[Found]:
    name = "standard input" if path == STDIN else str(path)
    plain = Path("stdin") if path == STDIN else path
    plain = plain.with_suffix("") if plain.suffix.lower() == ".gz" else plain
    with nullcontext(sys.stdin.buffer) if path == STDIN else path.open("rb") as stream:
        found = _read_stream(stream, name, unicodedata.normalize("NFC", plain.stem))
        problems: list[Unreadable] = []
        for first in islice(found, _PATIENCE):
            if not isinstance(first, Unreadable):
                yield from chain(problems, [first], found)
                return
            problems.append(first)
        is_data = plain.suffix.lower() in _DATA_SUFFIXES
        if not is_named and (not is_data or all(it.reason == _UNKNOWN for it in problems)):
            note(f"{name}: passed over, since it holds no events, transcript or trace")
        elif not problems:
            yield Unreadable(name, "is empty, or holds only an empty list")
        elif is_data or path == STDIN or len(problems) == 1:
            yield from chain(problems, found)
        else:
            yield Unreadable(problems[0].where, f"{problems[0].reason}; the file is {_UNKNOWN}")


def _read_stream(stream: BinaryIO, name: str, stem: str) -> Iterator[Found]:
    try:
        unpacked = documents.unpacked(stream)
        if traces.is_protobuf(unpacked.peek(4096)):
            for request in traces.protobuf_requests(unpacked):
                yield from _spans(name, request)
        else:
            yield from _read_values(documents.values(unpacked), name, stem)
    except documents.BROKEN as error:
        yield Unreadable(name, documents.broken(error))
    except InvalidInput as error:
        yield Unreadable(name, str(error))


def _read_values(items: Iterable[Item], name: str, stem: str) -> Iterator[Found]:
    # Messages that stand alone, as lines or as a document's members, make one transcript.
    loose: list[Any] = []
    began = name
    for item in _members(items):
        where = f"{name}:{item.line}"
        value: Any = None if item.error else item.value
        if traces.is_request(value):
            yield from _spans(where, value)
        elif messages_in(value) is not None:
            yield from _transcript(where, stem, value)
        elif is_message(value):
            began = began if loose else where
            loose.append(value)
        elif _is_event(value):
            yield EventEntry(where, value)
        else:
            yield Unreadable(where, item.error or _UNKNOWN)
            loose += [None] if loose else []  # later messages keep their numbers
    if loose:
        for found in _transcript(began, stem, loose):
            if isinstance(found, EventEntry):  # its gaps have been reported, each with its line
                yield found


def _members(items: Iterable[Item]) -> Iterator[Item]:
    for item in items:
        if item.error is None and type(item.value) is list and not any(map(is_message, item.value)):
            yield from (Item(item.line, "", member) for member in item.value)
        else:
            yield item


def _is_event(value: Any) -> bool:
    """Whether it is meant as one. The ledger says what is wrong with it."""
    if not isinstance(value, dict):
        return False
    return is_signed_form(value) or "episode" in value or {"id", "type"} <= value.keys()


def _spans(where: str, request: Any) -> Iterator[Found]:
    try:
        for span in otlp.split(request):
            yield SpanEntry(where, span)
    except InvalidInput as error:
        yield Unreadable(where, str(error))


def _transcript(where: str, stem: str, transcript: Any) -> Iterator[Found]:
    for number, message in enumerate(messages_in(transcript) or ()):
        if not is_message(message):
            yield Unreadable(where, f"message {number} needs a 'role' or 'name', and a 'content'")
    for event in transcript_events(stem, transcript):
        yield EventEntry(where, event)


def _with_posts(found: Iterable[Found], roster: Roster) -> Iterator[Found]:
    """Fill in roles and teams, unless the agent has stated its own in that episode."""
    stated: set[tuple[str, str, str]] = set()
    for each in found:
        if isinstance(each, SpanEntry):
            traces.add_roster(each.span, roster)
        elif isinstance(each, EventEntry) and (agent := str(each.event.get("agent"))) in roster:
            for field, value in roster[agent]:
                key = (str(each.event.get("episode")), agent, field)
                if each.event.get(field) not in (None, value):
                    stated.add(key)
                elif value and key not in stated:
                    each.event[field] = value
        yield each
