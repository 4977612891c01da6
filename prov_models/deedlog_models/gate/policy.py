"""The gate's policy: which checks block, which warn, and at what thresholds."""

from dataclasses import dataclass
from hashlib import sha256
from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, ValidationError

from deedlog.answers.gate import Mode
from deedlog.errors import InvalidInput
from deedlog.events import Value, describe
from deedlog.io.toml import read_toml

Required = Literal[
    "intent", "plan", "tool_io", "trace", "outcome", "beliefs", "memory", "policies", "declarations"
]
Share = Annotated[float, Field(ge=0, le=1, strict=True)]
_KINDS = {
    "model_type": "should be one table: its name in [brackets], with its settings below",
    "tuple_type": 'should be a list, such as ["intent"]',
    "float_type": "should be a number from 0 to 1, without quotes",
    "int_type": "should be a whole number, without quotes",
    "string_unicode": "holds a character that is not UTF-8",
}


class CheckRule(Value):
    """The settings of one check. `mode` says whether a failure blocks or only warns."""

    model_config = ConfigDict(extra="forbid")

    mode: Mode = "block"


class Completeness(CheckRule):
    """The fields that an episode must record, and the least mean share of them to fill."""

    threshold: Share = 0.9
    fields: tuple[Required, ...] = ("intent", "plan", "tool_io", "trace", "outcome")


class AgreementRule(CheckRule):
    """The least agreement between planned and executed tools that passes."""

    threshold: Share = 0.8


class Faithfulness(CheckRule):
    """The least share of cited artifacts that must have been retrieved."""

    threshold: Share = 1.0


class Parity(CheckRule):
    """The largest gap allowed between cohorts' success rates, and which runs to compare."""

    mode: Mode = "warn"
    threshold: Share = 0.1
    min_group: int = Field(20, ge=1, strict=True)
    within: Literal["auto", "task", "ledger"] = "auto"


class Rules(Value):
    """The rule of each of the checks, as the policy file gives them."""

    model_config = ConfigDict(extra="forbid")

    completeness: Completeness = Completeness()
    integrity: CheckRule = CheckRule()
    plan_agreement: AgreementRule = AgreementRule()
    citation_faithfulness: Faithfulness = Faithfulness()
    policy_violations: CheckRule = CheckRule()
    concerns: CheckRule = CheckRule()
    parity: Parity = Parity()


@dataclass(frozen=True)
class GatePolicy:
    """The gate's rules, with the digest by which a packet names the policy that it used."""

    rules: Rules
    digest: str  # of the file's bytes; without a file, of an empty one, which means the same

    @classmethod
    def parse(cls, raw: bytes = b"") -> Self:
        try:
            rules = Rules.model_validate(read_toml(raw))
        except ValidationError as error:
            raise InvalidInput(_fault(error)) from None
        if not rules.completeness.fields:
            raise InvalidInput("'completeness.fields' is empty, so that check could never fail")
        return cls(rules, sha256(raw).hexdigest())


def _fault(error: ValidationError) -> str:
    for problem in error.errors():
        if problem["type"] == "extra_forbidden":
            *check, name = map(str, problem["loc"])
            known = type(getattr(Rules(), check[0])) if check else Rules
            what = f"setting {name!r} of {check[0]}" if check else f"check {name!r}"
            return f"there is no {what}; there are {', '.join(known.model_fields)}"
        if problem["type"] in _KINDS:
            return f"{'.'.join(map(str, problem['loc']))!r} {_KINDS[problem['type']]}"
    return describe(error)
