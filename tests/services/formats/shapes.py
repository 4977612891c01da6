"""One short run as each API and program saves it: `find` succeeds, and then `book` fails."""

ASKED, SAID, ARGS = "Book a courier", "No courier was free.", {"parcel": "PX-204"}
USER = {"role": "user", "content": ASKED}
LAST = {"role": "assistant", "content": SAID}
CALLS = (("c1", "find"), ("c2", "book"))


def each_call(make):
    return [make(id, name) for id, name in CALLS]


def each_result(make):
    """In the other order, as parallel calls may end."""
    return [make("c2", "book", True), make("c1", "find", False)]


def chat(*middle):
    return [USER, *middle, LAST]


def text(failed):
    return "Error: no van" if failed else "Leeds"


ANTHROPIC = chat(
    {
        "role": "assistant",
        "content": [
            {"type": "thinking", "thinking": "Both at once."},
            *each_call(
                lambda id, name: {"type": "tool_use", "id": id, "name": name, "input": ARGS}
            ),
        ],
    },
    {
        "role": "user",
        "content": each_result(
            lambda id, _, bad: {
                "type": "tool_result",
                "tool_use_id": id,
                "content": "-",
                "is_error": bad,
            }
        ),
    },
)
RESPONSES = chat(
    {
        "type": "reasoning",
        "id": "r",
        "summary": [{"type": "summary_text", "text": "Both at once."}],
    },
    *each_call(
        lambda id, name: {"type": "function_call", "call_id": id, "name": name, "arguments": ARGS}
    ),
    *each_result(
        lambda id, _, bad: {"type": "function_call_output", "call_id": id, "output": text(bad)}
    ),
)
LANGCHAIN = [
    {"type": "human", "content": ASKED},
    {
        "type": "ai",
        "content": "",
        "tool_calls": each_call(lambda id, name: {"id": id, "name": name, "args": ARGS}),
    },
    *each_result(
        lambda id, _, bad: {
            "type": "tool",
            "content": "-",
            "tool_call_id": id,
            "status": "error" if bad else "success",
        }
    ),
    {"type": "ai", "content": SAID},
]
MESSAGES = {
    "openai": chat(
        {
            "role": "assistant",
            "tool_calls": each_call(
                lambda id, name: {"id": id, "function": {"name": name, "arguments": ARGS}}
            ),
        },
        *each_result(lambda id, _, bad: {"role": "tool", "tool_call_id": id, "content": text(bad)}),
    ),
    "anthropic": ANTHROPIC,
    "responses": RESPONSES,
    "bedrock": chat(
        {
            "role": "assistant",
            "content": each_call(
                lambda id, name: {"toolUse": {"toolUseId": id, "name": name, "input": ARGS}}
            ),
        },
        {
            "role": "user",
            "content": each_result(
                lambda id, _, bad: {
                    "toolResult": {
                        "toolUseId": id,
                        "content": [],
                        "status": "error" if bad else "success",
                    }
                }
            ),
        },
    ),
    "gemini": [
        {"role": "user", "parts": [{"text": ASKED, "function_call": None}]},
        {
            "role": "model",
            "parts": each_call(
                lambda _, name: {"function_call": {"name": name, "args": ARGS}, "text": None}
            ),
        },
        {
            "role": "user",
            "parts": each_result(
                lambda _, name, bad: {
                    "functionResponse": {"name": name, "response": {"error": bad}}
                }
            ),
        },
        {"role": "model", "parts": [{"text": "Hm.", "thought": True}, {"text": SAID}]},
    ],
    "vercel": chat(
        {
            "role": "assistant",
            "content": each_call(
                lambda id, name: {
                    "type": "tool-call",
                    "toolCallId": id,
                    "toolName": name,
                    "input": ARGS,
                }
            ),
        },
        {
            "role": "tool",
            "content": each_result(
                lambda id, _, bad: {
                    "type": "tool-result",
                    "toolCallId": id,
                    "output": {"type": "error-text" if bad else "text", "value": "-"},
                }
            ),
        },
    ),
    "vercel-ui": chat(
        {
            "role": "assistant",
            "parts": [
                {"type": "step-start"},
                *each_call(
                    lambda id, name: {
                        "type": f"tool-{name}",
                        "toolCallId": id,
                        "input": ARGS,
                        "state": "output-error" if name == "book" else "output-available",
                    }
                ),
            ],
        },
    ),
    "langchain": LANGCHAIN,
    "langchain-dict": [{"type": each["type"], "data": each} for each in LANGCHAIN],
    "pydantic-ai": [
        {
            "kind": "request",
            "parts": [
                {"part_kind": "system-prompt", "content": "Be brief."},
                {"part_kind": "user-prompt", "content": ASKED},
            ],
        },
        {
            "kind": "response",
            "parts": each_call(
                lambda id, name: {
                    "part_kind": "tool-call",
                    "tool_call_id": id,
                    "tool_name": name,
                    "args": ARGS,
                }
            ),
        },
        {
            "kind": "request",
            "parts": each_result(
                lambda id, name, bad: {
                    "part_kind": "retry-prompt" if bad else "tool-return",
                    "tool_call_id": id,
                    "tool_name": name,
                    "content": "-",
                }
            ),
        },
        {"kind": "response", "parts": [{"part_kind": "text", "content": SAID}]},
    ],
    "claude-code": [
        {"type": "summary", "summary": "A courier", "leafUuid": "3"},
        {"type": "user", "sessionId": "s", "isMeta": True, "message": USER | {"content": "Caveat"}},
        *(
            {"type": each["role"], "sessionId": "s", "uuid": str(n), "message": each}
            for n, each in enumerate(ANTHROPIC)
        ),
    ],
    "codex": [
        {"timestamp": "2026-03-04T10:00:00Z", "type": "response_item", "payload": each}
        for each in [USER | {"content": "<environment_context>"}, *RESPONSES]
    ],
    "atif": {
        "schema_version": "ATIF-v1.4",
        "agent": {"name": "assistant"},
        "steps": [
            {"source": "user", "message": ASKED},
            {
                "source": "agent",
                "message": SAID,
                "tool_calls": each_call(
                    lambda id, name: {"tool_call_id": id, "function_name": name, "arguments": ARGS}
                ),
                "observation": {
                    "results": each_result(
                        lambda id, _, bad: {"source_call_id": id, "content": text(bad)}
                    )
                },
            },
        ],
    },
}
