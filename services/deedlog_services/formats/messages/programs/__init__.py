"""One module for each program whose saved runs are more than a list of chat messages.

Each module's `read` returns the runs in a document or in a list of lines, or None if another
program wrote the value.
"""

from typing import Any

from deedlog_services.formats.messages.message import Transcript
from deedlog_services.formats.messages.programs import (
    atif,
    claude_code,
    codex,
    inspect_ai,
    openhands,
    plain,
    swe_agent,
)

_PROGRAMS = (claude_code, codex, atif, inspect_ai, openhands, swe_agent, plain)


def transcripts_in(value: Any) -> list[Transcript] | None:
    """The runs in `value`, read by the first module that recognises it; None if none does."""
    return next((found for program in _PROGRAMS if (found := program.read(value))), None)


def is_line(value: Any) -> bool:
    """Whether `value` is a single message or session line, and so only a part of a transcript."""
    return any(program.is_line(value) for program in (plain, claude_code, codex, openhands))
