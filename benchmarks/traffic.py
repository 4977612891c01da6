"""Stock traces as OpenTelemetry's GenAI conventions have them: small runs, and one long chat."""

import json
import random
from collections.abc import Iterable, Iterator
from typing import Any

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from benchmarks.workload import episode_name

RUN_SPANS = 9
_BEGAN = 1_769_850_000 * 10**9


def request(spans: Iterable[Span]) -> bytes:
    made = ExportTraceServiceRequest()
    resource = made.resource_spans.add()
    resource.resource.attributes.add(key="service.name").value.string_value = "shop"
    resource.scope_spans.add().spans.extend(spans)
    return made.SerializeToString()


def small_run(number: int) -> list[Span]:
    """A workflow of two agents, each with two calls to a model and one to a tool. A fifth fail."""
    order, price = f"ORD-{10_000 + number}", f"{20 + number % 70}.50"
    goal = f"Refund order {order}, which came damaged."
    spans = [span(number, 1, 0, 0, 2000, "invoke_workflow", {"workflow.name": "refunds"})]
    for first, agent, tool in ((2, "pricer", "lookup_order"), (6, "biller", "issue_refund")):
        at, id = 250 * (first - 2) + 10, f"call_{number}_{first}"
        result = f"{order}: {price} EUR, {'delivered' if first == 2 else 'refunded'}"
        asked = [_said("system", f"You are the {agent}."), _said("user", goal)]
        call = {"type": "tool_call", "id": id, "name": tool, "arguments": {"order": order}}
        calling = {"role": "assistant", "parts": [call]}
        back = {
            "role": "tool",
            "parts": [{"type": "tool_call_response", "id": id, "response": result}],
        }
        used = {"tool.name": tool, "tool.call.id": id, "tool.call.arguments": call["arguments"]}
        answer = _said("assistant", f"The refund for {order} is {price} EUR.")
        spans += [
            span(number, first, 1, at, at + 900, "invoke_agent", {"agent.name": agent}),
            span(number, first + 1, first, at + 1, at + 300, "chat", _model(asked, calling)),
            span(
                number,
                first + 2,
                first,
                at + 301,
                at + 400,
                "execute_tool",
                used | {"tool.call.result": result},
            ),
            span(
                number,
                first + 3,
                first,
                at + 401,
                at + 800,
                "chat",
                _model([*asked, calling, back], answer),
            ),
        ]
    if number % 5 == 0:
        spans[-2].status.code, spans[-2].status.message = 2, "Timeout after 5000 ms"  # type: ignore[assignment]
    return spans[::-1]


def chat(turns: int) -> Iterator[Span]:
    """A trace of one span for each turn, which repeats the history and adds about 1 KB."""
    dice, history = random.Random(1), [_said("system", "You are a helpful assistant.")]
    words = ["".join(dice.choices("etaoinshrdlu", k=dice.randint(2, 9))) for _ in range(3000)]
    for turn in range(turns):
        history.append(_said("user", " ".join(dice.choices(words, k=40))))
        reply = _said("assistant", " ".join(dice.choices(words, k=120)))
        told = _model(history, reply) | {"conversation.id": "chat", "agent.name": "assistant"}
        yield span(10**6 + turn, 1, 0, 0, 900, "chat", told)
        history.append(reply)


def _said(role: str, text: str) -> dict[str, Any]:
    return {"role": role, "parts": [{"type": "text", "content": text}]}


def _model(prompt: list[Any], reply: Any) -> dict[str, Any]:
    usage = {"usage.input_tokens": 200 * len(prompt), "usage.output_tokens": 40}
    return {
        "request.model": "gpt-4o",
        "input.messages": prompt,
        "output.messages": [reply],
        **usage,
    }


def span(
    run: int, id: int, parent: int, start: int, end: int, operation: str, told: dict[str, Any]
) -> Span:
    def value(given: Any) -> AnyValue:
        if isinstance(given, int):
            return AnyValue(int_value=given)
        return AnyValue(string_value=given if isinstance(given, str) else json.dumps(given))

    told = told | {"operation.name": operation}
    return Span(
        trace_id=bytes.fromhex(episode_name(run)),
        span_id=(run * 256 + id).to_bytes(8),
        parent_span_id=(run * 256 + parent).to_bytes(8) if parent else b"",
        name=operation,
        start_time_unix_nano=_BEGAN + (3000 * run + start) * 10**6,
        end_time_unix_nano=_BEGAN + (3000 * run + end) * 10**6,
        attributes=[KeyValue(key=f"gen_ai.{key}", value=value(it)) for key, it in told.items()],
    )
