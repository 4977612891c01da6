"""One module for each program whose saved runs are more than a list of chat messages.

Each has `read`, which gives the runs in a document or in a list of lines, or None if it is not its.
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
    return next((found for each in _PROGRAMS if (found := each.read(value))), None)


def is_line(value: Any) -> bool:
    """Whether it is one of the values that together make a transcript."""
    return any(each.is_line(value) for each in (plain, claude_code, codex, openhands))
