"""Attributes that hold for a whole run: above all `deedlog.*`, which say what traces do not."""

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
    """The hints by their short names. Those in a captured `baggage` header count too."""
    header = attributes.get("http.request.header.baggage") or attributes.get("baggage")
    given = baggage.parse(members(header)) | dict(attributes) if header else attributes
    return {key[len(_PREFIX) :]: value for key, value in given.items() if key.startswith(_PREFIX)}


def members(value: Any) -> list[str]:
    """A list of texts: an array, JSON, or one text with commas between."""
    if (value := parsed(value)) is None:
        return []
    texts = [str(each) for each in as_list(value) if type(each) in (str, int)]
    if len(texts) == 1 and (isinstance(value, str) or "=" in texts[0]):
        texts = texts[0].split(",")
    return [text.strip() for text in texts if text.strip()]


def artifacts(value: Any) -> list[dict[str, Any]]:
    """Ids, or objects as in an event. An id may hold commas, so one text is one id."""
    found = []
    for each in map(parsed, as_list(parsed(value))):
        fields = each if type(each) is dict else {"id": as_name(each)}
        with contextlib.suppress(ValidationError):
            found.append(Artifact.model_validate(fields).model_dump(exclude_none=True))
    return found


def outcome(value: Any) -> str | None:
    return _OUTCOMES.get(str(value).strip().lower())


def subjects(attributes: Mapping[str, Any], resource: Mapping[str, Any]) -> list[str]:
    given = (hints_in(each).get("subjects") for each in (attributes, resource))
    return sorted({subject for each in given for subject in members(each)})


def labels(spans: Iterable[Mapping[str, Any]]) -> dict[str, dict[str, str]]:
    """What runs are compared by, each from the first span that has it, as members of `facts`."""
    found: dict[str, str] = {}
    for attributes in spans:
        for label, choices in _LABELS.items():
            for keys in () if label in found else choices:
                given = (attributes[key] for key in keys.split() if key in attributes)
                if parts := [it for each in given if (it := as_name(each, 100))]:
                    found.setdefault(label, "@".join(parts))
    return {"labels": found} if found else {}


def other_episode(value: Any) -> str | None:
    name = as_name(value)
    return name if name and is_run(name) else None


def roster_in(attributes: Mapping[str, Any], resource: Mapping[str, Any]) -> dict[str, RosterEntry]:
    given = parsed(attributes.get("deedlog.roster") or resource.get("deedlog.roster"))
    return {
        agent: RosterEntry(role=as_name(post.get("role")), team=as_name(post.get("team")))
        for agent, post in (given.items() if isinstance(given, dict) else ())
        if isinstance(post, dict)
    }
