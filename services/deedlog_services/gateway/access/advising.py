"""Hides the identity of another publisher's episode in the advice that a publisher gets.

Knowing an episode's name is enough to add steps to it. So when the precedent in the advice is
headed by another publisher, its name and every other field that locates it are cleared. So are its
similarity, which would let a publisher test guesses at another's goals, and a way out whose tools'
names are free text.
"""

import asyncio
from typing import Any

from deedlog.answers.explanations import AdviceAnswer
from deedlog.format.ownership import head_of
from deedlog_models.packets.customer import is_function_name
from deedlog_services.gateway.context import Context

_LOCATING = dict.fromkeys(("episode", "head", "index", "certified_at", "trace", "similarity"))


async def for_publisher(gateway: Context, source: str, advice: AdviceAnswer) -> AdviceAnswer:
    """Clear the precedent's location in `advice`, unless `source` heads that episode."""
    precedent: Any = advice.get("precedent")
    if (
        not precedent
        or await asyncio.to_thread(head_of, gateway.log, precedent["episode"]) == source
    ):
        return advice
    recovery = precedent["recovery"] and precedent["recovery"] | {"event": None}
    if recovery and not all(map(is_function_name, recovery["tools"])):
        recovery = advice["recovery"] = None
    unnamed: Any = precedent | _LOCATING | {"recovery": recovery}
    unnamed.pop("age_seconds", None)
    advice["precedent"] = unnamed
    return advice
