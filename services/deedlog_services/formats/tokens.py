"""What a call to a model consumed, under any provider's names."""

import math
from typing import Any

_INPUT = """input_tokens prompt_tokens inputTokens promptTokens input promptTokenCount
    prompt_token_count request_tokens tokens_sent total_prompt_tokens"""
_OUTPUT = """output_tokens completion_tokens outputTokens completionTokens output
    candidatesTokenCount candidates_token_count response_tokens tokens_received
    total_completion_tokens"""
# Anthropic, Bedrock, Inspect and Langfuse leave these out of the input. All others count them in.
_READ_APART = """cache_read_input_tokens cacheReadInputTokens input_tokens_cache_read
    input_cached_tokens input_cache_read"""
_WRITTEN_APART = """cache_creation_input_tokens cacheWriteInputTokens input_tokens_cache_write
    input_cache_creation"""
_READ_WITHIN = """cached_tokens cache_read cache_read_tokens cached_input_tokens cachedInputTokens
    cachedContentTokenCount cached_content_token_count"""
# Gemini and Langfuse leave these out of the output.
_THOUGHT_APART = "thoughtsTokenCount thoughts_token_count output_reasoning_tokens output_reasoning"
_DETAILS = ("prompt_tokens_details", "input_tokens_details", "input_token_details")
CACHED = "cached_tokens"  # no envelope has this figure, so it goes in an event's `data`


def usage(given: Any, made: Any, cost_usd: Any = None, cached: Any = None) -> dict[str, Any]:
    figures = {"input_tokens": count(given), "output_tokens": count(made)}
    figures[CACHED] = count(cached) or None
    known: dict[str, Any] = {name: n for name, n in figures.items() if n is not None}
    if type(cost_usd) in (int, float) and 0 <= cost_usd < math.inf:
        known["cost_usd"] = cost_usd
    return known


def usage_in(stated: Any) -> dict[str, Any]:
    """The figures of a provider's usage object. The input includes what came from a cache."""
    if not isinstance(stated, dict):
        return {}
    for details in map(stated.get, _DETAILS):
        stated = details | stated if isinstance(details, dict) else stated

    def figure(names: str) -> int | None:
        return next((n for n in map(count, map(stated.get, names.split())) if n is not None), None)

    given, read = figure(_INPUT), figure(_READ_APART)
    if apart := (read or 0) + (figure(_WRITTEN_APART) or 0):
        given = (given or 0) + apart
    made = figure(_OUTPUT)
    if thought := figure(_THOUGHT_APART):
        made = (made or 0) + thought
    return usage(given, made, stated.get("cost_usd"), read or figure(_READ_WITHIN))


def count(value: Any) -> int | None:
    if isinstance(value, str) and value.isdecimal() and len(value) < 19:
        return int(value)
    return int(value) if type(value) in (int, float) and 0 <= value < 2**62 else None


def billed(figures: dict[str, Any]) -> dict[str, Any]:
    """Those that an envelope takes."""
    return {name: figure for name, figure in figures.items() if name != CACHED}
