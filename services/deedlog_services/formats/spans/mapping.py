"""The user's mapping: rules that say how to read the spans of a framework that has no dialect."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from deedlog_services.formats.names import as_name
from deedlog_services.formats.payloads import parsed
from deedlog_services.formats.rule_files import carried, read_rules
from deedlog_services.formats.spans.reading import Kind, Reading
from deedlog_services.formats.spans.span import Span
from deedlog_services.formats.tokens import usage

ATTRIBUTE = "deedlog.mapping"
_SPAN_NAME = "span.name"
_KINDS = {"handoff": Kind.HANDOFF, "guardrail": Kind.GUARDRAIL, "ignore": Kind.PLUMBING}


class SpanRule(BaseModel):
    """A rule that gives the spans that it matches a `kind`, and says where their values are.

    `when` maps attributes to the patterns that their values must match. Each later field names the
    attribute that holds that value; `span.name` stands for the span's name.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    kind: Literal[
        "agent",
        "workflow",
        "model",
        "tool",
        "retrieval",
        "memory",
        "handoff",
        "guardrail",
        "ignore",
    ]
    when: dict[str, str] = Field(min_length=1)
    name: str = _SPAN_NAME
    agent: str = ""
    to: str = ""
    input: str = ""
    output: str = ""
    error: str = ""
    input_tokens: str = ""
    output_tokens: str = ""


class _Rules(BaseModel):
    """The content of a mapping file: its `[[span]]` tables, in order."""

    model_config = ConfigDict(extra="forbid")

    span: list[SpanRule] = Field(min_length=1, max_length=100)


def read_mapping(path: Path | None) -> list[SpanRule]:
    """Read the rules in a TOML mapping file. Without a path there are none."""
    return read_rules(path, _Rules, "the mapping", "sources").span if path else []


def spelt(rules: Sequence[SpanRule]) -> str:
    """The rules as JSON, for the attribute that carries them to a ledger."""
    return _Rules(span=list(rules)).model_dump_json(exclude_defaults=True)


def carried_by(spans: Iterable[Span]) -> list[SpanRule]:
    """The mapping that was sent along with these spans, or no rules if there is none."""
    return found.span if (found := carried(spans, ATTRIBUTE, _Rules)) else []


def read(span: Span, rules: Sequence[SpanRule]) -> Reading | None:
    """Read a span by the first rule that matches it; None if no rule does."""

    def value(key: str) -> Any:
        return span.name if key == _SPAN_NAME else span.get(key)

    def fits(key: str, pattern: str) -> bool:
        found = value(key)
        text = str(found).lower() if isinstance(found, bool) else str(found)
        return found is not None and fnmatchcase(text, pattern)

    if not (
        rule := next(
            (
                candidate
                for candidate in rules
                if all(fits(*condition) for condition in candidate.when.items())
            ),
            None,
        )
    ):
        return None
    kind, name = _KINDS.get(rule.kind) or Kind(rule.kind), as_name(value(rule.name))
    error = value(rule.error)
    has_failed = bool(error) and str(error).lower() not in ("false", "none", "ok")
    output = parsed(value(rule.output))
    return Reading(
        kind=kind,
        name=name,
        agent=as_name(value(rule.agent)) or (name if kind is Kind.AGENT else None),
        workflow=name if kind is Kind.WORKFLOW else None,
        goes_to=as_name(value(rule.to)),
        input=parsed(value(rule.input)),
        output=error if has_failed and output is None else output,
        usage=usage(value(rule.input_tokens), value(rule.output_tokens)),
        failed=has_failed or None,
    )
