"""Hides the identity of another publisher's episode in the advice that a publisher gets.

Knowing an episode's name is enough to add steps to it. So when the precedent in the advice is
headed by another publisher, its name and every other field that locates it are cleared.
"""

import asyncio
from typing import Any

from deedlog.answers.explanations import AdviceAnswer
from deedlog.format.ownership import head_of
from deedlog_services.gateway.context import Context

_CLEARED_LOCATION = dict.fromkeys(("episode", "head", "index", "certified_at", "trace"))


async def for_publisher(gateway: Context, source: str, advice: AdviceAnswer) -> AdviceAnswer:
    """Clear the precedent's location in `advice`, unless `source` heads that episode."""
    precedent: Any = advice.get("precedent")
    if (
        not precedent
        or await asyncio.to_thread(head_of, gateway.log, precedent["episode"]) == source
    ):
        return advice
    recovery = precedent["recovery"] and precedent["recovery"] | {"event": None}
    anonymous: Any = precedent | _CLEARED_LOCATION | {"recovery": recovery}
    anonymous.pop("age_seconds", None)
    advice["precedent"] = anonymous
    return advice
