"""Reads a log of Inspect AI in its JSON form, or one sample of it. Each sample is a run."""

from collections import Counter
from typing import Any

from deedlog_services.formats.messages.chats import read_message
from deedlog_services.formats.messages.message import Fields, Transcript, member
from deedlog_services.formats.messages.programs import plain
from deedlog_services.formats.names import as_typed_name
from deedlog_services.formats.outcomes import Score
from deedlog_services.formats.tokens import usage_in

_SCORES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_FRACTION_SCORERS = ("f1",)


def read(value: Any) -> list[Transcript] | None:
    """Read one run for each sample; None if `value` is in another format."""
    match value:
        case {"eval": dict(about), "samples": list(samples)}:
            return [
                _sample(member(sample), as_typed_name(about.get("task"), 100)) for sample in samples
            ]
        case {"epoch": _, "messages": list(), "input": _}:
            return [_sample(value, None)]
    return None


def _sample(sample: Fields, task: str | None) -> Transcript:
    given = plain.messages_in(sample) or [None]
    # A message's `source` says how it came about, and names no agent.
    transcript = plain.transcript(
        sample, given, lambda message: read_message(message | {"source": None})
    )
    if id := task and as_typed_name(sample.get("id"), 100):
        transcript.task = f"{task}-{id}"
    given_scores = member(sample, "scores").items()
    scores = {_fraction(name, member(score).get("value")) for name, score in given_scores}
    # conflicting scorers give no score
    transcript.score = scores.pop() if len(scores) == 1 else None
    transcript.succeeded = False if sample.get("error") else None
    totals: Counter[str] = Counter()
    for model_usage in member(sample, "model_usage").values():
        totals.update(usage_in(model_usage))
    transcript.usage = dict(totals)
    return transcript


def _fraction(scorer: str, value: Any) -> float | None:
    """A score from 0 to 1, or None. A bare 1 may be the worst mark on a scorer's own scale."""
    number = plain.number(_SCORES.get(str(value), value))
    is_bare = not (isinstance(value, bool) or str(value) in _SCORES or scorer in _FRACTION_SCORERS)
    return None if is_bare and number == 1 and not Score(scorer, None, 1).status else number
