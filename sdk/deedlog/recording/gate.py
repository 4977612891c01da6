"""An agent's side of the release gate."""

import logging
from dataclasses import dataclass, field
from typing import Any, Self

from deedlog.answers.gate import Check, GateAnswer
from deedlog.errors import DeedlogError
from deedlog.recording.fields import Artifacts, split

logger = logging.getLogger("deedlog")


@dataclass(frozen=True)
class Verdict:
    """The gate's decision on a result. It is true only if the gate passed it and recorded that."""

    passed: bool
    head: int | None = None  # the last record of the episode that was judged
    index: int | None = None  # the verdict's own record
    checks: list[Check] = field(default_factory=list)
    error: DeedlogError | None = None  # why there is no recorded verdict

    def __bool__(self) -> bool:
        return self.passed

    @property
    def reasons(self) -> list[str]:
        """The checks that failed, warnings included, in words."""
        failed = (check for check in self.checks if check["passed"] is False)
        return (
            [str(self.error)]
            if self.error
            else [f"{check['name']}: {check['detail']}" for check in failed]
        )

    @classmethod
    def from_json(cls, answer: GateAnswer) -> Self:
        gate = answer["gate"]
        return cls(gate["passed"] is True, answer["head"], answer["index"], gate["checks"])

    @classmethod
    def closed(cls, error: DeedlogError) -> Self:
        logger.warning("the gate stays closed: %s", error)
        return cls(False, error=error)


def proposal(episode: str, status: str, output: object, cites: Artifacts | None) -> dict[str, Any]:
    envelope, data = split({"status": status, "output": output, "cites": cites}, episode)
    return envelope | data
