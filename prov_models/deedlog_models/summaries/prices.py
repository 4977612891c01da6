"""Estimates what a model's call cost, from the list prices that come with genai-prices."""

import re
from contextlib import suppress
from functools import lru_cache
from typing import Literal

from deedlog.format import times
from deedlog_models.episodes.model import EpisodeGraph, Node

_BEDROCK = re.compile(r"(?:[a-z]+\.)?(?:anthropic|amazon|meta|mistral|cohere)\.")
LOCAL_RUNTIME = re.compile(
    r"ollama|vllm|llama[._-]?cpp|llamafile|lm[ _-]?studio|localai|gpt4all|sglang|^local\b",
    re.IGNORECASE,
)
# Ollama's tags, as in `deepseek-r1:8b`, and the names of quantised weights.
_LOCAL_WEIGHTS = re.compile(r":(?:latest|e?[\d.x]{1,8}[bm])\b|gguf|\bq\d_[k01]", re.IGNORECASE)


def estimates(episode: EpisodeGraph) -> dict[str, float | None]:
    """Estimate, by step id, the cost of each step that reports tokens but no cost.

    The estimate is None if the step's model has no list price, or ran on its user's own machines.
    """
    used = [(step, step.event.usage) for step in episode.steps if step.event.usage]
    if "cost_usd" in episode.usage and all(usage.cost_usd is None for _, usage in used):
        return {}  # its end gives the whole cost
    return {
        step.id: _estimate(step)
        for step, usage in used
        if usage.cost_usd is None and (usage.input_tokens or usage.output_tokens)
    }


def cost_basis(
    cost: float | None, estimated: object
) -> Literal["reported", "estimated", "unknown"]:
    """Say how a cost is known. A sum counts as estimated if any part of it is."""
    return "unknown" if cost is None else "estimated" if estimated else "reported"


def model_of(step: Node) -> str | None:
    event = step.event
    if event.type != "model":
        return event.model if event.type == "message" else None  # a reply in a transcript
    return event.model or event.name or (step.declaration.event.model if step.declaration else None)


def _estimate(step: Node) -> float | None:
    usage, name = step.event.usage, model_of(step)
    if not (usage and name and (listed := _listed(name))) or (step.event.facts or {}).get("local"):
        return None
    given, cached = usage.input_tokens or 0, step.data.get("cached_tokens")
    cached = cached if type(cached) is int and 0 < cached <= given else None
    at = step.event.time or step.record.header.recorded_at
    return _price(*listed, given, usage.output_tokens, cached, at)


@lru_cache(20_000)
def _price(
    model: str, provider: str | None, given: int, made: int | None, cached: int | None, at: str
) -> float:
    """The list price of one call. It is cached, since a growing episode's row is made often."""
    from genai_prices import Usage, calc_price  # its table is slow to load

    used = Usage(input_tokens=given, output_tokens=made, cache_read_tokens=cached)
    price = calc_price(used, model, provider_id=provider, genai_request_timestamp=times.parse(at))
    return float(price.total_price)


@lru_cache(1024)
def _listed(name: str) -> tuple[str, str | None] | None:
    """The model and its provider in the table, for such as `openai/gpt-4o` too."""
    from genai_prices import Usage, calc_price

    if LOCAL_RUNTIME.search(name) or _LOCAL_WEIGHTS.search(name):
        return None
    name = name.removeprefix("models/")
    tries: list[tuple[str, str | None]] = [(name, None)]
    if prefixed := re.fullmatch(r"([\w-]+)[/:](.+)", name):
        tries = [(prefixed[2], prefixed[1]), *tries]
    tries += [(name, "aws")] if _BEDROCK.match(name) else []
    tries += [(name, "openai")] if name.startswith("text-embedding-") else []
    for model, provider in tries:
        with suppress(LookupError):
            calc_price(Usage(input_tokens=1), model, provider_id=provider)
            return model, provider
    return None
