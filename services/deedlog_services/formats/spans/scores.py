"""A run's `gen_ai.evaluation.result`s, as events of a span, log records or spans of their own."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from deedlog_services.formats.names import as_name
from deedlog_services.formats.outcomes import Score
from deedlog_services.formats.spans.span import Span

EVENT = "gen_ai.evaluation.result"
NAME, LABEL, VALUE = (f"gen_ai.evaluation.{it}" for it in ("name", "score.label", "score.value"))


def without_scores(spans: Sequence[Span]) -> list[Span]:
    """A score may come days after its run, and must not make that run so long."""
    parents = {(span.trace, span.parent) for span in spans}
    return [it for it in spans if not _is_score(it) or (it.trace, it.id) in parents]


def scores_in(spans: Iterable[Span], of_parts: Collection[tuple[str, str | None]]) -> list[Score]:
    """The latest of each name. `of_parts` are the spans whose scores judge only a step."""
    latest = {}
    for span in sorted(spans, key=lambda span: (span.end, span.index)):
        for on, said in _results(span):
            if (span.trace, on) not in of_parts and (score := _score(said)):
                latest[score.name] = score
    return list(latest.values())


def _is_score(span: Span) -> bool:
    return span.name == EVENT or bool(span.get(NAME) and not span.get("gen_ai.operation.name"))


def _results(span: Span) -> Iterator[tuple[str | None, Mapping[str, Any]]]:
    yield from ((span.id, said) for name, said in span.events if name == EVENT)
    yield span.parent if _is_score(span) else span.id, span.attributes


def _score(said: Mapping[str, Any]) -> Score | None:
    if not (name := as_name(said.get(NAME))) or (said.get("error.type") and LABEL not in said):
        return None  # the evaluation itself failed
    label, value = said.get(LABEL), said.get(VALUE)
    try:
        number = float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        label, number = value if label is None else label, math.nan
    text = None if label is None else str(label).strip().lower()
    return Score(name, text or None, number if math.isfinite(number) else None)
