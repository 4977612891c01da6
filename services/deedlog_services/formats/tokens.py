"""Reads the token counts and the cost of a model call, under any provider's or convention's names.

The input includes the tokens that were read from a cache or written to one, and the output includes
the tokens of thinking. Some sources count those parts in, and others apart, even under one name.
The first of these rules that applies says which:

1. A part that is larger than its whole is apart from it.
2. If the source gives a total, the reading that adds up to the total is the right one.
3. The part's name decides.

Example: 100 input tokens, 80 `cache_read_input_tokens` and 10 output tokens are 180 tokens in, as
Anthropic means them. With a total of 110 they are 100, as MLflow means them.
"""

import math
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

CACHED = "cached_tokens"  # no envelope has this figure, so it goes in an event's `data`
# The objects that hold parts of the input or the output, such as `prompt_tokens_details`.
_DETAILS = re.compile(r"(?:(?:prompt|input|completion|output)(?:tokens?)?)?details(?:raw)?")


@lru_cache(4096)
def _spelling(name: str) -> str:
    """A name without case or punctuation. One inside an object of details begins with a dot."""
    plain = re.sub(r"[\W_]", "", name).lower()
    return f".{plain[details.end() :]}" if (details := _DETAILS.match(plain)) else plain


def _names(text: str, in_details: bool = False) -> tuple[str, ...]:
    names = tuple(map(_spelling, text.split()))
    return (*names, *(f".{name}" for name in names)) if in_details else names


_INPUT = _names(
    """input_tokens prompt_tokens input prompt prompt_token_count input_token_count request_tokens
    tokens_sent total_prompt_tokens prompt_eval_count"""
)
_OUTPUT = _names(
    """output_tokens completion_tokens output completion candidates_token_count output_token_count
    response_tokens tokens_received total_completion_tokens eval_count"""
)
_TOTAL = _names("total_tokens total total_token_count")
# Anthropic, Bedrock, Inspect and Langfuse leave these out of the input.
_READ_APART = _names(
    "cache_read_input_tokens input_tokens_cache_read input_cached_tokens input_cache_read"
)
_WRITTEN_APART = _names(
    """cache_creation_input_tokens cache_write_input_tokens input_tokens_cache_write
    input_cache_creation"""
)
_READ = _READ_APART + _names(
    """cached_tokens cached cache_read cache_read_tokens cached_input_tokens total_cached_tokens
    cache_read_input_tokens cached_content_token_count cached_content_tokens
    prompt_cache_hit_tokens""",
    in_details=True,
)
_WRITTEN = _WRITTEN_APART + _names(
    "cache_creation cache_creation_tokens cache_write cache_write_tokens", in_details=True
)
# Gemini and Langfuse leave these out of the output.
_THOUGHT_APART = _names("thoughts_token_count thoughts output_reasoning_tokens output_reasoning")
_THOUGHT = _THOUGHT_APART + _names(
    "reasoning_tokens reasoning reasoning_output_tokens thoughts_tokens thinking_tokens",
    in_details=True,
)
_TOOL_PROMPT = _names("tool_use_prompt_token_count")  # Gemini's, apart from the input
# SWE-agent's `total_cost` is that of all its runs so far.
_COST = _names("cost_usd instance_cost total_cost_usd total_cost cost cost.total")
_COST_PARTS = (
    _names("input_cost prompt_cost cost.prompt"),
    _names("output_cost completion_cost cost.completion"),
)


def usage(given: Any, made: Any, cost_usd: Any = None, cached: Any = None) -> dict[str, Any]:
    """Build a usage dictionary from input tokens (`given`), output tokens (`made`) and the rest.

    A figure that is missing or invalid is left out.
    """
    figures = {"input_tokens": count(given), "output_tokens": count(made)}
    more = {CACHED: count(cached) or None, "cost_usd": amount(cost_usd)}
    return {name: figure for name, figure in (figures | more).items() if figure is not None}


def usage_in(
    stated: Any, *, includes_cache: bool = False, model: str | None = None
) -> dict[str, Any]:
    """The figures of a usage object.

    `includes_cache` says that its convention counts cached tokens in the input, under any name.
    """
    if not (figures := _flat(stated)):
        return {}

    def figure(names: tuple[str, ...]) -> int | None:
        counts = (count(figures[name]) for name in names if name in figures)
        return next((tokens for tokens in counts if tokens is not None), None)

    given, made, total = figure(_INPUT), figure(_OUTPUT), figure(_TOTAL)
    read, thought = figure(_READ) or 0, figure(_THOUGHT) or 0
    cached = read + (figure(_WRITTEN) or 0)
    if tool_prompt := figure(_TOOL_PROMPT):
        given = (given or 0) + tool_prompt
    # LiteLLM repeats Anthropic's names beside OpenAI's `prompt_tokens`, which includes them.
    includes_cache = includes_cache or "prompttokens" in figures
    is_cache_apart = not includes_cache and bool(figure(_READ_APART) or figure(_WRITTEN_APART))
    more_given = _additions(cached, given, is_cache_apart)
    more_made = _additions(thought, made, bool(figure(_THOUGHT_APART)))
    readings = [(inputs, outputs) for inputs in more_given for outputs in more_made]
    rest = (total or 0) - (given or 0) - (made or 0)
    inputs, outputs = next((added for added in readings if sum(added) == rest), readings[0])
    if made is not None and given and not thought and "gemini" in (model or "").lower():
        outputs = max(rest - inputs, 0)  # some clients show its thinking only in the total
    return usage(
        (given or 0) + inputs if inputs else given,
        (made or 0) + outputs if outputs else made,
        _cost(figures),
        read,
    )


def under(attributes: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    """The attributes whose keys begin with `prefix`, without it, as an object for `usage_in`."""
    return {
        key[len(prefix) :]: value for key, value in attributes.items() if key.startswith(prefix)
    }


def _flat(stated: Any, prefix: str = "") -> dict[str, Any]:
    """A usage object's members by their plain spelling, with its details and its cost's parts."""
    figures: dict[str, Any] = {}
    for key, value in stated.items() if isinstance(stated, dict) else ():
        if isinstance(value, dict):
            figures |= _flat(value, prefix + key) if key else {}
        elif value is not None and len(prefix + key) < 80:
            figures[_spelling(prefix + key)] = value
    return figures


def _additions(part: int, whole: int | None, is_apart: bool) -> tuple[int, ...]:
    """What a part may add to its whole, the likelier reading first."""
    return (part,) if part > (whole or 0) else (part, 0) if is_apart else (0, part)


def _cost(figures: dict[str, Any]) -> float | None:
    def first(names: tuple[str, ...]) -> float | None:
        amounts = (amount(figures[name]) for name in names if name in figures)
        return next((cost for cost in amounts if cost is not None), None)

    parts = [cost for cost in map(first, _COST_PARTS) if cost is not None]
    return sum(parts) if (whole := first(_COST)) is None and parts else whole


def count(value: Any) -> int | None:
    """The value as a non-negative integer, or None if it is not a usable count."""
    if isinstance(value, str) and value.isdecimal() and len(value) < 19:
        return int(value)
    return int(value) if type(value) in (int, float) and 0 <= value < 2**62 else None


def amount(value: Any) -> float | None:
    """The value as a sum of money, or None. Exports write decimals as text."""
    try:
        number = value if type(value) is float else float(str(value))
    except ValueError:
        return None
    return number if 0 <= number < math.inf else None


def billed(figures: dict[str, Any]) -> dict[str, Any]:
    """The figures that fit an event's `usage` field, which are all but the cached tokens."""
    return {name: figure for name, figure in figures.items() if name != CACHED}
