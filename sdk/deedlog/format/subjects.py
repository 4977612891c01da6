"""Data subjects: the people whose data a record holds.

An event names them in `data.subjects`. A start may add `data.aliases`, which are other names of
those same people. A span also names them in the attributes that tracing libraries use.
"""

import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any

from deedlog.format.records import Record

USER_IDS = (
    "user.id",
    "enduser.id",
    "langfuse.user.id",
    "traceloop.association.properties.user_id",
    "ai.telemetry.metadata.userId",
)
# Coding agents send these beside an id.
USER_ALIASES = ("user.email", "user.account_uuid", "user.account_id")
# Content without any of these names nobody, and need not be parsed.
_SIGNS = (b"subjects", b"aliases", b"user.", b"user_id", b"userId", b"\\u00")


def normalise_subject(name: str) -> str:
    """The one spelling of a subject's name. Case counts in an id, and not in an e-mail address."""
    name = unicodedata.normalize("NFC", name.strip())
    return name.lower() if "@" in name else name


def listed_subjects(record: Record) -> set[str]:
    """One name for each person in `data.subjects`."""
    return _names([record.data.get("subjects")])


def subjects_of(record: Record) -> set[str]:
    """Every name by which the record identifies a subject."""
    content = record.content or b""
    if not any(sign in content for sign in _SIGNS):
        return set()
    data = record.data
    names = listed_subjects(record)
    if record.event.type == "episode.started":
        names |= _names([data.get("aliases")])
    elif record.event.type == "span":
        for owner in (data, data.get("resource", {})):
            names |= _names(map(attributes_of(owner).get, (*USER_IDS, *USER_ALIASES)))
    return names


def attributes_of(owner: Mapping[str, Any]) -> Mapping[str, Any]:
    """The attributes of a recorded span, event or resource. Of a repeated key, the last holds."""
    attributes: Mapping[str, Any] = owner.get("attributes", {})
    return dict(attributes["kvlistValue"]) if list(attributes) == ["kvlistValue"] else attributes


def _names(values: Iterable[object]) -> set[str]:
    """The subjects' names in these values. A lone name or integer counts as a list of one."""
    given = (name for value in values for name in (value if isinstance(value, list) else [value]))
    return {normalise_subject(str(name)) for name in given if type(name) in (str, int)} - {""}
