"""Reads the token counts and the cost of a model call, under any provider's names."""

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
    """Build a usage dictionary from input tokens (`given`), output tokens (`made`) and the rest.

    A figure that is missing or invalid is left out.
    """
    figures = {"input_tokens": count(given), "output_tokens": count(made)}
    figures[CACHED] = count(cached) or None
    known: dict[str, Any] = {name: tokens for name, tokens in figures.items() if tokens is not None}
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
        return next(
            (tokens for tokens in map(count, map(stated.get, names.split())) if tokens is not None),
            None,
        )

    input_tokens, cache_read = figure(_INPUT), figure(_READ_APART)
    if apart := (cache_read or 0) + (figure(_WRITTEN_APART) or 0):
        input_tokens = (input_tokens or 0) + apart
    output_tokens = figure(_OUTPUT)
    if thought := figure(_THOUGHT_APART):
        output_tokens = (output_tokens or 0) + thought
    return usage(
        input_tokens, output_tokens, stated.get("cost_usd"), cache_read or figure(_READ_WITHIN)
    )


def count(value: Any) -> int | None:
    """The value as a non-negative integer, or None if it is not a usable count."""
    if isinstance(value, str) and value.isdecimal() and len(value) < 19:
        return int(value)
    return int(value) if type(value) in (int, float) and 0 <= value < 2**62 else None


def billed(figures: dict[str, Any]) -> dict[str, Any]:
    """The figures that fit an event's `usage` field, which are all but the cached tokens."""
    return {name: figure for name, figure in figures.items() if name != CACHED}
