"""Writes a team's work as OTLP/JSON, in the GenAI or the OpenInference convention."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from hashlib import sha256
from random import Random
from typing import Any

Json = dict[str, Any]


@dataclass
class Message:
    role: str
    text: str
    call_id: str = ""  # of the call that it makes or answers
    tool: str = ""
    arguments: Json = field(default_factory=dict)

    def genai(self) -> Json:
        parts: list[Json] = [{"type": "text", "content": self.text}] if self.text else []
        if self.role == "tool":
            parts = [{"type": "tool_call_response", "id": self.call_id, "response": self.text}]
        elif self.tool:
            call = {"id": self.call_id, "name": self.tool, "arguments": self.arguments}
            parts.append({"type": "tool_call", **call})
        return {"role": self.role, "parts": parts}

    def openinference(self, prefix: str) -> Json:
        said = {"role": self.role, "content": self.text}
        if self.role == "tool":
            said["tool_call_id"] = self.call_id
        elif self.tool:
            said["tool_calls.0.tool_call.id"] = self.call_id
            said["tool_calls.0.tool_call.function.name"] = self.tool
            said["tool_calls.0.tool_call.function.arguments"] = json.dumps(self.arguments)
        return {f"{prefix}.message.{key}": it for key, it in said.items() if it}


@dataclass
class Agent:
    name: str
    history: list[Message]


@dataclass
class Outcome:
    """What a span's body gives back."""

    output: str = ""
    error: str = ""  # "Type: message"


# For each kind of span: GenAI's operation, and its attributes for the input and the output.
_GENAI = {
    "CHAIN": ("invoke_workflow", "gen_ai.input.messages", "gen_ai.output.messages"),
    "AGENT": ("invoke_agent", "gen_ai.input.messages", "gen_ai.output.messages"),
    "LLM": ("chat", "", ""),
    "TOOL": ("execute_tool", "gen_ai.tool.call.arguments", "gen_ai.tool.call.result"),
    "GUARDRAIL": ("apply_guardrail", "", ""),
    "HANDOFF": ("agent_handoff", "", ""),
}


class Trace:
    def __init__(self, name: str, seconds: int, service: str, namespace: str) -> None:
        self.rng = Random(name)
        self.id = sha256(name.encode()).hexdigest()[:32]
        self.is_genai = self.rng.random() < 0.5
        self._model = self.rng.choice(("gpt-4.1", "gpt-4o-mini", "llama-3.3-70b"))
        self._resource = {"service.name": service, "service.namespace": namespace}
        self._now = seconds * 10**9
        self._open: list[str] = []
        self._spans: list[Json] = []

    @contextmanager
    def span(self, kind: str, name: str, given: str = "", **more: Any) -> Iterator[Outcome]:
        """A span under the innermost open one; `more` holds attributes in its convention."""
        span: Json = {"traceId": self.id, "spanId": self.rng.randbytes(8).hex(), "kind": 1}
        span |= {"parentSpanId": self._open[-1]} if self._open else {}
        span["startTimeUnixNano"] = self._tick(3)
        self._open.append(span["spanId"])
        yield (outcome := Outcome())
        self._open.pop()
        span["endTimeUnixNano"] = self._tick({"LLM": 4000, "TOOL": 700}.get(kind, 5))
        output = outcome.output
        if self.is_genai:
            operation, input_key, output_key = _GENAI[kind]
            noun = "workflow" if kind == "CHAIN" else kind.lower()
            more["gen_ai.operation.name"] = operation
            more |= {} if kind in ("LLM", "HANDOFF") else {f"gen_ai.{noun}.name": name}
            if kind in ("AGENT", "CHAIN"):
                given = json.dumps([Message("user", given).genai()])
                output = json.dumps([Message("assistant", output).genai()])
            more |= {input_key: given, output_key: output} if input_key else {}
            name = f"{operation} {name}"
        else:
            more["openinference.span.kind"] = "TOOL" if kind == "HANDOFF" else kind
            more |= {f"{kind.lower()}.name": name} if kind in ("AGENT", "TOOL") else {}
            more |= {"input.value": given, "output.value": output}
        span["status"] = {"code": 2, "message": outcome.error} if outcome.error else {}
        if outcome.error:
            error_type, _, message = outcome.error.partition(": ")
            told = _attributes({"exception.type": error_type, "exception.message": message})
            at = span["endTimeUnixNano"]
            span["events"] = [{"name": "exception", "timeUnixNano": at, "attributes": told}]
        self._spans.append(span | {"name": name, "attributes": _attributes(more)})

    def say(self, agent: Agent, text: str, tool: str = "", arguments: Json | None = None) -> None:
        """A model call, whose input is the agent's whole history."""
        call_id = f"call_{self.rng.randbytes(9).hex()}" if tool else ""
        reply = Message("assistant", text, call_id, tool, arguments or {})
        read, written = sum(len(it.text) + 40 for it in agent.history) // 4, len(text) // 4 + 20
        said: Json
        if self.is_genai:
            ending = {"finish_reason": "tool_call" if tool else "stop"}
            said = {
                "gen_ai.request.model": self._model,
                "gen_ai.input.messages": json.dumps([it.genai() for it in agent.history]),
                "gen_ai.output.messages": json.dumps([reply.genai() | ending]),
                "gen_ai.usage.input_tokens": read,
                "gen_ai.usage.output_tokens": written,
            }
        else:
            said = {"llm.model_name": self._model, "llm.token_count.prompt": read}
            said |= {"llm.token_count.completion": written}
            for n, message in enumerate(agent.history):
                said |= message.openinference(f"llm.input_messages.{n}")
            said |= reply.openinference("llm.output_messages.0")
        with self.span("LLM", self._model if self.is_genai else "ChatCompletion", **said):
            agent.history.append(reply)

    @contextmanager
    def tool(self, agent: Agent, name: str, arguments: Json, text: str = "") -> Iterator[Outcome]:
        """The model asks for a call, the body performs it, and the history gains its result."""
        self.say(agent, text, name, arguments)
        call_id = agent.history[-1].call_id
        more = {"gen_ai.tool.call.id": call_id} if self.is_genai else {}
        with self.span("TOOL", name, json.dumps(arguments), **more) as outcome:
            yield outcome
        agent.history.append(Message("tool", outcome.error or outcome.output, call_id))

    def hand_off(self, agent: Agent, to: str, text: str) -> None:
        self.say(agent, text, f"transfer_to_{to}")
        ends = {"gen_ai.handoff.from_agent": agent.name, "gen_ai.handoff.to_agent": to}
        name, more = (to, ends) if self.is_genai else (f"handoff to {to}", {})
        with self.span("HANDOFF", name, agent.name, **more) as outcome:
            outcome.output = to
        answer = json.dumps({"assistant": to})
        agent.history.append(Message("tool", answer, agent.history[-1].call_id))

    def export(self) -> Json:
        scope = "agents.genai" if self.is_genai else "openinference.instrumentation.openai_agents"
        spans = [{"scope": {"name": scope}, "spans": self._spans}]
        resource = {"attributes": _attributes(self._resource)}
        return {"resourceSpans": [{"resource": resource, "scopeSpans": spans}]}

    def _tick(self, most_ms: int) -> str:
        self._now += self.rng.randint(most_ms * 200_000, most_ms * 1_000_000)
        return str(self._now)


def _attributes(given: Json) -> list[Json]:
    return [
        {"key": key, "value": {"intValue" if isinstance(it, int) else "stringValue": str(it)}}
        for key, it in given.items()
        if it != ""
    ]
