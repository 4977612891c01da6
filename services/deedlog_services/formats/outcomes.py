"""An outcome for a run that states none: from its scores, or by a user's rules.

The end's `name` says which gave it, as `score:NAME` or `rule:NAME`.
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
_ANSWERS: dict[object, Status] = {
    **dict.fromkeys(("true", "yes", 1), "ok"),
    **dict.fromkeys(("false", "no", 0), "error"),
}
_OF_SUCCESS = re.compile(
    r"(?:(?:task|goal|answer|is|was) )*(?:correct(?:ness)?|success(?:ful)?|pass(?:ed)?|resolved"
    r"|solved|complet(?:ed|ion)|accuracy|reward|exact match|outcome)"
)
# To pass one of these is not to have done the job.
_OF_MANNERS = re.compile(
    r"toxic|pii|safe|bias|hallucinat|inject|jailbreak|harm|moderat|profan|spell|grammar|format"
    r"|json|tone|latency|cost|concise|length|fluen|coheren"
)


class Score(NamedTuple):
    name: str
    label: str | None  # in lower case
    value: float | None

    @property
    def status(self) -> Status | None:
        """A 1 or a "yes" is good for correctness and bad for toxicity, so the name must tell."""
        words = " ".join(
            re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", self.name).lower())
        )
        if stated := _VERDICTS.get(self.label or ""):
            return None if stated == "ok" and _OF_MANNERS.search(words) else stated
        return _ANSWERS.get(self.label or self.value) if _OF_SUCCESS.fullmatch(words) else None


class OutcomeRule(Value):
    """It gives its `status` to a run that meets all of its conditions."""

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
    def _can_tell(self) -> Self:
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
        def calls(pattern: str) -> list[bool]:
            made = (it for it in events if it["type"] in ("tool", "retrieval"))
            return [it.get("status") != "error" for it in made if _like(it.get("name"), pattern)]

        return (
            _like(events[0].get("data", {}).get("goal"), self.goal)
            and _like(events[-1].get("data", {}).get("output"), self.answer)
            and all(any(calls(each)) for each in self.succeeded)
            and all(calls(each)[-1:] == [False] for each in self.failed)
            and not any(any(calls(each)) for each in self.without)
            and (self.score is None or any(map(self._is_met_by, scores)))
        )

    def _is_met_by(self, score: Score) -> bool:
        value = score.value
        return (
            _like(score.name, self.score)
            and _like(score.label, self.label)
            and (self.at_least is None or (value is not None and value >= self.at_least))
            and (self.below is None or (value is not None and value < self.below))
        )


class OutcomeRules(BaseModel):
    model_config = ConfigDict(extra="forbid")

    outcome: list[OutcomeRule] = Field(min_length=1, max_length=100)


def read_outcomes(path: Path | None) -> list[OutcomeRule]:
    return read_rules(path, OutcomeRules, "the outcome rules", "evaluation").outcome if path else []


def judged(
    events: Sequence[Fields], scores: Sequence[Score], rules: Sequence[OutcomeRule]
) -> Fields:
    """The last of a run's events, its end, with the outcome if it had none. An error prevails."""
    end = events[-1]
    found = [] if end.get("status") else list(_verdicts(events, scores, rules))
    if not found:
        return end
    status, name = min(found, key=lambda each: each[0] == "ok")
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
        if score.status and not any(it.score and _like(score.name, it.score) for it in rules):
            yield score.status, f"score:{score.name[:200]}"
    is_cut_short = "type" in events[-1].get("inferred", ())
    for number, rule in enumerate(rules, 1):
        if (rule.score or not is_cut_short) and rule.fits(events, scores):
            yield rule.status, f"rule:{rule.name or number}"
            return


def _like(value: Any, pattern: str | None) -> bool:
    if pattern is None or value is None:
        return pattern is None
    return fnmatchcase(as_text(value).strip().casefold(), pattern.casefold().replace("[", "[[]"))
