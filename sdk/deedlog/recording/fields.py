"""Sorts the keywords of a recording call into the event's envelope and its `data`."""

import math
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from enum import Enum
from functools import partial
from hashlib import sha256
from typing import Any, TypedDict

from deedlog.format.names import mend
from deedlog.recording.values import content_bytes, plain, text_of


class Named:
    """Something that stands for its name in an envelope: an agent or an episode."""

    name: str


class Step:
    """A recorded event. Give it to later ones as `parents`, `recovers` or `supersedes`."""

    __slots__ = ("episode", "id")

    def __init__(self, episode: str, id: str) -> None:
        self.episode = episode
        self.id = id

    def __repr__(self) -> str:
        return f"Step({self.episode!r}, {self.id!r})"


Steps = Step | str | Mapping[str, Any] | Iterable[Step | str | Mapping[str, Any]]
Artifacts = str | Mapping[str, Any] | Iterable[str | Mapping[str, Any]]


class Fields(TypedDict, total=False):
    """The keywords that every event takes."""

    id: object
    parents: Steps | None
    recovers: Steps | None
    supersedes: Step | str | None
    on_behalf_of: object
    used: Artifacts | None
    generated: Artifacts | None
    cites: Artifacts | None
    usage: Mapping[str, float | None] | None
    status: str | None
    error_type: str | None
    time: datetime | str | float | None
    started: datetime | str | float | None
    data: Mapping[str, object] | None


def artifact(id: object, content: object = None, *, uri: str | None = None) -> dict[str, str]:
    """An artifact for `used`, `generated` or `cites`. Of `content`, only the digest is kept."""
    found = {"id": as_id(id)}
    if content is not None:
        found["sha256"] = sha256(content_bytes(content)).hexdigest()
    return found if uri is None else found | {"uri": text_of(uri)}


def as_id(value: object, *, trim: bool = False) -> str:
    if type(value) is not str:
        value = value.name if isinstance(value, Named) else value
        value = text_of(value.value if isinstance(value, Enum) else value)
    return mend(value, trim=trim)


as_name = partial(as_id, trim=True)  # of an agent, a tool or the like


def split(given: Mapping[str, Any], episode: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """Sort keywords into the envelope and the data. Only one that no event has is an error."""
    envelope, data = {}, {}
    for key, value in given.items():
        if key in _CONTENT:
            if value is not None or key in ("input", "value"):
                # Erasure by subject looks for a list.
                data[key] = plain(list(_as_iterable(value)) if key == "subjects" else value)
        elif key not in _ENVELOPE:
            raise TypeError(f"no event has the field {key!r}; your own fields belong in data={{}}")
        elif value is None:
            continue
        elif key == "data":
            extra = plain(value)
            data |= extra if isinstance(extra, dict) else {"value": extra}
        elif key in ("parents", "recovers"):
            envelope[key] = [_ref(step, episode) for step in _as_iterable(value)]
        elif (converted := _ENVELOPE[key](value)) is not None:
            envelope[key] = converted
    return envelope, data


def _as_iterable(value: Any) -> Iterable[Any]:
    is_one = isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable)
    return [value] if is_one else value


def _names(value: object) -> list[str]:
    return [as_name(name) for name in _as_iterable(value)]


def _ref(value: object, episode: str) -> Any:
    if isinstance(value, Step):
        return value.id if value.episode == episode else {"episode": value.episode, "id": value.id}
    return _with_id(value)


def _with_id(value: object) -> Any:
    if not isinstance(value, Mapping):
        return as_id(value)
    return plain(value) | {key: as_id(value[key]) for key in ("episode", "id") if key in value}


def _artifacts(value: object) -> list[Any]:
    return [_with_id(item) for item in _as_iterable(value)]


def _figure(value: object) -> Any:
    """A figure as JSON, or None for NaN, since an envelope leaves an unknown figure out."""
    figure = plain(value)
    return None if figure == plain(math.nan) else figure


def _figures(value: object) -> Any:
    figures = plain(value)
    if not isinstance(figures, dict):
        return figures
    return {as_name(key): figure for key, figure in figures.items() if _figure(figure) is not None}


def _time(value: object) -> Any:
    # Python's naive times are local, while the ledger reads a time with no offset as UTC.
    return plain(value.astimezone() if isinstance(value, datetime) and not value.tzinfo else value)


_CONTENT = frozenset(
    {"goal", "context", "cohort", "subjects", "input", "output", "error", "value", "text"}
    | {"rationale", "rejected", "reason", "card", "for_customer"}
)
_ENVELOPE: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("agent", "role", "team", "on_behalf_of", "name", "error_type"), as_name),
    **dict.fromkeys(("task", "owner", "version", "model"), as_name),
    **dict.fromkeys(("id", "parent_episode"), as_id),
    **dict.fromkeys(("steps", "to", "tools", "policies"), _names),
    **dict.fromkeys(("used", "generated", "cites"), _artifacts),
    **dict.fromkeys(("score", "confidence", "optimal_steps"), _figure),
    **dict.fromkeys(("usage", "expected"), _figures),
    **dict.fromkeys(("time", "started"), _time),
    **dict.fromkeys(("status", "mode", "kind", "parents", "recovers", "data"), plain),
    "supersedes": lambda value: value.id if isinstance(value, Step) else as_id(value),
}
