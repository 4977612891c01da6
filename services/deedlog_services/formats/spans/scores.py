"""Reads a run's scores from `gen_ai.evaluation.result` span events, log records and spans."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from deedlog_services.formats.names import as_name
from deedlog_services.formats.outcomes import Score
from deedlog_services.formats.spans.span import Span

EVENT = "gen_ai.evaluation.result"
NAME, LABEL, VALUE = (
    f"gen_ai.evaluation.{suffix}" for suffix in ("name", "score.label", "score.value")
)


def without_scores(spans: Sequence[Span]) -> list[Span]:
    """Leave out the spans that are only scores, unless they have children.

    A score may come days after its run, and must not extend the run's duration.
    """
    parents = {(span.trace, span.parent) for span in spans}
    return [span for span in spans if not _is_score(span) or (span.trace, span.id) in parents]


def scores_in(spans: Iterable[Span], of_parts: Collection[tuple[str, str | None]]) -> list[Score]:
    """The latest score of each name, leaving out scores of the spans in `of_parts`.

    Those spans, given as (trace id, span id), are single steps whose scores do not judge the run.
    """
    latest = {}
    for span in sorted(spans, key=lambda span: (span.end, span.index)):
        for span_id, attributes in _results(span):
            if (span.trace, span_id) not in of_parts and (score := _score(attributes)):
                latest[score.name] = score
    return list(latest.values())


def _is_score(span: Span) -> bool:
    return span.name == EVENT or bool(span.get(NAME) and not span.get("gen_ai.operation.name"))


def _results(span: Span) -> Iterator[tuple[str | None, Mapping[str, Any]]]:
    yield from ((span.id, attributes) for name, attributes in span.events if name == EVENT)
    yield span.parent if _is_score(span) else span.id, span.attributes


def _score(attributes: Mapping[str, Any]) -> Score | None:
    if not (name := as_name(attributes.get(NAME))) or (
        attributes.get("error.type") and LABEL not in attributes
    ):
        return None  # the evaluation itself failed
    label, value = attributes.get(LABEL), attributes.get(VALUE)
    try:
        number = float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        label, number = value if label is None else label, math.nan
    text = None if label is None else str(label).strip().lower()
    return Score(name, text or None, number if math.isfinite(number) else None)
