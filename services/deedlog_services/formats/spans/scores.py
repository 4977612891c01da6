"""Reads a run's scores.

They are `gen_ai.evaluation.result` span events, log records and spans, or OpenInference's
evaluations and annotations, which are attributes of a span.
"""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from deedlog_services.formats.names import as_name
from deedlog_services.formats.outcomes import Score
from deedlog_services.formats.spans.span import Span

EVENT = "gen_ai.evaluation.result"
NAME, LABEL, VALUE = (
    f"gen_ai.evaluation.{suffix}" for suffix in ("name", "score.label", "score.value")
)
_OPENINFERENCE = re.compile(
    r"((trace\.|session\.)?(?:evaluation|annotation)s\.\d+\.)(?:evaluation|annotation)\.(\w+)"
)
_FIELDS = {"name": NAME, "label": LABEL, "score": VALUE}
Events = Iterable[tuple[str, Mapping[str, Any]]]


class GivenScore(NamedTuple):
    """A score, with the id of the span that it judges; None if it judges the whole trace."""

    score: Score
    span: str | None
    judge: str | None = None  # sets it apart from other scores of the same name


def without_scores(spans: Sequence[Span]) -> list[Span]:
    """Leave out the spans that are only scores, unless they have children.

    A score may come days after its run, and must not extend the run's duration.
    """
    parents = {(span.trace, span.parent) for span in spans}
    return [
        span
        for span in spans
        if not _is_score(span.name, span.attributes) or (span.trace, span.id) in parents
    ]


def scores_in(spans: Iterable[Span], of_parts: Collection[tuple[str, str | None]]) -> list[Score]:
    """The latest score of each name, leaving out scores of the spans in `of_parts`.

    Those spans, given as (trace id, span id), are single steps whose scores do not judge the run.
    """
    latest = {}
    for span in sorted(spans, key=lambda span: (span.end, span.index)):
        for given in given_in((span.id, span.parent), span.name, span.attributes, span.events):
            if (span.trace, given.span) not in of_parts:
                latest[given.score.name, given.judge] = given.score
    return list(latest.values())


def given_in(
    ids: tuple[str | None, str | None], name: str, attributes: Mapping[str, Any], events: Events
) -> Iterator[GivenScore]:
    """Yield the scores that one span carries. `ids` are its own and its parent's."""
    id, parent = ids
    results = [(id, fields) for event, fields in events if event == EVENT]
    results.append((parent if _is_score(name, attributes) else id, attributes))
    listed: dict[tuple[str, str | None], dict[str, Any]] = defaultdict(dict)
    for key, value in attributes.items():
        if "tions." in key and (found := _OPENINFERENCE.fullmatch(key)):
            listed[found[1], None if found[2] else id][_FIELDS.get(found[3], found[3])] = value
    results += [(judged, fields) for (_, judged), fields in listed.items()]
    for judged, fields in results:
        if score := _score(fields):
            yield GivenScore(score, judged, as_name(fields.get("identifier")))


def _is_score(name: str, attributes: Mapping[str, Any]) -> bool:
    is_alone = attributes.get(NAME) and not attributes.get("gen_ai.operation.name")
    return name == EVENT or bool(is_alone)


def _score(attributes: Mapping[str, Any]) -> Score | None:
    if not (name := as_name(attributes.get(NAME))) or (
        attributes.get("error.type") and LABEL not in attributes
    ):
        return None  # the evaluation itself failed
    label, value = attributes.get(LABEL), attributes.get(VALUE)
    label = value if label is None and isinstance(value, bool) else label
    try:
        number = float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        label, number = value if label is None else label, math.nan
    text = None if label is None else str(label).strip().lower()
    return Score(name, text or None, number if math.isfinite(number) else None)
