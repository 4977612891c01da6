"""Decides the outcome of a run that states none, from its scores or by the user's rules.

The `name` of the episode's end says what decided it, as `score:NAME` or `rule:NAME`.
"""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from deedlog.errors import InvalidInput
from deedlog.events import Name, Value
from deedlog_services.formats.payloads import as_list, as_text
from deedlog_services.formats.rule_files import read_rules

ATTRIBUTE = "deedlog.outcomes"
Fields = dict[str, Any]
Status = Literal["ok", "error"]
_Patterns = Annotated[tuple[Name, ...], BeforeValidator(as_list)]

_VERDICTS: dict[str, Status] = {
    **dict.fromkeys(("pass", "passed", "correct", "success", "succeeded", "ok"), "ok"),
    **dict.fromkeys(("fail", "failed", "incorrect", "failure"), "error"),
}
_ANSWERS: dict[str | None, Status] = {
    **dict.fromkeys(("true", "yes", "y"), "ok"),
    **dict.fromkeys(("false", "no", "n"), "error"),
}
_SUBJECT = r"(?:(?:task|goal|answer|is|was) )*"
_SUCCESS_NAME = re.compile(
    rf"{_SUBJECT}(?:correct(?:ness)?|success(?:ful)?|succeeded|pass(?:ed)?|resolved"
    r"|solved|complet(?:e|ed|ion)|accuracy|reward|exact match|outcome)"
)
# These ask a question of yes or no, or run from 0 to 1 in benchmarks. `correctness` or `success`
# may be a mark out of five, whose worst is 1.
_ZERO_TO_ONE_NAME = re.compile(
    rf"{_SUBJECT}(?:correct|successful|succeeded|pass(?:ed)?|resolved|solved|completed?"
    r"|reward|exact match|is success)"
)
# Passing a check of style, safety or cost does not show that the task was done.
_SIDE_CHECK_NAME = re.compile(
    r"toxic|pii|safe|bias|hallucinat|inject|jailbreak|harm|moderat|profan|spell|grammar|format"
    r"|json|tone|latency|cost|concise|length|fluen|coheren"
)


class Score(NamedTuple):
    """A named evaluation of a run, with a label, a number or both."""

    name: str
    label: str | None  # in lower case
    value: float | None

    @property
    def status(self) -> Status | None:
        """The outcome that this score implies, if any.

        A "yes" is good for correctness and bad for toxicity, so it counts only if the score's name
        is about success. So does a 0, which is the worst on any scale. A 1 is the best only on a
        scale that the name shows to end there.
        """
        words = " ".join(
            re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", self.name).lower())
        )
        if stated := _VERDICTS.get(self.label or ""):
            return None if stated == "ok" and _SIDE_CHECK_NAME.search(words) else stated
        if not _SUCCESS_NAME.fullmatch(words):
            return None
        if self.label in _ANSWERS:
            return _ANSWERS[self.label]
        if self.value == 1 and not self.label and _ZERO_TO_ONE_NAME.fullmatch(words):
            return "ok"
        return "error" if self.value == 0 else None

    def is_ruled_by(self, rules: Sequence["OutcomeRule"]) -> bool:
        """Whether a rule names this score, which then means only what the rules say."""
        return any(rule.score and _matches(self.name, rule.score) for rule in rules)


class OutcomeRule(Value):
    """A user's rule, which gives its `status` to a run that meets all of its conditions."""

    model_config = ConfigDict(extra="forbid")

    status: Status
    name: Annotated[Name, Field(max_length=200)] | None = None
    goal: str | None = None
    answer: str | None = None
    succeeded: _Patterns = ()
    failed: _Patterns = ()
    without: _Patterns = ()
    score: Name | None = None
    label: str | None = None
    at_least: float | None = None
    below: float | None = None

    @model_validator(mode="after")
    def _check_conditions(self) -> Self:
        if (self.score is None) != ((self.label, self.at_least, self.below) == (None,) * 3):
            raise InvalidInput("needs 'score' together with 'label', 'at_least' or 'below'")
        shown = self.succeeded or self.answer or self.score
        if not (shown or (self.status == "error" and (self.failed or self.without))):
            needs = "'succeeded', 'answer' or 'score'"
            raise InvalidInput(
                f"needs {needs}" + ", or 'failed' or 'without'" * (self.status != "ok")
            )
        return self

    def fits(self, events: Sequence[Fields], scores: Sequence[Score]) -> bool:
        """Whether a run with these events and scores meets every condition of the rule."""

        def calls(pattern: str) -> list[bool]:
            made = (event for event in events if event["type"] in ("tool", "retrieval"))
            return [
                call.get("status") != "error"
                for call in made
                if _matches(call.get("name"), pattern)
            ]

        return (
            _matches(events[0].get("data", {}).get("goal"), self.goal)
            and _matches(events[-1].get("data", {}).get("output"), self.answer)
            and all(any(calls(pattern)) for pattern in self.succeeded)
            and all(calls(pattern)[-1:] == [False] for pattern in self.failed)
            and not any(any(calls(pattern)) for pattern in self.without)
            and (self.score is None or any(map(self._is_met_by, scores)))
        )

    def _is_met_by(self, score: Score) -> bool:
        value = score.value
        return (
            _matches(score.name, self.score)
            and _matches(score.label, self.label)
            and (self.at_least is None or (value is not None and value >= self.at_least))
            and (self.below is None or (value is not None and value < self.below))
        )


class OutcomeRules(BaseModel):
    """The content of an outcome rules file: its `[[outcome]]` tables, in order."""

    model_config = ConfigDict(extra="forbid")

    outcome: list[OutcomeRule] = Field(min_length=1, max_length=100)


def read_outcomes(path: Path | None) -> list[OutcomeRule]:
    """Read the outcome rules in a TOML file. Without a path there are none."""
    return read_rules(path, OutcomeRules, "the outcome rules", "evaluation").outcome if path else []


def judged(
    events: Sequence[Fields], scores: Sequence[Score], rules: Sequence[OutcomeRule]
) -> Fields:
    """Return the run's end event, with an outcome from the scores and rules if it had none.

    If they disagree, `error` wins over `ok`.
    """
    end = events[-1]
    verdicts = [] if end.get("status") else list(_verdicts(events, scores, rules))
    if not verdicts:
        return end
    status, name = min(verdicts, key=lambda verdict: verdict[0] == "ok")
    inferred = {*end.get("inferred", ()), *["status"] * name.startswith("rule:")}
    return (
        end
        | {"status": status, "name": name}
        | ({"inferred": sorted(inferred)} if inferred else {})
    )


def _verdicts(
    events: Sequence[Fields], scores: Sequence[Score], rules: Sequence[OutcomeRule]
) -> Iterator[tuple[Status, str]]:
    for score in scores:
        if score.status and not score.is_ruled_by(rules):
            yield score.status, f"score:{score.name[:200]}"
    is_cut_short = "type" in events[-1].get("inferred", ())
    for number, rule in enumerate(rules, 1):
        if (rule.score or not is_cut_short) and rule.fits(events, scores):
            yield rule.status, f"rule:{rule.name or number}"
            return


def _matches(value: Any, pattern: str | None) -> bool:
    """Whether the value matches a pattern with `*` and `?`, in any case. None matches anything."""
    if pattern is None or value is None:
        return pattern is None
    return fnmatchcase(as_text(value).strip().casefold(), pattern.casefold().replace("[", "[[]"))
