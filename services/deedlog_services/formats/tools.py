"""Tools that do no work of their own: they end an agent's turn, or pass it to another agent."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from deedlog_services.formats.names import as_name
from deedlog_services.formats.payloads import as_text

FINISHING = {
    "final_answer",
    "final_result",
    "attempt_completion",
    "set_model_response",
    "exit_loop",
}
# Frameworks' own tools: whether each is a transfer, and the argument that names the receiver.
_PASSING = {
    "transfer_to_agent": (True, "agent_name"),
    "handoff_to_agent": (True, "agent_name"),
    "handoff": (True, "to_agent"),
    "delegate_work_to_coworker": (False, "coworker"),
    "ask_question_to_coworker": (False, "coworker"),
    "delegate_task_to_member": (False, "member_id"),
    "transfer_task_to_member": (False, "member_id"),
    "forward_task_to_member": (False, "member_id"),
}
TRANSFER = re.compile(r"(?:transfer|hand_?off|hand_?over|delegate)(?:_back)?_to_(.+)", re.I)


class Receiver(NamedTuple):
    agent: str
    is_transfer: bool  # else the work comes back


def receiver_of(tool: str | None, given: Any, agents: Iterable[str]) -> Receiver | None:
    """`transfer_to_savings` is an ordinary tool, unless something shows that an agent is meant."""
    key = re.sub(r"\W", "_", tool or "").lower()
    is_transfer, argument = _PASSING.get(key, (True, "agent_name"))
    named = TRANSFER.fullmatch(tool or "")
    if not (named or key in _PASSING):
        return None
    known = {plain(agent): agent for agent in agents}
    if target := as_name(given.get(argument) if isinstance(given, dict) else None):
        return Receiver(known.get(plain(target), target), is_transfer)
    if named and plain(named[1]) in known:
        return Receiver(known[plain(named[1])], True)
    is_to_user = named and plain(named[1]) == "user" and not given  # with arguments, a payment
    return Receiver(named[1], True) if named and is_to_user else None


def passes_on(tool: str | None) -> bool | None:
    """For a framework's own such tool, whether it is a transfer; else None."""
    found = _PASSING.get(re.sub(r"\W", "_", tool or "").lower())
    return found[0] if found and tool != "handoff" else None


def final_answer(given: Any) -> str | None:
    match given:
        case {"args": [only]} | {"answer": only} | {"result": only} | {"response": only}:
            return as_text(only)
    return as_text(given) if given else None


def plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()
