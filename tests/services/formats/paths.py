"""Every path by which a tool's result, or a model's name and tokens, reaches an event.

A path of results turns a list of `(id, result, is_marked)` into a file's JSON. `is_marked` says
that the source marks the call as an error, and then `result` is the error's message.
"""

import json

from tests.services.formats import test_export_variants as exports
from tests.services.formats import test_sessions as sessions
from tests.services.formats.shapes import ASKED, USER, chat
from tests.services.formats.spans.test_coding_agents import logs
from tests.support.traces import Trace, request

TOOL, MODEL = "book", "gemini-2.5-pro"


def text(result):
    return result if isinstance(result, str) else json.dumps(result)


def traced(make):
    def path(calls):
        trace = Trace()
        root = trace.agent("clerk", 0, 10_000)
        for at, (id, result, is_marked) in enumerate(calls, 1):
            said = make({"n": id}, None if is_marked else result)
            trace.span(TOOL, 2 * at, 2 * at + 1, root, said, error=result if is_marked else None)
        return request(trace.spans)

    return path


def genai(given, result):
    said = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": TOOL}
    return said | {"gen_ai.tool.call.arguments": given, "gen_ai.tool.call.result": result}


def openinference(given, result):
    said = {"openinference.span.kind": "TOOL", "tool.name": TOOL}
    return said | {"input.value": given, "output.value": result}


def openllmetry(given, result):
    said = {"traceloop.span.kind": "tool", "traceloop.entity.name": TOOL}
    encoded = result and json.dumps(result)
    return said | {"traceloop.entity.input": given, "traceloop.entity.output": encoded}


def vercel_span(given, result):
    said = {"ai.operationId": "ai.toolCall", "ai.toolCall.name": TOOL}
    return said | {"ai.toolCall.args": given, "ai.toolCall.result": result and json.dumps(result)}


def tool_message(id, result, is_marked=False):
    content = result if isinstance(result, list) else text(result)
    status = "error" if is_marked else "success"
    return {"type": "tool", "tool_call_id": id, "content": content, "status": status}


def exported(root, make):
    return lambda calls: [root, *(make(f"{at:016x}", *call) for at, call in enumerate(calls, 1))]


def langfuse(span, id, result, is_marked):
    ending = {"level": "ERROR", "statusMessage": result} if is_marked else {"output": result}
    return exports.observation(span, "TOOL", TOOL, 3, 4, input={"n": id}, **ending)


def langsmith(span, id, result, is_marked):
    outputs = result if isinstance(result, dict) else {"output": result}
    ending = {"error": result} if is_marked else {"outputs": outputs}
    return exports.run(span, "tool", TOOL, 3, 4, inputs={"n": id}, **ending)


def langsmith_message(span, id, result, is_marked):
    return langsmith(span, id, {"output": tool_message(id, result, is_marked)}, False)


def mlflow_span(span, said, error=None):
    status = {"code": "STATUS_CODE_ERROR", "message": error} if error else {"code": "OK"}
    attributes = {f"mlflow.{key}": json.dumps(value) for key, value in said.items()}
    like = exports.mlflow_trace()["data"]["spans"][2]
    return like | {"span_id": span, "status": status, "attributes": attributes}


def mlflow_trace(spans):
    return {"info": {}, "data": {"spans": [exports.mlflow_trace()["data"]["spans"][0], *spans]}}


def mlflow(calls):
    def span(at, id, result, is_marked):
        said = {"spanType": "TOOL", "spanInputs": {"n": id}}
        said |= {} if is_marked else {"spanOutputs": result}
        return mlflow_span(f"{at:016x}", said, result if is_marked else None)

    return mlflow_trace(span(at, *call) for at, call in enumerate(calls, 1))


def saved(make, frame=chat):
    return lambda calls: frame(*(message for call in calls for message in make(*call)))


def openai(id, result, _):
    call = {"id": id, "function": {"name": TOOL, "arguments": text({"n": id})}}
    yield {"role": "assistant", "tool_calls": [call]}
    yield {"role": "tool", "tool_call_id": id, "content": text(result)}


def responses(id, result, _):
    yield {"type": "function_call", "call_id": id, "name": TOOL, "arguments": text({"n": id})}
    yield {"type": "function_call_output", "call_id": id, "output": text(result)}


def claude_turns(id, result, is_marked):
    content = result if isinstance(result, list) else text(result)
    return sessions.use(id, TOOL), sessions.answer(id, content, is_marked)


def anthropic(*call):
    return [{"role": role, "content": content} for role, content, *_ in claude_turns(*call)]


def gemini(id, result, is_marked):
    wrapped = {"error" if is_marked else "result": result}
    answer = {"name": TOOL, "response": result if isinstance(result, dict) else wrapped}
    yield {"role": "model", "parts": [{"functionCall": {"name": TOOL, "args": {"n": id}}}]}
    yield {"role": "user", "parts": [{"functionResponse": answer}]}


def langchain(id, result, is_marked):
    yield {"type": "ai", "content": "", "tool_calls": [{"id": id, "name": TOOL, "args": {"n": id}}]}
    yield tool_message(id, result, is_marked)


def pydantic_ai(id, result, is_marked):
    call = {"tool_call_id": id, "tool_name": TOOL}
    kind = "retry-prompt" if is_marked else "tool-return"
    yield {"kind": "response", "parts": [call | {"part_kind": "tool-call", "args": {"n": id}}]}
    yield {"kind": "request", "parts": [call | {"part_kind": kind, "content": result}]}


def bedrock(id, result, is_marked):
    call = {"toolUseId": id, "name": TOOL, "input": {"n": id}}
    content = [{"json": result} if isinstance(result, dict) else {"text": text(result)}]
    answer = {"toolUseId": id, "content": content, "status": "error" if is_marked else "success"}
    yield {"role": "assistant", "content": [{"toolUse": call}]}
    yield {"role": "user", "content": [{"toolResult": answer}]}


def vercel(id, result, is_marked):
    call = {"toolCallId": id, "toolName": TOOL}
    kind = "error-text" if is_marked else "text" if isinstance(result, str) else "json"
    answer = call | {"type": "tool-result", "output": {"type": kind, "value": result}}
    yield {"role": "assistant", "content": [call | {"type": "tool-call", "input": {"n": id}}]}
    yield {"role": "tool", "content": [answer]}


def codex(*call):
    return [("item", item) for item in responses(*call)]


def codex_stream(id, result, is_marked):
    item = {"id": id, "type": "mcp_tool_call", "server": "vans", "tool": TOOL}
    content = result if isinstance(result, list) else [{"type": "text", "text": text(result)}]
    ending = {"error": {"message": result}} if is_marked else {"result": {"content": content}}
    item |= ending | {"arguments": {"n": id}, "status": "failed" if is_marked else "completed"}
    yield {"type": "item.completed", "item": item}


def codex_logs(calls):
    def record(at, id, result, is_marked):
        said = {"tool_name": TOOL, "call_id": id, "arguments": {"n": id}, "output": result}
        return at, "codex.tool_result", said | {"success": text(not is_marked)}

    records = (record(at, *call) for at, call in enumerate(calls, 1))
    return logs("codex_cli_rs", {"conversation.id": "t"}, *records)


def gemini_session(*replies):
    header = {"sessionId": "g", "projectHash": "p", "startTime": sessions.at(0)}
    return [header, *({"type": "gemini", "content": ""} | reply for reply in replies)]


def gemini_cli(id, result, is_marked):
    response = {"error" if is_marked else "output": text(result)}
    call = {"id": id, "name": TOOL, "args": {"n": id}}
    call["result"] = [{"functionResponse": {"id": id, "name": TOOL, "response": response}}]
    yield {"id": id, "toolCalls": [call | {"status": "error" if is_marked else "success"}]}


def gemini_stream(id, result, is_marked):
    failure = {"status": "error", "error": {"message": result}}
    ending = failure if is_marked else {"status": "success", "output": text(result)}
    yield {"type": "tool_use", "tool_name": TOOL, "tool_id": id, "parameters": {"n": id}}
    yield {"type": "tool_result", "tool_id": id} | ending


def openhands(id, result, is_marked):
    call = {"tool_name": TOOL, "tool_call_id": id, "source": "agent"}
    seen = {"content": [{"type": "text", "text": text(result)}], "is_error": is_marked}
    yield call | {"id": id, "kind": "ActionEvent", "tool_call": {"arguments": {"n": id}}}
    yield call | {"id": f"{id}-seen", "kind": "ObservationEvent", "observation": seen}


def lines(*given):
    return list(given)


def untimed(make):
    """The sessions' builders count seconds, which go only to 59."""
    return lambda *given: [line | {"timestamp": sessions.at(0)} for line in make(*given)]


RESULT_PATHS = {
    "GenAI span": traced(genai),
    "OpenInference span": traced(openinference),
    "OpenLLMetry span": traced(openllmetry),
    "Vercel span": traced(vercel_span),
    "Langfuse": exported(exports.observations()[0], langfuse),
    "LangSmith": exported(exports.runs()[0], langsmith),
    "LangSmith ToolMessage": exported(exports.runs()[0], langsmith_message),
    "MLflow": mlflow,
    "OpenAI": saved(openai),
    "OpenAI Responses": saved(responses),
    "Anthropic": saved(anthropic),
    "Gemini": saved(gemini),
    "LangChain": saved(langchain),
    "Pydantic AI": saved(pydantic_ai),
    "Bedrock": saved(bedrock),
    "Vercel": saved(vercel),
    "Claude Code": saved(claude_turns, untimed(sessions.claude)),
    "Codex": saved(codex, untimed(sessions.codex)),
    "Codex stream": saved(codex_stream, lines),
    "Codex logs": codex_logs,
    "Gemini CLI": saved(gemini_cli, gemini_session),
    "Gemini CLI stream": saved(gemini_stream, lines),
    "OpenHands": saved(openhands, lines),
}
CANNOT_MARK = ("OpenAI", "OpenAI Responses", "Codex")

# One reply as each source counts it: 1000 tokens in, of which 800 were cached, and 150 out, of
# which 100 were thinking.
WHOLE = {"input_tokens": 1000, "output_tokens": 150}
OPENAI = {"prompt_tokens": 1000, "prompt_tokens_details": {"cached_tokens": 800}}
OPENAI |= {"completion_tokens": 150, "completion_tokens_details": {"reasoning_tokens": 100}}
RESPONSES = WHOLE | {"input_tokens_details": {"cached_tokens": 800}}
RESPONSES |= {"output_tokens_details": {"reasoning_tokens": 100}}
ANTHROPIC = {"input_tokens": 200, "cache_read_input_tokens": 800, "output_tokens": 150}
GEMINI = {"promptTokenCount": 1000, "cachedContentTokenCount": 800}
GEMINI |= {"candidatesTokenCount": 50, "thoughtsTokenCount": 100}
LANGCHAIN = WHOLE | {"input_token_details": {"cache_read": 800}}
LANGCHAIN |= {"output_token_details": {"reasoning": 100}}
LANGFUSE = {"input": 200, "input_cached_tokens": 800, "output": 50, "output_reasoning_tokens": 100}
CODEX = WHOLE | {"cached_input_tokens": 800, "reasoning_output_tokens": 100}
REPLY = {"role": "assistant", "content": "Leeds"}
GEMINI_REPLY = {"role": "model", "parts": [{"text": "Leeds"}]}
LANGCHAIN_REPLY = {"type": "ai", "content": "Leeds", "usage_metadata": LANGCHAIN}


def model_span(said, prefix, counts):
    trace = Trace()
    counted = {prefix + name: count for name, count in counts.items()}
    trace.span("ask", 1, 2, trace.agent("clerk", 0, 9), said | counted)
    return request(trace.spans)


REPLY_PATHS = {
    "GenAI span": model_span(
        {"gen_ai.operation.name": "chat", "gen_ai.request.model": MODEL},
        "gen_ai.usage.",
        WHOLE | {"cache_read.input_tokens": 800, "reasoning.output_tokens": 100},
    ),
    "OpenInference span": model_span(
        {"openinference.span.kind": "LLM", "llm.model_name": MODEL},
        "llm.token_count.",
        {"prompt": 1000, "prompt_details.cache_read": 800}
        | {"completion": 150, "completion_details.reasoning": 100},
    ),
    "OpenLLMetry span": model_span(
        {"llm.request.type": "chat", "gen_ai.request.model": MODEL},
        "gen_ai.usage.",
        {"prompt_tokens": 1000, "cache_read_input_tokens": 800}
        | {"completion_tokens": 150, "reasoning_tokens": 100},
    ),
    "Vercel span": model_span(
        {"ai.operationId": "ai.generateText.doGenerate", "ai.model.id": MODEL},
        "ai.usage.",
        {"inputTokens": 1000, "cachedInputTokens": 800}
        | {"outputTokens": 150, "reasoningTokens": 100},
    ),
    "Langfuse": exports.observations(model={"model": MODEL, "usageDetails": LANGFUSE}),
    "LangSmith": exports.runs(
        model={"extra": {"metadata": {"ls_model_name": MODEL}}}
        | {"outputs": REPLY | {"usage_metadata": LANGCHAIN}}
    ),
    "MLflow": mlflow_trace(
        [
            mlflow_span(
                exports.MODEL,
                {"spanType": "LLM", "spanInputs": {"model": MODEL}}
                | {"chat.tokenUsage": WHOLE | {"cache_read_input_tokens": 800}},
            )
        ]
    ),
    "OpenAI": [USER, {"model": MODEL, "usage": OPENAI, "message": REPLY}],
    "OpenAI Responses": [USER, REPLY | {"type": "message", "model": MODEL, "usage": RESPONSES}],
    "Anthropic": [USER, REPLY | {"model": MODEL, "usage": ANTHROPIC}],
    "Gemini": [USER, GEMINI_REPLY | {"modelVersion": MODEL, "usageMetadata": GEMINI}],
    "LangChain": [USER, LANGCHAIN_REPLY | {"response_metadata": {"model_name": MODEL}}],
    "Pydantic AI": [
        USER,
        {"kind": "response", "parts": [{"part_kind": "text", "content": "Leeds"}]}
        | {"model_name": MODEL, "usage": WHOLE | {"cache_read_tokens": 800}},
    ],
    "Claude Code": sessions.claude(
        ("user", ASKED), ("assistant", "Leeds", {}, {"model": MODEL, "usage": ANTHROPIC})
    ),
    "Codex": sessions.codex(
        ("turn_context", {"model": MODEL}),
        ("item", REPLY),
        ("event_msg", {"type": "token_count", "info": {"last_token_usage": CODEX}}),
    ),
    "Gemini CLI": gemini_session(
        {"id": "1", "content": "Leeds", "model": MODEL}
        | {"tokens": {"input": 1000, "cached": 800, "output": 50, "thoughts": 100}}
    ),
    "Gemini CLI stream": [
        {"type": "init", "session_id": "g", "model": MODEL},
        REPLY | {"type": "message"},
        {"type": "result", "status": "success"}
        | {"stats": {"total_tokens": 1150, "input_tokens": 1000, "cached": 800}},
    ],
}
