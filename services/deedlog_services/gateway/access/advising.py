"""What a publisher's advice may say of a precedent that another publisher heads.

An episode's name is all that it takes to add steps to it, so the advice comes without the name.
"""

import asyncio
from typing import Any

from deedlog.answers.explanations import AdviceAnswer
from deedlog.format.ownership import head_of
from deedlog_services.gateway.context import Context

_LOCATING = dict.fromkeys(("episode", "head", "index", "certified_at", "trace"))


async def for_publisher(gateway: Context, source: str, advice: AdviceAnswer) -> AdviceAnswer:
    precedent: Any = advice.get("precedent")
    if (
        not precedent
        or await asyncio.to_thread(head_of, gateway.log, precedent["episode"]) == source
    ):
        return advice
    recovery = precedent["recovery"] and precedent["recovery"] | {"event": None}
    unnamed: Any = precedent | _LOCATING | {"recovery": recovery}
    unnamed.pop("age_seconds", None)
    advice["precedent"] = unnamed
    return advice
