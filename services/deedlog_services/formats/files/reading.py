"""Reads files and folders into events, transcripts and spans, each with its place in the file."""

import errno
import os
import sys
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO

from deedlog.errors import InvalidInput
from deedlog.format.framing import Item
from deedlog.format.statements import is_signed_form
from deedlog.io.text import counted
from deedlog_services.formats import exports
from deedlog_services.formats.exports.entries import ExportNote, ExportPart, hex_id
from deedlog_services.formats.files import documents, others, traces
from deedlog_services.formats.files.additions import with_outcomes, with_posts, with_rules
from deedlog_services.formats.files.event_folders import EventFolder, gathered
from deedlog_services.formats.files.found import (
    EventEntry,
    ExportRemark,
    Found,
    Remark,
    SpanEntry,
    TranscriptEntry,
    Unreadable,
)
from deedlog_services.formats.files.remarks import without_remarks
from deedlog_services.formats.messages.message import Transcript
from deedlog_services.formats.messages.naming import episode_id, named_by
from deedlog_services.formats.messages.programs import (
    continues,
    from_first_message,
    is_header,
    is_line,
    transcripts_in,
)
from deedlog_services.formats.messages.transcripts import transcript_events
from deedlog_services.formats.outcomes import OutcomeRule
from deedlog_services.formats.roster import Roster
from deedlog_services.formats.spans import logs, otlp
from deedlog_services.formats.spans.mapping import SpanRule

STDIN = Path("-")
_DATA_SUFFIXES = {".json", ".jsonl", ".ndjson", ".pb", ".binpb", ".traj", ".eval", ".parquet"}
_UNKNOWN = "not an event, a chat transcript or an OpenTelemetry trace"
# A file in which this many values in a row are unreadable from the start is of another kind.
_MAX_LEADING_PROBLEMS = 1000


def read(
    paths: Iterable[Path],
    roster: Roster,
    note: Callable[[str], None] = lambda _: None,
    rules: Sequence[SpanRule] = (),
    outcome_rules: Sequence[OutcomeRule] = (),
) -> Iterator[Found]:
    """Yield every entry in the files, in order, with the user's roster and rules applied.

    `note` is called with a message for each file or record that is skipped on purpose, and for
    scores that decide nothing.
    """
    files = [file for path in paths for file in _files(path)]  # a wrong path stops it at once
    found = chain.from_iterable(
        _read_folder(source) if isinstance(source, EventFolder) else _read_file(*source, note)
        for source in gathered(files)
    )
    kept = without_remarks(found, note, outcome_rules)
    posted = with_posts(kept, roster) if roster else kept
    mapped = with_rules(posted, rules) if rules else posted
    return with_outcomes(mapped, list(outcome_rules)) if outcome_rules else mapped


def _files(path: Path) -> list[tuple[Path, bool]]:
    """List the files at a path, each with whether the user named it or only its folder."""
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


def _read_folder(folder: EventFolder) -> Iterator[Found]:
    stem = unicodedata.normalize("NFC", folder.path.name)
    return _read_values(folder.items(), str(folder.path), stem)


def _read_file(path: Path, is_named: bool, note: Callable[[str], None]) -> Iterator[Found]:
    name = "standard input" if path == STDIN else str(path)
    plain = Path("stdin") if path == STDIN else path
    plain = plain.with_suffix("") if plain.suffix.lower() == ".gz" else plain
    with nullcontext(sys.stdin.buffer) if path == STDIN else path.open("rb") as stream:
        found = _read_stream(stream, name, unicodedata.normalize("NFC", plain.stem))
        problems: list[Unreadable] = []
        for first in islice(found, _MAX_LEADING_PROBLEMS):
            if not isinstance(first, Unreadable):
                yield from chain(problems, [first], found)
                return
            problems.append(first)
        is_data = plain.suffix.lower() in _DATA_SUFFIXES
        if not is_named and (
            not is_data or all(problem.reason == _UNKNOWN for problem in problems)
        ):
            advice = (problem.reason for problem in problems if problem.reason.startswith("this "))
            why = next(advice, "it holds no events, transcript or trace")
            note(f"{name}: passed over, since {why}")
        elif not problems:
            yield Unreadable(name, "is empty, or holds only an empty list")
        elif is_data or path == STDIN or len(problems) == 1:
            yield from chain(problems, found)
        else:
            yield Unreadable(problems[0].where, f"{problems[0].reason}; the file is {_UNKNOWN}")


def _read_stream(stream: BinaryIO, name: str, stem: str) -> Iterator[Found]:
    try:
        unpacked = documents.unpacked(stream)
        if refusal := others.refusal_by_start(unpacked.peek(4096)[:4096]):
            yield Unreadable(name, refusal)
        elif traces.is_protobuf(unpacked.peek(4096)):
            for request in traces.protobuf_requests(unpacked):
                yield from _spans(name, otlp.split(request))
        else:
            yield from _read_values(documents.values(unpacked), name, stem)
    except documents.BROKEN as error:
        yield Unreadable(name, documents.broken(error))
    except InvalidInput as error:
        yield Unreadable(name, str(error))


def _read_values(items: Iterable[Item], name: str, stem: str) -> Iterator[Found]:
    # Messages that stand alone, as lines or as a document's members, make one transcript.
    loose: list[Any] = []
    first_place = name
    for item in _members(items):
        where = f"{name}:{item.line}"
        value: Any = None if item.error else item.value
        try:
            if continues(loose, value):
                loose.append(value)
            elif (spans := traces.spans_in(value)) is not None:
                yield from _spans(where, spans)
            elif found := transcripts_in(value):
                yield from _transcripts(where, stem, found)
            elif is_line(value):
                first_place = first_place if loose else where
                loose.append(value)
            elif is_header(value):
                yield Remark(where, f"the header line {value['type'][:80]!r} is passed over")
                loose += [value] if loose else []
            elif _is_event(value) and not (loose and "episode" not in value):
                yield EventEntry(where, value)
            else:
                yield Unreadable(where, item.error or others.refusal_of(value) or _UNKNOWN)
                loose += [value] if loose else []  # later messages keep their numbers
        except InvalidInput as error:
            yield Unreadable(where, str(error))
    found = [run for run in (loose and transcripts_in(loose)) or () if any(run.messages)]
    for transcript in found:  # its gaps have been reported, each with its line
        said = filter(None, transcript.messages)
        if transcript.beginning and all(message.is_instruction for message in said):
            yield Remark(first_place, "this session holds only the program's own notes")
            continue
        yield _entry(first_place, stem, named_by(from_first_message(loose)), transcript)
    if loose and not found:
        yield Unreadable(first_place, "this session holds no message")


def _members(items: Iterable[Item]) -> Iterator[Item]:
    for item in items:
        if item.error is None and type(item.value) is list and not _is_transcript(item.value):
            yield from _members(Item(item.line, "", member) for member in item.value)
        else:
            yield item


def _is_transcript(members: list[Any]) -> bool:
    """Whether a list holds messages. An exported score has a name and a value too."""
    return any(is_line(member) and exports.spans_in(member) is None for member in members)


def _is_event(value: Any) -> bool:
    """Whether the value is meant as an event. Validating it is left to the ledger."""
    if not isinstance(value, dict):
        return False
    return is_signed_form(value) or "episode" in value or {"id", "type"} <= value.keys()


def _spans(where: str, entries: Iterable[ExportPart | None]) -> Iterator[Found]:
    """Wrap each span as an entry. A None stands for a log record that is not kept."""
    skipped = 0
    for entry in entries:
        match entry:
            case None:
                skipped += 1
            case ExportNote():
                yield ExportRemark(where, entry.text, hex_id(entry.if_childless, 32))
            case InvalidInput():
                yield Unreadable(where, str(entry))
            case _:
                yield SpanEntry(where, entry)
    if skipped:
        yield Remark(where, f"{counted(skipped, 'record')} passed over, since {logs.NOT_KEPT}")


def _entry(where: str, stem: str, whole: Any, transcript: Transcript) -> TranscriptEntry:
    """A transcript is named after the `whole` of it, and a session after its beginning."""
    name = episode_id(stem, whole)
    if transcript.beginning is None:
        return TranscriptEntry(where, transcript_events(name, transcript))
    events = transcript_events(episode_id(stem, transcript.beginning), transcript)
    return TranscriptEntry(where, events, name)


def _transcripts(where: str, stem: str, found: list[Transcript]) -> Iterator[Found]:
    for transcript in found:
        for number in transcript.unreadable:
            yield Unreadable(where, f"message {number} needs a 'role' or 'name', and a 'content'")
        if any(transcript.messages):
            yield _entry(where, stem, transcript.source, transcript)
        else:
            yield Unreadable(where, "this run holds no message")
