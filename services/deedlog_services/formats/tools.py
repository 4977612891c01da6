"""Recognises the tools that only end an agent's turn or pass work to another agent."""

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
# Frameworks' and coding agents' own calls that only ask a person for something.
ASKING = {"adk_request_confirmation", "adk_request_credential", "adk_request_input"}
ASKING |= {"AskUserQuestion", "request_user_input", "ask_user"}
# Frameworks' own tools: whether each is a transfer, and the argument that names the receiver.
_HANDOFF_TOOLS = {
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
    """The agent to which a tool call passes work, and whether it takes over for good."""

    agent: str
    is_transfer: bool  # false for a delegation, after which the work comes back


def receiver_of(tool: str | None, given: Any, agents: Iterable[str]) -> Receiver | None:
    """The agent to which this tool call passes work, or None for an ordinary tool.

    `given` is the call's arguments. A name such as `transfer_to_savings` is not enough: the
    arguments must name an agent, or the name must end in one of `agents`, or in `user` if there are
    no arguments.
    """
    key = re.sub(r"\W", "_", tool or "").lower()
    is_transfer, argument = _HANDOFF_TOOLS.get(key, (True, "agent_name"))
    named = TRANSFER.fullmatch(tool or "")
    if not (named or key in _HANDOFF_TOOLS):
        return None
    known = {plain(agent): agent for agent in agents}
    if target := as_name(given.get(argument) if isinstance(given, dict) else None):
        return Receiver(known.get(plain(target), target), is_transfer)
    if named and plain(named[1]) in known:
        return Receiver(known[plain(named[1])], True)
    is_to_user = named and plain(named[1]) == "user" and not given  # with arguments, a payment
    return Receiver(named[1], True) if named and is_to_user else None


def passes_on(tool: str | None) -> bool | None:
    """True for a framework's transfer tool, False for its delegation tool, and None for others."""
    found = _HANDOFF_TOOLS.get(re.sub(r"\W", "_", tool or "").lower())
    return found[0] if found and tool != "handoff" else None


def final_answer(given: Any) -> str | None:
    """The answer in the arguments of a tool that ends an agent's turn."""
    match given:
        case {"args": [only]} | {"answer": only} | {"result": only} | {"response": only}:
            return as_text(only)
    return as_text(given) if given else None


def mcp_name(namespace: Any, tool: Any) -> str | None:
    """A tool's name. That of an MCP server's tool, in the namespace `mcp__SERVER`, has both."""
    name = as_name(tool)
    if name and str(namespace).startswith("mcp__") and not name.startswith("mcp__"):
        return as_name(f"{namespace.rstrip('_')}__{name}")
    return name


def plain(name: str) -> str:
    """A name without case, spaces or punctuation, for comparing different spellings."""
    return re.sub(r"[\W_]", "", name).casefold()
