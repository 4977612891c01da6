"""Reads Harbor's Agent Trajectory Interchange Format, whose steps hold calls and their results."""

from dataclasses import replace
from typing import Any

from deedlog_services.formats.messages.chats import read_message
from deedlog_services.formats.messages.message import (
    Fields,
    Message,
    ToolCall,
    Transcript,
    member,
    objects,
)
from deedlog_services.formats.messages.parts import add_parts, result_in
from deedlog_services.formats.messages.programs import plain
from deedlog_services.formats.messages.strays import strays, strays_of_part
from deedlog_services.formats.names import as_typed_name
from deedlog_services.formats.payloads import as_list
from deedlog_services.formats.tokens import usage_in


def read(value: Any) -> list[Transcript] | None:
    """Read a trajectory and those of its sub-agents; None if `value` is in another format."""
    match value:
        case {"schema_version": str(version), "steps": list(steps)} if version.startswith("ATIF"):
            agent, unanswered = member(value, "agent"), set[str | None]()
            transcript = plain.transcript(
                value, steps, lambda step: _step(step, agent, unanswered), _is_step
            )
            transcript.usage = usage_in(value.get("final_metrics"))
            if value.get("continued_trajectory_ref"):
                transcript.unread.append((len(steps), "the later steps, which lie in another file"))
            inner = (
                run
                for trajectory in objects(value.get("subagent_trajectories"))
                for run in read(trajectory) or ()
            )
            return [transcript, *inner]
    return None


def _is_step(value: Any) -> bool:
    return member(value).get("source") in ("user", "agent", "system")


def _step(step: Fields, agent: Fields, unanswered: set[str | None]) -> Message:
    fields = {
        key: value for key, value in step.items() if key not in ("source", "observation", "metrics")
    }
    role = "assistant" if step["source"] == "agent" else step["source"]
    message = read_message(fields | {"role": role, "usage": step.get("metrics")})
    results = objects(member(step, "observation").get("results"))
    if role == "assistant":
        message.speaker = as_typed_name(agent.get("name")) or "agent"
        message.model = as_typed_name(step.get("model_name") or agent.get("model_name"))
        _add_results(message, results, unanswered)
    else:  # what an operation of the system's or the user's own gave
        add_parts(message, [part for result in results for part in as_list(result.get("content"))])
    message.unread += strays(member(step, "observation"), ["results"])
    for result in results:
        message.unread += strays_of_part(result, ["subagent_trajectory_ref"])
    if any(result.get("subagent_trajectory_ref") for result in results):
        message.unread.append("a sub-agent's steps, which lie in a trajectory of their own")
    return message


def _add_results(message: Message, results: list[Fields], unanswered: set[str | None]) -> None:
    """Add a step's results, and keep in `unanswered` the ids of the latest calls that lack one.

    An agent may act through its words alone. A result that answers no call is of such an action.
    """
    has_calls = bool(message.calls)
    for position, fields in enumerate(results):
        result = result_in({"is_error": member(fields, "extra").get("is_error")} | fields)
        is_late = result.id in unanswered if result.id else unanswered and not message.text
        if not (has_calls or is_late):
            result = replace(result, id=f"observation {position}")
            message.calls.append(ToolCall(result.id, "action", message.text))
        message.results.append(result)
    if has_calls:
        unanswered.clear()
        unanswered.update(call.id for call in message.calls)
    unanswered.difference_update(result.id for result in message.results)
    if any(result.id is None for result in message.results):
        unanswered.clear()
