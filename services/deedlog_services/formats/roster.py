"""A roster gives agents the roles and teams that their transcripts and traces leave unsaid."""

import csv
import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from deedlog.errors import InvalidInput
from deedlog.events import Name, Value, describe
from deedlog.format import strictjson
from deedlog.io.text import decode_text
from deedlog.io.toml import read_toml
from deedlog_services.formats.names import name_key


class RosterEntry(Value):
    """The role and the team that a roster gives to one agent."""

    role: Name | None = None
    team: Name | None = None


Roster = Mapping[str, RosterEntry]
_ROSTER = TypeAdapter(dict[Name, RosterEntry])
_EXAMPLE = '{"biller": {"role": "executor", "team": "support"}}'


def by_name_key(roster: Roster) -> dict[str, RosterEntry]:
    """The roster under `name_key`, so that an agent is found in any case or Unicode form."""
    return {name_key(name): post for name, post in roster.items()}


def read_roster(path: Path) -> Roster:
    """Read JSON, TOML, or a table with the columns agent, role and team."""
    try:
        text = decode_text(path.read_bytes(), strict=True).lstrip("\ufeff \r\n")
        if path.suffix.lower() == ".toml":
            posts = read_toml(text.encode())
        elif text.lstrip().startswith(("{", "[")):
            posts = strictjson.loads(text)
        else:
            posts = _table(text)
        if not isinstance(posts, dict):
            raise InvalidInput(f"must be an object such as {_EXAMPLE}")
        return _ROSTER.validate_python(posts, extra="forbid")
    except ValidationError as error:
        problem = describe(error).partition(" (the nearest")[0]
        raise InvalidInput(f"the roster {path}: {problem}; it should be like {_EXAMPLE}") from None
    except (InvalidInput, csv.Error) as error:
        raise InvalidInput(f"the roster {path}: {error}") from None


def _table(text: str) -> dict[str, dict[str, Any]]:
    if text.lower().startswith("sep="):  # a spreadsheet's hint
        text = text.partition("\n")[2]
    for delimiter in ",;\t":
        rows = csv.reader(
            io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True
        )
        cells = ([cell.strip().lower() for cell in row] for row in rows)
        # A title may stand above the headings.
        if columns := next(
            (row for row in cells if "agent" in row and {"role", "team"} & {*row}), []
        ):
            break
    else:
        raise InvalidInput(f"must be like {_EXAMPLE}, or a table headed agent,role,team")
    posts: dict[str, dict[str, Any]] = {}
    for row in rows:
        named = {name: cell.strip() for name, cell in zip(columns, row, strict=False) if name}
        if not any(named.values()) or [cell.strip().lower() for cell in row] == columns:
            continue
        if not named.get("agent"):
            raise InvalidInput(f"line {rows.line_num} names no agent")
        post = {name: named.get(name) or None for name in RosterEntry.model_fields}
        if posts.setdefault(named["agent"], post) != post:
            raise InvalidInput(f"line {rows.line_num} gives {named['agent']!r} a second post")
    return posts
