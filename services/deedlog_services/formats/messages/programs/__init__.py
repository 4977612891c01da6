"""One module for each program whose saved runs are more than a list of chat messages.

Each module's `read` returns the runs in a document or in a list of lines, or None if another
program wrote the value.
"""

import re
from itertools import dropwhile
from typing import Any

from deedlog_services.formats.messages.message import Transcript
from deedlog_services.formats.messages.programs import (
    atif,
    claude_code,
    codex,
    codex_stream,
    gemini_cli,
    gemini_stream,
    inspect_ai,
    openhands,
    openhands_sdk,
    pi,
    plain,
    sessions,
    swe_agent,
)

_SESSIONS = (claude_code, codex, codex_stream, gemini_cli, gemini_stream, pi, openhands_sdk)
_PROGRAMS = (*_SESSIONS, atif, inspect_ai, openhands, swe_agent, plain)
_HEADER_TYPE = re.compile(
    r"session(?:[._-](?:start|meta|info|header))?|\w+_change|header|meta(?:data)?"
)


def transcripts_in(value: Any) -> list[Transcript] | None:
    """The runs in `value`, read by the first module that recognises it; None if none does."""
    return next((found for program in _PROGRAMS if (found := program.read(value))), None)


def is_line(value: Any) -> bool:
    """Whether `value` is a single message or session line, and so only a part of a transcript."""
    return any(program.is_line(value) for program in (plain, openhands, *_SESSIONS))


def from_first_message(lines: list[Any]) -> list[Any]:
    """The lines without the header of a session of pi, which is no part of its episode's id."""
    if not pi.is_line(lines[0]):
        return lines
    return list(dropwhile(lambda line: not plain.is_line(line), lines)) or lines


def is_header(value: Any) -> bool:
    """Whether `value` describes the session of a program that has no adapter, and is no message."""
    return sessions.is_typed(value) and _HEADER_TYPE.fullmatch(value["type"]) is not None


def continues(lines: list[Any], value: Any) -> bool:
    """Whether `value` belongs to a session that `lines` began, whose adapter accounts for it."""
    is_session = bool(lines) and any(program.is_line(lines[0]) for program in _SESSIONS)
    return is_session and (sessions.is_typed(value) or openhands_sdk.is_state(value))
