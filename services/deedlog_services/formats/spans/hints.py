"""Reads hints: the `deedlog.*` attributes by which a user adds what traces do not say.

It also reads the standard attributes that label a whole run, such as its version.
"""

import contextlib
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import ValidationError

from deedlog.events import Artifact
from deedlog.log import is_run
from deedlog.recording import baggage
from deedlog_services.formats.names import as_name
from deedlog_services.formats.payloads import as_list, parsed
from deedlog_services.formats.roster import RosterEntry

Hints = dict[str, Any]
_PREFIX = "deedlog."
_LABELS = {
    "version": (
        "deedlog.version",
        "gen_ai.agent.version",
        "service.version",
        "langfuse.version",
        "langfuse.release",
    ),
    "prompt": (
        "deedlog.prompt",
        "gen_ai.prompt.name gen_ai.prompt.version",
        "langfuse.observation.prompt.name langfuse.observation.prompt.version",
        "llm.prompt_template.version",
    ),
    "environment": (
        "deployment.environment.name",
        "deployment.environment",
        "langfuse.environment",
    ),
}
_OUTCOMES = dict.fromkeys(("ok", "success", "true"), "ok")
_OUTCOMES |= dict.fromkeys(("error", "failure", "false"), "error")


def hints_in(attributes: Mapping[str, Any]) -> Hints:
    """The `deedlog.*` attributes without that prefix, including those in a `baggage` header."""
    header = attributes.get("http.request.header.baggage") or attributes.get("baggage")
    given = baggage.parse(members(header)) | dict(attributes) if header else attributes
    return {key[len(_PREFIX) :]: value for key, value in given.items() if key.startswith(_PREFIX)}


def members(value: Any) -> list[str]:
    """Read a list of texts from an array, from JSON, or from one comma-separated text."""
    if (value := parsed(value)) is None:
        return []
    texts = [str(item) for item in as_list(value) if type(item) in (str, int)]
    if len(texts) == 1 and (isinstance(value, str) or "=" in texts[0]):
        texts = texts[0].split(",")
    return [text.strip() for text in texts if text.strip()]


def artifacts(value: Any) -> list[dict[str, Any]]:
    """Read artifacts, given as ids or as an event's artifact objects, and skip invalid ones.

    An id may hold commas, so a single text is a single id.
    """
    found = []
    for item in map(parsed, as_list(parsed(value))):
        fields = item if type(item) is dict else {"id": as_name(item)}
        with contextlib.suppress(ValidationError):
            found.append(Artifact.model_validate(fields).model_dump(exclude_none=True))
    return found


def outcome(value: Any) -> str | None:
    """Read an outcome hint as "ok" or "error"; None if it is neither."""
    return _OUTCOMES.get(str(value).strip().lower())


def subjects(attributes: Mapping[str, Any], resource: Mapping[str, Any]) -> list[str]:
    """The data subjects that a span or its resource names in `deedlog.subjects`, sorted."""
    given = (hints_in(place).get("subjects") for place in (attributes, resource))
    return sorted({subject for hint in given for subject in members(hint)})


def labels(spans: Iterable[Mapping[str, Any]]) -> dict[str, dict[str, str]]:
    """The version, prompt and environment by which runs are compared, as a member of `facts`.

    Each label comes from the first span that has it.
    """
    found: dict[str, str] = {}
    for attributes in spans:
        for label, choices in _LABELS.items():
            for keys in () if label in found else choices:
                given = (attributes[key] for key in keys.split() if key in attributes)
                if parts := [name for value in given if (name := as_name(value, 100))]:
                    found.setdefault(label, "@".join(parts))
    return {"labels": found} if found else {}


def other_episode(value: Any) -> str | None:
    """The episode that a hint names, or None if the value cannot be the id of a run."""
    name = as_name(value)
    return name if name and is_run(name) else None


def roster_in(attributes: Mapping[str, Any], resource: Mapping[str, Any]) -> dict[str, RosterEntry]:
    """The roles and teams in the `deedlog.roster` attribute of a span or of its resource."""
    given = parsed(attributes.get("deedlog.roster") or resource.get("deedlog.roster"))
    return {
        agent: RosterEntry(role=as_name(post.get("role")), team=as_name(post.get("team")))
        for agent, post in (given.items() if isinstance(given, dict) else ())
        if isinstance(post, dict)
    }
