"""Tau-bench's customer-service chats, as the traces that an instrumented agent would have sent.

Each model span repeats the whole history, as OpenTelemetry's GenAI conventions have it. The chats
belong to others, and are read from the folder that DEEDLOG_TEST_DATA names.
"""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from opentelemetry.proto.trace.v1.trace_pb2 import Span

from benchmarks.traffic import span

Message = dict[str, Any]


def load(count: int) -> list[list[Message]]:
    """The messages of the first `count` chats, or none if the data is not there."""
    file = Path(os.environ.get("DEEDLOG_TEST_DATA", "")) / "tau-bench" / "gpt-4o-airline.json"
    return [run["traj"] for run in json.loads(file.read_bytes())[:count]] if file.exists() else []


def trace(number: int, messages: list[Message]) -> Iterator[Span]:
    """One agent's span, with a span for each call to its model and to a tool, as they end."""
    history: list[Message] = []
    arguments: dict[str, str] = {}
    for at, message in enumerate(messages, 2):
        converted, times = _in_genai_form(message), (10 * at, 10 * at + 9)
        if message["role"] == "assistant":
            calls = message.get("tool_calls") or ()
            arguments |= {call["id"]: call["function"]["arguments"] for call in calls}
            attributes = {"input.messages": history, "output.messages": [converted]}
            yield span(number, at, 1, *times, "chat", attributes | {"request.model": "gpt-4o"})
        elif message["role"] == "tool":
            attributes = {
                "tool.name": message["name"],
                "tool.call.id": message["tool_call_id"],
                "tool.call.arguments": arguments[message["tool_call_id"]],
                "tool.call.result": message["content"],
            }
            yield span(number, at, 1, *times, "execute_tool", attributes)
        history = [*history, converted]
    yield span(number, 1, 0, 0, 10 * len(messages) + 20, "invoke_agent", {"agent.name": "airline"})


def _in_genai_form(message: Message) -> Message:
    if message["role"] == "tool":
        response = {"id": message["tool_call_id"], "response": message["content"]}
        return {"role": "tool", "parts": [{"type": "tool_call_response", **response}]}
    parts = [{"type": "text", "content": message["content"]}] if message["content"] else []
    for call in message.get("tool_calls") or ():
        name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
        parts.append({"type": "tool_call", "id": call["id"], "name": name, "arguments": arguments})
    return {"role": message["role"], "parts": parts}
