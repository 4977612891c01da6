"""A service's log: one line for each entry, on standard error, with no content and no secret."""

import json
import logging
import sys
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

from deedlog.errors import DeedlogError
from deedlog.format import times
from deedlog.io.terminal import printable

# The text of any other exception may quote the value that caused it.
_SAFE_TO_QUOTE = (DeedlogError, OSError, ImportError)
_OURS = ("deedlog", "deedlog_ledger", "deedlog_models", "deedlog_services")
# Which of the services that share a process is at work.
SERVICE: ContextVar[str | None] = ContextVar("service", default=None)


class Formatter(logging.Formatter):
    """Formats a log entry as JSON or as text, leaving out error texts that may quote content."""

    def __init__(self, service: str, *, as_json: bool, quote_errors: bool = False) -> None:
        super().__init__()
        self._service = service
        self._as_json = as_json
        self._quote_errors = quote_errors

    def format(self, record: logging.LogRecord) -> str:
        message = record.getMessage()
        if record.name == "asyncio" and not self._quote_errors:
            message = message.partition("\n")[0]  # the rest shows a task's arguments and error
        entry: dict[str, Any] = {
            "time": times.stamp(datetime.fromtimestamp(record.created, UTC)),
            "level": record.levelname.lower(),
            "service": SERVICE.get() or self._service,
            "logger": record.name,
            "message": message,
        }
        if record.exc_info and (error := record.exc_info[1]):
            entry |= self._describe(error)
        if self._as_json:
            return json.dumps(entry)
        line = printable("{time} {service} {level} {message}".format_map(entry))
        details = [*entry.get("stack", ()), *([entry["error"]] if "error" in entry else ())]
        return "\n    ".join([line, *map(printable, details)])

    def _describe(self, error: BaseException) -> dict[str, Any]:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        quoted = self._quote_errors or isinstance(error, _SAFE_TO_QUOTE)
        frames = traceback.extract_tb(error.__traceback__)[-12:]
        return {
            "error": type(error).__name__ + (f": {error}" if quoted else ""),
            "stack": [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames],
        }


def configure(service: str, level: str, style: str) -> None:
    """Send this process's log to standard error, at the given level and in the given style."""
    as_json = style == "json" or (style == "auto" and not sys.stderr.isatty())
    handler = logging.StreamHandler()
    handler.setFormatter(Formatter(service, as_json=as_json, quote_errors=level == "debug"))
    # nats-py makes asyncio say this at the end of every TLS connection.
    handler.addFilter(lambda record: "eof_received() has no effect" not in str(record.msg))
    # Libraries stay at warnings: below that they log URLs and bodies.
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    for name in _OURS:
        logging.getLogger(name).setLevel(level.upper())
