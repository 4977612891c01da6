"""Reads Harbor's Agent Trajectory Interchange Format, whose steps hold calls and their results."""

from typing import Any

from deedlog_services.formats.messages.chats import read_message
from deedlog_services.formats.messages.message import Fields, Message, Transcript, member, objects
from deedlog_services.formats.messages.parts import result_in
from deedlog_services.formats.messages.programs import plain
from deedlog_services.formats.messages.strays import strays, strays_of_part
from deedlog_services.formats.names import as_typed_name
from deedlog_services.formats.tokens import usage_in


def read(value: Any) -> list[Transcript] | None:
    """Read a trajectory and those of its sub-agents; None if `value` is in another format."""
    match value:
        case {"schema_version": str(version), "steps": list(steps)} if version.startswith("ATIF"):
            agent = as_typed_name(member(value, "agent").get("name")) or "agent"
            transcript = plain.transcript(value, steps, lambda step: _step(step, agent), _is_step)
            transcript.usage = usage_in(value.get("final_metrics"))
            inner = (
                run
                for trajectory in objects(value.get("subagent_trajectories"))
                for run in read(trajectory) or ()
            )
            return [transcript, *inner]
    return None


def _is_step(value: Any) -> bool:
    return member(value).get("source") in ("user", "agent", "system")


def _step(step: Fields, agent: str) -> Message:
    fields = {
        key: value for key, value in step.items() if key not in ("source", "observation", "metrics")
    }
    role = "assistant" if step["source"] == "agent" else step["source"]
    message = read_message(fields | {"role": role, "usage": step.get("metrics")})
    message.speaker = agent if role == "assistant" else role
    results = objects(member(step, "observation").get("results"))
    if role == "assistant":
        message.results += (result_in(result) for result in results)
    message.unread += strays(member(step, "observation"), ["results"])
    for result in results:
        message.unread += strays_of_part(result, ["subagent_trajectory_ref"])
    if any(result.get("subagent_trajectory_ref") for result in results):
        message.unread.append("a sub-agent's steps, which lie in a trajectory of their own")
    return message
