"""The `deedlog.*` attributes, with which an application says what traces do not."""

import contextlib
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from deedlog.events import RESERVED_PREFIX, Artifact
from deedlog.recording import baggage
from services.formats.names import as_name
from services.formats.payloads import parsed
from services.formats.roster import Post

Hints = dict[str, Any]
_PREFIX = "deedlog."
_OUTCOMES = {"ok": "ok", "success": "ok", "true": "ok"} | dict.fromkeys(
    ("error", "failure", "false"), "error"
)


def hints_in(attributes: Mapping[str, Any]) -> Hints:
    """The hints by their short names. Those in a captured `baggage` header count too."""
    header = attributes.get("http.request.header.baggage") or attributes.get("baggage")
    given = baggage.parse(members(header)) | dict(attributes)
    return {key[len(_PREFIX) :]: value for key, value in given.items() if key.startswith(_PREFIX)}


def members(value: Any) -> list[str]:
    """A list of texts: an array, JSON, or one text with commas between."""
    value = parsed(value)
    texts = [str(each) for each in _as_list(value) if type(each) in (str, int)]
    if len(texts) == 1 and (isinstance(value, str) or "=" in texts[0]):
        texts = texts[0].split(",")
    return [text.strip() for text in texts if text.strip()]


def artifacts(value: Any) -> list[dict[str, Any]]:
    """Ids, or objects as in an event. An id may hold commas, so one text is one id."""
    found = []
    for each in map(parsed, _as_list(parsed(value))):
        with contextlib.suppress(ValidationError):
            artifact = Artifact.model_validate(
                each if type(each) is dict else {"id": as_name(each)}
            )
            found.append(artifact.model_dump(exclude_none=True))
    return found


def outcome(value: Any) -> str | None:
    return _OUTCOMES.get(str(value).strip().lower())


def subjects(attributes: Mapping[str, Any], resource: Mapping[str, Any]) -> list[str]:
    given = (hints_in(each).get("subjects") for each in (attributes, resource))
    return sorted({subject for each in given for subject in members(each)})


def other_episode(value: Any) -> str | None:
    name = as_name(value)
    return None if name is None or name.startswith(RESERVED_PREFIX) else name


def roster_in(attributes: Mapping[str, Any], resource: Mapping[str, Any]) -> dict[str, Post]:
    given = parsed(attributes.get("deedlog.roster") or resource.get("deedlog.roster"))
    return {
        agent: Post(role=as_name(post.get("role")), team=as_name(post.get("team")))
        for agent, post in (given.items() if isinstance(given, dict) else ())
        if isinstance(post, dict)
    }


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]
