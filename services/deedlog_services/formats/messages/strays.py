"""Finds the members of a message or a part that hold objects but that no adapter reads.

Such a member may hide an agent's work, so the episode's end lists it as unread.
"""

from collections.abc import Collection

from deedlog_services.formats.messages.message import Fields, objects
from deedlog_services.formats.payloads import as_list

# These hold nothing of an agent's work.
_METADATA_KEYS = {
    "additional_kwargs",
    "response_metadata",
    "metadata",
    "annotations",
    "logprobs",
    "audio",
}
_METADATA_KEYS |= {
    "providerOptions",
    "providerMetadata",
    "provider_details",
    "provider_specific_fields",
}
_METADATA_KEYS |= {
    "cache_control",
    "raw_data",
    "extra",
    "context_management",
    "container",
    "stop_details",
}
_METADATA_KEYS |= {"reasoning", "reasoning_details", "thinking_blocks", "experimental_attachments"}
_METADATA_KEYS |= {
    "citations",
    "caller",
    "artifact",
    "extras",
    "extra_content",
    "approval",
    "cachePoint",
}
_METADATA_KEYS |= {
    "callProviderMetadata",
    "resultProviderMetadata",
    "pending_safety_checks",
    "tools",
}
_METADATA_KEYS |= {"acknowledged_safety_checks", "reasoningContent", "details", "view", "retry"}
# These are a call's arguments or its result, which are kept whole.
_PAYLOADS = {"arguments", "input", "args", "parameters", "action", "operation", "content"}
_PAYLOADS |= {"output", "outputs", "response", "result", "results", "error", "text"}
_PAYLOADS |= {"guardContent", "citationsContent"}
_NESTED_KEYS = {"function", "custom", "toolUse", "toolResult", "toolInvocation", "summary"}
_NESTED_KEYS |= {"functionCall", "function_call", "functionResponse", "function_response"}
_NESTED_KEYS |= {
    "executableCode",
    "executable_code",
    "codeExecutionResult",
    "code_execution_result",
}
_PART_KEYS = _PAYLOADS | _NESTED_KEYS


def strays(fields: Fields, read: Collection[str], also: Collection[str] = ()) -> list[str]:
    """Describe each member that holds objects, unless it is in `read` or `also`, or is metadata."""
    return [
        f"the member {key[:80]!r}"
        for key, value in fields.items()
        if not (key in _METADATA_KEYS or key in read or key in also)
        and any(objects(as_list(value)))
    ]


def strays_of_part(part: Fields, read: Collection[str] = ()) -> list[str]:
    """Describe the unread members of a part, and of any call or result nested in it."""
    inner = (child for key in part if key in _NESTED_KEYS for child in objects(as_list(part[key])))
    deeper = [stray for child in inner for stray in strays_of_part(child)]
    return strays(part, _PART_KEYS, read) + deeper
