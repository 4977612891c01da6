"""Keeps a source from using the bridge's key to speak for an agent that has a key of its own."""

from bisect import bisect_left
from functools import lru_cache
from typing import Any

from deedlog.charter import Charter
from deedlog.log import Log, Selection, Tag
from services.runtime.names import as_name

Fields = dict[str, Any]
ANYONE = "http"  # the source on an open ledger, where anyone could as well revoke the key


def without_borrowed_names(events: list[Fields], source: str, log: Log) -> list[Fields]:
    """Such an agent is relayed only from the source of its own name; else it is "A (via S)".

    The place of a step's spans in the log decides, so a new key renames no earlier step.
    """
    if source == ANYONE:
        return events
    rules = [each.index for each in log.scan(Selection(tag=Tag.RULES, content=False))]

    def checked(event: Fields) -> Fields:
        last = (event.get("quotes") or event["evidence"])[-1][1]
        keyed = _must_sign(log, rules[bisect_left(rules, last) - 1])

        def name(agent: str) -> str | None:
            is_borrowed = agent in keyed and agent != source
            return as_name(f"{agent} (via {source})") if is_borrowed else agent

        to = {"to": list(map(name, event["to"]))} if "to" in event else {}
        return event | {"agent": name(event["agent"])} | to

    return [checked(event) if "agent" in event else event for event in events]


@lru_cache(16)
def _must_sign(log: Log, last_rule: int) -> set[str]:
    return Charter.read(log.at(last_rule + 1)).must_sign
