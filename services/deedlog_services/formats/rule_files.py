"""Loads a user's rules from a TOML file, or from the span that carried them to a ledger."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from deedlog.errors import InvalidInput
from deedlog.events import describe
from deedlog.io.toml import read_toml
from deedlog_services.formats.payloads import parsed
from deedlog_services.formats.spans.span import Span

_Rules = TypeVar("_Rules", bound=BaseModel)


def read_rules(path: Path, kind: type[_Rules], called: str, page: str) -> _Rules:
    """Read a TOML file as the model `kind`.

    An error refers to the file as `called`, and points to the reference page `page`.
    """
    try:
        return kind.model_validate(read_toml(path.read_bytes()))
    except (ValidationError, InvalidInput) as error:
        cause = describe(error) if isinstance(error, ValidationError) else error
        cause = str(cause).partition(" (the nearest")[0]
        raise InvalidInput(f"{called} {path}: {cause}; see docs/reference/{page}.md") from None


def carried(spans: Iterable[Span], attribute: str, kind: type[_Rules]) -> _Rules | None:
    """The rules in `attribute` of the last recorded span that holds valid ones, or None."""
    for span in sorted(spans, key=lambda span: -span.index):
        if given := span.get(attribute):
            with suppress(ValidationError):
                return kind.model_validate(parsed(given))
    return None
