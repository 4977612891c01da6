"""Settles how one span ended: well, in a failure, in a wait, or declined or stopped from outside.

A span's status is not enough. Libraries mark a wait or a cancellation as an error, and leave the
status of a failed call unset, or overwrite it with OK.
"""

from collections.abc import Mapping
from typing import Any

from deedlog_models.episodes.model import STOPPED
from deedlog_services.formats.halts import WAITING, halt_in, is_time_limit
from deedlog_services.formats.names import as_name
from deedlog_services.formats.payloads import (
    as_list,
    as_text,
    error_kind,
    failure_in,
    failure_kind,
    parsed,
)
from deedlog_services.formats.spans import chat
from deedlog_services.formats.spans.reading import STEP_KINDS, Kind, Reading
from deedlog_services.formats.spans.span import Span
from deedlog_services.formats.tools import ASKING


def settle_status(span: Span, reading: Reading) -> None:
    """Complete the reading's `failed`, `halt` and `paused`, once the dialects have read it."""
    if reading.halt:
        reading.failed = True
        return
    if reading.kind is Kind.AGENT and reading.of_output(chat.awaits_approval):
        reading.paused = reading.asks_approval = True
    if reading.kind is Kind.TOOL and reading.name in ASKING:
        reading.paused = True
    if reading.failed is None and reading.paused:
        reading.failed = False
        return
    is_tool, may_be_unreported = reading.kind is Kind.TOOL, reading.failed is None
    if reading.failed is None:
        reading.failed = span.is_error or bool(span.get("error.type"))
    if may_be_unreported and not reading.failed:
        shown = failure_in(reading.output, reading.name) if is_tool else None
        reading.failed = bool(shown) or _ended_in_an_exception(span, reading)
        reading.is_failure_guessed = reading.failed and shown != "stated"
    halt = halt_in(reading.output, is_error=reading.failed) if is_tool else None
    if halt and not reading.failed:
        reading.is_failure_guessed = True
    set_halt(reading, halt or (_halt_in_error(span) if reading.failed else None))
    if reading.kind is Kind.MODEL and not reading.failed and _finished_by_a_stop(span):
        set_halt(reading, STOPPED)


def set_halt(reading: Reading, halt: str | None) -> None:
    """Note that a call waits, or was declined or stopped. None changes nothing."""
    if halt == WAITING:
        reading.paused, reading.failed = True, False
    elif halt:
        reading.halt, reading.failed = halt, True


def error_message(span: Span, reading: Reading) -> str:
    """The error message of a span: from its exception, its status, or a failed tool's output."""
    text = _exception(span).get("exception.message")
    if isinstance(text, str) and text:
        return text
    is_result = reading.kind is Kind.TOOL and reading.failed
    result = as_text(reading.output)[:2000] if is_result else ""
    stated = _status_message(span)
    return (result or stated) if reading.halt else (stated or result)


def error_type_of(span: Span, reading: Reading) -> str | None:
    """The kind of a span's error, which is usually the exception's class without its module."""
    if reading.halt:
        return reading.halt
    for given in (span.get("error.type"), _exception(span).get("exception.type")):
        if (name := as_name(given)) and name != "_OTHER":
            parts = name.split(".")
            return parts[-1] if all(map(str.isidentifier, parts[-2:])) else name
    message = _status_message(span) or error_message(span, reading)
    if reading.kind is not Kind.TOOL:
        return error_kind(message)
    return error_kind(message) or failure_kind(reading.output) or failure_kind(message)


def _status_message(span: Span) -> str:
    """Langfuse's SDK may state an error in attributes alone, and leave the span's status unset."""
    if span.message or span.get("langfuse.observation.level") != "ERROR":
        return span.message
    return as_text(span.get("langfuse.observation.status_message") or "")


def _exception(span: Span) -> Mapping[str, Any]:
    return next((fields for name, fields in reversed(span.events) if name == "exception"), {})


def _ended_in_an_exception(span: Span, reading: Reading) -> bool:
    """Whether a call recorded an exception and has nothing to show that it got past it."""
    exception = _exception(span)
    if not exception or reading.kind not in STEP_KINDS:
        return False
    if str(exception.get("exception.escaped")).lower() == "true":
        return True
    has_result = reading.output not in (None, "", [], {}) or reading.usage.get("output_tokens")
    # A span that records its input would record a result too, so its running on shows nothing.
    return not has_result and (reading.input is not None or not span.outlasts_exception)


def _finished_by_a_stop(span: Span) -> bool:
    reasons = as_list(parsed(span.get("gen_ai.response.finish_reasons", "llm.finish_reason")))
    return any(reason in ("cancelled", "canceled", "aborted") for reason in reasons)


def _halt_in_error(span: Span) -> str | None:
    exception = _exception(span)
    given = (exception.get("exception.message"), exception.get("exception.type"))
    stated = (_status_message(span), span.get("error.type"))
    signs = [sign for sign in (*given, *stated) if type(sign) is str]
    halt = next(filter(None, (halt_in(sign, is_error=True) for sign in signs)), None)
    return None if halt == STOPPED and any(map(is_time_limit, signs)) else halt
