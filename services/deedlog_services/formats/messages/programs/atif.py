"""Harbor's Agent Trajectory Interchange Format, whose steps hold calls with their results."""

from typing import Any

from deedlog_services.formats.messages.chats import read_message
from deedlog_services.formats.messages.message import Fields, Message, Transcript, member, objects
from deedlog_services.formats.messages.parts import result_in
from deedlog_services.formats.messages.programs import plain
from deedlog_services.formats.messages.strays import strays, strays_of_part
from deedlog_services.formats.names import as_typed_name
from deedlog_services.formats.tokens import usage_in


def read(value: Any) -> list[Transcript] | None:
    match value:
        case {"schema_version": str(version), "steps": list(steps)} if version.startswith("ATIF"):
            agent = as_typed_name(member(value, "agent").get("name")) or "agent"
            found = plain.transcript(value, steps, lambda it: _step(it, agent), _is_step)
            found.usage = usage_in(value.get("final_metrics"))
            inner = (
                it
                for each in objects(value.get("subagent_trajectories"))
                for it in read(each) or ()
            )
            return [found, *inner]
    return None


def _is_step(value: Any) -> bool:
    return member(value).get("source") in ("user", "agent", "system")


def _step(step: Fields, agent: str) -> Message:
    fields = {
        key: it for key, it in step.items() if key not in ("source", "observation", "metrics")
    }
    role = "assistant" if step["source"] == "agent" else step["source"]
    message = read_message(fields | {"role": role, "usage": step.get("metrics")})
    message.speaker = agent if role == "assistant" else role
    results = objects(member(step, "observation").get("results"))
    if role == "assistant":
        message.results += (result_in(each) for each in results)
    message.unread += strays(member(step, "observation"), ["results"])
    for each in results:
        message.unread += strays_of_part(each, ["subagent_trajectory_ref"])
    if any(each.get("subagent_trajectory_ref") for each in results):
        message.unread.append("a sub-agent's steps, which lie in a trajectory of their own")
    return message
