"""Keeps a source from using the bridge's key to speak for an agent that has a key of its own."""

from bisect import bisect_left
from collections.abc import Callable
from functools import cache, lru_cache

from deedlog.format.charter import Charter
from deedlog.log import Log, Selection, Tag
from deedlog_services.formats.names import as_name

Naming = Callable[[str, str, int], str]  # (agent, source, index of the span) -> name
ANYONE = "http"  # the source on an open ledger, where anyone could as well revoke the key


def relayed_names(log: Log) -> Naming:
    """Return a function that gives the name under which a relayed agent is recorded. An agent that
    must sign keeps its name only if the source has that same name, or is the anonymous source of an
    open ledger. Otherwise it becomes "AGENT (via SOURCE)".

    The key rules are taken as they were when the step's spans were recorded, so a new key renames
    no earlier step.
    """

    @cache
    def rules() -> list[int]:
        return [record.index for record in log.scan(Selection(tag=Tag.RULES, content=False))]

    def name(agent: str, source: str, index: int) -> str:
        if source in (ANYONE, agent):
            return agent
        is_borrowed = agent in _must_sign(log, rules()[bisect_left(rules(), index) - 1])
        return (as_name(f"{agent} (via {source})") or source) if is_borrowed else agent

    return name


@lru_cache(16)
def _must_sign(log: Log, last_rule: int) -> set[str]:
    return Charter.read(log.at(last_rule + 1)).must_sign
