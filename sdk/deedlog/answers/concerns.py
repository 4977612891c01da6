"""The answers that say what went wrong in a run although nothing raised an error."""

from typing import Literal

ConcernKind = Literal[
    "unbacked", "altered", "steered", "repeated", "loop", "stale", "partial", "exceeded"
]
