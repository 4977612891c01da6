"""The members of a message or a part that hold objects, and that no adapter reads."""

from collections.abc import Collection

from deedlog_services.formats.messages.message import Fields, objects
from deedlog_services.formats.payloads import as_list

# These hold nothing of an agent's work.
_ASIDES = {"additional_kwargs", "response_metadata", "metadata", "annotations", "logprobs", "audio"}
_ASIDES |= {"providerOptions", "providerMetadata", "provider_details", "provider_specific_fields"}
_ASIDES |= {"cache_control", "raw_data", "extra", "context_management", "container", "stop_details"}
_ASIDES |= {"reasoning", "reasoning_details", "thinking_blocks", "experimental_attachments"}
_ASIDES |= {"citations", "caller", "artifact", "extras", "extra_content", "approval", "cachePoint"}
_ASIDES |= {"callProviderMetadata", "resultProviderMetadata", "pending_safety_checks", "tools"}
_ASIDES |= {"acknowledged_safety_checks", "reasoningContent", "details", "view", "retry"}
# These are a call's arguments or its result, which are kept whole.
_PAYLOADS = {"arguments", "input", "args", "parameters", "action", "operation", "content"}
_PAYLOADS |= {"output", "outputs", "response", "result", "results", "error", "text"}
_PAYLOADS |= {"guardContent", "citationsContent"}
_INNER = {"function", "custom", "toolUse", "toolResult", "toolInvocation", "summary"}
_INNER |= {"functionCall", "function_call", "functionResponse", "function_response"}
_INNER |= {"executableCode", "executable_code", "codeExecutionResult", "code_execution_result"}
_OF_PARTS = _PAYLOADS | _INNER


def strays(fields: Fields, read: Collection[str], also: Collection[str] = ()) -> list[str]:
    return [
        f"the member {key[:80]!r}"
        for key, value in fields.items()
        if not (key in _ASIDES or key in read or key in also) and any(objects(as_list(value)))
    ]


def strays_of_part(part: Fields, read: Collection[str] = ()) -> list[str]:
    inner = (each for key in part if key in _INNER for each in objects(as_list(part[key])))
    deeper = [found for each in inner for found in strays_of_part(each)]
    return strays(part, _OF_PARTS, read) + deeper
