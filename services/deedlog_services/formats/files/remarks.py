"""Tells the user what an import leaves out or cannot use, each thing once."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from deedlog.errors import InvalidInput
from deedlog.io.text import counted
from deedlog_services.formats.files.found import ExportRemark, Found, Remark, SpanEntry
from deedlog_services.formats.messages.message import member, objects
from deedlog_services.formats.outcomes import OutcomeRule
from deedlog_services.formats.spans import otlp, scores

_MAX_NAMED = 5


def without_remarks(
    found: Iterable[Found], note: Callable[[str], None], rules: Sequence[OutcomeRule]
) -> Iterator[Found]:
    """Pass on all but the remarks, which go to `note`, as do the scores that decide nothing."""
    survey, said = _TraceSurvey(rules), set[str]()
    waiting: dict[str, ExportRemark] = {}

    def say_once(remark: ExportRemark) -> None:
        if remark.reason not in said:
            said.add(remark.reason)
            note(str(remark))

    for piece in found:
        if isinstance(piece, ExportRemark) and piece.if_childless:
            waiting[piece.if_childless] = piece
        elif isinstance(piece, ExportRemark):
            say_once(piece)
        elif isinstance(piece, Remark):
            note(str(piece))
        else:
            if isinstance(piece, SpanEntry):
                with suppress(InvalidInput):  # a malformed span is refused when it is recorded
                    survey.take(member(piece.span["scopeSpans"][0]["spans"][0]))
            yield piece
    for trace, remark in waiting.items():
        if trace not in survey.with_children:
            say_once(remark)
    for sentence in survey.sentences():
        note(sentence)


class _TraceSurvey:
    """Notes the outline of each trace, and the scores that may give it no outcome."""

    def __init__(self, rules: Sequence[OutcomeRule]) -> None:
        self.with_children: set[str | None] = set()
        self._rules = rules
        self._roots: set[tuple[str | None, str | None]] = set()
        self._undecided: Counter[str] = Counter()
        self._failing: list[tuple[tuple[str | None, str], str]] = []  # a span, and a score's name

    def take(self, span: dict[str, Any]) -> None:
        """Look at one span in OTLP's JSON."""
        trace, name = otlp.id_in(span, "traceId", 16), str(span.get("name"))
        id, parent = otlp.id_in(span, "spanId", 8), otlp.id_in(span, "parentSpanId", 8)
        if not parent:
            self._roots.add((trace, id))
        elif name != scores.EVENT:
            self.with_children.add(trace)
        keys = " ".join(str(pair.get("key")) for pair in objects(span.get("attributes")))
        has_scores = "evaluation." in keys or "annotation." in keys
        events = [
            (scores.EVENT, otlp.attributes_in(event))
            for event in objects(span.get("events"))
            if event.get("name") == scores.EVENT
        ]
        attributes = otlp.attributes_in(span) if has_scores else {}
        for score, judged, _ in scores.given_in((id, parent), name, attributes, events):
            if score.is_ruled_by(self._rules):
                continue
            if score.status is None:
                self._undecided[score.name] += 1
            elif score.status == "error" and judged:
                self._failing.append(((trace, judged), score.name))

    def sentences(self) -> Iterator[str]:
        """Say which scores decide nothing, and which may judge only a step."""
        if self._undecided:
            yield (
                f"No outcome follows from {_listed(self._undecided)}: the scale or the meaning is "
                "not known. A rule in a file for --outcomes can say what a score means."
            )
        if of_parts := Counter(name for span, name in self._failing if span not in self._roots):
            yield (
                f"A part of a run failed by {_listed(of_parts)}. That is the run's outcome only if "
                "the part is an agent, the answer or the last step."
            )


def _listed(names: Counter[str]) -> str:
    shown = [repr(name[:80]) for name, _ in names.most_common(_MAX_NAMED)]
    more = " and others" * (len(names) > _MAX_NAMED)
    return f"{counted(names.total(), 'score')} ({', '.join(shown)}{more})"
