"""Reads Haystack's own spans, and those that OpenInference makes for it.

OpenInference gives an agent's tool calls no span and the agent no name. The calls are read from the
messages that the agent returns, and the name from its pipeline's output.
"""

import re
from collections import Counter
from contextlib import suppress
from typing import Any

from deedlog.errors import InvalidInput
from deedlog_models.episodes.model import DECLINED
from deedlog_services.formats.messages.message import Fields, first_of, member, objects
from deedlog_services.formats.messages.naming import digest
from deedlog_services.formats.names import as_name
from deedlog_services.formats.payloads import as_list, parsed
from deedlog_services.formats.reprs import from_repr
from deedlog_services.formats.spans import chat
from deedlog_services.formats.spans.reading import Kind, Reading
from deedlog_services.formats.spans.span import Span
from deedlog_services.formats.tokens import usage_in

_MODELS = re.compile(r"(?:Generator|Embedder)$")
_RETRIEVERS = re.compile(r"(?:Retriever|WebSearch|Ranker)$")
_CONFIRMATION = "haystack.agent.hook.human_in_the_loop.strategy."


def read(span: Span) -> Reading | None:
    """Read a pipeline, an agent, a component or a call; None for another library's span."""
    if span.name.startswith("haystack."):
        return _own_span(span)
    return _openinference_span(span) if span.scope.endswith("instrumentation.haystack") else None


def _own_span(span: Span) -> Reading:
    def content(prefix: str, suffix: str = "") -> list[Any]:
        return [_tag(span.get(f"{prefix}.{side}{suffix}")) for side in ("input", "output")]

    match span.name:
        case "haystack.pipeline.run" | "haystack.async_pipeline.run":
            return _pipeline(*content("haystack.pipeline", "_data"))
        case "haystack.agent.run":
            return _agent(*content("haystack.agent"))
        case "haystack.agent.step.llm":
            return _model(*content(span.name))
        case "haystack.agent.step.tool":
            given, result = content(span.name)
            has_failed = str(span.get("haystack.tool.error")).lower() == "true"
            result = member(result).get("error", result) if has_failed else result
            name = span.named("haystack.tool.name")
            return Reading(Kind.TOOL, name, input=given, output=result, failed=has_failed or None)
    if span.get(f"{_CONFIRMATION}decision") == "reject":
        asked, answer = map(member, content(_CONFIRMATION[:-1]))
        return Reading(
            Kind.TOOL,
            span.named("haystack.tool.name"),
            call=span.named("haystack.tool.call.id"),
            input=asked.get("tool_params"),
            output=answer.get("feedback"),
            halt=DECLINED,
        )
    name, type = span.named("haystack.component.name"), span.named("haystack.component.type") or ""
    given, result = content("haystack.component")
    if type.endswith("Agent") or type == "LLM":
        reading = _agent(given, result)
        reading.agent = name
        return reading
    if _MODELS.search(type):
        return _model(given, result)
    if _RETRIEVERS.search(type):
        query, documents = member(given).get("query"), member(result).get("documents")
        return Reading(Kind.RETRIEVAL, name, input=query, output=documents)
    if type == "ToolInvoker":
        return _tool_invoker(result)
    return Reading(is_known=True, is_untyped=bool(type))


def _tag(value: Any) -> Any:
    """A tag is JSON, or a `repr` if it holds something that Haystack cannot serialise."""
    if isinstance(value := parsed(value), str) and value.startswith("{'"):
        with suppress(InvalidInput):
            return from_repr(value)
    return value


def _openinference_span(span: Span) -> Reading | None:
    given, result = parsed(span.get("input.value")), parsed(span.get("output.value"))
    component = span.name.partition(".")[0]
    if component.endswith("Pipeline"):
        return _pipeline(member(given).get("data"), result)
    if component == "ToolInvoker":
        return _tool_invoker(result)
    if span.get("openinference.span.kind") == "LLM" and _messages(result, "replies"):
        return _model(given, result)  # its flat messages lack the ids of calls and their results
    if not component.endswith("Agent"):
        return Reading(is_untyped=span.get("openinference.span.kind") == "CHAIN")
    reading = _agent(given, result)
    reading.likely_agent, reading.alias = as_name(component), _alias(result)
    asked, returned = _messages(given, "messages"), _messages(result, "messages")
    # The agent returns what it was given after any system prompt of its own, or a summary of it.
    ends = (
        end for end in (len(asked), len(asked) + 1) if returned[end - len(asked) : end] == asked
    )
    first_new = next(ends, None) if asked else None
    for number in range(first_new or len(returned), len(returned)):
        if (message := returned[number])["role"] == "assistant":
            reading.inner_calls.append(_reply(returned[:number], [message]))
        reading.inner_calls += _tool_calls(message)
    reading.usage = {} if reading.inner_calls else usage_in(member(result).get("token_usage"))
    # Without its messages, nothing shows which tools it called.
    reading.hides_work = first_new is None
    return reading


def _pipeline(given: Any, result: Any) -> Reading:
    """A pipeline's input and output are objects with a member for each component."""
    inputs = [member(given), *map(member, member(given).values())]
    questions = (chat.question(_messages(part, "messages") or part) for part in inputs)
    outputs = member(result)
    # The components are listed in the order in which they ran.
    answers = (_answer(member(output)) for output in reversed(outputs.values()))
    aliases = {name: _alias(output) for name, output in outputs.items()}
    uses = Counter(aliases.values())
    return Reading(
        Kind.WORKFLOW,
        input=next(filter(None, questions), ""),
        output=next(filter(None, answers), ""),
        aliases={alias: name for name, alias in aliases.items() if alias and uses[alias] == 1},
    )


def _answer(output: Fields) -> Any:
    built = [answer.get("data") for answer in objects(output.get("answers"))]
    return chat.answer(_messages(output, "last_message", "replies", "messages") or built[:1])


def _alias(output: Any) -> str | None:
    """What an agent's span and its member of the pipeline's output have in common."""
    last = _messages(output, "last_message", "messages")[-1:]
    return digest(last, 16) if last else None


def _agent(given: Any, result: Any) -> Reading:
    return Reading(
        Kind.AGENT,
        is_named_by_caller=True,
        input=_messages(given, "messages"),
        output=_messages(result, "last_message", "messages")[-1:],
    )


def _model(given: Any, result: Any) -> Reading:
    prompt = _messages(given, "messages") or first_of(member(given), "prompt", "text")
    reading = _reply(prompt, _messages(result, "replies"))
    about = next(iter(objects(as_list(member(result).get("meta")))), {})  # of a plain generator
    reading.name = reading.name or as_name(about.get("model"))
    reading.usage = reading.usage or usage_in(about.get("usage"))
    return reading


def _reply(prompt: Any, replies: list[Fields]) -> Reading:
    about = member(replies[0], "metadata") if replies else {}
    name, usage = as_name(about.get("model")), usage_in(about.get("usage"))
    return Reading(Kind.MODEL, name, input=prompt, output=replies, usage=usage)


def _tool_invoker(result: Any) -> Reading:
    calls = [call for told in _messages(result, "tool_messages") for call in _tool_calls(told)]
    is_readable = calls or member(result).get("tool_messages") == []
    return Reading(is_known=True, is_untyped=True, inner_calls=calls, hides_work=not is_readable)


def _tool_calls(message: Fields) -> list[Reading]:
    return [
        Reading(
            Kind.TOOL,
            as_name(part["name"]),
            call=as_name(part["id"]),
            input=part["arguments"],
            output=parsed(part["result"]),
            failed=part["is_error"] or None,
        )
        for part in message["content"]
        if part["type"] == "tool_call_response"
    ]


def _messages(holder: Any, *keys: str) -> list[Fields]:
    """The chat messages under the first of these keys; none, if any of them cannot be read."""
    try:
        return [_message(given) for given in as_list(first_of(member(holder), *keys))]
    except InvalidInput:
        return []


def _message(given: Any) -> Fields:
    """Convert a `ChatMessage`, as an object or a `repr`, to the form of the GenAI conventions."""
    if isinstance(given, str):
        is_repr = given.startswith("ChatMessage(")
        given = from_repr(given) if is_repr else {"role": "assistant", "content": given}
    fields = {key.lstrip("_"): value for key, value in member(given).items()}
    parts = [_part(part) for part in as_list(fields.get("content"))]
    message = {"role": fields.get("role"), "content": parts}
    return message | ({"metadata": fields["meta"]} if fields.get("meta") else {})


def _part(given: Any) -> Fields:
    wrapped = first_of(member(given), "tool_call", "tool_call_result", "reasoning")
    match wrapped or given:
        case str(text) | {"text": text}:
            return {"type": "text", "text": text}
        case {"reasoning_text": text}:
            return {"type": "reasoning", "text": text}
        case {"tool_name": _} as call:
            return {"type": "tool_call"} | _call(call)
        case {"origin": dict(call), "result": result} as answer:
            outcome = {"result": result, "is_error": answer.get("error") is True}
            return {"type": "tool_call_response"} | _call(call) | outcome
    return {"type": "file"}


def _call(call: Any) -> Fields:
    return {"id": call.get("id"), "name": call.get("tool_name"), "arguments": call.get("arguments")}
